import pytest

from berth import objects
from berth.api import ControllerRevision, PersistentVolumeClaim, Pod, StatefulSet
from berth_controller.reconcilers.nodes import stranded
from tests.controller.world import World, app, image, is_ready
from tests.manifests import message, names, pod

DATA = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


def members(replicas=3, pod_spec=None, **spec):
    world = World(app("StatefulSet", pod_spec, replicas=replicas, serviceName="peers", **spec))
    world.settle()
    return world


def rounds(world):
    """The pods that start or stop together, until all is quiet."""
    return [names(each) for each in iter(world.act, [])]


def images(world):
    return [image(each) for each in sorted(world.pods(), key=lambda each: each.metadata.name)]


def claim_owners(world):
    found = world.all(PersistentVolumeClaim)
    return {each.metadata.name: [owner.name for owner in each.metadata.owner_references] for each in found}


def test_a_pod_has_its_name_labels_and_claims():
    volumes = [{"name": "data", "emptyDir": {}}, {"name": "scratch", "emptyDir": {}}]
    world = members(1, {"volumes": volumes}, ordinals={"start": 5}, volumeClaimTemplates=[DATA])
    member, claim = world.one(Pod), world.one(PersistentVolumeClaim)
    assert (member.metadata.name, member.spec.hostname, member.spec.subdomain) == ("web-5", "web-5", "peers")
    assert member.metadata.labels == {
        "app": "web",
        "statefulset.kubernetes.io/pod-name": "web-5",
        "apps.kubernetes.io/pod-index": "5",
        "controller-revision-hash": world.one(ControllerRevision).metadata.name,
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
    world = members(podManagementPolicy=policy)
    assert rounds(world) == up
    world.set(StatefulSet, replicas=1)
    assert rounds(world) == down


def test_in_order_nothing_starts_or_stops_while_an_earlier_pod_is_unavailable():
    world = members(2, minReadySeconds=5)
    assert names(world.run(4).pods()) == ["web-0"]
    world.run(1).report(world.pod("web-0"), ready=False)
    world.set(StatefulSet, replicas=1)
    assert names(world.run(9).pods()) == ["web-0", "web-1"]


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_a_terminating_pod_is_replaced_only_once_it_is_gone(policy):
    world = members(1, podManagementPolicy=policy).run()
    world.delete(old := world.pod("web-0"))
    world.now += 10_000
    world.set(StatefulSet, "app:2")
    assert world.one(Pod).metadata.uid == old.metadata.uid
    assert images(world.run()) == ["app:2"]


def test_only_a_pod_with_one_of_its_names_is_adopted_and_a_strangers_is_waited_for():
    ours = {"app": "web"}
    world = World(
        pod("web-0", labels=ours), pod("web-01", labels=ours), pod("web-1"), app("StatefulSet", replicas=2)
    )
    assert [bool(objects.controller_of(each)) for each in world.run().pods()] == [True, False, False]
    world.remove(world.pod("web-1"))
    assert world.run().one(StatefulSet).status.ready_replicas == 2


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_an_update_goes_from_the_top_down_one_at_a_time(policy):
    world = members(podManagementPolicy=policy).run()
    world.set(StatefulSet, "app:2")
    assert rounds(world) == [[f"web-{ordinal}"] for ordinal in (2, 2, 1, 1, 0, 0)]
    status = world.one(StatefulSet).status
    assert (status.current_revision, status.current_replicas) == (status.update_revision, 3)


def test_max_unavailable_updates_several_at_once():
    world = members(
        podManagementPolicy="Parallel", updateStrategy={"rollingUpdate": {"maxUnavailable": 2}}
    ).run()
    world.set(StatefulSet, "app:2")
    assert rounds(world) == [["web-1", "web-2"], ["web-1", "web-2"], ["web-0"], ["web-0"]]


def test_below_the_partition_a_pod_comes_back_with_the_old_template():
    strategy = {"rollingUpdate": {"partition": 2}}
    world = members(ordinals={"start": 3}, updateStrategy=strategy, revisionHistoryLimit=0).run()
    world.set(StatefulSet, "app:2")
    world.run().delete(world.pod("web-3"))
    assert images(world.run()) == ["app:1", "app:1", "app:2"]
    status = world.one(StatefulSet).status
    assert (status.current_replicas, status.updated_replicas) == (2, 1)
    world.set(StatefulSet, update_strategy={"rolling_update": {"partition": 0}})
    assert (images(world.run()), world.one(ControllerRevision).revision) == (["app:2"] * 3, 2)


def test_on_delete_replaces_only_what_is_deleted():
    world = members(updateStrategy={"type": "OnDelete"}).run()
    world.set(StatefulSet, "app:2")
    world.delete(world.pod("web-1"))
    assert images(world.run()) == ["app:1", "app:2", "app:1"]


def test_a_broken_update_stops_at_one_pod_and_can_be_undone():
    world = members().run()
    world.set(StatefulSet, "unready")
    assert images(world.run()) == ["app:1", "app:1", "unready"]
    world.set(StatefulSet, "app:1")
    assert rounds(world) == [["web-2"], ["web-2"]] and images(world) == ["app:1"] * 3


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
    world = members(2, volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy=policy).run()
    world.set(StatefulSet, replicas=1)
    assert claim_owners(world) == {"data-web-0": kept, "data-web-1": given_up}
    world.set(StatefulSet, replicas=2)
    assert claim_owners(world) == {"data-web-0": kept, "data-web-1": kept}


def test_a_change_to_retain_also_saves_the_claims_of_pods_that_are_gone():
    world = members(
        2, volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"}
    )
    world.run().set(StatefulSet, replicas=1)
    world.run().set(StatefulSet, persistent_volume_claim_retention_policy={"when_deleted": "Retain"})
    assert claim_owners(world) == {"data-web-0": [], "data-web-1": []}


def test_a_new_pod_does_not_get_a_claim_that_is_about_to_be_deleted():
    world = members(
        1, volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"}
    )
    world.run().set(StatefulSet, replicas=0)
    world.run().set(StatefulSet, replicas=1)
    assert not world.pods()
    world.remove(world.one(PersistentVolumeClaim))
    assert (names(world.run().pods()), claim_owners(world)) == (["web-0"], {"data-web-0": []})


def test_a_claim_with_another_controller_is_left_alone():
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **DATA}
    owner = {"apiVersion": "x.io/v1", "kind": "Backup", "name": "theirs", "uid": "u", "controller": True}
    world = World(
        claim | {"metadata": {"name": "data-web-0", "namespace": "default", "ownerReferences": [owner]}}
    )
    policy = {"whenDeleted": "Delete"}
    world.create(
        message(app("StatefulSet", volumeClaimTemplates=[DATA], persistentVolumeClaimRetentionPolicy=policy))
    )
    assert claim_owners(world.run()) == {"data-web-0": ["theirs"]} and world.pods()


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_refused_pods_are_replaced_ever_more_slowly_until_the_template_changes(policy):
    world = members(10, {"containers": [{"name": "app", "image": "refused"}]}, podManagementPolicy=policy)
    made = set()
    world.check = lambda: made.update(each.metadata.creation_timestamp.seconds for each in world.pods())
    world.run(200)
    assert sorted(made) == [1000, 1001, 1003, 1007, 1015, 1031, 1063, 1127, 1191]
    assert len(world.pods()) == 1
    world.set(StatefulSet, "app:2")
    assert images(world.run()) == ["app:2"] * 10
    assert not world.run(64).one(StatefulSet).status.conditions


