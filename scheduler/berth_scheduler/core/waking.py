"""Which changes to the cluster are worth another attempt at a pod that fitted nowhere."""

from __future__ import annotations

import itertools

from berth_scheduler.core.placer import NoFit, Placer
from berth_scheduler.core.plugin import ClusterEvent
from berth_scheduler.core.queue import Entry


def events_for(entry: Entry, placer: Placer, no_fit: NoFit) -> ClusterEvent:
    events = no_fit.wakes_on
    if entry.nomination:
        # Its victims may go, and its node may go or stop suiting it.
        events |= ~ClusterEvent.POD_ARRIVED
    if placer.profile.post_filters and ClusterEvent.POD_LEFT in events:
        # A filter that no node got as far as may be all that stands in the way of preemption.
        filters = (plugin.wakes_on for plugin, _ in placer.plan(entry.info.shape).filters)
        for wakes_on in itertools.dropwhile(lambda each: ClusterEvent.POD_LEFT not in each, filters):
            events |= wakes_on
    return events
