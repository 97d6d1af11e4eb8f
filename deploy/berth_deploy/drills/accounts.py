"""What clients were told and what watchers saw, checked against etcd's history. No I/O."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from berth_deploy.drills.checker import PodChange
from berth_deploy.drills.history import Promise, Violation


class Receipt(NamedTuple):
    """The answer to one write."""

    write: str
    # The revision by which it was said to have taken effect, or None if it was refused.
    revision: int | None


@dataclass
class Stretch:
    """What a watcher was told from one listing until the next."""

    start: int
    # The revision of each listed pod, by UID.
    listing: dict[str, int]
    changes: list[PodChange] = field(default_factory=list)
    # It was told that it had all changes before this revision.
    reached: int = 0


def check_receipts(receipts: Iterable[Receipt], effects: Mapping[str, list[int]]) -> Iterator[Violation]:
    for write, revision in receipts:
        made = effects.get(write, [])
        if revision is None:
            if made:
                yield Violation(
                    Promise.NO_DOUBLED_WRITE, f"{write} was refused, yet made at revision {made[0]}"
                )
        elif not made or made[0] > revision:
            yield Violation(
                Promise.NO_LOST_WRITE, f"{write} was acknowledged at {revision}, but is not there"
            )
        elif len(made) > 1:
            yield Violation(Promise.NO_DOUBLED_WRITE, f"{write} was made at revisions {made}")


def check_watcher(
    name: str, stretches: Iterable[Stretch], history: Sequence[PodChange]
) -> Iterator[Violation]:
    pods: dict[str, int] = {}
    replayed = reached = 0
    for stretch in stretches:
        if stretch.start < reached:
            yield Violation(Promise.WATCHES, f"{name} went back from revision {reached} to {stretch.start}")
            return
        first = _count_through(history, stretch.start)
        for revision, type, uid in history[replayed:first]:
            pods[uid] = revision
            if type == "DELETED":
                del pods[uid]
        replayed, reached = first, max(stretch.start, stretch.reached)
        if stretch.listing != pods:
            yield Violation(
                Promise.WATCHES, f"{name} listed pods that are not those of revision {stretch.start}"
            )
        due = history[first : max(first + len(stretch.changes), _count_through(history, stretch.reached - 1))]
        if stretch.changes != due:
            pairs = zip([*stretch.changes, "nothing"], [*due, "nothing"], strict=False)
            seen, real = next(pair for pair in pairs if pair[0] != pair[1])
            yield Violation(Promise.WATCHES, f"{name} saw {seen} where the history has {real}")


def _count_through(history: Sequence[PodChange], revision: int) -> int:
    return bisect.bisect(history, revision, key=lambda change: change.revision)
