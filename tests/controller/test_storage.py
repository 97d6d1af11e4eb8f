import random

import pytest

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import LOCAL_PROVISIONER, Demand
from berth.machinery import objects
from berth_agent.node import nodes
from berth_controller import ownership
from berth_controller.reconcilers.storage.provisioning import RETRY_SECONDS
from tests.controller.storage import Storage
from tests.controller.storage_builders import claim, ephemeral, storage_class, user, volume

FOR_DATA = {"namespace": "default", "name": "data"}


def node(name, root="/data", runtime="process", **labels):
    made = nodes.describe(name, "127.0.0.1", {}, labels, [runtime])
    made.metadata.annotations[volumes.STORAGE_ROOTS] = root
    return made


def offered(*existing):
    return Storage(*existing).settle()


def then(cluster, *more):
    cluster.add(*more)
    return cluster.settle()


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
    cluster = offered(*existing)
    cluster.fail_over()
    [(said, message)] = cluster.settle().said()
    assert said == reason and words in message


def test_the_newest_default_class_is_given_later_too():
    cluster = offered(claim(of=None), claim("classless"))
    cluster.add(storage_class("a", default=True))
    cluster.now += 1
    then(cluster, storage_class("b", default=True))
    assert [each.spec.storage_class_name for each in cluster.all("pvc")] == ["b", ""]


def test_a_claim_is_lost_with_its_volume_and_found_with_it():
    cluster = offered(claim(), volume())
    cluster.delete("pv", "pv")
    held = objects.copy(cluster.settle().get("pv", "pv"))
    del held.metadata.finalizers[:]
    cluster.send("update", held)
    assert cluster.settle().get("pvc", "data").status.phase == "Lost"
    assert then(cluster, claim("rival"), volume()).get("pvc", "data").status.phase == "Bound"
    assert cluster.get("pvc", "rival").status.phase == "Pending"


@pytest.mark.parametrize(("node_name", "held"), [("n", True), (None, False)])
def test_only_a_placed_pod_holds_its_claim(node_name, held):
    cluster = offered(claim(), user("p", "data", nodeName=node_name))
    cluster.delete("pvc", "data")
    assert bool(cluster.settle().get("pvc", "data")) == held


@pytest.mark.parametrize(("grace", "held"), [(30, True), (0, False)])
def test_a_stopped_pod_does_not_hold_a_claim_that_it_owns_and_may_be_waiting_for(grace, held):
    pod = user("p", "data", nodeName="n", terminationGracePeriodSeconds=30)
    pod.metadata.finalizers.append("foregroundDeletion")
    cluster, owned = offered(pod), claim()
    owned.metadata.owner_references.append(ownership.reference(cluster.get("pod", "p")))
    then(cluster, owned).delete("pvc", "data")
    assert cluster.settle().get("pvc", "data")
    cluster.delete("pod", "p", force=not grace)
    assert bool(cluster.settle().get("pvc", "data")) == held


def test_an_ephemeral_volume_gets_a_claim_but_never_takes_anothers():
    cluster = offered(claim("p-scratch"), user("p", volumes=[ephemeral()]))
    assert not cluster.get("pvc", "p-scratch").metadata.owner_references
    assert any("is not this pod's" in message for _, message in cluster.said())
    cluster.delete("pvc", "p-scratch")
    assert (
        objects.controller_of(cluster.settle().get("pvc", "p-scratch")).uid
        == cluster.get("pod", "p").metadata.uid
    )


def test_provisioning_moves_among_real_nodes_and_then_rests():
    cluster = offered(
        node("a"), node("b"), node("sim", runtime="simulated"), storage_class("x", LOCAL_PROVISIONER)
    )
    then(cluster, claim(of="x"))
    tried = []
    while name := worker(found := cluster.get("pvc", "data")):
        tried.append(name)
        cluster.send("update", volumes.provisioning_failed(found, name, cluster.now))
        cluster.settle()
    assert sorted(tried) == ["a", "b"]
    cluster.fail_over()
    assert not worker(cluster.settle(after=RETRY_SECONDS - 1).get("pvc", "data"))
    assert worker(cluster.settle(after=1).get("pvc", "data")) in tried


