"""The names by which agents, controllers and the API server speak of a node's health."""

LEASES_NAMESPACE = "kube-node-lease"
# An agent puts this on its nodes: how many seconds of silence make them unreachable.
TIMEOUT_ANNOTATION = "berth.dev/node-timeout-seconds"
DEFAULT_TIMEOUT_SECONDS = 10
TIMEOUTS = range(2, 301)

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"
# How long a pod stays on such a node, unless it or the cluster says otherwise.
DEFAULT_TOLERATION_SECONDS = 300
# The reason in the status of a pod whose node is silent.
NODE_LOST = "NodeLost"


def renewal_seconds(timeout: float) -> float:
    """How often an agent renews its lease."""
    return timeout / 10
