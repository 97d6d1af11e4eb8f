"""Scheduling as Kubernetes did it around 1.12: predicates, and priorities that score from 0 to 10."""

from collections.abc import Mapping, Sequence
from typing import Any

from berth_scheduler.classic import predicates, priorities
from berth_scheduler.framework import Filter, Scorer
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE


def profile(
    name: str = "classic",
    filters: Mapping[str, Sequence[Filter[Any]]] = predicates.DEFAULTS,
    weights: Mapping[Scorer[Any], int] | None = None,
) -> Profile:
    """`filters` are by predicate. With no `weights`, it has the default priorities."""
    return Profile(
        name,
        predicates.in_order(filters),
        priorities.defaults(hard_affinity_weight=1) if weights is None else weights,
        pre_enqueue=DEFAULT_PROFILE.pre_enqueue,
        queue_sort=DEFAULT_PROFILE.queue_sort,
        post_filters=DEFAULT_PROFILE.post_filters,
        top_score=10,
    )
