from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth_agent.node import nodes
from berth_agent.pod.admit import Allocations, PodRequests, admit, under_pressure
from berth_agent.runtimes.simulated import SimulatedRuntime
from tests.agent.builders import asking, pod

BOTH = ("process", "simulated")


def node(taint=None):
    capacity = {"cpu": "2", "memory": "1Gi", "pods": "2", "example.com/gpu": "1"}
    described = nodes.describe("n", "127.0.0.1", capacity, {"disk": "ssd"}, BOTH)
    if taint:
        described.spec.taints.add(key="broken", effect=taint)
    return described


def spec(*containers, **fields):
    return pod("p", *containers, **{"nodeName": "n", **fields}).spec


def port(**fields):
    return spec({"name": "main", "ports": [{"containerPort": 80, "hostPort": 80, **fields}]})


def affinity(*values):
    terms = [{"matchExpressions": [{"key": "disk", "operator": "In", "values": list(values)}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return spec(affinity={"nodeAffinity": required})


def judge(newcomer, present=(), on=None, runtimes=BOTH):
    allocations = Allocations()
    for index, other in enumerate(present):
        allocations.add(str(index), PodRequests.of(other))
    return admit(
        newcomer,
        PodRequests.of(newcomer),
        on or node(),
        allocations,
        dict.fromkeys(runtimes, SimulatedRuntime(print)),
    )


@pytest.mark.parametrize(
    ("newcomer", "present", "reason"),
    [
        (spec(asking(cpu="2", memory="1Gi")), [], None),
        (spec(asking(cpu="2001m")), [], "OutOfcpu"),
        (spec(asking(cpu="1")), [spec(asking(cpu="1500m"))], "OutOfcpu"),
        (spec(asking(memory="2Gi", cpu="3")), [], "OutOfcpu"),
        (spec(asking(memory="2Gi")), [], "OutOfmemory"),
        (spec(asking(cpu="0")), [spec(asking(cpu="3"))], None),
        (spec(asking(cpu="3")), [spec(), spec()], "OutOfpods"),
        (spec(asking(**{"example.com/gpu": "1"})), [], None),
        (spec(asking(**{"example.com/tpu": "1"})), [], "OutOfexample.com/tpu"),
        (spec(initContainers=[asking(cpu="3")]), [], "OutOfcpu"),
        (port(), [port()], "NodePorts"),
        (port(hostIP="127.0.0.1"), [port()], "NodePorts"),
        (port(hostIP="127.0.0.1"), [port(hostIP="127.0.0.2")], None),
        (port(protocol="UDP"), [port()], None),
        (spec(nodeName="other"), [], "NodeName"),
        (spec(nodeSelector={"disk": "ssd"}), [], None),
        (spec(nodeSelector={"disk": "hdd"}), [], "NodeAffinity"),
        (affinity("ssd", "hdd"), [], None),
        (affinity("hdd"), [], "NodeAffinity"),
    ],
)
def test_a_pod_is_admitted_or_refused_with_the_kubelets_reason(newcomer, present, reason):
    refusal = judge(newcomer, present)
    assert (refusal and refusal.reason) == reason


def test_a_runtimes_objection_is_a_refusal():
    runtimes = {"cri": SimpleNamespace(unsupported_settings=lambda spec: "hostUsers cannot be enforced")}
    refusal = admit(spec(), PodRequests.of(spec()), node(), Allocations(), runtimes)
    assert refusal == ("UnsupportedSetting", "hostUsers cannot be enforced")


def test_a_shortage_gives_its_numbers():
    refusal = judge(spec(asking(cpu="1")), [spec(asking(cpu="1500m"))])
    assert (
        refusal.message
        == "Node didn't have enough resource: cpu, requested: 1000, used: 1500, capacity: 2000"
    )


@pytest.mark.parametrize(
    ("effect", "tolerations", "reason"),
    [
        ("NoExecute", [], "TaintToleration"),
        ("NoExecute", [{"key": "broken", "operator": "Exists"}], None),
        ("NoExecute", [{"operator": "Exists", "effect": "NoSchedule"}], "TaintToleration"),
        ("NoSchedule", [], None),
    ],
)
def test_only_no_execute_taints_count(effect, tolerations, reason):
    refusal = judge(spec(tolerations=tolerations), on=node(taint=effect))
    assert (refusal and refusal.reason) == reason


@pytest.mark.parametrize(
    ("fields", "runtime", "admitted"),
    [
        ({"runtimeClassName": "process"}, "process", True),
        ({"runtimeClassName": "process"}, "simulated", False),
        ({"runtimeClassName": "gvisor"}, "process", False),
        ({}, "process", False),
        ({}, "simulated", True),
        ({}, "cri", True),
        ({"runtimeClassName": "process"}, "cri", False),
    ],
)
def test_a_pod_needs_its_runtime(fields, runtime, admitted):
    assert (judge(spec(**fields), runtimes=[runtime]) is None) == admitted


@pytest.mark.parametrize(
    ("pressures", "qos", "fields", "admitted"),
    [
        ([], "BestEffort", {}, True),
        (["MemoryPressure"], "BestEffort", {}, False),
        (["MemoryPressure"], "Burstable", {}, True),
        (["MemoryPressure"], "BestEffort", {"tolerations": [{"operator": "Exists"}]}, True),
        (["DiskPressure"], "Guaranteed", {"tolerations": [{"operator": "Exists"}]}, False),
        (["MemoryPressure", "PIDPressure"], "Guaranteed", {}, False),
        (["DiskPressure"], "BestEffort", {"priority": 2_000_000_000}, True),
    ],
)
def test_pressure_keeps_pods_out(pressures, qos, fields, admitted):
    newcomer = pod(**fields)
    newcomer.status.qos_class = qos
    assert (under_pressure(newcomer, pressures) is None) == admitted


@given(st.lists(st.integers(0, 5)))
def test_books_hold_exactly_the_pods_not_released(released):
    allocations = Allocations()
    for index in range(4):
        allocations.add(str(index), PodRequests({"cpu": 10**index}, PodRequests.of(port()).ports))
    for index in released:
        allocations.release(str(index))
    left = set(range(4)) - set(released)
    assert allocations.used["cpu"] == sum(10**index for index in left)
    assert allocations.is_taken(*PodRequests.of(port()).ports) == bool(left)
