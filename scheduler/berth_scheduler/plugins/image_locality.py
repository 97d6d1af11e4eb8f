"""Prefer the nodes that already have a pod's images, the more so the larger and the more common those are."""

from typing import NamedTuple

import numpy as np

from berth import api
from berth_scheduler.framework import Index, NodeTable, Reads, Rows, Scorer, Scores, Shape, clamp

# Bytes: below the first nothing is gained, and above the second, for each container, nothing more.
_LEAST = 23 << 20
_MOST = 1000 << 20


class Images(Index):
    """Which nodes have each image. It follows the node objects, and catches up when it is asked."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._clock = 0
        self._by_row: dict[int, dict[str, int]] = {}
        self._by_name: dict[str, dict[int, int]] = {}

    def by_name(self) -> dict[str, dict[int, int]]:
        """For each name, the rows that have such an image, and its size there."""
        changes = self.nodes.node_changes
        if self._clock != changes.clock:
            for row in changes.each_since(self._clock):
                self._update(row, self.nodes.infos[row].node)
            self._clock = changes.clock
        return self._by_name

    def sizes(self, name: str, rows: Rows) -> Scores:
        """0 where the node lacks the image."""
        held = self.by_name().get(name, {})
        if isinstance(rows, int):
            return held.get(rows, 0)
        sizes = np.zeros(len(self.nodes.infos))
        sizes[np.fromiter(held, np.intp)] = np.fromiter(held.values(), float)
        return sizes[rows]

    def _update(self, row: int, node: api.Node) -> None:
        sizes = {name: image.size_bytes for image in reversed(node.status.images) for name in image.names}
        for name in self._by_row.get(row, {}).keys() - sizes.keys():
            del self._by_name[name][row]
            if not self._by_name[name]:
                del self._by_name[name]
        for name, size in sizes.items():
            self._by_name.setdefault(name, {})[row] = size
        self._by_row[row] = sizes


class Wanted(NamedTuple):
    containers: int
    # For each container whose image is anywhere: its name, and the share of all nodes that have it.
    images: tuple[tuple[str, float], ...]


class ImageLocality(Scorer[Wanted]):
    name = "ImageLocality"
    sees_requests = False
    reads = Reads.NODE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Wanted | None:
        # After most changes to nodes the need comes out the same, so the scores that were kept still serve.
        nodes.depend_on(nodes.node_changes)
        held = nodes.index(Images).by_name()
        if not held:
            return None
        names = [_tagged(each.image) for each in (*pod.spec.init_containers, *pod.spec.containers)]
        images = tuple((name, len(held[name]) / len(nodes.by_name())) for name in names if name in held)
        return Wanted(len(names), images) if images else None

    def score(self, need: Wanted, nodes: NodeTable, rows: Rows) -> Scores:
        images, most = nodes.index(Images), _MOST * need.containers
        total = sum(np.floor(images.sizes(name, rows) * share) for name, share in need.images)
        return np.floor((clamp(total, _LEAST, most) - _LEAST) * 100 / (most - _LEAST))


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
