"""What the agent does for every real runtime, on containers."""

from tests.agent.runtimes.cri.images import Image
from tests.agent.runtimes.cri.pods import IDLE, Pod, shell
from tests.support import eventually

NEWER = "berth.test/busybox:newer"


def test_a_new_image_restarts_a_container_between_its_hooks(machine, cluster):
    machine.load(NEWER, Image())
    hooks = {
        "postStart": {"exec": {"command": ["sh", "-c", "echo post >>/shared/story"]}},
        "preStop": {"exec": {"command": ["sh", "-c", "echo pre >>/shared/story"]}},
    }
    mounts = [{"name": "shared", "mountPath": "/shared"}]
    container = shell(f"echo began; {IDLE}", lifecycle=hooks, volumeMounts=mounts)
    pod = Pod(cluster.client, container, volumes=[{"name": "shared", "emptyDir": {}}], restartPolicy="Never")
    changed = pod.phase("Running")
    changed.spec.containers[0].image = NEWER
    cluster.client.update(changed)
    assert pod.running(restarts=1).image == NEWER

    done = cluster.berth("exec", "-i", pod.name, "--", "cat", "/shared/story", "-", input="typed\n")
    assert done.stdout == "post\npre\npost\ntyped\n"
    assert pod.logs(previous=True) == "began\n"
    node, uid = changed.spec.node_name, changed.metadata.uid
    [used] = eventually(
        lambda: [c for c in cluster.client.usage([node], containers=True)[0].containers if c.pod_uid == uid]
    )
    assert used.memory_bytes > 0
    pod.delete()


def test_a_sub_path_waits_for_the_image_so_that_a_failing_pull_shows_steadily(cluster):
    mounts = [{"name": "work", "mountPath": "/work", "subPath": "part"}]
    container = shell(image="berth.test/absent:1", imagePullPolicy="Never", volumeMounts=mounts)
    pod = Pod(cluster.client, container, volumes=[{"name": "work", "emptyDir": {}}])
    pod.waiting("ErrImageNeverPull")
    [volume] = cluster.home.glob(f"nodes/*/supplies/{pod.get().metadata.uid}/volumes/work")
    assert not (volume / "part").exists()
    pod.delete()


def test_a_delete_lets_an_exec_probe_finish(client):
    say = "echo {} >/proc/1/fd/1".format
    script = f"{say('began')}; until [ -e /tmp/told ]; do sleep 0.1; done; sleep 1; {say('ended')}"
    probe = {"exec": {"command": ["sh", "-c", script]}, "timeoutSeconds": 60}
    main = "trap 'touch /tmp/told' TERM; echo trapped; while true; do sleep 0.1; done"
    pod = Pod(client, shell(main, livenessProbe=probe), terminationGracePeriodSeconds=60)
    pod.running()
    eventually(lambda: {"began", "trapped"} <= {*pod.logs().split()})
    client.delete("pod", pod.name)
    eventually(lambda: "ended" in pod.logs())
    pod.delete(grace_period_seconds=1)
