"""Queues in the API server's steps and the controller. The tests play the scheduler."""

import json

import pytest

from berth import Forbidden, Invalid, api
from berth.conventions import gangs, queues
from berth.conventions.quota_tree import FLAVORS
from berth.machinery import objects
from berth_apiserver.writes.apply import Apply
from berth_apiserver.writes.bind import Bind
from berth_cli.output.descriptions import queues as descriptions
from berth_cli.output.descriptions.layout import render
from berth_controller.reconcilers import jobs, workloads
from berth_controller.reconcilers import queues as reconcilers
from berth_controller.work_queue import WorkQueue
from tests.cli.builders import words
from tests.controller.harness import Harness
from tests.controller.jobs import job_manifest
from tests.manifests import message, pod, workload

IN_MAIN = {queues.LABEL: "main"}
SPOT = {"key": "spot", "operator": "Exists"}
ONE_CPU = [{"name": "app", "image": "app", "resources": {"requests": {"cpu": 1}}}]


def kueue(kind, name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


def with_meta(manifest, **parts):
    return manifest | {"metadata": manifest["metadata"] | parts}


def cluster_queue(**spec):
    flavors = [
        {"name": name, "resources": [{"name": "cpu", "nominalQuota": 1}]} for name in ("spot", "plain")
    ]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    return kueue("ClusterQueue", "all", namespaceSelector={}, resourceGroups=groups, **spec)


def queued_job(**spec):
    return with_meta(job_manifest(pod_spec={"containers": ONE_CPU}, **spec), labels=IN_MAIN)


class Queued(Harness):
    def __init__(self):
        super().__init__([*reconcilers.ALL, *jobs.ALL, *workloads.ALL])
        for name in "spot", "plain":
            self.store.create(api.Node(metadata={"name": name, "labels": {"pool": name}}))
            self.apply(kueue("ResourceFlavor", name, nodeLabels={"pool": name}))
        self.apply(cluster_queue())
        self.apply(kueue("LocalQueue", "main", clusterQueue="all"))

    def apply(self, manifest):
        stored = self.store.run(Apply(json.dumps(manifest), "default", self.store.request_id()))
        self.settle()
        return stored

    @property
    def live(self):
        return [each for each in self.all(api.Pod) if not objects.is_deleting(each)]

    def bind(self, pod, node="plain"):
        self.store.bind(api.PodBinding(namespace="default", name=pod.metadata.name, node=node))
        self.settle()

    def preempt(self, pod):
        pod = self.store.get(api.Pod, "default", pod.metadata.name)
        mark = "DisruptionTarget", "True", self.now, "PreemptionByScheduler"
        self.force(pod, lambda it: objects.set_condition(it, *mark))
        self.delete(pod)
        self.finish_deletions()

    def finish_deletions(self):
        self.settle()
        for each in filter(objects.is_deleting, self.all(api.Pod)):
            self.force(each, lambda it: setattr(it.status, "phase", "Failed"))
            self.delete(each, force=True)
        self.settle()

    def active(self, kind):
        return objects.condition(self.one(kind), "Active").reason


@pytest.fixture
def cluster():
    return Queued()


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet", "Job"])
def test_a_workloads_label_reaches_its_pods(cluster, kind):
    manifest = with_meta(job_manifest() if kind == "Job" else workload(kind, "web"), labels=IN_MAIN)
    generation = cluster.apply(manifest).metadata.generation
    assert {each.metadata.labels[queues.LABEL] for each in cluster.live} == {"main"}
    assert cluster.apply(manifest).metadata.generation == generation


def test_a_job_that_was_stored_with_the_label_only_on_itself_can_still_be_changed(cluster):
    cluster.force(cluster.apply(job_manifest()), lambda it: it.metadata.labels.update(IN_MAIN))
    cluster.edit(cluster.one(api.Job), lambda it: setattr(it.spec, "parallelism", 2))
    assert queues.LABEL not in cluster.one(api.Job).spec.template.metadata.labels


def test_the_queue_resumes_a_job_that_is_applied_suspended_and_applying_it_again_changes_nothing(cluster):
    assert not cluster.apply(queued_job(suspend=True)).spec.suspend
    before = cluster.one(api.Job)
    assert cluster.apply(queued_job(suspend=True)) == before
    assert len(cluster.live) == 1


def test_a_user_can_suspend_a_queued_job_later(cluster):
    cluster.apply(queued_job())
    for _ in range(2):
        assert cluster.apply(queued_job(suspend=True)).spec.suspend
    assert not cluster.live


def test_a_job_moves_to_another_queue_only_until_it_starts(cluster):
    cluster.apply(with_meta(queued_job(), labels={queues.LABEL: "mian"}))
    cluster.apply(queued_job())
    (waiting,) = cluster.live
    assert waiting.metadata.labels[queues.LABEL] == "main"
    assert not cluster.one(api.Job).status.failed
    cluster.bind(waiting)
    with pytest.raises(Invalid, match="suspend the Job first"):
        cluster.apply(with_meta(queued_job(), labels={queues.LABEL: "other"}))


def test_a_deadline_runs_only_from_the_first_node_and_starts_again_after_a_preemption(cluster):
    cluster.apply(with_meta(queued_job(), labels=IN_MAIN | {"kueue.x-k8s.io/max-exec-time-seconds": "60"}))
    for _ in range(2):
        assert not cluster.settle(after=500).one(api.Job).status.HasField("start_time")
        cluster.bind(*cluster.live)
        assert cluster.one(api.Job).status.start_time.seconds == cluster.now
        cluster.settle(after=59).preempt(*cluster.live)
    cluster.bind(*cluster.live)
    assert cluster.settle(after=60).one(api.Job).status.conditions[0].reason == "DeadlineExceeded"


@pytest.mark.parametrize(
    "spec",
    [
        {"backoffLimit": 0},
        {"backoffLimit": 0, "podReplacementPolicy": "Failed"},
        {"backoffLimitPerIndex": 0, "completionMode": "Indexed", "completions": 1},
    ],
)
def test_a_preempted_pod_is_replaced_at_once_and_is_no_failure(cluster, spec):
    cluster.apply(job_manifest(**spec))
    for _ in range(3):
        (running,) = cluster.live
        cluster.bind(running)
        cluster.preempt(running)
    status = cluster.one(api.Job).status
    assert (status.active, status.failed, status.failed_indexes, [*status.conditions]) == (1, 0, "", [])


def test_a_failure_policy_can_still_count_a_preemption(cluster):
    rule = {"action": "Count", "onPodConditions": [{"type": "DisruptionTarget"}]}
    cluster.apply(job_manifest(backoffLimit=0, podFailurePolicy={"rules": [rule]}))
    cluster.bind(*cluster.live)
    cluster.preempt(*cluster.live)
    assert cluster.one(api.Job).status.conditions[-1].reason == "BackoffLimitExceeded"


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (pod("p", nodeName="plain"), "spec.nodeName: cannot be set"),
        (pod("p", "kube-system", IN_MAIN, nodeName="plain"), "spec.nodeName: cannot be set"),
        (job_manifest(pod_spec={"nodeName": "plain"}), "spec.template.spec.nodeName: cannot be set"),
        (pod("p", labels={queues.LABEL: "Main"}), "queue-name"),
        (pod("p", labels={"kueue.x-k8s.io/priority-class": "high"}), "priorityClassName"),
        (pod("p", labels={"kueue.x-k8s.io/max-exec-time-seconds": "0"}), "above 0"),
        (with_meta(pod("p"), annotations={"kueue.x-k8s.io/podset-required-topology": "a"}), "not supported"),
        (with_meta(pod("p"), annotations={gangs.KUEUE_SIZE: "many"}), "must be from 1"),
        (kueue("ResourceFlavor", "racks", topologyName="a"), "spec.topologyName: is not enforced"),
        (cluster_queue(admissionChecksStrategy={}), "spec.admissionChecksStrategy: is not enforced"),
        (cluster_queue(concurrentAdmissionPolicy={}), "spec.concurrentAdmissionPolicy: is not supported"),
        (cluster_queue() | {"apiVersion": "kueue.x-k8s.io/v1beta1"}, 'use "kueue.x-k8s.io/v1beta2"'),
    ],
)
def test_refused(cluster, manifest, complaint):
    with pytest.raises(Invalid, match=complaint):
        cluster.apply(manifest)


