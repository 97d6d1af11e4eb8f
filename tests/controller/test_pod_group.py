import pytest

from berth import api
from berth.conventions import gangs
from berth_controller.reconcilers.jobs import pod_group
from berth_controller.state import State


@pytest.mark.parametrize(
    ("pods", "phase"),
    [
        ("", "Pending"),
        ("Waiting Waiting", "Pending"),
        ("Pending Running", "Scheduling"),
        ("Running Succeeded Waiting", "Running"),
        ("Running Failed Waiting", "Pending"),
        ("Succeeded Succeeded Failed", "Finished"),
        ("Succeeded Failed", "Failed"),
    ],
)
def test_the_phase_of_a_gang_of_two(pods, phase):
    group = api.PodGroup(metadata={"name": "g", "uid": "g"}, spec={"min_member": 2})
    members = [
        api.Pod(
            metadata={"uid": str(number), "labels": {gangs.LABEL: "g"}},
            spec={"node_name": "n" * (each != "Waiting")},
            status={"phase": each.replace("Waiting", "Pending")},
        )
        for number, each in enumerate(pods.split())
    ]
    (reported,) = pod_group.reconcile(group, State([group, *members]), 0).update_status
    assert (reported.status.phase, reported.status.running) == (phase, pods.count("Running"))
