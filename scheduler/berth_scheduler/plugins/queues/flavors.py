"""Keep a pod on the nodes of its queue's flavors, prefer the first of them, and record which it uses."""

from collections.abc import Mapping, Sequence

from berth import api
from berth.conventions import quota_tree
from berth_scheduler.framework import (
    Annotate,
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    Reads,
    Rows,
    Scorer,
    Scores,
    Shape,
)
from berth_scheduler.plugins.queues.asks import Ask, ask_of, first_among
from berth_scheduler.plugins.queues.ledger import NodeFlavors, ledger_of

Labels = tuple[tuple[str, str], ...]
# For each resource group, the labels of each flavor that will do. Cached columns last as long as these do.
Choices = tuple[tuple[Labels, ...], ...]


def choices(flavors: Sequence[Sequence[str]], nodes: NodeTable) -> Choices:
    """Groups in which any node will do are left out."""
    specs = ledger_of(nodes).tree.flavors
    groups = (tuple(_labels(specs[name]) for name in group) for group in flavors)
    return tuple(group for group in groups if all(group))


def _labels(flavor: api.ResourceFlavorSpec) -> Labels:
    return tuple(sorted(flavor.node_labels.items()))


def _has(labels: Labels, nodes: NodeTable, rows: Rows) -> Mask:
    found = nodes.present[rows]
    for key, value in labels:
        found = found & nodes.label(key).among([value], rows)
    return found


class Flavors(Filter[Choices]):
    name = "Flavors"
    reads = Reads.NODE
    wakes_on = ClusterEvent.NODE_LABELS | ClusterEvent.GROUPS

    def __init__(self, reason: str = "node(s) were of no flavor that the pod may use") -> None:
        self._reason = reason

    def prepare(self, pod: Shape, nodes: NodeTable) -> Choices | None:
        return choices([part.flavors for part in ask_of(pod, nodes).parts], nodes) or None

    def filter(self, need: Choices, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        out: Mask = False
        for group in need:
            suits: Mask = False
            for labels in group:
                suits = suits | _has(labels, nodes, rows)
            out = out | ~suits
        return {self._reason: out}

    def particulars(self, need: Choices, reason: str, nodes: NodeTable, row: int) -> str:
        missed = next((group for group in need if not any(_has(each, nodes, row) for each in group)), ())
        return "needs " + " or ".join(",".join(map("=".join, labels)) for labels in missed)


class FlavorOrder(Scorer[Ask]):
    """A node loses a point for each flavor with quota that comes before its own."""

    name = "Flavors"

    def prepare(self, pod: Shape, nodes: NodeTable) -> Ask | None:
        ask = ask_of(pod, nodes)
        return ask if any(part.flavors[1:] for part in ask.parts) else None

    def score(self, need: Ask, nodes: NodeTable, rows: Rows) -> Scores:
        ledger = ledger_of(nodes)
        with ledger.supposing({} if ledger.is_waived else ledger.nominated()[1]):
            orders = [part.preferred(ledger.tree.queues[need.queue]) for part in need.parts]

        def points(there: NodeFlavors) -> int:
            places = (
                next((at for at, name in enumerate(each) if name in there), len(each)) for each in orders
            )
            return max(100 - sum(places), 0)

        return ledger.node_flavors().numbers(points, rows)


class FlavorRecord(Annotate):
    """Annotates a pod with its flavors, but only if its node has several: annotating slows a bind."""

    name = "Flavors"

    def annotations(self, pod: Shape, node: str, nodes: NodeTable) -> Mapping[str, str]:
        if not nodes.objects.quota_changes.clock:
            return {}
        ledger = ledger_of(nodes)
        is_set = quota_tree.FLAVORS in pod.annotations
        if not (is_set or ledger.tree.has_choices) or (row := nodes.row_of(node)) is None:
            return {}
        queue, there = ledger.queue_of(pod), ledger.flavors_on(row)
        if not queue or not (
            is_set or any(len(there.intersection(each.flavors)) > 1 for each in queue.groups)
        ):
            return {}
        with ledger.supposing(ledger.nominated()[1]):
            orders = [[*part.preferred(queue), *part.flavors] for part in ask_of(pod, nodes).parts]
        return {quota_tree.FLAVORS: ",".join(first_among(order, there) for order in orders)}