def test_a_huge_set_is_made_a_burst_at_a_time():
    world = World(app("StatefulSet", replicas=2**31 - 1, podManagementPolicy="Parallel"))
    for _ in range(2):
        world.step(next(iter(world.due)))
    assert len(world.pods()) == 500


def test_a_pod_that_went_with_its_node_is_replaced_at_once_and_is_no_failure():
    world = members(1).run()
    lost = objects.copy(world.one(Pod))
    lost.status.start_time.seconds = world.now
    lost.status.CopyFrom(stranded.reconcile(lost, world.state, world.now).update_status[0].status)
    world.report(lost, "Failed")
    world.settle()
    assert world.one(Pod).status.phase == "Pending"
    assert not world.one(StatefulSet).status.conditions


def test_a_pod_does_not_come_back_with_a_host_power_that_the_template_has_lost():
    world = members()
    world.edit(world.one(StatefulSet), lambda it: setattr(it.spec.template.spec, "host_pid", True))
    world.run().set(StatefulSet, update_strategy={"rolling_update": {"partition": 3}})
    world.edit(world.one(StatefulSet), lambda it: setattr(it.spec.template.spec, "host_pid", False))
    world.run()
    world.delete(world.pod("web-0"))
    assert [world.run().pod(f"web-{n}").spec.host_pid for n in range(3)] == [False, True, True]


