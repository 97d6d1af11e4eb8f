"""An agent touches only its own node, its own pods and what they use."""

import threading

import pytest

from berth import Client, Expired, Forbidden, NotFound, api
from berth.client.operations import Call
from berth.conventions import identities, volumes
from berth.machinery import objects
from berth_agent.volumes.provisioning.local import LocalFolders
from berth_agent.volumes.provisioning.nfs import NfsFolders
from berth_agent.volumes.provisioning.provisioner import new_volume
from tests.apiserver.access import people
from tests.manifests import message, plain, pod


@pytest.fixture(scope="module")
def agent(plane, login):
    with Client(plane.connection) as admin:
        for node in ("mine", "theirs"):
            used = [{"name": "s", "secret": {"secretName": node}}, {"name": "c", "configMap": {"name": node}}]
            admin.apply(
                [plain("Node", node), plain("Secret", node, "default"), plain("ConfigMap", node, "default")]
            )
            admin.apply([pod(node, "default", nodeName=node, volumes=used)])
        admin.apply([plain("Secret", "mine", "kube-system"), plain("Secret", "min", "default")])
    return people.agent(login, "mine")


@pytest.mark.parametrize("kind", ["node", "pod", "secret", "configmap"])
def test_it_reads_its_own_by_name(agent, kind):
    assert agent.get(kind, "mine").metadata.name == "mine"
    assert next(agent.watch(kind, "default", field_selector="metadata.name=mine")).type == "ADDED"
    for forbidden in (
        lambda: agent.get(kind, "theirs"),
        lambda: agent.get(kind, "min"),
        lambda: agent.list(kind, "default"),
        lambda: agent.list(kind, "default", field_selector="metadata.name!=mine"),
    ):
        with pytest.raises(Forbidden):
            forbidden()


def test_a_selector_reaches_no_further(agent):
    assert len(agent.list("pods", field_selector="spec.nodeName=mine")) == 1
    assert not agent.list("pods", field_selector="spec.nodeName=theirs,spec.nodeName=mine")
    for kind, namespace, fields in (
        ("pods", None, "spec.nodeName=theirs"),
        ("pods", None, "spec.nodeName="),
        ("secrets", None, "metadata.name=mine"),
        ("secrets", "kube-system", "metadata.name=mine"),
    ):
        with pytest.raises(Forbidden):
            agent.list(kind, namespace, field_selector=fields)


def test_it_hears_no_more_of_a_secret_once_the_pod_is_gone(agent, client, namespace):
    secret = plain("Secret", "login", namespace)
    client.apply([secret, pod("p", namespace, nodeName="mine", imagePullSecrets=[{"name": "login"}])])
    changes = agent.watch("secrets", namespace, field_selector="metadata.name=login", timeout=30)
    next(changes)
    agent.delete("pod", "p", namespace, grace_period_seconds=0)
    client.apply([secret | {"stringData": {"k": "new"}}])
    with pytest.raises(Forbidden):
        next(changes)


def test_it_is_not_shown_what_a_secret_held_earlier(agent, client):
    before = client.get("secret", "mine").metadata.resource_version
    with pytest.raises(Expired):
        next(agent.watch("secrets", "default", field_selector="metadata.name=mine", version=before))


def test_it_writes_only_the_status_of_its_own_pods(agent, client):
    mine, theirs = (client.get("pod", name) for name in ("mine", "theirs"))
    agent.update_status(mine)
    disguised, held = (objects.event(about, "me", "Normal", "Lie", "", 0) for about in (theirs, mine))
    disguised.involved_object.kind = "Service"
    held.metadata.finalizers.append("example.com/keep")
    with pytest.raises(NotFound):
        agent.update_status(message(pod("gone", "default")))
    for attempt, obj in (
        (agent.update_status, theirs),
        (agent.update, mine),
        (agent.create, message(pod("thief", "default", nodeName="mine"))),
        (agent.update_status, client.get("node", "theirs")),
        (agent.create, api.Node(metadata={"name": "another"})),
        (agent.update, agent.get("secret", "mine")),
        (agent.create, objects.event(theirs, "me", "Normal", "Lie", "", 0)),
        (agent.create, disguised),
        (agent.create, held),
    ):
        with pytest.raises(Forbidden):
            attempt(obj)


