image:
  repository: localhost/bursar  # Where you pushed the image built from the Dockerfile.
  tag: ""                       # The chart's appVersion, if empty.
  pullSecrets: []

# Only watch: the right to read, and nothing in admission.
shadow: false

# `policy` is a MutatingAdmissionPolicy, and `webhook` is bursar's own. `auto` takes the first where it is served.
admission: auto

# The resources that are whole GPUs.
gpuResources: [nvidia.com/gpu, amd.com/gpu]

# For the store and for the copies of jobs' logs. With a standby, each pod has one for as long as it lives.
storage:
  size: 20Gi
  className: ""

postgres:
  url: ""             # As postgres://bursar@db.example.org/bursar?sslmode=verify-full. Empty for SQLite.
  passwordSecret: ""  # A Secret with the key `password`.
  standby: false

tls:
  secret: ""  # Of type kubernetes.io/tls. Without it the port speaks plain HTTP, for an ingress to end TLS.

prometheus:
  serviceMonitor: false  # For the Prometheus Operator.
  tokenSecret: ""        # A Secret with the key `token`, from `bursar token create --read-only`.
  labels: {}
  tlsConfig: {}

# More of the server's configuration, as in docs/operators.md and docs/kubernetes.md.
config: {}

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 2Gi}
nodeSelector: {}
tolerations: []
