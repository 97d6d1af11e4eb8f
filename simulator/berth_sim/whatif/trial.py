"""One run of a plan: changes a copy of the cluster and runs it until idle. The clock does not move."""

from collections.abc import Callable, Collection, Iterable, Sequence

from berth import api
from berth.client.watching import Change
from berth.conventions import placement, unsupported, volumes
from berth.errors import Forbidden
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.machinery.objects import name_of
from berth_controller.reconcilers import storage
from berth_controller.reconcilers.jobs import cleanup, job, pod_group
from berth_controller.reconcilers.queues import queued_pods
from berth_controller.reconcilers.workloads import (
    daemon_nodes,
    daemonset,
    deployment,
    identity,
    replicaset,
    statefulset,
)
from berth_scheduler.core import Profile
from berth_sim.cluster import Cluster
from berth_sim.store import Store
from berth_sim.whatif import outages, owners, spares

MOST_PODS = 200_000
_RECONCILERS = [
    *(each.RECONCILER for each in (deployment, replicaset, statefulset, daemonset, job, cleanup)),
    *(pod_group.RECONCILER, queued_pods.RECONCILER),
    *storage.ALL,
]


def is_daemon(pod: api.Pod) -> bool:
    """Whether it belongs to its node, and so goes with it."""
    return spares.daemon_owner(pod) is not None


