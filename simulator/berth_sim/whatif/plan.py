"""Runs a scenario, and says what came of it. The keys are public: docs/reference/answers.md has them."""

from __future__ import annotations

import bisect
import functools
import gc
import itertools
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from typing import NamedTuple, TypedDict

from berth import api
from berth.client.watching import Change
from berth.errors import Invalid, NotFound
from berth.machinery import objects, selectors
from berth.machinery.kinds import Object
from berth.machinery.objects import name_of
from berth.util.wording import counted
from berth_controller.reconcilers.workloads import identity
from berth_controller.reconcilers.workloads.history import HASH_LABEL
from berth_controller.reconcilers.workloads.pods import is_active
from berth_scheduler.core import Profile, Usage
from berth_sim.store import Store
from berth_sim.whatif import manifests, spares
from berth_sim.whatif.gaps import Coverage
from berth_sim.whatif.owners import Owners
from berth_sim.whatif.spares import Spare
from berth_sim.whatif.trial import MOST_PODS, TooMany, Trial, is_daemon

MOST_ADDED = 10_000
# Above this many replicas, OrderedReady is slow to simulate: its cost is quadratic.
_MANY_IN_ORDER = 200


class Outcome(TypedDict):
    placed: dict[str, str]
    pending: dict[str, str]
    preempted: list[str]
    deleted: list[str]
    stranded: list[str]
    nodesAdded: list[str]
    utilisation: dict[str, dict[str, Usage]]
    notes: list[str]
    unsupported: dict[str, str]
    gaps: list[str]


class Scenario(NamedTuple):
    cluster: Store
    profiles: Sequence[Profile]
    applied: Sequence[Object] = ()
    lost: frozenset[str] = frozenset()
    # The nodes to take copies of, in turn.
    spares: Sequence[Spare] = ()
    # These leave the cluster, while those that are `lost` stay in it, unreachable.
    removed: frozenset[str] = frozenset()
    coverage: Coverage = Coverage()


