"""What a pod is to a Service: an address, ports and conditions. As tuples, which are quick to compare."""

from typing import NamedTuple, TypeAlias

from berth import api
from berth.columns.pod import is_simulated
from berth.conventions import placement, services
from berth.machinery import objects

ZONE = "topology.kubernetes.io/zone"


class Port(NamedTuple):
    name: str
    protocol: str
    port: int
    app_protocol: str

    def message(self) -> api.EndpointPort:
        return api.EndpointPort(
            name=self.name, protocol=self.protocol, port=self.port, app_protocol=self.app_protocol or None
        )


Ports: TypeAlias = tuple[Port, ...]


class Endpoint(NamedTuple):
    uid: str
    pod: str
    addresses: tuple[str, ...]
    node: str
    zone: str
    hostname: str
    ready: bool
    serving: bool
    terminating: bool

    def message(self, namespace: str) -> api.Endpoint:
        return api.Endpoint(
            addresses=self.addresses,
            conditions=api.EndpointConditions(
                ready=self.ready, serving=self.serving, terminating=self.terminating
            ),
            hostname=self.hostname or None,
            target_ref=api.ObjectReference(kind="Pod", namespace=namespace, name=self.pod, uid=self.uid),
            node_name=self.node or None,
            zone=self.zone or None,
        )


def is_reachable(pod: api.Pod) -> bool:
    """Whether the pod has an IPv4 address, and is not simulated."""
    status = pod.status
    if not status.pod_ip or ":" in status.pod_ip or objects.is_finished(pod):
        return False
    if pod.spec.runtime_class_name == placement.PROCESS_RUNTIME or status.pod_ip != status.host_ip:
        return True
    # A simulated pod shows its node's address, where the port may be any other program's.
    begun = any(each.container_id for each in (*status.container_statuses, *status.init_container_statuses))
    return begun and not is_simulated(pod)


def of_pod(pod: api.Pod, service: api.Service, zone: str) -> Endpoint:
    meta, spec = pod.metadata, pod.spec
    serving, terminating = objects.ready_since(pod) is not None, objects.is_deleting(pod)
    ready = service.spec.publish_not_ready_addresses or (serving and not terminating)
    hostname = spec.hostname if spec.subdomain == service.metadata.name else ""
    return Endpoint(
        meta.uid, meta.name, (pod.status.pod_ip,), spec.node_name, zone, hostname, ready, serving, terminating
    )


def ports_of_pod(pod: api.Pod, service: api.Service) -> Ports:
    containers = [*pod.spec.containers, *filter(placement.is_sidecar, pod.spec.init_containers)]
    declared = services.PodPorts(pod, containers)
    return tuple(
        Port(port.name, port.protocol, number, port.app_protocol)
        for port in service.spec.ports
        if (number := declared.in_use(port.target_port, port.protocol))
    )


def of_slice(stored: api.EndpointSlice) -> list[Endpoint]:
    return [
        Endpoint(
            *(each.target_ref.uid, each.target_ref.name, tuple(each.addresses)),
            *(each.node_name, each.zone, each.hostname),
            *(services.is_ready(each), each.conditions.serving, each.conditions.terminating),
        )
        for each in stored.endpoints
    ]


def ports_of_slice(stored: api.EndpointSlice) -> Ports:
    return tuple(Port(each.name, each.protocol, each.port, each.app_protocol) for each in stored.ports)
