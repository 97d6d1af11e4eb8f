"""The arithmetic of a Deployment's rollout: what size each of its ReplicaSets should have next.

Sets are given oldest first. The last is that of the latest template.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from berth import api
from berth.machinery import objects

_LARGEST = 2**31 - 1


class Limits(NamedTuple):
    replicas: int
    # The most pods that there may be, and the fewest that must be available.
    ceiling: int
    floor: int

    @classmethod
    def of(cls, spec: api.DeploymentSpec) -> Limits:
        replicas, rolling = spec.replicas, spec.strategy.rolling_update
        if spec.strategy.type == "Recreate" or not replicas:
            return cls(replicas, replicas, replicas)
        surge = objects.scaled_value(rolling.max_surge, replicas, round_up=True)
        unavailable = objects.scaled_value(rolling.max_unavailable, replicas, round_up=False)
        # If both round to nothing, no pod could ever be replaced.
        floor = replicas - (unavailable if surge or unavailable else 1)
        return cls(replicas, min(replicas + surge, _LARGEST), max(floor, 0))


class Counts(NamedTuple):
    """One ReplicaSet. While it shrinks it has more pods, and may have more available, than its size."""

    size: int
    pods: int = 0
    available: int = 0
    # `Limits.ceiling` when the set was last resized (its max-replicas annotation), or 0 if unknown.
    ceiling: int = 0


def roll(sets: Sequence[Counts], limits: Limits) -> list[int]:
    """Grow the latest set as far as the ceiling allows, and shrink the others as far as the floor does."""
    *old, new = sets
    room = limits.ceiling - sum(max(each.size, each.pods) for each in sets)
    size = min(new.size + max(room, 0), limits.replicas)
    sizes = [each.size for each in old]
    spare = max(sum(sizes) + min(new.available, new.size, size) - limits.floor, 0)
    # Unavailable pods go first, since that costs nothing. Only then may available ones.
    for least in ([each.available for each in old], [0] * len(old)):
        for index, kept in enumerate(least):
            cut = min(max(sizes[index] - kept, 0), spare)
            sizes[index] -= cut
            spare -= cut
    return [*sizes, size]


def rescale(sets: Sequence[Counts], limits: Limits) -> list[int]:
    """Follow a change of `replicas` in proportion, so that it neither hastens nor undoes a rollout."""
    sizes = [0] * len(sets)
    active = [index for index, each in enumerate(sets) if each.size]
    if len(active) == 1:
        sizes[active[0]] = limits.replicas
    elif not active or min(sets[-1].size, sets[-1].available) >= limits.replicas:
        sizes[-1] = limits.replicas
    else:
        # Weigh each set against the ceiling that it was sized under, so that the result is the same even if
        # only some of the sets have been resized so far.
        total = sum(each.size for each in sets)
        weights = [Fraction(each.size, each.ceiling or total) for each in sets]
        scale = limits.ceiling / sum(weights, Fraction())
        shares = [weight * scale for weight in weights]
        sizes = [int(share) for share in shares]
        by_remainder = sorted(active, key=lambda index: sizes[index] - shares[index])
        for index in by_remainder[: limits.ceiling - sum(sizes)]:
            sizes[index] += 1
    return sizes