@pytest.mark.parametrize(
    ("label", "allowed"),
    [
        ("disk", True),
        ("example.com/rack", True),
        ("topology.kubernetes.io/zone", True),
        ("node.kubernetes.io/instance-type", True),
        ("node-restriction.kubernetes.io/trusted", False),
        ("kubernetes.io/role", False),
        ("a.k8s.io/b", False),
        (identities.CONTROL_PLANE_LABEL, False),
    ],
)
def test_it_cannot_give_its_node_a_reserved_label(agent, label, allowed):
    node = agent.get("node", "mine")
    node.metadata.labels[label] = "x"
    assert isinstance(agent.update_many([node])[0].error, Forbidden) != allowed


def test_it_may_register_with_taints_but_never_lift_them(login):
    agent = people.agent(login, "head", identities.CONTROL_PLANE)
    taints = [{"key": identities.CONTROL_PLANE_LABEL, "effect": "NoSchedule"}]
    labels = {identities.CONTROL_PLANE_LABEL: ""}
    node = agent.create(api.Node(metadata={"name": "head", "labels": labels}, spec={"taints": taints}))
    del node.spec.taints[:]
    with pytest.raises(Forbidden, match="taints"):
        agent.update(node)


def test_it_cannot_keep_a_leaders_lease_alive(agent, client):
    """etcd numbers leases in sequence, so the election's lies between two of the agent's own."""

    def acquire():
        request = api.AcquireNodeLeaseRequest(nodes=["mine"], lease_seconds=60)
        return agent._call(Call("AcquireNodeLease", request)).id

    first, done = acquire(), threading.Event()

    def heartbeats():
        yield api.Candidacy(election="e", identity="leader", lease_seconds=60)
        done.wait()

    try:
        standings = client._stream("Campaign", heartbeats())
        assert next(standings).term
        last = acquire()
        ids = range(first, last + 1)
        assert agent._call(Call("RenewNodeLeases", api.RenewNodeLeasesRequest(ids=ids))).expired == [
            *ids[:-1]
        ]
    finally:
        done.set()


def test_it_makes_volumes_only_for_claims_that_wait_for_it(agent, client, namespace, tmp_path):
    def claim(worker):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        made = message(plain("PersistentVolumeClaim", worker, namespace, spec=spec))
        made.metadata.labels[volumes.WORKER] = worker
        return client.create(made)

    def volume(of, node):
        return new_volume(of, api.StorageClass(), LocalFolders([tmp_path]), node)

    mine, theirs = claim("mine"), claim("theirs")
    unpinned = volume(mine, "mine")
    unpinned.spec.ClearField("node_affinity")
    unpinned.spec.persistent_volume_source.CopyFrom(api.PersistentVolumeSource(host_path={"path": "/"}))
    stolen = objects.copy(mine)
    stolen.spec.volume_name = "anothers"
    for attempt, obj in (
        (agent.create, volume(theirs, "mine")),
        (agent.create, volume(mine, "theirs")),
        (agent.create, unpinned),
        (agent.update, stolen),
        (agent.update, volumes.provisioning_failed(theirs, "mine", 0)),
    ):
        with pytest.raises(Forbidden):
            attempt(obj)
    agent.create(volume(mine, "mine"))
    agent.update(volumes.provisioning_failed(mine, "mine", 0))
    with pytest.raises(Forbidden):
        agent.get("pvc", "mine", namespace)


def test_an_nfs_volume_must_be_where_its_class_says(agent, client, namespace, tmp_path):
    parameters = {"server": "nas", "path": "/pool"}
    nfs = api.StorageClass(
        metadata={"name": namespace}, provisioner=volumes.NFS_PROVISIONER, parameters=parameters
    )
    spec = {"access_modes": ["ReadWriteMany"], "resources": {"requests": {"storage": {"string": "1Gi"}}}}
    metadata = {"namespace": namespace, "name": "data", "labels": {volumes.WORKER: "mine"}}
    client.create(nfs)
    claim = client.create(
        api.PersistentVolumeClaim(metadata=metadata, spec=spec | {"storage_class_name": namespace})
    )
    right = new_volume(claim, nfs, NfsFolders([tmp_path]), "mine")
    for key in ("server", "share", "subdir"):
        wrong = objects.copy(right)
        wrong.spec.persistent_volume_source.csi.volume_attributes[key] = "other"
        with pytest.raises(Forbidden, match="as its class says"):
            agent.create(wrong)
    agent.create(right)
