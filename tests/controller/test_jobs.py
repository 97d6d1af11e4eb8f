import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import Invalid, api, objects
from berth.indexes import Indexes, are_valid
from berth.watching import Change
from berth_apiserver import rules
from berth_controller.reconcilers.jobs import cleanup, facts, failures
from berth_controller.state import State
from tests.controller.job_world import World

INDEXED = {"completionMode": "Indexed", "completions": 4, "parallelism": 4}


def policy(action, operator="In", **more):
    return {"rules": [{"action": action, "onExitCodes": {"operator": operator, "values": [42], **more}}]}


def end_all(world, code=0):
    for pod in world.pods:
        if not objects.is_finished(pod):
            world.end(pod, code)
    return world.settle()


def test_pods_run_in_parallel_up_to_the_completions():
    world = World(completions=5, parallelism=2).settle()
    waves = []
    while world.active:
        waves.append(world.job.status.active)
        end_all(world)
    assert waves == [2, 2, 1]
    assert world.conditions == dict.fromkeys(["SuccessCriteriaMet", "Complete"], "CompletionsReached")
    assert (world.job.status.succeeded, world.job.status.completion_time.seconds) == (5, world.now)


def test_a_work_queue_adds_no_pod_after_a_success_and_waits_for_the_rest():
    world = World(parallelism=3).settle()
    world.end(world.active[0])
    world.end(world.active[0], 1)
    assert (len(world.settle(1000).active), world.conditions) == (1, {})
    assert "Complete" in end_all(world).conditions


def test_the_pause_doubles_outlives_the_failed_pods_and_ends_with_a_success():
    world = World(completions=2, backoffLimit=20).settle()
    pauses = []
    for code in (1, 1, 1, 1, 1, 1, 1, 1, 0, 1):
        end_all(world, code)
        for pod in world.pods:
            if objects.is_finished(pod):
                world.delete(pod)
        pauses.append(0 if world.settle().active else world.again_at - world.now)
        assert len(world.settle(pauses[-1]).active) == 1
    assert pauses == [10, 20, 40, 80, 160, 320, 600, 600, 0, 10]


def test_a_job_past_its_backoff_limit_stops_its_pods_before_it_is_failed():
    world = World(completions=2, parallelism=2, backoffLimit=0).settle()
    world.end(world.active[0], 1)
    assert world.settle().conditions == {"FailureTarget": "BackoffLimitExceeded"}
    assert (world.job.status.active, world.job.status.terminating) == (0, 1)
    assert (end_all(world, 143).conditions["Failed"], world.job.status.failed) == ("BackoffLimitExceeded", 2)


@pytest.mark.parametrize(
    ("limit", "restarts", "fails"), [(0, 0, False), (0, 1, True), (3, 2, False), (3, 3, True)]
)
def test_restarts_count_against_the_backoff_limit(limit, restarts, fails):
    world = World(backoffLimit=limit, pod_spec={"restartPolicy": "OnFailure"}).settle()
    world.active[0].status.container_statuses.add(name="app", restart_count=restarts)
    assert ("FailureTarget" in world.settle().conditions) == fails


def test_restarts_after_a_shutdown_do_not():
    world = World(backoffLimit=2, pod_spec={"restartPolicy": "OnFailure"}).settle()
    world.active[0].status.container_statuses.add(name="app", restart_count=4, shutdown_restart_count=3)
    assert "FailureTarget" not in world.settle().conditions


@pytest.mark.parametrize(("ended", "ending"), [(29, "Complete"), (30, "Failed")])
def test_the_deadline_holds_however_late_the_controller_looks(ended, ending):
    world = World(activeDeadlineSeconds=30).settle()
    assert world.again_at == world.now + 30
    world.now += ended
    world.end(world.active[0])
    assert ending in world.settle(500).conditions


def test_suspension_is_no_failure_and_restarts_the_deadline():
    world = World(suspend=True, activeDeadlineSeconds=30).settle()
    assert (world.pods, world.job.status.HasField("start_time")) == ([], False)
    for _ in range(2):
        assert world.conditions == {"Suspended": "JobSuspended"}
        world.edit(suspend=False)
        assert (len(world.settle(100).active), world.again_at) == (1, world.now + 30)
        world.edit(suspend=True)
        assert not world.settle().active
        end_all(world)
    assert (world.pods, world.job.status.failed, world.job.status.succeeded) == ([], 0, 0)


def test_lower_parallelism_takes_the_pods_with_the_least_to_lose():
    world = World(completions=9, parallelism=3).settle()
    ready = world.active[1]
    objects.set_condition(ready, "Ready", "True", 0)
    world.edit(parallelism=1)
    assert (world.settle().active, world.job.status.ready, world.job.status.failed) == ([ready], 1, 0)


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
    world = World(podReplacementPolicy=replacement).settle()
    world.active[0].spec.node_name = node
    world.delete(world.active[0], force)
    assert len(world.settle().settle(10).active) == world.job.status.failed == replaced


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
    world = World(
        podFailurePolicy=rules, pod_spec={"initContainers": [{"name": "init", "image": "x"}]}
    ).settle()
    world.end(world.active[0], code, condition)
    assert failures.ruling(world.job, world.pods[0]).action == action
    assert world.settle().conditions.get("Failed") == ("PodFailurePolicy" if action == "FailJob" else None)
    assert world.job.status.failed == (bool(code) and action != "Ignore")
    assert not world.active


