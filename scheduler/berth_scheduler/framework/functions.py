"""Plugins written as plain functions of one pod and one node, and the parts that stand for them."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, lru_cache, partial
from numbers import Real
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar, overload

import numpy as np

from berth import api
from berth.machinery import objects
from berth_scheduler.framework.columns import Column, Mask, Rows, Scores
from berth_scheduler.framework.field_access import FieldsRead
from berth_scheduler.framework.hooks import QueueSort
from berth_scheduler.framework.nodes import Index, NodeInfo, NodeTable
from berth_scheduler.framework.plugin import Filter, Plugin, Reads, Scorer
from berth_scheduler.framework.pods import Shape, Shapes

_KEPT = 1024
# A reason for every node would make a pod's message as long as the cluster.
_MAX_REASONS = 10

Function = TypeVar("Function", bound=Callable[..., Any])


class NodeView:
    """One node, as a plain function sees it. Amounts are in millicores for `cpu`, else in whole units."""

    def __init__(self, info: NodeInfo, read: FieldsRead | None = None) -> None:
        self._info = info
        self._read = read or FieldsRead()

    @property
    def name(self) -> str:
        return self._info.name

    @cached_property
    def labels(self) -> Mapping[str, str]:
        return _read_only(self._info.node.metadata.labels)

    @cached_property
    def annotations(self) -> Mapping[str, str]:
        return _read_only(self._info.node.metadata.annotations)

    @property
    def allocatable(self) -> Mapping[str, int]:
        return MappingProxyType(self._info.allocatable)

    @cached_property
    def requested(self) -> Mapping[str, int]:
        """What its pods request together, with an entry for everything allocatable."""
        used = {name: amount for name, amount in self._info.requested.items() if amount}
        return MappingProxyType(dict.fromkeys(self._info.allocatable, 0) | used)

    @cached_property
    def pods(self) -> tuple[Shape, ...]:
        # A function can tell whether its pod has the very same shape as one of these.
        self._read.note("itself")
        return tuple(self._read.copy_of(self._info.pods[uid].shape) for uid in sorted(self._info.pods))

    @cached_property
    def node(self) -> api.Node:
        """A copy of the whole object."""
        copy: api.Node = objects.copy(self._info.node)
        return copy


def _read_only(texts: Mapping[str, str]) -> Mapping[str, str]:
    return MappingProxyType(dict(texts))


class FunctionPart(Plugin):
    function: ClassVar[Callable[..., Any]]
    # What the function is called with, before its `pluginConfig` args.
    given: ClassVar[tuple[str, ...]] = ("pod", "node")

    def __init__(self, /, **args: Any) -> None:
        self._call = partial(type(self).function, **args)


class _PerNode(FunctionPart):
    # The answer that is kept for a row without a node.
    blank: ClassVar[Any]
    dtype: ClassVar[type]
    answer: Callable[[Shape, NodeInfo, FieldsRead], Any]

    def prepare(self, pod: Shape, nodes: NodeTable) -> Shape:
        return pod

    def _kept(self, pod: Shape, nodes: NodeTable, rows: Rows) -> Any:
        return nodes.index(_Answers).column(self, pod).read()[rows]

    def _ask(self, pod: Shape, info: NodeInfo, read: FieldsRead) -> Any:
        return self._call(read.copy_of(pod), NodeView(info, read))


class _Answers(Index):
    """What functions have said about one table: a column for each function and shape."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.column = lru_cache(_KEPT)(self._new_column)
        self.read: defaultdict[_PerNode, FieldsRead] = defaultdict(FieldsRead)

    def _new_column(self, part: _PerNode, pod: Shape) -> Column:
        nodes, read = self.nodes, self.read[part]

        def compute(rows: Rows) -> Any:
            if isinstance(rows, int):
                return part.answer(pod, nodes.infos[rows], read) if nodes.present[rows] else part.blank
            return np.fromiter(map(compute, np.arange(len(nodes.infos))[rows].tolist()), part.dtype)

        return Column(nodes.usage_changes, compute)


