"""Rows for nodes, namespaces, events, settings and access rules."""

from berth import api
from berth.columns.table import NONE, UNKNOWN, Row, age, created_at, duration, flag, joined, since, table
from berth.machinery import objects
from berth.machinery.kinds import Object

_ROLE_PREFIX = "node-role.kubernetes.io/"


def node_roles(node: api.Node) -> str:
    labels = node.metadata.labels
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return joined(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))


def first_seen(event: api.Event) -> int:
    return event.first_timestamp.seconds or event.event_time.seconds


def last_seen(event: api.Event) -> int:
    return event.series.last_observed_time.seconds or event.last_timestamp.seconds or first_seen(event)


def times_seen(event: api.Event) -> int:
    return event.series.count or event.count or 1


def reporter(event: api.Event) -> str:
    return event.source.component or event.reporting_component


@table("Name, Status, Age", api.Namespace)
def _namespace(namespace: api.Namespace, now: float) -> Row:
    return namespace.metadata.name, namespace.status.phase, age(namespace, now)


@table(
    "Name, Status, Roles, Age, Version, Internal-IP*, External-IP*, OS-Image*, Kernel-Version*, "
    "Container-Runtime*",
    api.Node,
)
def _node(node: api.Node, now: float) -> Row:
    ready, info = objects.condition(node, "Ready"), node.status.node_info
    status = "Unknown" if ready is None else "Ready" if ready.status == "True" else "NotReady"
    addresses = {each.type: each.address for each in reversed(node.status.addresses)}
    return (
        node.metadata.name,
        f"{status},SchedulingDisabled" if node.spec.unschedulable else status,
        node_roles(node),
        age(node, now),
        info.kubelet_version,
        addresses.get("InternalIP", NONE),
        addresses.get("ExternalIP", NONE),
        info.os_image or UNKNOWN,
        info.kernel_version or UNKNOWN,
        info.container_runtime_version or UNKNOWN,
    )


@table("Last Seen, Type, Reason, Object, Subobject*, Source*, Message, First Seen*, Count*, Name*", api.Event)
def _event(event: api.Event, now: float) -> Row:
    about = event.involved_object
    return (
        since(last_seen(event), now),
        event.type,
        event.reason,
        f"{about.kind.lower()}/{about.name}".removesuffix("/"),
        about.field_path,
        ", ".join(filter(None, (reporter(event), event.source.host or event.reporting_instance))),
        event.message.strip(),
        since(first_seen(event), now),
        times_seen(event),
        event.metadata.name,
    )


@table("Name, Data, Age", api.ConfigMap)
def _config_map(config: api.ConfigMap, now: float) -> Row:
    return config.metadata.name, len(config.data) + len(config.binary_data), age(config, now)


@table("Name, Type, Data, Age", api.Secret)
def _secret(secret: api.Secret, now: float) -> Row:
    return secret.metadata.name, secret.type, len(secret.data), age(secret, now)


@table("Name, Secrets, Age", api.ServiceAccount)
def _service_account(account: api.ServiceAccount, now: float) -> Row:
    return account.metadata.name, len(account.secrets), age(account, now)


@table("Name, Value, Global-Default, Age, PreemptionPolicy", api.PriorityClass)
def _priority_class(priority: api.PriorityClass, now: float) -> Row:
    default = flag(priority.global_default)
    return priority.metadata.name, priority.value, default, age(priority, now), priority.preemption_policy


@table("Name, Handler, Age", api.RuntimeClass)
def _runtime_class(runtime: api.RuntimeClass, now: float) -> Row:
    return runtime.metadata.name, runtime.handler, age(runtime, now)


@table("Name, Holder, Age", api.Lease)
def _lease(lease: api.Lease, now: float) -> Row:
    return lease.metadata.name, lease.spec.holder_identity, age(lease, now)


@table("Name, Created At", api.Role, api.ClusterRole, api.UsageRecord)
def _role(role: Object, now: float) -> Row:
    return role.metadata.name, created_at(role)


@table("Name, Role, Age, Users*, Groups*, ServiceAccounts*", api.RoleBinding, api.ClusterRoleBinding)
def _binding(binding: Object, now: float) -> Row:
    subjects = binding.subjects
    return (
        binding.metadata.name,
        f"{binding.role_ref.kind}/{binding.role_ref.name}",
        age(binding, now),
        ", ".join(each.name for each in subjects if each.kind == "User"),
        ", ".join(each.name for each in subjects if each.kind == "Group"),
        ", ".join(f"{each.namespace}/{each.name}" for each in subjects if each.kind == "ServiceAccount"),
    )


@table("Name, User, Groups, Type, Expires In, Age", api.Credential)
def _credential(credential: api.Credential, now: float) -> Row:
    end = credential.expiration_timestamp.seconds
    left = "<never>" if not end else duration(end - now) if end > now else "<expired>"
    name = credential.metadata.name
    return name, credential.user, joined(credential.groups), credential.type, left, age(credential, now)
