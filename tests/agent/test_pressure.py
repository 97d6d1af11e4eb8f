import pytest

from berth import api
from berth_agent import nodes, pressure

AMPLE = pressure.Headroom(memory_bytes=100 << 20, disk=0.10, inodes=0.05, pids=0.05)


def pressures(node):
    return {each.type for each in node.status.conditions if each.status == "True"} - {"Ready"}


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ({}, set()),
        ({"memory_bytes": (100 << 20) - 1}, {"MemoryPressure"}),
        ({"disk": 0.099}, {"DiskPressure"}),
        ({"inodes": 0.049}, {"DiskPressure"}),
        ({"pids": 0.049, "disk": 0}, {"PIDPressure", "DiskPressure"}),
    ],
)
def test_thresholds(left, expected):
    assert pressure.shortages(AMPLE._replace(**left)) == expected


@pytest.mark.parametrize(
    ("now", "expected"), [(1000, {"DiskPressure"}), (1299, {"DiskPressure"}), (1300, set())]
)
def test_a_pressure_holds_for_five_minutes(now, expected):
    node = pressure.with_conditions(api.Node(), {"DiskPressure": 1000}, now)
    assert (pressures(node), len(node.status.conditions)) == (expected, 3)


def test_time_alone_writes_nothing():
    node = pressure.with_conditions(api.Node(), {}, 10)
    assert pressure.with_conditions(node, {}, 500) == node


def test_a_new_agent_drops_the_pressure_that_the_last_one_reported():
    described = nodes.describe("n", "127.0.0.1", {}, {}, ["process"])
    stored = pressure.with_conditions(described, {"MemoryPressure": 0}, 0)
    stored.status.conditions.add(type="NetworkUnavailable", status="True")
    assert pressures(nodes.refresh(stored, described)) == {"NetworkUnavailable"}


def test_the_machine_is_measured(tmp_path):
    memory, *shares = pressure.measure(tmp_path)
    assert memory > 0 and all(0 <= share <= 1 for share in shares)
