replicas: 2
image: {repository: registry.example.com/rejoin, tag: v1, pullSecrets: [registry]}
temporal:
  address: temporal.example.com:7233
  namespace: gpu-fleet
  uiURL: https://temporal.example.com
  apiKeySecret: temporal-key
  tls: {serverName: temporal.internal, caSecret: temporal-ca, clientSecret: temporal-client}
inventory:
  csv: |
    node,bmc,rack
    gb200-r1-01,bmc-01.example.com,r1
bmc:
  ca: |
    -----BEGIN CERTIFICATE-----
    -----END CERTIFICATE-----
probe: {namespace: probes}
windows: {enabled: false}
config:
  settle: 1m
  bmc: {reset_type: PowerCycle}
rbac:
  extraRules:
    - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
podAnnotations: {prometheus.io/scrape: "true"}
extraEnv: [{name: GOMEMLIMIT, value: 1800MiB}]
