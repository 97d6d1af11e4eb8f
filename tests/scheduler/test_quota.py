"""Kueue's quotas and flavors, in the core. The first table has the numbers of Kueue's documentation."""

import dataclasses

import pytest

from berth import api
from berth.conventions import gpus, quota_tree
from berth.errors import Invalid
from berth_scheduler import config
from berth_scheduler.core import Observer
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.plugins import DEFAULT_PROFILE, queues
from tests.scheduler.builders import bound, node, taint
from tests.scheduler.queue_builders import (
    Cluster,
    cluster_queue,
    cohort,
    flavor,
    job,
    jobs,
    local_queue,
    pod_group,
    team,
)

BIG = node("big", cpu=100, memory="1Ti", extended={gpus.RESOURCE: 8, "bar.com/license": 99})
POOLS = flavor("spot", {"pool": "spot"}), flavor("fixed", {"pool": "fixed"})


def pool(name, cpu):
    return node(name, cpu=cpu, labels={"pool": name})


def table(cluster):
    return cluster.core.table_for_monitors()


@pytest.mark.parametrize(
    ("setup", "most"),
    [
        ([*team("a", 9, cohort="")], 9),
        ([*team("a", 9), *team("b", 12, cohort="other")], 9),
        ([*team("a", 9), *team("b", 12)], 21),
        ([*team("a", (9, 1)), *team("b", 12)], 10),
        ([*team("a", 12), *team("b", (9, 1))], 21),
        ([*team("a", 9), *team("b", (12, None, 1))], 10),
        ([*team("a", (12, None, 1)), *team("b", 9)], 21),
        ([*team("a", 0), cohort("all", 12)], 12),
        ([*team("a", 1, "x"), *team("b", 5, "y"), cohort("x", 2, "root"), cohort("y", None, "root")], 8),
        ([*team("a", 1, "x"), *team("b", 5, "y"), cohort("x", (2, 1), "root"), cohort("y", None, "root")], 4),
        (
            [
                *team("a", 1, "x"),
                *team("b", 5, "y"),
                cohort("x", 0, "root"),
                cohort("y", (0, None, 2), "root"),
            ],
            3,
        ),
        ([*team("a", groups=[{"any": {"cpu": 9, "pods": 5}}])], 5),
        ([*team("a", 9), *team("b", 12), *jobs("b", 10, node_name="big")], 11),
    ],
)
def test_a_queue_starts_as_much_as_kueue_would_admit(setup, most):
    cluster = Cluster(BIG, flavor(), *setup, *jobs("a", 25)).run()
    assert cluster.count("a") == most
    assert cluster.message("a24").startswith('0/1 nodes are available: 1 over quota in ClusterQueue "a".')
    assert cluster.restarted().run().count("a") == most


def _deleting(obj):
    obj.metadata.deletion_timestamp.seconds = 1
    return obj


@pytest.mark.parametrize(
    ("setup", "pod", "reason"),
    [
        ([], job("a", queue="q"), 'LocalQueue "q" not found'),
        ([cluster_queue("a", 9), local_queue("a", name="q")], job("a"), "needs the label kueue.x-k8s.io/"),
        ([local_queue("a")], job("a"), 'ClusterQueue "a" not found'),
        ([cluster_queue("a", 9), local_queue("a", stop_policy="Hold")], job("a"), '"default" is stopped'),
        (team("a", 9, stop_policy="HoldAndDrain"), job("a"), '"a" is inactive: it is stopped'),
        ([_deleting(cluster_queue("a", 9)), local_queue("a")], job("a"), "it is being deleted"),
        (team("a", groups=[{"any": {"cpu": 9}, "gone": {"cpu": 9}}]), job("a"), '"gone" not found'),
        (
            [*team("a", 9, "x"), cohort("x", 1, "y"), cohort("y", 1, "z"), cohort("z", 1, "y")],
            job("a"),
            "cycle",
        ),
        (team("a", 9, namespace_selector=None), job("a"), "namespaceSelector"),
        (team("a", 9, namespace_selector={"match_labels": {"k": "v"}}), job("a"), "namespaceSelector"),
        (team("a", 9), job("a", memory="1Gi"), 'over quota: ClusterQueue "a" has no quota of memory'),
        ([*team("a", 9), flavor(node_taints=[taint("spot")])], job("a"), "tolerates no flavor of cpu"),
        ([*team("a", 9), flavor(labels={"k": "v"})], job("a"), "no flavor that the pod may use"),
    ],
)
def test_a_pod_says_why_its_queue_keeps_it_out_and_starts_once_that_is_mended(setup, pod, reason):
    cluster = Cluster(BIG, flavor(), *setup, pod, job("free")).run()
    assert cluster.bound == {"free": "big"} and reason in cluster.message("a")
    mended = team("a", groups=[{"any": {"cpu": 1, "memory": "1Gi"}}])
    assert "a" in cluster.put(flavor(), *mended, local_queue("a", name="q")).run().bound


