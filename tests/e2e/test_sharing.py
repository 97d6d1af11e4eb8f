"""Two namespaces share one node of 8 CPUs, live. Pods end when told, so only the order of events counts."""

import time

import pytest

from berth import Client, NotFound, api
from berth.conventions import gangs
from berth.machinery import objects
from tests.agent.builders import shell
from tests.controller.jobs import job_manifest
from tests.manifests import plain, pod
from tests.support import eventually, running_cluster

pytestmark = pytest.mark.long


class Story:
    def __init__(self, cluster, client, folder):
        self.cluster, self.client, self._folder = cluster, client, folder
        self._events = client.watch("pods")
        self._seen = set()
        client.apply(plain("Namespace", name) for name in ("first", "second", "third"))

    def spec(self, name, cpu):
        container = shell(f"until [ -e {self._folder / name} ]; do sleep 0.2; done")
        container["resources"] = {"requests": {"cpu": cpu}}
        return {"runtimeClassName": "process", "restartPolicy": "Never", "containers": [container]}

    def submit(self, namespace, names, cpu, labels=None):
        """Returns once the scheduler has tried each."""
        self.client.apply(pod(name, namespace, labels, **self.spec(name, cpu)) for name in names)
        eventually(lambda: all(self.client.get("pod", name, namespace).status.conditions for name in names))

    def running(self, namespace):
        pods = self.client.list("pods", namespace)
        return [each for each in pods if each.spec.node_name and not objects.is_finished(each)]

    def end(self, *pods):
        for meta in (each.metadata for each in pods):
            (self._folder / (meta.labels.get("job-name") or meta.name)).touch()
        for meta in (each.metadata for each in pods):
            eventually(lambda m=meta: objects.is_finished(self.client.get("pod", m.name, m.namespace)))

    def next_binds(self, count):
        """The namespaces of the next pods to be bound, in the order of the commits."""
        bound = len(self._seen)
        eventually(
            lambda: sum(bool(each.spec.node_name) for each in self.client.list("pods")) >= bound + count
        )
        found = []
        while len(found) < count:
            each = next(self._events).object
            if each.spec.node_name and each.metadata.uid not in self._seen:
                self._seen.add(each.metadata.uid)
                found.append(each.metadata.namespace)
        return found

    def record(self, namespace):
        try:
            return self.client.get("usagerecord", namespace)
        except NotFound:
            return api.UsageRecord()

    def cpu_used(self, namespace):
        return sum(
            each.milli_cpu_seconds for queue in self.record(namespace).queues for each in queue.periods
        )

    def learned(self, namespace):
        return [
            seconds
            for each in self.record(namespace).run_times
            if not each.workload
            for seconds in each.seconds
        ]

    def leader(self):
        leases = self.client.list("leases", "kube-system")
        return next((each for each in leases if each.metadata.name == "scheduler"), None)

    def kill(self, whom):
        """Returns once another leads."""
        plane, before = self.cluster.plane, self.leader()
        names = {"the leader": [before.spec.holder_identity], "all": ["scheduler-1", "scheduler-2"]}[whom]
        for name in sorted(names, key=before.spec.holder_identity.__eq__):
            plane.kill(name)
        for name in names:
            plane.restart(name)
        eventually(lambda: (now := self.leader()) and now.metadata.uid != before.metadata.uid)


@pytest.fixture
def story(tmp_path):
    with (
        running_cluster(schedulers=2, nodes=1, node_capacity="cpu=8") as cluster,
        Client(cluster.connection) as client,
    ):
        yield Story(cluster, client, tmp_path)


@pytest.mark.parametrize("killed", [None, "the leader", "all"])
def test_a_newcomer_and_its_gang_get_their_turn_beside_a_backlog(story, killed):
    names = [f"short-{number:03}" for number in range(120)]
    story.client.apply(job_manifest(name, "first", story.spec(name, 1)) for name in names)
    assert story.next_binds(8) == ["first"] * 8
    eventually(lambda: len(story.client.list("pods", "first")) == 120)

    story.submit("second", [f"small-{number}" for number in range(4)], cpu=1)
    for _ in range(4):
        story.end(story.running("first")[0])
        assert story.next_binds(1) == ["second"]
    story.end(*story.running("second"))
    assert story.next_binds(4) == ["first"] * 4

    story.client.create(
        api.PodGroup(metadata={"namespace": "second", "name": "gang"}, spec={"min_member": 4})
    )
    story.submit("second", [f"gang-{number}" for number in range(4)], cpu=2, labels={gangs.LABEL: "gang"})
    for number, each in enumerate(story.running("first")):
        if killed and number == 4:
            story.kill(killed)
        story.end(each)
    assert story.next_binds(4) == ["second"] * 4

    story.end(*story.running("second"))
    assert story.next_binds(8) == ["first"] * 8


def test_shares_usage_and_run_times_survive_the_leader_and_all_schedulers(story):
    def finish(used, learned):
        """The record must grow from what it was."""
        # The pod's run time, which is counted in whole seconds.
        time.sleep(2)
        story.end(*story.running("first"))
        eventually(lambda: story.cpu_used("first") >= used + 8000)
        # It keeps the last two run times.
        eventually(lambda: (now := story.learned("first")) and now[:-1] == learned[-1:])

    story.submit("first", ["early"], cpu=8)
    assert story.next_binds(1) == ["first"]
    finish(0, [])
    for whom, newcomer in (("the leader", "second"), ("all", "third")):
        # Neither has a pod running, and the older pod is the heavy user's. So only its past can count.
        for namespace in ("default", "first", newcomer):
            story.submit(namespace, [f"{namespace}-and-{newcomer}"], cpu=8)
        assert story.next_binds(1) == ["default"]
        used, learned = story.cpu_used("first"), story.learned("first")
        story.kill(whom)
        for leaves, comes in (("default", newcomer), (newcomer, "first")):
            story.end(*story.running(leaves))
            assert story.next_binds(1) == [comes]
        finish(used, learned)
