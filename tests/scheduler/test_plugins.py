import pytest

from berth_scheduler.plugins import BalancedAllocation, LeastAllocated
from tests.scheduler.builders import (
    container,
    node,
    pod,
    port,
    profile_of,
    reasons,
    requiring,
    scheduler_of,
    taint,
    term,
    totals,
)

GPU = "example.com/gpu"


def verdict(candidate, the_node, *residents):
    """The reasons that the node gives, having checked that the totals agree with them."""
    scheduler = scheduler_of(the_node, *residents)
    found = reasons(scheduler, candidate).get("n", set())
    assert ("n" in totals(scheduler, candidate)) == (not found)
    return found


def resident(name="r", **fields):
    return pod(name, node_name="n", **fields)


@pytest.mark.parametrize(
    ("candidate", "the_node", "residents", "expected"),
    [
        (pod(cpu=4, memory="8Gi"), node("n"), [], set()),
        (pod(cpu="4001m"), node("n"), [], {"Insufficient cpu"}),
        (pod(cpu=5, memory="9Gi"), node("n"), [], {"Insufficient cpu", "Insufficient memory"}),
        (pod(cpu=2), node("n"), [resident(cpu=3)], {"Insufficient cpu"}),
        (pod(cpu=2), node("n"), [resident(cpu=3, phase="Succeeded")], set()),
        (pod(cpu=2), node("n"), [resident(cpu=3, phase="Failed")], set()),
        (pod(), node("n", pods=1), [resident()], {"Too many pods"}),
        (pod(cpu=0, memory="1Gi"), node("n"), [resident(cpu=9)], set()),
        (pod(extended={GPU: 1}), node("n"), [], {f"Insufficient {GPU}"}),
        (pod(extended={GPU: 1}), node("n", extended={GPU: 2}), [resident(extended={GPU: 1})], set()),
        (pod(cpu=1, init_containers=[container(cpu=5)]), node("n"), [], {"Insufficient cpu"}),
        (pod(cpu=3, init_containers=[container(cpu=3)]), node("n"), [], set()),
        (pod(cpu=4, overhead={"cpu": {"string": "1m"}}), node("n"), [], {"Insufficient cpu"}),
        (pod(memory=2**62), node("n", memory=2**62 + 1), [resident(memory=1)], set()),
        (pod(memory=2**62), node("n", memory=2**62 + 1), [resident(memory=2)], {"Insufficient memory"}),
        (pod(containers=[container(memory="7Ei")] * 3), node("n", memory="7Ei"), [], {"Insufficient memory"}),
        (pod(memory=1), node("n"), [resident(n, memory="7Ei") for n in "abc"], {"Insufficient memory"}),
    ],
)
def test_resources(candidate, the_node, residents, expected):
    assert verdict(candidate, the_node, *residents) == expected


@pytest.mark.parametrize(
    ("wanted", "held", "fits"),
    [
        (port(80), port(80), False),
        (port(80), port(81), True),
        (port(80), port(80, "UDP"), True),
        (port(0), port(0), True),
        (port(80, ip="10.0.0.1"), port(80, ip="10.0.0.2"), True),
        (port(80, ip="10.0.0.1"), port(80, ip="10.0.0.1"), False),
        (port(80, ip="10.0.0.1"), port(80), False),
        (port(80, ip="0.0.0.0"), port(80, ip="10.0.0.1"), False),
    ],
)
def test_host_ports(wanted, held, fits):
    expected = set() if fits else {"node(s) didn't have free ports for the requested pod ports"}
    assert verdict(pod(ports=[wanted]), node("n"), resident(ports=[held])) == expected


