"""Deployments, DaemonSets and StatefulSets on a whole cluster."""

import pytest

from berth import Client, api
from berth.machinery import objects
from tests.manifests import names, workload
from tests.support import eventually


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


@pytest.fixture
def berth(cluster, namespace):
    return lambda *args, **options: cluster.berth("-n", namespace, *args, **options)


def app(kind, namespace, pod_spec=None, **spec):
    manifest = workload(kind, "web", namespace, **(pod_spec or {}))
    del manifest["spec"]["replicas"]
    manifest["spec"] |= spec
    return manifest


def image(pod):
    return pod.spec.containers[0].image


def serves(pod):
    return objects.ready_since(pod) is not None and not objects.is_deleting(pod)


def states(client, namespace, listing):
    """The pods that are not terminating, after each change to any pod since the listing."""
    pods = {pod.metadata.uid: pod for pod in listing}
    for change in client.watch("pods", namespace, version=listing.version, timeout=60):
        pods[change.object.metadata.uid] = change.object
        if change.type == "DELETED" or objects.is_deleting(change.object):
            del pods[change.object.metadata.uid]
        yield [*pods.values()]
    pytest.fail(f"the pods stayed {names(pods.values())}")


def test_a_rolling_update_keeps_its_availability_and_can_be_undone(client, namespace, berth, tmp_path):
    # Real processes, which are ready only if there is a file with the name of their version.
    def version(name):
        probe = {"exec": {"command": ["test", "-e", str(tmp_path / name)]}, "periodSeconds": 1}
        container = {"name": "app", "image": name, "command": ["sleep", "600"], "readinessProbe": probe}
        spec = {"runtimeClassName": "process", "containers": [container]}
        strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
        manifest = app("Deployment", namespace, spec, replicas=4, strategy=strategy)
        manifest["metadata"]["annotations"] = {"kubernetes.io/change-cause": f"release {name}"}
        return [manifest]

    def reaches(images, ready):
        for pods in history:
            assert sum(map(serves, pods)) >= 3 and len(pods) <= 5
            if (sorted(map(image, pods)), sum(map(serves, pods))) == (images, ready):
                return

    (tmp_path / "v1").touch()
    (tmp_path / "v2").touch()
    client.apply(version("v1"))
    berth("rollout", "status", "deployment/web")
    history = states(client, namespace, client.list("pods", namespace))
    client.apply(version("v2"))
    reaches(["v2"] * 4, 4)

    client.apply(version("v3"))
    reaches(["v2"] * 3 + ["v3"] * 2, 3)
    stuck = berth("rollout", "status", "deployment/web", "--timeout=200ms", check=False)
    assert stuck.returncode == 1 and "2 out of 4 new replicas" in stuck.stdout and "timed out" in stuck.stderr
    assert berth("rollout", "undo", "deployment/web").stdout == "deployment.apps/web rolled back\n"
    reaches(["v2"] * 4, 4)
    assert "successfully rolled out" in berth("rollout", "status", "deploy", "web", "--revision=4").stdout
    rows = [line.split() for line in berth("rollout", "history", "deployment/web").stdout.splitlines()[2:-1]]
    assert rows == [["1", "release", "v1"], ["3", "release", "v3"], ["4", "release", "v2"]]


def test_a_daemon_set_follows_nodes_as_they_come_and_go(client, namespace, berth):
    def pods_are_for(*nodes):
        def placed():
            return sorted(pod.spec.node_name for pod in client.list("pods", namespace))

        eventually(lambda: placed() == sorted(nodes))

    def label(name, **labels):
        client.apply([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}])

    label("node-1", logs="yes")
    client.apply([app("DaemonSet", namespace, {"nodeSelector": {"logs": "yes"}})])
    pods_are_for("node-1")
    room = {"allocatable": {"pods": {"string": "10"}}}
    client.create(api.Node(metadata={"name": "late", "labels": {"logs": "yes"}}, status=room))
    pods_are_for("node-1", "late")
    client.delete("node", "late")
    label("node-1")
    label("node-2", logs="yes")
    pods_are_for("node-2")

    berth("set", "image", "ds/web", "app=app:2")
    berth("rollout", "status", "ds/web")
    assert [*map(image, client.list("pods", namespace))] == ["app:2"]
    berth("rollout", "undo", "ds/web", "--to-revision=1")
    eventually(lambda: [image(pod) for pod in client.list("pods", namespace) if serves(pod)] == ["app:1"])


def test_a_stateful_sets_pod_comes_back_with_its_claim(client, namespace, berth):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    policy = {"whenScaled": "Delete"}
    templates = [{"metadata": {"name": "data"}, "spec": claim}]
    spec = {"volumeClaimTemplates": templates, "persistentVolumeClaimRetentionPolicy": policy}
    client.apply([app("StatefulSet", namespace, replicas=2, **spec)])
    berth("rollout", "status", "statefulset/web", "--timeout=30s")
    before, claims = client.get("pod", "web-1", namespace), client.list("pvc", namespace)
    assert [(each.metadata.name, each.status.phase) for each in claims] == [
        ("data-web-0", "Bound"),
        ("data-web-1", "Bound"),
    ]

    history = states(client, namespace, client.list("pods", namespace))
    client.delete("pod", "web-1", namespace)
    after = next(pods[1] for pods in history if sum(map(serves, pods)) == 2)
    assert after.metadata.name == "web-1" and after.metadata.uid != before.metadata.uid
    assert (objects.claim_names(after), after.spec.node_name) == (["data-web-1"], before.spec.node_name)
    assert client.get("pvc", "data-web-1", namespace).spec.volume_name == claims[1].spec.volume_name

    berth("scale", "sts/web", "--replicas=1")
    eventually(lambda: names(client.list("pvc", namespace)) == ["data-web-0"])
