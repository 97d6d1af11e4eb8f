"""The proxy's decisions."""

import os
import socket
from ipaddress import IPv4Interface
from itertools import islice

import pytest

from berth import api
from berth.client.watching import Change
from berth.conventions import services
from berth.conventions.services import Address
from berth_agent.network import bridges, variables
from berth_agent.network.balancer import Balancer
from berth_agent.network.catalog import Catalog
from berth_agent.network.port_allocator import PortAllocator
from berth_agent.network.routes import LocalNode, Route, source_ranges
from berth_agent.network.table import Table
from tests.agent.network.builders import endpoint_slice, service
from tests.manifests import message

LAPTOP = LocalNode("cluster", "node-1", "127.0.0.1", "127.0.0.1")
SERVER = LocalNode("cluster", "node-1", "192.0.2.1", "192.0.2.1")
ADDRESS, BRIDGE = Address("127.96.0.5", 20080), Address("10.88.0.1", 20080)
A, B, C = (Address(f"10.1.0.{n}", 8080) for n in (1, 2, 3))


def at(address, node="node-1", **conditions):
    return {"addresses": [address.ip], "nodeName": node, "conditions": conditions}


def routes(site, *endpoints, target=8080, labels=None, shared=(), **spec):
    ports = [{"port": 80, "proxyPort": 20080, "nodePort": 30080, "protocol": "TCP"}]
    table, found = Table(site, catalog := Catalog()), message(endpoint_slice("web", target, *endpoints))
    found.metadata.labels.update(labels or {})
    for obj in (message(service(clusterIP=ADDRESS.ip, ports=ports, **spec)), found):
        table.stale |= catalog.apply(Change("ADDED", obj))
    found = [pair for pair in table.changes(frozenset([BRIDGE.ip]), frozenset(shared)).items() if pair[1]]
    return {at: each._replace(ready=(*each.ready,), draining=(*each.draining,)) for at, each in found}


def test_a_port_is_served_at_four_addresses():
    assert routes(LAPTOP).keys() == {ADDRESS, BRIDGE, (ADDRESS.ip, 80), ("127.0.0.1", 30080)}


def test_a_number_that_a_process_pod_needs_is_left_to_it():
    assert (ADDRESS.ip, 80) not in routes(LAPTOP, target=80)
    assert (ADDRESS.ip, 80) in routes(LAPTOP, at(A), target=80)
    assert (ADDRESS.ip, 80) in routes(LAPTOP, target=80, shared=[80])


def test_conditions_sort_the_backends():
    ending = {"ready": False, "terminating": True}
    route = routes(LAPTOP, at(A), at(B, **ending, serving=True), at(C, **ending, serving=False))[ADDRESS]
    assert (route.ready, route.draining) == ((A,), (B,))


def test_local_policies():
    endpoints = at(A), at(B, "node-2")
    inside = routes(SERVER, *endpoints, internalTrafficPolicy="Local")
    assert [inside[each].ready for each in (ADDRESS, BRIDGE, (SERVER.ip, 30080))] == [(A,), (A,), (A, B)]
    outside = routes(SERVER, *endpoints, externalTrafficPolicy="Local")
    assert [outside[each].ready for each in (ADDRESS, (SERVER.ip, 30080))] == [(A, B), (A,)]
    shared = routes(LAPTOP, *endpoints, internalTrafficPolicy="Local")
    assert [shared[each].ready for each in (ADDRESS, (LAPTOP.own_ip, 20080))] == [(A, B), (A,)]


def test_another_machines_loopback_and_an_earlier_services_slices_lead_nowhere():
    assert not routes(SERVER, at(Address("127.0.0.1", 0), "node-2"))[ADDRESS].ready
    assert not routes(LAPTOP, labels={services.MANAGED_BY: services.SLICE_CONTROLLER})[ADDRESS].ready