def test_an_unfinished_volume_is_not_bound_and_goes_with_its_node():
    made = volume(on="a", policy="Delete", claimRef=FOR_DATA)
    made.metadata.annotations[volumes.UNFINISHED] = "true"
    cluster = offered(node("a"), claim(), made)
    assert not cluster.get("pvc", "data").spec.volume_name and worker(cluster.get("pv", "pv")) == "a"
    cluster.delete("node", "a")
    assert not cluster.settle().all("pv")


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
    cluster = offered(node("a"), node("b"), node("c", "/own"), claim(), volume(policy="Delete", **fields))
    cluster.delete("pvc", "data")
    found = cluster.settle().get("pv", "pv")
    assert (worker(found), found.status.phase) == (node_name, "Released" if node_name else "Failed")
    assert words in found.status.message


def test_a_failed_volume_is_reclaimed_when_its_node_returns():
    cluster = offered(claim(), volume(policy="Delete", on="a"))
    cluster.delete("pvc", "data")
    assert worker(then(cluster.settle(), node("a")).get("pv", "pv")) == "a"


def _act(cluster, chance):
    """What users, the scheduler and an agent might do at any moment."""
    claim_name, name, size = f"c{chance.randrange(4)}", f"v{chance.randrange(3)}", f"{chance.randint(1, 2)}Gi"
    seen_claim = cluster.controllers.state.named(api.PersistentVolumeClaim, "default", claim_name)
    seen = cluster.controllers.state.named(api.PersistentVolume, "", name)
    match chance.randrange(9):
        case 0 | 1 | 2:
            cluster.add(claim(claim_name, size, volumeName=chance.choice([None, None, name])))
        case 3 | 4:
            ref = chance.choice([None, None, {"namespace": "default", "name": claim_name}])
            cluster.add(
                volume(name, size, policy=chance.choice(["Retain", "Delete", "Recycle"]), claimRef=ref)
            )
        case 5:
            cluster.delete(*chance.choice([("pvc", claim_name), ("pvc", claim_name), ("pv", name)]))
        case 6 if seen and seen_claim and volumes.is_free(seen) and Demand.of(seen_claim).is_met_by(seen):
            cluster.send("update", volumes.with_claim_ref(seen, seen_claim))
        case _ if (current := cluster.get("pv", name)) and worker(current):
            done = objects.copy(current)
            del done.metadata.labels[volumes.WORKER]
            done.metadata.annotations[volumes.RECLAIMED] = done.spec.claim_ref.uid
            cluster.send("update", done)


def _check_safety(cluster):
    bound = [each for each in cluster.all("pvc") if volumes.is_bound(each)]
    assert len({each.spec.volume_name for each in bound}) == len(bound)
    for each in bound:
        held = cluster.get("pv", each.spec.volume_name)
        assert held.spec.claim_ref.uid == each.metadata.uid
        assert not worker(held) and held.status.phase not in ("Released", "Failed")


def test_two_claims_never_get_one_volume_however_plans_are_cut_short():
    bindings, seeds = 0, range(100)
    for seed in seeds:
        chance, cluster = random.Random(seed), Storage(node("a"))
        for _ in range(400):
            match chance.choices(["act", "see", "decide", "deliver", "fail"], [5, 6, 12, 8, 0.3])[0]:
                case "act":
                    _act(cluster, chance)
                case "see":
                    cluster.controllers.observe(chance.randint(1, 3))
                case "decide":
                    cluster.decide_any(chance.randrange(99))
                case "deliver":
                    cluster.deliver(chance.randrange(99))
                case "fail":
                    cluster.fail_over()
            _check_safety(cluster)
        _check_safety(cluster.settle())
        for each in cluster.all("pvc"):
            bindings += each.status.phase == "Bound"
            assert (each.status.phase == "Bound") == volumes.is_bound(each), seed
            if not each.spec.volume_name:
                assert not any(
                    Demand.of(each).is_met_by(v) for v in cluster.all("pv") if volumes.is_free(v)
                ), seed
        # No wake-up was lost: a new leader finds nothing left to do.
        before = [*cluster.store]
        cluster.fail_over()
        assert [*cluster.settle().store] == before, seed
    assert bindings > len(seeds) / 2
