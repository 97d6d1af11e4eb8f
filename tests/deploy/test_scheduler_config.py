"""`berth up --config`, with the rack example copied out of the checkout."""

import shutil
import signal
import subprocess

import pytest

from berth import Client
from berth_deploy import processes, programs
from berth_deploy.home import Home
from tests.scheduler.configs import EXAMPLES, HEADER
from tests.support import Cluster, eventually


def pids(cluster, role=None):
    alive = processes.running(Home(cluster.home)).values()
    return {record.pid for record in alive if role in (None, record.role)}


def nodes_of(cluster, namespace, count):
    """Where a line's pods are, once there are this many and all are placed."""
    with Client(cluster.connection) as client:

        def placed():
            found = [pod.spec.node_name for pod in client.list("pods", namespace)]
            return len(found) == count and all(found) and set(found)

        return eventually(placed)


def test_a_bad_config_starts_and_writes_nothing(tmp_path):
    (tmp_path / "bad.yaml").write_text(HEADER + "profile: []\n")
    with Cluster(tmp_path / "home") as cluster:
        refused = cluster.berth("up", "--config", tmp_path / "bad.yaml", check=False)
        assert refused.returncode == 1 and "bad.yaml:3: profile: unknown field" in refused.stderr
        assert not cluster.home.exists()


def test_the_launcher_does_without_numpy():
    code = "import sys, berth_cli.commands.cluster, berth_deploy.launcher; print('numpy' in sys.modules)"
    assert subprocess.check_output(programs.python("-c", code), text=True) == "False\n"


@pytest.mark.long
def test_the_rack_example_outlives_its_files_until_the_config_is_replaced(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "my plugins")
    config = folder / "racks-config.yaml"
    with Cluster(tmp_path / "home") as cluster:
        cluster.berth("up", "--nodes", "2", "--config", config)
        cluster.berth("label", "node", "node-1", "rack=r1")
        cluster.berth("label", "node", "node-2", "rack=r2")
        cluster.berth("apply", "-f", folder / "racks-pods.yaml")
        assert nodes_of(cluster, "payments", 3) == {"node-1"}
        assert nodes_of(cluster, "search", 3) == {"node-2"}

        before = pids(cluster)
        cluster.berth("up", "--config", config)
        (folder / "racks.py").unlink()
        assert "cannot read" in cluster.berth("up", "--config", config, check=False).stderr
        assert "racks.py has changed or gone" in cluster.berth("up").stderr
        assert pids(cluster) == before

        old = pids(cluster, "scheduler")
        for record in processes.running(Home(cluster.home)).values():
            if record.role == "scheduler":
                record.send(signal.SIGKILL)
        eventually(lambda: not old & pids(cluster))
        cluster.berth("scale", "deployment/payments", "-n", "payments", "--replicas", "6")
        assert nodes_of(cluster, "payments", 6) == {"node-1"}

        assert "Restarting the schedulers" in cluster.berth("up", "--config", "").stderr
        cluster.berth("scale", "deployment/payments", "-n", "payments", "--replicas", "9")
        assert nodes_of(cluster, "payments", 9) == {"node-1", "node-2"}
        assert before - old <= pids(cluster)
