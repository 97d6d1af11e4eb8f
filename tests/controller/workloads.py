"""The workload reconcilers in the simulator, with pods that do as their image says."""

from berth import api
from berth.machinery import objects
from berth_controller.reconcilers import workloads
from tests.controller.harness import Harness
from tests.manifests import message, workload


class Workloads(Harness):
    def __init__(self, *manifests):
        super().__init__(workloads.ALL)
        for manifest in manifests:
            self.store.create(message(manifest))

    def pods(self):
        return [pod for pod in self.all(api.Pod) if not objects.is_deleting(pod)]

    def pod(self, name):
        return self.store.get(api.Pod, "default", name)

    def set(self, kind, image=None, **spec):
        """Change the spec of the only object of a kind, and let the controllers act."""

        def change(obj):
            container = obj.spec.template.spec.containers[0]
            container.image = image or container.image
            obj.spec.MergeFrom(type(obj.spec)(**spec))
            obj.spec.ClearField("paused") if spec.get("paused") is False else None

        self.edit(self.one(kind), change)
        self.settle()

    def report(self, pod, phase="Running", ready=True):
        """Place a pod and give it a status, as the scheduler and an agent would."""
        pod = objects.copy(pod)
        required = pod.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        named = (each.values[0] for term in required.node_selector_terms for each in term.match_fields)
        pod.spec.node_name, pod.status.phase = next(named, "node"), phase
        objects.set_condition(pod, "Ready", str(ready and phase == "Running"), self.now)
        self.store.put(pod)

    def act(self):
        """Start the new pods and end the terminating ones, once. The image says how a pod fares."""
        waiting = [p for p in self.all(api.Pod) if objects.is_deleting(p) or p.status.phase == "Pending"]
        for pod in waiting:
            self.act_on(pod)
        self.settle()
        return waiting

    def act_on(self, pod):
        if objects.is_deleting(pod):
            self.store.remove(pod)
        else:
            self.report(pod, "Failed" if image(pod) == "refused" else "Running", image(pod) != "unready")

    def run(self, seconds=0):
        """Go on until nothing more happens, and do so again after each of so many seconds."""
        for second in range(seconds + 1):
            self.now += bool(second)
            self.settle()
            assert any(not self.act() for _ in range(200)), "pods keep coming"
        return self

    def step(self, key):
        if task := self.decide(key):
            self.controllers.carry_out(task)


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
