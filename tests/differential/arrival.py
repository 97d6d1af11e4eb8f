"""A scheduler plugin for plans in which each pod is tried as it arrives, before any that is more urgent."""

from berth_scheduler.framework import QueueSort


class Arrival(QueueSort):
    name = "Arrival"

    def rank(self, pod):
        return (0,)
