"""Chooses the moves: first those that mend a rule, and then those that even the load out or empty nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from berth_scheduler.core.pods import PodInfo
from berth_scheduler.core.scheduler import Scheduler
from berth_scheduler.rebalance.board import Board, Move
from berth_scheduler.rebalance.movable import DAEMON

# Of the pods that would do equally well, this many are compared by the scheduler's scores.
_COMPARED = 4
_WAVE = 100

Tell = Callable[[str], None]


class Proposal(NamedTuple):
    moves: list[Move]
    emptied: list[str]
    # How many pods can't be moved, by reason.
    staying: dict[str, int]


def propose(scheduler: Scheduler, tell: Tell, pack: bool = False, tolerance: float = 0.1) -> Proposal:
    """Nodes whose loads differ by at most `tolerance` of the mean count as even. Raises PluginError."""
    board = Board(scheduler)
    rows = board.nodes.by_name().tolist()
    staying = Counter(board.movable.why_not(pod) for row in rows for pod in board.pods(row))
    del staying[""], staying[DAEMON]
    if rows:
        while _mend(board, pack, tell):
            pass
        while not pack and _even_out(board, tolerance, tell):
            pass
    return Proposal(board.moves, _pack(board, tell) if pack else [], dict(staying.most_common()))


def _by_load(board: Board, sign: int) -> list[int]:
    rows = board.nodes.by_name()
    ordered: list[int] = rows[np.argsort(sign * board.loads()[rows], kind="stable")].tolist()
    return ordered


def _mend(board: Board, pack: bool, tell: Tell) -> bool:
    """One pod of a shape from each node at a time, so that no node is emptied before its like are thinned."""
    before = len(board.moves)
    for row in _by_load(board, -1):
        for pod in board.candidates(row):
            if rule := board.broken_rule(pod, row):
                allowed, totals = board.options(pod, row, mending=True)
                if (
                    to := board.best(allowed, board.loads(pod.shape) * (-1 if pack else 1), totals)
                ) is not None:
                    board.move(pod, row, to, f"mends {rule}")
        tell(f"{len(board.moves):,} moves so far")
    return len(board.moves) > before


def _even_out(board: Board, tolerance: float, tell: Tell) -> bool:
    before, rows = len(board.moves), board.nodes.by_name()
    hopeful, slack = np.ones(len(rows), bool), tolerance * board.loads()[rows].mean()
    while hopeful.any():
        loads = board.loads()[rows]
        at = np.where(hopeful, loads, -1).argmax()
        if loads[at] - loads.min() <= slack:
            break
        hopeful[at] = _relieve(board, int(rows[at]), slack)
        tell(f"{len(board.moves):,} moves so far")
    return len(board.moves) > before


def _relieve(board: Board, row: int, slack: float) -> bool:
    """Make the move that leaves the fuller of its two nodes emptiest, if both end below this one's load."""
    loads, present = board.loads(), board.nodes.present
    hopes = []
    for pod in board.candidates(row):
        left, after = board.loads(pod.shape, -1)[row], board.loads(pod.shape)
        roomy = present & (after < loads[row]) & (loads < loads[row] - slack)
        if left < loads[row] and roomy.any() and not board.movable.is_anchor(pod.shape):
            hopes.append((max(left, after[roomy].min()), left, after, roomy, pod))
    found: list[tuple[float, float, int, PodInfo]] = []
    for hope, left, after, roomy, pod in sorted(hopes, key=lambda each: each[0]):
        if len(found) == _COMPARED or any(peak < hope for peak, *_ in found):
            break
        allowed, totals = board.options(pod, row)
        if (to := board.best(allowed & roomy, after, totals)) is not None:
            found.append((max(left, after[to]), totals[row] - totals[to], to, pod))
    before = len(board.moves)
    for _, _, to, pod in sorted(found, key=lambda each: each[:2]):
        board.move(pod, row, to, "evens out load")
        if board.keeps_spread(before):
            return True
        board.take_back(before)
    return False


def _pack(board: Board, tell: Tell) -> list[str]:
    """Empty the lightest nodes into the fullest, each wholly or not at all."""

    def guests(row: int) -> list[PodInfo]:
        return [pod for pod in board.pods(row) if board.movable.obstacle(pod.shape) != DAEMON]

    def is_stuck(pod: PodInfo) -> bool:
        return bool(board.has_moved(pod) or board.movable.why_not(pod) or board.movable.is_anchor(pod.shape))

    def rehouse(pod: PodInfo, row: int) -> bool:
        allowed, totals = board.options(pod, row)
        if (to := board.best(allowed & in_use, -board.loads(pod.shape), totals)) is not None:
            board.move(pod, row, to, "empties its node")
        return to is not None

    in_use = np.array([bool(guests(row)) for row in range(len(board.nodes.infos))], bool)
    emptied = []
    for row in _by_load(board, 1):
        pods, before = guests(row), len(board.moves)
        if pods and not any(map(is_stuck, pods)):
            pods.sort(key=lambda pod: -board.loads(pod.shape)[row])
            if all(rehouse(pod, row) for pod in pods) and board.keeps_spread(before):
                in_use[row] = False
                emptied.append(board.nodes.infos[row].name)
            else:
                board.take_back(before)
        tell(f"{len(emptied):,} nodes can be emptied so far")
    return emptied


def waves(moves: Sequence[Move]) -> Iterator[list[Move]]:
    """Runs of moves that hold in any order. Of a workload whose pods must go first, each has only one."""
    wave: list[Move] = []
    for move in moves:
        if len(wave) == _WAVE or any(_clash(move, other) for other in wave):
            yield wave
            wave = []
        wave.append(move)
    if wave:
        yield wave


def _clash(one: Move, other: Move) -> bool:
    are_kin = one.pod.shape.controller == other.pod.shape.controller
    return (
        one.is_choosy
        or other.is_choosy
        or one.destination == other.source
        or one.source == other.destination
        or (are_kin and not (one.surges and other.surges))
    )
