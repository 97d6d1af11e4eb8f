"""Secrets stay off the disk, and a root agent keeps namespaces apart."""

import json
import os
import uuid

import pytest

from berth import Client
from berth_agent.runtime import CannotStart
from berth_agent.runtimes.process import confine, namespace_users, shim
from berth_agent.volumes import memory
from tests.agent.bench import need
from tests.agent.builders import is_alive, shell
from tests.agent.nodes import Node, logs
from tests.support import eventually

NOBODY = 65534


def holders(folder, value):
    """The files in a folder that have the value in them. Links are followed."""
    found = (os.path.join(up, name) for up, _, names in os.walk(folder, followlinks=True) for name in names)
    return [path for path in found if os.path.isfile(path) and value.encode() in read(path)]


def read(path):
    with open(path, "rb") as file:
        return file.read()


def test_a_secret_is_in_no_file_of_the_state_folder_and_leaves_memory_with_its_pod(plane, client, tmp_path):
    need(bubblewrap=True)
    value, meta = uuid.uuid4().hex, {"name": f"secret-{uuid.uuid4().hex[:8]}"}
    client.apply({"apiVersion": "v1", "kind": "Secret", "metadata": meta, "stringData": {"KEY": value}})
    volumes = [
        {"name": "plain", "secret": {"secretName": meta["name"]}},
        {"name": "projected", "projected": {"sources": [{"secret": meta}]}},
    ]
    mounts = [{"name": name, "mountPath": f"/berth-test/{name}"} for name in ("plain", "projected")]
    mounts.append({"name": "plain", "mountPath": "/berth-test/part", "subPath": "KEY"})
    container = shell(": $(KEY); exec sleep 300", envFrom=[{"secretRef": meta}], volumeMounts=mounts)
    in_memory = memory.find(tmp_path)
    with Node(plane, client, tmp_path) as node:
        goes, stays = (node.run(container, volumes=volumes) for _ in range(2))
        for name in (goes, stays):
            node.phase(name, "Running")
        assert holders(tmp_path, value) == []

        # The next agent has the variables from the shim.
        node.start()
        node.logs(stays)
        script = "cd /berth-test; cat plain/KEY projected/KEY part; printf $KEY"
        assert node.exec(stays, script) == (4 * value.encode(), b"", 0)
        uid = client.get("pod", goes).metadata.uid
        assert holders(in_memory / uid, value)
        client.delete("pod", goes)
        eventually(lambda: not (in_memory / uid).exists())
    assert not in_memory.exists() and holders(tmp_path, value) == []


async def test_a_command_that_agent_state_1_kept_on_the_disk_serves_until_its_run_ends(bench):
    bench.start(shell("echo $$$$; exec sleep 300", env=[{"name": "KEY", "value": "sesame"}]))
    [pid] = await bench.pids()
    shim_pid = json.loads((bench.run_folder / shim.STARTED).read_text())["shim"]
    command = json.loads(read(f"/proc/{shim_pid}/fd/{shim.COMMAND_FD}"))
    command["env"]["KEY"] = "old sesame"
    (bench.run_folder / shim.SPEC).write_text(json.dumps(command | {"streak": 2}))
    await bench.reopen()
    assert await bench.runtime.exec_sync(bench.pod, "main", ["printenv", "KEY"], 20) == (
        0,
        "old sesame\n",
    )
    bench.runtime.stop(bench.pod, "main", force=True)
    await bench.exit()
    await bench.reopen()
    assert not is_alive(pid) and holders(bench.folder, "sesame") == [] and bench.run.attempt.streak == 2


@pytest.fixture(scope="module")
def root_node(plane, tmp_path_factory):
    need(root=True, bubblewrap=True)
    folder = tmp_path_factory.mktemp("root")
    (folder / "volumes").mkdir()
    flags = "--storage-root", str(folder / "volumes")
    with Client(plane.connection) as client, Node(plane, client, folder, *flags, allow_root=False) as node:
        yield node


