"""Pods: what they get beyond a template's defaults, what may change later, and their status."""

from berth import api
from berth.conventions import placement, security_profiles, services
from berth.machinery import objects
from berth_apiserver.rules import formats, priorities, resources, scheduling
from berth_apiserver.rules.errors import Errors, entry, quote, under
from berth_apiserver.rules.formats import non_negative
from berth_apiserver.rules.immutability import immutable, immutable_except
from berth_apiserver.rules.pod_specs import check_containers
from berth_apiserver.rules.schema import REQUIRED, defaults, fields, kind_rules, memoized, validate

_FIXED = "cannot change in an existing pod: delete the pod and create it again"
_FREE_PORTS = f"metadata.annotations{entry(services.FREE_PORTS)}"


def _validate_spec(spec: api.PodSpec) -> Errors:
    containers = spec.containers[:] + spec.init_containers[:]
    resources.fill_requests(spec, containers)
    for container in containers if spec.host_network else ():
        for port in container.ports:
            port.host_port = port.host_port or port.container_port
    if not spec.HasField("enable_service_links"):
        spec.enable_service_links = True
    if spec.termination_grace_period_seconds < 0:
        spec.termination_grace_period_seconds = 1
    spec.service_account_name = spec.service_account_name or spec.service_account or "default"

    yield from validate(spec)
    yield from check_containers(spec)
    for path, group in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(group[:]):
            if container.image != container.image.strip():
                yield f"{path}[{index}].image", "must not start or end with white space"
    if spec.node_name and spec.scheduling_gates:
        yield "nodeName", "cannot be set while the pod has schedulingGates"


_validate_shared_spec = memoized(_validate_spec)


def _create(pod: api.Pod) -> Errors:
    yield from under("metadata", validate(pod.metadata))
    scheduling.merge_label_keys(pod)
    security_profiles.copy_to_fields(pod)
    spec, status = pod.spec, pod.status
    yield from under("spec", _validate_shared_spec(spec))
    if names := services.free_port_names(pod):
        yield from _free_ports(names, spec)
    status.phase, status.qos_class = "Pending", resources.qos_class(spec)
    if spec.scheduling_gates:
        now = pod.metadata.creation_timestamp.seconds
        why = "Scheduling is blocked due to non-empty scheduling gates"
        objects.set_condition(pod, "PodScheduled", "False", now, "SchedulingGated", why)


def _free_ports(names: list[str], spec: api.PodSpec) -> Errors:
    if spec.runtime_class_name != placement.PROCESS_RUNTIME:
        yield _FREE_PORTS, "is only for pods with runtimeClassName: process"
    if len(set(names)) < len(names):
        yield _FREE_PORTS, "names a port twice"
    declared: dict[str, list[api.ContainerPort]] = {}
    for container in (*spec.containers, *spec.init_containers):
        for port in container.ports:
            declared.setdefault(port.name, []).append(port)
    for name in dict.fromkeys(names):
        ports = declared.get(name, []) if name else []
        if len(ports) != 1:
            yield _FREE_PORTS, f"{quote(name)} must be the name of exactly one of the containers' ports"
        elif ports[0].protocol != "TCP" or ports[0].host_port:
            yield _FREE_PORTS, f"the port {quote(name)} must be TCP, without hostPort or hostNetwork"


def _update(pod: api.Pod, old: api.Pod) -> Errors:
    yield from under("metadata", validate(pod.metadata))
    scheduling.restore_label_keys(pod.spec, old.spec)
    for key in sorted({*security_profiles.keys(pod.metadata), *security_profiles.keys(old.metadata)}):
        if pod.metadata.annotations.get(key) != old.metadata.annotations.get(key):
            yield f"metadata.annotations{entry(key)}", _FIXED
    # A stored pod may have an annotation that was never copied, and its spec can't change.
    if security_profiles.keys(pod.metadata) and security_profiles.effective_spec(old) == old.spec:
        security_profiles.copy_to_fields(pod)
    # Most updates are of labels or finalizers, and the stored spec has been through this.
    if pod.spec != old.spec:
        yield from under("spec", _validate_spec(pod.spec))
    if services.free_port_names(pod) != services.free_port_names(old):
        yield _FREE_PORTS, _FIXED
    if pod.spec != old.spec:
        yield from under("spec", _spec_changes(pod.spec, old.spec))


