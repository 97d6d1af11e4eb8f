import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scheduler.builders import put
from tests.scheduler.classic_builders import (
    WEB,
    ZONE,
    entry,
    make,
    node,
    pod,
    scores,
    service,
    taints,
    under,
    web_pods,
)

NEAR_WEB = {"labelSelector": {"matchLabels": WEB}, "topologyKey": ZONE}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
OWNED = pod(labels=WEB, meta={"ownerReferences": [OWNER]})
REPLICA_SET = make(
    "ReplicaSet", "web", "apps/v1", {"namespace": "default"}, spec={"selector": {"matchLabels": WEB}}
)
SIZES = [node("a"), node("b", room={"cpu": 4}), node("c", room={"cpu": 1}), node("d", room={"cpu": 0})]
SIZED = pod(requests={"cpu": "1100m", "memory": "900Mi"})
BARE = [node("a"), node("b"), node("c")]
ZONED = [node("a", {ZONE: "1"}), node("b", {ZONE: "1"}), node("c", {ZONE: "2"}), node("d")]


def avoiding(name, text=None, **changes):
    text = text or json.dumps({"preferAvoidPods": [{"podSignature": {"podController": OWNER | changes}}]})
    return node(name, annotations={"scheduler.alpha.kubernetes.io/preferAvoidPods": text})


