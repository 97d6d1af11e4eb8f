"""`berth reset`, and what `down` and `up` make of a Job."""

import subprocess

import pytest

from berth import Client
from berth_agent.host import mounts
from berth_deploy import processes
from berth_deploy.home import Home, Settings
from tests.agent.bench import need
from tests.agent.builders import is_alive, shell
from tests.agent.nodes import logs
from tests.support import Cluster, eventually


@pytest.mark.long
def test_a_job_outlasts_a_shutdown_and_a_reset_leaves_only_what_is_not_the_clusters(tmp_path):
    need(bubblewrap=True)
    container = shell("echo $$$$; exec sleep 300", volumeMounts=[{"name": "v", "mountPath": "/berth-test"}])
    pod = {"runtimeClassName": "process", "restartPolicy": "Never", "containers": [container]}
    pod["volumes"] = [{"name": "v", "emptyDir": {"medium": "Memory"}}]
    policy = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    spec = {"template": {"spec": pod}, "backoffLimit": 0, "podFailurePolicy": policy}

    def pids(client, phase):
        pods = client.list("pods", field_selector=f"status.phase={phase}")
        return [int(pid) for each in pods if (pid := logs(client, each.metadata.name))]

    with Cluster(tmp_path / "home") as cluster:
        cluster.berth("up", "--nodes", "1")
        with Client(cluster.connection) as client:
            client.apply(
                {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": spec}
            )
            first = eventually(lambda: pids(client, "Running"))
            cluster.berth("down")
            cluster.berth("up")
            assert eventually(lambda: pids(client, "Failed")) == first
            [second] = eventually(lambda: pids(client, "Running"), timeout=40)
            assert client.get("job", "work").status.failed == 0
        (cluster.home / "my.backup").write_text("mine")
        running = [*processes.running(Home(cluster.home)).values()]

        for answer in ("n\n", ""):
            assert "nothing was deleted" in cluster.berth("reset", input=answer, check=False).stderr
        assert is_alive(second)
        cluster.berth("reset", input="y\n")
        assert not is_alive(second) and not any(each.is_alive for each in running)
        assert [each.name for each in cluster.home.iterdir()] == ["my.backup"]
        assert not mounts.under(cluster.home)


@pytest.fixture
def stopped(tmp_path):
    """A folder with no more than it takes to be a cluster's."""
    cluster = Cluster(tmp_path)
    Home(tmp_path).save(Settings())
    return cluster


def test_a_folder_that_is_no_clusters_is_left_alone(tmp_path):
    (tmp_path / "logs").mkdir()
    assert "There is no cluster" in Cluster(tmp_path).berth("reset", "--yes").stdout
    assert (tmp_path / "logs").exists()


def test_a_reset_that_was_killed_is_named_and_can_be_repeated(stopped):
    Home(stopped.home).unfinished_reset.touch()
    assert "`berth reset` of" in stopped.berth("up", check=False).stderr
    stopped.berth("reset", "--yes")
    assert not any(stopped.home.iterdir())


def test_a_strangers_mount_stops_it_before_anything_is_deleted(stopped):
    need(root=True)
    (point := stopped.home / "volumes/mine").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", point], check=True)
    try:
        assert "a mount that Berth did not make" in stopped.berth("reset", "--yes", check=False).stderr
        assert (stopped.home / "pki").exists()
    finally:
        subprocess.run(["umount", point], check=True)
