"""The filters that look at one node and its pods."""

import pytest

from berth import api
from berth_scheduler.plugins.host_ports import HostPorts
from berth_scheduler.plugins.node_affinity import NamedNodes, NodeAffinity
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.runtimes import Runtimes
from berth_scheduler.plugins.taints import Taints
from berth_scheduler.plugins.unschedulable import Unschedulable
from tests.scheduler.builders import (
    container,
    node,
    pod,
    port,
    reasons,
    requiring,
    scheduler_of,
    taint,
    term,
    totals,
)
from tests.scheduler.probe import objections, passing, potential, table_of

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


def test_a_node_whose_pod_network_is_down_takes_only_pods_that_need_none():
    down = node("n")
    down.status.conditions.add(type="PodNetworkReady", status="False")
    assert verdict(pod(), down) == {"node(s) had a pod network that is not ready"}
    assert verdict(pod(host_network=True), down) == verdict(pod(runtime_class_name="process"), down) == set()


@pytest.mark.parametrize(
    ("plugin", "resource", "ignored"),
    [
        (ResourcesFit([GPU]), GPU, True),
        (ResourcesFit([GPU]), "example.com/fpga", False),
        (ResourcesFit(ignored_groups=["example.com"]), GPU, True),
        (ResourcesFit(ignored_groups=["example"]), GPU, False),
        (ResourcesFit(["cpu"], ["cpu"]), "cpu", False),
        (ResourcesFit(["hugepages-2Mi"]), "hugepages-2Mi", False),
        (ResourcesFit(ignored_groups=["kubernetes.io"]), "kubernetes.io/thing", False),
    ],
)
def test_only_extended_resources_can_be_ignored(plugin, resource, ignored):
    assert passing(plugin, pod(extended={resource: 9}), table_of(node("n"))) == ("n" if ignored else "")


def test_evicting_cannot_cure_a_request_above_allocatable():
    nodes = table_of(node("n", cpu=2), node("small", cpu=1), node("void", cpu=None, pods=0), resident(cpu=1))
    assert potential(ResourcesFit(), pod(cpu=2), "Insufficient cpu", nodes) == "n"
    assert potential(ResourcesFit(), pod(cpu="1m"), "Insufficient cpu", nodes) == "n small"
    assert potential(ResourcesFit(), pod(), "Too many pods", nodes) == "n small void"


def test_evicting_may_free_a_port_but_lifts_no_taint():
    nodes = table_of(node("n", taints=[taint("a")]), resident(ports=[port(80)]))
    for plugin, expected in (HostPorts(), "n"), (Taints(), ""):
        (reason,) = objections(plugin, pod(ports=[port(80)]), nodes)["n"]
        assert potential(plugin, pod(ports=[port(80)]), reason, nodes) == expected


def test_added_affinity_binds_every_pod_and_is_reported_first():
    plugin = NodeAffinity(api.NodeAffinity(**requiring(term("zone In a b"))["node_affinity"]))
    nodes = table_of(*(node(zone, labels={"zone": zone}) for zone in "abc"))
    assert passing(plugin, pod(), nodes) == "a b"
    assert objections(plugin, pod(node_selector={"zone": "a"}), nodes) == {
        "b": {"node(s) didn't match Pod's node affinity/selector": 'needs zone=a, has "b"'},
        "c": {"node(s) didn't match scheduler-enforced node affinity": 'needs zone in (a,b), has "c"'},
    }


def test_taints_can_be_limited_to_some_effects():
    nodes = table_of(node("a", taints=[taint("x")]), node("b", taints=[taint("x", effect="NoExecute")]))
    assert passing(Taints(["NoExecute"]), pod(), nodes) == "a"


@pytest.mark.parametrize(
    ("plugin", "candidate", "expected"),
    [
        (ResourcesFit(), pod(cpu=2), ["needs 2 CPU, 500m free: 1500m short"]),
        (ResourcesFit(), pod(memory="9Gi"), ["needs 9Gi memory, 8Gi free: 1Gi short"]),
        (ResourcesFit(), pod(extended={GPU: 1}), [f"needs 1 {GPU}, has none"]),
        (HostPorts(), pod(ports=[port(80), port(81)]), ["port 80/TCP on 10.0.0.1 is held by default/r"]),
        (Taints(), pod(), ["gpu=true:NoSchedule, old:NoExecute"]),
        (Taints(), pod(tolerations=[{"key": "old"}]), ["gpu=true:NoSchedule"]),
        (
            NodeAffinity(),
            pod(node_selector={"zone": "a", "disk": "ssd"}),
            ["needs disk=ssd, has no such label"],
        ),
        (
            NodeAffinity(),
            pod(affinity=requiring(term("zone In b"), term(fields=["metadata.name In m"]))),
            ['needs zone=b, has "a"; or needs metadata.name=m'],
        ),
        (NodeAffinity(), pod(affinity=requiring(term())), ["has only empty terms, which match no node"]),
        (
            NamedNodes(),
            pod(affinity=requiring(term(fields=["metadata.name In m"]))),
            ["the pod's matchFields allow only m"],
        ),
        (Unschedulable(), pod(), ["cordoned"]),
        (Runtimes(), pod(), ["needs a runtime for containers, has process"]),
    ],
)
def test_particulars(plugin, candidate, expected):
    taints = [
        taint("old", effect="NoExecute"),
        taint("gpu", "true"),
        taint("soft", effect="PreferNoSchedule"),
    ]
    nodes = table_of(
        node("n", labels={"zone": "a"}, taints=taints, unschedulable=True, runtimes=["process"]),
        node("m"),
        resident(cpu="3500m", ports=[port(80, ip="10.0.0.1")]),
    )
    assert list(objections(plugin, candidate, nodes)["n"].values()) == expected


def test_a_full_node_says_how_many_pods_it_holds():
    nodes = table_of(node("n", pods=1), resident())
    assert objections(ResourcesFit(), pod(), nodes) == {"n": {"Too many pods": "holds 1 of at most 1 pods"}}
