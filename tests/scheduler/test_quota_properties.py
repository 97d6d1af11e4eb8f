"""Quota against a naive reference, and preemption that comes to an end, on random trees of cohorts."""

from hypothesis import given, settings
from hypothesis import strategies as st

from berth_scheduler.plugins import queues
from tests.scheduler.builders import bound, node
from tests.scheduler.queue_builders import Cluster, cohort, flavor, job, pod_group, team

_LIMIT = st.none() | st.integers(0, 3)
_QUOTA = st.tuples(st.integers(0, 4), _LIMIT, _LIMIT)
_RULES = st.fixed_dictionaries(
    {
        "within": st.sampled_from(["", "LowerPriority", "LowerOrNewerEqualPriority"]),
        "reclaim": st.sampled_from(["Any", "LowerPriority", ""]),
        "borrow": st.sampled_from([None, {"policy": "LowerPriority"}]),
    }
)
# Each queue's and cohort's quota, and its parent.
_TREES = st.fixed_dictionaries(
    {
        "root": st.tuples(st.tuples(st.integers(0, 2), st.none(), st.none()), st.just("")),
        "x": st.tuples(_QUOTA, st.just("root")),
        "y": st.tuples(_QUOTA, st.sampled_from(["root", "x"])),
        **{name: st.tuples(_QUOTA, st.sampled_from(["root", "x", "y"])) for name in "abc"},
    }
)
# A queue, CPUs and a priority.
_JOB = st.tuples(st.sampled_from("abc"), st.integers(1, 3), st.integers(0, 2))


def _objects(tree, rules=None):
    for name, (quota, parent) in tree.items():
        yield from (
            team(name, quota, parent, **(rules or {}).get(name, {}))
            if name in "abc"
            else [cohort(name, quota, parent)]
        )


def _spare(tree, used, name):
    """The unused quota that a member offers its parent, or minus what it borrows. None if over a limit."""
    (nominal, borrowing, lending), parent = tree[name]
    below = [_spare(tree, used, each) for each in tree if tree[each][1] == name]
    if None in below:
        return None
    spare = nominal + sum(below) - used.get(name, 0)
    if (not parent and spare < 0) or (borrowing is not None and -spare > borrowing):
        return None
    return spare if lending is None else min(spare, lending)


def _is_within_limits(tree, used):
    return _spare(tree, used, "root") is not None


def _used(cluster):
    pods = [cluster.pods[name] for name in cluster.bound]
    return {name: sum(_cpus(pod) for pod in pods if pod.metadata.namespace == name) for name in "abc"}


def _cpus(pod):
    return int(pod.spec.containers[0].resources.requests["cpu"].string)


@settings(max_examples=40)
@given(_TREES, _TREES, st.lists(_JOB, max_size=8), st.randoms(use_true_random=False))
def test_what_is_available_is_what_keeps_every_limit_in_any_order_of_events(before, tree, wanted, random):
    used, pods = dict.fromkeys("abc", 0), []
    for name, cpus, _ in wanted:
        if _is_within_limits(tree, more := used | {name: used[name] + cpus}):
            used, pods = more, [*pods, bound(job(f"{name}{len(pods)}", cpus), "n")]
    cluster = Cluster(*_objects(before))
    nodes, events = cluster.core.table_for_monitors(), [flavor(), node("n"), *_objects(tree), *pods]
    random.shuffle(events)
    for obj in events:
        cluster.put(obj)
        if random.random() < 0.5:
            queues.ledger_of(nodes)
    for name in "abc":
        most = max(more for more in range(30) if _is_within_limits(tree, used | {name: used[name] + more}))
        account = queues.ledger_of(nodes).tree.queues[name].accounts["any", "cpu"]
        assert (account.used, account.available) == (used[name] * 1000, most * 1000)
        assert account.fits(most * 1000) and not account.fits(most * 1000 + 1)


@settings(max_examples=40)
@given(
    _TREES,
    st.fixed_dictionaries(dict.fromkeys("abc", _RULES)),
    st.lists(st.tuples(_JOB, st.sampled_from([1, 1, 2])), min_size=4, max_size=10),
    st.sampled_from([3, 5, 99]),
)
def test_preemption_keeps_every_limit_and_ends_though_each_victim_comes_back(tree, rules, wanted, room):
    cluster, made = Cluster(flavor(), node("n", cpu=room), node("m", cpu=room), *_objects(tree, rules)), {}
    for number, ((queue, cpus, priority), size) in enumerate(wanted):
        gang = f"{queue}{number}" if size > 1 else None
        for member in range(size):
            made[f"{queue}{number}-{member}"] = {"cpu": cpus, "priority": priority, "gang": gang}
        if gang:
            cluster.put(pod_group(gang, size))
        for _ in range(20):
            missing = [name for name in made if name not in cluster.pods]
            cluster.put(*(job(name, created=cluster.now, **made[name]) for name in missing)).run()
            assert _is_within_limits(tree, _used(cluster))
            if len(cluster.finish().pods) == len(made):
                break
        else:
            raise AssertionError(f"they preempt each other for ever: {cluster.evicted}")
    assert not any(pod.status.nominated_node_name for pod in cluster.pods.values())
