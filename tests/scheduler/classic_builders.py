"""Short ways to write clusters as manifests, and to put them to a classic policy."""

import numpy as np

from berth.machinery.codec import from_manifest
from berth_scheduler.config.policy import from_policy
from tests.scheduler import builders

ZONE = "topology.kubernetes.io/zone"
WEB = {"app": "web"}


def make(kind, name, api_version="v1", meta=None, **body):
    metadata = {"name": name, "uid": name, **(meta or {})}
    return from_manifest({"apiVersion": api_version, "kind": kind, "metadata": metadata, **body})


def node(name, labels=None, annotations=None, conditions=None, room=None, images=None, **spec):
    status = {
        "allocatable": {"cpu": 10, "memory": "10Gi", "pods": 110, **(room or {})},
        "conditions": [{"type": key, "status": value} for key, value in (conditions or {}).items()],
        "images": [{"names": [key], "sizeBytes": size << 20} for key, size in (images or {}).items()],
    }
    return make("Node", name, meta={"labels": labels, "annotations": annotations}, spec=spec, status=status)


def pod(name="p", on=None, labels=None, meta=None, requests=None, limits=None, ports=None, **spec):
    resources = {"requests": requests, "limits": limits}
    containers = [{"name": "main", "image": "app", "resources": resources, "ports": ports}]
    spec = {"schedulerName": "default-scheduler", "nodeName": on, "containers": containers, **spec}
    return make("Pod", name, meta={"namespace": "default", "labels": labels, **(meta or {})}, spec=spec)


def web_pods(**counts):
    return [pod(f"{host}-{index}", host, WEB) for host, count in counts.items() for index in range(count)]


def service(selector=WEB):
    return make("Service", "web", meta={"namespace": "default"}, spec={"selector": selector})


def taints(effect, count=1):
    return [{"key": f"k{index}", "effect": effect} for index in range(count)]


def entry(name, **argument):
    return {"name": name, "argument": argument or None}


def under(objects, predicates=(), priorities=(), **settings):
    policy = {"kind": "Policy", "predicates": list(predicates), "priorities": list(priorities), **settings}
    return builders.scheduler_of(*objects, profile=from_policy(policy))


def rejections(scheduler, asking):
    """The reason and particulars for each node that the pod doesn't fit, whether asked of all rows or one."""
    framework, shape = builders.framework_of(scheduler), scheduler.shapes.of(asking)
    nodes = framework.nodes
    found = {
        nodes.infos[row].name: (each.reason, each.plugin.particulars(each.need, each.reason, nodes, row))
        for each in framework.rejections(shape)
        for row in np.flatnonzero(each.rows).tolist()
    }
    assert found.keys() == {
        nodes.infos[row].name for row in nodes.by_name().tolist() if not framework.fits(shape, "", row)
    }
    return found


def scores(scheduler, asking):
    """Each priority's weighted scores on the nodes where the pod fits, in order of their names."""
    framework, shape = builders.framework_of(scheduler), scheduler.shapes.of(asking)
    feasible = np.flatnonzero(framework.totals(shape) > -np.inf)
    order = np.argsort([framework.nodes.infos[row].name for row in feasible])
    return {name: values[order].tolist() for name, values in framework.scores(shape, feasible).items()}
