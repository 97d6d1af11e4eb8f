import pytest

from tests.agent.runtimes.cri.machine import Cluster
from tests.agent.runtimes.cri.pods import Pod, once, shell
from tests.manifests import plain
from tests.support import eventually


def test_a_failed_start_does_not_quote_a_secret(cluster, client):
    client.apply([plain("Secret", "word", "default", stringData={"word": "hunter2"})])
    env = [{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "word", "key": "word"}}}]
    pod = once(client, "", {"command": ["$(WORD)"], "env": env})
    pod.phase("Failed")
    text = cluster.berth("describe", "pod", pod.name).stdout
    assert "StartError" in text and "hunter2" not in text + str(pod.get())


@pytest.mark.long
def test_a_restored_copy_runs_its_own_containers_beside_the_originals(cluster, client, machine, tmp_path):
    pod = Pod(client, shell(), nodeName="node-1")
    id, uid = pod.running().container_id, pod.get().metadata.uid
    cluster.berth("backup", str(tmp_path / "file"))
    copy = Cluster(machine, tmp_path / "copy", "--nodes", "2")
    copy.berth("restore", str(tmp_path / "file"))
    with copy:

        def runs_anew():
            (status,) = copy.client.get("pod", pod.name).status.container_statuses
            return status.state.HasField("running") and status.container_id != id

        eventually(runs_anew)
        assert copy.client.get("pod", pod.name).metadata.uid == uid
    assert id.removeprefix("containerd://") in machine.running()
    assert pod.running().container_id == id
    pod.delete()
