"""A pod with many containers takes turns with the others."""

import pytest

from berth_agent.pod.admit import Allocations
from berth_agent.pod.hooks import Hooks
from berth_agent.pod.probes.prober import Prober
from berth_agent.pod.work_queue import WorkQueue
from berth_agent.pod.worker import Dependencies, Paused, Worker
from berth_agent.runtimes.simulated import SECONDS_ANNOTATION, SimulatedRuntime
from tests.agent.builders import pod


class Reports(list):
    status = list.append


@pytest.mark.parametrize(("seconds", "state"), [("inf", "running"), ("wrong", "waiting")])
def test_a_sync_with_no_time_tries_one_container_and_the_next_goes_on(seconds, state):
    containers = [{"name": f"app-{number}", "image": "app"} for number in range(4)]
    subject = pod(
        "web", *containers, metadata={"annotations": {SECONDS_ANNOTATION: seconds}}, restartPolicy="Never"
    )
    reports = Reports()
    shared = None, reports, "10.0.0.1", id
    deps = Dependencies(reports, Prober(*shared), Hooks(*shared), "10.0.0.1", id)
    worker = Worker(subject, SimulatedRuntime(id), Allocations(), None, deps)
    for _ in containers[1:]:
        with pytest.raises(Paused):
            worker.sync(until=0)
    worker.sync(until=0)
    (report,) = reports
    assert [each.state.HasField(state) for each in report.status.container_statuses] == [True] * 4


def test_a_paused_pod_goes_last_and_is_synced_again_if_it_changed_meanwhile():
    queue = WorkQueue()
    for uid in ("slow", "other"):
        queue.add(uid)
    queue.pause("slow")
    assert [*queue.due] == ["other", "slow"]
    queue.add("slow")
    for left in (["other", "slow"], ["other"]):
        queue.done("slow", None)
        assert [*queue.due] == left
