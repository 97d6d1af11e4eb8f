"""Every node's agent, on a `Store`. A pod that passes the real Admit is ready at once."""

from collections import defaultdict

from berth import api
from berth.conventions import node_health, placement, volumes
from berth.machinery import objects
from berth_agent.pod import status
from berth_agent.pod.admit import Allocations, PodRequests, Rejection, admit
from berth_agent.runtime import SIMULATED_RUNTIME
from berth_agent.runtimes.simulated import SimulatedRuntime
from berth_controller.plan import deletion
from berth_scheduler.plugins.volumes.attachments import MIGRATED
from berth_sim.store import Store, Watch

_RUNTIME = SimulatedRuntime(lambda _: None)


class Agents:
    """They also stand in for every provisioner. A new volume is in reach wherever its class allows.

    Their statuses are stored unchecked: a check would take a tenth of a large plan's time.
    """

    def __init__(self, store: Store) -> None:
        # By name, the pods that Admit turned away, and where.
        self.refused: dict[str, tuple[str, Rejection]] = {}
        self._store = store
        self._watch = Watch(store, (api.Pod, api.PersistentVolumeClaim))
        # A node's allocations are made when they are first needed, from the pods that it had at first.
        self._allocations: dict[str, Allocations] = {}
        self._first: defaultdict[str, list[api.Pod]] = defaultdict(list)
        self._admitted: set[str] = set()
        self._terminating: dict[str, api.Pod] = {}
        for pod in store.everywhere(api.Pod):
            if pod.spec.node_name and not objects.is_finished(pod):
                self._first[pod.spec.node_name].append(pod)
                self._admitted.add(pod.metadata.uid)
            if objects.is_deleting(pod):
                self._terminating[pod.metadata.uid] = pod

    def run(self) -> bool:
        """Act on every change so far. Returns whether there was any."""
        changes = self._watch.take()
        for type, obj, _ in changes:
            if isinstance(obj, api.Pod) and obj.spec.node_name:
                self._observe(obj, gone=type == "DELETED")
            elif isinstance(obj, api.PersistentVolumeClaim) and type != "DELETED":
                self._provision(obj)
        return bool(changes)

    def end(self, pod: api.Pod, code: int = 0) -> None:
        """Make all of a pod's containers exit. If the pod is being deleted, complete its deletion."""
        meta = pod.metadata
        if not objects.is_finished(pod):
            ended = objects.copy(pod)
            ended.status.phase = "Failed" if code else "Succeeded"
            del ended.status.container_statuses[:]
            for container in pod.spec.containers:
                exit = ended.status.container_statuses.add(name=container.name).state.terminated
                exit.exit_code, exit.finished_at.seconds = code, int(self._store.now)
            objects.set_condition(ended, "Ready", "False", self._store.now)
            self._store.put(ended)
        if objects.is_deleting(pod) and self._store.get(api.Pod, meta.namespace, meta.name):
            self._store.delete(deletion(pod, grace_period_seconds=0))

    def end_terminating(self) -> list[api.Pod]:
        """End the pods that are being deleted, as SIGTERM would, and return them."""
        while self.run():
            pass
        ending = [pod for pod in self._terminating.values() if not self._is_silent(pod.spec.node_name)]
        self._terminating = {}
        for pod in ending:
            self.end(pod, 143)
        return ending

    def _is_silent(self, name: str) -> bool:
        """An unreachable node's agent starts and stops nothing."""
        node = self._store.get(api.Node, "", name)
        return bool(node and any(taint.key == node_health.UNREACHABLE for taint in node.spec.taints[:]))

    def _observe(self, pod: api.Pod, *, gone: bool) -> None:
        meta, node = pod.metadata, pod.spec.node_name
        if meta.deletion_grace_period_seconds and not gone:
            self._terminating[meta.uid] = pod
        else:
            self._terminating.pop(meta.uid, None)
        if gone or objects.is_finished(pod):
            self._allocations_of(node).release(meta.uid)
        elif meta.uid not in self._admitted and not objects.is_deleting(pod):
            self._admit(pod)

    def _admit(self, pod: api.Pod) -> None:
        spec, now = pod.spec, self._store.now
        if (node := self._store.get(api.Node, "", spec.node_name)) is None or self._is_silent(spec.node_name):
            return
        self._admitted.add(pod.metadata.uid)
        needs, allocations = PodRequests.of(spec), self._allocations_of(spec.node_name)
        can_run = placement.can_run(placement.runtimes(node), spec)
        runtimes = dict.fromkeys((placement.PROCESS_RUNTIME, SIMULATED_RUNTIME) if can_run else (), _RUNTIME)
        if rejection := admit(spec, needs, node, allocations, runtimes):
            self.refused[objects.name_of(pod)] = spec.node_name, rejection
            self._store.put_status(status.rejected(pod, rejection, now))
            return
        allocations.add(pod.metadata.uid, needs)
        started = objects.copy(pod)
        started.status.phase, started.status.start_time.seconds = "Running", int(now)
        objects.set_condition(started, "Ready", "True", now)
        self._store.put(started)

    def _allocations_of(self, node: str) -> Allocations:
        if node not in self._allocations:
            self._allocations[node] = Allocations()
            for pod in self._first.pop(node, ()):
                self._allocations[node].add(pod.metadata.uid, PodRequests.of(placement.spec_in_force(pod)))
        return self._allocations[node]

    def _provision(self, claim: api.PersistentVolumeClaim) -> None:
        name, spec = f"pvc-{claim.metadata.uid}", claim.spec
        is_asked = volumes.STORAGE_PROVISIONER in claim.metadata.annotations and not spec.volume_name
        if is_asked and not self._store.get(api.PersistentVolume, "", name):
            made = api.PersistentVolume(metadata=api.ObjectMeta(name=name))
            made.spec.capacity["storage"].CopyFrom(spec.resources.requests["storage"])
            made.spec.access_modes.extend(spec.access_modes)
            made.spec.storage_class_name, made.spec.volume_mode = volumes.class_name(claim), spec.volume_mode
            source = made.spec.persistent_volume_source
            provisioner = claim.metadata.annotations[volumes.STORAGE_PROVISIONER]
            # Only a CSI driver's volumes count toward a node's limit, and its name has no slash.
            if "/" in (driver := MIGRATED.get(provisioner, provisioner)):
                source.host_path.path = f"/{name}"
            else:
                source.csi.driver, source.csi.volume_handle = driver, name
            storage_class = self._store.get(api.StorageClass, "", volumes.class_name(claim))
            for allowed in storage_class.allowed_topologies if storage_class else ():
                term = made.spec.node_affinity.required.node_selector_terms.add()
                for each in allowed.match_label_expressions:
                    term.match_expressions.add(key=each.key, operator="In", values=each.values)
            self._store.create(volumes.with_claim_ref(made, claim))