def test_a_namespace_is_let_in_when_it_gets_the_label():
    cluster = Cluster(BIG, flavor(), *team("a", 9, namespace_selector={"match_labels": {"k": "v"}}), job("a"))
    assert not cluster.run().bound
    assert cluster.put(api.Namespace(metadata={"name": "a", "labels": {"k": "v"}})).run().bound


@pytest.mark.parametrize(
    "profile",
    [*config.load(None), dataclasses.replace(DEFAULT_PROFILE, filters=(), post_filters=())],
    ids=lambda profile: profile.scheduler_name,
)
def test_every_profile_holds_to_quota(profile):
    pods = jobs("a", 3, scheduler_name=profile.scheduler_name)
    assert Cluster(BIG, flavor(), *team("a", 2), *pods, profile=profile).run().count("a") == 2
    assert queues.FLAVOR_RECORD in profile.annotate


@pytest.mark.parametrize("name", ["Quota", "Flavors"])
def test_no_configuration_turns_quota_off(name, tmp_path):
    path = tmp_path / "scheduler.yaml"
    path.write_text(
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
        f"profiles: [{{plugins: {{filter: {{disabled: [{{name: {name}}}]}}}}}}]"
    )
    with pytest.raises(Invalid, match=f"{name} can't be disabled"):
        config.load(path)


def test_a_backlog_that_is_over_quota_takes_few_attempts():
    class Counting(Observer):
        attempts = 0

        def attempt_started(self, *_):
            self.attempts += 1

    observer = Counting()
    cluster = Cluster(BIG, flavor(), *team("a", 1), *jobs("a", 200), observer=observer).run()
    assert cluster.delete("a0").run().count("a") == 1
    assert observer.attempts <= 4


def test_fractions_of_gpus_count():
    setup = BIG, flavor(), *team("a", groups=[{"any": {gpus.RESOURCE: 2}}])
    cluster = Cluster(*setup, job("aw", None, extended={gpus.RESOURCE: 1})).run()
    assert cluster.put(*jobs("a", 5, None, annotations={gpus.FRACTION: "0.3"})).run().count("a") == 1 + 3


def test_quota_is_free_only_once_a_pod_is_gone():
    cluster = Cluster(BIG, flavor(), *team("a", 1), _deleting(bound(job("a0"), "big")), job("a1")).run()
    assert "a1" not in cluster.bound
    assert "a1" in cluster.finish().run().bound


def test_a_status_wakes_no_pod_and_a_spec_does():
    queue = cluster_queue("a", 1)
    cluster = Cluster(BIG, flavor(), queue, local_queue("a"), *jobs("a", 2)).run()
    version, queue.status.pending_workloads = queues.version(table(cluster)), 1
    assert queues.version(table(cluster.put(queue))) == version
    assert cluster.core.queue_depths()["active"] == 0
    assert cluster.put(cluster_queue("a", 2)).run().count("a") == 2


def test_running_pods_count_against_a_queue_that_comes_later_or_moves():
    cluster = Cluster(BIG, flavor(), *team("b", 2, ""), *jobs("a", 2), job("b0")).run()
    assert "a9" not in cluster.put(*team("a", 2, ""), job("a9")).run().bound
    cluster.put(local_queue("a", to="b"), job("b1")).run()
    assert {"a9", "b1"}.isdisjoint(cluster.bound)


@pytest.mark.parametrize(
    ("spot_cpus", "policy", "expected"),
    [(50, "", "sssssfff"), (3, "", "sssfff"), (50, "TryNextFlavor", "ssfffsss")],
)
def test_flavors_are_used_in_order(spot_cpus, policy, expected):
    mine = team(
        "a",
        groups=[{"spot": {"cpu": 2}, "fixed": {"cpu": 3}}],
        flavor_fungibility={"when_can_borrow": policy},
    )
    lender = team("b", groups=[{"spot": {"cpu": 3}}])
    nodes = pool("spot", spot_cpus), pool("fixed", 99), BIG
    cluster = Cluster(*nodes, *POOLS, *mine, *lender, *jobs("a", 9)).run()
    assert "".join(name[0] for name in cluster.bound.values()) == expected
    assert not any(pod.metadata.annotations for pod in cluster.pods.values())