def test_one_namespaces_pods_cannot_read_or_signal_anothers(root_node, client, namespace):
    victim = root_node.run(shell("echo $$$$; exec sleep 300", env=[{"name": "KEY", "value": "sesame"}]))
    pid = root_node.pid(victim)
    script = (
        f"grep -c sesame /proc/{pid}/environ; ls /proc/{pid}/cwd/; kill -0 {pid} && echo signals; echo end"
    )

    def attempt(where, **spec):
        name = root_node.run(shell(f"({script}) 2>/dev/null"), namespace=where, restartPolicy="Never", **spec)
        eventually(lambda: client.get("pod", name, where).status.phase == "Succeeded")
        return logs(client, name, namespace=where).split()

    assert attempt("default") == ["1", "signals", "end"]
    assert attempt(namespace) == ["end"]

    context = {"runAsUser": os.stat(f"/proc/{pid}").st_uid}
    name = root_node.run(shell("true"), namespace=namespace, securityContext=context)
    eventually(lambda: "kept for namespaces" in str(client.get("pod", name, namespace).status))


def test_a_claim_that_nobody_wrote_goes_to_the_namespace_once_nobody_uses_it(root_node, client):
    name, folder = f"claim-{uuid.uuid4().hex[:8]}", root_node.folder / "volumes/data"
    folder.mkdir()
    folder.chmod(0o777)
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    claim = shared | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    head = {"apiVersion": "v1", "metadata": {"name": name}}
    client.apply(head | {"kind": "PersistentVolumeClaim", "spec": claim})
    claim = client.get("pvc", name)
    bound = {"claimRef": {"namespace": "default", "name": name, "uid": claim.metadata.uid}}
    volume = shared | bound | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": str(folder)}}
    client.apply(head | {"kind": "PersistentVolume", "spec": volume})
    claim.metadata.annotations["pv.kubernetes.io/bind-completed"] = "yes"
    claim = client.update(claim)
    claim.status.phase = "Bound"
    client.update_status(claim)

    def run(script, **spec):
        container = shell(script, volumeMounts=[{"name": "v", "mountPath": "/berth-test"}])
        volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": name}}]
        return root_node.run(container, volumes=volumes, restartPolicy="Never", **spec)

    def read_it():
        reader = run("echo >> /berth-test/db/file && cat /berth-test/db/file && id -u")
        root_node.phase(reader, "Succeeded")
        return root_node.logs(reader).split()

    script = "umask 077; mkdir /berth-test/db; echo kept > /berth-test/db/file; echo $$$$; exec sleep 300"
    old = run(script, securityContext={"runAsUser": NOBODY})
    root_node.pid(old)
    assert read_it() == ["kept", str(NOBODY)]
    client.delete("pod", old)
    root_node.gone(old)
    kept, user = read_it()
    assert kept == "kept" and int(user) in namespace_users.ids()


def test_inheriting_follows_no_link_and_takes_only_nobodys_files(tmp_path):
    need(root=True)
    top, outside = tmp_path / "top", tmp_path / "outside"
    for path, owner in ((top / "mine", NOBODY), (top / "other", 5), (outside / "file", NOBODY)):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.chown(path, owner, owner)
    (top / "link").symlink_to(outside)
    confine.inherit(str(top), 7, 7)
    assert [path.stat().st_uid for path in (top, top / "mine", top / "other", outside / "file")] == [
        0,
        7,
        5,
        NOBODY,
    ]


def test_namespaces_never_share_an_id_and_keep_theirs(tmp_path):
    ids = {name: namespace_users.assign(tmp_path, name, range(10, 15)) for name in "abcde"}
    assert sorted(ids.values()) == [*range(10, 15)]
    assert ids == {name: namespace_users.assign(tmp_path, name, range(10, 15)) for name in "edcba"}
    with pytest.raises(CannotStart, match="no user id left"):
        namespace_users.assign(tmp_path, "f", range(10, 15))


def test_a_folder_in_memory_that_is_open_to_others_is_not_used(tmp_path):
    (tmp_path / "top").mkdir()
    (tmp_path / "top").chmod(0o755)
    with pytest.raises(memory.Refused, match="open to another user"):
        memory.make_top(tmp_path / "top/node")
