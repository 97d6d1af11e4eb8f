"""A cluster run in memory by the real scheduler core and the real reconcilers, until it comes to rest.

Pods start and are ready at once, and never finish. One that is deleted goes when nothing else can happen.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Sequence

from berth import api, objects, placement
from berth.errors import Invalid
from berth.kinds import WORKLOADS, Object
from berth.objects import name_of
from berth.watching import Change
from berth_apiserver import rules
from berth_cli.model.snapshot import ALL_KINDS, Snapshot
from berth_cli.planning import applying, storage
from berth_controller.plan import Plan, Reconciler
from berth_controller.reconcilers.jobs import job
from berth_controller.reconcilers.storage import ephemeral
from berth_controller.reconcilers.workloads import daemonset, deployment, replicaset, statefulset
from berth_controller.state import State
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.why.forecasts import replacement

MOST_PODS = 200_000

_RECONCILERS = [each.RECONCILER for each in (deployment, replicaset, statefulset, daemonset, job, ephemeral)]
# Longer than any pause of the scheduler's queue.
_ROUND_SECONDS = 100


def is_daemon(pod: api.Pod) -> bool:
    """Whether it belongs to its node, and so goes with it."""
    owner = objects.controller_of(pod)
    return bool(owner and owner.kind in ("DaemonSet", "Node"))


class World:
    """Only workloads that are applied are reconciled: a dump may hold just a part of the others."""

    def __init__(self, cluster: Snapshot, profiles: Sequence[Profile], tell: Callable[[str], None]) -> None:
        self.cluster = cluster.fork()
        self.scheduler: Scheduler = cluster.scheduler(profiles)
        self.preempted: list[str] = []
        self.deleted: list[str] = []
        # By name: the pods that were given a node or still need one; and why some could not even be tried.
        self.followed: dict[str, api.Pod] = {}
        self.refused: dict[str, str] = {}
        self._tell, self._now, self._rounds = tell, time.time(), itertools.count()
        self._serials, self._made, self._bound = itertools.count(1), 0, 0
        self._state, self._namespaces = State(cluster.everywhere(api.Node)), set[str]()
        self._active: set[str] = set()
        self._due: dict[tuple[Reconciler, str], None] = {}
        self._leaving: dict[str, api.Pod] = {}
        for pod in cluster.everywhere(api.Pod):
            if objects.is_deleting(pod):
                self._leaving[pod.metadata.uid] = pod
            elif not pod.spec.node_name and not objects.is_finished(pod):
                self.followed[name_of(pod)] = pod

    def lose(self, names: set[str]) -> list[api.Pod]:
        """Take nodes away. Returns their pods that need another."""
        pods = [pod for pod in self.cluster.everywhere(api.Pod) if pod.spec.node_name in names]
        for name in sorted(names):
            self._remove(self.cluster.get(api.Node, "", name))
        homeless = []
        for pod in sorted(pods, key=name_of):
            self._remove(pod)
            if not (self._leaving.pop(pod.metadata.uid, None) or is_daemon(pod) or objects.is_finished(pod)):
                homeless.append(pod)
                self._replace(pod)
        return homeless

    def apply(self, changed: Iterable[Object]) -> None:
        for obj in changed:
            if isinstance(obj, api.StatefulSet):
                # Or a plan would end at its first pod that doesn't fit.
                obj = objects.copy(obj)
                obj.spec.pod_management_policy = "Parallel"
            elif isinstance(obj, api.PersistentVolume) and not obj.spec.HasField("claim_ref"):
                obj = objects.copy(obj)
                obj.status.phase = "Available"
            if isinstance(obj, api.Pod) and not self.cluster.get(api.Pod, *_place(obj)):
                self._arrive(obj)
            else:
                if isinstance(obj, WORKLOADS):
                    self._activate(obj)
                self._store(obj)

    def settle(self) -> None:
        while self._reconcile() | self._schedule() or self._depart():
            pass

    def _activate(self, obj: Object) -> None:
        self._active.add(obj.metadata.uid)
        if (namespace := obj.metadata.namespace) not in self._namespaces:
            self._namespaces.add(namespace)
            for kind in ALL_KINDS:
                for each in self.cluster.list(kind, namespace):
                    self._state.apply(Change("ADDED", each))

    def _reconcile(self) -> bool:
        had_work = bool(self._due)
        while self._due:
            reconciler, uid = turn = next(iter(self._due))
            del self._due[turn]
            subject = self._state.by_uid.get(uid)
            owner = subject and objects.controller_of(subject)
            if subject and (uid in self._active or (owner and owner.uid in self._active)):
                self._carry_out(reconciler.reconcile(subject, self._state, self._now))
        return had_work

    def _carry_out(self, plan: Plan) -> None:
        for obj in plan.update:
            rules.prepare_update(
                obj, self._state.by_uid[obj.metadata.uid], lambda: self.cluster.list(api.PriorityClass)
            )
            self._store(obj)
        for obj in plan.create:
            if isinstance(obj, ALL_KINDS):
                self._create(objects.copy(obj))
        for deletion in plan.delete:
            self._delete(self._state.by_uid[deletion.uid])
        for obj in plan.update_status:
            reported = objects.copy(self._state.by_uid[obj.metadata.uid])
            reported.status.CopyFrom(obj.status)
            self._store(reported)

    def _create(self, obj: Object) -> None:
        meta = obj.metadata
        meta.uid, shown = f"planned-{next(self._serials)}", name_of(obj)
        while not meta.name or (meta.generate_name and self.cluster.get(type(obj), *_place(obj))):
            self._made += 1
            meta.name = f"{meta.generate_name[:57]}{self._made:05}"
        try:
            applying.create(obj, self.cluster, self._now)
        except Invalid as error:
            self.refused[shown] = f"it can't be created: {error}"
        else:
            (self._arrive if isinstance(obj, api.Pod) else self._store)(obj)

    def _replace(self, pod: api.Pod) -> None:
        new = replacement(pod, self.scheduler.cache.nodes)
        new.metadata.creation_timestamp.seconds, new.status.phase = int(self._now), "Pending"
        self._arrive(new)

    def _arrive(self, pod: api.Pod) -> None:
        name = name_of(pod)
        self.followed[name] = pod
        if len(self.followed) > MOST_PODS:
            raise Invalid(f"a plan can follow at most {MOST_PODS:,} pods")
        if len(self.followed) % 500 == 0:
            self._tell(f"{len(self.followed):,} pods are made")
        if any(volume.volume_source.HasField("ephemeral") for volume in pod.spec.volumes):
            self._activate(pod)
        if pod.spec.node_name and (refusal := self._refusal(pod)):
            self.refused[name] = refusal
            pod = objects.copy(pod)
            pod.spec.node_name = pod.spec.scheduler_name = ""
        self._store(self._running(pod) if pod.spec.node_name else pod)

    def _refusal(self, pod: api.Pod) -> str:
        """What the agent would say of a pod that comes with its node."""
        nodes, name = self.scheduler.cache.nodes, pod.spec.node_name
        if (row := nodes.row_of(name)) is None:
            return f'it names the node "{name}", which is not there'
        asked = placement.requests(pod.spec) | {"pods": 1}
        short = sorted(each for each, amount in asked.items() if amount > nodes.resource(each).free[row])
        return f'it names the node "{name}", which lacks {" and ".join(short)}' if short else ""

    def _schedule(self) -> bool:
        scheduler, now, before = self.scheduler, next(self._rounds) * _ROUND_SECONDS, self._bound
        has_evicted = False
        while decision := scheduler.decide(now):
            for pod, node, _ in itertools.chain([decision], *decision.gang):
                if node:
                    self._bind(pod, node)
            while scheduler.pending.unreported:
                _, entry = scheduler.pending.unreported.popitem(last=False)
                if entry.nomination != entry.info.pod.status.nominated_node_name:
                    nominated = objects.copy(entry.info.pod)
                    nominated.status.nominated_node_name = entry.nomination
                    self._store(nominated)
            for eviction in () if decision.node else scheduler.evictions():
                has_evicted = True
                self.preempted.append(name_of(eviction.victim))
                self._evict(eviction.victim)
        return has_evicted or self._bound > before

    def _bind(self, pod: api.Pod, node: str) -> None:
        bound = self._running(pod)
        bound.spec.node_name, bound.status.nominated_node_name = node, ""
        bound.metadata.annotations.update(self.scheduler.annotations(pod.metadata.uid))
        self._store(bound)
        self._bound += 1
        if self._bound % 100 == 0:
            self._tell(f"{self._bound:,} of {len(self.followed):,} pods are placed")

    def _running(self, pod: api.Pod) -> api.Pod:
        started: api.Pod = objects.copy(pod)
        started.status.phase, started.status.start_time.seconds = "Running", int(self._now)
        # Long ago, so that no rollout waits for minReadySeconds.
        objects.set_condition(started, "Ready", "True", now=1)
        return started

    def _evict(self, pod: api.Pod) -> None:
        """Its replacement bears its name, and so comes once it is gone."""
        marked = objects.copy(pod)
        objects.set_condition(marked, "DisruptionTarget", "True", self._now, "PreemptionByScheduler")
        self._mark(marked)

    def _delete(self, obj: Object) -> None:
        if isinstance(obj, api.Pod) and name_of(obj) not in self.followed:
            self.deleted.append(name_of(obj))
        if isinstance(obj, api.Pod) and obj.spec.node_name and not objects.is_finished(obj):
            self._mark(objects.copy(obj))
        else:
            self._remove(obj)

    def _mark(self, pod: api.Pod) -> None:
        pod.metadata.deletion_timestamp.seconds = int(self._now)
        self._leaving[pod.metadata.uid] = pod
        self._store(pod)

    def _depart(self) -> bool:
        leaving, self._leaving, victims = self._leaving, {}, {*self.preempted}
        for pod in leaving.values():
            owner = objects.controller_of(pod)
            self._remove(pod)
            if name_of(pod) in victims and owner and not self._is_reconciled(owner.uid):
                self._replace(pod)
        return bool(leaving)

    def _is_reconciled(self, uid: str) -> bool:
        above = uid in self._state.by_uid and objects.controller_of(self._state.by_uid[uid])
        return uid in self._active or bool(above and above.uid in self._active)

    def _store(self, obj: Object) -> None:
        previous = self.cluster.get(type(obj), *_place(obj))
        self.cluster.put(obj)
        if isinstance(obj, api.Pod) and (name := name_of(obj)) in self.followed:
            self.followed[name] = obj
        self._publish(Change("MODIFIED" if previous else "ADDED", obj, previous))
        if not previous and isinstance(
            obj, api.PersistentVolumeClaim | api.PersistentVolume | api.StorageClass
        ):
            claims = [obj] if isinstance(obj, api.PersistentVolumeClaim) else []
            for claim in claims or [*self.cluster.everywhere(api.PersistentVolumeClaim)]:
                for each in storage.binding(claim, self.cluster):
                    self.cluster.put(each)
                    self._publish(Change("MODIFIED", each))

    def _remove(self, obj: Object) -> None:
        self.cluster.remove(obj)
        if isinstance(obj, api.Pod):
            self.followed.pop(name_of(obj), None)
        self._publish(Change("DELETED", obj, obj))

    def _publish(self, change: Change) -> None:
        obj = change.object
        if isinstance(obj, Scheduler.KINDS):
            self.scheduler.observe(change)
        if isinstance(obj, api.Node) or obj.metadata.namespace in self._namespaces:
            self._state.apply(change)
            for reconciler in _RECONCILERS:
                for uid in reconciler.affected(change, self._state):
                    self._due[reconciler, uid] = None


def _place(obj: Object) -> tuple[str, str]:
    return obj.metadata.namespace, obj.metadata.name
