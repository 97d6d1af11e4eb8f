import pytest

from berth.api import ControllerRevision, PersistentVolumeClaim, Pod, StatefulSet
from berth.machinery import objects
from berth_controller.reconcilers.nodes import pod_gc
from tests.controller.workloads import Workloads, app, image, is_ready
from tests.manifests import message, names, pod

DATA = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


def members(replicas=3, pod_spec=None, **spec):
    cluster = Workloads(app("StatefulSet", pod_spec, replicas=replicas, serviceName="peers", **spec))
    cluster.settle()
    return cluster


def rounds(cluster):
    """The pods that start or stop together, until all is quiet."""
    return [names(each) for each in iter(cluster.act, [])]


def images(cluster):
    return [image(each) for each in sorted(cluster.pods(), key=lambda each: each.metadata.name)]


def claim_owners(cluster):
    found = cluster.all(PersistentVolumeClaim)
    return {each.metadata.name: [owner.name for owner in each.metadata.owner_references] for each in found}


def test_a_pod_has_its_name_labels_and_claims():
    volumes = [{"name": "data", "emptyDir": {}}, {"name": "scratch", "emptyDir": {}}]
    cluster = members(1, {"volumes": volumes}, ordinals={"start": 5}, volumeClaimTemplates=[DATA])
    member, claim = cluster.one(Pod), cluster.one(PersistentVolumeClaim)
    assert (member.metadata.name, member.spec.hostname, member.spec.subdomain) == ("web-5", "web-5", "peers")
    assert member.metadata.labels == {
        "app": "web",
        "statefulset.kubernetes.io/pod-name": "web-5",
        "apps.kubernetes.io/pod-index": "5",
        "controller-revision-hash": cluster.one(ControllerRevision).metadata.name,
    }
    assert [each.name for each in member.spec.volumes] == ["data", "scratch"]
    assert objects.claim_names(member) == [claim.metadata.name] == ["data-web-5"]
    assert claim.metadata.labels == {"app": "web"}


@pytest.mark.parametrize(
    ("policy", "up", "down"),
    [
        ("OrderedReady", [["web-0"], ["web-1"], ["web-2"]], [["web-2"], ["web-1"]]),
        ("Parallel", [["web-0", "web-1", "web-2"]], [["web-1", "web-2"]]),
    ],
)
def test_the_order_of_starting_and_stopping(policy, up, down):
    cluster = members(podManagementPolicy=policy)
    assert rounds(cluster) == up
    cluster.set(StatefulSet, replicas=1)
    assert rounds(cluster) == down


def test_in_order_nothing_starts_or_stops_while_an_earlier_pod_is_unavailable():
    cluster = members(2, minReadySeconds=5)
    assert names(cluster.run(4).pods()) == ["web-0"]
    cluster.run(1).report(cluster.pod("web-0"), ready=False)
    cluster.set(StatefulSet, replicas=1)
    assert names(cluster.run(9).pods()) == ["web-0", "web-1"]


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_a_terminating_pod_is_replaced_only_once_it_is_gone(policy):
    cluster = members(1, podManagementPolicy=policy).run()
    cluster.delete(old := cluster.pod("web-0"))
    cluster.now += 10_000
    cluster.set(StatefulSet, "app:2")
    assert cluster.one(Pod).metadata.uid == old.metadata.uid
    assert images(cluster.run()) == ["app:2"]


def test_only_a_pod_with_one_of_its_names_is_adopted_and_a_strangers_is_waited_for():
    ours = {"app": "web"}
    cluster = Workloads(
        pod("web-0", labels=ours), pod("web-01", labels=ours), pod("web-1"), app("StatefulSet", replicas=2)
    )
    assert [bool(objects.controller_of(each)) for each in cluster.run().pods()] == [True, False, False]
    cluster.store.remove(cluster.pod("web-1"))
    assert cluster.run().one(StatefulSet).status.ready_replicas == 2


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_an_update_goes_from_the_top_down_one_at_a_time(policy):
    cluster = members(podManagementPolicy=policy).run()
    cluster.set(StatefulSet, "app:2")
    assert rounds(cluster) == [[f"web-{ordinal}"] for ordinal in (2, 2, 1, 1, 0, 0)]
    status = cluster.one(StatefulSet).status
    assert (status.current_revision, status.current_replicas) == (status.update_revision, 3)


def test_max_unavailable_updates_several_at_once():
    cluster = members(
        podManagementPolicy="Parallel", updateStrategy={"rollingUpdate": {"maxUnavailable": 2}}
    ).run()
    cluster.set(StatefulSet, "app:2")
    assert rounds(cluster) == [["web-1", "web-2"], ["web-1", "web-2"], ["web-0"], ["web-0"]]


