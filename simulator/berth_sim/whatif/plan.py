"""Runs a scenario, and says what came of it. The keys are public: docs/plan.md describes them."""

from __future__ import annotations

import bisect
import functools
import gc
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from berth import api
from berth.errors import Invalid, NotFound
from berth.machinery import objects, selectors
from berth.machinery.kinds import Object
from berth.machinery.objects import name_of
from berth.manifests import Document
from berth.util.wording import counted
from berth_scheduler.core import Profile, Usage
from berth_sim.store import Store
from berth_sim.whatif import dumps, manifests
from berth_sim.whatif.trial import MOST_PODS, TooMany, Trial, is_daemon

MOST_ADDED = 10_000
_HOSTNAME = "kubernetes.io/hostname"


class Outcome(TypedDict):
    placed: dict[str, str]
    pending: dict[str, str]
    preempted: list[str]
    deleted: list[str]
    nodesAdded: list[str]
    utilisation: dict[str, dict[str, Usage]]
    notes: list[str]


class Scenario(NamedTuple):
    cluster: Store
    profiles: Sequence[Profile]
    applied: Sequence[Object] = ()
    lost: frozenset[str] = frozenset()
    # The nodes to take copies of, in turn.
    spares: Sequence[api.Node] = ()


def run(scenario: Scenario, tell: Callable[[str], None]) -> Outcome:
    """With spares, as few are added as leave the fewest pods pending or preempted."""

    @functools.cache
    def attempt(count: int) -> tuple[int, Outcome]:
        if count:
            # The caller may have turned collection off, and the last trial's objects refer to each other.
            gc.collect()
        return _run(
            scenario,
            count,
            lambda text: tell(f"with {counted(count, 'new node')}: {text}" if count else text),
        )

    unfit, outcome = attempt(0)
    if not (scenario.spares and unfit):
        return outcome
    # One copy of each spare for each pod that lacks a place is the most that could help.
    most = min(unfit * len(scenario.spares), MOST_ADDED)
    enough = 1
    while enough < most and attempt(enough)[0]:
        enough = min(enough * 4, most)
    fewest = attempt(enough)[0]
    needed = bisect.bisect_left(range(enough), True, key=lambda count: attempt(count)[0] <= fewest)
    outcome = attempt(needed)[1]
    if fewest:
        verdict = "would not help" if enough < MOST_ADDED else "were not tried"
        outcome["notes"].append(f"More such nodes {verdict} (tried: {enough:,}).")
    return outcome


