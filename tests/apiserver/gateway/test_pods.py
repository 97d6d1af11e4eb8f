"""The real kubectl, and `berth`, on a process pod."""

import json
import signal

import kubernetes
import pytest
from kubernetes import stream

from berth import Client
from berth_deploy.home import Home
from tests.apiserver.access import people
from tests.apiserver.gateway import habits
from tests.support import eventually, require


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


@pytest.fixture
def app(kubectl):
    require("busybox"), require("bwrap")
    metadata = {"annotations": {"berth.dev/free-ports": "http"}, "labels": {"app": "web"}}
    habits.start(
        kubectl, metadata, {"ports": [{"name": "http", "containerPort": 80}]}, runtimeClassName="process"
    )
    yield
    kubectl("delete pod app --ignore-not-found --wait=false")


def test_kubectl_habits(kubectl, app, tmp_path):
    habits.check_exec(kubectl)
    habits.check_cp(kubectl, tmp_path)
    habits.check_attach(kubectl)
    with kubectl.running("port-forward app :80") as process:
        habits.check_forwarding(process)
    habits.check_logs(kubectl)
    habits.check_top(kubectl)
    assert "Successfully assigned" in kubectl("get events")
    assert "==== START logs for container main" in kubectl(
        f"cluster-info dump --namespaces {kubectl.namespace}"
    )
    habits.check_api_access(kubectl)


def test_last_words(kubectl):
    require("bwrap")
    habits.check_last_words(kubectl, {}, "/run/last-words", runtimeClassName="process")


def test_the_python_client_runs_a_command_and_forwards_a_port(kubeconfig, namespace, app):
    with kubernetes.config.new_client_from_config(str(kubeconfig)) as api:
        core = kubernetes.client.CoreV1Api(api)
        run, forward = core.connect_get_namespaced_pod_exec, core.connect_get_namespaced_pod_portforward
        assert stream.stream(run, "app", namespace, command=["echo", "hi"], stdout=True) == "hi\n"
        link = stream.portforward(forward, "app", namespace, ports="80").socket(80)
        link.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert b"".join(iter(lambda: link.recv(999), b"")).endswith(b"hello\n")


def test_berth_forwards_a_services_port_and_follows_logs_across_a_restart(cluster, kubectl, namespace, app):
    kubectl("expose pod app --port=8080 --target-port=http")
    with cluster.popen("port-forward", "svc/app", ":8080", "-n", namespace) as process:
        try:
            habits.check_forwarding(process)
        finally:
            process.send_signal(signal.SIGINT)
    assert (
        'no TCP port "81"'
        in cluster.berth("port-forward", "svc/app", "81", "-n", namespace, check=False).stderr
    )

    with cluster.popen("logs", "app", "-f", "--timestamps", "-n", namespace) as process:
        try:
            lines = [next(process.stdout)]
            cluster.plane.restart("apiserver-1")
            whole = eventually(
                lambda: cluster.berth("logs", "app", "--timestamps", "-n", namespace, check=False).stdout
            )
            while len(lines) <= whole.count("\n"):
                lines.append(next(process.stdout))
        finally:
            process.kill()
    assert "".join(lines).startswith(whole)
    assert "first" not in cluster.berth("logs", "app", "--since", "1s", "-n", namespace).stdout


@pytest.mark.parametrize(
    ("line", "resource"),
    [
        ("exec app -- true", "pods/exec"),
        ("attach app", "pods/attach"),
        ("port-forward app :80", "pods/portforward"),
    ],
)
def test_a_stream_takes_the_right_to_create_and_the_pods_powers(
    cluster, client, kubectl, app, line, resource
):
    user = f"for-{kubectl.namespace}"
    # A WebSocket is asked for with GET, which must not do.
    kubectl(f"create role reader --verb=get --resource=pods,{resource}")
    kubectl(f"create rolebinding reader --role=reader --user={user}")
    assert f'cannot create resource "{resource}"' in kubectl.fails(f"--as {user} {line}")
    people.grant(client, user, "edit", kubectl.namespace)
    assert "lacks the host power" in kubectl.fails(f"--as {user} {line}")

    people.grant(client, user, "host-access", kubectl.namespace)
    with kubectl.running(f"--as {user} {line}") as process:
        if resource == "pods/portforward":
            habits.check_forwarding(process)

        def audited():
            lines = Home(cluster.home).audit_log("apiserver-1").read_text().splitlines()
            return any(
                all(json.dumps(word) in each for word in (user, resource, "started")) for each in lines
            )

        eventually(audited)
