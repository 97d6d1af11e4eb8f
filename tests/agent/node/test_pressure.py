import pytest

from berth import api
from berth.machinery import objects
from berth_agent.host.disk_usage import BYTES, INODES, Disk, Space
from berth_agent.node import eviction, nodes, pressure
from tests.agent.builders import asking, is_alive, pod, python
from tests.agent.nodes import Node
from tests.support import eventually


def disks(size=100, inodes=50, all_inodes=1000):
    return [Disk(1, {BYTES: Space(size, 1000), INODES: Space(inodes, all_inodes)})]


AMPLE = pressure.Headroom(memory_bytes=100 << 20, pids=0.05, disks=disks())


def pressures(node):
    return {each.type for each in node.status.conditions if each.status == "True"} - {"Ready"}


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ({}, set()),
        ({"memory_bytes": (100 << 20) - 1}, {"MemoryPressure"}),
        ({"disks": disks() + disks(size=99)}, {"DiskPressure"}),
        ({"disks": disks(inodes=49)}, {"DiskPressure"}),
        ({"disks": disks(inodes=0, all_inodes=0)}, set()),
        ({"pids": 0.049, "disks": disks(size=0)}, {"PIDPressure", "DiskPressure"}),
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
    memory, pids, [disk] = pressure.measure([tmp_path, tmp_path / "missing"])
    assert memory > 0 and 0 <= pids <= 1 and 0 < disk.percent_used <= 100


@pytest.mark.parametrize(("text", "mebibytes"), [("1Gi", 1024), ("0", 0), ("-1", 100), ("lots", 100)])
def test_the_memory_threshold_can_be_set(text, mebibytes):
    node = api.Node(metadata=api.ObjectMeta(annotations={pressure.THRESHOLD_ANNOTATION: text}))
    assert pressure.memory_threshold(node) == mebibytes << 20


@pytest.mark.parametrize(
    ("pods", "first"),
    [
        # Each is a pod's use, request and priority.
        ([(900, 1000, 0), (11, 10, 5)], 1),
        ([(900, 0, 5), (11, 10, 0)], 1),
        ([(900, 850, 0), (100, 0, 0)], 1),
        ([(10, 100, 0), (90, 100, 0)], 1),
        ([], None),
    ],
)
@pytest.mark.parametrize("resource", ["memory", BYTES])
def test_the_order_of_eviction(pods, first, resource):
    candidates = [
        eviction.Candidate(pod("p", asking(**{resource: str(request)}), priority=priority), used)
        for used, request, priority in pods
    ]
    victim = eviction.victim(candidates, resource)
    assert (victim and candidates.index(victim)) == first


def test_a_node_short_of_memory_evicts_one_pod_at_a_time_and_refuses_more(plane, client, tmp_path):
    def holder(mebibytes, **fields):
        return python(
            f"import os, time; held = b'x' * ({mebibytes} << 20); print(os.getpid()); time.sleep(300)",
            **fields,
        )

    def set_threshold(amount):
        stored = client.get("node", node.name)
        stored.metadata.annotations[pressure.THRESHOLD_ANNOTATION] = amount
        stored.metadata.resource_version = ""
        client.update(stored)

    def is_short():
        return "MemoryPressure" in pressures(client.get("node", node.name))

    with Node(plane, client, tmp_path) as node:
        critical = node.run(holder(60), priorityClassName="system-node-critical")
        within = node.run(holder(60, resources={"requests": {"memory": "200Mi"}}))
        small, big = node.run(holder(1)), node.run(holder(40))
        pids = {name: node.pid(name) for name in (critical, within, small, big)}
        # More than any machine has.
        set_threshold("1Pi")
        changes = client.watch("pods", version=client.list("pods").version, timeout=60)
        node.start("--pressure-checks")
        story = {}
        for change in changes:
            if objects.condition(change.object, "DisruptionTarget"):
                story[change.object.metadata.name] = change.object.status
                assert sum(status.phase == "Running" for status in story.values()) <= 1
                if within in story and story[within].phase != "Running":
                    break
        assert [*story] == [big, small, within]
        assert {(status.phase, status.reason) for status in story.values()} == {("Failed", "Evicted")}
        assert story[big].message.startswith("The node was low on resource: memory. Threshold quantity: 1Pi")
        assert [name for name, pid in pids.items() if is_alive(pid)] == [critical]
        eventually(lambda: is_short() and "Evicted" in node.events(big))

        refused = node.phase(node.run(holder(1)), "Failed").status
        assert (refused.reason, "MemoryPressure" in refused.message) == ("Evicted", True)
        set_threshold("0")
        eventually(lambda: not is_short())