def test_an_outside_scheduler_binds_only_pods_outside_queues(cluster):
    def bind(namespace):
        cluster.store.create(message(pod("p", namespace)))
        return cluster.store.run(Bind(api.PodBinding(namespace=namespace, name="p", node="plain"), False))

    assert bind("kube-system").spec.node_name
    with pytest.raises(Forbidden, match="is in a queue"):
        bind("default")


@pytest.mark.parametrize(
    "change",
    [
        lambda meta: meta.labels.pop(queues.LABEL),
        lambda meta: meta.labels.update({queues.LABEL: "other"}),
        lambda meta: meta.annotations.update({"berth.dev/gpu-fraction": "0.1"}),
    ],
)
def test_a_pod_keeps_what_its_queue_counts_it_by(cluster, change):
    with pytest.raises(Invalid, match="cannot change"):
        cluster.edit(cluster.apply(pod("p", labels=IN_MAIN)), lambda it: change(it.metadata))


def test_only_a_bind_records_a_pods_flavors(cluster):
    assert (
        FLAVORS not in cluster.apply(with_meta(pod("p"), annotations={FLAVORS: "spot"})).metadata.annotations
    )
    cluster.store.bind(
        api.PodBinding(namespace="default", name="p", node="plain", annotations={FLAVORS: "plain"})
    )
    for change in lambda it: it.update({FLAVORS: "spot"}), lambda it: it.clear():
        cluster.edit(*cluster.live, lambda it, change=change: change(it.metadata.annotations))
        assert cluster.one(api.Pod).metadata.annotations[FLAVORS] == "plain"