def test_an_indexed_pod_knows_its_index():
    pod = World(name="w" * 61, **INDEXED).settle().index(3)
    assert (pod.spec.hostname, pod.metadata.labels[facts.INDEX]) == (f"{'w' * 61}-3", "3")
    assert pod.metadata.generate_name == f"{'w' * 55}-3-"
    assert [variable.name for variable in pod.spec.containers[0].env] == ["JOB_COMPLETION_INDEX"]


def test_indexes_are_retried_deduplicated_and_scaled():
    world = World(**INDEXED).settle()
    world.end(world.index(0))
    world.end(world.index(2), 1)
    twin = objects.copy(world.index(1))
    twin.metadata.uid = "twin"
    world.put(twin)
    assert (world.settle().settle(10).indexes, world.job.status.completed_indexes) == ([1, 2, 3], "0")
    world.end(world.index(3))
    world.settle().edit(completions=2, parallelism=2)
    assert (world.settle().indexes, world.job.status.completed_indexes) == ([1], "0")


def test_each_index_has_its_own_retries_and_pause():
    world = World(**INDEXED, backoffLimitPerIndex=1, podFailurePolicy=policy("FailIndex")).settle()
    world.end(world.index(0), 42)
    world.end(world.index(1), 1)
    world.settle(5).end(world.index(2), 1)
    assert (world.settle(5).indexes, world.job.status.failed_indexes) == ([1, 3], "0")
    assert world.index(1).metadata.annotations[facts.FAILURES] == "1"
    world.end(world.index(1), 1)
    assert end_all(world.settle(5)).conditions["Failed"] == "FailedIndexes"
    status = world.job.status
    assert (status.completed_indexes, status.failed_indexes, status.failed) == ("2,3", "0,1", 4)


def test_too_many_failed_indexes_end_the_job():
    world = World(**INDEXED, backoffLimitPerIndex=0, maxFailedIndexes=1).settle()
    for expected in ({}, {"FailureTarget": "MaxFailedIndexesExceeded"}):
        world.end(world.active[0], 1)
        assert world.settle().conditions == expected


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
    world = World(**INDEXED, successPolicy={"rules": [rule]}).settle()
    for index in done:
        world.end(world.index(index))
    assert (world.settle().conditions, not world.active) == (
        {"SuccessCriteriaMet": "SuccessPolicy"} if met else {},
        met,
    )
    if met:
        assert (end_all(world, 143).conditions["Complete"], world.job.status.failed) == ("SuccessPolicy", 0)


def test_a_finished_job_lasts_for_its_ttl():
    world = World(ttlSecondsAfterFinished=60).settle()
    assert end_all(world.settle(500)).again_at == world.now + 60
    assert world.settle(59).job
    assert not world.settle(1).job


def test_another_managers_job_is_left_alone():
    assert World(managedBy="example.com/queue").writes() == []


@pytest.mark.parametrize("how", ["gone", "held", "orphaned", "relabelled"])
def test_a_pod_that_no_job_will_count_is_released(how):
    world = World().settle()
    (pod,), job = world.pods, world.job
    if how == "gone":
        world.delete(job)
        change = Change("DELETED", job)
    elif how == "held":
        job.metadata.finalizers.append("foregroundDeletion")
        world.delete(job)
        change = Change("MODIFIED", world.job, job)
    else:
        pod.metadata.ClearField("labels")
        if how == "relabelled":
            for send, item in world.writes():
                send(item)
        else:
            pod.metadata.ClearField("owner_references")
        change = Change("MODIFIED", world.pods[0])
    assert [*cleanup.abandoned(change, State(world.stored.values()))] == [pod.metadata.uid]
    assert not facts.is_tracked(world.settle().stored[pod.metadata.uid])


def test_an_adopted_pod_is_tracked():
    world = World().settle()
    world.pods[0].metadata.ClearField("owner_references")
    world.pods[0].metadata.ClearField("finalizers")
    assert (end_all(world.settle()).job.status.succeeded, len(world.pods)) == (1, 1)


@given(st.sets(st.integers(0, 20)), st.sets(st.integers(0, 20)), st.integers(0, 25))
def test_indexes_behave_as_sets(these, those, below):
    text = str(Indexes().plus(these))
    parsed, kept = Indexes.parse(text, below), {index for index in these if index < below}
    assert are_valid(text)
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
        World(**spec)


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
    old = end_all(World().settle()).job
    edit((changed := objects.copy(old)).status)
    with pytest.raises(Invalid, match="status"):
        rules.prepare_status(changed, old)
