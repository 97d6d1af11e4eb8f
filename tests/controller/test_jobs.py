import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import Invalid, api
from berth.client.watching import Change
from berth.machinery import objects
from berth_apiserver import rules
from berth_apiserver.rules.jobs import are_valid_indexes
from berth_controller.reconcilers.jobs import cleanup, failures, job_util
from berth_controller.reconcilers.jobs.indexes import Indexes
from berth_controller.state import State
from tests.controller.jobs import OneJob

INDEXED = {"completionMode": "Indexed", "completions": 4, "parallelism": 4}


def policy(action, operator="In", **more):
    return {"rules": [{"action": action, "onExitCodes": {"operator": operator, "values": [42], **more}}]}


def end_all(cluster, code=0):
    for pod in cluster.pods:
        if not objects.is_finished(pod):
            cluster.end(pod, code)
    return cluster.settle()


def test_pods_run_in_parallel_up_to_the_completions():
    cluster = OneJob(completions=5, parallelism=2).settle()
    waves = []
    while cluster.active:
        waves.append(cluster.job.status.active)
        end_all(cluster)
    assert waves == [2, 2, 1]
    assert cluster.conditions == dict.fromkeys(["SuccessCriteriaMet", "Complete"], "CompletionsReached")
    assert (cluster.job.status.succeeded, cluster.job.status.completion_time.seconds) == (5, cluster.now)


def test_a_work_queue_adds_no_pod_after_a_success_and_waits_for_the_rest():
    cluster = OneJob(parallelism=3).settle()
    cluster.end(cluster.active[0])
    cluster.end(cluster.active[0], 1)
    assert (len(cluster.settle(1000).active), cluster.conditions) == (1, {})
    assert "Complete" in end_all(cluster).conditions


def test_the_pause_doubles_outlives_the_failed_pods_and_ends_with_a_success():
    cluster = OneJob(completions=2, backoffLimit=20).settle()
    pauses = []
    for code in (1, 1, 1, 1, 1, 1, 1, 1, 0, 1):
        end_all(cluster, code)
        for pod in cluster.pods:
            if objects.is_finished(pod):
                cluster.delete(pod)
        pauses.append(0 if cluster.settle().active else cluster.again_at - cluster.now)
        assert len(cluster.settle(pauses[-1]).active) == 1
    assert pauses == [10, 20, 40, 80, 160, 320, 600, 600, 0, 10]


def test_a_job_past_its_backoff_limit_stops_its_pods_before_it_is_failed():
    cluster = OneJob(completions=2, parallelism=2, backoffLimit=0).settle()
    cluster.end(cluster.active[0], 1)
    assert cluster.settle().conditions == {"FailureTarget": "BackoffLimitExceeded"}
    assert (cluster.job.status.active, cluster.job.status.terminating) == (0, 1)
    assert (end_all(cluster, 143).conditions["Failed"], cluster.job.status.failed) == (
        "BackoffLimitExceeded",
        2,
    )


@pytest.mark.parametrize(
    ("limit", "restarts", "fails"), [(0, 0, False), (0, 1, True), (3, 2, False), (3, 3, True)]
)
def test_restarts_count_against_the_backoff_limit(limit, restarts, fails):
    cluster = OneJob(backoffLimit=limit, pod_spec={"restartPolicy": "OnFailure"}).settle()
    cluster.force(
        cluster.active[0], lambda it: it.status.container_statuses.add(name="app", restart_count=restarts)
    )
    assert ("FailureTarget" in cluster.settle().conditions) == fails


def test_restarts_after_a_shutdown_do_not():
    cluster = OneJob(backoffLimit=2, pod_spec={"restartPolicy": "OnFailure"}).settle()
    cluster.force(
        cluster.active[0],
        lambda it: it.status.container_statuses.add(name="app", restart_count=4, shutdown_restart_count=3),
    )
    assert "FailureTarget" not in cluster.settle().conditions


@pytest.mark.parametrize(("ended", "ending"), [(29, "Complete"), (30, "Failed")])
def test_the_deadline_holds_however_late_the_controller_looks(ended, ending):
    cluster = OneJob(activeDeadlineSeconds=30).settle()
    assert cluster.again_at == cluster.now + 30
    cluster.now += ended
    cluster.end(cluster.active[0])
    assert ending in cluster.settle(500).conditions


def test_suspension_is_no_failure_and_restarts_the_deadline():
    cluster = OneJob(suspend=True, activeDeadlineSeconds=30).settle()
    assert (cluster.pods, cluster.job.status.HasField("start_time")) == ([], False)
    for _ in range(2):
        assert cluster.conditions == {"Suspended": "JobSuspended"}
        cluster.set(suspend=False)
        assert (len(cluster.settle(100).active), cluster.again_at) == (1, cluster.now + 30)
        cluster.set(suspend=True)
        assert not cluster.settle().active
        end_all(cluster)
    assert (cluster.pods, cluster.job.status.failed, cluster.job.status.succeeded) == ([], 0, 0)


