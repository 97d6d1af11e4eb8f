"""Gangs' trials and searches for victims yield, and are right though the cluster changes meanwhile."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core import why
from tests.scheduler.builders import bound, delete, node, pod, put
from tests.scheduler.costly import HOST, REQUIRED, ZONE, Costly, inside, pod_term
from tests.scheduler.test_gangs import group, held, members, messages, report


def hosts(count, cpu=1):
    return [node(f"n{at:02}", cpu=cpu, pods=1000, labels={HOST: str(at), ZONE: "a"}) for at in range(count)]


def chain(count, **fields):
    """Pods that all differ, each with affinity to the one before."""

    def link(at):
        near = {"pod_affinity": {REQUIRED: [pod_term(ZONE, link=str(at - 1))]}} if at else None
        return pod(f"g-{at}", labels={gangs.LABEL: "g", "link": str(at)}, affinity=near, **fields)

    return [link(at) for at in range(count)]


@pytest.mark.parametrize("last", ["too large", "lonely"])
def test_a_long_trial_holds_no_room_and_no_pod_waits_for_it(last):
    pods = chain(60, cpu=1)
    if last == "too large":
        pods[-1].spec.containers[0].resources.requests["cpu"].string = "2"
    else:
        getattr(pods[-1].spec.affinity.pod_affinity, REQUIRED)[0].label_selector.match_labels["link"] = "none"
    cluster = Costly(*hosts(60), group("g", 60), *pods, seconds=0.02)
    cluster.run_for(0.5)
    assert not held(cluster.scheduler)
    small = inside("other", pod("small"))
    assert cluster.wait_of(small) < 0.1
    cluster.run()
    assert cluster.longest_step < 0.2 and held(cluster.scheduler) == 1
    assert all("so it is set aside" in each for each in messages(cluster.scheduler))

    # It can't fit whatever comes and goes, so it is not tried again.
    asked = cluster.asked.total()
    delete(cluster.scheduler, bound(small, cluster.placed["small"][1]))
    cluster.run()
    assert cluster.asked.total() - asked < 5


def test_a_slow_gang_that_lacks_room_backs_off_and_starts_once_it_has_some():
    filler = inside("other", pod("filler", cpu=1, node_name="n00"))
    cluster = Costly(*hosts(20), filler, group("g", 20), *chain(20, cpu=1))
    while cluster.now < 60:
        put(cluster.scheduler, passing := inside("other", pod("passing", node_name="n00")))
        delete(cluster.scheduler, passing)
        cluster.run_for(0.05)
        cluster.now += 0.05
    assert cluster.asked.total() * 0.01 < 15
    delete(cluster.scheduler, filler)
    cluster.run()
    assert len(cluster.placed) == 20


def test_a_chain_takes_as_few_attempts_in_any_order():
    pods = chain(100)
    random.Random(0).shuffle(pods)
    cluster = Costly(*hosts(2), group("g", 100), *pods, seconds=0)
    cluster.run()
    assert len(cluster.placed) == 100 and cluster.asked.total() < 400


def test_a_slow_gang_preempts():
    lows = [inside("other", pod(f"low-{at}", cpu=1, node_name=f"n{at:02}")) for at in range(20)]
    cluster = Costly(*hosts(20), *lows, group("g", 20), *members("g", 20, priority=9))
    cluster.run()
    report(cluster.scheduler)
    delete(cluster.scheduler, *(each.victim for each in cluster.scheduler.evictions()))
    cluster.run()
    assert len(cluster.placed) == 20 and cluster.longest_step < 0.2


def test_a_gang_evicts_nobody_if_the_room_that_it_counted_on_is_taken_during_its_trial():
    lows = [inside("other", pod(f"low-{at}", cpu=1, node_name=f"n{at:02}")) for at in range(19)]
    cluster = Costly(*hosts(20), *lows, group("g", 20), *members("g", 20, priority=9))
    cluster.run_for(0.3)
    put(cluster.scheduler, inside("other", pod("top", cpu=1, priority=10, node_name="n19")))
    cluster.run()
    report(cluster.scheduler)
    assert not cluster.scheduler.evictions() and held(cluster.scheduler) == 20


CHANGES = ["add", "remove", "node", "member", "deleting", "relabel", "minimum", "failover"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from(CHANGES), st.integers(0, 11)), max_size=6))
def test_whatever_changes_between_slices_a_gang_is_bound_whole_and_as_soon_as_it_fits(history):
    nodes, pods, others, least = hosts(12), dict(enumerate(members("g", 12))), {}, 11
    cluster = Costly(*nodes, group("g", least), *pods.values(), seconds=0.02)
    scheduler, table = cluster.scheduler, cluster.scheduler.cache.nodes

    def started():
        return [name for name in cluster.placed if name.startswith("g-")]

    for steps, change, at in history:
        for _ in range(steps):
            cluster.step()
            assert len(started()) not in range(1, least)
            assert all(info.requested.get("cpu", 0) <= 1000 for info in table.infos)
        if started():
            return
        if change == "add" and at not in others:
            put(scheduler, others.setdefault(at, inside("other", pod(f"other-{at}", cpu=1))))
        elif change == "remove" and others:
            delete(scheduler, others.popitem()[1])
        elif change == "node":
            delete(scheduler, nodes[at])
        elif change == "member" and at in pods:
            delete(scheduler, pods.pop(at))
        elif change == "deleting" and at in pods:
            leaving = objects.copy(pods.pop(at))
            leaving.metadata.deletion_timestamp.seconds = 1
            put(scheduler, leaving)
        elif change == "relabel" and at in pods:
            pods[at] = objects.copy(pods[at])
            pods[at].metadata.labels["more"] = str(steps)
            put(scheduler, pods[at])
        elif change == "minimum":
            put(scheduler, group("g", least := 10 + at % 3))
        elif change == "failover":
            scheduler.forget_unconfirmed()
    cluster.run()
    assert not scheduler.reservations.by_uid and len(started()) not in range(1, least)
    free = sum(not table.infos[row].pods for row in table.by_name())
    assert started() or min(free, len(pods)) < least
    assert all(entry.failure for entry in scheduler.queue.entries.values())


def crowded():
    """Each node must be tried by itself, and the last is the best."""
    lows = [
        inside("other", pod(f"low-{at}-{n}", labels={"a": str(n)}, node_name=f"n{at:02}", priority=-at * n))
        for at in range(20)
        for n in range(2)
    ]
    avoided = {**pod_term(HOST, a="1"), "namespaces": ["other"]}
    high = pod("high", cpu=1, priority=9, affinity={"pod_anti_affinity": {REQUIRED: [avoided]}})
    fillers = [inside("other", pod(f"filler-{at}", cpu=1, node_name=f"n{at:02}")) for at in range(20)]
    return Costly(*hosts(20), *lows, *fillers, high), lows, fillers


def victims_of(cluster):
    cluster.run()
    report(cluster.scheduler)
    return {each.victim.metadata.name for each in cluster.scheduler.evictions()}


def test_a_search_for_victims_yields_and_finds_the_same():
    cluster, *_ = crowded()
    cluster.step()
    assert cluster.wait_of(inside("other", pod("small", priority=9))) < 0.1
    assert victims_of(cluster) == {"filler-19", "low-19-1"}
    assert cluster.longest_step < 0.2 < cluster.now


def test_nobody_is_evicted_if_room_comes_free_during_the_search():
    cluster, lows, fillers = crowded()
    cluster.step()
    delete(cluster.scheduler, lows[1], fillers[0])
    assert not victims_of(cluster) and cluster.placed["high"][1] == "n00"


def test_a_node_that_goes_during_the_search_is_not_chosen():
    cluster, *_ = crowded()
    for _ in range(3):
        cluster.step()
    delete(cluster.scheduler, hosts(20)[19])
    assert victims_of(cluster) == {"filler-18", "low-18-1"}


def test_why_yields_during_a_long_trial():
    pods = chain(40, cpu=1)
    cluster = Costly(*hosts(39), group("g", 40), *pods)

    def timed(steps):
        while True:
            began = cluster.now
            try:
                yield next(steps)
            except StopIteration as stop:
                return stop.value
            finally:
                assert cluster.now - began < 0.2 and not held(cluster.scheduler)

    assert why.finish(timed(why.answers.answer(cluster.scheduler, pods[0])))["gang"]["fit"] == 39
