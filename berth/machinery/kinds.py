"""The one table of the kinds that Berth serves."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar, TypeAlias

from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.message import DecodeError, Message

from berth import api
from berth.errors import Invalid, UnknownKind
from berth.util.wording import did_you_mean

# A message of any kind in the table. They share `metadata` but no base class that says so.
Object: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind's names and scope. Its defaults, checks and columns are found by its message class."""

    message: type[Object]
    api_version: str
    plural: str
    short_names: tuple[str, ...] = ()
    namespaced: bool = True
    # What field selectors may name, besides metadata.name and metadata.namespace.
    fields: tuple[str, ...] = ()
    # Berth itself creates and changes such objects.
    read_only: bool = False
    # Why no such object can be stored, if none can.
    refusal: str = ""
    is_custom: ClassVar[bool] = False

    @cached_property
    def name(self) -> str:
        return str(self.message.DESCRIPTOR.name)

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def qualified(self) -> str:
        """As kubectl prints it before a name: `pod`, `deployment.apps`."""
        return f"{self.name.lower()}.{self.group}".rstrip(".")

    @cached_property
    def type_url(self) -> str:
        return f"type.googleapis.com/{self.message.DESCRIPTOR.full_name}"

    @cached_property
    def has_status(self) -> bool:
        return "status" in self.message.DESCRIPTOR.fields_by_name

    @cached_property
    def has_scale(self) -> bool:
        return self.message in SCALED

    @cached_property
    def resource(self) -> str:
        """A name that no other kind has."""
        return f"{self.plural}.{self.group}".rstrip(".") if self.is_custom else self.plural

    @cached_property
    def singular(self) -> str:
        return self.name.lower()

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """All that kubectl takes for it, in lower case."""
        groups = ("", self.group, f"{self.api_version.rpartition('/')[2]}.{self.group}")
        names = (self.name.lower(), self.singular, self.plural, *self.short_names)
        return tuple(f"{name}.{group}".rstrip(".") for name in names for group in groups)


