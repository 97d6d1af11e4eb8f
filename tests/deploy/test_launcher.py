"""Whole clusters, through the real command line. Starting one takes seconds, so each test tells a story."""

import contextlib
import json
import os
import shutil
import signal
import socket
import stat

import psutil
import pytest
import yaml
from aetcd import rpc

from berth import Client
from berth_deploy import etcd, logs, ports, processes, status
from berth_deploy.home import Home
from berth_deploy.members import EtcdMembers
from tests.support import Cluster, etcd_path, eventually


@pytest.fixture
def fresh(tmp_path):
    with Cluster(tmp_path / "my cluster") as cluster:
        yield cluster


def rows(cluster):
    return {row["name"]: row for row in status.report(Home(cluster.home))["processes"]}


def pids(cluster):
    return {name: record.pid for name, record in processes.running(Home(cluster.home)).items()}


def mentioning(path):
    """The pids of all processes with this path in their command, whatever the launcher believes."""
    everyone = psutil.process_iter(["cmdline"])
    return {process.pid for process in everyone if str(path) in " ".join(process.info["cmdline"] or ())}


def kill(cluster, name):
    record = processes.running(Home(cluster.home))[name]
    record.send(signal.SIGKILL)
    eventually(lambda: not record.is_alive)


def run_pod(client, node, marker):
    container = {"name": "main", "command": ["sh", "-c", "sleep 600; true", marker]}
    spec = {"runtimeClassName": "process", "nodeName": node, "containers": [container]}
    client.apply([{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"on-{node}"}, "spec": spec}])
    eventually(lambda: client.get("pod", f"on-{node}").status.phase == "Running" and mentioning(marker))


def names(client, kind):
    return [obj.metadata.name for obj in client.list(kind)]


def test_down_leaves_no_process_and_up_brings_everything_back(fresh, tmp_path):
    marker = f"{tmp_path}/pod"
    fresh.berth("up", "--nodes", "2", "--simulated-nodes", "2", "--node-capacity", "cpu=7")
    with Client(fresh.connection) as client:
        assert names(client, "nodes") == ["node-1", "node-2", "sim-0001", "sim-0002"]
        run_pod(client, "node-1", marker)
        run_pod(client, "node-2", f"{marker}-retired")
    assert stat.S_IMODE(fresh.home.stat().st_mode) == 0o700
    assert [path for path in fresh.home.iterdir() if path.stat().st_mode & 0o077] == []

    before = pids(fresh)
    assert "already running" in fresh.berth("up").stderr
    assert "run `berth down` first" in fresh.berth("up", "--nodes", "1", check=False).stderr
    assert pids(fresh) == before

    fresh.berth("down")
    assert mentioning(tmp_path) == set()
    assert "was made without --ha" in fresh.berth("up", "--ha", check=False).stderr

    (data := fresh.home / "volumes/node-2/pvc-1").mkdir()
    refusal = fresh.berth("up", "--nodes", "1", check=False).stderr
    assert "would remove node-2, and no other node can reach its 1 volume" in refusal
    assert Home(fresh.home).load().spec.nodes == 2
    data.rmdir()

    with contextlib.ExitStack() as strangers:
        for port in Home(fresh.home).load().ports.values():
            strangers.enter_context(socket.create_server((ports.HOST, port)))
        assert "is taken, so apiserver-1 moves" in fresh.berth("up", "--nodes", "1").stderr
    with Client(fresh.connection) as client:
        assert names(client, "nodes") == ["node-1", "sim-0001", "sim-0002"]
        assert client.get("node", "node-1").status.capacity["cpu"].string == "7"
        assert names(client, "pods") == ["on-node-1"]
    eventually(lambda: mentioning(marker))


