"""Inter-pod affinity and topology spread."""

import random

import numpy as np
import pytest

from berth import api
from berth.machinery import selectors
from berth_scheduler.core.algorithm.runtime import Framework
from berth_scheduler.framework import NodeTable
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.plugins.pod_affinity import PodAffinity, PreferredPodAffinity
from berth_scheduler.plugins.pod_counts import PodCounts, PodSelector
from berth_scheduler.plugins.siblings import selector_of_siblings
from berth_scheduler.plugins.spread import PreferredSpread, Spread
from tests.scheduler import builders
from tests.scheduler.topology_reference import (
    ALONE,
    AVOIDING,
    HOST,
    PREFERRED,
    REQUIRED,
    SKEWED,
    UNLABELLED,
    UNWELCOME,
    ZONE,
    Cluster,
)


class World:
    """A node table, and the same objects in a plain dictionary."""

    def __init__(self, *objects, filters=(), scorers=()):
        self.nodes, self.shapes, self.objects = NodeTable(), Shapes(), {}
        self.framework = Framework(
            self.nodes, builders.profile_of(*filters, weights=dict.fromkeys(scorers, 1))
        )
        for each in objects:
            self.put(each)

    def put(self, obj):
        key = type(obj), obj.metadata.name
        if isinstance(obj, api.Node):
            self.nodes.set_node(obj)
        elif isinstance(obj, api.Pod):
            self.nodes.add_pod(obj.spec.node_name, obj.metadata.uid, self.shapes.info(obj))
        else:
            self.nodes.objects.set(obj)
        self.objects[key] = obj

    def delete(self, obj):
        del self.objects[type(obj), obj.metadata.name]
        if isinstance(obj, api.Node):
            self.nodes.remove_node(obj.metadata.name)
        elif isinstance(obj, api.Pod):
            self.nodes.remove_pod(obj.spec.node_name, obj.metadata.uid)
        else:
            self.nodes.objects.remove(obj)

    def rejected(self, pod):
        """The name of each node that is ruled out, with the reason and its particulars."""
        return {
            self.nodes.infos[row].name: (reason, plugin.particulars(need, reason, self.nodes, row))
            for plugin, need, reason, rows in self.framework.rejections(self.shapes.of(pod))
            for row in np.flatnonzero(rows).tolist()
        }

    def reasons(self, pod):
        return {name: reason for name, (reason, _) in self.rejected(pod).items()}

    def scores(self, pod):
        """Of all nodes, in order of name."""
        return self.framework.totals(self.shapes.of(pod))[self.nodes.by_name()].tolist()


def node(name, zone=None, **spec):
    return builders.node(name, labels={HOST: name} | ({} if zone is None else {ZONE: zone}), **spec)


def pod(app="web", on="", name=None, namespace="default", terminating=False, labels=None, **spec):
    made = builders.pod(name or f"{app}-{on}", labels={"app": app, **(labels or {})}, node_name=on, **spec)
    made.metadata.namespace = namespace
    if terminating:
        made.metadata.deletion_timestamp.SetInParent()
    return made


def owned(made, kind, name="web", api_version="apps/v1"):
    made.metadata.owner_references.add(api_version=api_version, kind=kind, name=name, controller=True)
    return made


def namespace(name, **labels):
    return api.Namespace(metadata={"name": name, "labels": labels})


def service(name, namespace="default", **selector):
    return api.Service(metadata={"name": name, "namespace": namespace}, spec={"selector": selector})


def workload(kind, **selector):
    return kind(
        metadata={"name": "web", "namespace": "default"}, spec={"selector": {"match_labels": selector}}
    )


def term(app="web", key=ZONE, **fields):
    return {"label_selector": {"match_labels": {"app": app}}, "topology_key": key, **fields}


def near(*terms):
    return {"pod_affinity": {REQUIRED: terms}}


def apart(*terms):
    return {"pod_anti_affinity": {REQUIRED: terms}}


def preference(weight, liked):
    side = "pod_affinity" if weight > 0 else "pod_anti_affinity"
    return {side: {PREFERRED: [{"weight": abs(weight), "pod_affinity_term": liked}]}}


def hard(key=ZONE, **fields):
    return term(key=key, max_skew=1, when_unsatisfiable="DoNotSchedule") | fields


def soft(key=ZONE, **fields):
    return hard(key, when_unsatisfiable="ScheduleAnyway", **fields)


