"""Where pods would go if they left their nodes: placed for real, in turn, on a copy of the cache."""

from collections.abc import Generator, Iterable, Sequence
from typing import TypeAlias, TypedDict, TypeVar, cast

from berth import api
from berth.machinery import objects
from berth.machinery.objects import name_of
from berth_scheduler.core.algorithm import extenders, post_filter
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework, NoFit
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import NodeTable
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import Steps

T = TypeVar("T")


# Like `Steps`, but a pause may bring a request for the extenders. Send back their result, the error that
# they failed with, or None to go on without them.
ExtenderSteps: TypeAlias = Generator[extenders.AskExtenders | None, ExtenderResult | Exception | None, T]


class Forecast(TypedDict):
    """Pods are named NAMESPACE/NAME, and a replacement goes by the name of the pod that it replaces."""

    placed: dict[str, str]
    pending: dict[str, str]
    preempted: list[str]
    notes: list[str]


def forecast(scheduler: SchedulingCycle, request: api.ForecastRequest) -> ExtenderSteps[Forecast]:
    """The first step takes all that it needs from the scheduler, which is free to change after that."""
    moves = {
        move.uid: (move, placed[1].pod)
        for move in request.moves
        if (placed := scheduler.cache.placed(move.uid))
    }
    # The room of a pod that is on its way out will be free before long.
    snapshot = Snapshot(scheduler, (yield from _relay(scheduler.cache.copy(terminating=False))))
    snapshot.cordon(request.cordoned)
    arriving, handovers = [], {}
    for move, pod in moves.values():
        arriving.append(replacement(pod, snapshot.cache.nodes))
        if move.surge:
            handovers[arriving[-1].metadata.uid] = move.uid
        else:
            snapshot.cache.release(move.uid)
        yield None
    return (yield from snapshot.place(arriving, handovers, leaving=moves.keys()))


def replacement(pod: api.Pod, nodes: NodeTable) -> api.Pod:
    """What the pod's controller would create in its place."""
    new = api.Pod(metadata=pod.metadata, spec=pod.spec)
    new.metadata.uid = f"replaces-{pod.metadata.uid}"
    new.metadata.ClearField("deletion_timestamp")
    new.spec.node_name = ""
    if (reference := objects.controller_of(pod)) and reference.kind in ("ReplicaSet", "StatefulSet"):
        kind = api.ReplicaSet if reference.kind == "ReplicaSet" else api.StatefulSet
        owner = nodes.objects.get(kind, reference.name, pod.metadata.namespace)
        if isinstance(owner, api.ReplicaSet | api.StatefulSet):
            new.spec.node_name = owner.spec.template.spec.node_name
    # These get fresh claims, which are not tied to where the old ones were.
    del new.spec.volumes[:]
    new.spec.volumes.extend(each for each in pod.spec.volumes if not each.volume_source.HasField("ephemeral"))
    return new


def _relay(steps: Steps[T]) -> ExtenderSteps[T]:
    """Such steps never ask the extenders, so only None is sent to them."""
    return cast(ExtenderSteps[T], steps)


class Snapshot:
    """A copy of a scheduler's cache, for simulating placements.

    Only the plugins that decide run here. Reserve, permit and bind plugins may have side effects.
    """

    def __init__(self, scheduler: SchedulingCycle, cache: Cache) -> None:
        self.cache = cache
        self._shapes, self._as_placed = scheduler.shapes, scheduler.as_placed
        self._frameworks = {
            name: Framework(self.cache.nodes, framework.profile, seed=0)
            for name, framework in scheduler.frameworks.items()
        }

    def cordon(self, names: Iterable[str]) -> None:
        for node in filter(None, map(self.cache.nodes.node, names)):
            closed: api.Node = objects.copy(node)
            closed.spec.unschedulable = True
            self.cache.set_node(closed)

    def place(
        self, pods: Sequence[api.Pod], handovers: dict[str, str], leaving: Iterable[str] = ()
    ) -> ExtenderSteps[Forecast]:
        """Place the pods in order. Those that fail are tried again for as long as others succeed.

        By UID, `handovers` gives the pod that goes once a pod is placed, and `leaving` all that go anyway.
        """
        found = Forecast(placed={}, pending={}, preempted=[], notes=[])
        ours = {}
        for pod in pods:
            if pod.spec.node_name or pod.spec.scheduler_name in self._frameworks:
                ours[pod.metadata.uid] = pod
            else:
                found["notes"].append(f'{name_of(pod)} is left to the scheduler "{pod.spec.scheduler_name}".')
        waiting, expected, has_moved = {**ours}, {*leaving}, True
        while has_moved:
            has_moved = False
            for uid, pod in [*waiting.items()]:
                node, victims, message = yield from self._attempt(pod)
                if not node:
                    found["pending"][name_of(pod)] = message
                    continue
                for victim in victims:
                    self.cache.release(victim.metadata.uid)
                    if victim.metadata.uid in ours:
                        waiting[victim.metadata.uid] = victim
                        del found["placed"][name_of(victim)]
                    elif victim.metadata.uid not in expected:
                        found["preempted"].append(name_of(victim))
                info = self._shapes.info(waiting.pop(uid))
                try:
                    info = info if pod.spec.node_name else self._as_placed(info, node, self.cache.nodes)
                except PluginError as error:
                    found["pending"][name_of(pod)] = str(error)
                    continue
                self.cache.place(uid, info, node)
                self.cache.release(handovers.get(uid, ""))
                found["pending"].pop(name_of(pod), None)
                found["placed"][name_of(pod)], has_moved = node, True
        return found

    def _attempt(self, pod: api.Pod) -> ExtenderSteps[tuple[str, Sequence[api.Pod], str]]:
        """The node and the pods to preempt there, or else why there is no node."""
        if pod.spec.node_name:
            return pod.spec.node_name, (), ""
        framework, info = self._frameworks[pod.spec.scheduler_name], self._shapes.info(pod)
        try:
            external = (yield extenders.request(framework, info)) or NO_EXTENDERS
            if isinstance(external, Exception):
                return "", (), str(external)
            choice = framework.choose(info.shape, pod.metadata.uid, external)
            if not isinstance(choice, NoFit):
                return choice, (), ""
            remedy = yield from _relay(post_filter.search(framework, info, external))
        except (PluginError, ValueError) as error:
            return "", (), str(error)
        return remedy.node or "", remedy.victims, choice.message
