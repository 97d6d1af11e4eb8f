"""For a pod that fitted nowhere: which changes are worth another attempt, and which pods would fail alike."""

from __future__ import annotations

import itertools
from collections.abc import Hashable

from berth_scheduler.core.algorithm.runtime import Framework, NoFit
from berth_scheduler.core.queue.entries import QueuedPod
from berth_scheduler.core.queue.unschedulable import Needs
from berth_scheduler.framework import ClusterEvent, functions
from berth_scheduler.framework.hooks import NeedsOnlyPostFilter
from berth_scheduler.framework.plugin import ResourceFilter


def events_for(entry: QueuedPod, framework: Framework, no_fit: NoFit) -> ClusterEvent:
    events = no_fit.wakes_on
    if entry.nomination:
        # Its victims may go, and its node may go or stop suiting it.
        events |= ~ClusterEvent.POD_ARRIVED
    if framework.profile.post_filters and ClusterEvent.POD_LEFT in events:
        # A filter that no node got as far as may be all that stands in the way of preemption.
        filters = (plugin.wakes_on for plugin, _ in framework.plan(entry.info.shape).filters)
        for wakes_on in itertools.dropwhile(lambda each: ClusterEvent.POD_LEFT not in each, filters):
            events |= wakes_on
    return events


def needs_of(entry: QueuedPod, framework: Framework, gang: Hashable) -> Needs:
    """A filter sees a pod only through its need, so labels that no filter reads are not in the key."""
    if entry.nomination:
        # Room is held for it already, and its own nomination makes it like no other.
        return Needs()
    shape, profile, nodes = entry.info.shape, framework.profile, framework.nodes
    plan = framework.plan(shape)
    requests: dict[str, int] = {}
    for plugin, need in plan.filters:
        if isinstance(plugin, ResourceFilter):
            requests |= plugin.least_free(need)
    # A need that follows usage may be another in each of preemption's trials.
    is_unique = nodes.usage_changes in plan.filter_dependencies
    if is_unique or not all(isinstance(each, NeedsOnlyPostFilter) for each in profile.post_filters):
        return Needs(requests=requests)
    with nodes.noting_dependencies() as dependencies:
        filters = tuple([(plugin, functions.seen_by(plugin, need, nodes)) for plugin, need in plan.filters])
    spec = shape.spec
    key = profile.scheduler_name, spec.priority, spec.preemption_policy, gang, plan.refusal, filters
    return Needs(key, tuple((plan.filter_dependencies | dependencies).items()), requests)