def test_lower_parallelism_takes_the_pods_with_the_least_to_lose():
    cluster = OneJob(completions=9, parallelism=3).settle()
    ready = cluster.active[1]
    for other in (cluster.active[0], cluster.active[2]):
        cluster.force(other, lambda it: objects.set_condition(it, "Ready", "False", 0))
    cluster.set(parallelism=1)
    assert (cluster.settle().active, cluster.job.status.ready, cluster.job.status.failed) == ([ready], 1, 0)


@pytest.mark.parametrize(
    ("replacement", "node", "force", "replaced"),
    [
        ("TerminatingOrFailed", "node", False, 1),
        ("Failed", "node", False, 0),
        ("Failed", "node", True, 1),
        ("Failed", "", False, 1),
    ],
)
def test_when_a_deleted_pod_is_replaced(replacement, node, force, replaced):
    cluster = OneJob(podReplacementPolicy=replacement).settle()
    cluster.force(cluster.active[0], lambda it: setattr(it.spec, "node_name", node))
    cluster.delete(cluster.active[0], force)
    assert len(cluster.settle().settle(10).active) == cluster.job.status.failed == replaced


@pytest.mark.parametrize(
    ("rules", "code", "condition", "action"),
    [
        (policy("FailJob"), 42, None, "FailJob"),
        (policy("FailJob"), 1, None, "Count"),
        (policy("FailJob", "NotIn"), 1, None, "FailJob"),
        (policy("FailJob", "NotIn"), 0, None, "Count"),
        (policy("FailJob", containerName="init"), 42, None, "Count"),
        ({"rules": policy("Count")["rules"] + policy("FailJob")["rules"]}, 42, None, "Count"),
        ({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "Moved"}]}]}, 1, "Moved", "Ignore"),
        ({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "Moved"}]}]}, 1, "Other", "Count"),
    ],
)
def test_the_failure_policy(rules, code, condition, action):
    cluster = OneJob(
        podFailurePolicy=rules, pod_spec={"initContainers": [{"name": "init", "image": "x"}]}
    ).settle()
    cluster.end(cluster.active[0], code, condition)
    assert failures.match_policy(cluster.job, cluster.pods[0]).action == action
    assert cluster.settle().conditions.get("Failed") == ("PodFailurePolicy" if action == "FailJob" else None)
    assert cluster.job.status.failed == (bool(code) and action != "Ignore")
    assert not cluster.active


def test_an_indexed_pod_knows_its_index():
    pod = OneJob(name="w" * 61, **INDEXED).settle().index(3)
    assert (pod.spec.hostname, pod.metadata.labels[job_util.INDEX]) == (f"{'w' * 61}-3", "3")
    assert pod.metadata.generate_name == f"{'w' * 55}-3-"
    assert [variable.name for variable in pod.spec.containers[0].env] == ["JOB_COMPLETION_INDEX"]


def test_indexes_are_retried_deduplicated_and_scaled():
    cluster = OneJob(**INDEXED).settle()
    cluster.end(cluster.index(0))
    cluster.end(cluster.index(2), 1)
    twin = objects.copy(cluster.index(1))
    twin.metadata.uid = twin.metadata.name = "twin"
    cluster.store.put(twin)
    assert (cluster.settle().settle(10).indexes, cluster.job.status.completed_indexes) == ([1, 2, 3], "0")
    cluster.end(cluster.index(3))
    cluster.settle().set(completions=2, parallelism=2)
    assert (cluster.settle().indexes, cluster.job.status.completed_indexes) == ([1], "0")


def test_each_index_has_its_own_retries_and_pause():
    cluster = OneJob(**INDEXED, backoffLimitPerIndex=1, podFailurePolicy=policy("FailIndex")).settle()
    cluster.end(cluster.index(0), 42)
    cluster.end(cluster.index(1), 1)
    cluster.settle(5).end(cluster.index(2), 1)
    assert (cluster.settle(5).indexes, cluster.job.status.failed_indexes) == ([1, 3], "0")
    assert cluster.index(1).metadata.annotations[job_util.FAILURES] == "1"
    cluster.end(cluster.index(1), 1)
    assert end_all(cluster.settle(5)).conditions["Failed"] == "FailedIndexes"
    status = cluster.job.status
    assert (status.completed_indexes, status.failed_indexes, status.failed) == ("2,3", "0,1", 4)


def test_too_many_failed_indexes_end_the_job():
    cluster = OneJob(**INDEXED, backoffLimitPerIndex=0, maxFailedIndexes=1).settle()
    for expected in ({}, {"FailureTarget": "MaxFailedIndexesExceeded"}):
        cluster.end(cluster.active[0], 1)
        assert cluster.settle().conditions == expected


