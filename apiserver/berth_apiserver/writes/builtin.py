"""The objects that every cluster has."""

from berth import api
from berth.machinery.kinds import Object
from berth_apiserver import rules
from berth_apiserver.access import roles

_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def objects() -> list[Object]:
    namespaces = [api.Namespace(metadata=api.ObjectMeta(name=name)) for name in _NAMESPACES]
    return [*namespaces, *rules.system_priority_classes(), *roles.objects()]


_NAMES = {(type(obj), obj.metadata.name) for obj in objects()}


def includes(obj: Object) -> bool:
    return (type(obj), obj.metadata.name) in _NAMES


def complete(stored: Object, wanted: Object) -> None:
    """Give a role or binding what it lacks. Nothing is taken away, since another release may need it."""
    if isinstance(wanted, api.ClusterRole):
        stored.rules.extend([each for each in wanted.rules if each not in stored.rules])
    elif isinstance(wanted, api.ClusterRoleBinding):
        stored.subjects.extend([each for each in wanted.subjects if each not in stored.subjects])
