"""Variables and volumes, from the API server to a process."""

import subprocess

import pytest

from berth import Client
from berth.conventions import volumes
from tests.agent.bench import need
from tests.agent.builders import shell
from tests.agent.nodes import Node
from tests.support import eventually


@pytest.fixture(scope="module")
def node(plane, tmp_path_factory):
    need(bubblewrap=True)
    with Client(plane.connection) as client, Node(plane, client, tmp_path_factory.mktemp("node")) as node:
        yield node


def put(node, kind, name, **fields):
    node.client.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields})


def with_volume(node, script, source, env=(), **mount):
    container = shell(script, env=[*env], volumeMounts=[{"name": "v", "mountPath": "/berth-test", **mount}])
    return node.run(container, volumes=[{"name": "v", **source}], restartPolicy="Never")


def complaint(node, name):
    def events():
        return node.client.list("events", field_selector=f"involvedObject.name={name}")

    return eventually(lambda: [each.message for each in events() if each.reason == "FailedMount"])[0]


def test_a_pod_waits_for_its_secret_which_stays_private(node):
    env = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "late", "key": "a"}}}]
    script = "echo $A $(A) $(cat /berth-test/a); exec sleep 300"
    name = with_volume(node, script, {"secret": {"secretName": "late"}}, env)
    assert complaint(node, name) == 'MountVolume.SetUp failed for volume "v": secret "late" not found'
    node.container(name, lambda status: status.state.waiting.reason == "ContainerCreating")
    put(node, "Secret", "late", stringData={"a": "hunter2"})
    pod = node.phase(name, "Running")
    assert eventually(lambda: node.logs(name)) == "hunter2 hunter2 hunter2\n"

    assert "hunter2" not in f"{pod}{[*node.client.list('events')]}{node.plane.log(node.name)}"
    search = ["grep", "-rl", "--devices=skip", "hunter2", node.folder]
    for file in subprocess.check_output(search, text=True).splitlines():
        inside = (node.folder / file).relative_to(node.folder)
        assert any(not (node.folder / each).stat().st_mode & 0o077 for each in inside.parents[:-1]), file
    node.client.delete("pod", name)
    node.gone(name)
    eventually(lambda: subprocess.run(search, capture_output=True).returncode == 1)


def test_a_pod_starts_once_its_host_path_appears(node, tmp_path):
    source = {"hostPath": {"path": str(tmp_path / "late"), "type": "Directory"}}
    env = [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
    name = with_volume(node, "touch /berth-test/made", source, env, subPathExpr="pods/$(POD)")
    assert "late does not exist" in complaint(node, name)
    (tmp_path / "late").mkdir()
    node.phase(name, "Succeeded")
    assert (tmp_path / "late/pods" / name / "made").exists()


def test_data_on_a_claim_outlives_its_pod(node, tmp_path):
    writer = with_volume(node, "echo kept > /berth-test/a", {"persistentVolumeClaim": {"claimName": "data"}})
    assert 'persistentvolumeclaim "data" not found' in complaint(node, writer)
    # There is no controller here to bind them.
    modes, size = {"accessModes": ["ReadWriteOnce"]}, {"storage": "1Gi"}
    meta = {"name": "data", "annotations": {volumes.BIND_COMPLETED: "yes"}}
    spec = {**modes, "resources": {"requests": size}, "volumeName": "pv"}
    put(node, "PersistentVolumeClaim", "data", metadata=meta, spec=spec)
    ref = {"namespace": "default", "name": "data", "uid": node.client.get("pvc", "data").metadata.uid}
    term = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["a"]}]}
    place = {"local": {"path": str(tmp_path)}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    put(node, "PersistentVolume", "pv", spec={**modes, **place, "capacity": size, "claimRef": ref})
    node.container(writer, lambda entry: "rules this node out" in entry.state.waiting.message)
    labelled = node.client.get("node", node.name)
    labelled.metadata.labels["rack"] = "a"
    node.client.update(labelled)
    node.phase(writer, "Succeeded")
    node.client.delete("pod", writer)
    node.gone(writer)
    source = {"persistentVolumeClaim": {"claimName": "data", "readOnly": True}}
    reader = with_volume(node, "cat /berth-test/a; ! rm /berth-test/a 2>&-", source)
    node.phase(reader, "Succeeded")
    assert node.logs(reader) == "kept\n"


def test_files_follow_their_sources_also_under_the_next_agent(node):
    put(node, "ConfigMap", "live", data={"a": "one"})
    label = {"path": "b", "fieldRef": {"fieldPath": "metadata.labels['b']"}}
    source = {
        "projected": {"sources": [{"configMap": {"name": "live"}}, {"downwardAPI": {"items": [label]}}]}
    }
    name = with_volume(node, "cd /berth-test; while sleep 0.05; do echo $(cat a b); done", source)
    node.phase(name, "Running")

    def shows(text):
        eventually(lambda: node.logs(name, tail=1) == f"{text}\n")

    shows("one")
    put(node, "ConfigMap", "live", data={"a": "two"})
    shows("two")
    pod = node.client.get("pod", name)
    pod.metadata.labels["b"] = "A"
    node.client.update(pod)
    shows("twoA")
    node.kill()
    (stale := node.folder / "supplies/stale/volumes/v").mkdir(parents=True)
    put(node, "ConfigMap", "live", data={"a": "three"})
    pod = node.client.get("pod", name)
    pod.metadata.labels["b"] = "B"
    node.client.update(pod)
    node.start()
    shows("threeB")
    eventually(lambda: not stale.parents[1].exists())
    assert node.client.get("pod", name).status.container_statuses[0].restart_count == 0


def test_a_path_that_is_too_deep_holds_up_only_its_pod(node):
    put(node, "ConfigMap", "deep", data={"a": "one"})
    source = {"configMap": {"name": "deep", "items": [{"key": "a", "path": "a/" * 1200 + "a"}]}}
    name = with_volume(node, "true", source)
    assert 'failed for volume "v"' in complaint(node, name)
    volume = node.folder / "supplies" / node.client.get("pod", name).metadata.uid / "volumes/v"
    eventually(lambda: not [*volume.iterdir()])
    node.client.delete("pod", name)
    node.gone(name)


def test_sub_paths_keep_their_files_through_an_update_and_hide_no_later_key(node):
    put(node, "ConfigMap", "parts", data={"a": "old"})
    items = [{"key": "a", "path": "folder/a"}, {"key": "late", "path": "late"}]
    parts = {"whole": "", "folder": "folder", "file": "folder/a", "missing": "late"}
    mounts = [{"name": "v", "mountPath": f"/berth-test/{at}", "subPath": path} for at, path in parts.items()]
    script = "cd /berth-test; until [ -f whole/late ] && [ $(ls -A whole | wc -l) = 4 ]; do sleep 0.02; done"
    name = node.run(
        shell(f"{script}; cat whole/folder/a whole/late folder/a file; ls missing", volumeMounts=mounts),
        volumes=[{"name": "v", "configMap": {"name": "parts", "items": items, "optional": True}}],
        restartPolicy="Never",
    )
    home = node.folder / "supplies" / node.phase(name, "Running").metadata.uid
    put(node, "ConfigMap", "parts", data={"a": "new ", "late": "late "})
    node.phase(name, "Succeeded")
    assert node.logs(name) == "new late oldold"
    eventually(lambda: not home.exists())