def spreading(*constraints, **fields):
    return pod(topology_spread_constraints=constraints, **fields)


NODES = node("a1", "a"), node("a2", "a"), node("b", "b"), node("none")
NAMESPACES = namespace("default"), namespace("other", team="x")
TEAM_X = {"match_labels": {"team": "x"}}
NOT_TEAM_X = {"match_expressions": [{"key": "team", "operator": "NotIn", "values": ["x"]}]}
ELSEWHERE = pod(on="b", namespace="other")


def out(reason, names="a1 a2 b none"):
    return dict.fromkeys(names.split(), reason)


AFFINITY = {
    "joins a zone": ([pod("db", "a1")], near(term("db")), out(ALONE, "b none")),
    "joins a host": ([pod("db", "a1")], near(term("db", HOST)), out(ALONE, "a2 b none")),
    "has nobody to join": ([], near(term("db")), out(ALONE)),
    "first of its kind": ([], near(term()), out(ALONE, "none")),
    "first where there is a zone": ([pod(on="none")], near(term()), out(ALONE, "none")),
    "first on a node that exists": ([pod(on="gone")], near(term()), out(ALONE, "none")),
    "one pod must match all terms": (
        [pod("db", "b"), pod("mq", "b")],
        near(term("db"), term("mq")),
        out(ALONE),
    ),
    "avoids a zone": ([pod(on="a1"), pod(on="none")], apart(term()), out(AVOIDING, "a1 a2")),
    "avoids terminating pods": ([pod(on="b", terminating=True)], apart(term()), out(AVOIDING, "b")),
    "an empty value is a zone": ([node("c", ""), pod(on="c")], apart(term()), out(AVOIDING, "c")),
    "is avoided": ([pod("db", "a1", affinity=apart(term()))], None, out(UNWELCOME, "a1 a2")),
    "own rule comes first": ([pod(on="b", affinity=apart(term()))], apart(term()), out(AVOIDING, "b")),
    "no selector": ([pod(on="b")], apart(term(label_selector=None)), {}),
    "empty selector": ([pod("db", "b")], apart(term(label_selector={})), out(AVOIDING, "b")),
    "own namespace": ([ELSEWHERE], apart(term()), {}),
    "named namespace": ([ELSEWHERE, pod(on="a1")], apart(term(namespaces=["other"])), out(AVOIDING, "b")),
    "selected namespace": (
        [ELSEWHERE, pod(on="a1")],
        apart(term(namespace_selector=TEAM_X)),
        out(AVOIDING, "b"),
    ),
    "excluded namespace": ([ELSEWHERE], apart(term(namespace_selector=NOT_TEAM_X)), {}),
    "any namespace": ([ELSEWHERE], apart(term(namespace_selector={})), out(AVOIDING, "b")),
}


@pytest.mark.parametrize(("existing", "affinity", "expected"), AFFINITY.values(), ids=AFFINITY)
def test_required_affinity(existing, affinity, expected):
    world = World(*NODES, *NAMESPACES, *existing, filters=[PodAffinity()])
    assert world.reasons(pod(affinity=affinity)) == expected


NEEDY = pod("db", "b", affinity=near(term()))
FOND = pod("mq", "a1", affinity=preference(4, term(key=HOST)))


@pytest.mark.parametrize(
    ("existing", "affinity", "options", "expected"),
    [
        ([pod(on="a1"), pod(on="a2"), pod(on="b")], preference(5, term()), {}, [100, 100, 50, 0]),
        ([pod(on="a1")], preference(-5, term(key=HOST)), {}, [0, 100, 100, 100]),
        ([], preference(5, term()), {}, [0, 0, 0, 0]),
        ([NEEDY, FOND], None, {}, [100, 0, 25, 0]),
        ([NEEDY, FOND], None, {"hard_weight": 8}, [50, 0, 100, 0]),
        ([NEEDY, FOND], None, {"hard_weight": 0}, [100, 0, 0, 0]),
        ([NEEDY, FOND], None, {"ignore_preferred_of_existing": True}, [0, 0, 0, 0]),
        ([NEEDY, FOND], preference(1, term("x")), {"ignore_preferred_of_existing": True}, [100, 0, 25, 0]),
    ],
)
def test_preferred_affinity(existing, affinity, options, expected):
    world = World(*NODES, *existing, scorers=[PreferredPodAffinity(**options)])
    assert world.scores(pod(affinity=affinity)) == expected


