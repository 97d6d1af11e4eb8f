"""Keep a Service's pods on nodes that agree on some labels, such as all in one region."""

from collections.abc import Iterable
from typing import NamedTuple

from berth.machinery import selectors
from berth_scheduler.classic.selector_spread import selector_of_services
from berth_scheduler.framework import ClusterEvent, Filter, Mask, NodeTable, Rows, Scores, Shape
from berth_scheduler.plugins.pod_counts import PodCounts, PodSelector


class ServicePeers(NamedTuple):
    # The values that the pod's own node selector gives.
    chosen: tuple[tuple[str, str], ...]
    # The pods whose node gives the rest.
    peers: PodSelector | None


class ServiceAffinity(Filter[ServicePeers]):
    name = "CheckServiceAffinity"
    wakes_on = (
        ClusterEvent.NODE_LABELS
        | ClusterEvent.NODE_REMOVED
        | ClusterEvent.POD_ARRIVED
        | ClusterEvent.POD_LEFT
        | ClusterEvent.GROUPS
    )

    def __init__(self, labels: Iterable[str]) -> None:
        self._labels = sorted(set(labels))

    def prepare(self, pod: Shape, nodes: NodeTable) -> ServicePeers | None:
        selector = pod.spec.node_selector
        chosen = tuple((key, selector[key]) for key in self._labels if key in selector)
        if len(chosen) < len(self._labels) and selector_of_services(pod, nodes):
            # As in Kubernetes, peers have all of the pod's labels, not only those that are selected.
            return ServicePeers(
                chosen, PodSelector(frozenset([pod.namespace]), selectors.from_labels(pod.labels))
            )
        return ServicePeers(chosen, None) if chosen else None

    def filter(self, need: ServicePeers, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        wanted = self._wanted(need, nodes).items()
        misses: Scores = sum(~nodes.label(key).among([value], rows) for key, value in wanted)
        return {"node(s) didn't match service affinity": misses > 0} if wanted else {}

    def particulars(self, need: ServicePeers, reason: str, nodes: NodeTable, row: int) -> str:
        return f"needs {selectors.show(selectors.from_labels(self._wanted(need, nodes)))}"

    def _wanted(self, need: ServicePeers, nodes: NodeTable) -> dict[str, str]:
        if need.peers is None:
            return dict(need.chosen)
        # Kubernetes follows any one of the peers. Going by the node's name makes the answer repeatable.
        rows = nodes.by_name()
        hosts = rows[nodes.index(PodCounts).per_row(need.peers)[rows] > 0]
        labels = dict(nodes.infos[hosts[0]].node.metadata.labels) if len(hosts) else {}
        return {key: labels[key] for key in self._labels if key in labels} | dict(need.chosen)
