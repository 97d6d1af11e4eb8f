"""Gangs, in the core."""

import dataclasses
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_scheduler.core import why
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS
from berth_scheduler.framework import Permit, Reserve, Wait
from berth_scheduler.framework.profile import Extender
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, delete, node, pod, put, scheduler_of, status_update

clock = itertools.count(0, 100)


def group(name, least):
    return api.PodGroup(
        metadata={"name": name, "namespace": "default", "uid": name}, spec={"min_member": least}
    )


def members(name, count, cpu=1, **fields):
    return [pod(f"{name}-{n}", cpu=cpu, labels={gangs.LABEL: name}, **fields) for n in range(count)]


def nodes(count, cpu=1):
    return [node(f"n{n}", cpu=cpu, pods=1000) for n in range(count)]


def decide(scheduler):
    """What is to be bound, as a list of transactions."""
    now = next(clock)
    decisions = itertools.islice(iter(lambda: scheduler.decide(now), None), 10_000)
    parts = [part for each in decisions for part in each.gang or [[each]] * bool(each.node)]
    assert scheduler.decide(now) is None, "it never comes to rest"
    return [[bound(each.pod, each.node) for each in part] for part in parts]


def settle(scheduler):
    """Bind all that is decided. Returns those pods."""
    done = []
    while parts := decide(scheduler):
        done += itertools.chain(*parts)
        put(scheduler, *itertools.chain(*parts))
    return done


def report(scheduler):
    """Store what the scheduler has to say. Returns every pending pod as it then is."""
    for entry in [*scheduler.queue.entries.values()]:
        if update := status_update(entry, 0):
            put(
                scheduler,
                api.Pod(metadata=entry.info.pod.metadata, spec=entry.info.pod.spec, status=update.status),
            )
    return [entry.info.pod for entry in scheduler.queue.entries.values()]


def held(scheduler):
    return scheduler.cache.nodes.pod_count + sum(map(len, scheduler.cache.nodes.nominations.by_node.values()))


def messages(scheduler):
    return {entry.failure.message for entry in scheduler.queue.entries.values()}


def test_a_gang_waits_for_its_group_and_its_last_pod_and_is_then_bound_at_once():
    *first, last = members("g", 3)
    scheduler = scheduler_of(*nodes(3), *first)
    assert not decide(scheduler) and messages(scheduler) == {'podgroup "g" not found'}
    put(scheduler, group("g", 3))
    assert not decide(scheduler) and not held(scheduler)
    assert messages(scheduler) == {"gang default/g needs 3 pods, and has fewer that are ready to be placed."}
    put(scheduler, last)
    (part,) = decide(scheduler)
    assert sorted(each.spec.node_name for each in part) == ["n0", "n1", "n2"]


def test_two_gangs_that_each_need_most_of_the_cluster_run_in_turn_and_block_nobody():
    mixed = [each for pair in zip(members("a", 6), members("b", 6), strict=True) for each in pair]
    scheduler = scheduler_of(*nodes(10), group("a", 6), group("b", 6), *mixed, pod("loner", cpu=1))
    running = settle(scheduler)
    assert sorted(each.metadata.name[0] for each in running) == [*"aaaaaal"] and held(scheduler) == 7
    (message,) = messages(scheduler)
    assert message.startswith("gang default/b needs 6 pods at once.") and "10 Insufficient cpu" in message
    delete(scheduler, *running[:6])
    assert [each.metadata.name[0] for each in settle(scheduler)] == [*"bbbbbb"]


def test_pods_beyond_the_minimum_follow_once_it_is_bound():
    scheduler = scheduler_of(*nodes(4), group("g", 2), *members("g", 5))
    (part,) = decide(scheduler)
    assert len(part) == 2
    put(scheduler, *part)
    assert len(settle(scheduler)) == 2 and len(scheduler.queue.entries) == 1


def test_a_gated_pod_does_not_count():
    gated = members("g", 2, scheduling_gates=[{"name": "wait"}])[1]
    scheduler = scheduler_of(*nodes(2), group("g", 2), members("g", 1)[0], gated)
    assert not settle(scheduler)
    put(scheduler, members("g", 2)[1])
    assert len(settle(scheduler)) == 2


@pytest.mark.parametrize(("owner", "placed"), [("job", 1), ("earlier-job", 0)])
def test_pods_that_succeeded_count_only_for_their_own_controller(owner, placed):
    done, retry = members("g", 2)
    done.status.phase = "Succeeded"
    done.metadata.owner_references.add(uid=owner, controller=True)
    retry.metadata.owner_references.add(uid="job", controller=True)
    assert len(settle(scheduler_of(*nodes(2), group("g", 2), done, retry))) == placed


