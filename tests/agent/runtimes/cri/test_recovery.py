"""Containers through the death of their agent, their sandbox and their runtime, and through `berth down`."""

import json

import pytest

from tests.agent.runtimes.cri.machine import IMAGE, Cluster
from tests.agent.runtimes.cri.pods import IDLE, Pod, once, shell
from tests.support import eventually


def agent_pid(cluster, node):
    return json.loads((cluster.home / "run" / f"{node}.json").read_bytes())["pid"]


def with_init(client, **spec):
    """A pod whose container prints how often its init container has run."""
    mount = {"volumeMounts": [{"name": "work", "mountPath": "/work"}]}
    return Pod(
        client,
        shell(f"wc -l </work/inits; {IDLE}", **mount),
        initContainers=[shell("echo >>/work/inits", "init", **mount)],
        volumes=[{"name": "work", "emptyDir": {}}],
        **spec,
    )


def kill(machine, id):
    machine.ctr("tasks", "kill", "--signal", "KILL", id.removeprefix("containerd://"))


def test_a_restarted_agent_adopts_its_containers(cluster, client, machine):
    stays, ends = Pod(client, shell(), nodeName="node-1"), once(client, IDLE, nodeName="node-1")
    goes, neighbour = Pod(client, shell(), nodeName="node-1"), Pod(client, shell(), nodeName="node-2")
    before = {pod: (pod.running().container_id, pod.get().status.pod_ip) for pod in (stays, neighbour)}
    goes.running()
    uid, ending, pid = goes.get().metadata.uid, ends.running().container_id, agent_pid(cluster, "node-1")

    machine.run("bash", "-c", f"kill -STOP {pid}")
    kill(machine, ending)
    client.delete("pod", goes.name, grace_period_seconds=0)
    machine.run("bash", "-c", f"kill -9 {pid}")

    assert ends.phase("Failed").status.container_statuses[0].state.terminated.reason == "Error"
    eventually(lambda: not machine.containers(uid))
    for pod, (id, ip) in before.items():
        assert (pod.running().container_id, pod.get().status.pod_ip) == (id, ip)
        assert id.removeprefix("containerd://") in machine.running()
    stays.delete()
    neighbour.delete()


def test_a_sandbox_that_dies_is_made_again_and_initialized(client, machine):
    pod = with_init(client)
    container = pod.running().container_id.removeprefix("containerd://")
    ip = pod.get().status.pod_ip
    [sandbox] = eventually(lambda: len(ids := machine.containers(pod.get().metadata.uid)) == 2 and ids) - {
        container
    }
    kill(machine, sandbox)
    pod.running(restarts=1)
    eventually(lambda: pod.logs() == "2\n")
    assert pod.get().status.pod_ip != ip and container not in machine.running()
    pod.delete()


def test_pods_outlast_a_runtime_that_is_away(cluster, client, machine):
    stays, goes = Pod(client, shell()), Pod(client, shell())
    id, agents = stays.running().container_id, [agent_pid(cluster, node) for node in ("node-1", "node-2")]
    goes.running()
    machine.kill_containerd()
    try:
        client.delete("pod", goes.name)
        new = once(client, "echo late")
        new.container(lambda each: "does not answer" in each.state.waiting.message)
    finally:
        machine.start_containerd()
    assert new.output() == "late\n"
    eventually(lambda: goes.name not in [pod.metadata.name for pod in client.list("pods")])
    assert stays.running().container_id == id
    assert agents == [agent_pid(cluster, node) for node in ("node-1", "node-2")]
    stays.delete()


@pytest.mark.timeout(240)
@pytest.mark.long
def test_down_stops_only_its_own_containers_and_up_runs_them_again(client, machine, tmp_path):
    machine.ctr("containers", "create", IMAGE, "strangers")
    # Its node has the same name as the other cluster's.
    bystander = Pod(client, shell(), nodeName="node-1")
    id = bystander.running().container_id
    with Cluster(machine, tmp_path, "--nodes", "1") as other:
        pod, done = with_init(other.client), once(other.client, "echo done")
        flush = "trap 'sleep 2.5; echo flushed; exit 0' TERM; echo up; sleep 1000 & wait"
        hook = {"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "echo hook >/proc/1/fd/1"]}}}}
        task = once(other.client, flush, hook, terminationGracePeriodSeconds=60)
        pod.running()
        task.running()
        eventually(task.logs)
        done.output()
        uid = pod.get().metadata.uid

        other.berth("down")
        assert not machine.containers(uid)
        assert id.removeprefix("containerd://") in machine.running()
        other.berth("up")
        pod.running(restarts=1)
        eventually(lambda: pod.logs() == "2\n")
        assert done.output() == "done\n"
        assert task.phase("Failed").status.reason == "Terminated"
        assert task.logs() == "up\nhook\nflushed\n"
    assert bystander.running().container_id == id
    assert "strangers" in machine.ctr("containers", "list", "--quiet")
