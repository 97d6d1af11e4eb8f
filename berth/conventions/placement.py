"""What a pod needs from a node. Scheduler and agent both count by these rules, so they can't disagree."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.machinery import objects, quantity, selectors

PROCESS_RUNTIME = "process"
# A pod may name these with no RuntimeClass. `cri` is the container runtime's default handler.
BUILT_IN_CLASSES = (PROCESS_RUNTIME, "cri")


def amounts(quantities: Mapping[str, api.Quantity]) -> dict[str, int]:
    """Millicores for `cpu`, whole units for the rest."""
    return {name: quantity.amount(name, value.string) for name, value in quantities.items()}


def is_sidecar(init_container: api.Container) -> bool:
    return init_container.restart_policy == "Always"


def requests(spec: api.PodSpec, unset: Mapping[str, int] | None = None) -> dict[str, int]:
    """The most that the pod asks for at any one time, overhead included.

    `unset` gives amounts to assume for a container that doesn't name a resource.
    """
    assumed = {name: count * _parts(name) for name, count in unset.items()} if unset else {}
    total = _peak(spec, lambda resources: resources.requests, assumed)
    for name, count in _thousandths(spec.overhead).items():
        total[name] = total.get(name, 0) + count
    return _rounded_up(total)


def spec_in_force(pod: api.Pod) -> api.PodSpec:
    """The pod's spec, with the requests that it holds while a resize in place is under way.

    That is the most of what it asks for, is allocated and runs with. An infeasible resize does not count.
    """
    statuses = pod.status.container_statuses[:] + pod.status.init_container_statuses[:]
    if not (reported := {each.name: each for each in statuses if each.HasField("resources")}):
        return pod.spec
    pending = objects.condition(pod, "PodResizePending")
    is_infeasible = pending.reason == "Infeasible" if pending else pod.status.resize == "Infeasible"
    spec: api.PodSpec = objects.copy(pod.spec)
    for container in (*spec.containers, *filter(is_sidecar, spec.init_containers)):
        if status := reported.get(container.name):
            asked = container.resources.requests
            if is_infeasible:
                asked.clear()
            for held in (status.resources.requests, status.allocated_resources):
                so_far = _thousandths(asked)
                for name, count in _thousandths(held).items():
                    if count > so_far.get(name, -1):
                        asked[name].CopyFrom(held[name])
    return spec


def limits(spec: api.PodSpec) -> dict[str, int]:
    """Overhead raises a limit, but sets none where the pod has none."""
    total, overhead = _peak(spec, lambda resources: resources.limits, {}), _thousandths(spec.overhead)
    return _rounded_up({name: count and count + overhead.get(name, 0) for name, count in total.items()})


def _parts(resource: str) -> int:
    """How many thousandths make one of what `amounts` counts."""
    return 1 if resource == "cpu" else 1000


@lru_cache(maxsize=4096)
def _in_thousandths(resource: str, text: str) -> int:
    return min(math.ceil(quantity.parse(text or "0") * 1000), quantity.LARGEST * _parts(resource))


def _thousandths(quantities: Mapping[str, api.Quantity]) -> dict[str, int]:
    """Only a pod's sum is rounded to whole bytes, so that five containers of 0.2Gi fit in 1Gi."""
    return {name: _in_thousandths(name, quantities[name].string) for name in quantities} if quantities else {}


def _rounded_up(thousandths: Mapping[str, int]) -> dict[str, int]:
    return {name: -(-count // _parts(name)) for name, count in thousandths.items()}


def _peak(
    spec: api.PodSpec,
    side: Callable[[api.ResourceRequirements], Mapping[str, api.Quantity]],
    unset: Mapping[str, int],
) -> dict[str, int]:
    def plus(total: dict[str, int], container: api.Container) -> dict[str, int]:
        own = {**unset, **_thousandths(side(container.resources))}
        return total | {name: total.get(name, 0) + count for name, count in own.items()} if total else own

    running: dict[str, int] = {}
    starting = []
    # Slicing is much quicker than iterating over a protobuf list.
    for container in spec.init_containers[:]:
        if is_sidecar(container):
            running = plus(running, container)
        else:
            starting.append(plus(running, container))
    for container in spec.containers[:]:
        running = plus(running, container)
    for step in starting:
        running |= {name: max(count, running.get(name, 0)) for name, count in step.items()}
    if spec.HasField("resources"):
        running |= _thousandths(side(spec.resources))
    return running


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str

    def clashes(self, other: HostPort) -> bool:
        return self[:2] == other[:2] and (self.ip == other.ip or "0.0.0.0" in (self.ip, other.ip))


def host_ports(spec: api.PodSpec) -> tuple[HostPort, ...]:
    """The ports that the pod holds on its node. Init containers that run to an end hold none."""
    return tuple(
        HostPort(port.protocol or "TCP", port.host_port, port.host_ip or "0.0.0.0")
        for container in (*filter(is_sidecar, spec.init_containers[:]), *spec.containers[:])
        for port in container.ports[:]
        if port.host_port > 0
    )


def tolerates(tolerations: Iterable[api.Toleration], taint: api.Taint) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or _accepts(each, taint.value))
        for each in tolerations
    )


def _accepts(toleration: api.Toleration, value: str) -> bool:
    if toleration.operator in ("Gt", "Lt"):
        return selectors.Requirement("", toleration.operator, (toleration.value,)).accepts(value)
    return toleration.value == value


def matches_node_term(term: api.NodeSelectorTerm, name: str, labels: Mapping[str, str]) -> bool:
    """An empty term matches no node."""
    return (
        bool(term.match_expressions or term.match_fields)
        and selectors.matches(selectors.from_expressions(term.match_expressions), labels)
        and selectors.matches(selectors.from_expressions(term.match_fields), {"metadata.name": name})
    )


def matches_node(spec: api.PodSpec, name: str, labels: Mapping[str, str]) -> bool:
    """Whether a node passes the pod's node selector and required node affinity."""
    if any(labels.get(key) != value for key, value in spec.node_selector.items()):
        return False
    affinity = spec.affinity.node_affinity
    if not affinity.HasField("required_during_scheduling_ignored_during_execution"):
        return True
    terms = affinity.required_during_scheduling_ignored_during_execution.node_selector_terms
    return any(matches_node_term(term, name, labels) for term in terms)


def runtimes(node: api.Node) -> frozenset[str]:
    """What the node declares that it runs: `process`, `simulated`, or a container runtime's handlers."""
    return frozenset(handler.name for handler in node.status.runtime_handlers)


def can_run(declared: frozenset[str], spec: api.PodSpec) -> bool:
    """Whether a node with these runtimes can run the pod. A node that declares none takes any."""
    if not declared:
        return True
    if spec.runtime_class_name == PROCESS_RUNTIME:
        return PROCESS_RUNTIME in declared
    return bool(declared - {PROCESS_RUNTIME})


def has_own_network(spec: api.PodSpec) -> bool:
    return not spec.host_network and spec.runtime_class_name != PROCESS_RUNTIME
