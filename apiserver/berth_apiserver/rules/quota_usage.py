"""What an object takes of a quota: Kubernetes' quota evaluators. All amounts are in thousandths."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from berth import api
from berth.conventions import gpus, placement, volumes
from berth.machinery import kinds, objects, quantity, selectors
from berth.machinery.kinds import Kind, Object
from berth_apiserver.rules import resources

COMPUTE = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
COUNTS = (
    *("pods", "configmaps", "secrets", "persistentvolumeclaims", "resourcequotas", "replicationcontrollers"),
    *("services", "services.nodeports", "services.loadbalancers"),
)
_EPHEMERAL = ("ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage")
STANDARD = (*COMPUTE, *COUNTS, *_EPHEMERAL, "requests.storage")
HUGE_PAGES = ("hugepages-", "requests.hugepages-")
# Every namespace has these limits, and a quota that names one sets it. They are in whole units.
BYTES, OBJECTS = "berth.dev/stored-bytes", "berth.dev/stored-objects"
CAPS = {BYTES: 1 << 30, OBJECTS: 600_000}
# A share of a GPU is asked for by annotation, and counts as that much of one.
GPUS, GPU_FRACTION = f"requests.{gpus.RESOURCE}", gpus.FRACTION
_BY_CLASS = ".storageclass.storage.k8s.io/"
_ONE = 1000


class Usage(NamedTuple):
    amounts: Mapping[str, int]
    # The scopes that the object is in, each with its class if it has one.
    scopes: Mapping[str, str] = {}


class Quota(NamedTuple):
    name: str
    hard: Mapping[str, int]
    selector: selectors.Selector

    @classmethod
    def of(cls, quota: api.ResourceQuota) -> "Quota":
        spec = quota.spec
        tests = [selectors.Requirement(scope, "Exists") for scope in spec.scopes]
        for each in spec.scope_selector.match_expressions:
            tests.append(selectors.Requirement(each.scope_name, each.operator, (*each.values,)))
        return cls(quota.metadata.name, resources.amounts(spec.hard), (*tests,))

    def covers(self, kind: Kind, usage: Usage) -> bool:
        """A scope is about claims or about pods, and no test of it picks another kind, not even NotIn."""
        return all(
            kind.message is (api.PersistentVolumeClaim if each.key == "VolumeAttributesClass" else api.Pod)
            and each.accepts(usage.scopes.get(each.key))
            for each in self.selector
        )


def count_name(kind: Kind) -> str:
    return f"count/{kind.plural}.{kind.group}".rstrip(".")


_COUNTED = {count_name(kind): kind for kind in kinds.KINDS if kind.namespaced and not kind.read_only}


def kind_counted_by(resource: str) -> Kind | None:
    """None if no object takes any of it."""
    if resource == "requests.storage" or _BY_CLASS in resource:
        return _COUNTED["count/persistentvolumeclaims"]
    if resource in COUNTS:
        return _COUNTED.get(f"count/{resource.partition('.')[0]}")
    if resource in STANDARD or resource.startswith(("requests.", *HUGE_PAGES)):
        return _COUNTED["count/pods"]
    name = resource.removeprefix("count/")
    may_be_custom = name != resource and name.count(".") > 1 and not kinds.known_as(name)
    return kinds.custom(name) if may_be_custom else _COUNTED.get(resource)


def of(kind: Kind, obj: Object) -> Usage:
    """Only a pod, a claim or a Service is looked at. Raises Invalid for a bad quantity."""
    counts = {count_name(kind): _ONE}
    if isinstance(obj, api.Pod):
        return Usage(counts if objects.is_finished(obj) else counts | _pod(obj), _pod_scopes(obj.spec))
    if kind.resource in COUNTS:
        counts[kind.plural] = _ONE
    if isinstance(obj, api.PersistentVolumeClaim):
        size = placement.amounts(obj.spec.resources.requests).get("storage", 0)
        own = {"persistentvolumeclaims": _ONE, "requests.storage": size * _ONE}
        if name := volumes.class_name(obj):
            own |= {f"{name}{_BY_CLASS}{resource}": amount for resource, amount in own.items()}
        attributes = obj.spec.volume_attributes_class_name
        return Usage(counts | own, {"VolumeAttributesClass": attributes} if attributes else {})
    if isinstance(obj, api.Service) and obj.spec.type in ("NodePort", "LoadBalancer"):
        counts["services.nodeports"] = _ONE * sum(bool(port.node_port) for port in obj.spec.ports)
        counts["services.loadbalancers"] = _ONE * (obj.spec.type == "LoadBalancer")
    return Usage(counts)


def _pod(pod: api.Pod) -> dict[str, int]:
    found = {"pods": _ONE}
    for side, totals in (("requests", placement.requests(pod.spec)), ("limits", placement.limits(pod.spec))):
        for name, count in totals.items():
            amount = count if name == "cpu" else count * _ONE
            if side == "requests" or name in STANDARD:
                found[f"{side}.{name}"] = amount
            if side == "requests" and "/" not in name:
                found[name] = amount
    if share := resources.millis(pod.metadata.annotations.get(GPU_FRACTION, "0")):
        found[GPUS] = found.get(GPUS, 0) + max(share, 0)
    return found


def _pod_scopes(spec: api.PodSpec) -> dict[str, str]:
    scopes = {
        "Terminating" if spec.HasField("active_deadline_seconds") else "NotTerminating": "",
        "BestEffort" if resources.qos_class(spec) == "BestEffort" else "NotBestEffort": "",
    }
    if spec.priority_class_name:
        scopes["PriorityClass"] = spec.priority_class_name
    for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
        preferred = (
            each.pod_affinity_term for each in rules.preferred_during_scheduling_ignored_during_execution
        )
        for term in (*rules.required_during_scheduling_ignored_during_execution, *preferred):
            if term.namespaces or term.HasField("namespace_selector"):
                scopes["CrossNamespacePodAffinity"] = ""
    return scopes


def unspecified(spec: api.PodSpec, limited: Iterable[str]) -> dict[str, Sequence[str]]:
    """Under a quota on CPU or memory, each container or the whole pod must name it. The ones that don't."""
    missing: dict[str, Sequence[str]] = {}
    for resource in sorted({*COMPUTE}.intersection(limited)):
        side, _, name = resource.rpartition(".")
        if name not in getattr(spec.resources, side := side or "requests"):
            containers = spec.containers[:] + spec.init_containers[:]
            if names := sorted(each.name for each in containers if name not in getattr(each.resources, side)):
                missing[resource] = names
    return missing


def show(resource: str, amount: int) -> str:
    """A size is written with the suffix that makes it shortest."""
    decimal = quantity.canonical(f"{amount}m")
    is_size = any(word in resource for word in ("memory", "hugepages-", "bytes")) or resource.endswith(
        "storage"
    )
    if is_size and amount % (1024 * _ONE) == 0:
        return min(quantity.canonical(f"{amount // (1024 * _ONE)}Ki"), decimal, key=len)
    return decimal
