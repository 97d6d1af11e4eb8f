"""Kueue's arithmetic: what a queue may use of its own and its cohorts' quota, and what a pod is charged.

Amounts are millicores for `cpu`, thousandths for GPUs, and whole units for the rest.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from berth import api
from berth.conventions import gpus
from berth.machinery import objects, quantity

# On a bound pod whose node is of several flavors of one resource group: those that it uses, with commas.
FLAVORS = "berth.dev/flavors"

# A flavor and a resource.
Key = tuple[str, str]


def demand(requests: Mapping[str, int], annotations: Mapping[str, str]) -> Mapping[str, int]:
    """What a pod takes of a quota. `requests` are those of `placement.requests`, with one of `pods`."""
    if whole := requests.get(gpus.RESOURCE):
        return {**requests, gpus.RESOURCE: whole * gpus.WHOLE}
    if gpus.FRACTION in annotations:
        return {**requests, gpus.RESOURCE: gpus.thousandths(annotations[gpus.FRACTION])}
    return requests


def amount(resource: str, written: api.Quantity) -> int:
    return quantity.amount("cpu" if resource == gpus.RESOURCE else resource, written.string)


def show(resource: str, count: int) -> str:
    """The quantity for an amount."""
    return quantity.show("cpu" if resource == gpus.RESOURCE else resource, count)


@dataclass(slots=True, eq=False)
class Account:
    """One queue's or cohort's quota of one resource in one flavor."""

    key: Key
    # For a cohort, this includes what its members lend.
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None
    parent: Account | None = None
    # The part that is never lent, and the most that may be used.
    kept: int = 0
    ceiling: float = math.inf
    # For a cohort: what its members use beyond what they keep.
    used: int = 0

    def add(self, count: int) -> None:
        """A negative count gives back."""
        account: Account | None = self
        while account:
            account.used += count
            if kept := account.kept:
                count = max(account.used, kept) - max(account.used - count, kept)
            account = account.parent

    def fits(self, count: int) -> bool:
        """Whether this much is `available`, but quicker."""
        account: Account | None = self
        while account:
            if account.used + count > account.ceiling:
                return False
            if account.kept > account.used:
                count -= account.kept - account.used
            account = account.parent
        return True

    @property
    def available(self) -> int:
        """Negative if more is used than may be, as after a quota was lowered."""
        above = max(self.kept - self.used, 0) + self.parent.available if self.parent else math.inf
        return int(min(self.ceiling - self.used, above))

    @property
    def potential(self) -> int:
        """What would be available if nothing were used."""
        return int(min(self.ceiling, self.kept + self.parent.potential if self.parent else math.inf))

    @property
    def borrowed(self) -> int:
        return max(self.used - self.nominal, 0)

    def borrowing_height(self, count: int) -> int:
        """How many steps up the tree is the first nominal quota with this much unused. 0 borrows nothing."""
        if self.used + count <= self.nominal:
            return 0
        return 1 + (self.parent.borrowing_height(count - max(self.kept - self.used, 0)) if self.parent else 0)


class Group(NamedTuple):
    """A resource group."""

    resources: tuple[str, ...]
    flavors: tuple[str, ...]


@dataclass(eq=False)
class Member:
    """A ClusterQueue or a cohort."""

    name: str
    weight: float = 1
    parent: Member | None = None
    accounts: dict[Key, Account] = field(default_factory=dict)

    @cached_property
    def path(self) -> list[Member]:
        """Itself, and its cohorts up to the root."""
        path = [self]
        while parent := path[-1].parent:
            path.append(parent)
        return path

    def borrowed_share(self) -> float:
        """The largest part that it borrows of any resource, out of all that its cohort could give."""
        borrowed: dict[str, int] = {}
        for (_, resource), account in self.accounts.items():
            if account.used > account.nominal:
                borrowed[resource] = borrowed.get(resource, 0) + account.used - account.nominal
        share = 0.0
        for resource, count in borrowed.items():
            if (lendable := self._lendable.get(resource)) and count / lendable > share:
                share = count / lendable
        return share

    def weighted_share(self) -> int:
        """As in Kueue's `status.fairSharing`."""
        if not (share := self.borrowed_share()):
            return 0
        return math.ceil(round(share * 1000 / self.weight, 9)) if self.weight else 2**63 - 1

    @cached_property
    def _lendable(self) -> Mapping[str, int]:
        total: Counter[str] = Counter()
        for key in self.path[-1].accounts if self.parent else ():
            # A cohort can borrow a flavor that none of its own members has.
            nearest = next(cohort.accounts[key] for cohort in self.path[1:] if key in cohort.accounts)
            total[key[1]] += nearest.potential
        return total


@dataclass(eq=False)
class Queue(Member):
    """A ClusterQueue."""

    spec: api.ClusterQueueSpec = field(default_factory=api.ClusterQueueSpec)
    groups: Sequence[Group] = ()
    # Why it starts nothing, as the reason of Kueue's condition Active and as words; or None.
    inactive: tuple[str, str] | None = None

    def charged(self, node_flavors: Container[str], recorded: str = "") -> dict[str, Account]:
        """By resource, what a pod on a node of these flavors is charged to. `recorded` is its FLAVORS.

        A pod on a node of none of a group's flavors is charged to the first, so that it counts all the same.
        """
        found: dict[str, Account] = {}
        for resources, flavors in self.groups:
            named = [each for each in flavors if each in recorded.split(",")] if recorded else []
            flavor = [*named, *[each for each in flavors if each in node_flavors], *flavors][0]
            found |= {resource: self.accounts[flavor, resource] for resource in resources}
        return found


