"""Chooses the moves: first those that fix a broken rule, then those that even out load or empty nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.rebalance.layout import Layout, Move
from berth_scheduler.core.rebalance.movable import DAEMON
from berth_scheduler.core.utilisation import Usage, utilisation
from berth_scheduler.framework import PodInfo

# Of the pods that would do equally well, this many are compared by the scheduler's scores.
_COMPARED = 4
_WAVE = 100

Tell = Callable[[str], None]


class Proposal(NamedTuple):
    moves: list[Move]
    emptied: list[str]
    # How many pods can't be moved, by reason.
    staying: dict[str, int]
    # Under "before" and "after".
    utilisation: dict[str, dict[str, Usage]]


def propose(scheduler: SchedulingCycle, tell: Tell, pack: bool = False, tolerance: float = 0.1) -> Proposal:
    """Nodes whose loads differ by at most `tolerance` of the mean count as even. Raises PluginError."""
    layout = Layout(scheduler)
    rows, before = layout.nodes.by_name().tolist(), utilisation(layout.nodes)
    staying = Counter(layout.movable.why_not(pod) for row in rows for pod in layout.pods(row))
    del staying[""], staying[DAEMON]
    if rows:
        while _fix_broken_rules(layout, pack, tell):
            pass
        while not pack and _even_out(layout, tolerance, tell):
            pass
    emptied = _pack(layout, tell) if pack else []
    usage = {"before": before, "after": utilisation(layout.nodes)}
    return Proposal(layout.moves, emptied, dict(staying.most_common()), usage)


def _by_load(layout: Layout, sign: int) -> list[int]:
    rows = layout.nodes.by_name()
    ordered: list[int] = rows[np.argsort(sign * layout.loads()[rows], kind="stable")].tolist()
    return ordered


def _fix_broken_rules(layout: Layout, pack: bool, tell: Tell) -> bool:
    """Move one pod of each shape off each node in a pass, so that similar nodes give up pods evenly."""
    before = len(layout.moves)
    for row in _by_load(layout, -1):
        for pod in layout.candidates(row):
            if rule := layout.broken_rule(pod, row):
                allowed, totals = layout.options(pod, row, fixes_rule=True)
                if (
                    to := layout.best(allowed, layout.loads(pod.shape) * (-1 if pack else 1), totals)
                ) is not None:
                    layout.move(pod, row, to, f"mends {rule}")
        tell(f"{len(layout.moves):,} moves so far")
    return len(layout.moves) > before


def _even_out(layout: Layout, tolerance: float, tell: Tell) -> bool:
    before, rows = len(layout.moves), layout.nodes.by_name()
    potential, slack = np.ones(len(rows), bool), tolerance * layout.loads()[rows].mean()
    while potential.any():
        loads = layout.loads()[rows]
        at = np.where(potential, loads, -1).argmax()
        if loads[at] - loads.min() <= slack:
            break
        potential[at] = _move_one_off(layout, int(rows[at]), slack)
        tell(f"{len(layout.moves):,} moves so far")
    return len(layout.moves) > before


def _move_one_off(layout: Layout, row: int, slack: float) -> bool:
    """Make the move off this node that minimizes the higher load of its source and its destination.

    Both must end up below this node's present load. Returns whether there was such a move.
    """
    loads, present = layout.loads(), layout.nodes.present
    candidates = []
    for pod in layout.candidates(row):
        left, after = layout.loads(pod.shape, -1)[row], layout.loads(pod.shape)
        roomy = present & (after < loads[row]) & (loads < loads[row] - slack)
        if left < loads[row] and roomy.any() and not layout.movable.is_anchor(pod.shape):
            candidates.append((max(left, after[roomy].min()), left, after, roomy, pod))
    found: list[tuple[float, float, int, PodInfo]] = []
    for best_case, left, after, roomy, pod in sorted(candidates, key=lambda each: each[0]):
        if len(found) == _COMPARED or any(peak < best_case for peak, *_ in found):
            break
        allowed, totals = layout.options(pod, row)
        if (to := layout.best(allowed & roomy, after, totals)) is not None:
            found.append((max(left, after[to]), totals[row] - totals[to], to, pod))
    before = len(layout.moves)
    for _, _, to, pod in sorted(found, key=lambda each: each[:2]):
        layout.move(pod, row, to, "evens out load")
        if layout.keeps_spread(before):
            return True
        layout.take_back(before)
    return False


def _pack(layout: Layout, tell: Tell) -> list[str]:
    """Empty the lightest nodes into the fullest, each wholly or not at all."""

    def non_daemon_pods(row: int) -> list[PodInfo]:
        return [pod for pod in layout.pods(row) if layout.movable.obstacle(pod.shape) != DAEMON]

    def is_stuck(pod: PodInfo) -> bool:
        return bool(
            layout.has_moved(pod) or layout.movable.why_not(pod) or layout.movable.is_anchor(pod.shape)
        )

    def relocate(pod: PodInfo, row: int) -> bool:
        allowed, totals = layout.options(pod, row)
        if (to := layout.best(allowed & in_use, -layout.loads(pod.shape), totals)) is not None:
            layout.move(pod, row, to, "empties its node")
        return to is not None

    in_use = np.array([bool(non_daemon_pods(row)) for row in range(len(layout.nodes.infos))], bool)
    emptied = []
    for row in _by_load(layout, 1):
        pods, before = non_daemon_pods(row), len(layout.moves)
        if pods and not any(map(is_stuck, pods)):
            pods.sort(key=lambda pod: -layout.loads(pod.shape)[row])
            if all(relocate(pod, row) for pod in pods) and layout.keeps_spread(before):
                in_use[row] = False
                emptied.append(layout.nodes.infos[row].name)
            else:
                layout.take_back(before)
        tell(f"{len(emptied):,} nodes can be emptied so far")
    return emptied


def waves(moves: Sequence[Move]) -> Iterator[list[Move]]:
    """Batches of moves that are valid in any order. A workload that can't surge has one move in each."""
    wave: list[Move] = []
    for move in moves:
        if len(wave) == _WAVE or any(_clash(move, other) for other in wave):
            yield wave
            wave = []
        wave.append(move)
    if wave:
        yield wave


def _clash(one: Move, other: Move) -> bool:
    same_controller = one.pod.shape.controller == other.pod.shape.controller
    return (
        one.depends_on_pods
        or other.depends_on_pods
        or one.destination == other.source
        or one.source == other.destination
        or (same_controller and not (one.surges and other.surges))
    )
