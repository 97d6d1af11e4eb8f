"""Gangs and monitors, with a replica in this process."""

import dataclasses

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.framework import Filter, Monitor, PreBind
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.manifests import names
from tests.scheduler.pool import serving
from tests.support import eventually_async

LABELS = {gangs.LABEL: "g"}


def add_group(pool, least):
    pool.client.create(
        api.PodGroup(metadata={"name": "g", "namespace": pool.name}, spec={"min_member": least})
    )


async def test_a_new_leader_undoes_a_bind_that_it_cannot_finish(plane, client, pool):
    node = pool.add_node("a", cpu=1).metadata.name
    add_group(pool, 2)
    pool.add_pods("bound", "left", cpu=1, labels=LABELS)
    client.bind_many([api.PodBinding(namespace=pool.name, name="bound", node=node)])
    left = pool.pod("left")
    objects.set_condition(left, "PodScheduled", "False", 1, "BindingGang")
    client.update_status(left)
    async with serving(plane, DEFAULT_PROFILE):
        await eventually_async(lambda: objects.is_deleting(pool.pod("bound")) and pool.messages())
        (event,) = await eventually_async(lambda: pool.events("Preempted"))
    assert "the rest of its gang could not be bound" in event.message and not pool.node_of("left")


async def test_one_pods_failing_hook_keeps_the_whole_gang_unbound(plane, pool):
    class Picky(PreBind):
        name, refusing = "Picky", True

        async def pre_bind(self, pod, node, client, fence):
            if self.refusing and pod.metadata.name == "y":
                raise ValueError("not yet")

    pool.add_node("a")
    add_group(pool, 2)
    pool.add_pods("x", "y", labels=LABELS)
    async with serving(plane, dataclasses.replace(DEFAULT_PROFILE, pre_bind=[picky := Picky()])):
        await eventually_async(lambda: "pod y: plugin Picky failed" in pool.shown("x"))
        assert not pool.load()
        picky.refusing = False
        await eventually_async(lambda: pool.load().total() == 2)


async def test_a_monitor_runs_once_its_profile_is_used_and_outlives_its_faults(plane, pool):
    class Watcher(Monitor):
        name, period_seconds = "Watcher", 0

        def __init__(self):
            self.seen = []

        async def look(self, nodes, client, now):
            self.seen.append(names(await client.list("pods", pool.name)))
            raise ValueError("oops")

    used, unused = Watcher(), Watcher()
    other = dataclasses.replace(DEFAULT_PROFILE, scheduler_name="other", monitors=[unused])
    async with serving(plane, dataclasses.replace(DEFAULT_PROFILE, monitors=[used]), other):
        pool.add_pods("x")
        await eventually_async(lambda: used.seen.count(["x"]) > 1)
    assert not unused.seen


async def test_what_a_monitor_finds_wakes_the_pods_that_a_filter_turned_away(plane, pool):
    class Gate(Filter, Monitor):
        name, period_seconds = "Gate", 0
        is_open = has_refused = False

        async def look(self, nodes, client, now):
            self.is_open = self.has_refused

        def prepare(self, pod, nodes):
            return True

        def filter(self, need, nodes, rows):
            self.has_refused = True
            return {"node(s) were closed": nodes.present[rows] & (not self.is_open)}

    gate = Gate()
    pool.add_node("a")
    pool.add_pods("x")
    async with serving(plane, dataclasses.replace(DEFAULT_PROFILE, filters=[gate], monitors=[gate])):
        await eventually_async(lambda: pool.node_of("x"))
