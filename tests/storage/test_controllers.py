import random

import pytest

from berth import api, objects, volumes
from berth.volumes import LOCAL_PROVISIONER, Demand
from berth_agent import nodes
from berth_controller import ownership
from berth_controller.reconcilers.storage.provisioning import RETRY_SECONDS
from tests.storage.builders import claim, ephemeral, storage_class, user, volume
from tests.storage.world import World

FOR_DATA = {"namespace": "default", "name": "data"}


def node(name, root="/data", runtime="process", **labels):
    made = nodes.describe(name, "127.0.0.1", {}, labels, [runtime])
    made.metadata.annotations[volumes.STORAGE_ROOTS] = root
    return made


def offered(*existing):
    return World(*existing).settle()


def then(world, *more):
    world.add(*more)
    return world.settle()


def worker(obj):
    return obj.metadata.labels.get(volumes.WORKER)


@pytest.mark.parametrize(
    ("wanted", "stock", "expected"),
    [
        (claim(size="2Gi"), [volume("a", "9Gi"), volume("b", "1Gi"), volume("c", "2048Mi")], "c"),
        (
            claim(modes=["ReadWriteMany"]),
            [volume("a"), volume("b", "2Gi", modes=["ReadOnlyMany", "ReadWriteMany"])],
            "b",
        ),
        (claim(volumeMode="Block"), [volume("a"), volume("b", "2Gi", volumeMode="Block")], "b"),
        (claim(of="fast"), [volume("a"), volume("b", "2Gi", of="fast")], "b"),
        (claim(), [volume("a", of="fast")], ""),
        (
            claim(selector={"matchLabels": {"k": "v"}}),
            [volume("a"), volume("b", "2Gi", labels={"k": "v"})],
            "b",
        ),
        (claim(volumeName="b"), [volume("a"), volume("b", "2Gi")], "b"),
        (claim(), [volume("a"), volume("b", "2Gi", of="other", claimRef=FOR_DATA)], "b"),
        (claim(size="2Gi"), [volume("a", "3Gi"), volume("b", claimRef=FOR_DATA)], "a"),
        (claim("other"), [volume("a", claimRef=FOR_DATA)], ""),
        (claim(), [volume("a", claimRef=FOR_DATA | {"uid": "an-earlier-claim"})], ""),
        (claim(of="late"), [storage_class("late", waits=True), volume("a", of="late")], ""),
        (claim(of=None), [volume("a")], "a"),
        (claim(of=None), [storage_class("d", default=True), volume("a"), volume("b", "2Gi", of="d")], "b"),
        (claim(), [storage_class("d", default=True), volume("a", "2Gi"), volume("b", of="d")], "a"),
    ],
)
def test_which_volume_a_claim_gets(wanted, stock, expected):
    found = then(offered(*stock), wanted).get("pvc", wanted.metadata.name)
    assert (found.spec.volume_name, found.status.phase) == (expected, "Bound" if expected else "Pending")


@pytest.mark.parametrize(
    ("existing", "reason", "words"),
    [
        ([claim()], "FailedBinding", "no storage class is set"),
        ([claim(of="x"), volume("a", "1Mi", of="x")], "ProvisioningFailed", '"x" not found'),
        ([claim(of="x"), storage_class("x")], "ProvisioningFailed", "makes none"),
        ([claim(of="x"), storage_class("x", waits=True)], "WaitForFirstConsumer", "first consumer"),
        (
            [claim(of="x"), storage_class("x", waits=True), user("p", "data")],
            "WaitForPodScheduled",
            "scheduled",
        ),
        ([claim(of="x"), storage_class("x", "example.com/x")], "ExternalProvisioning", "example.com/x"),
        ([claim(of="x"), storage_class("x", LOCAL_PROVISIONER)], "ProvisioningFailed", "no ready node"),
        ([claim(volumeName="pv")], "FailedBinding", "does not exist"),
        ([claim(size="2Gi", volumeName="pv"), volume()], "VolumeMismatch", "too small"),
        ([claim("b", volumeName="pv"), volume(claimRef=FOR_DATA)], "FailedBinding", "different claim"),
    ],
)
def test_one_event_says_why_a_claim_waits(existing, reason, words):
    world = offered(*existing)
    world.fail_over()
    [(said, message)] = world.settle().said()
    assert said == reason and words in message


