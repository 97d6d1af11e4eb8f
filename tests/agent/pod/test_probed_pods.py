"""Probes and deadlines, with a real agent and real processes."""

import sys

import pytest

from berth import Client, api
from berth.conventions import node_health
from berth.machinery import objects
from tests.agent.builders import is_alive, shell
from tests.agent.nodes import Node
from tests.support import eventually

IDLE = "echo $$$$; exec sleep 300"
FAST = {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 20}
# Serves from when the file `on` appears until it is gone.
SERVER = """
import concurrent.futures, http.server, os, sys, threading, time
kind, port = sys.argv[1], int(sys.argv[2])
def until(present):
    while os.path.exists("on") != present:
        time.sleep(0.02)
until(True)
if kind == "grpc":
    import grpc
    from grpc_health.v1 import health, health_pb2_grpc
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    until(False)
    server.stop(0)
else:
    with http.server.HTTPServer(("127.0.0.1", port), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        until(False)
        server.shutdown()
time.sleep(300)
"""


@pytest.fixture(scope="module")
def node(plane, tmp_path_factory):
    with (
        Client(plane.connection) as client,
        Node(plane, client, tmp_path_factory.mktemp("n"), "--simulate") as node,
    ):
        yield node


def is_ready(pod):
    return objects.ready_since(pod) is not None


def is_unready(pod):
    return pod.status.phase == "Running" and not is_ready(pod)


def exists(file, **timing):
    return {"exec": {"command": ["test", "-e", file]}, **FAST, **timing}


def test_a_readiness_probe_of_each_kind_gates_ready(node, unused_tcp_port_factory):
    names = []
    for kind in ("exec", "httpGet", "tcpSocket", "grpc"):
        port = unused_tcp_port_factory()
        action = {
            "exec": {"command": ["test", "-e", "on"]},
            "httpGet": {"port": "web", "path": "/on"},
            "tcpSocket": {"port": "web"},
            "grpc": {"port": port},
        }[kind]
        container = {
            "name": "main",
            "command": [sys.executable, "-c", SERVER, kind, str(port)],
            "ports": [{"name": "web", "containerPort": port}],
            "readinessProbe": {kind: action, **FAST},
        }
        names.append(node.run(container))
    for name in names:
        eventually(lambda name=name: "Unhealthy" in node.events(name))
        node.until(name, is_unready)
        (node.files(name) / "work" / "on").touch()
    for name in names:
        node.until(name, is_ready)
        (node.files(name) / "work" / "on").unlink()
    for name in names:
        assert node.until(name, is_unready).status.container_statuses[0].restart_count == 0


def test_liveness_waits_for_startup_and_then_restarts_a_container_that_hangs(node):
    script = "trap '' TERM; rm -f up; echo $$$$; sleep 300"
    startup, liveness = exists("up", failureThreshold=100), exists("absent", terminationGracePeriodSeconds=1)
    name = node.run(shell(script, startupProbe=startup, livenessProbe=liveness))
    pid = node.pid(name)
    eventually(lambda: "Unhealthy" in node.events(name))
    entry = node.container(name, lambda entry: entry.state.HasField("running"))
    assert (entry.started, entry.ready, is_alive(pid)) == (False, False, True)
    (node.files(name) / "work" / "up").touch()
    entry = node.container(name, lambda entry: entry.restart_count == 1 and entry.state.HasField("running"))
    assert (entry.last_state.terminated.exit_code, entry.started) == (137, False)
    assert "Killing" in node.events(name)


def test_a_failed_startup_probe_fails_a_pod_that_never_restarts(node):
    name = node.run(shell(IDLE, startupProbe=exists("absent")), restartPolicy="Never")
    assert node.phase(name, "Failed").status.container_statuses[0].state.terminated.exit_code == 143


def test_a_pod_past_its_deadline_gets_its_grace_period_and_fails(node, client):
    name = node.run(
        shell("trap 'echo bye; exit 0' TERM; echo $$$$; sleep 300 & wait"), activeDeadlineSeconds=300
    )
    node.pid(name)
    pod = client.get("pod", name)
    pod.spec.active_deadline_seconds = 2
    client.update(pod)
    status = node.phase(name, "Failed").status
    end = status.container_statuses[0].state.terminated
    assert (status.reason, end.exit_code) == ("DeadlineExceeded", 0)
    assert end.finished_at.seconds >= status.start_time.seconds + 2


def test_a_simulated_pod_is_ready_after_its_delay_or_as_annotated_and_runs_no_probe(node, client, tmp_path):
    probe = {"exec": {"command": ["touch", f"{tmp_path}/ran"]}, "initialDelaySeconds": 1}
    name = node.add({"name": "main", "image": "example", "readinessProbe": probe, "livenessProbe": probe})
    pod = node.until(name, is_ready)
    assert objects.ready_since(pod) > pod.status.container_statuses[0].state.running.started_at.seconds
    for value, check in (("false", is_unready), ("true", is_ready)):
        pod.metadata.annotations["berth.dev/simulated-ready"] = value
        client.update(pod)
        pod = node.until(name, check)
    assert not (tmp_path / "ran").exists()


def test_a_returning_agent_keeps_readiness_mends_lost_pods_and_stops_deleted_ones(node, client):
    # Its probe hangs from the second time on, so only what was reported can keep it ready.
    once = {"exec": {"command": ["sh", "-c", "mkdir $0 || sleep 300", "seen"]}, **FAST, "timeoutSeconds": 300}
    steady, lost, evicted = (node.run(shell(IDLE, readinessProbe=once)) for _ in range(3))
    simulated = node.add()
    before = {name: node.until(name, is_ready) for name in (steady, lost, evicted, simulated)}
    pid = node.pid(evicted)
    node.kill()
    for name in (lost, evicted, simulated):
        pod = objects.copy(before[name])
        pod.status.MergeFrom(api.PodStatus(phase="Unknown", reason=node_health.NODE_LOST, message="silent"))
        objects.set_condition(pod, "Ready", "False", 0, node_health.NODE_LOST)
        client.update_status(pod)
    client.delete("pod", evicted)
    node.start()
    for name in (lost, simulated):
        status = node.until(name, is_ready).status
        assert (status.phase, status.reason, status.message) == ("Running", "", "")
    node.gone(evicted)
    assert not is_alive(pid)
    assert client.get("pod", steady) == before[steady]


def test_a_pod_that_is_being_deleted_stays_ready_until_its_probe_fails(node, client):
    script = "trap 'touch told' TERM; touch on; until [ -e done ]; do sleep 0.02; done"
    name = node.run(shell(script, readinessProbe=exists("on")))
    node.until(name, is_ready)
    work = node.files(name) / "work"
    client.delete("pod", name)
    eventually(lambda: (work / "told").exists() and "Killing" in node.events(name))
    assert is_ready(client.get("pod", name))
    (work / "on").unlink()
    node.until(name, is_unready)
    (work / "done").touch()
    node.gone(name)
