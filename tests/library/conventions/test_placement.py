import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api
from berth.conventions import placement
from berth.conventions.placement import HostPort


def quantities(**amounts):
    return {name: {"string": text} for name, text in amounts.items()}


def asking(sidecar=False, **amounts):
    return {"resources": {"requests": quantities(**amounts)}, "restart_policy": "Always" if sidecar else None}


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=4),
    st.lists(st.integers(0, 9), min_size=1, max_size=3),
)
def test_a_pod_requests_its_busiest_moment(inits, mains):
    def sidecars(started):
        return sum(cpu for cpu, sidecar in started if sidecar)

    moments = [cpu + sidecars(inits[:index]) for index, (cpu, _) in enumerate(inits)]
    spec = api.PodSpec(
        init_containers=[asking(sidecar, cpu=f"{cpu}m") for cpu, sidecar in inits],
        containers=[asking(cpu=f"{cpu}m") for cpu in mains],
    )
    assert placement.requests(spec) == {"cpu": max([*moments, sidecars(inits) + sum(mains)])}


def test_pod_level_requests_replace_the_sum_and_overhead_adds():
    spec = api.PodSpec(
        containers=[asking(cpu="1", memory="1Ki")],
        resources={"requests": quantities(cpu="2")},
        overhead=quantities(cpu="100m", disk="1"),
    )
    assert placement.requests(spec) == {"cpu": 2100, "memory": 1024, "disk": 1}


def test_an_assumed_amount_stands_in_for_absent_but_not_for_zero():
    spec = api.PodSpec(containers=[asking(), asking(cpu="0"), asking(cpu="5m")])
    assert placement.requests(spec, {"cpu": 100}) == {"cpu": 105}


def test_overhead_raises_only_limits_that_exist():
    limited = {"resources": {"limits": quantities(cpu="1")}}
    spec = api.PodSpec(containers=[limited], overhead=quantities(cpu="100m", memory="1Mi"))
    assert placement.limits(spec) == {"cpu": 1100}


def test_only_containers_that_keep_running_hold_host_ports():
    spec = api.PodSpec(
        init_containers=[
            {"ports": [{"host_port": 1}]},
            {"restart_policy": "Always", "ports": [{"host_port": 2}]},
        ],
        containers=[
            {"ports": [{"container_port": 3}, {"host_port": 4, "protocol": "UDP", "host_ip": "::1"}]}
        ],
    )
    assert placement.host_ports(spec) == (("TCP", 2, "0.0.0.0"), ("UDP", 4, "::1"))


@pytest.mark.parametrize(
    ("other", "clashes"),
    [
        (HostPort("TCP", 80, "10.0.0.1"), True),
        (HostPort("TCP", 80, "0.0.0.0"), True),
        (HostPort("TCP", 80, "10.0.0.2"), False),
        (HostPort("UDP", 80, "10.0.0.1"), False),
        (HostPort("TCP", 81, "0.0.0.0"), False),
    ],
)
def test_host_ports_clash_both_ways(other, clashes):
    port = HostPort("TCP", 80, "10.0.0.1")
    assert port.clashes(other) is other.clashes(port) is clashes


@pytest.mark.parametrize(
    ("toleration", "tolerates"),
    [
        ({"key": "gpu", "value": "a100"}, True),
        ({"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}, True),
        ({"operator": "Exists"}, True),
        ({"key": "gpu"}, False),
        ({"key": "ssd", "operator": "Exists"}, False),
        ({"operator": "Exists", "effect": "NoExecute"}, False),
    ],
)
def test_tolerations(toleration, tolerates):
    taint = api.Taint(key="gpu", value="a100", effect="NoSchedule")
    assert placement.tolerates([api.Toleration(**toleration)], taint) is tolerates


def requiring(*terms):
    required = {"node_selector_terms": terms}
    return {"affinity": {"node_affinity": {"required_during_scheduling_ignored_during_execution": required}}}


IN_ZONE = {"match_expressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
ELSEWHERE = {"match_fields": [{"key": "metadata.name", "operator": "NotIn", "values": ["node-1"]}]}


@pytest.mark.parametrize(
    ("spec", "matches"),
    [
        ({}, True),
        ({"node_selector": {"zone": "a"}}, True),
        ({"node_selector": {"disk": ""}}, False),
        (requiring(ELSEWHERE, IN_ZONE), True),
        (requiring(ELSEWHERE | IN_ZONE), False),
        (requiring(IN_ZONE) | {"node_selector": {"zone": "b"}}, False),
        (requiring({}), False),
        (requiring(), False),
    ],
)
def test_node_selector_and_required_affinity(spec, matches):
    assert placement.matches_node(api.PodSpec(**spec), "node-1", {"zone": "a"}) is matches


@pytest.mark.parametrize(
    ("handlers", "process", "image"),
    [
        ([], True, True),
        (["process"], True, False),
        (["simulated"], False, True),
        (["process", ""], True, True),
    ],
)
def test_a_node_takes_only_pods_that_its_runtimes_can_run(handlers, process, image):
    declared = placement.runtimes(
        api.Node(status={"runtime_handlers": [{"name": name} for name in handlers]})
    )
    assert placement.can_run(declared, api.PodSpec(runtime_class_name="process")) is process
    assert placement.can_run(declared, api.PodSpec()) is image
