"""The README's example, and other Services, on a whole cluster."""

import http.client
import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from berth import Client
from berth.conventions import services
from berth.machinery import objects
from tests.agent.network.builders import endpoint_slice, service
from tests.manifests import names, pod
from tests.support import Cluster, eventually, require

HELLO = Path(__file__).parents[2] / "examples/hello.yaml"
TO_HELLO = {"selector": {"app": "hello"}, "ports": [{"port": 80, "targetPort": "http"}]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """From `berth up`, so that a supervisor restarts what a test kills."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.berth("up")
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    cluster.berth("apply", "-f", str(HELLO))
    cluster.berth("rollout", "status", "deployment/hello", "--timeout=60s")
    with Client(cluster.connection) as client:
        yield client


def get(address):
    """The name of the pod that answers."""
    with closing(http.client.HTTPConnection(*address, timeout=20)) as connection:
        connection.request("GET", "/")
        return connection.getresponse().read().decode().split()[2]


def answerers(address):
    with suppress(ConnectionError):
        return {get(address) for _ in range(6)}


def address_of(client, name="hello"):
    return services.addresses(client.get("service", name))[0][1]


def hello_pods(client):
    return [each for each in client.list("pods", label_selector="app=hello") if not objects.is_deleting(each)]


def reaches_all(client, address):
    return eventually(lambda: answerers(address) == set(names(hello_pods(client))))


def test_the_address_that_get_shows_reaches_all_three_pods(cluster, client):
    ip, port = cluster.berth("get", "svc", "hello").stdout.split()[-1].split(":")
    assert len(hello_pods(client)) == 3 and reaches_all(client, (ip, int(port)))
    described = cluster.berth("describe", "svc", "hello").stdout
    for each in hello_pods(client):
        assert f"127.0.0.1:{each.status.free_ports[0].port} ({each.metadata.name})" in described


def test_a_rolling_update_under_steady_requests_drops_none(cluster, client):
    address, old, done = address_of(client), set(names(hello_pods(client))), threading.Event()
    reaches_all(client, address)

    def keep_asking():
        heard = set()
        while not done.wait(0.01):
            heard.add(get(address))
        return heard

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking) for _ in range(3)]
        try:
            cluster.berth("rollout", "restart", "deployment/hello")
            cluster.berth("rollout", "status", "deployment/hello", "--timeout=60s")
            eventually(lambda: old.isdisjoint(names(client.list("pods"))))
        finally:
            done.set()
    assert set().union(*(each.result() for each in askers)) == old | set(names(hello_pods(client)))


def test_a_node_port_and_the_services_own_port(client):
    client.apply(
        [
            service(
                "outer",
                type="NodePort",
                selector={"app": "hello"},
                ports=[{"port": 11080, "targetPort": 8080}],
            )
        ]
    )
    spec = client.get("service", "outer").spec
    assert reaches_all(client, ("127.0.0.1", spec.ports[0].node_port))
    assert reaches_all(client, (spec.cluster_ip, 11080))


def test_a_failed_connect_goes_to_the_next_of_a_users_own_endpoints(client):
    alive = hello_pods(client)[0]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ports = deaf.getsockname()[1], alive.status.free_ports[0].port
        client.apply([*(endpoint_slice("own", each) for each in ports), service("own", selector=None)])
        address = address_of(client, "own")
        eventually(lambda: answerers(address))
        assert {get(address) for _ in range(6)} == {alive.metadata.name}


def test_a_port_that_another_program_holds_is_reported_and_tried_again(client):
    with socket.create_server(("127.0.0.1", 30085)):
        ports = [{"port": 80, "targetPort": "http", "nodePort": 30085}]
        client.apply([service("blocked", type="NodePort", **TO_HELLO | {"ports": ports})])
        (event,) = eventually(lambda: client.list("events", field_selector="involvedObject.name=blocked"))
        assert event.reason == "FailedToListen" and "127.0.0.1:30085: Address already in use" in event.message
    assert reaches_all(client, ("127.0.0.1", 30085))


def test_a_pod_finds_services_by_its_variables_and_local_ones_stay_on_its_node(client):
    script = (
        "import http.client as h, sys\n"
        "for _ in range(3):\n"
        "    c = h.HTTPConnection(sys.argv[1]); c.request('GET', '/'); print(c.getresponse().read().decode())"
    )
    client.apply([service("near", internalTrafficPolicy="Local", **TO_HELLO)])
    reaches_all(client, address_of(client, "near"))
    node = hello_pods(client)[0].spec.node_name
    command = ["python3", "-c", script, "$(NEAR_SERVICE_HOST):$(NEAR_SERVICE_PORT)"]
    spec = {"runtimeClassName": "process", "restartPolicy": "Never", "nodeName": node}
    echo = [{"name": "app", "command": ["echo", "$(NEAR_PORT)"]}]
    client.apply(
        [
            pod("caller", containers=[{"name": "app", "command": command}], **spec),
            pod("unlinked", containers=echo, enableServiceLinks=False, **spec),
        ]
    )
    eventually(lambda: all(objects.is_finished(client.get("pod", each)) for each in ("caller", "unlinked")))
    assert b"".join(client.logs("caller")).decode().count(f" on {node}\n") == 3
    assert b"".join(client.logs("unlinked")) == b"$(NEAR_PORT)\n"


def test_services_and_free_ports_outlast_each_agent(cluster, client):
    def ports():
        return {each.metadata.name: each.status.free_ports[0].port for each in hello_pods(client)}

    address, before = address_of(client), ports()
    processes = json.loads(cluster.berth("status", "-o", "json").stdout)["processes"]
    for agent in (each for each in processes if each["role"] == "agent"):
        os.kill(agent["pid"], signal.SIGKILL)
        assert reaches_all(client, address)
    assert ports() == before and len(set(before.values())) == 3


def test_source_ranges_say_who_may_use_a_load_balancers_node_port(client):
    def reaches(source):
        with suppress(OSError), socket.create_connection(door, 20, (source, 0)) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.recv(4) == b"HTTP"

    manifest = service("guarded", type="LoadBalancer", loadBalancerSourceRanges=["127.0.1.0/24"], **TO_HELLO)
    door = "127.0.0.1", client.apply(manifest)[0].object.spec.ports[0].node_port
    eventually(lambda: reaches("127.0.1.7"))
    assert not reaches("127.0.2.7")
    assert get(address_of(client, "guarded"))

    del manifest["spec"]["loadBalancerSourceRanges"]
    manifest["metadata"]["annotations"] = {services.SOURCE_RANGES: "192.0.2.0/24, 127.0.2.0/24"}
    client.apply(manifest)
    eventually(lambda: reaches("127.0.2.7"))
    assert not reaches("127.0.1.7")


def test_a_process_pod_reaches_a_service_by_name_even_one_that_is_made_later(client):
    require("bwrap")
    script = (
        "import sys, urllib.request as r; print(r.urlopen(f'http://{sys.argv[1]}:11081').read().decode())"
    )

    def answer(name):
        outputs = client.exec(hello_pods(client)[0].metadata.name, ["python3", "-c", script, name])
        return b"".join(each.stdout for each in outputs)

    client.apply([service("later", **TO_HELLO | {"ports": [{"port": 11081, "targetPort": "http"}]})])
    for name in ("later", "later.default", "later.default.svc.cluster.local"):
        eventually(lambda at=name: answer(at).startswith(b"hello from"))
    client.delete("service", "later")
    eventually(lambda: not answer("later"))


def test_a_pod_that_listens_on_the_services_own_number_is_reached_by_it_too(client):
    with socket.create_server(("127.0.0.1", 0)) as backend:
        port = backend.getsockname()[1]
        client.apply([endpoint_slice("same", port), service("same", selector=None, ports=[{"port": port}])])

        def connects():
            with socket.socket() as caller:
                return caller.connect_ex((address_of(client, "same").ip, port)) == 0

        eventually(connects)
