"""Whatever has happened, the scheduler answers as a fresh one would, and as the slow reference does."""

import random

import pytest

from berth import objects
from tests.scheduler import builders, reference
from tests.scheduler.builders import bound, drain, node, pod, port, requiring, taint, term

GPU = "example.com/gpu"


def any_node(rng, name, uid):
    return node(
        name,
        uid=uid,
        cpu=rng.choice([None, 1, 2, "3300m"]),
        memory=rng.choice([None, "1Gi", "3Gi", "7001M"]),
        pods=rng.choice([2, 110]),
        extended={GPU: rng.choice([None, None, 2])},
        labels=rng.choice([{}, {"zone": "a"}, {"zone": "b", "cores": str(rng.randrange(16))}]),
        runtimes=rng.choice([[], [], ["process"], ["simulated"]]),
        taints=rng.choice([[], [], [], [taint("a")], [taint("b", effect="PreferNoSchedule")]]),
        unschedulable=rng.random() < 0.1,
    )


def any_needs(rng):
    return {
        "cpu": rng.choice([None, 0, "250m", "700m", 2]),
        "memory": rng.choice([None, "300Mi", "1Gi"]),
        "extended": {GPU: rng.choice([None, None, None, 1])},
        "ports": rng.choice([[], [], [port(80)], [port(80, ip="10.0.0.1")]]),
        "node_selector": rng.choice([{}, {}, {"zone": "a"}]),
        "affinity": rng.choice([None, None, requiring(term("cores Gt 7"), term("zone NotIn b"))]),
        "tolerations": rng.choice([[], [{"key": "a"}], [{"operator": "Exists"}]]),
        "runtime_class_name": rng.choice([None, None, "process"]),
        "priority": rng.randrange(3),
    }


class World:
    """A cluster in plain dicts, and a scheduler that is told of each change to it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = [f"n{n}" for n in range(self.rng.choice([3, 12, 30]))]
        self.needs = [any_needs(self.rng) for _ in range(5)]
        self.nodes, self.pods, self.binding = {}, {}, {}
        self.scheduler = builders.scheduler_of()
        self.now = 0

    def step(self):
        self.now += 1
        actions = [self.set_node, self.add_pod, self.decide, self.confirm] * 6
        actions += [
            self.delete_node,
            self.delete_pod,
            self.finish,
            self.edit,
            self.refuse,
            self.bind_by_hand,
        ] * 2
        self.rng.choice([*actions, self.stand_down])()

    def one_of(self, names):
        return self.rng.sample(sorted(names), min(1, len(names)))

    def store(self, changed):
        name = changed.metadata.name
        self.pods[name] = changed
        if changed.spec.node_name or objects.is_finished(changed):
            self.binding.pop(name, None)
        builders.put(self.scheduler, changed)

    def set_node(self):
        name = self.rng.choice(self.names)
        uid = self.nodes[name].metadata.uid if name in self.nodes else str(self.now)
        self.nodes[name] = any_node(self.rng, name, uid)
        builders.put(self.scheduler, self.nodes[name])

    def delete_node(self):
        for name in self.one_of(self.nodes):
            builders.delete(self.scheduler, self.nodes.pop(name))

    def add_pod(self):
        self.store(pod(f"p{self.now}", **self.rng.choice(self.needs)))

    def delete_pod(self):
        for name in self.one_of(self.pods):
            self.binding.pop(name, None)
            builders.delete(self.scheduler, self.pods.pop(name))

    def finish(self):
        for name in self.one_of(self.pods):
            changed = objects.copy(self.pods[name])
            changed.status.phase = "Failed"
            self.store(changed)

    def edit(self):
        for name in self.one_of(self.pods):
            changed = objects.copy(self.pods[name])
            changed.spec.tolerations.add(key="a")
            self.store(changed)

    def bind_by_hand(self):
        for name in self.one_of(self.pending() | self.binding.keys()):
            self.store(bound(self.pods[name], self.rng.choice(self.names)))

    def confirm(self):
        for name in self.one_of(self.binding):
            self.store(bound(self.pods[name], self.binding[name]))

    def refuse(self):
        for name in self.one_of(self.binding):
            del self.binding[name]
            self.scheduler.refused(name, "no", self.now)

    def stand_down(self):
        self.binding.clear()
        self.scheduler.stand_down()

    def decide(self):
        """Decide all that is due, and check each decision, and that no pod which fits is left waiting."""
        self.now += 60
        while decision := self.scheduler.decide(self.now):
            name = decision.pod.metadata.name
            assert name in self.pending()
            totals, _ = self.expected(decision.pod)
            assert totals.get(decision.node) == max(totals.values(), default=None)
            if decision.node:
                self.binding[name] = decision.node
        for name in self.pending():
            assert self.expected(self.pods[name])[0] == {}

    def pending(self):
        unbound = (each for each in self.pods.values() if not each.spec.node_name)
        return {each.metadata.name for each in unbound if not objects.is_finished(each)} - self.binding.keys()

    def expected(self, candidate):
        residents = {}
        for name, each in self.pods.items():
            if not objects.is_finished(each):
                residents.setdefault(self.binding.get(name, each.spec.node_name), []).append(each.spec)
        totals, reasons = {}, {}
        for name, each in self.nodes.items():
            question = candidate.spec, each, residents.get(name, [])
            if found := reference.reasons(*question):
                reasons[name] = found
            else:
                totals[name] = reference.total(*question)
        return totals, reasons


@pytest.mark.parametrize("seed", range(25))
def test_any_history_gives_the_answers_of_the_reference_and_of_a_fresh_rebuild(seed):
    world = World(seed)
    for _ in range(200):
        world.step()
        # Asked at uneven gaps, so that a kept column has one, a few or most of its rows to redo.
        if world.nodes and world.rng.random() < 0.5:
            probe = pod(**world.rng.choice(world.needs))
            answers = builders.totals(world.scheduler, probe), builders.reasons(world.scheduler, probe)
            assert answers == world.expected(probe)

    world.stand_down()
    world.scheduler.placer._random.seed(seed)
    fresh = builders.scheduler_of(*world.pods.values(), *reversed(world.nodes.values()), seed=seed)
    assert [*drain(world.scheduler, world.now).items()] == [*drain(fresh).items()]
    for uid, entry in fresh.queue.entries.items():
        assert world.scheduler.queue.entries[uid].failure == entry.failure
