"""What the controllers, the scheduler and the agents decide together, in the simulator."""

from berth import api
from berth.machinery import objects
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_sim.cluster import Cluster
from berth_sim.scheduler import without_side_effects
from berth_sim.store import Store
from tests.manifests import message, names, plain, workload


def cluster_with(*manifests):
    store = Store(now=1000)
    cluster = Cluster(store, without_side_effects([DEFAULT_PROFILE], 0))
    room = {"cpu": {"string": "4"}, "pods": {"string": "100"}}
    store.create(api.Node(metadata={"name": "node-1"}, status={"capacity": room, "allocatable": room}))
    for each in manifests:
        store.create(message(each))
    return cluster


def listed(cluster, *kinds):
    return [obj for kind in kinds for obj in cluster.store.everywhere(kind)]


def delete(cluster, kind, name, policy):
    cluster.store.delete(api.Deletion(kind=kind, namespace="default", name=name, propagation_policy=policy))


def test_background_deletion_removes_the_owner_first():
    cluster = cluster_with(workload("Deployment", "web", replicas=2))
    cluster.settle()
    delete(cluster, "Deployment", "web", "Background")
    assert not listed(cluster, api.Deployment) and len(listed(cluster, api.ReplicaSet, api.Pod)) == 3
    cluster.settle()
    assert not listed(cluster, api.ReplicaSet, api.Pod)


def test_foreground_deletion_removes_the_owner_last():
    cluster = cluster_with(workload("Deployment", "web", replicas=2))
    cluster.settle()

    def set_finalizers(*finalizers):
        pod = objects.copy(listed(cluster, api.Pod)[0])
        pod.metadata.finalizers[:] = finalizers
        return cluster.store.update(pod)

    held = set_finalizers("example.com/hold")
    delete(cluster, "Deployment", "web", "Foreground")
    cluster.settle()
    assert names(listed(cluster, api.Pod)) == [held.metadata.name]
    owners = listed(cluster, api.Deployment, api.ReplicaSet)
    assert [each.metadata.finalizers for each in owners] == [["foregroundDeletion"]] * 2
    set_finalizers()
    cluster.settle()
    assert not listed(cluster, api.Deployment, api.ReplicaSet, api.Pod)


def test_owners_in_a_cycle_are_deleted():
    cluster = cluster_with(*(plain("ConfigMap", name, "default") for name in "abc"))
    maps = [*map(objects.copy, listed(cluster, api.ConfigMap))]
    for dependent, owner in zip(maps, [*maps[1:], maps[0]], strict=True):
        dependent.metadata.owner_references.add(
            api_version="v1", kind="ConfigMap", name="x", uid=owner.metadata.uid, block_owner_deletion=True
        )
        cluster.store.update(dependent)
    delete(cluster, "ConfigMap", "a", "Foreground")
    cluster.settle()
    assert not listed(cluster, api.ConfigMap)


def test_owners_back_off_when_an_agent_keeps_rejecting_their_pods():
    huge = {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "100000"}}}
    kinds = ("Deployment", "DaemonSet", "StatefulSet")
    manifests = [workload(kind, "web", nodeName="node-1", containers=[huge]) for kind in kinds]
    for each in manifests:
        del each["spec"]["replicas"]
    cluster, changes = cluster_with(*manifests), []
    cluster.store.watch(changes.append)
    cluster.advance(10)

    attempts = {"ReplicaSet": [], "DaemonSet": [], "StatefulSet": []}
    for type, obj, _ in changes:
        if type == "ADDED" and isinstance(obj, api.Pod):
            attempts[objects.controller_of(obj).kind].append(obj.metadata.creation_timestamp.seconds)
    for first, second, third, fourth, *more in attempts.values():
        assert second - first >= 1 and third - second >= 1 and fourth - third >= 2 and len(more) <= 1
    assert len(listed(cluster, api.Pod)) <= 11