IN_A, IN_B = pod(on="a1"), pod(on="b")
TAINTED = node("c", "c", taints=[builders.taint("busy")])
SPREAD = {
    "fills the emptier zone": ([IN_A], spreading(hard()), "a1 a2"),
    "within the skew": ([IN_A], spreading(hard(max_skew=2)), ""),
    "not one of them": ([IN_A], spreading(hard(), app="db"), ""),
    "terminating": ([pod(on="a1", terminating=True)], spreading(hard()), ""),
    "other namespace": ([ELSEWHERE], spreading(hard()), ""),
    "empty selector": ([IN_A], spreading(hard(label_selector={})), ""),
    "enough domains": ([IN_A, IN_B], spreading(hard(min_domains=2)), ""),
    "too few domains": ([IN_A, IN_B], spreading(hard(min_domains=3)), "a1 a2 b"),
    "another revision": ([IN_A], spreading(hard(match_label_keys=["rev"]), labels={"rev": "2"}), ""),
    "selector honoured": ([IN_A], spreading(hard(), node_selector={ZONE: "a"}), ""),
    "selector ignored": (
        [IN_A],
        spreading(hard(node_affinity_policy="Ignore"), node_selector={ZONE: "a"}),
        "a1 a2",
    ),
    "taints ignored": ([IN_A, IN_B, TAINTED], spreading(hard()), "a1 a2 b"),
    "taints honoured": ([IN_A, IN_B, TAINTED], spreading(hard(node_taints_policy="Honor")), ""),
    "needs every label to count": ([IN_A, pod(on="a2"), IN_B], spreading(hard(HOST), hard(max_skew=9)), ""),
}


@pytest.mark.parametrize(("existing", "incoming", "skewed"), SPREAD.values(), ids=SPREAD)
def test_hard_spread(existing, incoming, skewed):
    world = World(*NODES, *existing, filters=[Spread()])
    assert world.reasons(incoming) == out(SKEWED, skewed) | {"none": UNLABELLED}


WEB = service("web", app="web")
BY_ZONE = api.TopologySpreadConstraint(**soft(label_selector=None))


@pytest.mark.parametrize(
    ("existing", "incoming", "defaults", "expected"),
    [
        ([], spreading(soft()), None, [100, 100, 100, 0]),
        ([IN_A], spreading(soft()), None, [0, 0, 100, 0]),
        ([IN_A], spreading(soft(HOST, max_skew=3)), None, [50, 100, 100, 100]),
        ([IN_A], pod(), None, [0, 0, 0, 0]),
        ([IN_A, WEB], pod(), None, [22, 33, 55, 100]),
        ([IN_A, WEB], spreading(hard()), None, [0, 0, 0, 0]),
        ([IN_A, WEB], pod(), [BY_ZONE], [0, 0, 100, 0]),
        ([IN_A, WEB], pod(), [], [0, 0, 0, 0]),
    ],
)
def test_soft_spread(existing, incoming, defaults, expected):
    assert World(*NODES, *existing, scorers=[PreferredSpread(defaults)]).scores(incoming) == expected


@pytest.mark.parametrize(
    ("existing", "incoming", "expected"),
    [
        ([service("db", app="db"), service("far", "other", app="web"), service("bare")], pod(), ""),
        ([WEB, service("front", tier="front")], pod(labels={"tier": "front"}), "app=web,tier=front"),
        ([WEB, workload(api.ReplicaSet, rev="1")], owned(pod(), "ReplicaSet"), "app=web,rev=1"),
        ([workload(api.StatefulSet, app="web")], owned(pod(), "StatefulSet"), "app=web"),
        ([workload(api.ReplicaSet, app="web")], pod(), ""),
        ([workload(api.ReplicaSet, app="web")], owned(pod(), "ReplicaSet", "gone"), ""),
        ([workload(api.ReplicaSet, app="web")], owned(pod(), "ReplicaSet", api_version="other.io/v1"), ""),
    ],
)
def test_siblings(existing, incoming, expected):
    world = World(*existing)
    assert selectors.show(selector_of_siblings(world.shapes.of(incoming), world.nodes)) == expected


