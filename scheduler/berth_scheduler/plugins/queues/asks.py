"""Which queue a pod is in, and what it asks of it."""

import itertools
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.conventions import placement, queues, quota_tree
from berth.conventions.quota_tree import Account, Queue, QuotaTree
from berth.machinery import objects, selectors
from berth_scheduler.framework import NodeTable, Shape, Unplaceable
from berth_scheduler.plugins.queues.ledger import Charges, Ledger, ledger_of

OVER_QUOTA = "over quota"
_MOST_COMBINATIONS = 64


class Part(NamedTuple):
    """What a pod asks of one resource group, and the flavors whose taints it tolerates, in order."""

    amounts: tuple[tuple[str, int], ...]
    flavors: tuple[str, ...]

    def charges(self, queue: Queue, flavor: str) -> dict[Account, int]:
        return {queue.accounts[flavor, resource]: amount for resource, amount in self.amounts}

    def fits(self, queue: Queue, flavor: str) -> bool:
        for resource, amount in self.amounts:  # noqa: SIM110 - thrice as quick as `all`
            if not queue.accounts[flavor, resource].fits(amount):
                return False
        return True

    def preferred(self, queue: Queue) -> list[str]:
        """The flavors that have quota for it, best first."""
        fitting = [flavor for flavor in self.flavors if self.fits(queue, flavor)]
        if queue.spec.flavor_fungibility.when_can_borrow == "TryNextFlavor":
            fitting.sort(key=lambda flavor: borrowing_height(self.charges(queue, flavor)))
        return fitting


class Ask(NamedTuple):
    """What a pod asks of its queue. It has the queue's name, so it is valid in a copy of the table too."""

    queue: str
    parts: tuple[Part, ...]
    # Set only if a pod's age decides whom it may preempt. A namespace's pods are tried oldest first.
    namespace: str = ""


def combinations(ask: Ask) -> Iterator[tuple[str, ...]]:
    """The first ways to take one flavor for each part, in order."""
    return itertools.islice(itertools.product(*(part.flavors for part in ask.parts)), _MOST_COMBINATIONS)


def borrowing_height(charges: Charges) -> int:
    return max((account.borrowing_height(amount) for account, amount in charges.items()), default=0)


def first_among(flavors: Sequence[str], there: Container[str]) -> str:
    return next((flavor for flavor in flavors if flavor in there), "")


def is_governed(pod: Shape, nodes: NodeTable) -> bool:
    """Whether it can start only through a queue."""
    return bool(nodes.objects.list(api.LocalQueue, pod.namespace) or pod.labels.get(queues.LABEL))


def local_name(pod: Shape) -> str:
    return pod.labels.get(queues.LABEL) or queues.DEFAULT


def active_queue(pod: Shape, nodes: NodeTable) -> Queue:
    """The ClusterQueue of a governed pod. Raises Unplaceable."""
    name = local_name(pod)
    local = nodes.objects.get(api.LocalQueue, name, pod.namespace)
    if local is None:
        hint = "" if queues.LABEL in pod.labels else f", so the pod needs the label {queues.LABEL}"
        raise Unplaceable(f'LocalQueue "{name}" not found{hint}')
    if quota_tree.is_stopped(local.spec) or objects.is_deleting(local):
        raise Unplaceable(f'LocalQueue "{name}" is stopped')
    # The plan must be made again when any quota changes.
    nodes.objects.version(api.ClusterQueue)
    queue = ledger_of(nodes).tree.queues.get(local.spec.cluster_queue)
    if queue is None:
        raise Unplaceable(f'ClusterQueue "{local.spec.cluster_queue}" not found')
    if queue.inactive:
        raise Unplaceable(f'ClusterQueue "{queue.name}" is inactive: {queue.inactive[1]}')
    if not _selects(queue.spec, pod.namespace, nodes):
        raise Unplaceable(
            f'the namespaceSelector of ClusterQueue "{queue.name}" does not match the namespace'
        )
    return queue


def ask_of(pod: Shape, nodes: NodeTable) -> Ask:
    """For a governed pod. Raises Unplaceable."""
    queue, tree = active_queue(pod, nodes), nodes.index(Ledger).tree
    by_age = queue.spec.preemption.within_cluster_queue == "LowerOrNewerEqualPriority"
    # The namespaces of one queue often run the same pods.
    alike = pod._twin if pod._twin and not (pod.annotations or pod._twin.annotations) else None
    parts = _known_parts(alike, queue, tree) if alike else _parts(pod, queue, tree)
    return Ask(queue.name, parts, pod.namespace if by_age else "")


def _parts(pod: Shape, queue: Queue, tree: QuotaTree) -> tuple[Part, ...]:
    left = {**quota_tree.demand(pod.requests, pod.annotations)}
    parts = []
    for resources, flavors in queue.groups:
        if amounts := tuple([(name, amount) for name in resources if (amount := left.pop(name, 0))]):
            if not (tolerated := tuple(_tolerated(pod, flavors, tree))):
                raise Unplaceable(
                    f'the pod tolerates no flavor of {amounts[0][0]} in ClusterQueue "{queue.name}"'
                )
            parts.append(Part(amounts, tolerated))
    for name, amount in left.items():
        if amount and name != "pods":
            raise Unplaceable(f'{OVER_QUOTA}: ClusterQueue "{queue.name}" has no quota of {name}')
    return tuple(parts)


_known_parts = lru_cache(256)(_parts)


def _selects(spec: api.ClusterQueueSpec, name: str, nodes: NodeTable) -> bool:
    if not spec.namespace_selector.ByteSize():
        return spec.HasField("namespace_selector")
    namespace = nodes.objects.get(api.Namespace, name)
    labels = {**(namespace.metadata.labels if namespace else {}), "kubernetes.io/metadata.name": name}
    return selectors.matches(selectors.from_message(spec.namespace_selector), labels)


def _tolerated(pod: Shape, flavors: Sequence[str], tree: QuotaTree) -> Iterator[str]:
    for name in flavors:
        flavor = tree.flavors[name]
        if not flavor.node_taints or all(
            taint.effect == "PreferNoSchedule"
            or placement.tolerates([*pod.spec.tolerations, *flavor.tolerations], taint)
            for taint in flavor.node_taints
        ):
            yield name
