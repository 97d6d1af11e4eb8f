import itertools

import pytest

from berth.machinery import objects
from berth_agent.pod import status
from berth_agent.pod.lifecycle import decide
from berth_agent.runtime import CannotStart
from tests.agent.builders import exited, pod, running, starting


def report(subject, runs, now=101, faults=None, stop_by=None):
    plan = decide(subject.spec, runs, now, stop_by)
    subject.status.CopyFrom(status.report(subject, runs, plan, faults or {}, "127.0.0.1", now).status)
    return objects.copy(subject.status)


def conditions(subject):
    return {each.type: each.reason or each.status for each in subject.status.conditions}


def test_a_pod_initializes_runs_and_completes():
    subject = pod(initContainers=[{"name": "init"}], restartPolicy="Never")
    first = report(subject, {"init": running()}, now=10)
    assert first.container_statuses[0].state.waiting.reason == "PodInitializing"
    assert conditions(subject)["Initialized"] == "ContainersNotInitialized"

    second = report(subject, {"init": exited(0), "main": running()}, now=20)
    assert conditions(subject) == dict.fromkeys(
        ["PodScheduled", "Initialized", "Ready", "ContainersReady"], "True"
    )
    assert (second.phase, second.pod_ip, second.start_time.seconds) == ("Running", "127.0.0.1", 10)

    third = report(subject, {"init": exited(0), "main": exited(0)})
    assert (third.phase, conditions(subject)["Ready"]) == ("Succeeded", "PodCompleted")


def test_time_alone_changes_nothing():
    subject = pod()
    assert report(subject, {"main": running()}, now=10) == report(subject, {"main": running()}, now=500)


def test_a_crash_loop_shows_the_last_exit():
    entry = report(pod(), {"main": exited(3, number=2, streak=2)}).container_statuses[0]
    assert (entry.state.waiting.reason, entry.last_state.terminated.exit_code) == ("CrashLoopBackOff", 3)
    assert (entry.restart_count, entry.ready) == (2, False)


def test_a_restarted_container_keeps_its_last_state():
    for run in (starting(1), running(1)):
        entry = report(pod(), {"main": run._replace(previous=exited(3))}).container_statuses[0]
        assert (entry.restart_count, entry.last_state.terminated.exit_code) == (1, 3)
        assert entry.state.HasField("running") == entry.ready == run.running


def test_a_pod_that_its_node_stops_is_not_ready():
    assert not report(pod(), {"main": running()}, stop_by=200).container_statuses[0].ready


def test_others_conditions_stay_and_gate_readiness():
    subject = pod(readinessGates=[{"conditionType": "example.com/warm"}])
    gate = subject.status.conditions.add(type="example.com/warm", status="False")
    report(subject, {"main": running()})
    assert conditions(subject)["Ready"] == "ReadinessGatesNotReady"
    assert conditions(subject)[gate.type] == "False"
    objects.set_condition(subject, "example.com/warm", "True", 0)
    report(subject, {"main": running()})
    assert conditions(subject)["Ready"] == "True"


@pytest.mark.parametrize("run", [running(2, since=5), exited(0), exited(3, number=4)])
def test_runs_can_be_recalled_from_a_status(run):
    assert status.recorded_runs(report(pod(restartPolicy="Never"), {"main": run})) == {"main": run}


def test_each_happening_is_news_once():
    subject = pod()
    states = [
        objects.copy(subject.status),
        report(subject, {}, faults={"main": CannotStart("no command")}),
        report(subject, {"main": starting()}),
        report(subject, {"main": running()}),
        report(subject, {"main": running()}),
        report(subject, {"main": exited(1, number=1, streak=1)}),
        report(subject, {"main": exited(1, number=1, streak=1)}),
    ]
    reasons = [[event[1] for event in status.transition_events(*pair)] for pair in itertools.pairwise(states)]
    assert reasons == [[], [], ["Started"], [], ["Started", "BackOff"], []]


@pytest.mark.parametrize(
    ("reason", "shown", "events"),
    [
        ("ContainerCreating", "ContainerCreating", []),
        ("FailedMount", "ContainerCreating", ["FailedMount: why"]),
        ("CreateContainerConfigError", "CreateContainerConfigError", ["Failed: Error: why"]),
        (
            "ErrImagePull",
            "ErrImagePull",
            ['Failed: Failed to pull image "example": why', "Failed: Error: ErrImagePull"],
        ),
        (
            "ImagePullBackOff",
            "ImagePullBackOff",
            ['BackOff: Back-off pulling image "example"', "Failed: Error: ImagePullBackOff"],
        ),
    ],
)
def test_a_container_that_cannot_start_shows_as_under_the_kubelet(reason, shown, events):
    subject, faults = pod(), {"main": CannotStart("why", reason)}
    assert report(subject, {}, faults=faults).container_statuses[0].state.waiting.reason == shown
    assert [": ".join(notice[1:]) for notice in status.start_error_events(subject.spec, faults)] == events


@pytest.mark.parametrize(("address", "shown"), [(None, "10.0.0.1"), ("", ""), ("10.88.0.2", "10.88.0.2")])
def test_a_pod_has_its_own_address_or_its_nodes(address, shown):
    subject = pod()
    update = status.report(subject, {}, decide(subject.spec, {}, 0), {}, "10.0.0.1", 0, address).status
    assert (update.host_ip, update.pod_ip) == ("10.0.0.1", shown)
