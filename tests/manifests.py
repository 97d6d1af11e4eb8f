"""Small manifests and objects for tests."""

from berth.machinery import codec


def pod(name, namespace="default", labels=None, **spec):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    spec = {"containers": [{"name": "app", "image": "app:1"}], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def workload(kind, name, namespace="default", replicas=1, **pod_spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(name, **pod_spec)["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}


def plain(kind, name, namespace=None, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


message = codec.from_manifest


def names(objects):
    return [obj.metadata.name for obj in objects]