@pytest.mark.parametrize(
    ("incoming", "name", "expected"),
    [
        (
            pod(affinity=near(term())),
            "b",
            f"it needs pods with app=web in default, and none has the same {ZONE}",
        ),
        (pod(affinity=near(term())), "none", f"no label {ZONE}"),
        (pod(affinity=apart(term())), "a2", f"and pod default/web-a1 has the same {ZONE}"),
        (pod("mq"), "b", "pod default/db-b avoids pods with app=mq in default"),
        (spreading(hard()), "a2", "has 1 of the pods with app=web in default, and maxSkew 1 allows 0"),
        (spreading(hard(min_domains=3)), "a2", "with fewer than 3 domains"),
        (spreading(hard()), "none", f"no label {ZONE}"),
    ],
)
def test_particulars(incoming, name, expected):
    world = World(*NODES, IN_A, pod("db", "b", affinity=apart(term("mq"))), filters=[Spread(), PodAffinity()])
    assert expected in world.rejected(incoming)[name][1]


def test_a_pod_that_no_term_is_about_needs_nothing_until_one_is():
    world = World(*NODES, pod("db", "b", affinity=apart(term("db"))), filters=[Spread(), PodAffinity()])
    shape = world.shapes.of(pod())
    assert world.framework.plan(shape).filters == []
    world.put(pod("mq", "b", affinity=apart(term())))
    assert world.reasons(pod()) == out(UNWELCOME, "b")


def test_a_trial_without_the_only_holder_of_a_term_undoes_no_plan():
    world = World(*NODES, pod("db", "b", affinity=apart(term())), filters=[PodAffinity()])
    shape, row = world.shapes.of(pod()), world.nodes.row_of("b")
    plan = world.framework.plan(shape)
    with world.nodes.trial(row, without=["db-b"]):
        assert world.framework.fits(shape, "", row)
    assert not world.framework.fits(shape, "", row)
    assert world.framework.plan(shape) is plan


def test_a_term_that_was_forgotten_counts_again_when_it_returns():
    holder = pod("db", "b", affinity=apart(term()))
    world = World(*NODES, holder, filters=[PodAffinity()])
    shape = world.shapes.of(pod())
    assert world.reasons(pod()) == out(UNWELCOME, "b")
    world.delete(holder)
    for number in range(300):
        world.put(passing := pod("db", "a1", affinity=apart(term(f"app-{number}"))))
        world.delete(passing)
    assert world.framework.plan(shape).filters == []
    world.put(holder)
    assert world.reasons(pod()) == out(UNWELCOME, "b")


def test_counts_stay_right_with_more_selectors_than_are_kept():
    world = World(*NODES, IN_A)
    counts = world.nodes.index(PodCounts)

    def placed(app):
        selector = PodSelector(None, selectors.from_labels({"app": app}))
        return counts.per_row(selector)[world.nodes.by_name()].tolist()

    assert placed("web") == [1, 0, 0, 0]
    assert not any(any(placed(f"app-{number}")) for number in range(5000))
    world.put(IN_B)
    world.put(pod("app-4999", "a2"))
    assert (placed("web"), placed("app-4999")) == ([1, 0, 1, 0], [0, 1, 0, 0])


