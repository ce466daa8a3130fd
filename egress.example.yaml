# Every key is optional. docs/configuration.md describes them all.
version: 1

listen: 127.0.0.1:9090        # the shared listener: an address, a list, or [] for none
workers: 1                    # how many processes serve it
listen_tls: false             # off loopback: true, or {certificate: chain.pem, key: key.pem}
# metrics: 127.0.0.1:9091     # /metrics for Prometheus, and /healthz

credentials:
  OPENROUTER_API_KEY:         # in the catalogue, so its hosts and places are known
  # OPENAI_API_KEY:           # a gateway's key: it goes there alone, and sandboxes get the URL
  #   base_url: https://gateway.acme.test/v1
  ACME_KEY:
    source: env               # Hermes' .env, then the shell; or {env: OTHER}, {file: ~/acme.key},
                              # {command: [gh, auth, token], timeout: 30s}, bitwarden
    # refresh: 15m            # fetch it again this often; .env and files are watched anyway
    hosts: [api.acme.test]    # allowed by being here
    in:                       # where its token is swapped; default: the Authorization header
      headers: [Authorization, X-Acme-Key]
      query: [key]
      # path: "/bot{}/"       # the start of the path
      # body: [api_key]       # top-level JSON or form fields
      # subprotocol: "key.{}" # an item of Sec-WebSocket-Protocol
    methods: [GET, POST]
    paths: [/v1/*]
    rate: 600/min             # for each sandbox; s, min, hour or day
    # api: openai             # how to read a model's usage; or anthropic, gemini
    # budget: 20/day          # US dollars for all sandboxes together; day or month
    # unmetered: [/v1/files]  # paths that pass a budget uncounted
    # provider_fetch: check   # the provider may fetch only what the sandbox may
    # tools: [get_*]          # the MCP tools that may be called
    # git: {repos: [acme/widget], push: [agent/*]}
    optional: true            # without a key, warn and go on
    foreign_keys: refuse      # `allow` lets other people's keys through to these hosts
    new_keys: refuse          # `allow` opens routes that hand out a new real key
    plaintext: false          # `true` lets this key travel over http://
  # AWS_ACCESS_KEY_ID:        # requests are signed again; see docs/cloud.md
  #   source: {file: ~/.aws/credentials, profile: agent}
  #   hosts: [bedrock-runtime.us-east-1.amazonaws.com]
  # GOOGLE_APPLICATION_CREDENTIALS:   # the sandbox gets a stand-in file
  #   hosts: [storage.googleapis.com]
  #   oauth: {scope: https://www.googleapis.com/auth/devstorage.read_only}
  # ACME_CLIENT_SECRET:       # traded for an access token on the host
  #   hosts: [api.acme.test]
  #   oauth: {token_url: https://auth.acme.test/token, client_id: agent, scope: [read]}

allow:                        # further hosts, which get no key
  - docs.acme.test            # ports 443 and 80; name:port for another
  - "*.cdn.acme.test"         # subdomains at any depth, but not the name itself
  - {host: git.acme.test, methods: [GET], paths: [/public/*]}
  - {host: "git.acme.test:22", tunnel: true}   # relayed without interception
  # - {host: "*", methods: [GET, HEAD]}   # the whole web, read-only

deny: [paste.acme.test]       # beats every other rule
# unknown_hosts: ask          # wait for `hermes-egress approve`; `refuse` keeps `agent` from it

upstream:
  # ca_file: roots.pem        # trusted besides the system's roots
  connect_to:                 # dial this address for a name, without vetting it
    api.acme.test: 127.0.0.1:8443
  allow_cidrs: []             # non-public ranges that may be dialled
  deny_cidrs: []              # ranges that are never dialled, besides the non-public ones
  # proxy: http://proxy.corp.test:3128
  # proxy_auth: {env: PROXY_AUTH}         # its USER:PASSWORD
  # no_proxy: [corp.test, 10.0.0.0/8]

sandbox:                      # Hermes' `terminal:` keys, by the same names
  backend: docker             # or another of docs/backends.md, such as bwrap, ssh, kubernetes or modal
  link: auto                  # `stream` carries a container's link over the engine's `exec`
  # ssh_host: ada@build.acme.test   # for the ssh backend
  # via: kubectl exec -i pod --     # for the exec backend
  docker_image: python:3
  container_cpu: 1            # 0 is no limit, here and for the next two
  container_memory: 5120      # MB
  container_disk: 51200       # MB
  container_persistent: true  # a named sandbox keeps /workspace and /root on the host
  lifetime_seconds: 300       # otherwise it is removed after so long without a command
  docker_network: true        # `false` is an air gap
  docker_volumes: []
  docker_forward_env: []
  docker_env: {}
  docker_extra_args: []
  # only: [OPENROUTER_API_KEY]   # what sandboxes get without --only; default: all
  # budget: 5                 # US dollars for each sandbox
  host_ports: []              # ports of the host's loopback that sandboxes may reach

# prices:                     # US dollars for a million tokens
#   acme-large: {input: 3, output: 15, cached_input: 0.3}
# ledger: redis://ledger.acme.test:6379   # default: SQLite in the state folder

# agents:                     # presets for `hermes-egress agent`
#   acme:
#     command: [acme, --yes]
#     keys: [ACME_KEY]
#     env: {ACME_TELEMETRY: "off"}
#     bring: [~/.acme/settings.json]

# bitwarden:                  # default: secrets.bitwarden in Hermes' config.yaml
#   project_id: e325ea69-a3ab-4dff-836f-b02e013fe530
#   server_url: https://vault.corp.test
#   access_token_env: BWS_ACCESS_TOKEN

limits:                       # these are the defaults
  head_bytes: 64KiB
  buffered_body_bytes: 16MiB
  head_timeout: 30s
  silence_timeout: 15m
  connections: 2048
  memory: 256MiB
  audit_bytes: 64MiB          # audit.log is rotated at this size
  audit_files: 4              # and this many older files are kept