@dataclass(frozen=True, eq=False)
class CustomKind(Kind):
    """One version of a kind whose objects are CustomResources. All versions of a kind are equal.

    Only one from a `Catalog` has its definition.
    """

    declared: str = ""
    definition: api.CustomResourceDefinition = field(default_factory=api.CustomResourceDefinition, repr=False)
    version: api.CustomResourceDefinitionVersion = field(
        default_factory=api.CustomResourceDefinitionVersion, repr=False
    )
    is_custom: ClassVar[bool] = True

    @classmethod
    def defined(
        cls, definition: api.CustomResourceDefinition, version: api.CustomResourceDefinitionVersion
    ) -> CustomKind:
        spec = definition.spec
        return cls(
            api.CustomResource,
            f"{spec.group}/{version.name}",
            spec.names.plural,
            tuple(spec.names.short_names),
            namespaced=spec.scope == "Namespaced",
            fields=tuple(each.json_path.removeprefix(".") for each in version.selectable_fields),
            declared=spec.names.kind,
            definition=definition,
            version=version,
        )

    @cached_property
    def name(self) -> str:
        return self.declared

    @cached_property
    def singular(self) -> str:
        return self.definition.spec.names.singular or self.name.lower()

    @cached_property
    def has_status(self) -> bool:
        return bool(self.version.subresources.HasField("status"))

    @cached_property
    def has_scale(self) -> bool:
        return bool(self.version.subresources.HasField("scale"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomKind) and self.resource == other.resource

    def __hash__(self) -> int:
        return hash(self.resource)


_RBAC = "rbac.authorization.k8s.io/v1"
_KUEUE = "kueue.x-k8s.io/v1beta2"
_POD_FIELDS = (
    *("spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName"),
    *("spec.hostNetwork", "status.phase", "status.podIP", "status.nominatedNodeName"),
)
_EVENT_FIELDS = (
    *(f"involvedObject.{name}" for name in ("kind", "namespace", "name", "uid", "apiVersion", "fieldPath")),
    *("involvedObject.resourceVersion", "reason", "reportingComponent", "type"),
)

KINDS = (
    Kind(api.Namespace, "v1", "namespaces", ("ns",), namespaced=False, fields=("status.phase",)),
    Kind(api.Node, "v1", "nodes", ("no",), namespaced=False, fields=("spec.unschedulable",)),
    Kind(api.Pod, "v1", "pods", ("po",), fields=_POD_FIELDS),
    Kind(api.Event, "v1", "events", ("ev",), fields=_EVENT_FIELDS),
    Kind(api.ConfigMap, "v1", "configmaps", ("cm",)),
    Kind(api.Secret, "v1", "secrets", fields=("type",)),
    Kind(api.ServiceAccount, "v1", "serviceaccounts", ("sa",)),
    Kind(api.Service, "v1", "services", ("svc",), fields=("spec.clusterIP", "spec.type")),
    Kind(api.Endpoints, "v1", "endpoints", ("ep",)),
    Kind(api.PersistentVolume, "v1", "persistentvolumes", ("pv",), namespaced=False),
    Kind(api.PersistentVolumeClaim, "v1", "persistentvolumeclaims", ("pvc",)),
    Kind(api.ResourceQuota, "v1", "resourcequotas", ("quota",)),
    Kind(api.LimitRange, "v1", "limitranges", ("limits",)),
    Kind(api.ReplicaSet, "apps/v1", "replicasets", ("rs",), fields=("status.replicas",)),
    Kind(api.Deployment, "apps/v1", "deployments", ("deploy",)),
    Kind(api.DaemonSet, "apps/v1", "daemonsets", ("ds",)),
    Kind(api.StatefulSet, "apps/v1", "statefulsets", ("sts",)),
    Kind(api.ControllerRevision, "apps/v1", "controllerrevisions"),
    Kind(api.Job, "batch/v1", "jobs"),
    Kind(api.CronJob, "batch/v1", "cronjobs", ("cj",)),
    Kind(api.HorizontalPodAutoscaler, "autoscaling/v2", "horizontalpodautoscalers", ("hpa",)),
    Kind(api.EndpointSlice, "discovery.k8s.io/v1", "endpointslices"),
    Kind(api.NetworkPolicy, "networking.k8s.io/v1", "networkpolicies", ("netpol",)),
    Kind(api.Ingress, "networking.k8s.io/v1", "ingresses", ("ing",)),
    Kind(api.IngressClass, "networking.k8s.io/v1", "ingressclasses", namespaced=False),
    Kind(api.AddressGroup, "berth.dev/v1", "addressgroups"),
    Kind(api.NodeNetwork, "berth.dev/v1", "nodenetworks", namespaced=False),
    Kind(api.StorageClass, "storage.k8s.io/v1", "storageclasses", ("sc",), namespaced=False),
    Kind(api.CSINode, "storage.k8s.io/v1", "csinodes", namespaced=False),
    Kind(api.PriorityClass, "scheduling.k8s.io/v1", "priorityclasses", ("pc",), namespaced=False),
    Kind(api.RuntimeClass, "node.k8s.io/v1", "runtimeclasses", namespaced=False),
    Kind(api.PodDisruptionBudget, "policy/v1", "poddisruptionbudgets", ("pdb",)),
    Kind(api.PodGroup, "scheduling.x-k8s.io/v1alpha1", "podgroups", ("pg", "pgs")),
    Kind(api.ResourceFlavor, _KUEUE, "resourceflavors", ("flavor", "flavors", "rf"), namespaced=False),
    Kind(api.Cohort, _KUEUE, "cohorts", ("co",), namespaced=False),
    Kind(api.ClusterQueue, _KUEUE, "clusterqueues", ("cq",), namespaced=False),
    Kind(api.LocalQueue, _KUEUE, "localqueues", ("queue", "queues", "lq")),
    Kind(api.Role, _RBAC, "roles"),
    Kind(api.ClusterRole, _RBAC, "clusterroles", namespaced=False),
    Kind(api.RoleBinding, _RBAC, "rolebindings"),
    Kind(api.ClusterRoleBinding, _RBAC, "clusterrolebindings", namespaced=False),
    Kind(api.Credential, "berth.dev/v1", "credentials", namespaced=False, fields=("user",), read_only=True),
    Kind(api.UsageRecord, "berth.dev/v1", "usagerecords", namespaced=False),
    Kind(api.Lease, "coordination.k8s.io/v1", "leases"),
    Kind(
        api.CustomResourceDefinition,
        "apiextensions.k8s.io/v1",
        "customresourcedefinitions",
        ("crd", "crds"),
        namespaced=False,
    ),
)
# Stands for every custom kind, in a watch and in a role.
ANY_CUSTOM = Kind(api.CustomResource, "berth.dev/v1", "customresources")
# Those with a `scale` subresource, those with a pod template, and what `get all` shows.
SCALED = (api.Deployment, api.ReplicaSet, api.StatefulSet)
WORKLOADS = (*SCALED, api.DaemonSet, api.Job)
# The kinds that hold a pod template, directly or in a Job template.
TEMPLATED = (*WORKLOADS, api.CronJob)
QUEUES = (api.ResourceFlavor, api.Cohort, api.ClusterQueue, api.LocalQueue)
# Other objects depend on these as they are created, so `apply` writes them before the rest of its input.
APPLIED_FIRST = (
    *(api.Namespace, api.PriorityClass, api.RuntimeClass, api.LimitRange, api.ResourceQuota),
    *(api.ServiceAccount, api.CustomResourceDefinition),
    *QUEUES,
    # So that no pod of the same input runs unguarded.
    api.NetworkPolicy,
)
IN_ALL = (api.Pod, api.Service, api.DaemonSet, *SCALED, api.HorizontalPodAutoscaler, api.CronJob, api.Job)
# Where elections' Leases are.
ELECTIONS_NAMESPACE = "kube-system"

_BY_MESSAGE = {kind.message: kind for kind in KINDS}
_BY_URL = {kind.type_url: kind for kind in (*KINDS, ANY_CUSTOM)}
_BY_KIND = {kind.name: kind for kind in KINDS}
_BY_NAME = {name: kind for kind in KINDS for name in kind.spellings}
# Groups that once held kinds which now live elsewhere.
_FORMER_GROUPS = {"extensions"}
# Kubernetes still serves these, so they are no mistake in a manifest.
_OTHER_VERSIONS = {"autoscaling/v1"}


def apply_order(name: object) -> int:
    """Sorts the names of kinds as `apply` writes them."""
    first = [kind.__name__ for kind in APPLIED_FIRST]
    return first.index(name) if isinstance(name, str) and name in first else len(first)


def known_as(name: str) -> Kind | None:
    return _BY_NAME.get(name.lower())


def declared_as(api_version: str, name: str) -> Kind | None:
    kind = _BY_KIND.get(name)
    return kind if kind and kind.api_version == api_version else None


@lru_cache(maxsize=1024)
def custom(resource: str, version: str = "", name: str = "", namespaced: bool = True) -> CustomKind:
    """The custom kind with a name such as `widgets.example.com`, whether or not it is defined."""
    plural, _, group = resource.partition(".")
    return CustomKind(api.CustomResource, f"{group}/{version}", plural, namespaced=namespaced, declared=name)


def find(name: str) -> Kind:
    """The kind with this name, in any of kubectl's spellings: `Pod`, `pods`, `po`, `deploy.apps`."""
    if kind := known_as(name):
        return kind
    hint = did_you_mean(name, _BY_NAME, cutoff=0.8)
    raise UnknownKind(f'Berth does not serve the kind "{name}"{hint}')


def of(obj: Message) -> Kind:
    if kind := _BY_MESSAGE.get(type(obj)):
        return kind
    if isinstance(obj, api.CustomResource):
        group, _, version = obj.api_version[:400].rpartition("/")
        return custom(f"{obj.plural[:63]}.{group}", version, obj.kind[:63], bool(obj.metadata.namespace))
    raise UnknownKind(f"Berth does not serve the kind {type(obj).__name__}")


def of_manifest(api_version: str, name: str) -> Kind:
    """The kind that a manifest declares.

    Raises UnknownKind for other programs' kinds, which callers may skip, and plain Invalid for one of
    ours under a wrong version or spelling, which is a mistake in the manifest.
    """
    if kind := declared_as(api_version, name):
        return kind
    kind = _BY_KIND.get(name)
    if kind and api_version in _OTHER_VERSIONS:
        raise UnknownKind(f'Berth does not serve {name} as "{api_version}", only as "{kind.api_version}"')
    api_version, name = api_version[:300], name[:100]  # They are about to be echoed.
    group = api_version.rpartition("/")[0].lower()
    ours = group in _FORMER_GROUPS or any(known.group == group for known in KINDS)
    if kind and (ours or "." not in group):
        raise Invalid.at("apiVersion", f'{name} is not served as "{api_version}": use "{kind.api_version}"')
    if ours and (meant := _BY_NAME.get(name.lower())):
        raise Invalid.at("kind", f'unknown kind "{name}" (did you mean "{meant.name}"?)')
    hint = did_you_mean(name, _BY_KIND, cutoff=0.86) if ours else ""
    raise UnknownKind(f'Berth does not serve the kind "{name}" of "{api_version}"{hint}')


def pack(obj: Message) -> Packed:
    return Packed(type_url=of(obj).type_url, value=obj.SerializeToString())


def of_packed(packed: Packed) -> Kind:
    if kind := _BY_URL.get(packed.type_url):
        return kind
    raise UnknownKind(f'Berth does not serve the type "{packed.type_url}"')


def unpack(packed: Packed) -> Object:
    """The object in an `Any`. It shares no memory with the reply that it came in."""
    kind = of_packed(packed)
    try:
        return kind.message.FromString(packed.value)
    except DecodeError as error:
        raise Invalid(f"the bytes are not a {kind.name}") from error
