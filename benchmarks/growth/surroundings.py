"""The small cluster that a grown object meets. It has all that the object names, so it grows with it."""

import json

from benchmarks.growth import generator, items
from benchmarks.growth.cases import NOW
from berth import api
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery import codec, limits, objects
from berth_sim.store import Store

_NEIGHBOURS = 4


def _object(message, name, namespace="default", labels=(), **parts):
    meta = {"name": name, "namespace": namespace, "uid": name, "labels": dict(labels)}
    obj = codec.from_json(message, {"metadata": meta, **parts})
    obj.metadata.uid = name if message is api.ServiceAccount else f"{message.__name__}-{name}"
    return obj


def plain_pod(name, labels=(), **spec):
    container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "1m"}}}
    spec = {"containers": [container], "schedulerName": "default-scheduler", **spec}
    return _object(api.Pod, name, "default", {"app": "neighbour", **dict(labels)}, spec=spec)


def around(manifest, nodes):
    """A store without the object. Even nodes have the label values that it asks for, and odd ones others."""
    store, text = Store(NOW), json.dumps(manifest)

    def named(prefix):
        return generator.numbered(prefix, text)

    keys = [*named("key-"), *named("own-")][: generator.MOST_LABELS]
    room = {"cpu": "1000", "memory": "1Ti", "pods": "110"} | dict.fromkeys(named("example.com/r"), "10000")
    taints = [{"key": key, "effect": "NoExecute"} for key in named("taint-") if manifest["kind"] != "Node"]
    for number in range(nodes):
        name = f"node-{number}"
        labels = {"kubernetes.io/hostname": name} | dict.fromkeys(keys, f"value-{number % 2 * 10**6}")
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        spec = {"taints": taints[: limits.FIELDS["NodeSpec.taints"]] if number % 4 == 0 else []}
        store.put(_object(api.Node, name, "", labels, spec=spec, status=status))
        store.put(_object(api.Lease, name, LEASES_NAMESPACE))

    ports = (
        [{"name": name, "containerPort": 80} for name in named("p")] if manifest["kind"] == "Service" else []
    )
    for number in range(_NEIGHBOURS):
        labels, node = dict.fromkeys(keys, items.VALUE), f"node-{number % nodes}"
        pod = plain_pod(f"neighbour-{number}", labels, nodeName=node, tolerations=[{"operator": "Exists"}])
        pod.spec.containers[0].ports.extend(codec.from_json(api.ContainerPort, port) for port in ports)
        pod.status.phase, pod.status.pod_ip = "Running", f"10.200.0.{number + 1}"
        objects.set_condition(pod, "Ready", "True", NOW)
        store.put(pod)
    service = {"selector": {"app": "neighbour"}, "ports": [{"name": "port-0", "port": 80}]}
    store.create(_object(api.Service, "neighbour", spec=service))

    files = dict.fromkeys(named("file-"), "dGV4dA==")
    store.put(_object(api.ConfigMap, "settings", data=files))
    store.put(_object(api.Secret, "settings", data=files))
    store.put(_object(api.ConfigMap, "few", data={"A": "1", "B": "2"}))
    for name in named("owner-"):
        store.put(_object(api.ServiceAccount, name))
    if manifest["kind"] != "StorageClass":
        how = {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}
        store.put(_object(api.StorageClass, "grown", "", **how))
    claim = items.CLAIM | {"storageClassName": "grown", "volumeMode": "Filesystem"}
    for name in ("own-claim", *named("claim-")):
        store.put(_object(api.PersistentVolumeClaim, name, spec=claim, status={"phase": "Pending"}))
    return store
