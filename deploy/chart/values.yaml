# Required: the image that you built from deploy/Containerfile, with its tag.
image: ""
imagePullSecrets: []

replicas: 2
# Run one replica that may only read, and that logs where Berth would have decided otherwise.
dryRun: false
# How long the leader's Lease lasts unless it is renewed.
leaseSeconds: 4

# A KubeSchedulerConfiguration, and by name the Python files that its pluginFiles lists.
config: {}
pluginFiles: {}

# /metrics, /healthz and /readyz, over plain HTTP.
port: 10259
resources:
  requests: {cpu: 500m, memory: 512Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
