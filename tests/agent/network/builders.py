"""Services, slices and pods for tests."""

from berth import api
from berth.conventions import services
from berth.machinery import objects
from tests.manifests import message, plain, pod


def service(name="web", namespace="default", **spec):
    return plain(
        "Service", name, namespace, spec={"selector": {"app": "web"}, "ports": [{"port": 80}], **spec}
    )


def endpoint_slice(owner, port, *endpoints, name=None, namespace="default"):
    """A user's own slice. By default it leads to this machine."""
    labels = {services.SERVICE_NAME: owner}
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": name or f"{owner}-{port}", "namespace": namespace, "labels": labels},
        "addressType": "IPv4",
        "ports": [{"name": "", "protocol": "TCP", "port": port}],
        "endpoints": [*endpoints] or [{"addresses": ["127.0.0.1"], "nodeName": "node-1"}],
    }


def running(name, ip="10.1.0.1", *, ready=True, port=8080, container="containerd://1", **spec):
    ports = [{"name": "http", "containerPort": port, "protocol": "TCP"}]
    containers = [{"name": "app", "image": "app:1", "ports": ports}]
    made = message(pod(name, labels={"app": "web"}, containers=containers, nodeName="node-1", **spec))
    made.metadata.uid = name
    made.status.CopyFrom(api.PodStatus(phase="Running", pod_ip=ip, host_ip="127.0.0.1"))
    made.status.container_statuses.add(name="app", container_id=container)
    objects.set_condition(made, "Ready", str(ready), 0)
    return made


def policy(name, namespace="default", **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
