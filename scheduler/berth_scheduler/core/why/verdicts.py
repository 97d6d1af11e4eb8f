"""What the plugins say of each node: every filter that it fails, or else its scores."""

import contextlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from berth.machinery.objects import name_of
from berth_scheduler.core.algorithm.records import EXTENDERS
from berth_scheduler.core.algorithm.runtime import NoFit
from berth_scheduler.core.why.question import Question
from berth_scheduler.framework import ALL, Filter, Mask, Scores, Unplaceable
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import Steps


class Failure(TypedDict):
    plugin: str
    reason: str
    particulars: str


class Verdict(TypedDict):
    name: str
    feasible: bool
    # Those of the first filter that the node fails, as kube-scheduler reports them.
    reasons: list[str]
    # Those of every filter.
    failures: list[Failure]
    scores: dict[str, float]
    total: float | None


class _Rejected(NamedTuple):
    plugin: Filter[Any]
    reason: str
    # One for each node, in order of name.
    applies: Mask


def scored(name: str, scores: Mapping[str, float]) -> Verdict:
    """The verdict on a node where the pod fits."""
    plain = {plugin: _plain(points) for plugin, points in scores.items()}
    total = _plain(sum(plain.values()))
    return Verdict(name=name, feasible=True, reasons=[], failures=[], scores=plain, total=total)


def _plain(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)


class Evaluation:
    """All nodes as of one moment, when it is made. Only the particulars are looked up later."""

    def __init__(self, question: Question) -> None:
        self._question = question
        framework, nodes = question.framework, question.nodes
        asked = question.pod.shape, question.uid, question.external
        with question.unplaced():
            self.choice: str | NoFit = framework.choose(*asked)
            rows = nodes.by_name()
            self._names = [nodes.infos[row].name for row in rows.tolist()]
            self._clock = nodes.clock
            self._first = [
                _Rejected(each.plugin, each.reason, each.rows[rows]) for each in framework.rejections(*asked)
            ]
            self._all = [
                _Rejected(plugin, reason, applies)
                for plugin in question.filters
                for reason, mask in _ask(question, plugin).items()
                if (applies := (mask & nodes.present)[rows]).any()
            ]
            # Extenders were asked only about the nodes that passed everything else.
            self._all += [each for each in self._first if each.plugin in dict(question.external.filters)]
            self._scores = {plugin: column[rows] for plugin, column in self._score_columns().items()}

    def verdicts(self) -> Steps[list[Verdict]]:
        found: list[Verdict] = []
        for positions in self._question.batches(range(len(self._names))):
            yield
            found += self._verdicts_at(positions)
        return found

    def _score_columns(self) -> dict[str, Scores]:
        question = self._question
        framework, shape, external = question.framework, question.pod.shape, question.external
        feasible = np.flatnonzero(framework.totals(shape, question.uid, external) > -np.inf)
        scores = framework.scores(shape, feasible)
        if external.scores:
            scores[EXTENDERS] = [external.scores.get(question.nodes.infos[row].name, 0) for row in feasible]
        columns = {plugin: np.zeros(len(question.nodes.infos)) for plugin in scores}
        for plugin, column in columns.items():
            column[feasible] = scores[plugin]
        return columns

    def _verdicts_at(self, positions: Sequence[int]) -> list[Verdict]:
        failures: dict[int, list[Failure]] = {at: [] for at in positions}
        with self._question.unplaced():
            for plugin, reason, applies in self._all:
                failing = [at for at in positions if applies[at]]
                texts = self._particulars(plugin, reason, [self._names[at] for at in failing])
                for at in failing:
                    text = texts.get(self._names[at], "")
                    failures[at].append(Failure(plugin=plugin.name, reason=reason, particulars=text))
        return [self._verdict(at, failures[at]) for at in positions]

    def _particulars(self, plugin: Filter[Any], reason: str, names: list[str]) -> dict[str, str]:
        """By node name. A node that has since gone, or ceased to fail, has none."""
        nodes, texts = self._question.nodes, {}
        with _blaming(plugin), contextlib.suppress(Unplaceable):
            need = _need(self._question, plugin) if names else None
            for name in names if need is not None else ():
                row = nodes.row_of(name)
                if row is not None and (
                    nodes.clock == self._clock or plugin.filter(need, nodes, row).get(reason)
                ):
                    texts[name] = str(plugin.particulars(need, reason, nodes, row))
        return texts

    def _verdict(self, at: int, failures: list[Failure]) -> Verdict:
        name, first = self._names[at], [each for each in self._first if each.applies[at]]
        if not first:
            return scored(name, {plugin: column[at] for plugin, column in self._scores.items()})
        # No filter objects to the node as it is, so it fails only beside the pods nominated to it.
        failures = failures or [
            Failure(plugin=each.plugin.name, reason=each.reason, particulars=self._nominees(name))
            for each in first
        ]
        reasons = [each.reason for each in first]
        return Verdict(name=name, feasible=False, reasons=reasons, failures=failures, scores={}, total=None)

    def _nominees(self, node: str) -> str:
        question = self._question
        ahead = question.nodes.nominations.ahead_of(question.uid, question.pod.shape.spec.priority, node)
        names = sorted(name_of(each.pod) for each in ahead.values())
        return f"room is held for {', '.join(names)}" if names else ""


def evaluate(question: Question) -> Steps[Evaluation]:
    # The first question to a filter may build columns, so those are spread over several steps.
    for plugin in question.filters:
        _ask(question, plugin)
        yield
    return Evaluation(question)


def _need(question: Question, plugin: Filter[Any]) -> Hashable:
    of_extenders = dict(question.external.filters)
    return (
        of_extenders[plugin] if plugin in of_extenders else plugin.prepare(question.pod.shape, question.nodes)
    )


def _ask(question: Question, plugin: Filter[Any]) -> Mapping[str, Mask]:
    """One filter's objections, whatever the others say."""
    with _blaming(plugin):
        try:
            need = _need(question, plugin)
        except Unplaceable as reason:
            return {str(reason): True}
        return {} if need is None else plugin.filter(need, question.nodes, ALL)


@contextlib.contextmanager
def _blaming(plugin: Filter[Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise PluginError(plugin, error) from error
