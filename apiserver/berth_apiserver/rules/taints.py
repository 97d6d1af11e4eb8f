"""Defaults for taint-based eviction: a pod's NoExecute tolerations, and each taint's timeAdded."""

from collections.abc import Sequence

from berth import api
from berth.conventions import node_health
from berth.machinery.kinds import Object

_KEYS = (node_health.NOT_READY, node_health.UNREACHABLE)


def fill(obj: Object, old: Object, now: float, toleration_seconds: int) -> None:
    """`old` is None in a create. Its values are kept, so that applying a manifest again restarts no timer."""
    if isinstance(obj, api.Pod):
        _tolerate(obj.spec, old.spec.tolerations[:] if old else (), toleration_seconds)
    elif isinstance(obj, api.Node):
        since = {_identity(taint): taint.time_added.seconds for taint in old.spec.taints} if old else {}
        for taint in obj.spec.taints:
            if taint.effect == "NoExecute" and not taint.time_added.seconds:
                taint.time_added.seconds = since.get(_identity(taint)) or int(now)


def _identity(taint: api.Taint) -> tuple[str, str, str]:
    return taint.key, taint.value, taint.effect


def _tolerate(spec: api.PodSpec, old: Sequence[api.Toleration], seconds: int) -> None:
    tolerated = {each.key for each in spec.tolerations[:] if each.effect in ("", "NoExecute")}
    had = {each.key: each.toleration_seconds for each in old if each.effect == "NoExecute"}
    for key in () if "" in tolerated else _KEYS:
        if key not in tolerated:
            spec.tolerations.add(
                key=key, operator="Exists", effect="NoExecute", toleration_seconds=had.get(key, seconds)
            )
