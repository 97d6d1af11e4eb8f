"""Storage on a whole cluster. No test here has an NFS class, so no agent ever calls `mount`."""

import json
import os
import signal
from pathlib import Path

import pytest

from berth import Client, api
from berth.conventions import volumes
from berth.machinery import objects
from berth_deploy import default_class
from tests.controller.storage_builders import claim, ephemeral, storage_class, user, volume
from tests.support import eventually, running_cluster


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(schedulers=2, nodes=2, simulated_nodes=2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


def find(client, kind, name, namespace=None):
    return next(iter(client.list(kind, namespace, field_selector=f"metadata.name={name}")), None)


def reaches(client, phase, kind, name, namespace=None):
    return eventually(
        lambda: (obj := find(client, kind, name, namespace)) and obj.status.phase == phase and obj
    )


def create(client, *objs):
    assert [result.error for result in client.create_many(objs)] == [None] * len(objs)


def said(client, namespace, reason):
    return [event.message for event in client.list("events", namespace) if event.reason == reason]


def on(node):
    return {"nodeSelector": {volumes.HOSTNAME: node}}


def release(client, namespace, made):
    """Bind a claim to the volume, and delete the claim."""
    name = made.metadata.name
    create(client, made, claim(name, namespace=namespace, volumeName=name))
    reaches(client, "Bound", "pvc", name, namespace)
    client.delete("pvc", name, namespace)


def filled(folder):
    (folder / "sub").mkdir(parents=True)
    (folder / "sub/file").write_text("data")
    return folder


def test_a_claim_binds_the_smallest_nfs_volume_that_fits(cluster, client, namespace):
    many, nfs = ["ReadWriteMany"], {"server": "nfs.invalid", "path": "/export"}
    for name, size, modes in [
        ("s", "1Gi", many),
        ("once", "2Gi", ["ReadWriteOnce"]),
        ("m", "5Gi", many),
        ("l", "9Gi", many),
    ]:
        create(client, volume(f"nfs-{name}", size, modes=modes, nfs=nfs))
        reaches(client, "Available", "pv", f"nfs-{name}")
    create(client, claim("shared", "2Gi", namespace=namespace, modes=many))
    reaches(client, "Bound", "pvc", "shared", namespace)
    reaches(client, "Bound", "pv", "nfs-m")
    row = cluster.berth("get", "pvc", "-n", namespace).stdout.splitlines()[1]
    assert row.split()[:5] == ["shared", "Bound", "nfs-m", "5Gi", "RWX"]
    words = " ".join(cluster.berth("describe", "pv", "nfs-m").stdout.split())
    assert f"Status: Bound Claim: {namespace}/shared Reclaim Policy: Retain Access Modes: RWX" in words
    assert "Server: nfs.invalid Path: /export ReadOnly: false" in words


def test_two_claims_never_get_one_volume(client, namespace):
    create(client, *(claim(f"c{n}", of="few", namespace=namespace) for n in range(30)))
    create(client, *(volume(f"few-{n}", of="few") for n in range(10)))

    def bound():
        return [each for each in client.list("pvc", namespace) if each.status.phase == "Bound"]

    eventually(lambda: len(bound()) >= 10)
    pairs = {
        (pv.metadata.name, pv.spec.claim_ref.name)
        for pv in client.list("pv")
        if volumes.class_name(pv) == "few"
    }
    assert sorted((each.spec.volume_name, each.metadata.name) for each in bound()) == sorted(pairs)
    assert 'storageclass.storage.k8s.io "few" not found' in said(client, namespace, "ProvisioningFailed")


def test_the_default_class_waits_for_a_pod_protects_its_claim_and_deletes_the_folder(
    cluster, client, namespace
):
    create(client, claim(of=None, namespace=namespace))
    eventually(lambda: said(client, namespace, "WaitForFirstConsumer"))
    assert find(client, "pvc", "data", namespace).status.phase == "Pending"

    create(client, user("app", "data", namespace=namespace, **on("node-2")))
    pod = reaches(client, "Running", "pod", "app", namespace)
    bound = reaches(client, "Bound", "pvc", "data", namespace)
    assert pod.spec.node_name == "node-2"
    made = find(client, "pv", bound.spec.volume_name)
    folder = Path(made.spec.persistent_volume_source.local.path)
    assert folder.is_dir() and folder.parent == cluster.home / "volumes/node-2"
    assert [n.metadata.name for n in client.list("nodes") if volumes.is_reachable(made, n)] == ["node-2"]

    filled(folder)
    client.delete("pv", made.metadata.name)
    client.delete("pvc", "data", namespace)
    # The controller works in order, so once it has seen to this claim it has seen the deletions too.
    create(client, claim("later", of="none", namespace=namespace))
    eventually(lambda: said(client, namespace, "ProvisioningFailed"))
    assert objects.is_deleting(find(client, "pvc", "data", namespace))
    assert find(client, "pv", made.metadata.name) and (folder / "sub/file").exists()
    assert "Terminating (lasts" in cluster.berth("describe", "pvc", "data", "-n", namespace).stdout

    client.delete("pod", "app", namespace)
    eventually(lambda: not find(client, "pv", made.metadata.name))
    assert not folder.exists() and not find(client, "pvc", "data", namespace)


@pytest.mark.parametrize("scheduler", ["default-scheduler", "classic"])
def test_waiting_pods_never_count_on_one_volume(client, namespace, scheduler):
    create(client, storage_class(namespace, waits=True))
    create(client, *(volume(f"{namespace}-{n}", of=namespace, on=f"node-{n}") for n in (1, 2)))
    for n in (1, 2):
        reaches(client, "Available", "pv", f"{namespace}-{n}")
    create(client, *(claim(name, of=namespace, namespace=namespace) for name in "abc"))
    create(client, *(user(name, name, namespace=namespace, schedulerName=scheduler) for name in "abc"))
    for name in "ab":
        node = reaches(client, "Running", "pod", name, namespace).spec.node_name
        assert find(client, "pvc", name, namespace).spec.volume_name == f"{namespace}-{node[-1]}"
    eventually(
        lambda: any(
            "didn't find available persistent volumes" in m
            for m in said(client, namespace, "FailedScheduling")
        )
    )
    assert not find(client, "pod", "c", namespace).spec.node_name


def test_a_simulated_node_serves_an_ephemeral_volume_that_goes_with_its_pod(cluster, client, namespace):
    create(client, user("app", namespace=namespace, volumes=[ephemeral()], **on("sim-0002")))
    reaches(client, "Running", "pod", "app", namespace)
    made = find(client, "pv", find(client, "pvc", "app-scratch", namespace).spec.volume_name)
    assert volumes.SIMULATED in made.metadata.annotations and not Path(volumes.host_path(made)).exists()
    client.delete("pod", "app", namespace)
    eventually(lambda: not find(client, "pv", made.metadata.name))


def test_retain_keeps_the_data(cluster, client, namespace):
    folder = filled(cluster.home / "volumes/node-1/kept")
    release(client, namespace, volume("kept", on="node-1", local={"path": str(folder)}))
    assert reaches(client, "Released", "pv", "kept").spec.claim_ref.name == "kept"
    client.delete("pv", "kept")
    eventually(lambda: not find(client, "pv", "kept"))
    assert (folder / "sub/file").read_text() == "data"


def test_recycle_empties_the_folder_and_offers_the_volume_again(cluster, client, namespace):
    folder = filled(cluster.home / "volumes/node-1/reused")
    release(client, namespace, volume("reused", policy="Recycle", hostPath={"path": str(folder)}))
    assert not reaches(client, "Available", "pv", "reused").spec.HasField("claim_ref")
    assert [*folder.iterdir()] == []


@pytest.mark.parametrize("policy", ["Delete", "Recycle"])
@pytest.mark.parametrize("where", ["outside", "link", "root", "other-node"])
def test_a_volume_elsewhere_fails_untouched(cluster, client, namespace, tmp_path, policy, where):
    root, data = cluster.home / "volumes/node-1", filled(tmp_path / "data")
    path, why = data, "not under a storage root"
    if where == "link":
        (root / namespace).symlink_to(tmp_path)
        path, why = root / namespace / "data", "is a symbolic link"
    elif where == "root":
        path, data, why = root, filled(root / namespace), "is a storage root"
    elif where == "other-node":
        path = data = filled(root.with_name("node-2") / namespace)
    release(client, namespace, volume(namespace, policy=policy, on="node-1", local={"path": str(path)}))
    assert why in reaches(client, "Failed", "pv", namespace).status.message
    assert (data / "sub/file").read_text() == "data"


def test_a_failed_provisioning_sends_the_pod_to_another_node(cluster, client, namespace):
    root = cluster.home / "volumes/node-1"
    root.rename(root.with_name("away"))
    try:
        liking = {"matchExpressions": [{"key": volumes.HOSTNAME, "operator": "In", "values": ["node-1"]}]}
        terms = [{"weight": 100, "preference": liking}]
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
        create(
            client,
            claim(of=None, namespace=namespace),
            user("app", "data", namespace=namespace, affinity=affinity),
        )
        assert reaches(client, "Running", "pod", "app", namespace).spec.node_name != "node-1"
        assert any("node-1 is not a folder" in each for each in said(client, namespace, "ProvisioningFailed"))
    finally:
        root.with_name("away").rename(root)


def test_a_waiting_pod_outlasts_its_scheduler_and_its_node(cluster, client, namespace):
    """The test plays a slow provisioner from outside."""

    def selected():
        return find(client, "pvc", "data", namespace).metadata.annotations.get(volumes.SELECTED_NODE)

    for name in ("spare-1", "spare-2"):
        metadata = {"name": name, "labels": {volumes.HOSTNAME: name, "spare": "yes"}}
        status = {
            "allocatable": {"pods": {"string": "9"}},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        create(client, api.Node(metadata=metadata, status=status))
    create(
        client, storage_class("slow", "example.com/slow", waits=True), claim(of="slow", namespace=namespace)
    )
    tolerant = {"nodeSelector": {"spare": "yes"}, "tolerations": [{"operator": "Exists"}]}
    create(client, user("app", "data", namespace=namespace, **tolerant))
    first = eventually(selected)
    client.delete("node", first)
    second = eventually(lambda: (node := selected()) != first and node)

    processes = json.loads(cluster.berth("status", "-o", "json").stdout)["processes"]
    os.kill(next(p["pid"] for p in processes if p["role"] == "scheduler" and p["leader"]), signal.SIGKILL)
    assert not find(client, "pod", "app", namespace).spec.node_name
    create(client, volume("slow", of="slow", on=second, claimRef={"namespace": namespace, "name": "data"}))
    assert eventually(lambda: find(client, "pod", "app", namespace).spec.node_name) == second
    assert volumes.is_bound(find(client, "pvc", "data", namespace))


def test_a_deleted_default_class_stays_deleted(cluster, client):
    assert "standard (default) berth.dev/local-path Delete WaitForFirstConsumer" in " ".join(
        cluster.berth("get", "sc").stdout.split()
    )
    assert "IsDefaultClass: Yes" in " ".join(cluster.berth("describe", "sc", "standard").stdout.split())
    client.delete("sc", "standard")
    default_class.offer(client)
    assert not find(client, "sc", "standard")
