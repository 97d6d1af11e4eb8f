"""One whole cluster that sends traces, and that a real Prometheus scrapes."""

import itertools
import json
import re
import shutil
import subprocess

import pytest
import yaml

from berth import Client, api
from berth.machinery import kinds, objects
from berth.telemetry import otlp
from berth.telemetry.traces import ANNOTATION
from tests import manifests, support
from tests.monitoring import tools
from tests.monitoring.tools import SHIPPED, get, total
from tests.support import eventually, require


@pytest.fixture(scope="module")
def receiver():
    with tools.Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, receiver):
    with support.Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.environment |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.http,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
            "no_proxy": "127.0.0.1",
        }
        cluster.berth("up", "--nodes", "1", "--simulated-nodes", "20")
        yield cluster


# Begun before the first test, since Prometheus takes 5 s to look at its targets.
@pytest.fixture(scope="module", autouse=True)
def prometheus(cluster, tmp_path_factory):
    if not shutil.which("prometheus"):
        yield None
        return
    server = tools.Prometheus(tmp_path_factory.mktemp("prometheus"), cluster.home)
    with server.process:
        yield server
        server.process.kill()


@pytest.fixture(scope="module")
def processes(cluster):
    """Those with a monitor."""
    return [
        each
        for each in json.loads(cluster.berth("status", "-o", "json").stdout)["processes"]
        if each["monitor"]
    ]


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


def spans_by_name(receiver, pod, *wanted):
    eventually(lambda: {span.name for span in receiver.of_pod(pod)} >= {*wanted})
    return {span.name: span for span in receiver.of_pod(pod)}


def test_every_process_is_alive_and_ready_standbys_too(processes):
    assert {each["role"] for each in processes} == {"apiserver", "scheduler", "controller", "agent"}
    assert [each["leader"] for each in processes if each["role"] == "scheduler"].count(False) == 1
    for each in processes:
        assert get(each["monitor"], "/healthz") == (200, "ok\n")
        eventually(lambda each=each: get(each["monitor"], "/readyz") == (200, "ok\n"))


def test_one_trace_follows_a_pod_from_create_to_running(cluster, client, receiver):
    app = {"name": "app", "command": ["sleep", "600"], "env": [{"name": "PASSWORD", "value": "hunter2"}]}
    client.apply([manifests.pod("traced", runtimeClassName="process", containers=[app])])
    order = ["create", "queue", "schedule", "filter", "score", "bind", "admit", "start"]
    spans = spans_by_name(receiver, "traced", *order)

    create = spans["create"]
    assert len(receiver.of_pod("traced")) == len(order)
    assert {span.trace for span in spans.values()} == {create.trace}
    assert create.trace in client.get("pod", "traced").metadata.annotations[ANNOTATION]
    assert [spans[name].resource["service.name"] for name in order] == (
        ["berth-apiserver"] + 5 * ["berth-scheduler"] + 2 * ["berth-agent"]
    )
    assert create.resource["deployment.environment.name"] == "test"
    parents = dict.fromkeys(order, create.id) | dict.fromkeys(("filter", "score"), spans["schedule"].id)
    assert {name: span.parent for name, span in spans.items()} == parents | {"create": ""}
    starts = [spans[name].start for name in ("create", "queue", "schedule", "bind", "admit", "start")]
    assert starts == sorted(starts)
    assert all(span.start < span.end and not span.error for span in spans.values())
    assert any("NodeResourcesFit" in key for key in spans["filter"].attributes)
    assert spans["start"].attributes["k8s.pod.phase"] == "Running"
    assert spans["bind"].attributes["k8s.node.name"] == "node-1"
    assert b"hunter2" not in b"".join(receiver.raw)

    def services_that_logged_it():
        logs = (each for each in (cluster.home / "logs").glob("*.log") if not each.name.startswith("etcd"))
        lines = (json.loads(line) for log in logs for line in log.read_text().splitlines())
        return {line["logger"].partition(".")[0] for line in lines if line.get("trace_id") == create.trace}

    eventually(lambda: services_that_logged_it() == {"berth_apiserver", "berth_scheduler", "berth_agent"})


def test_a_callers_trace_is_continued_and_its_choice_not_to_sample_is_kept(client, receiver):
    trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
    headers = {"sampled": f"00-{trace}-{parent}-01", "unsampled": f"00-{trace}-{parent}-00", "odd": "00-x"}
    for name, header in headers.items():
        request = api.WriteRequest(objects=[kinds.pack(manifests.message(manifests.pod(name)))])
        with client._servers.stub("Create") as create:
            create(request, metadata=[("traceparent", header)])
    spans = spans_by_name(receiver, "sampled", "create", "start")
    assert (spans["create"].parent, spans["start"].trace) == (parent, trace)
    assert spans_by_name(receiver, "odd", "create")["create"].parent == ""
    assert ANNOTATION not in client.get("pod", "unsampled").metadata.annotations


