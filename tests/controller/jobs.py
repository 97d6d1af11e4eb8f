"""One Job and its pods in the simulator. A new pod runs at once, until the test ends it."""

from berth import api
from berth.machinery import objects
from berth_controller.reconcilers.jobs import cleanup, job, job_util, ttl_after_finished
from tests.controller.harness import Harness, writes_of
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


class OneJob(Harness):
    def __init__(self, pod_spec=None, **spec):
        super().__init__([each.RECONCILER for each in (cleanup, job, ttl_after_finished)])
        self.store.create(
            api.Node(metadata={"name": "node"}, status={"capacity": {"pods": {"string": "9999"}}})
        )
        self.store.create(message(job_manifest(pod_spec={"nodeName": "node", **(pod_spec or {})}, **spec)))

    @property
    def job(self):
        return next(iter(self.all(api.Job)), None)

    @property
    def pods(self):
        self.agents.run()
        return self.all(api.Pod)

    @property
    def again_at(self):
        return self.controllers.manager.queue.next_timer()

    @property
    def active(self):
        return [each for each in self.pods if not objects.is_finished(each) and not objects.is_deleting(each)]

    @property
    def indexes(self):
        return sorted(job_util.index_of(self.job, each) for each in self.active)

    @property
    def conditions(self):
        return {each.type: each.reason for each in self.job.status.conditions if each.status == "True"}

    def index(self, index):
        return next(each for each in self.active if job_util.index_of(self.job, each) == index)

    def current(self, obj):
        return self.store.get(type(obj), obj.metadata.namespace, obj.metadata.name)

    def set(self, **spec):
        self.edit(self.job, lambda it: it.spec.MergeFrom(api.JobSpec(**spec)))

    def end(self, pod, code=0, condition=None):
        if condition:
            self.force(pod, lambda it: objects.set_condition(it, condition, "True", self.now))
        self.agents.end(self.current(pod), code)

    def writes(self):
        """What a new leader would do now."""
        self.controllers.fail_over()
        return [write for key in self.due for write in writes_of(self.decide(key))]

    def settle(self, after=0):
        super().settle(after)
        while self.agents.run():
            super().settle()
        return self
