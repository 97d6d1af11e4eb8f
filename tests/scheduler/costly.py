"""A scheduler whose clock only the test moves: by a cost for each pod that a plugin is asked about."""

import dataclasses
import itertools
import math
from collections import Counter

from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.framework import ClusterEvent, Filter
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, put

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "required_during_scheduling_ignored_during_execution"


def inside(namespace, obj):
    obj.metadata.namespace = namespace
    return obj


def pod_term(key, **labels):
    return {"topology_key": key, "label_selector": {"match_labels": labels}}


class Costly(Filter):
    """Each question about a pod of the namespace `default` takes `seconds`."""

    name = "Costly"
    wakes_on = ClusterEvent.NONE

    def __init__(self, *existing, seconds=0.01):
        self.now, self.longest_step, self.asked, self._seconds = 0.0, 0.0, Counter(), seconds
        # When each pod was given its node, and which.
        self.placed = {}
        profile = dataclasses.replace(DEFAULT_PROFILE, filters=(*DEFAULT_PROFILE.filters, self))
        self.scheduler = SchedulingCycle([profile], seed=0, clock=lambda: self.now)
        put(self.scheduler, *existing)

    def prepare(self, pod, nodes):
        return tuple(pod.labels.items()) if pod.namespace == "default" else None

    def filter(self, need, nodes, rows):
        self.now += self._seconds
        self.asked[need] += 1
        return {}

    def step(self):
        """Wait for the next step, and bind what it decides. False if none will come."""
        if (due := self.scheduler.next_due()) == math.inf:
            return False
        began = self.now = max(self.now, due) + 1e-4
        decision = self.scheduler.decide(self.now)
        self.longest_step = max(self.longest_step, self.now - began)
        for each in itertools.chain([decision] if decision else (), *(decision.gang if decision else ())):
            if each.node:
                self.placed[each.pod.metadata.name] = self.now, each.node
                put(self.scheduler, bound(each.pod, each.node))
        return True

    def run(self, until=lambda: False):
        for _ in range(20_000):
            if until() or not self.step():
                return
        raise AssertionError("it never comes to rest")

    def run_for(self, seconds):
        end = self.now + seconds
        self.run(until=lambda: max(self.now, self.scheduler.next_due()) >= end)

    def wait_of(self, new):
        """How long a pod that arrives now waits for its node."""
        began, name = self.now, new.metadata.name
        put(self.scheduler, new)
        self.run(until=lambda: name in self.placed)
        return self.placed[name][0] - began
