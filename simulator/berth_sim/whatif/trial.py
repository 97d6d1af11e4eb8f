"""One run of a plan: a copy of the cluster is changed, and comes to rest. Its clock stands still."""

from collections.abc import Callable, Iterable, Sequence

from berth import api
from berth.client.watching import Change
from berth.conventions import volumes
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.machinery.objects import name_of
from berth_controller.reconcilers import storage
from berth_controller.reconcilers.jobs import cleanup, job
from berth_controller.reconcilers.workloads import daemonset, deployment, replicaset, statefulset
from berth_scheduler.core import Profile
from berth_sim.cluster import Cluster
from berth_sim.store import Store

MOST_PODS = 200_000
_RECONCILERS = [
    *(each.RECONCILER for each in (deployment, replicaset, statefulset, daemonset, job, cleanup)),
    *storage.ALL,
]


def is_daemon(pod: api.Pod) -> bool:
    """Whether it belongs to its node, and so goes with it."""
    owner = objects.controller_of(pod)
    return bool(owner and owner.kind in ("DaemonSet", "Node"))


class Trial:
    def __init__(self, start: Store, profiles: Sequence[Profile], tell: Callable[[str], None]) -> None:
        self.store = start.fork()
        # A dump may hold just a part of a workload, so its objects are left alone until they are applied.
        self._unmanaged = {obj.metadata.uid for obj in start if not _is_waiting_claim(obj)}
        self._applied: set[str] = set()
        self.cluster = Cluster(self.store, profiles, _RECONCILERS, self._manages)
        # By UID, the pods that needed no node at the start.
        self._settled = {pod.metadata.uid: pod for pod in start.everywhere(api.Pod) if _is_settled(pod)}
        self._lost: set[str] = set()
        self._tell, self._made, self._bound, self._gone = tell, 0, 0, 0
        self.store.watch(self._count)

    def lose(self, names: set[str]) -> list[api.Pod]:
        """Take nodes away. Returns their pods that need another."""
        pods = [pod for pod in self.store.everywhere(api.Pod) if pod.spec.node_name in names]
        self._lost = {pod.metadata.uid for pod in pods}
        for name in sorted(names):
            self.store.remove(self.store.get(api.Node, "", name))
        homeless = []
        for pod in sorted(pods, key=name_of):
            self.store.remove(pod)
            if not (objects.is_deleting(pod) or is_daemon(pod) or objects.is_finished(pod)):
                homeless.append(pod)
                self._replace(pod)
        return homeless

    def apply(self, changed: Iterable[Object]) -> None:
        for obj in map(objects.copy, changed):
            if isinstance(obj, api.StatefulSet):
                # Or a plan would end at its first pod that doesn't fit.
                obj.spec.pod_management_policy = "Parallel"
            if isinstance(obj, api.Deployment | api.ReplicaSet | api.StatefulSet | api.DaemonSet):
                obj.spec.min_ready_seconds = 0
            self._applied.add(obj.metadata.uid)
            self.store.put(obj)

    def settle(self) -> None:
        controllers, gone = self.cluster.controllers, 0
        self.cluster.settle(self._replace_if_preempted)
        # A pod that has gone may have made room in a quota, and no retry comes while the clock stands still.
        while controllers.not_created and gone < self._gone:
            gone = self._gone
            controllers.not_created.clear()
            controllers.fail_over()
            self.cluster.settle(self._replace_if_preempted)

    def followed(self) -> list[api.Pod]:
        """The pods that were given a node, or still need one."""
        return [pod for pod in self.store.everywhere(api.Pod) if pod.metadata.uid not in self._settled]

    def deleted(self) -> list[api.Pod]:
        """The pods that were there at the start, and that their controller has deleted."""
        explained = {*self._lost, *self.cluster.scheduler.preempted}
        left = {pod.metadata.uid for pod in self.store.everywhere(api.Pod) if not objects.is_deleting(pod)}
        gone = (self._settled[uid] for uid in self._settled.keys() - left - explained)
        return [pod for pod in gone if not objects.is_deleting(pod)]

    def _manages(self, obj: Object) -> bool:
        return obj.metadata.uid not in self._unmanaged or self._is_applied(obj)

    def _is_applied(self, obj: Object | None) -> bool:
        """Whether it was applied, or is controlled by something that was."""
        for _ in ("pod", "ReplicaSet", "Deployment"):
            if obj is None or obj.metadata.uid in self._applied:
                return obj is not None
            owner = objects.controller_of(obj)
            obj = self.cluster.controllers.state.by_uid.get(owner.uid) if owner else None
        return False

    def _replace_if_preempted(self, pod: api.Pod) -> None:
        """As its controller would, if that ran here."""
        meta, preempted = pod.metadata, self.cluster.scheduler.preempted
        if meta.uid in preempted and objects.controller_of(pod) and not self._is_applied(pod):
            if held_by_finalizer := self.store.get(api.Pod, meta.namespace, meta.name):
                self.store.remove(held_by_finalizer)
            self._replace(pod)

    def _replace(self, pod: api.Pod) -> None:
        new = self.cluster.scheduler.core.replacement(pod)
        new.metadata.ClearField("deletion_grace_period_seconds")
        new.metadata.creation_timestamp.seconds, new.status.phase = int(self.store.now), "Pending"
        self.store.put(new)

    def _count(self, change: Change) -> None:
        type, pod, before = change
        if not isinstance(pod, api.Pod):
            return
        if type == "ADDED":
            self._made += 1
            if self._made > MOST_PODS:
                raise TooMany(f"a plan can follow at most {MOST_PODS:,} pods")
            if self._made % 500 == 0:
                self._tell(f"{self._made:,} pods are made")
        elif type == "DELETED":
            self._gone += 1
        elif pod.spec.node_name and not before.spec.node_name:
            self._bound += 1
            if self._bound % 100 == 0:
                self._tell(f"{self._bound:,} pods are placed")


class TooMany(Exception):
    """Not a BerthError, which `Controllers.carry_out` would take for a refused write."""


def _is_settled(pod: api.Pod) -> bool:
    return bool(pod.spec.node_name) or objects.is_deleting(pod) or objects.is_finished(pod)


def _is_waiting_claim(obj: Object) -> bool:
    return isinstance(obj, api.PersistentVolumeClaim) and not volumes.is_bound(obj)