def test_a_pod_that_waits_for_a_missing_queue_can_be_given_another(cluster):
    cluster.apply(pod("p"))
    assert cluster.apply(pod("p", labels=IN_MAIN)).metadata.labels == IN_MAIN


def test_pods_get_their_flavors_tolerations_also_if_they_came_first(cluster):
    own = [{"key": "own", "operator": "Exists"}]
    manifests = [pod(name, labels=IN_MAIN, containers=ONE_CPU, tolerations=own) for name in "ab"]
    cluster.apply(manifests[0])
    cluster.apply(kueue("ResourceFlavor", "spot", tolerations=[SPOT]))
    stored = cluster.apply(manifests[1])
    assert api.Toleration(**SPOT) in stored.spec.tolerations
    assert cluster.apply(manifests[1]) == stored
    cluster.apply(manifests[0])
    cluster.apply(pod("needs-no-cpu", labels=IN_MAIN))
    assert [api.Toleration(**SPOT) in each.spec.tolerations for each in cluster.live] == [True, True, False]


def test_statuses_count_jobs_and_what_their_pods_use(cluster):
    cluster.apply(queued_job(parallelism=4, completions=4))
    for each, node in zip(cluster.live, ("plain", "plain", "spot"), strict=False):
        cluster.bind(each, node)
    for name in "ab":
        cluster.apply(pod(name, labels=IN_MAIN | {gangs.LABEL: "pair"}))
    cluster.apply(pod("alone", labels=IN_MAIN))
    cluster.apply(pod("in-no-queue"))
    for status in cluster.one(api.LocalQueue).status, cluster.one(api.ClusterQueue).status:
        assert (status.pending_workloads, status.admitted_workloads) == (2, 1)
        assert {each.name: each.resources[0].total.string for each in status.flavors_usage} == {
            "spot": "1",
            "plain": "2",
        }
    assert [each.resources[0].borrowed.string for each in status.flavors_usage] == ["0", "1"]
    cluster.agents.end(cluster.live[2], 0)
    assert cluster.settle().one(api.ClusterQueue).status.flavors_usage[0].resources[0].total.string == "0"