def run(scenario: Scenario, on_progress: Callable[[str], None]) -> Outcome:
    """Run the scenario. With spares, add the fewest nodes that minimise pending and preempted pods."""

    @functools.cache
    def attempt(count: int) -> tuple[int, Outcome]:
        if count:
            # The caller may have turned collection off, and the last trial's objects refer to each other.
            gc.collect()
        return _run_parallel_first(
            scenario,
            count,
            lambda text: on_progress(f"with {counted(count, 'new node')}: {text}" if count else text),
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


def _run_parallel_first(
    scenario: Scenario, count: int, on_progress: Callable[[str], None]
) -> tuple[int, Outcome]:
    """A large new StatefulSet is first tried all at once: if every pod fits, none would have had to wait."""
    parallel = [*scenario.applied]
    for at, obj in enumerate(parallel):
        if isinstance(obj, api.StatefulSet) and obj.spec.replicas > _MANY_IN_ORDER:
            first = identity.pod_name(obj, obj.spec.ordinals.start)
            is_new = not scenario.cluster.get(api.Pod, obj.metadata.namespace, first)
            if is_new and obj.spec.pod_management_policy != "Parallel":
                parallel[at] = objects.copy(obj)
                parallel[at].spec.pod_management_policy = "Parallel"
    if parallel != [*scenario.applied]:
        found = _run(scenario._replace(applied=parallel), count, on_progress)
        if not found[1]["pending"]:
            return found
    return _run(scenario, count, on_progress)


def _run(scenario: Scenario, count: int, on_progress: Callable[[str], None]) -> tuple[int, Outcome]:
    """Also returns how many pods lack a place that more nodes might give them."""
    trial = Trial(scenario.cluster, scenario.profiles, on_progress)
    cluster, core = trial.cluster, trial.cluster.scheduler.core
    on_progress("the cluster is read")
    before, notes = core.utilisation(), []
    added = [*spares.copies(scenario.spares, count, scenario.cluster)]
    changes = [*added, *_resumed(scenario.cluster), *scenario.applied]
    nodes = [obj.metadata.name for obj in changes if isinstance(obj, api.Node)]
    try:
        if nodes:
            trial.apply(map(manifests.without_rollout, scenario.cluster.everywhere(api.DaemonSet)))
        trial.apply(changes)
        trial.take_as_ready()
        displaced = trial.lose(scenario.lost, scenario.removed)
        if nodes:
            trial.start_daemons({name for name in nodes if not scenario.cluster.get(api.Node, "", name)})
        trial.settle()
    except TooMany as error:
        raise Invalid(str(error)) from None
    for name, fault in cluster.controllers.not_changed.items():
        raise Invalid(f"cannot plan for {name}, since a write of its controller is refused: {fault}")

    if bare := [pod for pod in displaced if not objects.controller_of(pod)]:
        notes.append(
            f"Of the lost nodes' pods, {len(bare):,} have no controller: they would have to be created again."
        )
    if any(objects.claim_names(pod) for pod in displaced if pod.spec.node_name in scenario.lost):
        notes.append("A volume that is attached to a lost node must be detached before its pod can start.")
    notes += [note for spare in scenario.spares[:count] for note in spare.notes]

    placed, unfit = {}, len(cluster.scheduler.preempted)
    pending = {
        name: f"it can't be created: {error}" for name, error in cluster.controllers.not_created.items()
    }
    pending |= trial.not_replaced
    for owner in trial.store.everywhere(api.ReplicaSet):
        # Refused pods have no names yet, so their error is recorded under the generateName prefix.
        if why := pending.pop(prefix := f"{name_of(owner)}-", None):
            lacking = min(
                owner.spec.replicas - len(cluster.controllers.state.controlled(api.Pod, owner)), MOST_PODS
            )
            pending |= {f"{prefix}new-{number + 1}": why for number in range(max(lacking, 1))}
    for name, (node, (reason, message)) in cluster.agents.refused.items():
        _, is_short, resource = reason.partition("OutOf")
        why = f"lacks {resource}" if is_short else f"refuses it: {message}"
        pending[name] = f'it names the node "{node}", which {why}'
    unsupported = {}
    for pod in trial.followed():
        name, node = name_of(pod), pod.spec.node_name
        if obstacle := core.unsupported(pod):
            pending[name] = unsupported[name] = obstacle
        elif node and pod.status.phase == "Running":
            placed[name] = node
        elif (failure := core.pending_message(pod.metadata.uid)) is not None:
            pending[name] = failure or "it waits for its gang"
            unfit += not is_daemon(pod)
        elif not trial.store.get(api.Node, "", node):
            pending[name] = f'it names the node "{node}", which is not there'
        elif pod.status.phase == "Pending":
            pending[name] = f'it would be bound to the unreachable node "{node}", and not start'
    for obj in {each.metadata.uid: each for each in changes}.values():
        rolled = trial.store.get(type(obj), obj.metadata.namespace, obj.metadata.name)
        if isinstance(rolled, api.StatefulSet):
            owned = cluster.controllers.state.controlled(api.Pod, rolled)
            pending |= _blocked_next_pod(rolled, owned, pending)
        if pending and (held_back := _held_back(rolled)) > 0:
            unfit += held_back if unfit else 0
            notes.append(f"The rollout of {obj.metadata.name} would stall, with {held_back:,} pod(s) to go.")
    # An unreachable node's room is of no use.
    core.observe(
        Change("DELETED", trial.store.get(api.Node, "", name)) for name in scenario.lost - scenario.removed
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
        stranded=trial.stranded,
        nodesAdded=[obj.metadata.name for obj in added if isinstance(obj, api.Node)],
        utilisation={"before": before, "after": core.utilisation()},
        notes=notes,
        unsupported=unsupported,
        gaps=scenario.coverage.gaps(trial.followed(), trial.store),
    )


def _resumed(cluster: Store) -> Iterator[Object]:
    """Workloads whose rollout waits on a Pending pod, with the objects that they need to resume it."""
    workloads = (*cluster.everywhere(api.Deployment), *cluster.everywhere(api.StatefulSet))
    if not (unfinished := [each for each in workloads if each.status.replicas and _held_back(each) > 0]):
        return
    owners = Owners(cluster)
    for each in unfinished:
        makers = owners.of(each, api.ReplicaSet) if isinstance(each, api.Deployment) else [each]
        pods = [pod for maker in makers for pod in owners.of(maker, api.Pod) if is_active(pod)]
        # A dump may have only some of its pods.
        if len(pods) == each.status.replicas and not all(pod.spec.node_name for pod in pods):
            yield from (*owners.history(each, is_known=True), each)


def _held_back(workload: Object) -> int:
    """How many of its pods have yet to be made from its template."""
    if isinstance(workload, api.Deployment) and not workload.spec.paused:
        return workload.spec.replicas - workload.status.updated_replicas
    if not isinstance(workload, api.StatefulSet):
        return 0
    spec, status = workload.spec, workload.status
    rolls = spec.update_strategy.type == "RollingUpdate"
    outdated = spec.replicas - spec.update_strategy.rolling_update.partition - status.updated_replicas
    return max(spec.replicas - status.replicas, outdated if rolls else 0)


def _blocked_next_pod(
    members: api.StatefulSet, owned: Collection[api.Pod], pending: Container[str]
) -> dict[str, str]:
    """The next pod of a set that is held up by a pod that is not ready, and not Pending either."""
    down = sorted(name_of(pod) for pod in owned if objects.ready_since(pod) is None)
    if not down or _held_back(members) <= 0 or any(name in pending for name in down):
        return {}
    current = members.status.update_revision
    by_ordinal = {identity.ordinal_of(members, pod): pod for pod in owned}
    wanted = identity.ordinals(members)
    missing = (each for each in wanted if each not in by_ordinal)
    outdated = (
        each for each in reversed(wanted) if by_ordinal[each].metadata.labels.get(HASH_LABEL) != current
    )
    return {
        f"{name_of(members)}-{ordinal}": f"it can't be created until {down[0]} is ready"
        for ordinal in itertools.islice(itertools.chain(missing, outdated), 1)
    }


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
