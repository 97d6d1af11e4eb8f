"""The roles and bindings that every cluster has. docs/apps/security.md says what each is for."""

from collections.abc import Iterable, Iterator
from itertools import chain

from berth import api
from berth.conventions import identities
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_apiserver.access import host_power, rbac, scheduling_power
from berth_apiserver.access.actions import AUTHENTICATION, AUTHORIZATION, BERTH, METRICS, RBAC

_POWERS = (host_power.POWERS, scheduling_power.POWERS)
_READ = "get list watch"
_WRITE = "create delete deletecollection patch update"
_WORKLOADS = "deployments replicasets statefulsets daemonsets jobs cronjobs"
_POLICIES = "poddisruptionbudgets podgroups"
_NETWORK = "services networkpolicies ingresses"
_EDITABLE = (
    f"pods configmaps serviceaccounts persistentvolumeclaims horizontalpodautoscalers "
    f"{_NETWORK} {_POLICIES} {_WORKLOADS}"
)
_STREAMS = "pods/exec pods/attach pods/portforward"
_QUEUES = "resourceflavors cohorts clusterqueues localqueues"
_STORED = " ".join(kind.plural for kind in kinds.KINDS if not kind.read_only)


def _allow(verbs: str, resources: str, names: str = "", group: str | None = None) -> Iterator[api.PolicyRule]:
    """One rule for each API group that the resources are in."""
    by_group: dict[str, list[str]] = {}
    for resource in resources.split():
        its_group = kinds.find(resource.partition("/")[0]).group if group is None else group
        by_group.setdefault(its_group, []).append(resource)
    for its_group, some in by_group.items():
        yield api.PolicyRule(
            verbs=verbs.split(), api_groups=[its_group], resources=some, resource_names=names.split()
        )


def _subresources(resources: str, part: str) -> str:
    return " ".join(f"{resource}/{part}" for resource in resources.split())


def _role(name: str, *rules: Iterable[api.PolicyRule]) -> api.ClusterRole:
    return api.ClusterRole(metadata=api.ObjectMeta(name=name), rules=chain(*rules))


def _aggregated_role(name: str, part_of: str, *rules: Iterable[api.PolicyRule]) -> api.ClusterRole:
    """An aggregated role: as in Kubernetes, it includes every ClusterRole labelled `aggregate-to-NAME`."""
    role = _role(name, *rules)
    role.aggregation_rule.cluster_role_selectors.add(match_labels={f"{RBAC}/aggregate-to-{name}": "true"})
    if part_of:
        role.metadata.labels[f"{RBAC}/aggregate-to-{part_of}"] = "true"
    return role


def _bound(role: api.ClusterRole, kind: str, subject: str) -> list[Object]:
    binding = api.ClusterRoleBinding(
        metadata=api.ObjectMeta(name=role.metadata.name),
        role_ref=api.RoleRef(api_group=RBAC, kind="ClusterRole", name=role.metadata.name),
        subjects=[api.Subject(api_group=RBAC, kind=kind, name=subject)],
    )
    return [role, binding]


def _user_roles() -> list[Object]:
    scales = _subresources("deployments replicasets statefulsets", "scale")
    with_status = (
        f"pods services ingresses persistentvolumeclaims horizontalpodautoscalers {_POLICIES} {_WORKLOADS}"
    )
    view = _aggregated_role(
        "view",
        "edit",
        _allow(_READ, f"{_EDITABLE} namespaces events endpoints endpointslices controllerrevisions"),
        _allow(_READ, f"pods/log pods/why {scales} {_subresources(with_status, 'status')}"),
        _allow(_READ, "resourcequotas resourcequotas/status limitranges"),
        # All but LocalQueues show other teams' quota, and are read only by those who view the whole cluster.
        _allow(_READ, f"{_QUEUES} {_subresources('clusterqueues localqueues', 'status')}"),
        _allow(_READ, "pods nodes", group=METRICS),
    )
    edit = _aggregated_role(
        "edit",
        "admin",
        _allow(_READ, f"secrets leases {_STREAMS}"),
        _allow(_WRITE, f"{_EDITABLE} secrets events leases {scales}"),
        _allow("create", f"{_STREAMS} pods/eviction serviceaccounts/token"),
    )
    return [
        view,
        edit,
        _aggregated_role("admin", "", _allow(f"{_READ} {_WRITE}", "roles rolebindings")),
        *(_role(each.role, _allow("use", each.resource, group=BERTH)) for each in _POWERS),
        *_bound(_role("cluster-admin", map(rbac.Rule.message, rbac.EVERYTHING)), "Group", identities.MASTERS),
    ]


def _component_roles() -> list[Object]:
    scheduler = _role(
        identities.SCHEDULER,
        _allow(_READ, f"pods nodes namespaces services replicasets statefulsets jobs {_POLICIES}"),
        _allow(_READ, _QUEUES),
        _allow(f"{_READ} create update", "usagerecords"),
        _allow("list", "pods nodes", group=METRICS),
        _allow(_READ, "persistentvolumes persistentvolumeclaims storageclasses csinodes"),
        _allow("create", "pods/binding events"),
        _allow("update", "pods/status persistentvolumes persistentvolumeclaims"),
        _allow("delete", "pods"),
        _allow("update", "leases/holder", "scheduler"),
    )
    reported = f"pods nodes persistentvolumes persistentvolumeclaims {_POLICIES} {_WORKLOADS}"
    controller = _role(
        identities.CONTROLLER,
        # Any object may have an owner or be in a namespace that is deleted.
        _allow("list watch update delete", _STORED),
        _allow("watch update delete", kinds.ANY_CUSTOM.plural, group=BERTH),
        _allow("list watch", "credentials"),
        _allow("create", "pods replicasets controllerrevisions endpointslices persistentvolumeclaims"),
        _allow("create", "serviceaccounts configmaps endpoints events jobs podgroups"),
        _allow("create", "addressgroups nodenetworks"),
        _allow("update", _subresources(f"{reported} clusterqueues localqueues", "status")),
        _allow("update", "leases/holder", "controller"),
        # Whoever wrote the workload has been checked for these.
        *(_allow("use", each.resource, group=BERTH) for each in _POWERS),
    )
    # `node_authorizer` allows what belongs to one node, since no role can say "its own".
    node = _role(
        "system:node",
        _allow(_READ, "services endpointslices"),
        _allow(_READ, "networkpolicies addressgroups nodenetworks"),
        _allow("get", "storageclasses runtimeclasses"),
    )
    fleet = _role(identities.FLEET, _allow(_READ, "nodes persistentvolumes persistentvolumeclaims"))
    # Charts bind this, for a program that checks its own callers' tokens and rights.
    delegator = _role(
        "system:auth-delegator",
        _allow("create", "tokenreviews", group=AUTHENTICATION),
        _allow("create", "subjectaccessreviews", group=AUTHORIZATION),
    )
    joiner = _role("system:node-bootstrapper", _allow("create", "credentials/join"))
    return [
        delegator,
        *_bound(scheduler, "User", identities.SCHEDULER),
        *_bound(controller, "User", identities.CONTROLLER),
        *_bound(node, "Group", identities.NODES),
        *_bound(fleet, "User", identities.FLEET),
        *_bound(joiner, "Group", identities.BOOTSTRAPPERS),
    ]


def objects() -> list[Object]:
    return [*_user_roles(), *_component_roles()]