POLICIES = pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])


def never_ready(policy, **spec):
    pod_spec = {"containers": [{"name": "app", "image": "unready"}]}
    return members(3, pod_spec, podManagementPolicy=policy, **spec).run()


@POLICIES
@pytest.mark.parametrize("replicas", [1, 3, 4])
def test_a_first_template_that_never_became_ready_can_be_fixed(policy, replicas):
    world = never_ready(policy)
    world.set(StatefulSet, "app:2", replicas=replicas)
    assert images(world.run()) == ["app:2"] * replicas
    status = world.one(StatefulSet).status
    assert (status.current_revision, status.ready_replicas) == (status.update_revision, replicas)


@POLICIES
def test_a_fix_that_does_not_help_can_be_fixed_in_turn(policy):
    world = never_ready(policy)
    world.set(StatefulSet, template={"metadata": {"annotations": {"attempt": "2"}}})
    world.run().set(StatefulSet, "app:2")
    assert images(world.run()) == ["app:2"] * 3


def test_parallel_pods_that_need_each_other_to_get_ready_are_fixed_together():
    world = never_ready("Parallel")
    world.set(StatefulSet, "app:2")
    assert rounds(world) == [["web-0", "web-1", "web-2"]] * 2


@POLICIES
@pytest.mark.parametrize("broken", [[0], [1], [0, 2], [0, 1, 2]])
def test_pods_that_broke_later_are_replaced_before_any_that_serves(policy, broken):
    world = members(podManagementPolicy=policy).run()
    for ordinal in broken:
        world.report(world.pod(f"web-{ordinal}"), ready=False)
    ready = []
    world.check = lambda: ready.append(sum(map(is_ready, world.pods())))
    world.set(StatefulSet, "app:2")
    assert images(world.run()) == ["app:2"] * 3
    assert min(ready) == 3 - len(broken)


@POLICIES
def test_a_broken_template_does_not_spread_to_pods_that_are_unready_for_a_while(policy):
    world = members(podManagementPolicy=policy).run()
    world.set(StatefulSet, "unready")
    world.report(world.pod("web-1"), ready=False)
    world.run(30).report(world.pod("web-1"))
    world.run().report(world.pod("web-0"), ready=False)
    assert images(world.run(100)) == ["app:1", "app:1", "unready"]


def test_a_pod_that_breaks_as_the_update_begins_does_not_block_it_for_ever():
    world = members().run()
    world.set(StatefulSet, "app:2")
    world.report(world.pod("web-1"), ready=False)
    assert images(world.run(59)) == ["app:1", "app:1"]
    assert images(world.run(1)) == ["app:2"] * 3


@POLICIES
@pytest.mark.parametrize("strategy", [{"type": "OnDelete"}, {"rollingUpdate": {"partition": 3}}])
def test_unready_pods_keep_their_template_where_the_strategy_says_so(policy, strategy):
    world = never_ready(policy, updateStrategy=strategy)
    world.set(StatefulSet, "app:2")
    assert set(images(world.run())) == {"unready"}
