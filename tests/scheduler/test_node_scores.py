"""The scorers that look at one node and its pods."""

import pytest

from berth import api
from berth_scheduler.plugins.allocation import (
    BalancedAllocation,
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
)
from berth_scheduler.plugins.image_locality import ImageLocality
from berth_scheduler.plugins.node_affinity import PreferredNodeAffinity
from berth_scheduler.plugins.taints import PreferredTaints
from tests.scheduler.builders import (
    delete,
    framework_of,
    node,
    pod,
    profile_of,
    put,
    scheduler_of,
    shape_of,
    taint,
    term,
)
from tests.scheduler.probe import scores

GPU, DISK = "example.com/gpu", "ephemeral-storage"


def resident(**fields):
    return pod("r", node_name="n", **fields)


@pytest.mark.parametrize(
    ("candidate", "the_node", "residents", "least", "most", "balanced"),
    [
        (pod(cpu=1, memory="2Gi"), node("n"), [], [75], [25], [100]),
        (pod(cpu=3, memory="2Gi"), node("n"), [], [50], [50], [75]),
        (pod(cpu=1, memory="1Gi"), node("n"), [resident(cpu=1, memory="1Gi")], [62], [37], [87]),
        # With no request, a container is presumed to use 100m and 200Mi, but an explicit 0 stays 0.
        (pod(), node("n", cpu=1, memory="1000Mi"), [resident()], [70], [30], None),
        (pod(cpu=0, memory=0), node("n", cpu=1, memory="1000Mi"), [], [100], [0], None),
        (pod(memory="4Gi"), node("n"), [resident(cpu=9, memory=0)], [25], [75], [75]),
        (pod(cpu=1), node("n", memory=None), [], [75], [25], [100]),
        (pod(cpu=1), node("n", cpu=None, memory=None), [], [0], [0], [100]),
        (pod(cpu=1, memory="1Ei"), node("n", memory="4Ei"), [], [75], [25], [100]),
    ],
)
def test_cpu_and_memory(candidate, the_node, residents, least, most, balanced):
    assert scores(LeastAllocated(), candidate, the_node, *residents) == least
    assert scores(MostAllocated(), candidate, the_node, *residents) == most
    assert scores(BalancedAllocation(), candidate, the_node, *residents) == balanced


@pytest.mark.parametrize(
    ("resources", "extended", "least", "most"),
    [
        ({"cpu": 3, "memory": 1}, {}, [68, 68], [31, 31]),
        ({"cpu": 1, GPU: 3}, {GPU: 3}, [37, 75], [62, 25]),
        # An extended resource counts only if it is requested, and storage always.
        ({"cpu": 1, GPU: 3}, {}, [75, 75], [25, 25]),
        ({"cpu": 1, GPU: 3}, {GPU: 0}, [75, 75], [25, 25]),
        ({"cpu": 1, DISK: 1}, {}, [87, 75], [12, 25]),
        ({GPU: 1, "pods": 1, "cpu": 1}, {}, [75, 75], [25, 25]),
    ],
)
def test_resources_and_weights(resources, extended, least, most):
    candidate = pod(cpu=1, memory="4Gi", extended=extended)
    nodes = node("a", extended={GPU: 4, DISK: "1Gi"}), node("b")
    assert scores(LeastAllocated(resources), candidate, *nodes) == least
    assert scores(MostAllocated(resources), candidate, *nodes) == most


@pytest.mark.parametrize(
    "plugin",
    [LeastAllocated({GPU: 1}), MostAllocated({GPU: 1}), RequestedToCapacityRatio([(0, 5)], {GPU: 1})],
)
def test_with_nothing_to_weigh_a_strategy_adds_nothing(plugin):
    assert scores(plugin, pod(cpu=1), node("n", extended={GPU: 1})) is None


@pytest.mark.parametrize(
    ("points", "cpu", "memory", "expected"),
    [
        ([(0, 0), (100, 10)], 25, 50, 38),
        ([(0, 10), (100, 0)], 25, 50, 63),
        ([(20, 1), (50, 9)], 10, 70, 50),
        ([(0, 0), (100, 10)], 0, 50, 50),
        ([(0, 0), (100, 10)], 0, 0, 0),
        ([(0, 0), (100, 10)], 300, 50, 75),
        # A falling line is cut toward its start: 100 - 3.33 is 97.
        ([(0, 10), (30, 0)], 1, 1, 97),
        ([(50, 7)], 1, 99, 70),
    ],
)
def test_capacity_ratio(points, cpu, memory, expected):
    plugin = RequestedToCapacityRatio(points)
    assert scores(plugin, pod(cpu=cpu, memory=memory), node("n", cpu=100, memory=100)) == [expected]