class Dice(random.Random):
    """Random objects from a small world, so that they often have to do with each other."""

    def one(self, *choices):
        return self.choice(choices)

    def few(self, make):
        return [make() for _ in range(self.one(0, 0, 0, 1, 1, 2))]

    def labels(self, **choices):
        return {
            key: value for key, values in choices.items() if (value := self.one(*values, None)) is not None
        }

    def selector(self, key, values):
        listed = {"key": key, "operator": self.one("In", "NotIn"), "values": self.choices(values, k=2)}
        bare = {"key": key, "operator": self.one("Exists", "DoesNotExist")}
        plain = {"match_labels": {key: self.choice(values)}}
        return self.one(
            None, {}, plain, plain, {"match_expressions": [listed]}, {"match_expressions": [bare]}
        )

    def node_name(self):
        return f"n{self.randrange(11)}"

    def node(self):
        name = self.node_name()
        labels = self.labels(
            **{HOST: [name, name, name, "twin"], ZONE: ["a", "a", "b", "c", ""], "rack": "rrs"}
        )
        return builders.node(name, labels=labels, taints=self.one([], [], [builders.taint("busy")]))

    def namespace(self):
        return namespace(self.one("default", "other"), **self.labels(team="xy"))

    def service(self):
        return service(self.one("s", "t"), **self.labels(app="ab", rev="1"))

    def term(self):
        return {
            "topology_key": self.one(HOST, ZONE, "rack"),
            "label_selector": self.selector("app", "ab"),
            "namespaces": self.one([], [], ["other"]),
            "namespace_selector": self.one(None, self.selector("team", "xy")),
        }

    def rules(self):
        preferred = self.few(lambda: {"weight": self.randint(1, 100), "pod_affinity_term": self.term()})
        return {REQUIRED: self.one([], self.few(self.term)), PREFERRED: preferred}

    def constraint(self):
        return {
            "topology_key": self.one(HOST, ZONE, "rack"),
            "label_selector": self.selector("app", "ab"),
            "max_skew": self.one(1, 1, 2),
            "when_unsatisfiable": self.one("DoNotSchedule", "ScheduleAnyway"),
            "min_domains": self.one(None, 3),
            "node_affinity_policy": self.one(None, "Honor", "Ignore"),
            "node_taints_policy": self.one(None, "Honor", "Ignore"),
            "match_label_keys": self.one([], ["rev"]),
        }

    def pod(self):
        return pod(
            self.one("a", "b"),
            self.node_name(),
            name=str(self.getrandbits(64)),
            namespace=self.one("default", "default", "other"),
            terminating=self.random() < 0.15,
            labels=self.labels(rev="12"),
            affinity={"pod_affinity": self.rules(), "pod_anti_affinity": self.rules()},
            topology_spread_constraints=self.few(self.constraint),
            node_selector=self.one({}, {}, {"rack": "r"}),
            tolerations=self.one([], [{"operator": "Exists"}]),
        )


def assert_agrees(world, cluster, incoming, defaults, hard_weight):
    shape, nodes = world.shapes.of(incoming), world.nodes
    expected = {
        each.metadata.name: cluster.spread_reason(incoming, each, defaults)
        or cluster.affinity_reason(incoming, each)
        for each in cluster.all(api.Node)
    }
    assert world.reasons(incoming) == {name: reason for name, reason in expected.items() if reason}
    for name, reason in expected.items():
        assert world.framework.fits(shape, "", nodes.row_of(name)) == (reason is None)
    feasible = np.flatnonzero(world.framework.totals(shape) > -np.inf)
    fitting = [nodes.infos[row].node for row in feasible]
    scores = {name: list(each) for name, each in world.framework.scores(shape, feasible).items()}
    zeros = [0] * len(fitting)
    assert scores.get("PodTopologySpread", zeros) == cluster.spread_scores(incoming, fitting, defaults)
    assert scores.get("InterPodAffinity", zeros) == cluster.affinity_scores(incoming, fitting, hard_weight)


@pytest.mark.parametrize("seed", range(24))
def test_answers_equal_the_reference_through_any_changes(seed):
    dice = Dice(seed)
    defaults = dice.one(None, None, [api.TopologySpreadConstraint(**dice.constraint()) for _ in range(2)])
    hard_weight = dice.one(0, 1, 30)
    world = World(
        *NAMESPACES,
        filters=[Spread(defaults), PodAffinity()],
        scorers=[PreferredSpread(defaults), PreferredPodAffinity(hard_weight)],
    )
    # Held, so that their plans are kept and must notice each change.
    waiting = [world.shapes.info(dice.pod()) for _ in range(6)]
    for _ in range(60):
        removable = [each for each in world.objects.values() if not isinstance(each, api.Namespace)]
        if removable and dice.random() < 0.2:
            world.delete(dice.choice(removable))
        else:
            world.put(dice.one(*[dice.pod, dice.node] * 3, dice.namespace, dice.service)())
        objects = list(world.objects.values())
        for each in dice.sample(waiting, 2):
            assert_agrees(world, Cluster(objects), each.pod, defaults, hard_weight)

        guest = dice.pod()
        if (row := world.nodes.row_of(guest.spec.node_name)) is not None:
            gone = [uid for uid in world.nodes.infos[row].pods if dice.random() < 0.7]
            supposed = Cluster([*(each for each in objects if each.metadata.uid not in gone), guest])
            with world.nodes.trial(row, without=gone, adding={guest.metadata.uid: world.shapes.info(guest)}):
                assert_agrees(world, supposed, dice.choice(waiting).pod, defaults, hard_weight)
