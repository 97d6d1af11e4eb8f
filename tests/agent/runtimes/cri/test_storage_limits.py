"""What counts toward a container's limit of ephemeral storage."""

from tests.agent.runtimes.cri.pods import IDLE, Pod, shell
from tests.support import eventually


def test_writable_layers_logs_and_empty_dirs_count_and_are_freed(cluster, client, machine):
    def writer(path, size="2Mi", name="main", **fields):
        limits = {"limits": {"ephemeral-storage": size}}
        return shell(f"yes $(seq 100) | head -c 3000000 >{path}; {IDLE}", name, resources=limits, **fields)

    mount = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
    volumes = [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}]
    within = Pod(client, writer("/data", "4Mi"))
    expected = {
        Pod(client, writer("/data"), writer("/dev/null", "9Mi", "other")): "Container main exceeded",
        Pod(client, writer("/dev/stdout")): "Pod ephemeral local storage usage exceeds",
        Pod(client, writer("/scratch/data", "9Mi", **mount), volumes=volumes): "Usage of EmptyDir",
    }
    for pod, message in expected.items():
        found = pod.phase("Failed")
        assert (found.status.reason, found.status.message[: len(message)]) == ("Evicted", message)
        uid = found.metadata.uid
        eventually(lambda uid=uid: not machine.containers(uid))
        eventually(lambda uid=uid: not [*cluster.home.glob(f"nodes/*/containers/{uid}/*/*.log*")])
        eventually(lambda uid=uid: not [*cluster.home.glob(f"nodes/*/supplies/{uid}")])
    within.running()
    for pod in (within, *expected):
        pod.delete()
