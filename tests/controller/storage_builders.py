"""Claims, volumes and classes, as a user would write them."""

from berth import api
from berth.conventions import volumes
from tests.manifests import message, plain, pod


def claim(name="data", size="1Gi", of="", namespace="default", modes=("ReadWriteOnce",), **spec):
    """With `of=None` it names no class."""
    spec = {
        "accessModes": [*modes],
        "resources": {"requests": {"storage": size}},
        "storageClassName": of,
        **spec,
    }
    return message(plain("PersistentVolumeClaim", name, namespace, spec=spec))


def volume(
    name="pv", size="1Gi", of="", modes=("ReadWriteOnce",), policy="Retain", on=None, labels=None, **spec
):
    spec = {
        "accessModes": [*modes],
        "capacity": {"storage": size},
        "storageClassName": of,
        "persistentVolumeReclaimPolicy": policy,
        **(
            {}
            if spec.keys() & {"nfs", "local", "hostPath", "csi"}
            else {"hostPath": {"path": f"/data/{name}"}}
        ),
        **spec,
    }
    made = message(plain("PersistentVolume", name, spec=spec))
    made.metadata.labels.update(labels or {})
    if on:
        term = made.spec.node_affinity.required.node_selector_terms.add()
        term.match_expressions.add(key=volumes.HOSTNAME, operator="In", values=on.split())
    return made


def storage_class(name, provisioner="kubernetes.io/no-provisioner", waits=False, default=False, **fields):
    return api.StorageClass(
        metadata={"name": name, "annotations": {volumes.DEFAULT_CLASS: "true"} if default else {}},
        provisioner=provisioner,
        volume_binding_mode="WaitForFirstConsumer" if waits else "Immediate",
        **fields,
    )


def user(name, *claims, namespace="default", **spec):
    used = [{"name": f"v{n}", "persistentVolumeClaim": {"claimName": each}} for n, each in enumerate(claims)]
    return message(pod(name, namespace, **{"volumes": used, "terminationGracePeriodSeconds": 0, **spec}))


def ephemeral(of=None):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": of,
    }
    return {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}
