"""A pod's spec as a whole, in a Pod or in a template."""

from collections.abc import Iterable, Sequence

from berth import api
from berth.conventions import placement
from berth.util.wording import did_you_mean
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, quote, step, under
from berth_apiserver.rules.formats import dns_label, dns_subdomain, ip_address, one_of, qualified_name
from berth_apiserver.rules.meta import LABELS
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Required,
    Whole,
    at_most,
    checks,
    defaults,
    exactly_one,
    fields,
    unique,
)
from berth_apiserver.rules.security import has_own_users

_SIDECAR_ONLY = ("lifecycle", "liveness_probe", "readiness_probe", "startup_probe")


def _host_ports(containers: Iterable[tuple[int, api.Container]]) -> Errors:
    """These containers run at the same time."""
    taken = set()
    for i, container in containers:
        for j, port in enumerate(container.ports[:]):
            if port.host_port:
                if (claim := (port.host_port, port.protocol, port.host_ip)) in taken:
                    yield f"[{i}].ports[{j}].hostPort", f"{port.host_port} is used twice in this pod"
                taken.add(claim)


def _containers(containers: Sequence[api.Container]) -> Errors:
    return _host_ports(enumerate(containers[:]))


def _init_containers(containers: Sequence[api.Container]) -> Errors:
    for index, container in enumerate(containers):
        yield from _host_ports([(index, container)])
        for name in _SIDECAR_ONLY:
            if not placement.is_sidecar(container) and container.HasField(name):
                path = step(container.DESCRIPTOR.fields_by_name[name])
                yield f"[{index}].{path}", "is only for init containers with restartPolicy: Always"


def _no_ephemeral_containers(containers: Sequence[api.EphemeralContainer]) -> Errors:
    yield "", "cannot be set in a manifest"


def _search_domain(domain: str) -> str | None:
    if domain == "." or not dns_subdomain(domain.removesuffix(".").replace("_", "x")):
        return None
    return dns_subdomain(domain)


fields(
    api.PodSpec,
    containers=(Required("give at least one container"), Whole(_containers)),
    init_containers=Whole(_init_containers),
    ephemeral_containers=Whole(_no_ephemeral_containers),
    volumes=unique("name"),
    restart_policy=(Default("Always"), one_of("Always", "OnFailure", "Never")),
    termination_grace_period_seconds=Default(30),
    active_deadline_seconds=formats.between(1, formats.MAX_INT32),
    dns_policy=(
        Default("ClusterFirst"),
        one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    ),
    hostname=dns_label,
    subdomain=dns_label,
    node_name=dns_subdomain,
    node_selector=LABELS,
    scheduler_name=Default("default-scheduler"),
    scheduling_gates=unique("name"),
    priority_class_name=dns_subdomain,
    preemption_policy=formats.preemption_policy,
    runtime_class_name=dns_subdomain,
    service_account_name=dns_subdomain,
    resource_claims=unique("name"),
)
fields(api.PodTemplateSpec, metadata=ALWAYS, spec=ALWAYS)
fields(api.PodDNSConfig, nameservers=(ip_address, at_most(3)), searches=(_search_domain, at_most(32)))
fields(api.PodDNSConfigOption, name=REQUIRED)
fields(api.HostAlias, ip=(REQUIRED, ip_address), hostnames=dns_subdomain)
fields(api.PodOS, name=(REQUIRED, one_of("linux", "windows")))
fields(api.PodReadinessGate, condition_type=(REQUIRED, qualified_name))
fields(api.PodSchedulingGate, name=(REQUIRED, qualified_name))
fields(
    api.PodResourceClaim,
    name=(REQUIRED, dns_label),
    resource_claim_name=dns_subdomain,
    resource_claim_template_name=dns_subdomain,
)


@defaults(api.PodSpec)
def _service_account_alias(spec: api.PodSpec) -> None:
    if name := spec.service_account_name or spec.service_account:
        spec.service_account_name = spec.service_account = name


@checks(api.PodResourceClaim)
def _claim_source(claim: api.PodResourceClaim) -> Errors:
    return exactly_one(claim, "resource_claim_name", "resource_claim_template_name")


@checks(api.PodSpec)
def _dns(spec: api.PodSpec) -> Errors:
    if spec.dns_policy == "None" and not spec.dns_config.nameservers:
        yield "dnsConfig.nameservers", "is required when dnsPolicy is None"


def check_containers(spec: api.PodSpec, claim_templates: Iterable[str] = ()) -> Errors:
    """Check each container against the rest of a defaulted spec. Claim templates count as volumes."""
    # For each volume, whether it comes from a claim.
    volumes = {
        volume.name: any(map(volume.volume_source.HasField, ("persistent_volume_claim", "ephemeral")))
        for volume in spec.volumes[:]
    } | dict.fromkeys(claim_templates, True)
    claims = {claim.name for claim in spec.resource_claims[:]}
    names = set()
    for path, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers[:]):
            if container.name and container.name in names:
                yield f"{path}[{index}].name", f"{quote(container.name)} is the name of another container"
            names.add(container.name)
            yield from under(f"{path}[{index}]", _fits_pod(container, spec))
            yield from under(f"{path}[{index}]", _references(container, volumes, claims))


def _fits_pod(container: api.Container, spec: api.PodSpec) -> Errors:
    if spec.runtime_class_name == placement.PROCESS_RUNTIME:
        if not container.command:
            yield "command", "is required with runtimeClassName: process, since no image supplies one"
    elif not container.image:
        yield "image", "is required, unless the pod has runtimeClassName: process"
    for index, port in enumerate(container.ports if spec.host_network else ()):
        if port.host_port not in (0, port.container_port):
            yield f"ports[{index}].hostPort", "must equal containerPort when hostNetwork is true"
    if container.HasField("lifecycle"):
        grace = max(spec.termination_grace_period_seconds, 0)
        hooks = {"postStart": container.lifecycle.post_start, "preStop": container.lifecycle.pre_stop}
        for path, hook in hooks.items():
            if hook.sleep.seconds > grace:
                yield f"lifecycle.{path}.sleep", f"must be at most terminationGracePeriodSeconds, {grace}"
    unmasked = container.HasField("security_context") and container.security_context.proc_mount == "Unmasked"
    if unmasked and not has_own_users(spec):
        yield "securityContext.procMount", "Unmasked needs hostUsers: false"


def _references(container: api.Container, volumes: dict[str, bool], claims: set[str]) -> Errors:
    for index, mount in enumerate(container.volume_mounts[:]):
        if mount.name and mount.name not in volumes:
            hint = did_you_mean(mount.name, list(volumes)[:100])
            yield f"volumeMounts[{index}].name", f"the pod has no volume {quote(mount.name)}{hint}"
    for index, device in enumerate(container.volume_devices[:]):
        if not volumes.get(device.name):
            yield f"volumeDevices[{index}].name", "must name a persistentVolumeClaim or ephemeral volume"
    for index, claim in enumerate(container.resources.claims[:]):
        if claim.name not in claims:
            yield f"resources.claims[{index}]", f"the pod's resourceClaims have no {quote(claim.name)}"
