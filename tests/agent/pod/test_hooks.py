"""postStart and preStop hooks, with a real agent and real processes."""

import http.server
import threading

import pytest

from berth import Client
from tests.agent.builders import is_alive, shell
from tests.agent.nodes import Node
from tests.support import eventually

POLITE = "trap 'echo term >> story; cat story; exit' TERM; echo $$$$; sleep 300 & wait"


@pytest.fixture(scope="module")
def node(plane, tmp_path_factory):
    with Client(plane.connection) as client, Node(plane, client, tmp_path_factory.mktemp("n")) as node:
        yield node


def hook(script):
    return {"exec": {"command": ["sh", "-c", script]}}


def last_words(node, name, container="", **options):
    """What a container prints from when its pod is deleted."""
    following = node.client.logs(name, container=container, follow=True)
    next(following)
    node.client.delete("pod", name, **options)
    return b"".join(following).decode()


def test_a_pod_waits_for_its_post_start_hook_which_no_later_agent_repeats(node):
    waits = hook("echo hook >> story; until [ -e go ]; do sleep 0.02; done")
    name = node.run(shell(POLITE, lifecycle={"postStart": waits}), shell("exec sleep 300", "later"))
    work = node.files(name) / "work"
    eventually((work / "story").exists)
    status = node.until(name, lambda pod: pod.status.container_statuses).status
    assert [each.state.waiting.reason for each in status.container_statuses] == ["ContainerCreating"] * 2
    assert status.phase == "Pending"

    (work / "go").touch()
    node.pid(name)
    node.start()
    node.pid(name)
    assert last_words(node, name) == "hook\nterm\n"


def test_a_failed_post_start_hook_stops_its_container(node):
    failing = {"postStart": hook("echo no luck; exit 1")}
    name = node.run(shell("exec sleep 300", lifecycle=failing), restartPolicy="Never")
    node.phase(name, "Failed")
    expected = {
        "PostStart hook of container main failed: no luck",
        "Stopping container main: its postStart hook failed",
    }
    eventually(lambda: expected <= node.events(name, "message"))


def test_pre_stop_comes_before_sigterm_even_if_it_fails(node):
    name = node.run(shell(POLITE, lifecycle={"preStop": hook("sleep 0.2; echo hook >> story; exit 1")}))
    node.pid(name)
    assert last_words(node, name) == "hook\nterm\n"
    eventually(lambda: {"FailedPreStopHook", "Killing"} <= node.events(name))


def test_a_sidecars_hook_runs_while_the_containers_still_stop(node):
    waits = {"preStop": hook("until [ -e story ]; do sleep 0.02; done")}
    sidecar = shell(
        "exec sleep 300", "side", restartPolicy="Always", lifecycle={"preStop": hook("echo side >> story")}
    )
    name = node.run(shell(POLITE, lifecycle=waits), initContainers=[sidecar])
    node.pid(name)
    assert last_words(node, name) == "side\nterm\n"


def test_a_hook_that_outlasts_the_grace_period_is_cut_short(node):
    stubborn = "trap 'echo term' TERM; echo $$$$; while :; do sleep 0.05; done"
    name = node.run(shell(stubborn, lifecycle={"preStop": {"sleep": {"seconds": 30}}}))
    pid = node.pid(name)
    assert last_words(node, name, grace_period_seconds=1) == "term\n"
    node.gone(name)
    assert not is_alive(pid)
    eventually(lambda: "FailedPreStopHook" in node.events(name))


def test_any_answer_will_do_for_an_http_hook(node):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(500)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        where = {"host": "127.0.0.1", "port": server.server_port}
        hooks = {each: {"httpGet": {"path": f"/{each}", **where}} for each in ("postStart", "preStop")}
        name = node.run(shell(POLITE, lifecycle=hooks))
        node.pid(name)
        assert last_words(node, name) == "term\n"
        server.shutdown()
    assert asked == ["/postStart", "/preStop"]
    eventually(lambda: node.events(name) == {"Started", "Killing"})


def test_variables_expand_in_a_probe_but_not_in_a_hook(node):
    def writes(file):
        return hook(f"echo '$(WHO) $$' > {file}.partial; mv {file}.partial {file}")

    probe = writes("probe") | {"timeoutSeconds": 20}
    fields = {"lifecycle": {"postStart": writes("hook")}, "startupProbe": probe}
    script = "until [ -e probe ]; do sleep 0.02; done; cat hook probe"
    name = node.run(shell(script, env=[{"name": "WHO", "value": "me"}], **fields), restartPolicy="Never")
    node.phase(name, "Succeeded")
    assert node.logs(name) == "$(WHO) $$\nme $\n"
