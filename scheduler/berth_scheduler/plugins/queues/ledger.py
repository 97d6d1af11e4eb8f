"""What each queue uses, kept up to date from the pods on the nodes."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from berth import api
from berth.conventions import queues, quota_tree
from berth.conventions.quota_tree import Account, Member, Queue, QuotaTree
from berth_scheduler.framework import Index, NodeTable, Shape, Trait

# Shares are rounded up to this many steps, so that a bind seldom changes the order of the queues.
_STEPS = 200
_NO_WEIGHT = 2**62

Charges = Mapping[Account, int]
NodeFlavors = frozenset[str]


class Source(NamedTuple):
    """All that decides where a placed pod is charged, and whether it may be preempted."""

    namespace: str
    local_queue: str
    recorded_flavors: str
    node_flavors: NodeFlavors
    priority: int
    terminating: bool


@dataclass(slots=True, eq=False)
class Tally:
    """The pods of one source. They are summed, so a change to a queue needs no walk over the pods."""

    source: Source
    amounts: dict[str, int] = field(default_factory=dict)
    # How many are on each row.
    rows: dict[int, int] = field(default_factory=dict)
    queue: Queue | None = None
    accounts: dict[str, Account] = field(default_factory=dict)

    def charges(self) -> Charges:
        return {account: self.amounts.get(resource, 0) for resource, account in self.accounts.items()}


class Ledger(Index):
    """Get it with `ledger_of`, which catches up with the queues and the nodes' labels.

    A pod whose node is gone is not charged: a scheduler that starts afresh does not see it.
    """

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.tree = QuotaTree((), (), ())
        # By ClusterQueue, with None for the pods that are in none.
        self.tallies: dict[Queue | None, dict[Tally, None]] = {}
        self.terminating: dict[Tally, None] = {}
        # While it is set, the filter Quota passes every pod.
        self.is_waived = False
        self._by_source: dict[tuple[object, ...], Tally] = {}
        self._flavors: dict[int, NodeFlavors | None] = {}
        self._last: tuple[Shape | None, NodeFlavors | None, Tally | None] = None, None, None
        self._shares: dict[Member, int] = {}
        self._nominated: tuple[object, dict[str, Charges], Charges] = None, {}, {}
        # The versions of the quota objects and of the LocalQueues that the ledger reflects.
        self.version = -1, -1
        self._objects_clock = -1
        self._node_clock = nodes.node_changes.clock
        self._read_flavors = partial(_flavors_of, self.tree)
        # Queued pods' nominations hold against higher priorities too. Otherwise a high-priority borrower
        # would keep retaking the room that it was evicted from.
        nodes.nominations.is_firm = lambda pod: self.queue_of(pod) is not None
        self.refresh()

    def count(self, row: int, pod: Shape, change: int) -> None:
        if row not in self._flavors:
            self._flavors[row] = self._flavors_at(row)
        if (flavors := self._flavors[row]) is None:
            return
        # A run of like pods has one tally.
        last, last_flavors, tally = self._last
        if pod is not last or flavors != last_flavors or not (tally and tally.rows):
            source = (
                pod.namespace,
                pod.labels.get(queues.LABEL) or queues.DEFAULT,
                pod.annotations.get(quota_tree.FLAVORS, ""),
                flavors,
                pod.spec.priority,
                pod.terminating,
            )
            tally = self._by_source.get(source) or self._open(Source(*source))
            self._last = pod, flavors, tally
        amounts, accounts, rows = tally.amounts, tally.accounts, tally.rows
        for resource, amount in quota_tree.demand(pod.requests, pod.annotations).items():
            amount *= change
            if total := amounts.get(resource, 0) + amount:
                amounts[resource] = total
            elif amount:
                del amounts[resource]
            if resource in accounts:
                accounts[resource].add(amount)
        if self._shares and tally.queue:
            for member in tally.queue.path:
                self._shares.pop(member, None)
        if pods := rows.pop(row, 0) + change:
            rows[row] = pods
        elif not rows:
            del self._by_source[tally.source], self.tallies[tally.queue][tally]
            self.terminating.pop(tally, None)

    def refresh(self) -> None:
        nodes = self.nodes
        if self._objects_clock != nodes.objects.changes.clock:
            self._objects_clock = nodes.objects.changes.clock
            self._follow_queues()
        if self._node_clock != nodes.node_changes.clock:
            rows, self._node_clock = nodes.node_changes.each_since(self._node_clock), nodes.node_changes.clock
            self._follow_nodes(rows)

    def queue_of(self, pod: Shape) -> Queue | None:
        return self._queue_named(pod.namespace, pod.labels.get(queues.LABEL) or queues.DEFAULT)

    def node_flavors(self) -> Trait[NodeFlavors]:
        return self.nodes.trait(self._read_flavors)

    def flavors_on(self, row: int) -> NodeFlavors:
        return (self._flavors[row] if row in self._flavors else self._flavors_at(row)) or frozenset()

    def charges(self, flavors: NodeFlavors, pod: Shape) -> Charges:
        """What a pod on a node of these flavors is charged."""
        if (queue := self.queue_of(pod)) is None:
            return {}
        accounts = queue.charged(flavors, pod.annotations.get(quota_tree.FLAVORS, ""))
        wanted = quota_tree.demand(pod.requests, pod.annotations).items()
        return {accounts[resource]: amount for resource, amount in wanted if amount and resource in accounts}

    def share(self, queue: Queue) -> tuple[int, ...]:
        """The weighted shares from below the root down to the queue, without the zeros at the end."""
        found: tuple[int, ...] = ()
        for member in queue.path[:-1]:
            if (share := self._shares.get(member)) is None:
                steps = math.ceil(member.borrowed_share() * _STEPS)
                share = self._shares[member] = steps and (
                    math.ceil(steps * 1000 / member.weight) if member.weight else _NO_WEIGHT + steps
                )
            if share or found:
                found = share, *found
        return found

    def nominated(self) -> tuple[Mapping[str, Charges], Charges]:
        """The quota that nominated pods hold: by UID, and in all."""
        nodes = self.nodes
        stamp = nodes.nominations.changes.clock, self._objects_clock, self._node_clock
        if self._nominated[0] != stamp:
            held_by = cache(self._held_by)
            each = {
                uid: charges
                for node, pods in nodes.nominations.by_node.items()
                if (row := nodes.row_of(node)) is not None
                for uid, pod in pods.items()
                if (charges := held_by(self.flavors_on(row), pod.shape))
            }
            self._nominated = stamp, each, summed(each.values())
        return self._nominated[1:]

    def total(self, pods: Iterable[tuple[NodeFlavors, Shape]]) -> Counter[Account]:
        """The sum of these `charges`."""
        return summed(
            {account: amount * count for account, amount in self.charges(*key).items()}
            for key, count in Counter(pods).items()
        )

    @contextlib.contextmanager
    def supposing(self, added: Charges, removed: Charges | None = None) -> Iterator[None]:
        """Count these for a while. Don't yield inside it."""
        changes = [*added.items(), *((account, -amount) for account, amount in (removed or {}).items())]
        shares, self._shares = self._shares, {}
        for account, amount in changes:
            account.add(amount)
        try:
            yield
        finally:
            for account, amount in changes:
                account.add(-amount)
            self._shares = shares

    def _held_by(self, there: NodeFlavors, pod: Shape) -> Charges:
        """Of several flavors on its node, it will take one in which its queue has quota."""
        held: dict[Account, int] = {}
        if queue := self.queue_of(pod):
            wanted = quota_tree.demand(pod.requests, pod.annotations)
            for resources, flavors in queue.groups:
                options = [
                    {queue.accounts[flavor, name]: wanted[name] for name in resources if wanted.get(name)}
                    for flavor in [each for each in flavors if each in there] or flavors[:1]
                ]
                held |= min(options, key=lambda each: any(key.borrowing_height(each[key]) for key in each))
        return held

    def _queue_named(self, namespace: str, name: str) -> Queue | None:
        local = self.nodes.objects.get(api.LocalQueue, name, namespace)
        return self.tree.queues.get(local.spec.cluster_queue) if local else None

    def _flavors_at(self, row: int) -> NodeFlavors | None:
        return self._read_flavors(self.nodes.infos[row].node) if self.nodes.present[row] else None

    def _open(self, source: Source) -> Tally:
        tally = self._by_source[source] = Tally(source)
        if source.terminating:
            self.terminating[tally] = None
        self._charge(tally, self._queue_named(source.namespace, source.local_queue))
        return tally

    def _charge(self, tally: Tally, queue: Queue | None) -> None:
        """Move its pods' use to this queue."""
        self.tallies.get(tally.queue, {}).pop(tally, None)
        self.tallies.setdefault(queue, {})[tally] = None
        accounts = queue.charged(tally.source.node_flavors, tally.source.recorded_flavors) if queue else {}
        for resource, amount in tally.amounts.items():
            if resource in tally.accounts:
                tally.accounts[resource].add(-amount)
            if resource in accounts:
                accounts[resource].add(amount)
        tally.queue, tally.accounts = queue, accounts

    def _follow_queues(self) -> None:
        objects, before = self.nodes.objects, self.tree
        versions = objects.version(api.ClusterQueue), objects.version(api.LocalQueue)
        if versions == self.version:
            return
        if versions[0] != self.version[0]:
            self.tree = QuotaTree(
                objects.list(api.ResourceFlavor), objects.list(api.Cohort), objects.list(api.ClusterQueue)
            )
            self.tallies = {None: self.tallies.get(None, {})}
        self.version = versions
        self._shares.clear()
        for tally in self._by_source.values():
            queue = self._queue_named(tally.source.namespace, tally.source.local_queue)
            if queue is not tally.queue:
                self._charge(tally, queue)
        if self.tree.flavors != before.flavors:
            # A new function gets a new trait.
            self._read_flavors = partial(_flavors_of, self.tree)
            self._follow_nodes([*self._flavors])

    def _follow_nodes(self, rows: Iterable[int]) -> None:
        for row in rows:
            if row in self._flavors and (flavors := self._flavors_at(row)) != self._flavors[row]:
                shapes = [pod.shape for pod in self.nodes.infos[row].pods.values()]
                for shape in shapes:
                    self.count(row, shape, -1)
                self._flavors[row] = flavors
                for shape in shapes:
                    self.count(row, shape, 1)


def _flavors_of(tree: QuotaTree, node: api.Node) -> NodeFlavors:
    return tree.flavors_of(node.metadata.labels)


def ledger_of(nodes: NodeTable) -> Ledger:
    found = nodes.index(Ledger)
    found.refresh()
    return found


def summed(charges: Iterable[Charges]) -> Counter[Account]:
    total: Counter[Account] = Counter()
    for each in charges:
        for account, amount in each.items():
            total[account] += amount
    return total