def test_a_pod_may_need_a_later_one_of_its_gang():
    near = {"label_selector": {"match_labels": {"role": "head"}}, "topology_key": "zone"}
    (worker,) = members(
        "g", 1, affinity={"pod_affinity": {"required_during_scheduling_ignored_during_execution": [near]}}
    )
    head = pod("head", labels={gangs.LABEL: "g", "role": "head"})
    assert len(settle(scheduler_of(node("n", labels={"zone": "a"}), group("g", 2), worker, head))) == 2


@pytest.mark.parametrize(("size", "evicted"), [(2, 2), (3, 0)])
def test_a_gang_preempts_only_if_all_of_it_then_fits(size, evicted):
    there = [bound(pod(f"low-{n}", cpu=1), f"n{n}") for n in range(2)]
    scheduler = scheduler_of(*nodes(2), *there, group("g", size), *members("g", size, priority=9))
    assert not decide(scheduler)
    report(scheduler)
    victims = [each.victim for each in scheduler.evictions()]
    assert len(victims) == evicted and held(scheduler) == 2 + evicted
    for victim in victims:
        assert not settle(scheduler)
        delete(scheduler, victim)
    assert len(settle(scheduler)) == evicted


def test_a_permit_that_waits_frees_the_whole_gang():
    class Slow(Permit):
        name = "Slow"

        def permit(self, pod, node, nodes):
            return Wait(60) if pod.metadata.name == "g-1" else None

    profile = dataclasses.replace(DEFAULT_PROFILE, permit=[Slow()])
    scheduler = scheduler_of(*nodes(2), group("g", 2), *members("g", 2), profile=profile)
    assert not decide(scheduler) and not held(scheduler)
    assert all("a gang holds nothing meanwhile" in each for each in messages(scheduler))


def test_extenders_are_asked_about_every_pod_first():
    profile = dataclasses.replace(DEFAULT_PROFILE, extenders=[Extender("http://127.0.0.1:1", "filter")])
    scheduler, asked, parts = (
        scheduler_of(*nodes(3), group("g", 3), *members("g", 3), profile=profile),
        [],
        (),
    )
    while not parts:
        assert not any(each.gang for each in iter(lambda: scheduler.decide(0), None))
        asked.append(entry := scheduler.queue.unpark("default-scheduler"))
        parts = scheduler.decide_with_extenders(entry.info, NO_EXTENDERS, 0).gang
    assert len({*asked}) == len(parts[0]) == 3


