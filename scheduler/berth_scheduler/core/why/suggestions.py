"""The smallest sets of changes that make a pod fit.

Each node's failures say what would have to change for that node. Nodes that want the same are pooled,
and the shortest lists are tried on the real filters, those that most nodes want first.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple, TypedDict

import numpy as np

from berth.conventions import placement
from berth.machinery import objects
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult
from berth_scheduler.core.why.changes import (
    CandidateChanges,
    Change,
    Edit,
    Shrink,
    Uncordon,
    Ways,
    request_at_most,
    uncordoned,
)
from berth_scheduler.core.why.question import Question
from berth_scheduler.core.why.verdicts import Verdict
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.framework.steps import Steps, batches

MAX_CHANGES = 4
MAX_SUGGESTIONS = 8
_MAX_ALIKE = 3
_MAX_TRIALS = 80
_MAX_POOLS = 200
_MAX_POOLS_ALIKE = 20
_MAX_GUESSES_PER_POOL = 48
_NAMED = 3
_MIB = 1 << 20


class Suggestion(TypedDict):
    changes: list[str]
    # How many nodes the pod then fits, and the first few of them.
    nodeCount: int
    nodes: list[str]


class _Proposal(NamedTuple):
    edits: tuple[Edit, ...]
    uncordon: str = ""

    @property
    def texts(self) -> list[str]:
        return [edit.text for edit in self.edits] + [f"uncordon {self.uncordon}"] * bool(self.uncordon)

    @property
    def sort(self) -> tuple[str, ...]:
        return tuple(edit.sort for edit in self.edits)

    def smaller(self) -> Iterator[_Proposal]:
        """Itself with one change left out."""
        for at in range(len(self.edits)):
            yield self._replace(edits=self.edits[:at] + self.edits[at + 1 :])
        if self.uncordon:
            yield self._replace(uncordon="")


def suggest(question: Question, verdicts: Sequence[Verdict]) -> Steps[list[Suggestion]]:
    """All have the same number of changes: the fewest that were found to work."""
    guesses = yield from _guesses(question, verdicts)
    question = replace(question, external=_refusals_only(question.external, verdicts))
    found: dict[_Proposal, Suggestion] = {}
    alike: Counter[tuple[str, ...]] = Counter()
    fewest, trials = MAX_CHANGES, 0
    for changes, names in guesses:
        if len(changes) > fewest or trials == _MAX_TRIALS or len(found) == MAX_SUGGESTIONS:
            break
        proposal = yield from _aim(question, changes, names)
        if proposal is None or alike[proposal.sort] == _MAX_ALIKE:
            continue
        trials += 1
        if worked := (yield from _least_that_works(question, proposal)):
            alike[proposal.sort] += 1
            found[worked[0]] = worked[1]
            fewest = min(fewest, len(worked[1]["changes"]))
    best = [each for each in found.values() if len(each["changes"]) == fewest]
    return sorted(best, key=lambda each: (-each["nodeCount"], each["changes"]))


def _refusals_only(external: ExtenderResult, verdicts: Sequence[Verdict]) -> ExtenderResult:
    """Extenders can't be asked about a changed pod, so the nodes that they refused stay ruled out."""
    names = {plugin.name for plugin, _ in external.filters}
    refused = [each["name"] for each in verdicts if each["failures"][0]["plugin"] in names]
    return ExtenderResult(scores=dict.fromkeys(refused, -np.inf)) if refused else NO_EXTENDERS


def _guesses(
    question: Question, verdicts: Sequence[Verdict]
) -> Steps[list[tuple[frozenset[Change], list[str]]]]:
    """Sets of changes, each with the nodes that it might open, the most promising first."""
    guesses = CandidateChanges(question.pod.shape)
    pools: dict[frozenset[Ways], list[str]] = defaultdict(list)
    for batch in question.batches(verdicts):
        yield
        for verdict in batch:
            if node := question.nodes.node(verdict["name"]):
                obstacles = guesses.obstacles(node, verdict["failures"])
                if obstacles and all(obstacles):
                    pools[obstacles].append(verdict["name"])
    wanted: dict[frozenset[Change], list[str]] = defaultdict(list)
    for obstacles, names in islice(_varied(pools), _MAX_POOLS):
        yield
        for ways in islice(product(*sorted(obstacles, key=_wording)), _MAX_GUESSES_PER_POOL):
            wanted[frozenset(change for way in ways for change in way)] += names
    return sorted(wanted.items(), key=lambda guess: (len(guess[0]), -len(guess[1])))


