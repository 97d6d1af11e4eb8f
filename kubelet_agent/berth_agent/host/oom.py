"""Which processes the kernel kills first when a node runs out of memory."""

from berth import api
from berth.conventions import placement

# The kernel adds a process's share of the memory, in thousandths. Berth's own processes stay at 0, since only
# root could go lower, so every pod goes before them unless one of them holds half of the machine.
_LOWEST, _HIGHEST = 500, 1000


def score(pod: api.Pod, container: api.Container, node_memory: int) -> int:
    """A container's `oom_score_adj`. The order is the kubelet's: those who asked for least go first."""
    request = placement.amounts(container.resources.requests).get("memory", 0)
    burstable = _HIGHEST - (_HIGHEST - _LOWEST) * request // max(node_memory, 1)
    scores = {"Guaranteed": _LOWEST, "BestEffort": _HIGHEST}
    return scores.get(pod.status.qos_class, min(max(burstable, _LOWEST + 1), _HIGHEST - 1))
