"""What the scheduler, the API server and the controller agree on about gangs."""

LABEL = "scheduling.x-k8s.io/pod-group"
# Some steps of a gang's trial go through all its pods at once.
MAX_MEMBERS = 2000
# What one etcd transaction can check and write: it allows 128 operations and 1.5 MiB.
TOGETHER_PODS, TOGETHER_BYTES = 100, 1_000_000
