# docs/deployment.md says how to install the chart, and which rights these grant.

image:
  repository: rejoin
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# More than one needs temporal.address.
replicas: 1

temporal:
  # host:port of a Temporal cluster. If empty, the worker runs its own server on a volume.
  address: ""
  namespace: default
  taskQueue: rejoin
  uiURL: ""
  # A Secret with the key api-key.
  apiKeySecret: ""
  tls:
    # Any other setting here, or an API key, turns TLS on too.
    enabled: false
    serverName: ""
    # A Secret with the key ca.crt.
    caSecret: ""
    # A Secret with the keys tls.crt and tls.key, for mutual TLS.
    clientSecret: ""

# The embedded server's volume. It outlives the release.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

inventory:
  # The ConfigMap with the key inventory.csv.
  configMap: rejoin-inventory
  # If given (--set-file inventory.csv=FILE), the chart makes that ConfigMap.
  csv: ""
  # What `rejoin trust` has stored (--set-file inventory.known=known-bmcs), for the same ConfigMap.
  known: ""

bmc:
  username: admin
  # A Secret with the key password. All its keys are files in /etc/rejoin/bmc.
  secret: rejoin-bmc
  # PEM certificates that sign the BMCs' (--set-file bmc.ca=FILE).
  ca: ""

probe:
  namespace: rejoin

driver:
  # Where the DRA driver's controller and daemons run. If empty, `helm install` looks it up.
  namespace: ""
  # Where else the plugin and GPU feature discovery run. Likewise.
  otherNamespaces: []

# Lets the worker ask the IMEX daemons whether they are connected. That takes exec in the
# driver's namespace, beside its privileged plugin, and so amounts to root on the GPU nodes.
links:
  enabled: false

# Lets the worker keep the driver's logs when a tray fails.
logs:
  enabled: true

# Without maintenance windows the worker cannot write to a Node.
windows:
  enabled: true

# Further keys of rejoin.yaml, such as timeouts. The values above win over them.
config: {}

# Make the namespace rejoin and the probe's, where they are absent.
createNamespaces: true

rbac:
  # Further cluster-wide rules: get on the custom kinds that own an adopted domain's pods.
  extraRules: []

metrics:
  port: 9090

# A CronJob that reboots and tests whatever is not certified, and asks nobody. It starts
# `rejoin qualify --stale` in the worker's pod, and so may exec into any pod of this namespace.
nightly:
  enabled: false
  schedule: "0 22 * * *"
  timeZone: Etc/UTC
  # For how long it may reboot. Not a time of day, which the worker would read in UTC.
  until: 8h
  # Further flags, such as --rack=r1.
  args: []
  # Required: one whose entrypoint is kubectl, such as the Kubernetes project's own for your cluster's version.
  image: ""

# The rules of alerts.yaml and a ServiceMonitor, for the Prometheus Operator.
alerts:
  enabled: false
  # Those by which your Prometheus selects both, such as release: kube-prometheus-stack.
  labels: {}

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

# The worker's user and group. Default: the first that its namespace allows, or else 65532.
runAsUser: null

# Never on a node that a run may reboot.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: nvidia.com/gpu.present, operator: NotIn, values: ["true"]}
            - {key: nvidia.com/gpu.clique, operator: DoesNotExist}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
extraEnv: []
