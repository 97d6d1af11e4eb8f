"""Keep a pod within its queue's quota."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from berth.conventions import quota_tree
from berth.conventions.quota_tree import Key, Queue
from berth_scheduler.framework import ALL, ClusterEvent, Filter, Mask, NodeTable, Rows, Shape, Unplaceable
from berth_scheduler.plugins.queues.asks import OVER_QUOTA, Ask, ask_of
from berth_scheduler.plugins.queues.ledger import Ledger, ledger_of


def _lacks_quota(ask: Ask, ledger: Ledger, rows: Rows) -> Mask:
    """The rows on which some part has quota in none of the node's flavors."""
    queue = ledger.tree.queues[ask.queue]
    out: Mask = np.False_
    for part in ask.parts:
        fitting = {flavor for flavor in part.flavors if part.fits(queue, flavor)}
        if not fitting:
            out = np.True_
        elif len(fitting) < len(part.flavors):
            out = out | ledger.node_flavors().where(fitting.isdisjoint, rows)
    return out if isinstance(rows, int) else out & ledger.nodes.present[rows]


class Quota(Filter[Ask]):
    """Nominated pods hold their quota against others, but not against each other: it was freed for all.

    A filter is not told which pod it is asked about. So on a node where a pod like this one is nominated, it
    takes that one for the pod itself. Any other pod is tried there again, beside the nominated ones.
    """

    name = "Quota"
    wakes_on = (
        ClusterEvent.POD_LEFT | ClusterEvent.GROUPS | ClusterEvent.NODE_LABELS | ClusterEvent.NODE_REMOVED
    )

    def prepare(self, pod: Shape, nodes: NodeTable) -> Ask:
        return ask_of(pod, nodes)

    def quick_check(self, need: Ask, nodes: NodeTable) -> Callable[[], bool]:
        """A test, with no arrays, that `filter` would rule out nothing. It lasts as long as the need."""
        ledger, nominated = ledger_of(nodes), nodes.nominations.by_node
        queue = ledger.tree.queues[need.queue]
        charges = [
            (queue.accounts[flavor, resource], amount)
            for part in need.parts
            for flavor in part.flavors
            for resource, amount in part.amounts
        ]

        def passes() -> bool:
            ledger.refresh()
            for account, amount in charges:
                if not account.fits(amount):
                    return False
            return not nominated

        return passes

    def filter(self, need: Ask, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        ledger, reason = ledger_of(nodes), f'{OVER_QUOTA} in ClusterQueue "{need.queue}"'
        if ledger.is_waived:
            return {}
        if not nodes.nominations.by_node:
            return {reason: _lacks_quota(need, ledger, rows)}
        if isinstance(rows, int):
            with _beside_nominated(need, ledger, rows):
                return {reason: _lacks_quota(need, ledger, rows)}
        out = _lacks_quota(need, ledger, ALL)
        if (nodes.present & ~out).any():
            with ledger.supposing(ledger.nominated()[1]):
                held = _lacks_quota(need, ledger, ALL)
            is_alike = cache(partial(_asks, need, ledger))
            for row in (held & ~out & nodes.has_nominated).nonzero()[0].tolist():
                held[row] = not any(
                    is_alike(pod.shape) for pod in nodes.nominations.by_node[nodes.infos[row].name].values()
                )
            out = held
        return {reason: out[rows]}

    def particulars(self, need: Ask, reason: str, nodes: NodeTable, row: int) -> str:
        ledger = ledger_of(nodes)
        queue, there, found = ledger.tree.queues[need.queue], ledger.flavors_on(row), []
        with _beside_nominated(need, ledger, row):
            for part in need.parts:
                flavors = [flavor for flavor in part.flavors if flavor in there] or part.flavors
                if not any(part.fits(queue, flavor) for flavor in flavors):
                    found += [
                        _shortage(queue, (flavor, resource), amount)
                        for flavor in flavors
                        for resource, amount in part.amounts
                        if not queue.accounts[flavor, resource].fits(amount)
                    ]
        return "; ".join(found)


def _shortage(queue: Queue, key: Key, amount: int) -> str:
    (flavor, resource), account = key, queue.accounts[key]
    needs, used, nominal, left, most = (
        quota_tree.show(resource, max(each, 0))
        for each in (amount, account.used, account.nominal, account.available, account.potential)
    )
    asked = f"needs {needs} {'CPU' if resource == 'cpu' else resource} of flavor {flavor}"
    if amount > account.potential:
        return f"{asked}, and the queue can never have more than {most}"
    return f"{asked}, {left} available: the queue uses {used}, and its nominal quota is {nominal}"


def _beside_nominated(ask: Ask, ledger: Ledger, row: int) -> AbstractContextManager[None]:
    """Count the quota that the nominated pods hold, unless the pod may be one of those of this row."""
    info, flavors = ledger.nodes.infos[row], ledger.flavors_on(row)
    nominated = ledger.nodes.nominations.by_node.get(info.name, {}).items()
    # A trial may have put some on the row, where they are charged already.
    charged = ledger.total((flavors, pod.shape) for uid, pod in nominated if uid in info.pods)
    is_among = any(
        _asks(ask, ledger, shape) for shape in {pod.shape for uid, pod in nominated if uid not in info.pods}
    )
    return ledger.supposing({} if is_among else ledger.nominated()[1], charged)


def _asks(ask: Ask, ledger: Ledger, pod: Shape) -> bool:
    try:
        return ledger.queue_of(pod) is ledger.tree.queues[ask.queue] and ask_of(pod, ledger.nodes) == ask
    except Unplaceable:
        return False


class _HeldQuotaNeed(NamedTuple):
    ask: Ask
    # By queue, flavor and resource.
    changes: tuple[tuple[str, Key, int], ...]


class HeldQuota(Filter[_HeldQuotaNeed]):
    """It is in no profile: the core adds it for the pods behind a job that room is held for."""

    name = "Reservation"
    wakes_on = Quota.wakes_on

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        return None

    def filter(self, need: _HeldQuotaNeed, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        ledger = ledger_of(nodes)
        queues = ledger.tree.queues
        changes = {
            queues[name].accounts[key]: amount
            for name, key, amount in need.changes
            if name in queues and key in queues[name].accounts
        }
        with ledger.supposing(changes):
            out = _lacks_quota(need.ask, ledger, rows)
        return {f"{OVER_QUOTA} beside a job that is ahead in line": out}

    def evicting_may_help(self, need: _HeldQuotaNeed, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        return False


_HELD_QUOTA = HeldQuota()


def holding(
    added: Iterable[tuple[int, Shape]], leaving: Iterable[tuple[int, Shape]], nodes: NodeTable
) -> Callable[[Shape], list[tuple[HeldQuota, _HeldQuotaNeed]]]:
    """For a pod, the filters that keep it within quota once these, each on its row, have come and left."""
    ledger = ledger_of(nodes)
    added = [*added]
    total = ledger.total((ledger.flavors_on(row), pod) for row, pod in added)
    total.subtract(ledger.total((ledger.flavors_on(row), pod) for row, pod in leaving))
    roots = {queue.path[-1] for pod in {pod for _, pod in added} if (queue := ledger.queue_of(pod))}
    sharing: Mapping[str, Queue] = {
        name: each for name, each in ledger.tree.queues.items() if each.path[-1] in roots
    }
    changes = tuple(
        (name, key, total[account])
        for name, queue in sharing.items()
        for key, account in queue.accounts.items()
        if total[account]
    )

    def filters(pod: Shape) -> list[tuple[HeldQuota, _HeldQuotaNeed]]:
        queue = ledger_of(nodes).queue_of(pod)
        try:
            return (
                [(_HELD_QUOTA, _HeldQuotaNeed(ask_of(pod, nodes), changes))]
                if queue and queue.name in sharing
                else []
            )
        except Unplaceable:
            return []

    return filters
