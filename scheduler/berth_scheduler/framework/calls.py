"""Calls the synchronous hooks. A user's gets its own copy of the pod. A fault comes out as PluginError."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.framework.hooks import (
    Annotate,
    Binding,
    Grouping,
    Permit,
    PreEnqueue,
    QueueSort,
    Reserve,
    Wait,
)
from berth_scheduler.framework.nodes import NodeTable
from berth_scheduler.framework.plugin import Plugin, PluginError, Unplaceable
from berth_scheduler.framework.pods import PodInfo, Shape


def hold(plugin: PreEnqueue, pod: api.Pod) -> str | None:
    reason: str | None = _call(plugin, plugin.hold, _is_reason, "a reason or None", pod)
    return reason


def rank(plugin: QueueSort, pod: api.Pod) -> tuple[float, ...]:
    """Any two ranks that this returns can be compared."""
    numbers: tuple[float, ...] = _call(plugin, plugin.rank, _is_rank, "a tuple of numbers", pod)
    return numbers


def minimum(plugin: Grouping, name: str, namespace: str, nodes: NodeTable) -> int:
    """Raises Unplaceable too."""
    try:
        count = plugin.minimum(name, namespace, nodes)
        if not isinstance(count, int) or count > gangs.MAX_MEMBERS:
            raise TypeError(f"it returned {count!r:.100}, not a whole number up to {gangs.MAX_MEMBERS}")
    except Unplaceable:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(plugin, error) from error
    return count


def annotate(plugins: Sequence[Annotate], pod: Shape, node: str, nodes: NodeTable) -> dict[str, str]:
    found: dict[str, str] = {}
    for plugin in plugins:
        try:
            own = plugin.annotations(pod, node, nodes)
            if own == {}:
                continue
            if not isinstance(own, Mapping) or not all(
                isinstance(each, str) for each in (*own, *own.values())
            ):
                raise TypeError(f"it returned {own!r:.100}, not a mapping of texts")
        except (Exception, SystemExit) as error:
            raise PluginError(plugin, error) from error
        found |= own
    return found


def reserve(plugin: Reserve, pod: PodInfo, node: str, nodes: NodeTable) -> str | None:
    try:
        if not plugin.concerns(pod.shape):
            return None
    except (Exception, SystemExit) as error:
        raise PluginError(plugin, error) from error
    reason: str | None = _call(plugin, plugin.reserve, _is_reason, "a reason or None", pod.pod, node, nodes)
    return reason


def unreserve(plugin: Reserve, pod: api.Pod, node: str, nodes: NodeTable) -> None:
    _call(plugin, plugin.unreserve, lambda _: True, "anything", pod, node, nodes)


def permit(plugin: Permit, pod: api.Pod, node: str, nodes: NodeTable) -> str | Wait | None:
    expected = "a reason, Wait(seconds) or None"
    verdict: str | Wait | None = _call(plugin, plugin.permit, _is_verdict, expected, pod, node, nodes)
    return verdict


def wants(plugin: Binding, pod: api.Pod) -> bool:
    return bool(_call(plugin, lambda own: bool(plugin.wants(own)), lambda _: True, "anything", pod))


def _call(
    plugin: Plugin,
    hook: Callable[..., Any],
    is_valid: Callable[[Any], bool],
    expected: str,
    pod: api.Pod,
    *more: object,
) -> Any:
    # Berth's own plugins change no pod, and a copy costs more than their hooks do.
    is_built_in = type(plugin).__module__.startswith("berth_scheduler.")
    try:
        answer = hook(pod if is_built_in else objects.copy(pod), *more)
        if not is_valid(answer):
            raise TypeError(f"it returned {answer!r:.100}, not {expected}")
    except (Exception, SystemExit) as error:
        raise PluginError(plugin, error) from error
    return answer


def _is_reason(answer: object) -> bool:
    return answer is None or (isinstance(answer, str) and answer != "")


def _is_number(answer: Any) -> bool:
    return isinstance(answer, int) or (isinstance(answer, Real) and not math.isnan(answer))


def _is_rank(answer: object) -> bool:
    return isinstance(answer, tuple) and all(map(_is_number, answer))


def _is_verdict(answer: object) -> bool:
    return _is_number(answer.seconds) if isinstance(answer, Wait) else _is_reason(answer)