def test_below_the_partition_a_pod_comes_back_with_the_old_template():
    strategy = {"rollingUpdate": {"partition": 2}}
    cluster = members(ordinals={"start": 3}, updateStrategy=strategy, revisionHistoryLimit=0).run()
    cluster.set(StatefulSet, "app:2")
    cluster.run().delete(cluster.pod("web-3"))
    assert images(cluster.run()) == ["app:1", "app:1", "app:2"]
    status = cluster.one(StatefulSet).status
    assert (status.current_replicas, status.updated_replicas) == (2, 1)
    cluster.set(StatefulSet, update_strategy={"rolling_update": {"partition": 0}})
    assert (images(cluster.run()), cluster.one(ControllerRevision).revision) == (["app:2"] * 3, 2)


def test_on_delete_replaces_only_what_is_deleted():
    cluster = members(updateStrategy={"type": "OnDelete"}).run()
    cluster.set(StatefulSet, "app:2")
    cluster.delete(cluster.pod("web-1"))
    assert images(cluster.run()) == ["app:1", "app:2", "app:1"]


def test_a_broken_update_stops_at_one_pod_and_can_be_undone():
    cluster = members().run()
    cluster.set(StatefulSet, "unready")
    assert images(cluster.run()) == ["app:1", "app:1", "unready"]
    cluster.set(StatefulSet, "app:1")
    assert rounds(cluster) == [["web-2"], ["web-2"]] and images(cluster) == ["app:1"] * 3


@pytest.mark.parametrize(
    ("deleted", "scaled", "kept", "given_up"),
    [
        ("Retain", "Retain", [], []),
        ("Delete", "Retain", ["web"], ["web"]),
        ("Retain", "Delete", [], ["web-1"]),
        ("Delete", "Delete", ["web"], ["web-1"]),
    ],
)
def test_a_claim_is_owned_by_what_it_is_to_be_deleted_with(deleted, scaled, kept, given_up):
    policy = {"whenDeleted": deleted, "whenScaled": scaled}
    cluster = members(2, volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy=policy).run()
    cluster.set(StatefulSet, replicas=1)
    assert claim_owners(cluster) == {"data-web-0": kept, "data-web-1": given_up}
    cluster.set(StatefulSet, replicas=2)
    assert claim_owners(cluster) == {"data-web-0": kept, "data-web-1": kept}


def test_a_change_to_retain_also_saves_the_claims_of_pods_that_are_gone():
    cluster = members(
        2, volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"}
    )
    cluster.run().set(StatefulSet, replicas=1)
    cluster.run().set(StatefulSet, persistent_volume_claim_retention_policy={"when_deleted": "Retain"})
    assert claim_owners(cluster) == {"data-web-0": [], "data-web-1": []}


def test_a_new_pod_does_not_get_a_claim_that_is_about_to_be_deleted():
    cluster = members(
        1, volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"}
    )
    cluster.run().set(StatefulSet, replicas=0)
    cluster.run().set(StatefulSet, replicas=1)
    assert not cluster.pods()
    cluster.store.remove(cluster.one(PersistentVolumeClaim))
    assert (names(cluster.run().pods()), claim_owners(cluster)) == (["web-0"], {"data-web-0": []})


def test_a_claim_with_another_controller_is_left_alone():
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **DATA}
    owner = {"apiVersion": "x.io/v1", "kind": "Backup", "name": "theirs", "uid": "u", "controller": True}
    cluster = Workloads(
        claim | {"metadata": {"name": "data-web-0", "namespace": "default", "ownerReferences": [owner]}}
    )
    policy = {"whenDeleted": "Delete"}
    cluster.store.create(
        message(app("StatefulSet", volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy=policy))
    )
    assert claim_owners(cluster.run()) == {"data-web-0": ["theirs"]} and cluster.pods()


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_refused_pods_are_replaced_ever_more_slowly_until_the_template_changes(policy):
    cluster = members(10, {"containers": [{"name": "app", "image": "refused"}]}, podManagementPolicy=policy)
    made = set()
    cluster.check = lambda: made.update(each.metadata.creation_timestamp.seconds for each in cluster.pods())
    cluster.run(200)
    assert sorted(made) == [1000, 1001, 1003, 1007, 1015, 1031, 1063, 1127, 1191]
    assert len(cluster.pods()) == 1
    cluster.set(StatefulSet, "app:2")
    assert images(cluster.run()) == ["app:2"] * 10
    assert not cluster.run(64).one(StatefulSet).status.conditions