class _FunctionFilter(_PerNode, Filter[Shape]):
    reads = Reads.USAGE
    blank, dtype = "", object

    def answer(self, pod: Shape, info: NodeInfo, read: FieldsRead) -> str:
        verdict = self._ask(pod, info, read)
        if isinstance(verdict, str):
            return verdict or self._plain_reason
        if not isinstance(verdict, bool | np.bool_ | None):
            raise TypeError(f"a filter must return True, None, False or a reason, not {verdict!r:.80}")
        return "" if verdict is None or verdict else self._plain_reason

    def filter(self, need: Shape, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        found = self._kept(need, nodes, rows)
        reasons = ({found} if isinstance(found, str) else set(found.tolist())) - {""}
        if len(reasons) > _MAX_REASONS:
            return {self._plain_reason: found != ""}
        return {reason: found == reason for reason in sorted(reasons)}

    def particulars(self, need: Shape, reason: str, nodes: NodeTable, row: int) -> str:
        found: str = self._kept(need, nodes, row)
        return "" if found == reason else found

    @property
    def _plain_reason(self) -> str:
        return f"node(s) didn't satisfy plugin(s) [{self.name}]"


def seen_by(plugin: Filter[Any], need: Hashable, nodes: NodeTable) -> Hashable:
    """What a filter has seen of a pod. A function's need is the whole shape, of which it reads little."""
    if not isinstance(plugin, _FunctionFilter) or not isinstance(need, Shape):
        return need
    read = nodes.index(_Answers).read[plugin]
    nodes.depend_on(read)
    return read.values_in(need)


class _FunctionScorer(_PerNode, Scorer[Shape]):
    """A function may count on what the filters ensure, so a failure matters only where the pod fits.

    With `reads = CLUSTER` it is asked only about those rows. Its answers are still cached.
    """

    reads = Reads.CLUSTER
    blank, dtype = math.nan, float

    def answer(self, pod: Shape, info: NodeInfo, read: FieldsRead) -> float:
        with contextlib.suppress(Exception):
            return _number(self._ask(pod, info, read))
        return math.nan

    def score(self, need: Shape, nodes: NodeTable, rows: Rows) -> Scores:
        scores = self._kept(need, nodes, rows)
        for failed in np.flatnonzero(np.isnan(scores)):
            # Asked again, this time for its exception.
            scores[failed] = _number(self._ask(need, nodes.infos[np.asarray(rows)[failed]], FieldsRead()))
        return scores


class _FunctionOrder(FunctionPart, QueueSort):
    given = ("pod",)

    def rank(self, pod: api.Pod) -> tuple[float, ...]:
        key = self._call(Shapes().of(pod))
        return tuple(map(_number, key if isinstance(key, tuple | list) else [key]))


def _number(value: object) -> float:
    if not isinstance(value, Real) or math.isnan(value):
        raise TypeError(f"it must return a number, not {value!r:.80}")
    return float(value)


class _Decorator:
    """Marks a function with the class of its part, and leaves it callable as it was."""

    def __init__(self, base: type[FunctionPart]) -> None:
        self._base = base

    @overload
    def __call__(self, function: Function, /) -> Function: ...

    @overload
    def __call__(self, /, *, name: str) -> Callable[[Function], Function]: ...

    def __call__(self, function: Any = None, /, *, name: str = "") -> Any:
        if function is None:
            return lambda function: self._mark(function, name)
        return self._mark(function, name)

    def _mark(self, function: Any, name: str) -> Any:
        if not callable(function):
            raise TypeError(f"a plugin's name is given by keyword: name={function!r}")
        members = {"name": name or function.__name__, "function": function, "__module__": function.__module__}
        function.berth_part = type(function.__name__, (self._base,), members)
        return function


# (pod, node): True or None keeps the node; False or a reason refuses it.
node_filter = _Decorator(_FunctionFilter)
# (pod, node): from 0 to 100. Higher is better.
node_score = _Decorator(_FunctionScorer)
# (pod): a number, or a tuple of numbers. Lowest goes first.
queue_order = _Decorator(_FunctionOrder)