class Trial:
    def __init__(self, start: Store, profiles: Sequence[Profile], on_progress: Callable[[str], None]) -> None:
        self.store = start.fork()
        # A dump may hold just a part of a workload, so its objects are left alone until they are applied.
        self._unmanaged = {obj.metadata.uid for obj in start if not _is_waiting_claim(obj)}
        self._applied: set[str] = set()
        self.cluster = Cluster(self.store, profiles, _RECONCILERS, self._manages)
        # By UID, the pods that needed no node at the start.
        self._settled = {pod.metadata.uid: pod for pod in start.everywhere(api.Pod) if _is_settled(pod)}
        self._lost: set[str] = set()
        # By name, why nothing takes the place of some pods that are lost or preempted.
        self.not_replaced: dict[str, str] = {}
        self.stranded: list[str] = []
        # The lost and preempted pods of ordered StatefulSets that have yet to come back: by set, by ordinal.
        self._awaiting_replacement: dict[str, dict[int, api.Pod]] = {}
        self._on_progress, self._made, self._bound, self._gone = on_progress, 0, 0, 0
        self.store.watch(self._count)

    def lose(self, unreachable: Collection[str], removed: Collection[str]) -> list[api.Pod]:
        """Cut some nodes off, and take others away. Returns their pods that need another."""
        store, names = self.store, {*unreachable, *removed}
        pods = [pod for pod in store.everywhere(api.Pod) if pod.spec.node_name in names]
        for node in [each for each in store.everywhere(api.Node) if each.metadata.name in names]:
            if node.metadata.name in removed:
                store.remove(node)
            else:
                store.put(outages.unreachable(node, store.now))
        displaced = []
        for pod in sorted(pods, key=name_of):
            self._lost.add(pod.metadata.uid)
            is_needed = not (objects.is_deleting(pod) or is_daemon(pod) or objects.is_finished(pod))
            if pod.spec.node_name in removed:
                store.remove(pod)
            elif is_needed and (why := outages.why_stranded(pod, store)):
                store.put(outages.left_behind(pod, store.now))
                self.not_replaced[name_of(pod)] = why
                self.stranded.append(name_of(pod))
                continue
            elif is_needed:
                self._set_aside(pod)
            else:
                store.put(outages.left_behind(pod, store.now))
            displaced += [pod] * is_needed
        for pod in displaced:
            self._replace_in_turn(pod)
        self._replace_next_ordinals()
        return displaced

    def apply(self, changed: Iterable[Object]) -> None:
        for obj in map(objects.copy, changed):
            if isinstance(obj, api.Deployment | api.ReplicaSet | api.StatefulSet | api.DaemonSet):
                obj.spec.min_ready_seconds = 0
            self._applied.add(obj.metadata.uid)
            self.store.put(obj)

    def take_as_ready(self) -> None:
        """Applied workloads' pods that have a node and no Ready condition must not hold a rollout up."""
        self.cluster.controllers.observe()
        for uid in self._settled:
            pod = self.cluster.controllers.state.by_uid.get(uid)
            if not pod or objects.condition(pod, "Ready"):
                continue
            if owners.counts_as_ready(pod) and self._is_applied(pod):
                ready = objects.copy(pod)
                ready.status.phase = "Running"
                objects.set_condition(ready, "Ready", "True", self.store.now)
                self.store.put(ready)

    def start_daemons(self, nodes: Collection[str]) -> None:
        """A new node's daemons start before it is ready, and so before any pod that waits for room."""
        self.cluster.controllers.run()
        labels = {node.metadata.name: node.metadata.labels for node in self.store.everywhere(api.Node)}
        for pod in filter(is_daemon, self.followed()):
            node, spec = daemon_nodes.node_of(pod), pod.spec
            is_due = node in nodes and not (
                spec.node_name or spec.scheduling_gates or objects.claim_names(pod)
            )
            is_due = is_due and not any(unsupported.in_pod(pod.metadata.annotations, spec))
            if is_due and placement.matches_node(spec, node, labels[node]):
                bound = objects.copy(pod)
                bound.spec.node_name = node
                self.store.put(bound)

    def settle(self) -> None:
        controllers, gone = self.cluster.controllers, 0
        self._run_until_idle()
        # A pod that has gone may have made room in a quota, and no retry comes while the clock stands still.
        while controllers.not_created and gone < self._gone:
            gone = self._gone
            controllers.not_created.clear()
            controllers.fail_over()
            self._run_until_idle()

    def followed(self) -> list[api.Pod]:
        """The pods that the plan reports on: those bound during the trial, and those still pending."""
        pods = self.store.everywhere(api.Pod)
        return [pod for pod in pods if pod.metadata.uid not in self._settled and not objects.is_deleting(pod)]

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
        """Recreate a preempted pod whose controller does not run in this trial."""
        meta, preempted = pod.metadata, self.cluster.scheduler.preempted
        if meta.uid in preempted and objects.controller_of(pod) and not self._is_applied(pod):
            if held_by_finalizer := self.store.get(api.Pod, meta.namespace, meta.name):
                self.store.remove(held_by_finalizer)
            self._replace_in_turn(pod)

    def _replace_in_turn(self, pod: api.Pod) -> None:
        reference = objects.controller_of(pod)
        owner = self.cluster.controllers.state.by_uid.get(reference.uid) if reference else None
        if isinstance(owner, api.StatefulSet) and owner.spec.pod_management_policy == "OrderedReady":
            # The controller of a set that is applied runs here, and keeps the order itself.
            if not self._is_applied(owner):
                self._awaiting_replacement.setdefault(owner.metadata.uid, {})[
                    identity.ordinal_of(owner, pod) or 0
                ] = pod
        else:
            self._replace(pod)

    def _replace_next_ordinals(self) -> bool:
        """Replace each set's next pod, if those before it are ready. Returns whether any was."""
        has_moved = False
        for uid, line in self._awaiting_replacement.items():
            if not line:
                continue
            owner, first = self.cluster.controllers.state.by_uid[uid], min(line)
            names = (identity.pod_name(owner, each) for each in range(owner.spec.ordinals.start, first))
            earlier = filter(
                None, (self.store.get(api.Pod, owner.metadata.namespace, each) for each in names)
            )
            if down := next((pod for pod in earlier if not owners.counts_as_ready(pod)), None):
                why = f"it can't be created until {name_of(down)} is ready"
                self.not_replaced |= dict.fromkeys(map(name_of, line.values()), why)
            else:
                self.not_replaced.pop(name_of(line[first]), None)
                self._replace(line.pop(first))
                has_moved = True
        return has_moved

    def _run_until_idle(self) -> None:
        self.cluster.settle(self._replace_if_preempted)
        while self._replace_next_ordinals():
            self.cluster.settle(self._replace_if_preempted)

    def _set_aside(self, pod: api.Pod) -> None:
        """Rename a pod on a lost node. It still counts for affinity and claims, but frees its name."""
        left = outages.left_behind(pod, self.store.now)
        left.metadata.name, left.metadata.uid = f"{pod.metadata.name}.lost", f"lost-{pod.metadata.uid}"
        left.metadata.ClearField("owner_references")
        left.metadata.ClearField("finalizers")
        self.store.remove(pod)
        self.store.put(left)

    def _replace(self, pod: api.Pod) -> None:
        store, meta, reference = self.store, pod.metadata, objects.controller_of(pod)
        owner = self.cluster.controllers.state.by_uid.get(reference.uid) if reference else None
        was_preempted = meta.uid in self.cluster.scheduler.preempted
        if isinstance(owner, api.Job) and _has_no_retry(owner) and not was_preempted:
            self.not_replaced[name_of(pod)] = "its loss passes the backoffLimit, so its Job would fail"
            return
        new = self.cluster.scheduler.core.replacement(pod)
        new.metadata.ClearField("deletion_grace_period_seconds")
        # Drop finalizers now. The Job controller would remove its own by an update, which a dump's pod might
        # fail.
        new.metadata.ClearField("finalizers")
        new.metadata.creation_timestamp.seconds, new.status.phase = int(store.now), "Pending"
        # Its ephemeral volumes get fresh claims.
        del new.spec.volumes[:]
        new.spec.volumes.extend(pod.spec.volumes)
        for name in objects.claim_names(pod):
            claim = store.get(api.PersistentVolumeClaim, meta.namespace, name)
            if claim and (holder := objects.controller_of(claim)) and holder.uid == meta.uid:
                store.remove(claim)
        if not self._is_applied(owner):
            _size_as_template(new, owner)
        store.fill_from_limit_ranges(new)
        try:
            store.check_limits(new)
        except Forbidden as error:
            if not self._is_applied(owner):
                self.not_replaced[name_of(pod)] = f"it can't be created: {error}"
        else:
            store.put(new)

    def _count(self, change: Change) -> None:
        type, pod, before = change
        if not isinstance(pod, api.Pod):
            return
        if type == "ADDED":
            self._made += 1
            if self._made > MOST_PODS:
                raise TooMany(f"a plan can follow at most {MOST_PODS:,} pods")
            if self._made % 500 == 0:
                self._on_progress(f"{self._made:,} pods are made")
        elif type == "DELETED":
            self._gone += 1
        elif pod.spec.node_name and not before.spec.node_name:
            self._bound += 1
            if self._bound % 100 == 0:
                self._on_progress(f"{self._bound:,} pods are placed")


