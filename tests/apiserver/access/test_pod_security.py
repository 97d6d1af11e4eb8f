"""Pod Security and the other guards, on a real API server."""

import json

import pytest

from berth import Forbidden, Invalid, api
from berth.conventions.security_profiles import APP_ARMOR
from berth.machinery import objects
from berth_deploy.home import Home
from tests.manifests import message, names, plain, pod, workload
from tests.rest import MERGE, Rest
from tests.support import Cluster, eventually

PREFIX = "pod-security.kubernetes.io/"


def labelled(name, **levels):
    manifest = plain("Namespace", name)
    manifest["metadata"]["labels"] = {PREFIX + mode: level for mode, level in levels.items()}
    return manifest


def test_a_pod_that_fails_the_level_is_refused_whoever_writes_it(plane, client, namespace):
    client.apply(labelled(namespace, enforce="baseline"))
    bad = pod("bad", namespace, hostPID=True)
    why = r'pods "bad" is forbidden: violates PodSecurity "baseline:latest": host namespaces \(hostPID'
    for write in (client.apply, lambda each: client.create(message(each), dry_run=True)):
        with pytest.raises(Forbidden, match=why):
            write(bad)
    assert Rest(plane.connection)("POST", f"/api/v1/namespaces/{namespace}/pods", bad).code == 403
    assert client.apply(pod("good", namespace))[0].warnings == []
    assert names(client.list("pods", namespace)) == ["good"]


def test_a_level_holds_for_the_pods_that_are_applied_with_it(client, namespace):
    for name in (namespace, f"{namespace}-new"):
        with pytest.raises(Forbidden, match="restricted:latest"):
            client.apply([labelled(name, enforce="restricted"), pod("root", name)])


def test_an_existing_pod_is_warned_of_and_judged_again_only_for_a_new_image(plane, client, namespace):
    client.apply([pod(name, namespace, hostPID=True) for name in "ab"] + [pod("fine", namespace)])
    done = Cluster(plane.home).berth("label", "namespace", namespace, f"{PREFIX}enforce=baseline")
    assert done.stderr.splitlines() == [
        f'Warning: existing pods in namespace "{namespace}" violate the new PodSecurity enforce level '
        '"baseline:latest"',
        "Warning: a (and 1 other pod): host namespaces",
    ]
    assert client.apply(labelled(namespace, enforce="baseline", warn="baseline"))[0].warnings == []

    stored = client.get("pod", "a", namespace)
    stored.metadata.labels["checked"], stored.spec.active_deadline_seconds = "yes", 60
    stored = client.update(stored)
    stored.status.phase = "Running"
    stored = client.update_status(stored)
    changed = objects.copy(stored)
    changed.spec.containers[0].image = "app:2"
    with pytest.raises(Forbidden, match="host namespaces"):
        client.update(changed)
    assert client.delete("pod", "a", namespace).outcome == "deleted"


def test_no_ephemeral_container_gets_in(plane, client, namespace):
    client.apply([labelled(namespace, enforce="baseline"), pod("a", namespace)])
    debug = {"name": "debug", "image": "debug:1", "securityContext": {"privileged": True}}
    rest, path = Rest(plane.connection), f"/api/v1/namespaces/{namespace}/pods/a"
    for each in (path, f"{path}/ephemeralcontainers"):
        assert rest("PATCH", each, {"spec": {"ephemeralContainers": [debug]}}, MERGE).code >= 400
    assert not client.get("pod", "a", namespace).spec.ephemeral_containers


def test_warn_and_audit_tell_of_pods_and_templates(plane, client, namespace):
    client.apply(labelled(namespace, warn="restricted", audit="baseline"))
    items = [pod("a", namespace), workload("Deployment", "b", namespace, hostPID=True)]
    done = Cluster(plane.home).berth("apply", "-f-", input="\n".join(map(json.dumps, items)))
    assert [line.partition(' "restricted:latest": ')[0] for line in done.stderr.splitlines()] == [
        "Warning: pod/a: would violate PodSecurity",
        "Warning: deployment.apps/b: would violate PodSecurity",
    ]

    def audited():
        lines = (Home(plane.home).logs / "apiserver-1.audit").read_text().splitlines()
        found = (item for line in lines for item in json.loads(line)["items"])
        return {item["name"]: item.get("podSecurity") for item in found if item["namespace"] == namespace}

    why = 'would violate PodSecurity "baseline:latest": host namespaces (hostPID must not be true)'
    eventually(lambda: audited().get("b") == why)
    assert audited()["a"] is None


def test_an_invalid_label_is_refused(client, namespace):
    for name in (namespace, "fresh"):
        with pytest.raises(Invalid, match=r"labels\[pod-security.kubernetes.io/enforce\]"):
            client.apply(labelled(name, enforce="strict"))


def test_only_a_right_across_the_cluster_loosens_a_namespace(login, client, namespace):
    with pytest.raises(Forbidden):
        login(None, "admin", namespace=namespace).apply(labelled(namespace, enforce="baseline"))
    owner = login(None, "cluster-admin", namespace=namespace)
    owner.apply(labelled(namespace, enforce="restricted"))
    for looser in ({}, {"enforce": "baseline"}, {"enforce": "restricted", "enforce-version": "v1.0"}):
        with pytest.raises(Forbidden, match='cannot loosen PodSecurity "restricted:latest"'):
            owner.apply(labelled(namespace, **looser))
    login(None, "cluster-admin").apply(labelled(namespace))
    assert f"{PREFIX}enforce" not in client.get("namespace", namespace).metadata.labels


def test_an_unconfined_annotation_takes_the_host_power(login, namespace):
    editor = login(None, "edit", namespace=namespace)
    alone, made = pod("a", namespace), workload("Deployment", "a", namespace)
    for manifest, holder in ((alone, alone), (made, made["spec"]["template"])):
        holder["metadata"]["annotations"] = {f"{APP_ARMOR}app": "unconfined"}
        with pytest.raises(Forbidden, match='host power "privileged"'):
            editor.apply(manifest)


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_claim_grows_only_if_its_class_allows(client, namespace, is_allowed):
    client.create(
        api.StorageClass(
            metadata={"name": namespace}, provisioner="a.io/b", allow_volume_expansion=is_allowed
        )
    )

    def claim(size):
        wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        return plain("PersistentVolumeClaim", "a", namespace, spec=wanted | {"storageClassName": namespace})

    stored = client.create(message(claim("1Gi")))
    stored.status.phase = "Bound"
    client.update_status(stored)
    [result] = client.apply(claim("2Gi"), check=False)
    assert result.outcome == "changed" if is_allowed else "allowVolumeExpansion" in str(result.error)
