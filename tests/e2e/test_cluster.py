"""A whole cluster from `berth up`, used from the command line."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

from berth import Client
from berth.conventions import accounts, services
from berth.machinery import kinds
from tests.manifests import names, pod
from tests.support import Cluster, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """From `berth up`, so that a supervisor restarts what a test kills."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.berth("up")
        yield cluster


@pytest.fixture(scope="module")
def hello(cluster):
    cluster.berth("apply", "-f", str(EXAMPLES / "hello.yaml"))


def running(cluster, count=3):
    def check():
        with Client(cluster.connection) as client:
            pods = client.list("pods", label_selector="app=hello")
        return len(pods) == count and all(each.status.phase == "Running" for each in pods) and pods

    return eventually(check)


def processes(cluster):
    return json.loads(cluster.berth("status", "-o", "json").stdout)["processes"]


def pod_processes(pods):
    wanted = set(names(pods))
    found = psutil.process_iter(["environ", "name"])
    return [
        p
        for p in found
        if p.info["name"].startswith("python") and (p.info["environ"] or {}).get("POD") in wanted
    ]


def test_the_example_runs_on_three_nodes_and_has_logs(cluster, hello):
    pods = running(cluster)
    assert Counter(each.spec.node_name for each in pods) == {"node-1": 1, "node-2": 1, "node-3": 1}
    line = f"hello from {pods[0].metadata.name} on {pods[0].spec.node_name}\n"
    eventually(lambda: line in cluster.berth("logs", pods[0].metadata.name).stdout)


def test_a_deleted_pod_is_stopped_and_replaced(cluster, hello):
    victim = running(cluster)[0]
    cluster.berth("delete", "pod", victim.metadata.name)
    assert not pod_processes([victim])
    assert victim.metadata.name not in names(running(cluster))


def test_pods_are_placed_after_the_leading_scheduler_is_killed(cluster, hello):
    (leader,) = (each for each in processes(cluster) if each["role"] == "scheduler" and each["leader"])
    os.kill(leader["pid"], signal.SIGKILL)
    cluster.berth("scale", "deployment/hello", "--replicas=4")
    assert running(cluster, 4)
    cluster.berth("scale", "deployment/hello", "--replicas=3")


def test_a_pod_waits_with_the_reason_until_a_node_gets_its_label(cluster):
    cluster.berth("apply", "-f", str(EXAMPLES / "needs-ssd.yaml"))
    reason = "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."
    eventually(lambda: reason in cluster.berth("describe", "pod", "needs-ssd").stdout)
    cluster.berth("label", "node", "node-2", "disktype=ssd")
    cluster.berth("wait", "--for=condition=Ready", "pod/needs-ssd")
    assert "node-2" in cluster.berth("get", "pod", "needs-ssd", "-o", "wide").stdout


def test_a_pod_too_big_for_its_named_node_is_refused(cluster):
    containers = [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "100000"}}}]
    cluster.berth("apply", "-f", "-", input=json.dumps(pod("huge", nodeName="node-1", containers=containers)))
    eventually(lambda: "OutOfcpu" in cluster.berth("get", "pod", "huge").stdout)


def test_the_library_example(cluster):
    command = [sys.executable, str(EXAMPLES / "client.py")]
    output = subprocess.check_output(command, env=os.environ | cluster.environment, text=True)
    assert "Succeeded" in output and output.endswith("\n42\n")


def test_down_leaves_no_process_and_up_brings_everything_back(cluster, hello):
    def uids():
        with Client(cluster.connection) as client:
            stored = (kind.plural for kind in kinds.KINDS if not kind.read_only and kind.name != "Lease")
            # An API server's slice lasts only as long as the server does.
            lasting = {"label_selector": f"{services.MANAGED_BY}!={accounts.API_SERVERS}"}
            return {obj.metadata.uid for kind in stored for obj in client.list(kind, **lasting)}

    pods, before = running(cluster), uids()
    started = [psutil.Process(each["pid"]) for each in processes(cluster)] + pod_processes(pods)
    cluster.berth("down")
    assert [each for each in started if each.is_running() and each.status() != psutil.STATUS_ZOMBIE] == []
    assert "berth up" in cluster.berth("get", "pods", check=False).stderr
    cluster.berth("up")
    assert uids() >= before
    assert names(running(cluster)) == names(pods)
    eventually(lambda: len(pod_processes(pods)) == 3)
    ports = {str(each.status.free_ports[0].port) for each in pods}
    assert {each.info["environ"]["PORT"] for each in pod_processes(pods)} == ports
