"""The simulator as a whole: real write steps, reconcilers, scheduler and Admit, on a virtual clock."""

import pytest

from berth import DisruptionRefused, Invalid, api
from berth_controller.plan import deletion
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_sim.cluster import Cluster
from berth_sim.scheduler import without_side_effects
from berth_sim.store import Store
from tests.budgets import budget
from tests.controller.jobs import job_manifest
from tests.manifests import message, pod, workload
from tests.scheduler.builders import node


def cluster_with(*manifests, seed=0):
    store = Store(now=1000, seed=seed)
    cluster = Cluster(store, without_side_effects([DEFAULT_PROFILE], seed))
    for obj in (*map(node, "abcd"), *map(message, manifests)):
        store.create(obj)
    cluster.settle()
    return cluster


def running(cluster):
    return [each for each in cluster.store.everywhere(api.Pod) if each.status.phase == "Running"]


def test_a_seed_decides_everything():
    def contents(seed):
        return [*cluster_with(workload("Deployment", "web", replicas=3), seed=seed).store]

    assert contents(1) == contents(1) != contents(2)


def test_writes_are_checked_as_the_api_server_checks_them():
    with pytest.raises(Invalid, match=r"spec\.replicas"):
        cluster_with(workload("Deployment", "web", replicas=-1))


def test_a_budget_holds_an_eviction_back_until_the_replacement_runs():
    cluster = cluster_with(
        workload("Deployment", "web", replicas=3), budget("web", "default", minAvailable=2)
    )
    first, second, _ = running(cluster)
    cluster.store.evict(deletion(first))
    with pytest.raises(DisruptionRefused):
        cluster.store.evict(deletion(second))
    cluster.settle()
    cluster.store.evict(deletion(second))


def test_a_failed_job_is_retried_when_its_pause_is_over_and_not_before():
    cluster = cluster_with(job_manifest())
    cluster.agents.end(running(cluster)[0], code=1)
    cluster.advance(9)
    assert not running(cluster)
    cluster.advance(60)
    assert [each.status.start_time.seconds for each in running(cluster)] == [1010]


def test_admit_has_the_last_word_and_an_ended_pod_frees_its_port():
    ports = [{"name": "app", "image": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]
    cluster = cluster_with(*(pod(name, nodeName="a", containers=ports) for name in ("first", "second")))
    assert cluster.store.get(api.Pod, "default", "second").status.reason == "NodePorts"
    cluster.store.delete(deletion(running(cluster)[0]))
    cluster.settle()
    cluster.store.create(message(pod("third", nodeName="a", containers=ports)))
    cluster.settle()
    assert [each.metadata.name for each in running(cluster)] == ["third"]


def test_deleting_an_owner_collects_its_pods():
    cluster = cluster_with(workload("Deployment", "web", replicas=2))
    cluster.store.delete(deletion(cluster.store.get(api.Deployment, "default", "web")))
    cluster.settle()
    assert not cluster.store.everywhere(api.Pod)
