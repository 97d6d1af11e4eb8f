"""What clients were told and what watchers saw, checked against etcd's history. No I/O."""

import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from berth_deploy.drills.checker import PodChange
from berth_deploy.drills.history import Invariant, Violation


class WriteResult(NamedTuple):
    """The answer to one write."""

    write: str
    # The revision by which it was said to have taken effect, or None if it was refused.
    revision: int | None


@dataclass
class WatchSegment:
    """What a watcher received from one list until the next relist."""

    start: int
    # The revision of each listed pod, by UID.
    listing: dict[str, int]
    changes: list[PodChange] = field(default_factory=list)
    # It was told that it had all changes before this revision.
    reached: int = 0


def check_results(results: Iterable[WriteResult], effects: Mapping[str, list[int]]) -> Iterator[Violation]:
    for write, revision in results:
        made = effects.get(write, [])
        if revision is None:
            if made:
                yield Violation(
                    Invariant.NO_DOUBLED_WRITE, f"{write} was refused, yet made at revision {made[0]}"
                )
        elif not made or made[0] > revision:
            yield Violation(
                Invariant.NO_LOST_WRITE, f"{write} was acknowledged at {revision}, but is not there"
            )
        elif len(made) > 1:
            yield Violation(Invariant.NO_DOUBLED_WRITE, f"{write} was made at revisions {made}")


def check_watcher(
    name: str, segments: Iterable[WatchSegment], history: Sequence[PodChange]
) -> Iterator[Violation]:
    pods: dict[str, int] = {}
    replayed = reached = 0
    for segment in segments:
        if segment.start < reached:
            yield Violation(Invariant.WATCHES, f"{name} went back from revision {reached} to {segment.start}")
            return
        first = _count_through(history, segment.start)
        for revision, type, uid in history[replayed:first]:
            pods[uid] = revision
            if type == "DELETED":
                del pods[uid]
        replayed, reached = first, max(segment.start, segment.reached)
        if segment.listing != pods:
            yield Violation(
                Invariant.WATCHES, f"{name} listed pods that are not those of revision {segment.start}"
            )
        due = history[first : max(first + len(segment.changes), _count_through(history, segment.reached - 1))]
        if segment.changes != due:
            pairs = zip([*segment.changes, "nothing"], [*due, "nothing"], strict=False)
            seen, real = next(pair for pair in pairs if pair[0] != pair[1])
            yield Violation(Invariant.WATCHES, f"{name} saw {seen} where the history has {real}")


def _count_through(history: Sequence[PodChange], revision: int) -> int:
    return bisect.bisect(history, revision, key=lambda change: change.revision)