def test_a_flavor_is_recorded_where_the_node_does_not_tell_it():
    groups = [{"any": {"cpu": 9}}, {"one": {"bar.com/license": 1}, "two": {"bar.com/license": 1}}]
    pods = jobs("a", 3, extended={"bar.com/license": 1}, annotations={quota_tree.FLAVORS: "two"})
    cluster = Cluster(BIG, flavor(), flavor("one"), flavor("two"), *team("a", groups=groups), *pods).run()
    assert [cluster.pods[name].metadata.annotations[quota_tree.FLAVORS] for name in cluster.bound] == [
        "any,one",
        "any,two",
    ]
    cluster = cluster.restarted().delete("a1").run()
    assert cluster.pods["a2"].metadata.annotations[quota_tree.FLAVORS] == "any,two"


def test_use_follows_a_node_to_another_flavor():
    setup = *POOLS, *team("a", groups=[{"spot": {"cpu": 1}, "fixed": {"cpu": 1}}])
    first = node("first", labels={"pool": "spot"})
    cluster = Cluster(*setup, first, pool("spot", 4), bound(job("a0"), "first"), job("a1")).run()
    assert "a1" not in cluster.bound
    assert cluster.put(node("first", labels={"pool": "fixed"})).run().bound["a1"] == "spot"


def test_a_flavor_takes_only_pods_that_tolerate_it():
    guarded = flavor("fixed", {"pool": "fixed"}, node_taints=[taint("dear")])
    queue = team("a", groups=[{"fixed": {"cpu": 9}, "spot": {"cpu": 9}}])
    pods = job("a0"), job("a1", tolerations=[{"key": "dear", "operator": "Exists"}])
    cluster = Cluster(pool("spot", 9), pool("fixed", 9), *queue, POOLS[0], guarded, *pods)
    assert cluster.run().bound == {"a0": "spot", "a1": "fixed"}


@pytest.mark.parametrize(("quota", "room", "expected"), [(3, 3, "spot"), (2, 3, "fixed"), (3, 2, "fixed")])
def test_a_gang_gets_the_first_flavor_that_holds_all_of_it(quota, room, expected):
    setup = *POOLS, *team("a", groups=[{"spot": {"cpu": quota}, "fixed": {"cpu": 9}}])
    gang = pod_group("a", 3), *jobs("a", 3, gang="a")
    cluster = Cluster(*setup, pool("spot", room), pool("fixed", 9), *gang).run()
    assert [*cluster.bound.values()] == [expected] * 3


@pytest.mark.parametrize(
    ("cpus", "leaves", "is_held"), [(1, False, False), (2, False, True), (2, True, False)]
)
def test_quota_can_be_held_for_a_job(cpus, leaves, is_held):
    running = bound(job("a0"), "big")
    nodes = table(Cluster(BIG, flavor(), *team("a", 2), *team("b", 2), *team("c", 2, ""), running))
    row, of = nodes.row_of("big"), Shapes().of
    filters = queues.holding([(row, of(job("a1", 2)))], [(row, of(running))] * leaves, nodes)
    ((plugin, need),) = filters(of(job("b", cpus)))
    assert any(plugin.filter(need, nodes, row).values()) == is_held
    assert filters(of(job("c"))) == filters(of(job("free"))) == []


def test_shares_are_of_what_is_borrowed_and_go_down_the_tree():
    cohorts = cohort("x", None, "root", weight=2), cohort("y", None, "root"), cohort("root", 16)
    teams = *team("a", 2, "x"), *team("b", 2, "x"), *team("c", 0, "y"), *team("d", 0, "y", weight=0)
    pods = job("a", 8), job("b", 2), job("c", 2), job("d", 2)
    cluster = Cluster(BIG, flavor(), *cohorts, *teams, *(bound(pod, "big") for pod in pods))
    a, b, c, d = (queues.share(name, table(cluster)) for name in "abcd")
    assert () < b < a < c < d
    assert queues.share("a", table(cluster.delete("a"))) == queues.share("none", table(cluster)) == ()


def test_why_gives_the_figures():
    cluster = Cluster(BIG, flavor(), *team("a", 2), *team("b", 1), bound(job("a", 2), "big"))
    nodes = table(cluster)
    for cpus, text in (
        (2, "1 available: the queue uses 2, and its nominal quota is 2"),
        (4, "never have more than 3"),
    ):
        need = queues.QUOTA.prepare(Shapes().of(job("a1", cpus)), nodes)
        assert queues.QUOTA.particulars(need, "", nodes, nodes.row_of("big")).endswith(text)