@pytest.mark.parametrize(
    ("resources", "candidate", "expected"),
    [
        (["cpu", "memory", GPU], pod(cpu=1, memory="4Gi", extended={GPU: 4}), [68, 87, 100]),
        (["cpu", "memory", GPU], pod(cpu=1, memory="4Gi"), [87, 87, 100]),
        (["cpu", "memory", GPU], pod(extended={GPU: 2}), [76, 100, 100]),
        (["cpu"], pod(cpu=1), [100, 100, 100]),
        ([GPU], pod(cpu=1), None),
    ],
)
def test_balance_among_any_resources(resources, candidate, expected):
    nodes = node("a", extended={GPU: 4}), node("b"), node("c", cpu=None, memory=None)
    assert scores(BalancedAllocation(resources), candidate, *nodes) == expected


def preferring(*weighted):
    terms = [{"weight": weight, "preference": preference} for weight, preference in weighted]
    return api.NodeAffinity(preferred_during_scheduling_ignored_during_execution=terms)


@pytest.mark.parametrize(
    ("own", "added", "expected"),
    [
        (None, None, None),
        (preferring((1, term("zone In a")), (2, term("zone Exists"))), None, [100, 66, 0]),
        (preferring((5, term(fields=["metadata.name In c"]))), None, [0, 0, 100]),
        (preferring((5, term())), None, [0, 0, 0]),
        (None, preferring((7, term("zone In b"))), [0, 100, 0]),
        (preferring((10, term("zone In a"))), preferring((40, term("zone In b"))), [25, 100, 0]),
    ],
)
def test_preferred_node_affinity(own, added, expected):
    nodes = node("a", labels={"zone": "a"}), node("b", labels={"zone": "b"}), node("c")
    assert scores(PreferredNodeAffinity(added), pod(affinity={"node_affinity": own}), *nodes) == expected


@pytest.mark.parametrize(
    ("tolerations", "expected"),
    [
        ([], [100, 67, 0]),
        ([{"key": "x"}], [100, 100, 0]),
        ([{"key": "z", "effect": "PreferNoSchedule"}], [100, 50, 0]),
        ([{"operator": "Exists", "effect": "NoSchedule"}], [100, 67, 0]),
        ([{"operator": "Exists"}], [100, 100, 100]),
    ],
)
def test_soft_taints(tolerations, expected):
    soft = [taint(key, effect="PreferNoSchedule") for key in "xyz"]
    nodes = node("a", taints=[taint("hard")]), node("b", taints=soft[:1]), node("c", taints=soft)
    assert scores(PreferredTaints(), pod(tolerations=tolerations), *nodes) == expected


def holding(name, *images, megabytes=1000):
    holder = node(name)
    for image in images:
        holder.status.images.add(names=[image], size_bytes=megabytes << 20)
    return holder


def running(*images, init=()):
    return pod(
        containers=[{"image": each} for each in images], init_containers=[{"image": each} for each in init]
    )


@pytest.mark.parametrize(
    ("candidate", "nodes", "expected"),
    [
        (running("app:1"), [holding("a", "app:1"), node("b")], [48, 0]),
        (running("app:1"), [holding("a", "app:1"), holding("b", "app:1")], [100, 100]),
        (running("app:1"), [holding("a", "app:1", megabytes=9000), node("b")], [100, 0]),
        (running("app:1"), [holding("a", "app:1", megabytes=23)], [0]),
        (running("app"), [holding("a", "app:latest")], [100]),
        (running("host:5000/app"), [holding("a", "host:5000/app:latest")], [100]),
        (running("app@sha256:0"), [holding("a", "app@sha256:0")], [100]),
        (running("app:1"), [holding("a", "docker.io/library/app:1")], None),
        (running("other:1", init=["app:1"]), [holding("a", "app:1")], [49]),
        (running("app:1", "app:1"), [holding("a", "app:1")], [100]),
    ],
)
def test_image_locality(candidate, nodes, expected):
    assert scores(ImageLocality(), candidate, *nodes) == expected


def test_a_nodes_image_score_follows_the_other_nodes():
    scheduler = scheduler_of(node("a"), profile=profile_of(weights={ImageLocality(): 1}))
    framework, shape = framework_of(scheduler), shape_of(running("app:1"))
    for change, changed, expected in [
        (put, [], 0),
        (put, [holding("a", "app:1")], 100),
        (put, [node("b")], 48),
        (put, [holding("b", "app:1")], 100),
        (put, [holding("b", "other:1")], 48),
        (put, [holding(f"n{number}", "app:1") for number in range(18)], 94),
        (delete, [node("b")], 100),
        (put, [node("a")], 0),
    ]:
        change(scheduler, *changed)
        assert framework.totals(shape)[framework.nodes.row_of("a")] == expected
