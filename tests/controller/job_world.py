"""One Job and its pods in a small model of the API server, with a clock that the test moves."""

import itertools

from berth import api, objects
from berth_apiserver import rules
from berth_apiserver.writes.delete import may_go
from berth_controller.reconcilers.jobs import cleanup, expiry, facts, job
from berth_controller.state import State
from tests.manifests import message, pod


def job_manifest(name="work", namespace="default", pod_spec=None, **spec):
    template = {"spec": pod(name, **{"restartPolicy": "Never", **(pod_spec or {})})["spec"]}
    metadata = {"name": name, "namespace": namespace}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {"template": template, **spec},
    }


class World:
    def __init__(self, **spec):
        self.now, self.stored, self._versions = 1000, {}, itertools.count(1)
        created = message(job_manifest(**spec))
        created.metadata.uid = "job"
        rules.prepare_create(created, {})
        self.put(created)

    @property
    def job(self):
        return self.stored.get("job")

    @property
    def pods(self):
        return [obj for obj in self.stored.values() if isinstance(obj, api.Pod)]

    @property
    def active(self):
        return [each for each in self.pods if not objects.is_finished(each) and not objects.is_deleting(each)]

    @property
    def indexes(self):
        return sorted(facts.index_of(self.job, each) for each in self.active)

    @property
    def conditions(self):
        return {each.type: each.reason for each in self.job.status.conditions if each.status == "True"}

    def index(self, index):
        return next(each for each in self.active if facts.index_of(self.job, each) == index)

    def put(self, obj):
        obj = objects.copy(obj)
        obj.metadata.resource_version = str(next(self._versions))
        self.stored[obj.metadata.uid] = obj
        if objects.is_deleting(obj) and may_go(obj):
            del self.stored[obj.metadata.uid]

    def edit(self, **spec):
        changed = objects.copy(self.job)
        changed.spec.MergeFrom(api.JobSpec(**spec))
        self.put(changed)

    def end(self, pod, code=0, condition=None):
        """As its agent would, which also gives up its hold on a deleted pod."""
        pod = objects.copy(pod)
        pod.status.phase = "Failed" if code else "Succeeded"
        end = pod.status.container_statuses.add(name="app").state.terminated
        end.exit_code, end.finished_at.seconds = code, self.now
        if condition:
            objects.set_condition(pod, condition, "True", self.now)
        if objects.is_deleting(pod):
            self._shorten(pod)
        self.put(pod)

    def delete(self, obj, force=False):
        obj = objects.copy(obj)
        if not objects.is_deleting(obj):
            obj.metadata.deletion_timestamp.seconds = self.now + 30
            obj.metadata.deletion_grace_period_seconds = 30
        if force or not isinstance(obj, api.Pod) or objects.is_finished(obj) or not obj.spec.node_name:
            self._shorten(obj)
        self.put(obj)

    def writes(self):
        """What the reconcilers would do now, as calls in the loop's order."""
        state = State(self.stored.values())
        plans = [cleanup.release(each, state, self.now) for each in self.pods]
        if self.job:
            plans += [decide(self.job, state, self.now) for decide in (job.reconcile, expiry.expire)]
        self.again_at = min((plan.again_at for plan in plans if plan.again_at), default=None)
        verbs = ("update", "create", "delete", "update_status")
        return [
            (getattr(self, f"_{verb}"), item)
            for verb in verbs
            for plan in plans
            for item in getattr(plan, verb)
        ]

    def settle(self, after=0):
        self.now += after
        for _ in range(50):
            if not (writes := self.writes()):
                return self
            for send, item in writes:
                send(item)
        raise AssertionError("the writes never end")

    def _shorten(self, obj):
        obj.metadata.deletion_timestamp.seconds -= obj.metadata.deletion_grace_period_seconds
        obj.metadata.deletion_grace_period_seconds = 0

    def _current(self, uid, version):
        found = self.stored.get(uid)
        return found if found and int(version) in (0, int(found.metadata.resource_version)) else None

    def _create(self, pod):
        pod = objects.copy(pod)
        pod.metadata.uid = pod.metadata.name = f"{pod.metadata.generate_name}{next(self._versions)}"
        pod.metadata.creation_timestamp.seconds = self.now
        pod.spec.node_name, pod.status.phase = "node", "Running"
        self.put(pod)

    def _update(self, obj):
        if self._current(obj.metadata.uid, obj.metadata.resource_version):
            self.put(obj)

    def _update_status(self, update):
        if old := self._current(update.metadata.uid, update.metadata.resource_version):
            changed = api.Job(metadata=old.metadata, spec=old.spec, status=update.status)
            rules.prepare_status(changed, old)
            self.put(changed)

    def _delete(self, deletion):
        if found := self._current(deletion.uid, deletion.version):
            self.delete(found)