def test_the_newest_default_class_is_given_later_too():
    world = offered(claim(of=None), claim("classless"))
    world.add(storage_class("a", default=True))
    world.now += 1
    then(world, storage_class("b", default=True))
    assert [each.spec.storage_class_name for each in world.all("pvc")] == ["b", ""]


def test_a_claim_is_lost_with_its_volume_and_found_with_it():
    world = offered(claim(), volume())
    world.delete("pv", "pv")
    held = objects.copy(world.settle().get("pv", "pv"))
    del held.metadata.finalizers[:]
    world.write("update", held)
    assert world.settle().get("pvc", "data").status.phase == "Lost"
    assert then(world, claim("rival"), volume()).get("pvc", "data").status.phase == "Bound"
    assert world.get("pvc", "rival").status.phase == "Pending"


@pytest.mark.parametrize(("node_name", "held"), [("n", True), (None, False)])
def test_only_a_placed_pod_holds_its_claim(node_name, held):
    world = offered(claim(), user("p", "data", nodeName=node_name))
    world.delete("pvc", "data")
    assert bool(world.settle().get("pvc", "data")) == held


@pytest.mark.parametrize(("grace", "held"), [(30, True), (0, False)])
def test_a_stopped_pod_does_not_hold_a_claim_that_it_owns_and_may_be_waiting_for(grace, held):
    pod = user("p", "data", nodeName="n")
    pod.metadata.finalizers.append("foregroundDeletion")
    world, owned = offered(pod), claim()
    owned.metadata.owner_references.append(ownership.reference(world.get("pod", "p")))
    then(world, owned).delete("pvc", "data")
    assert world.settle().get("pvc", "data")
    world.delete("pod", "p")
    world.get("pod", "p").metadata.deletion_grace_period_seconds = grace
    assert bool(world.settle().get("pvc", "data")) == held


def test_an_ephemeral_volume_gets_a_claim_but_never_takes_anothers():
    world = offered(claim("p-scratch"), user("p", volumes=[ephemeral()]))
    assert not world.get("pvc", "p-scratch").metadata.owner_references
    assert any("is not this pod's" in message for _, message in world.said())
    world.delete("pvc", "p-scratch")
    assert (
        objects.controller_of(world.settle().get("pvc", "p-scratch")).uid
        == world.get("pod", "p").metadata.uid
    )


def test_provisioning_moves_among_real_nodes_and_then_rests():
    world = offered(
        node("a"), node("b"), node("sim", runtime="simulated"), storage_class("x", LOCAL_PROVISIONER)
    )
    then(world, claim(of="x"))
    tried = []
    while name := worker(found := world.get("pvc", "data")):
        tried.append(name)
        world.write("update", volumes.handed_back(found, name, world.now))
        world.settle()
    assert sorted(tried) == ["a", "b"]
    world.fail_over()
    assert not worker(world.settle(after=RETRY_SECONDS - 1).get("pvc", "data"))
    assert worker(world.settle(after=1).get("pvc", "data")) in tried


def test_an_unfinished_volume_is_not_bound_and_goes_with_its_node():
    made = volume(on="a", policy="Delete", claimRef=FOR_DATA)
    made.metadata.annotations[volumes.UNFINISHED] = "true"
    world = offered(node("a"), claim(), made)
    assert not world.get("pvc", "data").spec.volume_name and worker(world.get("pv", "pv")) == "a"
    world.delete("node", "a")
    assert not world.settle().all("pv")


