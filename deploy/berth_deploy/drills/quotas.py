"""Kueue's rules for quota, written apart from the scheduler's so that they can judge it. No I/O.

Each queue and cohort has a balance: its nominal quota, less what it uses, plus what its children pass up.
A child passes up all of a debt, and of a surplus as much as its lending limit allows. No debt may be
larger than the borrowing limit, and the root of a tree may have none.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from berth import api
from berth.machinery import objects, quantity
from berth.machinery.kinds import Object

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

# By kind, and then by namespace and name.
Objects = Mapping[type[Object], Mapping[tuple[str, str], Object]]
# Amounts by ClusterQueue, flavor and resource.
Use = Counter[tuple[str, str, str]]


def requests(pod: api.Pod) -> Counter[str]:
    total = Counter(pods=1)
    for container in pod.spec.containers:
        for name, amount in container.resources.requests.items():
            total[name] += quantity.amount(name, amount.string)
    return total


def charge(held: Objects, pod: api.Pod) -> Use:
    """What a pod takes of its queue's quota. On a node of none of the queue's flavors, the flavor is ""."""
    local = held[api.LocalQueue].get(
        (pod.metadata.namespace, pod.metadata.labels.get(QUEUE_LABEL, "default"))
    )
    if not local or not pod.spec.node_name or objects.is_finished(pod):
        return Counter()
    queue, asked = held[api.ClusterQueue]["", local.spec.cluster_queue], requests(pod)
    labels = {*held[api.Node]["", pod.spec.node_name].metadata.labels.items()}
    taken: Use = Counter()
    for group in queue.spec.resource_groups:
        flavors = (held[api.ResourceFlavor]["", each.name] for each in group.flavors)
        flavor = next(
            (each.metadata.name for each in flavors if {*each.spec.node_labels.items()} <= labels), ""
        )
        taken.update({(queue.metadata.name, flavor, name): asked[name] for name in group.covered_resources})
    return +taken


def use_of(held: Objects, pods: Iterable[api.Pod]) -> Use:
    return sum((charge(held, pod) for pod in pods), Counter())


def excess(held: Objects, use: Use) -> Iterator[str]:
    """Each limit that this use exceeds, in words."""
    for flavor, resource in sorted({key[1:] for key, amount in use.items() if amount}):
        tree = _Tree(held, use, flavor, resource)
        for member, parent in tree.parents.items():
            kind, name = member
            allowed = tree.quota(member, "borrowing_limit", math.inf) if parent else 0
            if (over := -tree.balance(member) - allowed) > 0:
                yield f'{kind.__name__} {name} is {over:,.0f} over its {resource} in flavor "{flavor}"'


def is_borrowing(held: Objects, use: Use, queue: str) -> bool:
    return any(_Tree(held, use, *key[1:]).balance((api.ClusterQueue, queue)) < 0 for key in use)


_Member = tuple[type[Object], str]


class _Tree:
    """All queues and cohorts, for one resource of one flavor."""

    def __init__(self, held: Objects, use: Use, flavor: str, resource: str) -> None:
        self._use, self._flavor, self._resource = use, flavor, resource
        self._specs: dict[_Member, Any] = {
            (kind, name): obj.spec
            for kind in (api.ClusterQueue, api.Cohort)
            for (_, name), obj in held[kind].items()
        }
        self.parents = {
            member: spec.parent_name if member[0] is api.Cohort else spec.cohort_name
            for member, spec in self._specs.items()
        }
        # A cohort needs no object of its own.
        for name in filter(None, [*self.parents.values()]):
            self.parents.setdefault((api.Cohort, name), "")

    def quota(self, member: _Member, field: str, default: float) -> float:
        groups = self._specs[member].resource_groups if member in self._specs else ()
        for flavor in (each for group in groups for each in group.flavors if each.name == self._flavor):
            for each in flavor.resources:
                if each.name == self._resource and each.HasField(field):
                    return quantity.amount(each.name, getattr(each, field).string)
        return default

    def balance(self, member: _Member) -> float:
        kind, name = member
        own = self.quota(member, "nominal_quota", 0)
        if kind is api.ClusterQueue:
            return own - self._use[name, self._flavor, self._resource]
        children = (child for child, parent in self.parents.items() if parent == name)
        return own + sum(
            min(self.balance(each), self.quota(each, "lending_limit", math.inf)) for each in children
        )
