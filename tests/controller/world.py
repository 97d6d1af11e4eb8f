"""A cluster in memory: the workload reconcilers, the API server's rules, and pods that do as a test says."""

import itertools

from berth import api, objects
from berth.watching import Change
from berth_apiserver import rules
from berth_controller.reconcilers import workloads
from berth_controller.state import State
from tests.manifests import message, workload


class World:
    """A reconciler runs only when its `affected` or its timer says so, so a lost wake-up fails a test."""

    def __init__(self, *manifests):
        self.state, self.now = State(), 1000
        self.due, self._timers, self._uids = {}, {}, itertools.count(1)
        # Called after every write.
        self.check = lambda: None
        for manifest in manifests:
            self.create(message(manifest))

    def all(self, kind):
        return sorted(self.state.everywhere(kind), key=lambda obj: int(obj.metadata.uid))

    def one(self, kind):
        (only,) = self.all(kind)
        return only

    def pods(self):
        return [pod for pod in self.all(api.Pod) if not objects.is_deleting(pod)]

    def pod(self, name):
        return self.state.named(api.Pod, "default", name)

    def create(self, obj):
        obj = objects.copy(obj)
        meta = obj.metadata
        meta.uid, meta.creation_timestamp.seconds = str(next(self._uids)), self.now
        meta.name = meta.name or f"{meta.generate_name}{meta.uid:0>5}"
        assert not self.state.named(type(obj), meta.namespace, meta.name)
        rules.prepare_create(obj, list)
        self._store("ADDED", obj)

    def edit(self, obj, change):
        changed = objects.copy(obj)
        change(changed)
        rules.prepare_update(changed, obj, list)
        self._store("MODIFIED", changed)

    def set(self, kind, image=None, **spec):
        """Change the spec of the only object of a kind, and let the controllers act."""

        def change(obj):
            container = obj.spec.template.spec.containers[0]
            container.image = image or container.image
            obj.spec.MergeFrom(type(obj.spec)(**spec))
            obj.spec.ClearField("paused") if spec.get("paused") is False else None

        self.edit(self.one(kind), change)
        self.settle()

    def delete(self, obj):
        """A pod that may be running stays until it is removed."""
        if isinstance(obj, api.Pod) and obj.spec.node_name and not objects.is_finished(obj):
            marked = objects.copy(obj)
            marked.metadata.deletion_timestamp.seconds = self.now
            self._store("MODIFIED", marked)
        else:
            self.remove(obj)

    def remove(self, obj):
        self._store("DELETED", obj)

    def report(self, pod, phase="Running", ready=True):
        """Place a pod and give it a status, as the scheduler and an agent would."""
        pod = objects.copy(pod)
        required = pod.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        named = (each.values[0] for term in required.node_selector_terms for each in term.match_fields)
        pod.spec.node_name, pod.status.phase = next(named, "node"), phase
        objects.set_condition(pod, "Ready", str(ready and phase == "Running"), self.now)
        self._store("MODIFIED", pod)

    def act(self):
        """Start the new pods and end the terminating ones, once. The image says how a pod fares."""
        waiting = [p for p in self.all(api.Pod) if objects.is_deleting(p) or p.status.phase == "Pending"]
        for pod in waiting:
            self.act_on(pod)
        self.settle()
        return waiting

    def act_on(self, pod):
        if objects.is_deleting(pod):
            self.remove(pod)
        else:
            self.report(pod, "Failed" if image(pod) == "refused" else "Running", image(pod) != "unready")

    def run(self, seconds=0):
        """Go on until nothing more happens, and do so again after each of so many seconds."""
        for second in range(seconds + 1):
            self.now += bool(second)
            self.due |= dict.fromkeys(job for job, when in self._timers.items() if when <= self.now)
            self.settle()
            assert any(not self.act() for _ in range(200)), "pods keep coming"
        return self

    def settle(self):
        for _ in range(2000):
            if not self.due:
                return
            self.step(next(iter(self.due)))
        raise AssertionError("the controllers never come to rest")

    def step(self, job):
        del self.due[job]
        self._timers.pop(job, None)
        reconciler, uid = job
        if uid not in self.state.by_uid:
            return
        plan = reconciler.reconcile(self.state.by_uid[uid], self.state, self.now)
        if plan.again_at:
            self._timers[job] = plan.again_at
        for obj in plan.update:
            self.edit(self._unchanged(obj), lambda stored, obj=obj: stored.CopyFrom(obj))
        for obj in plan.create:
            self.create(obj)
        for deletion in plan.delete:
            self.delete(self.state.by_uid[deletion.uid])
        for obj in plan.update_status:
            reported = objects.copy(old := self._unchanged(obj))
            reported.status.CopyFrom(obj.status)
            rules.prepare_status(reported, old)
            self._store("MODIFIED", reported)

    def _unchanged(self, obj):
        stored = self.state.by_uid[obj.metadata.uid]
        assert stored.metadata.resource_version == obj.metadata.resource_version
        return stored

    def _store(self, type, obj):
        obj.metadata.resource_version = str(next(self._uids))
        change = Change(type, obj, self.state.by_uid.get(obj.metadata.uid))
        self.state.apply(change)
        for reconciler in workloads.ALL:
            self.due |= {(reconciler, uid): None for uid in reconciler.affected(change, self.state)}
        self.check()


def app(kind, pod_spec=None, **spec):
    """The manifest of a workload called web."""
    manifest = workload(kind, "web", **(pod_spec or {}))
    del manifest["spec"]["replicas"]
    manifest["metadata"]["labels"] = {"app": "web"}
    manifest["spec"] |= spec
    return manifest


def image(pod):
    return pod.spec.containers[0].image


def is_ready(pod):
    return objects.ready_since(pod) is not None
