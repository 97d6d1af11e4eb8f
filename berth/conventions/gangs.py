"""What the scheduler, the API server and the controller agree on about gangs."""

LABEL = "scheduling.x-k8s.io/pod-group"
# A gang is tried in one step, which must stay well short of the leader's lease.
MAX_MEMBERS = 2000
# What one etcd transaction can check and write: it allows 128 operations and 1.5 MiB.
TOGETHER_PODS, TOGETHER_BYTES = 100, 1_000_000