def test_a_cycle_of_cohorts_makes_the_queues_below_it_inactive(cluster):
    cluster.apply(cluster_queue(cohortName="a"))
    cluster.apply(kueue("Cohort", "a", parentName="b"))
    for parent, reasons in (
        ("a", ["CohortCycleDetected", "ClusterQueueIsInactive"]),
        ("c", ["Ready", "Ready"]),
    ):
        cluster.apply(kueue("Cohort", "b", parentName=parent))
        assert [cluster.active(api.ClusterQueue), cluster.active(api.LocalQueue)] == reasons


@pytest.mark.parametrize("kind", [api.ClusterQueue, api.LocalQueue])
def test_a_drained_queues_job_waits_again_and_a_held_queues_runs_on(cluster, kind):
    cluster.apply(queued_job(backoffLimit=0))
    cluster.bind(*cluster.live)
    for policy, node in ("Hold", "plain"), ("HoldAndDrain", ""):
        cluster.edit(cluster.one(kind), lambda it, policy=policy: setattr(it.spec, "stop_policy", policy))
        cluster.finish_deletions()
        assert [each.spec.node_name for each in cluster.live] == [node]
        assert cluster.active(kind) == "Stopped"
    assert not cluster.one(api.Job).status.failed


def test_a_cluster_queue_and_its_flavors_are_deleted_once_their_pods_have_ended(cluster):
    cluster.bind(cluster.apply(pod("p", labels=IN_MAIN)))
    for each in *cluster.all(api.ResourceFlavor), cluster.one(api.ClusterQueue):
        cluster.delete(each)
    assert (cluster.settle().active(api.ClusterQueue), len(cluster.all(api.ResourceFlavor))) == (
        "Terminating",
        2,
    )
    cluster.delete(*cluster.live, force=True)
    assert cluster.settle().active(api.LocalQueue) == "ClusterQueueDoesNotExist"
    assert not cluster.all(api.ResourceFlavor)


def test_pods_that_state_their_gangs_size_have_a_pod_group_while_they_last(cluster):
    for name in "ab":
        member = pod(name, labels={gangs.KUEUE_LABEL: "pair"})
        cluster.apply(with_meta(member, annotations={gangs.KUEUE_SIZE: "2"}))
    for each in cluster.live:
        assert cluster.one(api.PodGroup).spec.min_member == 2
        cluster.delete(each)
        cluster.settle()
    assert not cluster.all(api.PodGroup)


def test_paced_keys_gather_changes_and_run_fifty_a_second():
    queue = WorkQueue()
    for number in [*range(1000)] * 3:
        queue.add_paced(("queue-controller", str(number)), now=0)
    for now, due in (0.4, 0), (2.51, 101), (21, 1000):
        queue.fire_timers(now)
        assert len(queue.due()) == due


def test_describe_shows_quota_beside_use(cluster):
    cluster.apply(queued_job(parallelism=2, completions=2))
    for each in cluster.live:
        cluster.bind(each)
    lines = words("\n".join(render(descriptions.cluster_queue(cluster.one(api.ClusterQueue)))))
    assert {"plain cpu 1 - - 2 1", "Namespaces: <all>", "Workloads: 0 pending, 1 admitted"} <= {*lines}
    assert "plain cpu 2" in words("\n".join(render(descriptions.local_queue(cluster.one(api.LocalQueue)))))