def _spec_changes(spec: api.PodSpec, old: api.PodSpec) -> Errors:
    # Make a copy of the old spec with each permitted change. Whatever still differs is forbidden.
    allowed = objects.copy(old)
    for group in ("containers", "init_containers"):
        for container, was in zip(getattr(spec, group), getattr(allowed, group), strict=False):
            was.image = container.image
    mutable = ["active_deadline_seconds", "tolerations", "scheduling_gates"]
    if old.scheduling_gates:
        mutable += ["node_selector", "affinity"]
        yield from _only_narrowed(spec, old)
    yield from immutable_except(spec, allowed, *mutable, why=_FIXED)

    if old.active_deadline_seconds and not 0 < spec.active_deadline_seconds <= old.active_deadline_seconds:
        yield "activeDeadlineSeconds", f"can only be lowered, from {old.active_deadline_seconds}"
    kept = {(each.key, each.operator, each.value, each.effect) for each in spec.tolerations}
    for each in old.tolerations:
        if (each.key, each.operator, each.value, each.effect) not in kept:
            yield "tolerations", f"can only be added to, but the one for {quote(each.key)} is changed or gone"
    gates = {gate.name for gate in old.scheduling_gates}
    for index, gate in enumerate(spec.scheduling_gates):
        if gate.name not in gates:
            yield f"schedulingGates[{index}].name", "gates can only be removed from an existing pod"


def _only_narrowed(spec: api.PodSpec, old: api.PodSpec) -> Errors:
    """While a pod is gated, the nodes that it may go to can be narrowed down."""
    if any(spec.node_selector.get(key) != value for key, value in old.node_selector.items()):
        yield "nodeSelector", "can only be added to"
    yield from under(
        "affinity", immutable(spec.affinity, old.affinity, "pod_affinity", "pod_anti_affinity", why=_FIXED)
    )
    terms, before = (
        each.affinity.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms
        for each in (spec, old)
    )
    if before and (len(terms) != len(before) or not all(map(_extends, terms, before))):
        path = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
        yield path, "can only have requirements added at the end of each term"


def _extends(term: api.NodeSelectorTerm, old: api.NodeSelectorTerm) -> bool:
    return (
        term.match_expressions[: len(old.match_expressions)] == old.match_expressions[:]
        and term.match_fields[: len(old.match_fields)] == old.match_fields[:]
    )


fields(
    api.PodStatus,
    phase=formats.one_of("Pending", "Running", "Succeeded", "Failed", "Unknown"),
    nominated_node_name=formats.dns_subdomain,
    observed_generation=non_negative,
)
fields(api.PodCondition, type=(REQUIRED, formats.qualified_name))
fields(api.PodIP, api.HostIP, ip=(REQUIRED, formats.ip_address))
fields(api.FreePort, name=(REQUIRED, formats.port_name), port=(REQUIRED, formats.port_number))
fields(api.ContainerStatus, restart_count=non_negative)


@defaults(api.PodStatus)
def _pod_ips(status: api.PodStatus) -> None:
    """The single address is the first of the list, and wins if they disagree."""
    if status.pod_ips and not status.pod_ip:
        status.pod_ip = status.pod_ips[0].ip
    elif status.pod_ip and (not status.pod_ips or status.pod_ips[0].ip != status.pod_ip):
        del status.pod_ips[:]
        status.pod_ips.add(ip=status.pod_ip)


def _status(pod: api.Pod, old: api.Pod) -> Errors:
    status, was = pod.status, old.status
    status.phase = status.phase or was.phase
    status.qos_class = status.qos_class or was.qos_class
    if not status.free_ports:
        # A writer that knows only Kubernetes' fields must not take them away.
        status.free_ports.extend(was.free_ports)
    if status.qos_class != was.qos_class:
        yield "status.qosClass", f"is {was.qos_class}, and cannot change"
    if status.phase != was.phase and objects.is_finished(old):
        yield "status.phase", f"is {was.phase}, and a finished pod never leaves its phase"
    yield from under("status", validate(status))


kind_rules(
    api.Pod, admit=priorities.admit_pod, create=_create, update=_update, status=_status, generation=("spec",)
)
