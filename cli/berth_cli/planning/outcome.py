"""Runs a scenario, and says what came of it. The keys are public: docs/plan.md describes them."""

from __future__ import annotations

import bisect
import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from berth import api, objects
from berth.kinds import Object
from berth.wording import counted
from berth_cli.model.snapshot import Snapshot
from berth_cli.planning import applying
from berth_cli.planning.world import World, is_daemon
from berth_scheduler.core.profile import Profile
from berth_scheduler.utilisation import Usage, utilisation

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
    cluster: Snapshot
    profiles: Sequence[Profile]
    applied: Sequence[Object] = ()
    lost: frozenset[str] = frozenset()
    # The nodes to take copies of, in turn.
    spares: Sequence[api.Node] = ()


def run(scenario: Scenario, tell: Callable[[str], None]) -> Outcome:
    """With spares, as few are added as leave the fewest pods pending or preempted."""

    @functools.cache
    def attempt(count: int) -> tuple[int, Outcome]:
        return _run(
            scenario,
            count,
            lambda text: tell(f"with {counted(count, 'new node')}: {text}" if count else text),
        )

    unfit, outcome = attempt(0)
    if not (scenario.spares and unfit):
        return outcome
    # One of each kind for each pod is as much as can help.
    most = min(unfit * len(scenario.spares), MOST_ADDED)
    enough = 1
    while enough < most and attempt(enough)[0]:
        enough = min(enough * 4, most)
    fewest = attempt(enough)[0]
    outcome = attempt(bisect.bisect_left(range(enough), True, key=lambda count: attempt(count)[0] <= fewest))[
        1
    ]
    if fewest:
        outcome["notes"].append(f"More such nodes would not help (tried: {enough:,}).")
    return outcome


def _run(scenario: Scenario, count: int, tell: Callable[[str], None]) -> tuple[int, Outcome]:
    """Also returns how many pods lack a place that more nodes might give them."""
    world = World(scenario.cluster, scenario.profiles, tell)
    tell("the cluster is read")
    before, notes = utilisation(world.scheduler.cache.nodes), []
    added = _copies(scenario, count)
    world.apply(added)
    if bare := [pod for pod in world.lose({*scenario.lost}) if not objects.controller_of(pod)]:
        notes.append(
            f"Of the lost nodes' pods, {len(bare):,} have no controller: they would have to be created again."
        )
    if added or any(isinstance(obj, api.Node) for obj in scenario.applied):
        world.apply(map(applying.without_rollout, scenario.cluster.everywhere(api.DaemonSet)))
    world.apply(scenario.applied)
    world.settle()

    placed, pending, unfit = {}, {**world.refused}, len(world.preempted)
    for name, pod in world.followed.items():
        entry = world.scheduler.queue.entries.get(pod.metadata.uid)
        if pod.spec.node_name:
            placed[name] = pod.spec.node_name
        elif entry:
            pending[name] = entry.failure.message if entry.failure else "it waits for its gang"
            unfit += not is_daemon(pod)
        else:
            pending.setdefault(name, f'it is left to the scheduler "{pod.spec.scheduler_name}"')
    for obj in scenario.applied if unfit else ():
        if isinstance(obj, api.Deployment) and not obj.spec.paused:
            rolled = world.cluster.get(api.Deployment, obj.metadata.namespace, obj.metadata.name)
            if rolled and (held_back := obj.spec.replicas - rolled.status.updated_replicas) > 0:
                unfit += held_back
                notes.append(
                    f"The rollout of {obj.metadata.name} would stall, with {held_back:,} pod(s) to go."
                )
    if any(world.scheduler.placers[name].profile.monitors for name in world.scheduler.in_use):
        notes.append("A plan measures nothing, so profiles that go by measured use go by requests here.")
    if not world.cluster.everywhere(api.Node):
        notes.append("There are no nodes. A dump needs them, as in `kubectl get nodes,pods -A -o json`.")
    return unfit, Outcome(
        placed=placed,
        pending=pending,
        preempted=sorted({*world.preempted}),
        deleted=sorted({*world.deleted}),
        nodesAdded=[node.metadata.name for node in added],
        utilisation={"before": before, "after": utilisation(world.scheduler.cache.nodes)},
        notes=notes,
    )


def _copies(scenario: Scenario, count: int) -> list[api.Node]:
    copies, numbers = [], itertools.count(1)
    for spare in itertools.islice(itertools.cycle(scenario.spares), count):
        node = objects.copy(spare)
        names = (f"{spare.metadata.name[:50]}-{number}" for number in numbers)
        name = next(each for each in names if not scenario.cluster.get(api.Node, "", each))
        node.metadata.name = node.metadata.labels[_HOSTNAME] = name
        node.metadata.uid, node.metadata.creation_timestamp.seconds = f"added-{name}", int(time.time())
        copies.append(node)
    return copies