class TooMany(Exception):
    """Not a BerthError, which `Controllers.carry_out` would take for a refused write."""


def _has_no_retry(job: api.Job) -> bool:
    """A Job with a failure policy may ignore a disruption."""
    spec = job.spec
    return not spec.HasField("pod_failure_policy") and job.status.failed >= spec.backoff_limit


def _size_as_template(pod: api.Pod, owner: Object) -> None:
    """Take a replacement's resources from the template.

    An in-place resize ends with its pod, and a StatefulSet's template may have changed since.
    """
    if isinstance(owner, api.StatefulSet):
        place = (identity.ordinal_of(owner, pod) or 0) - owner.spec.ordinals.start
        if place < owner.spec.update_strategy.rolling_update.partition:
            return
    elif not isinstance(owner, api.ReplicaSet):
        return
    asked = {each.name: each.resources for each in owner.spec.template.spec.containers}
    for container in pod.spec.containers:
        if given := asked.get(container.name):
            for resource, amount in {**given.limits, **given.requests}.items():
                container.resources.requests[resource].CopyFrom(amount)
            for resource, amount in given.limits.items():
                container.resources.limits[resource].CopyFrom(amount)


def _is_settled(pod: api.Pod) -> bool:
    return bool(pod.spec.node_name) or objects.is_deleting(pod) or objects.is_finished(pod)


def _is_waiting_claim(obj: Object) -> bool:
    return isinstance(obj, api.PersistentVolumeClaim) and not volumes.is_bound(obj)
