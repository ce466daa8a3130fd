# An agent whose only neighbour is the proxy. docs/team.md has the commands that make home/,
# agent.env and agent-files/.
services:
  proxy:
    image: ${PROXY_IMAGE:-hermes-egress}
    user: ${PROXY_USER:?set it to the UID:GID that owns home/}
    volumes:
      - ./home:/hermes:ro # the folder, since its files are replaced by renaming
    networks: [inside, outside, ledger]
    depends_on: [ledger]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  ledger:
    image: ${LEDGER_IMAGE:-redis:7}
    command: redis-server --dir /data --appendonly yes --appendfsync always --protected-mode no
    volumes:
      - ledger:/data
    networks: [ledger] # it has no password, so the agent must not be on this one
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  agent:
    image: ${AGENT_IMAGE:-python:3}
    env_file: agent.env
    volumes:
      - ./agent-files:/.hermes-egress:ro
    networks: [inside]
    dns: [127.0.0.1] # older engines would pass its look-ups on to the host's resolver
    dns_opt: ["timeout:1", "attempts:1"] # so that those fail soon
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on: [proxy]

networks:
  inside:
    internal: true
    driver_opts:
      # Otherwise the host has an address here, and the agent reaches whatever listens on it.
      com.docker.network.bridge.inhibit_ipv4: "true"
  outside: {}
  ledger:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"

volumes:
  ledger: {}