def _run(scenario: Scenario, count: int, tell: Callable[[str], None]) -> tuple[int, Outcome]:
    """Also returns how many pods lack a place that more nodes might give them."""
    trial = Trial(scenario.cluster, scenario.profiles, tell)
    cluster, core = trial.cluster, trial.cluster.scheduler.core
    tell("the cluster is read")
    before, notes = core.utilisation(), []
    added = _copies(scenario, count)
    try:
        trial.apply(added)
        if bare := [pod for pod in trial.lose({*scenario.lost}) if not objects.controller_of(pod)]:
            notes.append(
                f"Of the lost nodes' pods, {len(bare):,} have no controller: "
                "they would have to be created again."
            )
        if added or any(isinstance(obj, api.Node) for obj in scenario.applied):
            trial.apply(map(manifests.without_rollout, scenario.cluster.everywhere(api.DaemonSet)))
        trial.apply(scenario.applied)
        trial.settle()
    except TooMany as error:
        raise Invalid(str(error)) from None
    for name, fault in cluster.controllers.not_changed.items():
        raise Invalid(f"cannot plan for {name}, since a write of its controller is refused: {fault}")

    placed, unfit = {}, len(cluster.scheduler.preempted)
    pending = {
        name: f"it can't be created: {error}" for name, error in cluster.controllers.not_created.items()
    }
    for owner in trial.store.everywhere(api.ReplicaSet):
        # Its pods have no names yet, and were all refused under the start that their names would have.
        if why := pending.pop(prefix := f"{name_of(owner)}-", None):
            lacking = min(
                owner.spec.replicas - len(cluster.controllers.state.controlled(api.Pod, owner)), MOST_PODS
            )
            pending |= {f"{prefix}new-{number + 1}": why for number in range(max(lacking, 1))}
    for name, (node, (reason, message)) in cluster.agents.refused.items():
        _, is_short, resource = reason.partition("OutOf")
        why = f"lacks {resource}" if is_short else f"refuses it: {message}"
        pending[name] = f'it names the node "{node}", which {why}'
    for pod in trial.followed():
        name, node = name_of(pod), pod.spec.node_name
        if node and pod.status.phase == "Running":
            placed[name] = node
        elif (failure := core.pending_message(pod.metadata.uid)) is not None:
            pending[name] = failure or "it waits for its gang"
            unfit += not is_daemon(pod)
        elif not node:
            pending[name] = f'it is left to the scheduler "{pod.spec.scheduler_name}"'
        elif not trial.store.get(api.Node, "", node):
            pending[name] = f'it names the node "{node}", which is not there'
    for obj in scenario.applied if unfit else ():
        if isinstance(obj, api.Deployment) and not obj.spec.paused:
            rolled = trial.store.get(api.Deployment, obj.metadata.namespace, obj.metadata.name)
            if rolled and (held_back := obj.spec.replicas - rolled.status.updated_replicas) > 0:
                unfit += held_back
                notes.append(
                    f"The rollout of {obj.metadata.name} would stall, with {held_back:,} pod(s) to go."
                )
    if any(profile.monitors for profile in core.profiles_in_use()):
        notes.append("A plan measures nothing, so profiles that go by measured use go by requests here.")
    if not trial.store.everywhere(api.Node):
        notes.append("There are no nodes. A dump needs them, as in `kubectl get nodes,pods -A -o json`.")
    return unfit, Outcome(
        placed=placed,
        pending=pending,
        preempted=sorted({*map(name_of, cluster.scheduler.preempted.values())}),
        deleted=sorted(map(name_of, trial.deleted())),
        nodesAdded=[node.metadata.name for node in added],
        utilisation={"before": before, "after": core.utilisation()},
        notes=notes,
    )


def _copies(scenario: Scenario, count: int) -> list[api.Node]:
    copies, numbers = [], itertools.count(1)
    for spare in itertools.islice(itertools.cycle(scenario.spares), count):
        node = objects.copy(spare)
        names = (f"{spare.metadata.name[:50]}-{number}" for number in numbers)
        name = next(each for each in names if not scenario.cluster.get(api.Node, "", each))
        node.metadata.name = node.metadata.labels[_HOSTNAME] = name
        node.metadata.uid = f"added-{name}"
        node.metadata.creation_timestamp.seconds = int(scenario.cluster.now)
        copies.append(node)
    return copies


def nodes_to_lose(cluster: Store, names: Sequence[str], labels: Sequence[str]) -> frozenset[str]:
    nodes = {node.metadata.name: node.metadata.labels for node in cluster.everywhere(api.Node)}
    lost = {name.removeprefix("node/") for name in names}
    if unknown := sorted(lost - nodes.keys()):
        raise NotFound(f'nodes "{unknown[0]}" not found')
    for text in labels:
        selector = selectors.parse(text)
        picked = {name for name, own in nodes.items() if selector and selectors.matches(selector, own)}
        if not picked:
            raise NotFound(f'no node has the labels "{text}"')
        lost |= picked
    return frozenset(lost)


def spare_nodes(documents: Sequence[Document]) -> list[api.Node]:
    found, store = [], dumps.store_of([])
    for document in documents:
        nodes, _ = dumps.read([document], [api.Node])
        fault = dumps.complete(store, nodes[0]) if nodes else Invalid("--add-nodes takes only Nodes")
        if not fault and not nodes[0].status.allocatable.get("pods"):
            fault = Invalid.at(
                "status.capacity", "must say what the node has, as in {cpu: 8, memory: 32Gi, pods: 110}"
            )
        if fault:
            raise document.invalid(fault)
        found += nodes
    return found