def test_a_huge_set_is_made_a_burst_at_a_time():
    cluster = Workloads(app("StatefulSet", replicas=2**31 - 1, podManagementPolicy="Parallel"))
    for _ in range(2):
        cluster.step(next(iter(cluster.due)))
    assert len(cluster.pods()) == 500


def test_a_pod_that_went_with_its_node_is_replaced_at_once_and_is_no_failure():
    cluster = members(1).run()
    lost = objects.copy(cluster.one(Pod))
    lost.status.start_time.seconds = cluster.now
    lost.status.CopyFrom(
        pod_gc.reconcile(lost, cluster.controllers.state, cluster.now).update_status[0].status
    )
    cluster.report(lost, "Failed")
    cluster.settle()
    assert cluster.one(Pod).status.phase == "Pending"
    assert not cluster.one(StatefulSet).status.conditions


def test_a_pod_does_not_come_back_with_a_host_power_that_the_template_has_lost():
    cluster = members()
    cluster.edit(cluster.one(StatefulSet), lambda it: setattr(it.spec.template.spec, "host_pid", True))
    cluster.run().set(StatefulSet, update_strategy={"rolling_update": {"partition": 3}})
    cluster.edit(cluster.one(StatefulSet), lambda it: setattr(it.spec.template.spec, "host_pid", False))
    cluster.run()
    cluster.delete(cluster.pod("web-0"))
    assert [cluster.run().pod(f"web-{n}").spec.host_pid for n in range(3)] == [False, True, True]


POLICIES = pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])


def never_ready(policy, **spec):
    pod_spec = {"containers": [{"name": "app", "image": "unready"}]}
    return members(3, pod_spec, podManagementPolicy=policy, **spec).run()


@POLICIES
@pytest.mark.parametrize("replicas", [1, 3, 4])
def test_a_first_template_that_never_became_ready_can_be_fixed(policy, replicas):
    cluster = never_ready(policy)
    cluster.set(StatefulSet, "app:2", replicas=replicas)
    assert images(cluster.run()) == ["app:2"] * replicas
    status = cluster.one(StatefulSet).status
    assert (status.current_revision, status.ready_replicas) == (status.update_revision, replicas)


@POLICIES
def test_a_fix_that_does_not_help_can_be_fixed_in_turn(policy):
    cluster = never_ready(policy)
    cluster.set(StatefulSet, template={"metadata": {"annotations": {"attempt": "2"}}})
    cluster.run().set(StatefulSet, "app:2")
    assert images(cluster.run()) == ["app:2"] * 3


def test_parallel_pods_that_need_each_other_to_get_ready_are_fixed_together():
    cluster = never_ready("Parallel")
    cluster.set(StatefulSet, "app:2")
    assert rounds(cluster) == [["web-0", "web-1", "web-2"]] * 2


@POLICIES
@pytest.mark.parametrize("broken", [[0], [1], [0, 2], [0, 1, 2]])
def test_pods_that_broke_later_are_replaced_before_any_that_serves(policy, broken):
    cluster = members(podManagementPolicy=policy).run()
    for ordinal in broken:
        cluster.report(cluster.pod(f"web-{ordinal}"), ready=False)
    ready = []
    cluster.check = lambda: ready.append(sum(map(is_ready, cluster.pods())))
    cluster.set(StatefulSet, "app:2")
    assert images(cluster.run()) == ["app:2"] * 3
    assert min(ready) == 3 - len(broken)


@POLICIES
def test_a_broken_template_does_not_spread_to_pods_that_are_unready_for_a_while(policy):
    cluster = members(podManagementPolicy=policy).run()
    cluster.set(StatefulSet, "unready")
    cluster.report(cluster.pod("web-1"), ready=False)
    cluster.run(30).report(cluster.pod("web-1"))
    cluster.run().report(cluster.pod("web-0"), ready=False)
    assert images(cluster.run(100)) == ["app:1", "app:1", "unready"]


def test_a_pod_that_breaks_as_the_update_begins_does_not_block_it_for_ever():
    cluster = members().run()
    cluster.set(StatefulSet, "app:2")
    cluster.report(cluster.pod("web-1"), ready=False)
    assert images(cluster.run(59)) == ["app:1", "app:1"]
    assert images(cluster.run(1)) == ["app:2"] * 3


@POLICIES
@pytest.mark.parametrize("strategy", [{"type": "OnDelete"}, {"rollingUpdate": {"partition": 3}}])
def test_unready_pods_keep_their_template_where_the_strategy_says_so(policy, strategy):
    cluster = never_ready(policy, updateStrategy=strategy)
    cluster.set(StatefulSet, "app:2")
    assert set(images(cluster.run())) == {"unready"}
