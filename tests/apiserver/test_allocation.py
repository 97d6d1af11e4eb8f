"""Cluster IPs and ports, on two real API servers."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import pytest

from berth import Client, api
from berth.conventions import services
from berth.errors import Forbidden, Invalid
from berth_apiserver import rules
from berth_apiserver.writes.allocate import allocate, check_share
from tests.agent.network.builders import endpoint_slice, service
from tests.manifests import message, pod
from tests.support import ControlPlane


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2) as plane:
        yield plane


@pytest.fixture
def apply(client, namespace):
    def apply(name="web", **spec):
        client.apply([service(name, namespace, **spec)])
        return client.get("service", name, namespace=namespace)

    return apply


def on_both_servers(plane, work):
    def run(index):
        with Client(plane.connection.to_each_server()[index % 2]) as client:
            return work(client, index)

    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(run, range(4))]


def test_nothing_is_given_twice_by_two_servers(plane, client, namespace):
    def create(client, index):
        made = [message(service(f"s-{index}-{n}", namespace, type="NodePort")) for n in range(40)]
        assert not any(each.error for each in client.create_many(made))

    on_both_servers(plane, create)
    held = [each for found in client.list("services", namespace) for each in services.allocations(found)]
    assert len(held) == len(set(held)) == 3 * 160


def test_of_those_who_race_for_one_port_one_wins(plane, namespace):
    def create(client, index):
        wanted = ([{"port": 80, "nodePort": 30010 + n}] for n in range(10))
        made = [service(f"s-{index}-{n}", namespace, type="NodePort", ports=p) for n, p in enumerate(wanted)]
        return [not each.error for each in client.create_many([*map(message, made)])]

    assert [*map(sum, zip(*on_both_servers(plane, create), strict=True))] == [1] * 10


def test_applies_and_updates_keep_what_was_given(client, apply):
    spec = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    first = apply(**spec)
    assert ip_address(first.spec.cluster_ip) in services.CLUSTER_IPS and len(services.allocations(first)) == 4
    assert apply(**spec) == first
    bare = message(service("web", first.metadata.namespace, **spec, ports=[{"port": 81}]))
    assert services.allocations(client.update(bare)) == services.allocations(first)


def test_a_change_of_type_takes_and_frees(apply):
    ip = apply().spec.cluster_ip
    wider = apply(type="NodePort").spec
    assert wider.cluster_ip == ip and wider.ports[0].node_port in services.NODE_PORTS
    assert services.allocations(apply(type="ExternalName", externalName="db.example.com")) == set()
    apply("heir", type="NodePort", clusterIP=ip, ports=[{"port": 1, "nodePort": wider.ports[0].node_port}])
    assert apply().spec.cluster_ip not in ("", ip)


def test_a_choice_is_refused_until_its_holder_is_deleted(plane, client, namespace, apply):
    apply("first", clusterIP="10.96.0.10")
    plane.restart("apiserver-1")
    plane.restart("apiserver-2")
    for same in ("10.96.0.10", "127.96.0.10"):
        with pytest.raises(Invalid, match=r"spec.clusterIP: provided IP is already allocated.*/first"):
            apply(clusterIP=same)
    client.delete("service", "first", namespace=namespace)
    assert services.addresses(apply(clusterIP="10.96.0.10"))[0][1].ip == "127.96.0.10"


def test_one_apply_with_a_clash_writes_nothing_and_one_that_hands_a_port_over_works(client, namespace):
    def with_port(name, number):
        return service(name, namespace, type="NodePort", ports=[{"port": 80, "nodePort": number}])

    with pytest.raises(Invalid, match="already allocated"):
        client.apply([with_port("a", 30001), with_port("b", 30001)])
    assert not client.list("services", namespace)
    client.apply([with_port("a", 30001)])
    client.apply([with_port("a", 30002), with_port("b", 30001)])
    assert [each.spec.ports[0].node_port for each in client.list("services", namespace)] == [30002, 30001]


def test_what_gets_no_address_or_shares_one(apply):
    assert services.allocations(apply("headless", clusterIP="None")) == set()
    assert not apply("lb", type="LoadBalancer", allocateLoadBalancerNodePorts=False).spec.ports[0].node_port
    both = [{"name": each.lower(), "port": 53, "protocol": each} for each in ("TCP", "UDP")]
    tcp, udp = apply("dns", type="NodePort", ports=both).spec.ports
    assert tcp.node_port == udp.node_port and tcp.proxy_port and not udp.proxy_port


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"clusterIP": "192.0.2.1"}, "not in the valid range"),
        ({"clusterIP": "127.0.0.1"}, "not in the valid range"),
        ({"ipFamilies": ["IPv6"]}, "spec.ipFamilies"),
        ({"ipFamilyPolicy": "RequireDualStack"}, "spec.ipFamilyPolicy"),
        ({"ports": [{"port": 80, "proxyPort": 80}]}, "proxyPort"),
    ],
)
def test_refusals(apply, spec, fault):
    with pytest.raises(Invalid, match=fault):
        apply(**spec)


def test_the_last_node_port_is_found_and_then_there_is_none():
    def take(free):
        made = message(service(type="NodePort"))
        rules.prepare_create(made, list)
        allocate(
            made,
            None,
            lambda x: ("a", "b") if x in range(30000, 32768) and x != free else None,
            "",
            services.CLUSTER_IPS,
        )
        return made.spec.ports[0].node_port

    assert [take(30000), take(32767)] == [30000, 32767]
    with pytest.raises(Invalid, match="every node port is taken"):
        take(None)


@pytest.mark.parametrize("ports", [services.NODE_PORTS, services.PROXY_PORTS])
@pytest.mark.parametrize(
    ("taken", "own", "is_refused"), [(0.89, 2000, False), (0.91, 21, True), (1, 20, False)]
)
def test_the_last_ports_are_kept_for_namespaces_that_hold_few(ports, taken, own, is_refused):
    holders = {
        port: ("shop" if port in ports[:own] else "b", "s") for port in ports[: int(len(ports) * taken)]
    }
    with pytest.raises(Forbidden, match=f"would hold {own} ") if is_refused else contextlib.nullcontext():
        check_share("shop", ["127.96.0.1", ports[0]], holders)


def test_one_namespace_cannot_take_every_node_port(client, namespace):
    ports = [{"name": f"p{number}", "port": number} for number in range(1, 101)]
    many = [service(f"many-{number}", namespace, type="NodePort", ports=ports) for number in range(26)]
    with pytest.raises(Forbidden, match=r"would hold 2,\d00 node ports"):
        client.apply(many)


def test_a_loopback_endpoint_needs_its_node():
    rules.prepare_create(message(endpoint_slice("db", 5432)), list)
    with pytest.raises(Invalid, match="needs a nodeName"):
        rules.prepare_create(message(endpoint_slice("db", 5432, {"addresses": ["127.0.0.1"]})), list)


@pytest.mark.parametrize(
    ("names", "runtime", "fault"),
    [
        ("http", None, "only for pods with runtimeClassName: process"),
        ("htp", "process", "exactly one"),
        ("http,", "process", "exactly one"),
        ("http,http", "process", "twice"),
        ("dns", "process", "must be TCP"),
    ],
)
def test_free_ports_must_be_declared_tcp_ports_of_a_process_pod(names, runtime, fault):
    ports = [{"name": "http", "containerPort": 80}, {"name": "dns", "containerPort": 53, "protocol": "UDP"}]
    containers = [{"name": "app", "image": "app:1", "command": ["true"], "ports": ports}]
    made: api.Pod = message(pod("p", runtimeClassName=runtime, containers=containers))
    made.metadata.annotations[services.FREE_PORTS] = names
    with pytest.raises(Invalid, match=fault):
        rules.prepare_create(made, list)