class QuotaTree:
    """All ClusterQueues and cohorts, with nothing used. A cohort that is only named exists too."""

    def __init__(
        self,
        flavors: Iterable[api.ResourceFlavor],
        cohorts: Iterable[api.Cohort],
        queues: Iterable[api.ClusterQueue],
    ) -> None:
        self.flavors = {each.metadata.name: each.spec for each in flavors}
        self._labelled = [
            (name, [*spec.node_labels.items()]) for name, spec in self.flavors.items() if spec.node_labels
        ]
        self._unlabelled = frozenset(name for name, spec in self.flavors.items() if not spec.node_labels)
        self.cohorts: dict[str, Member] = {}
        self.queues: dict[str, Queue] = {}
        specs = {each.metadata.name: each.spec for each in cohorts}
        parents = {name: spec.parent_name for name, spec in specs.items()}
        cyclic = _in_or_below_cycles(parents)
        for name, spec in specs.items():
            self.cohorts[name] = Member(
                name, _weight(spec.fair_sharing), None, _accounts(spec.resource_groups)
            )
        for name in parents.keys() - cyclic:
            self.cohorts[name].parent = self._cohort(parents[name])
        for each in queues:
            self.queues[each.metadata.name] = self._queue(each, cyclic)
        # Whether any queue has a resource group with several flavors.
        self.has_choices = any(group.flavors[1:] for each in self.queues.values() for group in each.groups)
        members = [*self.queues.values(), *self.cohorts.values()]
        for member in sorted(members, key=lambda member: -len(member.path)):
            _link(member)

    def flavors_of(self, node_labels: Mapping[str, str]) -> frozenset[str]:
        """Those whose labels a node has."""
        if not self._labelled:
            return self._unlabelled
        has = node_labels.get
        return self._unlabelled.union(
            name for name, labels in self._labelled if all(has(key) == value for key, value in labels)
        )

    def _cohort(self, name: str) -> Member | None:
        return self.cohorts.setdefault(name, Member(name)) if name else None

    def _queue(self, queue: api.ClusterQueue, cyclic: Collection[str]) -> Queue:
        spec = queue.spec
        groups = [
            Group(tuple(group.covered_resources), tuple(flavor.name for flavor in group.flavors))
            for group in spec.resource_groups
            if group.flavors
        ]
        missing = [flavor for group in groups for flavor in group.flavors if flavor not in self.flavors]
        inactive = None
        if objects.is_deleting(queue):
            inactive = "Terminating", "it is being deleted"
        elif is_stopped(spec):
            inactive = "Stopped", "it is stopped"
        elif missing:
            inactive = "FlavorNotFound", f'ResourceFlavor "{missing[0]}" not found'
        elif spec.cohort_name in cyclic:
            inactive = "CohortCycleDetected", "its cohorts form a cycle"
        parent = None if spec.cohort_name in cyclic else self._cohort(spec.cohort_name)
        weight, accounts = _weight(spec.fair_sharing), _accounts(spec.resource_groups)
        return Queue(queue.metadata.name, weight, parent, accounts, spec, groups, inactive)


def is_stopped(spec: api.ClusterQueueSpec | api.LocalQueueSpec) -> bool:
    return spec.stop_policy not in ("", "None")


def _weight(sharing: api.FairSharing) -> float:
    return float(quantity.parse(sharing.weight.string or "1"))


def _accounts(groups: Iterable[api.ResourceGroup]) -> dict[Key, Account]:
    accounts: dict[Key, Account] = {}
    for group in groups:
        for flavor in group.flavors:
            accounts |= {
                (flavor.name, name): Account((flavor.name, name)) for name in group.covered_resources
            }
            for each in flavor.resources:
                borrowing, lending = (
                    amount(each.name, limit) if limit.string else None
                    for limit in (each.borrowing_limit, each.lending_limit)
                )
                key = flavor.name, each.name
                accounts[key] = Account(key, amount(each.name, each.nominal_quota), borrowing, lending)
    return accounts


def _link(member: Member) -> None:
    """Lend its quota to its cohort. Its own members must have lent theirs."""
    for key, account in member.accounts.items():
        if member.parent is None:
            account.ceiling = account.nominal
            continue
        if account.lending_limit is not None:
            account.kept = max(account.nominal - account.lending_limit, 0)
        if account.borrowing_limit is not None:
            account.ceiling = account.nominal + account.borrowing_limit
        account.parent = member.parent.accounts.setdefault(key, Account(key))
        account.parent.nominal += account.nominal - account.kept


def _in_or_below_cycles(parents: Mapping[str, str]) -> set[str]:
    def ancestors(name: str) -> Iterator[str]:
        while name := parents.get(name, ""):
            yield name

    def loops(name: str) -> bool:
        return any(steps > len(parents) for steps, _ in enumerate(ancestors(name)))

    return {*filter(loops, parents)}
