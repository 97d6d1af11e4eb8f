"""Whatever has happened, the scheduler answers as a fresh one would, and as the slow reference does."""

import random
from typing import NamedTuple

import numpy as np
import pytest

from berth import api
from berth.machinery import objects
from berth_scheduler.core.algorithm import post_filter
from berth_scheduler.framework.objects import KINDS as OTHER_KINDS
from berth_scheduler.framework.steps import finish
from tests.scheduler import anything, builders, reference
from tests.scheduler.lagging import LaggingScheduler, is_open


class Answer(NamedTuple):
    """All that a scheduler has to say of one pod. Nodes go by name, since their rows differ."""

    totals: dict
    scores: dict
    reasons: dict
    message: str | None = None
    preemption: tuple | None = None


def answer(scheduler, pod):
    framework, info, uid = builders.framework_of(scheduler), scheduler.shapes.info(pod), pod.metadata.uid
    names = np.array([each.name for each in framework.nodes.infos], object)
    totals = framework.totals(info.shape, uid)
    feasible = np.flatnonzero(totals > -np.inf)

    def by_name(values):
        return dict(zip(names[feasible], np.broadcast_to(values, feasible.shape).tolist(), strict=True))

    found = Answer(by_name(totals[feasible]), {}, {})
    for plugin, scores in framework.scores(info.shape, feasible).items():
        # A score that is absent counts as 0.
        if np.any(scores):
            found.scores[plugin] = by_name(scores)
    for rejection in framework.rejections(info.shape, uid):
        for name in names[rejection.rows]:
            found.reasons.setdefault(name, set()).add(rejection.reason)
    if found.totals or not found.reasons:
        return found
    node, victims, remark = finish(post_filter.search(framework, info))
    preemption = node, [victim.metadata.name for victim in victims], remark
    return found._replace(message=framework.choose(info.shape, uid).message, preemption=preemption)


def check_against_reference(found, pod, fresh, seen):
    pods = [each for each in seen if isinstance(each, api.Pod) and not objects.is_finished(each)]
    framework = builders.framework_of(fresh)
    # These filters speak for the whole cluster, ahead of those that the reference has.
    refused = framework.plan(fresh.shapes.of(pod)).refusal
    for node in (each for each in seen if isinstance(each, api.Node) and not refused):
        name = node.metadata.name
        question = pod.spec, node, [each.spec for each in pods if each.spec.node_name == name]
        if reasons := reference.reasons(*question):
            assert found.reasons[name] == reasons
        elif name in found.totals:
            own = [scores[name] for plugin, scores in found.scores.items() if "NodeResources" in plugin]
            assert sum(own) == reference.total(*question)
    if found.preemption and found.preemption[0] is not None:
        budgets = [each for each in seen if isinstance(each, api.PodDisruptionBudget)]
        node, victims = reference.preemption(framework, fresh.shapes.info(pod), budgets)
        assert found.preemption[:2] == ((node, victims) if node else ("", []))


