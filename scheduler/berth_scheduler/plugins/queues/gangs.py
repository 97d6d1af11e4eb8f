"""Keep a gang's like pods in one flavor, as Kueue does with a pod set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from berth.conventions import gpus
from berth.conventions.quota_tree import Account
from berth_scheduler.framework import ALL, Filter, Mask, NodeTable, Shape, Unplaceable
from berth_scheduler.plugins.node_affinity import NodeAffinity
from berth_scheduler.plugins.queues.asks import Ask, Part, ask_of, borrowing_height, combinations, is_governed
from berth_scheduler.plugins.queues.flavors import Choices, Flavors, choices
from berth_scheduler.plugins.queues.ledger import Charges, ledger_of, summed
from berth_scheduler.plugins.taints import Taints
from berth_scheduler.plugins.unschedulable import Unschedulable

IN_ONE_FLAVOR = Flavors("node(s) were of another flavor than the rest of the gang")
_NODE_FILTERS: Sequence[Filter[Any]] = (Unschedulable(), NodeAffinity(), Taints())


def for_gang(shapes: Iterable[Shape], nodes: NodeTable) -> dict[Shape, list[tuple[Flavors, Choices]]]:
    """More filters for one trial of these pods, by shape. Call it with their own nominations dropped."""
    alike: dict[tuple[Ask, object], Counter[Shape]] = {}
    for shape, pods in Counter(shapes).items():
        if not is_governed(shape, nodes) or not ledger_of(nodes).tree.has_choices:
            continue
        try:
            ask = ask_of(shape, nodes)
        except Unplaceable:
            continue
        if any(part.flavors[1:] for part in ask.parts):
            needs = tuple(plugin.prepare(shape, nodes) for plugin in _NODE_FILTERS)
            alike.setdefault((ask, needs), Counter())[shape] = pods
    found: dict[Shape, list[tuple[Flavors, Choices]]] = {}
    taken: list[Charges] = []
    for (ask, _), counts in alike.items():
        with (ledger := ledger_of(nodes)).supposing(summed([ledger.nominated()[1], *taken])):
            flavors, charges = _best(ask, next(iter(counts)), counts.total(), nodes)
        taken.append(charges)
        if need := choices([[flavor] for flavor in flavors], nodes):
            found |= {shape: [(IN_ONE_FLAVOR, need)] for shape in counts}
    return found


def _best(ask: Ask, pod: Shape, pods: int, nodes: NodeTable) -> tuple[Sequence[str], Charges]:
    """The first flavors with quota and room for all. Failing that, where preempting could make both."""
    queue = ledger_of(nodes).tree.queues[ask.queue]
    parts = [
        Part(tuple((name, each * pods) for name, each in part.amounts), part.flavors) for part in ask.parts
    ]
    avoids_borrowing = queue.spec.flavor_fungibility.when_can_borrow == "TryNextFlavor"
    suits = nodes.present.copy()
    for plugin in _NODE_FILTERS:
        if (need := plugin.prepare(pod, nodes)) is not None:
            for out in plugin.filter(need, nodes, ALL).values():
                suits &= ~out

    def charges(flavors: Sequence[str]) -> dict[Account, int]:
        return summed(part.charges(queue, flavor) for part, flavor in zip(parts, flavors, strict=True))

    def drawbacks(flavors: Sequence[str]) -> tuple[int, ...]:
        rows, wanted = suits, charges(flavors)
        if need := choices([[flavor] for flavor in flavors], nodes):
            rows = rows & ~next(iter(IN_ONE_FLAVOR.filter(need, nodes, ALL).values()))
        if all(key.fits(wanted[key]) for key in wanted) and _slots(pod, rows, nodes, empty=False) >= pods:
            return 0, borrowing_height(wanted) if avoids_borrowing else 0
        is_hopeless = _slots(pod, rows, nodes, empty=True) < pods or any(
            wanted[key] > key.potential for key in wanted
        )
        return 1 + is_hopeless, any(wanted[key] > key.nominal for key in wanted), borrowing_height(wanted)

    best = min(combinations(ask), key=drawbacks)
    return best, charges(best)


def _slots(pod: Shape, rows: Mask, nodes: NodeTable, empty: bool) -> float:
    """How many such pods these rows have the resources for, as they are or if they were `empty`."""
    slots = np.where(rows, np.inf, 0)
    for name, amount in pod.requests.items():
        if amount:
            columns = nodes.resource(name)
            slots = np.minimum(
                slots, (columns.divisor * columns.offered if empty else columns.free) // amount
            )
    if gpus.FRACTION in pod.annotations:
        slots *= nodes.resource(gpus.RESOURCE).offered
    return float(slots.sum())