@pytest.mark.parametrize(
    ("fields", "node_name", "words"),
    [
        ({"on": "b"}, "b", ""),
        ({"hostPath": {"path": "/own/x"}}, "c", ""),
        ({}, None, "any of 2 nodes"),
        ({"on": "a b"}, None, "any of 2 nodes"),
        ({"on": "gone"}, None, "no node matches"),
        ({"hostPath": {"path": "/database"}}, None, "not under a storage root"),
        ({"nfs": {"server": "nfs.invalid", "path": "/"}}, None, "neither a folder"),
    ],
)
def test_only_a_volumes_own_node_is_asked_to_reclaim_it(fields, node_name, words):
    world = offered(node("a"), node("b"), node("c", "/own"), claim(), volume(policy="Delete", **fields))
    world.delete("pvc", "data")
    found = world.settle().get("pv", "pv")
    assert (worker(found), found.status.phase) == (node_name, "Released" if node_name else "Failed")
    assert words in found.status.message


def test_a_failed_volume_is_reclaimed_when_its_node_returns():
    world = offered(claim(), volume(policy="Delete", on="a"))
    world.delete("pvc", "data")
    assert worker(then(world.settle(), node("a")).get("pv", "pv")) == "a"


def _act(world, chance):
    """What users, the scheduler and an agent might do at any moment."""
    claim_name, name, size = f"c{chance.randrange(4)}", f"v{chance.randrange(3)}", f"{chance.randint(1, 2)}Gi"
    seen_claim = world.state.named(api.PersistentVolumeClaim, "default", claim_name)
    seen = world.state.named(api.PersistentVolume, "", name)
    match chance.randrange(9):
        case 0 | 1 | 2:
            world.add(claim(claim_name, size, volumeName=chance.choice([None, None, name])))
        case 3 | 4:
            ref = chance.choice([None, None, {"namespace": "default", "name": claim_name}])
            world.add(volume(name, size, policy=chance.choice(["Retain", "Delete", "Recycle"]), claimRef=ref))
        case 5:
            world.delete(*chance.choice([("pvc", claim_name), ("pvc", claim_name), ("pv", name)]))
        case 6 if seen and seen_claim and volumes.is_free(seen) and Demand.of(seen_claim).is_met_by(seen):
            world.write("update", volumes.given_to(seen, seen_claim))
        case _ if (current := world.get("pv", name)) and worker(current):
            done = objects.copy(current)
            del done.metadata.labels[volumes.WORKER]
            done.metadata.annotations[volumes.RECLAIMED] = done.spec.claim_ref.uid
            world.write("update", done)


def _check_safety(world):
    bound = [each for each in world.all("pvc") if volumes.is_bound(each)]
    assert len({each.spec.volume_name for each in bound}) == len(bound)
    for each in bound:
        held = world.get("pv", each.spec.volume_name)
        assert held.spec.claim_ref.uid == each.metadata.uid
        assert not worker(held) and held.status.phase not in ("Released", "Failed")


def test_two_claims_never_get_one_volume_however_plans_are_cut_short():
    bindings, seeds = 0, range(100)
    for seed in seeds:
        chance, world = random.Random(seed), World(node("a"))
        for _ in range(400):
            match chance.choices(["act", "see", "decide", "deliver", "fail"], [5, 6, 12, 8, 0.3])[0]:
                case "act":
                    _act(world, chance)
                case "see":
                    world.see(chance.randint(1, 3))
                case "decide":
                    world.decide(chance.randrange(99))
                case "deliver":
                    world.deliver(chance.randrange(99))
                case "fail":
                    world.fail_over()
            _check_safety(world)
        _check_safety(world.settle())
        for each in world.all("pvc"):
            bindings += each.status.phase == "Bound"
            assert (each.status.phase == "Bound") == volumes.is_bound(each), seed
            if not each.spec.volume_name:
                assert not any(Demand.of(each).is_met_by(v) for v in world.all("pv") if volumes.is_free(v)), (
                    seed
                )
        # No wake-up was lost: a new leader finds nothing left to do.
        before = dict(world.stored)
        world.fail_over()
        assert world.settle().stored == before, seed
    assert bindings > len(seeds) / 2
