"""The objects that every cluster has."""

from __future__ import annotations

from berth import api
from berth.kinds import Object
from berth_apiserver import rules

_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def objects() -> list[Object]:
    namespaces = [api.Namespace(metadata=api.ObjectMeta(name=name)) for name in _NAMESPACES]
    return [*namespaces, *rules.system_priority_classes()]


_NAMES = {(type(obj), obj.metadata.name) for obj in objects()}


def includes(obj: Object) -> bool:
    return (type(obj), obj.metadata.name) in _NAMES