@pytest.mark.parametrize(
    ("rule", "done", "met"),
    [
        ({"succeededIndexes": "0,2"}, [0, 1], False),
        ({"succeededIndexes": "0,2"}, [0, 2], True),
        ({"succeededCount": 2}, [3], False),
        ({"succeededCount": 2}, [1, 3], True),
        ({"succeededIndexes": "0-2", "succeededCount": 2}, [0, 3], False),
        ({"succeededIndexes": "0-2", "succeededCount": 2}, [0, 2], True),
    ],
)
def test_the_success_policy(rule, done, met):
    cluster = OneJob(**INDEXED, successPolicy={"rules": [rule]}).settle()
    for index in done:
        cluster.end(cluster.index(index))
    assert (cluster.settle().conditions, not cluster.active) == (
        {"SuccessCriteriaMet": "SuccessPolicy"} if met else {},
        met,
    )
    if met:
        assert (end_all(cluster, 143).conditions["Complete"], cluster.job.status.failed) == (
            "SuccessPolicy",
            0,
        )


def test_a_finished_job_lasts_for_its_ttl():
    cluster = OneJob(ttlSecondsAfterFinished=60).settle()
    assert end_all(cluster.settle(500)).again_at == cluster.now + 60
    assert not objects.is_deleting(cluster.settle(59).job)
    assert objects.is_deleting(cluster.settle(1).job)


def test_another_managers_job_is_left_alone():
    assert OneJob(managedBy="example.com/queue").writes() == []


@pytest.mark.parametrize("how", ["gone", "held", "orphaned", "relabelled"])
def test_a_pod_that_no_job_will_count_is_released(how):
    cluster = OneJob().settle()
    (pod,), job = cluster.pods, cluster.job
    if how == "gone":
        cluster.delete(job)
        change = Change("DELETED", job)
    elif how == "held":
        cluster.edit(job, lambda it: it.metadata.finalizers.append("foregroundDeletion"))
        cluster.delete(job)
        change = Change("MODIFIED", cluster.job, job)
    else:
        cluster.edit(pod, lambda it: it.metadata.ClearField("labels"))
        if how == "relabelled":
            for write in cluster.writes():
                cluster.send(*write)
        else:
            cluster.edit(cluster.pods[0], lambda it: it.metadata.ClearField("owner_references"))
        change = Change("MODIFIED", cluster.pods[0])
    assert [*cleanup.abandoned(change, State(cluster.store))] == [pod.metadata.uid]
    assert not job_util.is_tracked(cluster.settle().current(pod))


def test_an_adopted_pod_is_tracked():
    cluster = OneJob().settle()
    for field in ("owner_references", "finalizers"):
        cluster.edit(cluster.pods[0], lambda it, field=field: it.metadata.ClearField(field))
    assert (end_all(cluster.settle()).job.status.succeeded, len(cluster.pods)) == (1, 1)


@given(st.sets(st.integers(0, 20)), st.sets(st.integers(0, 20)), st.integers(0, 25))
def test_indexes_behave_as_sets(these, those, below):
    text = str(Indexes().plus(these))
    parsed, kept = Indexes.parse(text, below), {index for index in these if index < below}
    assert are_valid_indexes(text)
    assert {index for index in range(-1, 30) if index in parsed} == kept
    assert [*parsed.missing(below)] == sorted({*range(below)} - kept)
    assert parsed.shared(Indexes().plus(those)) == len(kept & those)


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({**INDEXED, "name": "a.b"}, "metadata.name"),
        ({**INDEXED, "name": "w" * 62}, "metadata.name"),
        ({"managedBy": "queue"}, "spec.managedBy"),
        ({**INDEXED, "completions": 100_001, "backoffLimitPerIndex": 0}, "spec.maxFailedIndexes"),
        (
            {**INDEXED, "successPolicy": {"rules": [{"succeededIndexes": "1", "succeededCount": 2}]}},
            "succeededCount",
        ),
        ({**INDEXED, "successPolicy": {"rules": [{"succeededIndexes": ""}]}}, "succeededIndexes"),
    ],
)
def test_a_job_that_could_not_run_is_refused(spec, path):
    with pytest.raises(Invalid, match=path):
        OneJob(**spec)


@pytest.mark.parametrize(
    "edit",
    [
        lambda status: status.ClearField("conditions"),
        lambda status: status.conditions.add(type="Failed", status="True"),
        lambda status: status.ClearField("succeeded"),
        lambda status: status.MergeFrom(api.JobStatus(completed_indexes="3-1")),
    ],
)
def test_a_status_cannot_rewrite_history(edit):
    old = end_all(OneJob().settle()).job
    edit((changed := objects.copy(old)).status)
    with pytest.raises(Invalid, match="status"):
        rules.prepare_status(changed, old)