def test_round_robin_goes_on_to_the_others_and_last_to_the_draining():
    balancer = Balancer(Route(api.Service(), "", (A, B), (C,)))
    assert [[*balancer.candidates("me", 0)] for _ in range(3)] == [[A, B, C], [B, A, C], [A, B, C]]


def test_affinity_lasts_until_the_timeout_or_the_backend_fails_or_goes():
    sticky = message(service(sessionAffinityConfig={"clientIP": {"timeoutSeconds": 10}}))
    balancer = Balancer(Route(sticky, "", (A, B, C), ()))

    def first(client, now):
        return next(balancer.candidates(client, now))

    assert [first("x", 0), first("y", 1), first("x", 9), first("x", 18), first("x", 29)] == [A, B, A, A, C]
    failed, second = islice(balancer.candidates("x", 30), 2)
    assert failed == C != second == first("x", 31)
    balancer.route = Route(sticky, "", (C,), (second,))
    assert first("x", 32) == C


def test_variables_are_named_as_in_kubernetes():
    assert variables.of_service(
        "my-web", [(api.ServicePort(name="web-ui", port=80, protocol="TCP"), ADDRESS)]
    ) == {
        "MY_WEB_SERVICE_HOST": "127.96.0.5",
        "MY_WEB_SERVICE_PORT": "20080",
        "MY_WEB_SERVICE_PORT_WEB_UI": "20080",
        "MY_WEB_PORT": "tcp://127.96.0.5:20080",
        "MY_WEB_PORT_80_TCP": "tcp://127.96.0.5:20080",
        "MY_WEB_PORT_80_TCP_PROTO": "tcp",
        "MY_WEB_PORT_80_TCP_PORT": "20080",
        "MY_WEB_PORT_80_TCP_ADDR": "127.96.0.5",
    }


@pytest.mark.parametrize(
    ("pod_ip", "bridge"),
    [
        ("10.88.0.7", "10.88.0.1"),
        ("10.88.0.1", None),
        ("192.0.2.9", None),
        ("127.0.0.2", None),
        ("::1", None),
    ],
)
def test_the_bridge_follows_from_the_pods_address(pod_ip, bridge):
    own = map(IPv4Interface, ("127.0.0.1/8", "10.0.0.2/8", "10.88.0.1/16"))
    assert bridges.bridge_to(pod_ip, own) == bridge


def test_a_free_port_has_one_holder_until_it_is_released_or_abandoned(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        ours, theirs = (PortAllocator(owner, tmp_path / "ports", range(port, port + 1)) for owner in "ab")
        with pytest.raises(OSError, match="is taken"):
            ours.reserve("pod")
    assert ours.reserve("pod") == port
    theirs.release(port, "pod")
    with pytest.raises(OSError, match="is taken"):
        theirs.reserve("pod")
    assert (ours.held(), theirs.held()) == ({"pod": port}, {})
    os.utime(tmp_path / "ports" / str(port), (0, 0), follow_symlinks=False)
    assert theirs.reserve("pod") == port and not ours.renew(port, "pod")
    theirs.release(port, "pod")
    assert ours.renew(port, "pod")


@pytest.mark.parametrize(
    ("field", "annotation", "admitted"),
    [
        ([], " ", ["10.1.2.3", "192.0.2.9", "2001:db8::1"]),
        ([" 010.1.0.7/16 ", "2001:db8::/32"], "192.0.2.0/24", ["10.1.2.3", "2001:db8::1"]),
        ([], "nonsense, 192.0.2.0/24", ["192.0.2.9"]),
        ([], "nonsense", []),
    ],
)
def test_the_clients_that_source_ranges_let_in(field, annotation, admitted):
    guarded = message(service(loadBalancerSourceRanges=field))
    guarded.metadata.annotations[services.SOURCE_RANGES] = annotation
    route = Route(guarded, "group", (), (), sources=source_ranges(guarded))
    assert [*filter(route.admits, ["10.1.2.3", "192.0.2.9", "2001:db8::1"])] == admitted