def cut_short(size=250, **fields):
    """What is stored when a leader has bound just the first part of a large gang."""
    leader = scheduler_of(*nodes(5, cpu=size // 5), group("g", size), *members("g", size, **fields))
    parts = decide(leader)
    assert [*map(len, parts)] == [100, 100, 50]
    put(leader, *parts[0])
    return [*nodes(5, cpu=size // 5), group("g", size), *parts[0], *report(leader)]


def test_the_next_leader_finishes_a_large_gang_whose_room_nobody_else_can_take():
    earlier = pod("earlier", cpu=1)
    earlier.metadata.creation_timestamp.seconds = -5
    placed = settle(scheduler_of(earlier, *cut_short()))
    assert len(placed) == 150 and "earlier" not in {each.metadata.name for each in placed}


def test_a_part_that_is_refused_keeps_its_room_and_is_bound_later():
    scheduler = scheduler_of(*nodes(5, cpu=50), group("g", 250), *members("g", 250))
    first, *later = decide(scheduler)
    report(scheduler)
    put(scheduler, *first)
    for each in itertools.chain(*later):
        scheduler.refused(each.metadata.uid, "not now", now=0)
    assert held(scheduler) == 250
    assert len(settle(scheduler)) == 150 and not scheduler.evictions()


def test_a_gang_whose_group_is_deleted_gives_up_its_nominations():
    scheduler = scheduler_of(
        *nodes(1, cpu=2), bound(pod(cpu=2), "n0"), group("g", 2), *members("g", 2, priority=9)
    )
    assert not decide(scheduler) and held(scheduler) == 3
    delete(scheduler, group("g", 2))
    assert not decide(scheduler) and held(scheduler) == 1


@pytest.mark.parametrize("policy", ["PreemptLowerPriority", "Never"])
@pytest.mark.parametrize("lost", ["node", "pod"])
def test_the_next_leader_undoes_a_gang_that_cannot_be_finished(lost, policy):
    stored = cut_short(preemption_policy=policy)
    del stored[0 if lost == "node" else -1]
    for _ in range(2):
        scheduler = scheduler_of(*stored)
        assert not decide(scheduler)
        victims = [each.victim for each in scheduler.evictions()]
        assert len(victims) == 100
        # A leader that dies now leaves the same work to the next.
        stored = [each for each in stored if not isinstance(each, api.Pod) or each.spec.node_name] + report(
            scheduler
        )
    delete(scheduler, *victims)
    assert not decide(scheduler) and not held(scheduler) and not scheduler.evictions()
    assert {objects.condition(each, "PodScheduled").reason for each in report(scheduler)} == {"Unschedulable"}


def test_a_running_gang_is_left_alone_when_a_replacement_does_not_fit():
    first, second = members("g", 2)
    scheduler = scheduler_of(*nodes(1), group("g", 2), bound(first, "n0"), second)
    assert not decide(scheduler) and not scheduler.evictions()


def test_why_explains_a_waiting_gang_and_changes_nothing():
    scheduler = scheduler_of(*nodes(2), group("g", 3), *members("g", 3))
    decide(scheduler)
    answer = why.finish(why.answers.answer(scheduler, members("g", 3)[0]))
    assert (answer["state"], answer["selected"], answer["feasibleCount"]) == ("WaitsForGang", None, 2)
    assert answer["gang"] == {"name": "default/g", "minMember": 3, "placed": 0, "waiting": 3, "fit": 2}
    assert {answer["message"]} == messages(scheduler)
    assert not held(scheduler) and scheduler.decide(next(clock)) is None


@given(st.lists(st.tuples(st.integers(2, 5), st.integers(1, 6), st.integers(1, 3)), max_size=5), st.randoms())
def test_no_gang_is_ever_bound_in_part(sizes, chance):
    waiting = [
        each
        for n, (least, count, cpu) in enumerate(sizes)
        for each in (group(f"g{n}", least), *members(f"g{n}", count, cpu))
    ]
    chance.shuffle(waiting)
    scheduler, running = scheduler_of(*nodes(3, cpu=4)), []
    for each in waiting:
        put(scheduler, each)
        running += settle(scheduler)
        for n, (least, _, _) in enumerate(sizes):
            assert sum(pod.metadata.labels[gangs.LABEL] == f"g{n}" for pod in running) not in range(1, least)
        assert held(scheduler) == len(running)


def test_why_holds_no_room_for_a_pod_that_is_not_waiting():
    leaving, other = members("g", 2)
    leaving.metadata.deletion_timestamp.seconds = 1
    leaving.status.nominated_node_name = "n0"
    scheduler = scheduler_of(*nodes(1), group("g", 2), leaving, other)
    why.finish(why.answers.answer(scheduler, leaving))
    assert not scheduler.cache.nodes.nominations.by_node


def test_why_leaves_a_pod_its_room_if_its_gang_is_placed_meanwhile():
    pods = members("g", 2)
    scheduler = scheduler_of(*nodes(1, cpu=2), group("g", 2), *pods)
    answering = why.answers.answer(scheduler, objects.copy(pods[0]))
    next(answering)
    assert decide(scheduler)
    why.finish(answering)
    assert scheduler.cache.nodes.infos[0].requested["cpu"] == 2000


def test_a_gang_that_plainly_lacks_room_is_not_tried_again_until_it_has_enough():
    class Counting(Reserve):
        name, calls = "Counting", 0

        def reserve(self, pod, node, nodes):
            self.calls += 1

        def unreserve(self, pod, node, nodes):
            pass

    profile = dataclasses.replace(DEFAULT_PROFILE, reserve=[counting := Counting()])
    others = [bound(pod(f"other-{n}", cpu=1), f"n{n}") for n in range(4)]
    scheduler = scheduler_of(*nodes(6), *others, group("g", 5), *members("g", 5), profile=profile)
    assert not settle(scheduler) and counting.calls == 2
    for other in others[:2]:
        delete(scheduler, other)
        assert not settle(scheduler) and counting.calls == 2
    delete(scheduler, others[2])
    assert len(settle(scheduler)) == 5


@pytest.mark.parametrize(
    "change",
    [
        [group("g", 2)],
        [node("n0", cpu=2)],
        [pod("g-9", labels={gangs.LABEL: "g"})],
    ],
    ids=["a lower minimum", "a larger node", "a smaller member"],
)
def test_a_gang_that_lacked_room_starts_once_it_needs_less_or_the_nodes_have_more(change):
    scheduler = scheduler_of(*nodes(2), group("g", 3), *members("g", 3))
    assert not settle(scheduler)
    put(scheduler, *change)
    assert len(settle(scheduler)) >= 2
