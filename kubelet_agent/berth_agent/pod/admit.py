"""Admit: the node's own check of whether a pod may run on it, with the kubelet's reasons. No I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from berth import api
from berth.conventions import placement
from berth.machinery import quantity
from berth_agent.runtime import CRI_RUNTIME, SIMULATED_RUNTIME, Runtime

_CHECKED_FIRST = {"pods": 0, "cpu": 1, "memory": 2, "ephemeral-storage": 3}
# The priority of the class system-cluster-critical.
_CRITICAL_PRIORITY = 2_000_000_000
_ALL_IPS = "0.0.0.0"
_MEMORY_TAINT = api.Taint(key="node.kubernetes.io/memory-pressure", effect="NoSchedule")


class Rejection(NamedTuple):
    reason: str
    message: str


class PodRequests(NamedTuple):
    """What a pod holds on its node until it ends."""

    amounts: dict[str, int]
    ports: tuple[placement.HostPort, ...]

    @classmethod
    def of(cls, spec: api.PodSpec) -> PodRequests:
        return cls(placement.requests(spec) | {"pods": 1}, placement.host_ports(spec))


class Allocations:
    """The resources and host ports that one node's admitted pods hold."""

    def __init__(self) -> None:
        self.used: dict[str, int] = {}
        # By protocol and number, how many hold the port on each IP.
        self.ports: dict[tuple[str, int], Counter[str]] = {}
        self._pods: dict[str, PodRequests] = {}

    def add(self, uid: str, requests: PodRequests) -> None:
        self._pods[uid] = requests
        for protocol, number, ip in requests.ports:
            self.ports.setdefault((protocol, number), Counter())[ip] += 1
        for name, count in requests.amounts.items():
            self.used[name] = self.used.get(name, 0) + count

    def release(self, uid: str) -> None:
        """Free a pod's resources and ports, if it holds any."""
        if requests := self._pods.pop(uid, None):
            for protocol, number, ip in requests.ports:
                ips = self.ports[protocol, number]
                ips[ip] -= 1
                if not ips[ip]:
                    del ips[ip]
                if not ips:
                    del self.ports[protocol, number]
            for name, count in requests.amounts.items():
                self.used[name] -= count

    def is_taken(self, port: placement.HostPort) -> bool:
        ips = self.ports.get((port.protocol, port.port))
        return ips is not None and (port.ip == _ALL_IPS or port.ip in ips or _ALL_IPS in ips)


def runtime_for(spec: api.PodSpec, runtimes: Collection[str]) -> str:
    """Only a pod that asks for it by name runs on the host."""
    if spec.runtime_class_name == placement.PROCESS_RUNTIME:
        return placement.PROCESS_RUNTIME
    return CRI_RUNTIME if CRI_RUNTIME in runtimes else SIMULATED_RUNTIME


def admit(
    spec: api.PodSpec,
    requests: PodRequests,
    node: api.Node,
    allocations: Allocations,
    runtimes: Mapping[str, Runtime],
) -> Rejection | None:
    """Why the pod can't run on the node, or None if it can."""
    if rejection := _shortage(requests, node, allocations):
        return rejection
    name = node.metadata.name
    if not placement.matches_node(spec, name, node.metadata.labels):
        return _failed("NodeAffinity", "didn't match Pod's node affinity/selector")
    if spec.node_name != name:
        return _failed("NodeName", "didn't match the requested node name")
    if any(map(allocations.is_taken, requests.ports)):
        return _failed("NodePorts", "didn't have free ports for the requested pod ports")
    for taint in node.spec.taints:
        if taint.effect == "NoExecute" and not placement.tolerates(spec.tolerations, taint):
            return _failed("TaintToleration", "had taints that the pod didn't tolerate")
    runtime = runtimes.get(runtime_for(spec, runtimes))
    if runtime is None:
        if placement.PROCESS_RUNTIME in runtimes:
            return Rejection("UnsupportedRuntime", "Node runs only pods with runtimeClassName: process")
        return Rejection("UnsupportedRuntime", "Node is simulated, and cannot run process pods")
    if unsupported := runtime.unsupported_settings(spec):
        return Rejection("UnsupportedSetting", unsupported)
    return None


def is_critical(spec: api.PodSpec) -> bool:
    return spec.priority >= _CRITICAL_PRIORITY


def under_pressure(pod: api.Pod, pressures: Collection[str]) -> Rejection | None:
    """Why the pod can't run on a node with these conditions, or None if it can."""
    if not pressures or is_critical(pod.spec):
        return None
    if {*pressures} == {"MemoryPressure"} and (
        pod.status.qos_class != "BestEffort" or placement.tolerates(pod.spec.tolerations, _MEMORY_TAINT)
    ):
        return None
    return Rejection("Evicted", f"The node had condition: [{' '.join(sorted(pressures))}].")


def _shortage(requests: PodRequests, node: api.Node, allocations: Allocations) -> Rejection | None:
    allocatable, short = node.status.allocatable, {}
    for name, requested in requests.amounts.items():
        capacity = quantity.amount(name, allocatable[name].string) if name in allocatable else 0
        used = allocations.used.get(name, 0)
        if requested and requested > capacity - used:
            short[name] = f"{name}, requested: {requested}, used: {used}, capacity: {capacity}"
    if not short:
        return None
    first = min(short, key=lambda name: (_CHECKED_FIRST.get(name, len(_CHECKED_FIRST)), name))
    return Rejection(f"OutOf{first}", f"Node didn't have enough resource: {short[first]}")


def _failed(predicate: str, why: str) -> Rejection:
    return Rejection(predicate, f"Predicate {predicate} failed: node(s) {why}")
