"""The pods that are waiting for room which preemption is making for them."""

from collections.abc import Callable

from berth_scheduler.framework.columns import Clock
from berth_scheduler.framework.pods import PodInfo, Shape


class Nominations:
    """A nominated pod holds its room against pods of its own priority and lower, in filters only."""

    def __init__(self, on_change: Callable[[str], None]) -> None:
        self.changes = Clock()
        self._on_change = on_change
        self.by_node: dict[str, dict[str, PodInfo]] = {}
        self._nodes: dict[str, str] = {}
        # Which pods hold their room against higher priorities too.
        self.is_firm: Callable[[Shape], bool] = lambda _: False

    @property
    def count(self) -> int:
        return len(self._nodes)

    def node_of(self, uid: str) -> str:
        return self._nodes.get(uid, "")

    def set(self, uid: str, pod: PodInfo, node: str) -> None:
        self.drop(uid)
        self._nodes[uid] = node
        self.by_node.setdefault(node, {})[uid] = pod
        self.changes.tick()
        self._on_change(node)

    def drop(self, uid: str) -> bool:
        """Returns whether there was a nomination."""
        node = self._nodes.pop(uid, None)
        if node is None:
            return False
        del self.by_node[node][uid]
        if not self.by_node[node]:
            del self.by_node[node]
        self.changes.tick()
        self._on_change(node)
        return True

    def ahead_of(self, uid: str, priority: int, node: str) -> dict[str, PodInfo]:
        """The other pods whose room on this node a pod of this priority must leave alone."""
        nominated = self.by_node.get(node, {}).items()
        return {
            other: pod
            for other, pod in nominated
            if other != uid and (pod.shape.spec.priority >= priority or self.is_firm(pod.shape))
        }
