"""The objects that every cluster has."""

from berth import api
from berth.conventions.identities import ELECTIONS
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery.kinds import ELECTIONS_NAMESPACE, Kind, Object
from berth_apiserver import rules
from berth_apiserver.access import roles
from berth_apiserver.store.cache import Cache
from berth_apiserver.store.layout import Name

_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def objects() -> list[Object]:
    namespaces = [api.Namespace(metadata=api.ObjectMeta(name=name)) for name in _NAMESPACES]
    return [*namespaces, *rules.system_priority_classes(), *roles.objects()]


_NAMES = {(type(obj), obj.metadata.name) for obj in objects()}


def includes(obj: Object) -> bool:
    return (type(obj), obj.metadata.name) in _NAMES


def is_lease_managed(kind: Kind, name: Name, cache: Cache) -> bool:
    """Whether the object is tied to an etcd lease, or has a name reserved for an election or a node lease."""
    if kind.message not in (api.Lease, api.EndpointSlice):
        return False
    if (entry := cache.objects[kind].get(name)) and entry.lease:
        return True
    is_election = name[0] == ELECTIONS_NAMESPACE and name[1] in ELECTIONS
    return kind.message is api.Lease and (is_election or name[0] == LEASES_NAMESPACE)


def complete(stored: Object, wanted: Object) -> None:
    """Give a role or binding what it lacks. Nothing is taken away, since another release may need it."""
    if isinstance(wanted, api.ClusterRole):
        stored.rules.extend([each for each in wanted.rules if each not in stored.rules])
    elif isinstance(wanted, api.ClusterRoleBinding):
        stored.subjects.extend([each for each in wanted.subjects if each not in stored.subjects])