@pytest.mark.parametrize(
    ("selector", "terms", "fits"),
    [
        ({"zone": "a"}, None, True),
        ({"zone": "b"}, None, False),
        ({"zone": "a", "disk": "ssd"}, None, False),
        ({"disk": ""}, None, False),
        ({}, [term("zone In a b")], True),
        ({}, [term("zone NotIn a")], False),
        ({}, [term("disk NotIn ssd")], True),
        ({}, [term("zone Exists", "disk DoesNotExist")], True),
        ({}, [term("zone Exists", "disk Exists")], False),
        ({}, [term("cores Gt 7", "cores Lt 9")], True),
        ({}, [term("cores Gt 8")], False),
        ({}, [term("zone Lt 8")], False),
        ({}, [term("zone In b"), term("cores In 8")], True),
        ({"zone": "b"}, [term("cores In 8")], False),
        ({}, [term()], False),
        ({}, [], False),
        ({}, [term(fields=["metadata.name In n"])], True),
        ({}, [term(fields=["metadata.name NotIn n"])], False),
        ({}, [term("zone In b", fields=["metadata.name In n"])], False),
        ({}, [term(fields=["metadata.name In other"]), term("zone In a")], True),
    ],
)
def test_node_selector_and_affinity(selector, terms, fits):
    candidate = pod(node_selector=selector, affinity=None if terms is None else requiring(*terms))
    expected = set() if fits else {"node(s) didn't match Pod's node affinity/selector"}
    assert verdict(candidate, node("n", labels={"zone": "a", "cores": "8"})) == expected


@pytest.mark.parametrize(
    ("taints", "tolerations", "fits"),
    [
        ([taint("a")], [], False),
        ([taint("a", effect="NoExecute")], [], False),
        ([taint("a", effect="PreferNoSchedule")], [], True),
        ([taint("a", "1")], [{"key": "a", "value": "1"}], True),
        ([taint("a", "1")], [{"key": "a", "value": "2"}], False),
        ([taint("a", "1")], [{"key": "a", "operator": "Exists"}], True),
        ([taint("a")], [{"key": "a", "effect": "NoExecute"}], False),
        ([taint("a"), taint("b")], [{"key": "a"}], False),
        ([taint("a"), taint("b")], [{"operator": "Exists"}], True),
    ],
)
def test_taints(taints, tolerations, fits):
    expected = set() if fits else {"node(s) had untolerated taint(s)"}
    assert verdict(pod(tolerations=tolerations), node("n", taints=taints)) == expected


@pytest.mark.parametrize(
    ("candidate", "the_node", "expected"),
    [
        (pod(), node("n", unschedulable=True), {"node(s) were unschedulable"}),
        (
            pod(tolerations=[{"key": "node.kubernetes.io/unschedulable"}]),
            node("n", unschedulable=True),
            set(),
        ),
        (pod(node_name="n"), node("n"), set()),
        (pod(node_name="other"), node("n"), {"node(s) didn't match the requested node name"}),
        (pod(), node("n", runtimes=["process", "simulated"]), set()),
        (pod(), node("n", runtimes=["process"]), {"node(s) had no runtime for the pod"}),
        (pod(runtime_class_name="process"), node("n"), set()),
        (
            pod(runtime_class_name="process"),
            node("n", runtimes=["simulated"]),
            {"node(s) had no runtime for the pod"},
        ),
    ],
)
def test_cordons_names_and_runtimes(candidate, the_node, expected):
    assert verdict(candidate, the_node) == expected


@pytest.mark.parametrize(
    ("candidate", "the_node", "residents", "least", "balanced"),
    [
        (pod(cpu=1, memory="2Gi"), node("n"), [], 75, 100),
        (pod(cpu=3, memory="2Gi"), node("n"), [], 50, 75),
        (pod(cpu=1, memory="1Gi"), node("n"), [resident(cpu=1, memory="1Gi")], 62, 87),
        # With no request, a container is presumed to use 100m and 200Mi, but an explicit 0 stays 0.
        (pod(), node("n", cpu=1, memory="1000Mi"), [resident()], 70, 0),
        (pod(cpu=0, memory=0), node("n", cpu=1, memory="1000Mi"), [], 100, 0),
        (pod(memory="4Gi"), node("n"), [resident(cpu=9, memory=0)], 25, 75),
        (pod(cpu=1), node("n", memory=None), [], 75, 100),
        (pod(cpu=1), node("n", cpu=None, memory=None), [], 0, 100),
        (pod(cpu=1, memory="1Ei"), node("n", memory="4Ei"), [], 75, 100),
    ],
)
def test_scores(candidate, the_node, residents, least, balanced):
    def total(weights):
        return totals(scheduler_of(the_node, *residents, profile=profile_of(weights=weights)), candidate)["n"]

    assert total({LeastAllocated(): 1}) == least
    assert total({BalancedAllocation(): 1}) == balanced
    assert total({LeastAllocated(): 2, BalancedAllocation(): 3}) == 2 * least + 3 * balanced