def preferring(**weights):
    terms = [
        {"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}}
        for key, weight in weights.items()
    ]
    return pod(affinity={"nodeAffinity": {PREFERRED: terms}})


def near_web(kind):
    return pod(affinity={kind: {PREFERRED: [{"weight": 5, "podAffinityTerm": NEAR_WEB}]}})


def ratio(*points, **weights):
    shape = [{"utilization": utilization, "score": score} for utilization, score in points]
    resources = [{"name": name, "weight": weight} for name, weight in weights.items()]
    return entry("Ratio", requestedToCapacityRatioArguments={"shape": shape, "resources": resources})


CASES = [
    # On "a", 8.9 and 9.1 make 8, where today's score is 90.
    (entry("LeastRequestedPriority"), SIZES, SIZED, [8, 8, 4, 4]),
    (entry("LeastRequestedPriority"), [node("a", room={"cpu": "200m", "memory": "400Mi"})], pod(), [5]),
    (entry("MostRequestedPriority"), SIZES, SIZED, [0, 1, 0, 0]),
    (entry("MostRequestedPriority"), BARE[:1], pod(requests={"cpu": 10, "memory": "5Gi"}), [7]),
    (entry("BalancedResourceAllocation"), SIZES, SIZED, [9, 8, 0, 0]),
    (entry("RequestedToCapacityRatioPriority"), SIZES, SIZED, [10, 9, 10, 10]),
    (
        ratio((0, 0), (100, 10), cpu=3, memory=1),
        SIZES,
        pod(requests={"cpu": 2, "memory": "6Gi"}),
        [3, 5, 9, 9],
    ),
    (ratio((30, 2), (60, 8), cpu=1), SIZES, pod(requests={"cpu": 2}), [2, 6, 8, 8]),
    (entry("ResourceLimitsPriority"), SIZES, pod(limits={"cpu": 4}), [1, 1, 0, 0]),
    (entry("EqualPriority"), BARE, pod(), [1, 1, 1]),
    (
        entry("ImageLocalityPriority"),
        [node("a", images={"app:latest": 1100, "init:latest": 900}), node("b", images={"init:latest": 900})],
        pod(initContainers=[{"name": "init", "image": "init"}]),
        [5, 0],
    ),
    (
        entry("NodeAffinityPriority"),
        [node("a", {"x": "", "y": ""}), node("b", {"x": ""}), node("c")],
        preferring(x=2, y=1),
        [10, 6, 0],
    ),
    (
        entry("TaintTolerationPriority"),
        [node(f"n{count}", taints=taints("PreferNoSchedule", count)) for count in (0, 1, 3)],
        pod(),
        [10, 7, 0],
    ),
    (entry("InterPodAffinityPriority"), ZONED[:3] + web_pods(a=3, c=1), near_web("podAffinity"), [10, 10, 3]),
    (
        entry("InterPodAffinityPriority"),
        ZONED + web_pods(a=3, c=1),
        near_web("podAntiAffinity"),
        [0, 0, 6, 10],
    ),
    (entry("SelectorSpreadPriority"), [*BARE, service(), *web_pods(a=3, b=1)], pod(labels=WEB), [0, 6, 10]),
    (entry("SelectorSpreadPriority"), [*ZONED, REPLICA_SET, *web_pods(a=4, c=1, d=1)], OWNED, [0, 3, 7, 7]),
    (entry("SelectorSpreadPriority"), BARE + web_pods(a=1), pod(labels=WEB), [10, 10, 10]),
    (
        entry("SelectorSpreadPriority"),
        [*BARE, service(), pod("going", "a", WEB, {"deletionTimestamp": "2020-01-01T00:00:00Z"})],
        pod(labels=WEB),
        [10, 10, 10],
    ),
    (entry("ServiceSpreadingPriority"), [*BARE, service(), *web_pods(a=2, b=1)], OWNED, [0, 5, 10]),
    (entry("ServiceSpreadingPriority"), [*BARE, REPLICA_SET, *web_pods(a=2)], OWNED, [10, 10, 10]),
    (
        entry("EvenPodsSpreadPriority"),
        ZONED + web_pods(a=1),
        pod(topologySpreadConstraints=[{**NEAR_WEB, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]),
        [0, 0, 10, 0],
    ),
    (
        entry("NodePreferAvoidPodsPriority"),
        [avoiding("a"), avoiding("b", uid="other"), avoiding("c", "{"), avoiding("d", "[1]"), node("e")],
        OWNED,
        [0, 10, 10, 10, 10],
    ),
    (entry("NodePreferAvoidPodsPriority"), [avoiding("a")], pod(), [10]),
    (entry("NodeLabelPriority"), ZONED, pod(), [0, 0, 0, 0]),
    (
        entry("NodeLabelPriority", labelPreference={"label": ZONE, "presence": True}),
        ZONED,
        pod(),
        [10, 10, 10, 0],
    ),
    (entry("Unzoned", labelPreference={"label": ZONE}), ZONED, pod(), [0, 0, 0, 10]),
    (
        entry("Apart", serviceAntiAffinity={"label": ZONE}),
        [*ZONED, service(), *web_pods(a=2, c=1, d=1)],
        pod(labels=WEB),
        [5, 5, 7, 0],
    ),
    (entry("Apart", serviceAntiAffinity={"label": ZONE}), ZONED, pod(), [10, 10, 10, 0]),
]


@pytest.mark.parametrize(
    ("listed", "objects", "asking", "expected"), CASES, ids=[c[0]["name"] for c in CASES]
)
def test_a_priority_scores_up_to_10_times_its_weight(listed, objects, asking, expected):
    scheduler = under(objects, priorities=[{**listed, "weight": 3}])
    weighted = {listed["name"]: [3 * score for score in expected]}
    assert scores(scheduler, asking) == weighted
    # After a change to one node, only that row is asked about.
    put(scheduler, objects[0])
    assert scores(scheduler, asking) == weighted


@pytest.mark.parametrize(("hard_weight", "expected"), [(None, [2, 10]), (0, [2, 10]), (10, [10, 5])])
def test_the_worth_of_a_placed_pods_required_affinity_can_be_set(hard_weight, expected):
    required = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [NEAR_WEB]}}
    preferred = {"podAffinity": {PREFERRED: [{"weight": 5, "podAffinityTerm": NEAR_WEB}]}}
    objects = [*ZONED[1:3], pod("needs", "b", affinity=required), pod("likes", "c", affinity=preferred)]
    listed = [entry("InterPodAffinityPriority")]
    scheduler = under(objects, priorities=listed, hardPodAffinitySymmetricWeight=hard_weight)
    assert scores(scheduler, pod(labels=WEB)) == {"InterPodAffinityPriority": expected}


AMOUNT = st.integers(0, 20) | st.integers(0, 2**42)
# The capacity, what is in use, and what the pod requests.
USE = st.tuples(AMOUNT, AMOUNT, AMOUNT)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(USE, USE)
def test_resource_priorities_agree_with_integer_arithmetic(cpu, memory):
    room, used, asked = ({"cpu": f"{a}m", "memory": b} for a, b in zip(cpu, memory, strict=True))
    names = ["LeastRequestedPriority", "MostRequestedPriority", "BalancedResourceAllocation"]
    scheduler = under([node("n", room=room), pod("old", "n", requests=used)], priorities=map(entry, names))
    pairs = [(capacity, old + new) for capacity, old, new in (cpu, memory)]
    fitting = [(capacity, requested) for capacity, requested in pairs if capacity and requested <= capacity]
    shares = [requested / capacity if capacity else 1 for capacity, requested in pairs]
    assert scores(scheduler, pod(requests=asked)) == {
        names[0]: [sum((capacity - requested) * 10 // capacity for capacity, requested in fitting) // 2],
        names[1]: [sum(requested * 10 // capacity for capacity, requested in fitting) // 2],
        names[2]: [int((1 - abs(shares[0] - shares[1])) * 10) if max(shares) < 1 else 0],
    }