def test_no_write_sets_copies_or_disturbs_a_pods_trace(client):
    def mark(name):
        return client.get("pod", name).metadata.annotations[ANNOTATION]

    held = manifests.pod("first", schedulingGates=[{"name": "example.com/held"}])
    client.apply([held])
    first = mark("first")
    assert [result.outcome for result in client.apply([held])] == ["unchanged"]
    changed = objects.copy(client.get("pod", "first"))
    changed.metadata.ClearField("resource_version")
    for annotations in ({ANNOTATION: "mine"}, {}):
        changed.metadata.annotations.clear()
        changed.metadata.annotations.update(annotations)
        client.update(changed)
        assert mark("first") == first

    copies = manifests.workload("ReplicaSet", "copies", replicas=2)
    copies["spec"]["template"]["metadata"]["annotations"] = {ANNOTATION: first}
    client.apply([copies])
    eventually(lambda: len(client.list("pods", label_selector="app=copies")) == 2)
    assert len({first, *map(mark, manifests.names(client.list("pods", label_selector="app=copies")))}) == 3


def test_pods_that_get_nowhere_show_in_spans_and_metrics_without_their_own_words(client, receiver, processes):
    asking = [{"name": "app", "image": "app:1", "resources": {"limits": {"example.com/widget": "1"}}}]
    client.apply([manifests.pod("hopeless", containers=asking)])
    client.apply([manifests.pod("forced", containers=asking, nodeName="node-1")])
    assert spans_by_name(receiver, "hopeless", "schedule")["schedule"].error == "no node"
    assert spans_by_name(receiver, "forced", "admit")["admit"].error == "OutOfExtendedResources"

    pages = {each["name"]: get(each["monitor"], "/metrics")[1] for each in processes}
    leader = next(pages[each["name"]] for each in processes if each["role"] == "scheduler" and each["leader"])
    assert total(leader, "scheduler_pending_pods", queue="unschedulable") == 1
    assert total(leader, "scheduler_schedule_attempts_total", result="unschedulable") >= 1
    assert total(leader, "leader_election_master_status") == 1
    assert total(pages["node-1"], "kubelet_admission_rejections_total", reason="OutOfExtendedResources") == 1
    assert total(pages["simulated-nodes"], "berth_node_allocatable", resource="cpu") == 20 * 32
    assert total(pages["apiserver-1"], "berth_leader_changes_total", name="scheduler") >= 1
    assert not re.search("widget|hopeless|forced", "".join(pages.values()))


def test_a_burst_is_sampled(client):
    pods = [manifests.message(manifests.pod(f"burst-{index}")) for index in range(400)]
    client.create_many(pods)
    stored = (pod.metadata for pod in client.list("pods") if pod.metadata.name.startswith("burst-"))
    marked = sum(ANNOTATION in meta.annotations for meta in stored)
    assert otlp.BURST / 2 < marked < 2 * otlp.BURST


def test_promtool_accepts_what_each_process_serves(processes):
    for each in processes:
        page = get(each["monitor"], "/metrics")[1]
        assert "process_cpu_seconds_total" in page
        subprocess.run([require("promtool"), "check", "metrics"], input=page, text=True, check=True)


def test_prometheus_has_data_for_every_panel_and_every_rule(prometheus, client, processes):
    require("prometheus")
    eventually(lambda: prometheus.numbers("sum(up)") == [len(processes)], timeout=60)
    panels = json.loads((SHIPPED / "grafana-dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    assert len(queries) > 30
    client.apply(yaml.safe_load_all((SHIPPED.parents[1] / "examples" / "queues.yaml").read_text()))
    names = (f"steady-{index}" for index in itertools.count())

    def all_have_data():
        # A rate needs something to happen between two scrapes.
        client.apply([manifests.pod(next(names))])
        queries[:] = [q for q in queries if not prometheus.numbers(q.replace("$__rate_interval", "1m"))]
        return not queries

    try:
        eventually(all_have_data)
    finally:
        print("without data:", queries)

    groups = yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"]
    rules = [rule["expr"] for group in groups for rule in group["rules"]]
    # Only machines have the upkeep service.
    for rule in (
        rule["expr"] for group in groups if group["name"] != "berth-upkeep" for rule in group["rules"]
    ):
        selectors = re.findall(r"\b(?:up|(?:berth|scheduler|etcd|leader)_\w+)(?:\{.*?\})?", rule)
        assert selectors and all(map(prometheus.numbers, selectors)), rule
    loaded = [rule["health"] for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert loaded == ["ok"] * len(rules)