class History:
    """Does things to a cluster at random, and checks the scheduler as it goes."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.names = [f"n{n}" for n in range(rng.choice([3, 3, 5, 12]))]
        self.templates = [anything.any_pod(rng) for _ in range(8)]
        nodes = [anything.any_node(rng, name) for name in self.names[:4]]
        self.cluster = LaggingScheduler(*nodes, *(anything.any_object(rng) for _ in range(20)), seed=seed)

    def step(self):
        cluster = self.cluster
        weights = {
            **dict.fromkeys([self.add_pod, self.deliver], 10),
            **dict.fromkeys([self.decide, self.answer_bind, self.set_object, self.probe], 6),
            **dict.fromkeys([self.set_node, self.change_pod, self.delete_pod, self.carry_out_preemption], 4),
            **dict.fromkeys([self.add_bound_pod, self.delete_object], 2),
            **dict.fromkeys([self.delete_node, cluster.relist], 1),
            cluster.forget_unconfirmed: 0.5,
        }
        self.rng.choices([*weights], [*weights.values()])[0]()

    def one_of(self, things):
        return self.rng.sample([*things], min(1, len(things)))

    def new_pod(self):
        pod = objects.copy(self.rng.choice(self.templates))
        # Few enough names that some are used again.
        pod.metadata.name = f"p{self.rng.randrange(14)}"
        return pod

    def add_pod(self):
        self.cluster.create(self.new_pod())

    def add_bound_pod(self):
        self.cluster.create(builders.bound(self.new_pod(), self.rng.choice(self.names)))

    def change_pod(self):
        rng = self.rng
        for pod in self.one_of(self.cluster.store.everywhere(api.Pod)):
            changes = [
                {"metadata": {"labels": anything.any_labels(rng)}},
                {"metadata": {"deletion_timestamp": {"seconds": 1}}},
                {"spec": {"tolerations": [{"key": "a"}]}},
                {"spec": {"node_name": pod.spec.node_name or rng.choice(self.names)}},
                {"status": {"phase": "Failed"}},
                {"status": {"start_time": {"seconds": rng.randrange(1, 9)}}},
                {"status": {"nominated_node_name": rng.choice(self.names)}},
            ]
            self.cluster.update(pod, **rng.choice(changes))

    def delete_pod(self):
        pods = self.cluster.store.everywhere(api.Pod)
        for pod in self.one_of([*filter(objects.is_deleting, pods)] or pods):
            self.cluster.delete(pod)

    def set_node(self):
        node = anything.any_node(self.rng, self.rng.choice(self.names))
        self.rng.choice([self.cluster.replace, self.cluster.replace, self.cluster.create])(node)

    def delete_node(self):
        for node in self.one_of(self.cluster.store.everywhere(api.Node)):
            self.cluster.delete(node)

    def set_object(self):
        self.rng.choice([self.cluster.replace, self.cluster.create])(anything.any_object(self.rng))

    def delete_object(self):
        others = [each for each in self.cluster.store if isinstance(each, OTHER_KINDS)]
        for obj in self.one_of(others):
            self.cluster.delete(obj)

    def deliver(self):
        self.cluster.deliver(self.rng.choice([1, 3, None]))

    def answer_bind(self):
        for uid in self.one_of(self.cluster.assumed):
            self.rng.choice([self.cluster.bind] * 3 + [self.cluster.refuse])(uid)

    def carry_out_preemption(self):
        self.cluster.store_nominations()
        self.cluster.evict()

    def rebuild(self):
        """A scheduler with no history, and the objects that it was given, in a random order."""
        seen = self.cluster.seen()
        self.rng.shuffle(seen)
        return builders.scheduler_of(*seen), seen

    def probe(self):
        """At uneven gaps, so that what is kept has one, a few or most of its rows to redo."""
        fresh, seen = self.rebuild()
        for pod in self.rng.sample(self.templates, 3) + self.one_of(waiting(seen)):
            found = answer(self.cluster.scheduler, pod)
            assert found == answer(fresh, pod)
            check_against_reference(found, pod, fresh, seen)

    def decide(self):
        """Check each decision that is due, and then that no pod is left waiting that could get a node."""
        fresh, seen = self.rebuild()
        entries = self.cluster.scheduler.queue.entries
        # The first step of such a pod only puts it back in line.
        unadmitted = {uid for uid, entry in entries.items() if not entry.admitted}
        for decision in iter(self.cluster.decide, None):
            pod = next(each for each in waiting(seen) if each.metadata.uid == decision.pod.metadata.uid)
            if pod.metadata.uid in unadmitted:
                unadmitted.remove(pod.metadata.uid)
                continue
            totals, nominated = answer(fresh, pod).totals, pod.status.nominated_node_name
            if nominated in totals:
                assert decision.node == nominated
            else:
                assert totals.get(decision.node) == max(totals.values(), default=None)
            if decision.node or entries[pod.metadata.uid].nomination != nominated:
                fresh, seen = self.rebuild()
        for pod in waiting(seen):
            found = answer(fresh, pod)
            assert not found.totals
            assert pod.status.nominated_node_name or not (found.preemption and found.preemption[0])


def waiting(seen):
    pods = (each for each in seen if isinstance(each, api.Pod))
    return [pod for pod in pods if is_open(pod) and not objects.is_deleting(pod)]


@pytest.mark.parametrize("seed", range(20))
def test_any_history_gives_the_answers_of_a_fresh_rebuild_and_loses_no_wake_up(seed):
    history = History(seed)
    for _ in range(250):
        history.step()
    history.cluster.relist()
    history.decide()
    history.probe()