def _varied(pools: dict[frozenset[Ways], list[str]]) -> Iterator[tuple[frozenset[Ways], list[str]]]:
    """The most promising first, but only some of a sort: a thousand taints mustn't crowd out all else."""
    seen: Counter[frozenset[object]] = Counter()
    for obstacles, names in sorted(pools.items(), key=lambda pool: (len(pool[0]), -len(pool[1]))):
        firsts = (ways[0][0] for ways in obstacles)
        sort = frozenset(change.sort if isinstance(change, Edit) else change for change in firsts)
        seen[sort] += 1
        if seen[sort] <= _MAX_POOLS_ALIKE:
            yield obstacles, names


def _wording(ways: Ways) -> list[str]:
    """An order that, unlike a set's, is the same in every process."""
    return [change.text if isinstance(change, Edit) else repr(change) for way in ways for change in way]


def _aim(question: Question, changes: frozenset[Change], names: list[str]) -> Steps[_Proposal | None]:
    """Fill in the amounts and the node to uncordon, for the node where requests must shrink least."""
    short = sorted(change.resource for change in changes if isinstance(change, Shrink))
    edits = [change for change in changes if isinstance(change, Edit)]
    target = min(names)
    if short:
        requests = question.pod.shape.requests
        rooms: dict[str, dict[str, int]] = {}
        for batch in batches(names):
            yield
            rooms |= {name: room for name in batch if (room := _room(question, name, short))}
        if not rooms:
            return None
        target = min(
            rooms, key=lambda name: (-sum(rooms[name][each] / requests[each] for each in short), name)
        )
        edits += [request_at_most(resource, amount) for resource, amount in rooms[target].items()]
    return _Proposal(tuple(sorted(edits)), target if Uncordon() in changes else "")


def _room(question: Question, node: str, resources: list[str]) -> dict[str, int] | None:
    """The most that the pod's containers may request on a node. None if even nothing is too much."""
    nodes, spec = question.nodes, question.pod.shape.spec
    if (row := nodes.row_of(node)) is None:
        return None
    taken = [
        each.shape.requests for each in nodes.nominations.ahead_of(question.uid, spec.priority, node).values()
    ]
    overhead, room = placement.amounts(spec.overhead), {}
    for resource in resources:
        free = max(0, int(nodes.resource(resource).free[row]) - sum(each.get(resource, 0) for each in taken))
        if (amount := free - overhead.get(resource, 0)) < 0:
            return None
        in_bytes = resource in ("memory", "ephemeral-storage")
        room[resource] = amount - amount % _MIB if in_bytes and amount > _MIB else amount
    return room


def _least_that_works(question: Question, proposal: _Proposal) -> Steps[tuple[_Proposal, Suggestion] | None]:
    """One change can make another needless, as when a wider selector evens out a spread."""
    yield
    suggestion = _try(question, proposal)
    if suggestion is None:
        return None
    for smaller in proposal.smaller() if len(proposal.texts) > 1 else ():
        if worked := (yield from _least_that_works(question, smaller)):
            return worked
    return proposal, suggestion


def _try(question: Question, proposal: _Proposal) -> Suggestion | None:
    nodes, pod = question.nodes, objects.copy(question.pod.pod)
    for edit in proposal.edits:
        edit.apply(pod)
    with contextlib.ExitStack() as undo:
        if cordoned := nodes.node(proposal.uncordon):
            undo.callback(nodes.set_node, cordoned)
            nodes.set_node(uncordoned(cordoned))
        totals = question.framework.totals(Shapes().of(pod), question.uid, question.external)
        rows = nodes.by_name()
        fitting = rows[totals[rows] > -np.inf]
    if not len(fitting):
        return None
    names = [nodes.infos[row].name for row in fitting[:_NAMED]]
    return Suggestion(changes=proposal.texts, nodeCount=len(fitting), nodes=names)
