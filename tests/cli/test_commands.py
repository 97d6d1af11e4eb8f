"""The real command against a real control plane."""

import contextlib
import json
import signal
import time

import pytest

from berth import api
from berth.client.operations import BATCH_ITEMS
from berth.machinery import objects
from tests import support
from tests.cli.builders import deployment, manifest, pod, stream, words


@contextlib.contextmanager
def running(cli, *args):
    with cli.popen(*args) as process:
        try:
            yield process
        finally:
            process.kill()


def names(client, kind, namespace):
    return [obj.metadata.name for obj in client.list(kind, namespace)]


def make_ready(client, name, namespace):
    obj = client.get("pod", name, namespace)
    objects.set_condition(obj, "Ready", "True", time.time())
    client.update_status(obj)


def test_apply_says_what_it_did(berth, client, namespace):
    dry = berth("apply", "-f-", "--dry-run=server", input=stream(deployment("web")))
    assert dry.stdout == "deployment.apps/web created (server dry run)\n"
    client.apply([deployment("same"), deployment("grown")], namespace)
    done = berth(
        "apply", "-f", "-", input=stream(deployment("web"), deployment("same"), deployment("grown", 3))
    )
    assert done.stdout.splitlines() == [
        "deployment.apps/web created",
        "deployment.apps/same unchanged",
        "deployment.apps/grown configured",
    ]


