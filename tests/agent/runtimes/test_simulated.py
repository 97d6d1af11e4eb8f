"""A node that simulates, and had a container runtime before."""

import time

import pytest

from berth_agent.pod import lifecycle
from berth_agent.runtimes.simulated import SimulatedRuntime
from tests.agent.builders import pod


@pytest.mark.parametrize(
    ("id", "policy", "phase", "starts"),
    [
        ("containerd://1", "Always", "Running", 1),
        ("containerd://1", "Never", "Failed", 0),
        ("simulated://1", "Never", "Running", 0),
    ],
)
def test_a_real_container_does_not_seem_to_run_on(id, policy, phase, starts):
    found = pod(restartPolicy=policy)
    found.status.container_statuses.add(name="main", container_id=id).state.running.started_at.seconds = 1
    plan = lifecycle.decide(found.spec, SimulatedRuntime(print).runs(found), time.time())
    assert (plan.phase, len(plan.start)) == (phase, starts)
