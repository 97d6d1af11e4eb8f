"""What the scheduler, the API server and the controller agree on about which queue work is in."""

# On a pod or a workload: the name of its LocalQueue.
LABEL = "kueue.x-k8s.io/queue-name"
# The LocalQueue that takes its namespace's work that has no label.
DEFAULT = "default"
