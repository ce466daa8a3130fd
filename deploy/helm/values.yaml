# docs/team.md has the commands that make the image and the two Secrets.
image: ""
replicas: 2
resources:
  requests: {cpu: 100m, memory: 64Mi}

# Holds egress.yaml, the CA and the tokens.
stateSecret: hermes-egress-state
# Holds .env, with the real keys.
keysSecret: hermes-egress-keys

# As `listen` and `metrics` in egress.yaml have them.
port: 9090
metricsPort: 9091
# Who may read the metrics, as the `from` of a NetworkPolicy. By default nobody may.
metricsFrom: []

# Pods of this namespace with these labels can reach the proxy and nothing else.
agentLabels:
  hermes-egress/agent: "true"

# The Redis server that keeps budgets, rates and spend. Turn it off to use one of your own.
ledger:
  enabled: true
  image: redis:7
  storage: 1Gi
  storageClassName: null