def test_every_fault_is_located_and_nothing_is_written(berth, client, namespace, tmp_path):
    elsewhere = pod("far")
    elsewhere["metadata"]["namespace"] = "other"
    misspelt = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: bad\n  lables: {}\n"
    path = tmp_path / "in\x1b[2J.yaml"
    path.write_text(stream(pod("good"), elsewhere) + misspelt)
    result = berth("apply", "-f", str(path), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert r'in\x1b[2J.yaml:4: Pod "far": metadata.namespace: "other" does not match' in result.stderr
    assert '.yaml:10: ConfigMap "bad": metadata.lables: ' in result.stderr
    assert names(client, "pods", namespace) == []


def test_input_of_several_batches_is_all_or_nothing(cli, client):
    many = [manifest("ConfigMap", f"c{n}") for n in range(BATCH_ITEMS + 1)] + [manifest("Namespace", "big")]
    result = cli.berth("apply", "-nbig", "-f-", input=stream(*many, deployment("bad", -1)), check=False)
    assert result.returncode == 1
    assert "spec.replicas" in result.stderr
    assert names(client, "configmaps", "big") == []
    cli.berth("apply", "-nbig", "-f-", input=stream(*many))
    assert len(names(client, "configmaps", "big")) == BATCH_ITEMS + 1


def test_unserved_kinds_are_skipped_and_inert_ones_noted(berth):
    inert = manifest("ServiceAccount", "r", "v1") | {"secrets": [{"name": "old"}]}
    text = stream(manifest("Widget", "w", "example.com/v1"), inert)
    result = berth("apply", "-f-", input=text, check=False)
    assert (result.returncode, result.stdout) == (1, "serviceaccount/r created\n")
    assert ':2: Widget "w" skipped' in result.stderr
    assert result.stderr.count("Warning:") == 1


def test_get_prints_tables(berth, client, namespace):
    empty = berth("get", "pods")
    assert (empty.stdout, empty.stderr) == ("", f"No resources found in {namespace} namespace.\n")
    client.apply([pod("a", {"x": "1"}), pod("b"), deployment("web")], namespace)
    table = words(berth("get", "all", "--show-labels").stdout)
    assert table[0] == "NAME READY STATUS RESTARTS AGE LABELS"
    assert table[1].startswith("pod/a 0/1 Pending 0 ") and table[1].endswith(" x=1")
    assert table[3:5] == ["", "NAME READY UP-TO-DATE AVAILABLE AGE LABELS"]
    assert berth("get", "po", "-l", "!x", "-oname").stdout == "pod/b\n"


def test_get_shows_what_exists_and_fails_for_the_rest(berth, client, namespace):
    client.apply([deployment("a", 10), deployment("b", 9)], namespace)
    output = "-o=jsonpath={.items[*].metadata.name}"
    result = berth("get", "deploy", "a", "nope", "b", output, "--sort-by=.spec.replicas", check=False)
    assert (result.returncode, result.stdout) == (1, "b a")
    assert result.stderr.startswith("error: ") and '"nope" not found' in result.stderr


def test_yaml_output_can_be_applied_again(berth, client, namespace):
    data = {"y": "n", "big": "1e3", "text": "two\nlines\n", "escape": "\x1b[0m"}
    client.apply([manifest("ConfigMap", "c", data=data), deployment("web")], namespace)
    again = berth("apply", "-f-", "-ojson", input=berth("get", "cm,deploy", "-oyaml").stdout)
    assert json.loads(again.stdout)["items"][0]["data"] == data


def test_watch_and_wait_outlive_a_restart_of_the_api_server(cli, plane, client, namespace):
    client.apply([pod("a"), pod("b")], namespace)
    make_ready(client, "a", namespace)
    with (
        running(cli, "get", "pods", "-w", "-oname", "-n", namespace) as watch,
        running(
            cli, "wait", "pods", "--all", "--for=condition=Ready", "--timeout=1m", "-n", namespace
        ) as wait,
    ):
        assert [watch.stdout.readline(), watch.stdout.readline()] == ["pod/a\n", "pod/b\n"]
        assert wait.stdout.readline() == "pod/a condition met\n"
        plane.restart("apiserver-1")
        make_ready(client, "b", namespace)
        assert watch.stdout.readline() == "pod/b\n"
        assert (wait.communicate(), wait.returncode) == (("pod/b condition met\n", ""), 0)
        watch.send_signal(signal.SIGINT)
        assert (watch.communicate(), watch.returncode) == (("", ""), 130)


def test_a_closed_pipe_is_quiet(cli):
    with running(cli, "get", "namespaces") as process:
        process.stdout.close()
        assert process.stderr.read() == ""


def test_wait_gives_up_in_time(berth, client, namespace):
    client.apply([pod("a")], namespace)
    result = berth("wait", "pod/a", "--for=delete", "--timeout=0", check=False)
    assert (result.returncode, result.stderr) == (1, "error: timed out waiting for the condition on pods/a\n")


def test_wait_for_create(cli, client, namespace):
    client.apply([pod("a")], namespace)
    with running(cli, "wait", "pod", "a", "b", "--for=create", "-n", namespace) as wait:
        assert wait.stdout.readline() == "pod/a condition met\n"
        client.apply([pod("b")], namespace)
        assert (wait.stdout.read(), wait.wait()) == ("pod/b condition met\n", 0)


def test_delete_waits_for_the_object_and_not_for_its_name(cli, client, namespace):
    client.apply([pod("a", nodeName="nowhere")], namespace)
    with running(cli, "delete", "pod", "a", "-n", namespace) as delete:
        assert delete.stdout.readline() == f'pod "a" deleted from {namespace} namespace\n'
        assert delete.poll() is None
        client.delete("pod", "a", namespace, grace_period_seconds=0)
        client.apply([pod("a")], namespace)
        assert delete.wait() == 0


def test_delete_takes_only_what_was_asked(berth, client, namespace):
    client.apply([pod("a", {"x": "1"}, nodeName="nowhere"), pod("b"), pod("c")], namespace)
    assert berth("delete", "pods", "--all", "--dry-run=server").stdout.count("(server dry run)") == 3
    assert "timed out" in berth("delete", "pods", "-lx=1", "--timeout=50ms", check=False).stderr
    berth("delete", "-f-", "--force", "--ignore-not-found", input=stream(pod("a"), pod("b"), pod("gone")))
    assert names(client, "pods", namespace) == ["c"]


def test_label_overwrites_only_when_told_to(berth, client, namespace):
    client.apply([pod("a", {"x": "1", "old": ""})], namespace)
    assert "--overwrite is false" in berth("label", "pod", "a", "x=2", check=False).stderr
    assert berth("label", "pod/a", "x=2", "old-", "--overwrite").stdout == "pod/a labeled\n"
    assert dict(client.get("pod", "a", namespace).metadata.labels) == {"x": "2"}


def test_scale_checks_the_current_size(berth, client, namespace):
    client.apply([deployment("web", 2)], namespace)
    refused = berth("scale", "deploy/web", "--replicas=5", "--current-replicas=1", check=False)
    assert "expected replicas to be 1, was 2" in refused.stderr
    assert berth("scale", "deploy", "web", "--replicas", "0").stdout == "deployment.apps/web scaled\n"
    assert client.get("deploy", "web", namespace).spec.replicas == 0


def test_describe_shows_events_and_a_nodes_books(berth, client, namespace):
    asking = [{"name": "main", "image": "nginx", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}]
    client.create(api.Node(metadata={"name": "n1"}, status={"allocatable": {"cpu": {"string": "2"}}}))
    client.apply([pod("web-1", containers=asking), pod("web-2", nodeName="n1")], namespace)
    client.bind_many([api.PodBinding(namespace=namespace, name="web-1", node="n1")])
    about = client.get("pod", "web-2", namespace)
    client.create(objects.event(about, "test", "Warning", "Odd", "[bold]\x1b[2J", time.time()))

    first, second = berth("describe", "pod", "web").stdout.split("\n\n\n")
    assert f"Successfully assigned {namespace}/web-1 to n1" in first
    assert "Successfully" not in second
    assert r"[bold]\x1b[2J" in second
    node = words(berth("describe", "node/n1").stdout)
    assert {"cpu 500m (25%) 0 (0%)", "Lease: not held (no agent is renewing it)"} <= {*node}


def test_describe_keeps_secrets(berth, client, namespace):
    client.apply([manifest("Secret", "s", stringData={"password": "hunter2"})], namespace)
    text = berth("describe", "secret", "s").stdout
    assert "password: 7 bytes" in words(text)
    assert not any(leak in text for leak in ("hunter2", "aHVudGVyMg", "last-applied"))


def test_logs_come_from_the_node(berth, plane, client, namespace, tmp_path):
    agent = ("--connection", str(plane.connection_file), "--name", "real", "--state-dir", str(tmp_path))
    plane.start("real", "-m", "berth_agent", *agent)
    talk = [{"name": "main", "command": ["printf", r"one\n\033[1mtwo\n"]}]
    spec = {"runtimeClassName": "process", "restartPolicy": "Never", "nodeName": "real", "containers": talk}
    client.apply(
        [deployment("web"), pod("a", {"app": "web"}, **spec), pod("b", {"app": "web"}, **spec)], namespace
    )
    berth("wait", "pods", "--all", "--for=jsonpath={.status.phase}=Succeeded")
    assert berth("logs", "deploy/web").stdout == "one\n\x1b[1mtwo\n"
    both = berth("logs", "-l", "app=web", "--prefix", "--tail=1", "-f").stdout
    assert sorted(both.splitlines()) == ["[pod/a/main] \x1b[1mtwo", "[pod/b/main] \x1b[1mtwo"]

    client.apply([pod("a-waiting", {"app": "web"})], namespace)
    some = berth("logs", "-l", "app=web", "--tail=1")
    assert some.stdout == "\x1b[1mtwo\n" * 2
    assert "pod/a-waiting has no node yet" in some.stderr
    assert berth("logs", "a-waiting", "-f").stdout == ""


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (("get", "pods"), "berth up"),
        (("get", "pods", "-o", "xml"), "unknown output format"),
        (("get", "--nope"), "berth get --help"),
        (("apply", "-f", "-"), "no objects"),
    ],
)
def test_errors_are_plain(tmp_path, args, complaint):
    result = support.Cluster(tmp_path).berth(*args, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("error: ") and complaint in result.stderr
