"""Which pods a shrinking ReplicaSet gives up: the least useful, and then those that leave the rest spread."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from berth import api
from berth.machinery import objects, selectors
from berth.machinery.objects import DELETION_COST
from berth_controller.reconcilers.workloads import pods
from berth_controller.state import State

_ZONE = "topology.kubernetes.io/zone"
_PHASE_ORDER = {"Pending": 0, "Unknown": 1, "Running": 2}


def victims(
    replicaset: api.ReplicaSet, active: list[api.Pod], available: set[str], count: int, state: State
) -> list[api.Pod]:
    """The `count` pods to delete, of the set's `active` ones."""
    tiers = defaultdict(list)
    for pod in active:
        tiers[_rank(pod, available)].append(pod)
    constraints = replicaset.spec.template.spec.topology_spread_constraints
    # A constraint that must hold comes before one that is only preferred.
    ranked = sorted(constraints, key=lambda each: each.when_unsatisfiable != "DoNotSchedule")
    keys = [*dict.fromkeys([*(each.topology_key for each in ranked), _ZONE])]
    on_node = Counter(pod.spec.node_name for pod in (*active, *_siblings_pods(replicaset, state)))
    spread = _Spread(on_node, keys, state)
    in_order = (pod for worth in sorted(tiers) for pod in spread.thin_out(tiers[worth]))
    return [*islice(in_order, count)]


def _rank(pod: api.Pod, available: set[str]) -> tuple[int, ...]:
    """A sort key, lowest deleted first: scheduled, phase, ready, deletion cost, available.

    A rollout relies on available pods being deleted last.
    """
    return (
        bool(pod.spec.node_name),
        _PHASE_ORDER.get(pod.status.phase, 0),
        objects.ready_since(pod) is not None,
        selectors.integer(pod.metadata.annotations.get(DELETION_COST)) or 0,
        pod.metadata.name in available,
    )


def _siblings_pods(replicaset: api.ReplicaSet, state: State) -> Iterator[api.Pod]:
    reference = objects.controller_of(replicaset)
    if reference and (owner := state.by_uid.get(reference.uid)):
        for sibling in state.controlled(api.ReplicaSet, owner):
            if sibling.metadata.uid != replicaset.metadata.uid:
                yield from filter(pods.is_active, state.controlled(api.Pod, sibling))


class _Spread:
    """How many pods each domain holds, for each topology key in turn and lastly for each node."""

    def __init__(self, on_node: Counter[str], keys: list[str], state: State) -> None:
        self._columns = {name: column for column, name in enumerate(on_node)}
        nodes = [state.named(api.Node, "", name) or api.Node() for name in on_node]
        values = [[node.metadata.labels.get(key, "") for node in nodes] for key in keys]
        # For each level: the domain of each node, and the pods in each domain. Unplaced pods are in none.
        self._domains = [np.unique(level, return_inverse=True)[1] for level in (*values, [*on_node])]
        placed = [count if name else 0 for name, count in on_node.items()]
        self._counts = [np.bincount(domains, placed) for domains in self._domains]

    def thin_out(self, candidates: list[api.Pod]) -> Iterator[api.Pod]:
        """Yield pods to delete, each from the domain that is then most crowded. The newest wins a tie."""
        ordered = sorted(candidates, key=pods.seniority)
        stacks = defaultdict(list)
        for rank, pod in enumerate(ordered):
            stacks[self._columns[pod.spec.node_name]].append(rank)
        columns = np.array([*stacks])
        newest = np.array([stack[-1] for stack in stacks.values()])  # -1 once a node has none left
        for _ in ordered:
            tied = np.flatnonzero(newest >= 0)
            for domains, counts in zip(self._domains, self._counts, strict=True):
                crowding = counts[domains[columns[tied]]]
                tied = tied[crowding == crowding.max()]
            chosen = tied[newest[tied].argmax()]
            stack = stacks[int(columns[chosen])]
            pod = ordered[stack.pop()]
            newest[chosen] = stack[-1] if stack else -1
            for domains, counts in zip(self._domains, self._counts, strict=True):
                counts[domains[columns[chosen]]] -= bool(pod.spec.node_name)
            yield pod