@pytest.mark.long
def test_crashes_are_mended_and_a_killed_supervisor_is_replaced(fresh, tmp_path):
    home = Home(fresh.home)
    fresh.berth("up", "--nodes", "1")
    with Client(fresh.connection) as client:
        run_pod(client, "node-1", f"{tmp_path}/pod")

    kill(fresh, "supervisor")
    survivors = pids(fresh)
    kill(fresh, "apiserver-1")
    shown = fresh.berth("status")
    assert "the supervisor is not running" in shown.stderr
    assert "no API server answers" in shown.stderr
    assert shown.stdout.splitlines()[2].split()[:3] == ["apiserver-1", "apiserver", "stopped"]

    fresh.berth("up")
    assert {name for name, pid in survivors.items() if pids(fresh)[name] != pid} == {"apiserver-1"}

    kill(fresh, "scheduler-2")
    eventually(lambda: "scheduler-2" in pids(fresh))
    assert rows(fresh)["scheduler-2"]["restarts"] == 1
    assert len(mentioning(home.connection_file("scheduler-2"))) == 1

    os.truncate(home.log("etcd-1"), logs.MAX_BYTES + 1)
    eventually(lambda: home.log("etcd-1").stat().st_size < logs.MAX_BYTES)

    kill(fresh, "supervisor")
    fresh.berth("down")
    assert mentioning(tmp_path) == set()


@pytest.mark.long
def test_an_ha_cluster_has_one_leader_a_role_and_survives_taken_peer_ports(fresh):
    home = Home(fresh.home)
    fresh.berth("up", "--ha", "--nodes", "0")
    listed = json.loads(fresh.berth("status", "-o", "json").stdout)["processes"]
    roles = ["etcd"] * 3 + ["apiserver"] * 2 + ["scheduler"] * 3 + ["controller"] * 2
    assert [row["role"] for row in listed] == roles
    assert [row["role"] for row in listed if row["leader"]] == ["etcd", "scheduler", "controller"]
    assert all(psutil.pid_exists(row["pid"]) and os.path.exists(row["log"]) for row in listed)
    fresh.berth("down")

    kept = home.load().ports
    with contextlib.ExitStack() as strangers:
        taken = [socket.create_server((ports.HOST, kept[f"etcd-{n}-peer"])) for n in (1, 2, 3)]
        for stranger in taken:
            strangers.enter_context(stranger)
        assert "which are all taken" in fresh.berth("up", check=False).stderr
        taken[0].close()
        fresh.berth("up")
    assert [row["role"] for row in rows(fresh).values()] == roles
    with EtcdMembers(home, settings := home.load()) as members:
        stub = rpc.ClusterStub(members._channels["etcd-1"])

        def announced():
            return {m.name: m.peerURLs[0] for m in stub.MemberList(rpc.MemberListRequest()).members}

        eventually(
            lambda: announced() == {n: etcd.peer_url(settings, n) for n in ("etcd-1", "etcd-2", "etcd-3")}
        )


def use_etcd(cluster, folder, script):
    """Give the cluster an etcd that reports its version, and otherwise runs this."""
    binary = folder / "bad-etcd"
    binary.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec "{etcd_path()}" --version\n{script}\n')
    binary.chmod(0o755)
    cluster.environment["BERTH_ETCD"] = str(binary)


def test_a_failed_start_names_the_process_and_leaves_nothing_running(fresh, tmp_path):
    use_etcd(fresh, tmp_path, "echo the disk is on fire; exit 3")
    failed = fresh.berth("up", "--nodes", "0", check=False)
    assert failed.returncode == 1
    assert "etcd-1 exited with status 3" in failed.stderr
    assert "the disk is on fire" in failed.stderr
    assert mentioning(fresh.home) == set()


def test_ctrl_c_during_a_start_leaves_nothing_running(fresh, tmp_path):
    use_etcd(fresh, tmp_path, "exec sleep 600")
    with fresh.popen("up", "--nodes", "0") as up:
        eventually(lambda: "controller-1" in pids(fresh))
        up.send_signal(signal.SIGINT)
        assert "Traceback" not in up.communicate()[1]
    assert up.returncode != 0
    assert mentioning(fresh.home) == set()


def test_deleting_the_folder_ends_its_processes(fresh):
    fresh.berth("up", "--nodes", "0")
    shutil.rmtree(fresh.home)
    eventually(lambda: not mentioning(fresh.home))


def test_with_no_cluster_nothing_is_written(fresh):
    shown = fresh.berth("status", "-o", "yaml", check=False)
    assert shown.returncode == 1
    assert yaml.safe_load(shown.stdout)["processes"] == []
    assert "start one with `berth up`" in shown.stderr
    assert "No cluster is running" in fresh.berth("down").stdout
    assert "--nodes must be" in fresh.berth("up", "--nodes", "-1", check=False).stderr
    assert not fresh.home.exists()
