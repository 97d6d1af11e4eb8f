import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller import surge
from berth_controller.plan import Plan
from berth_controller.reconcilers.deletion import expired_surge, garbage_collector, namespace
from berth_controller.state import State
from tests.controller.builders import NOW, a_pod, a_set, deleted, deleting, run, stored
from tests.manifests import message, plain, workload


def test_only_what_has_lost_every_owner_is_collected():
    live, gone = a_set(1), a_set(1)
    shared, foreign = a_pod("shared", live), a_pod("foreign", None)
    shared.metadata.owner_references.add(api_version="apps/v1", kind="ReplicaSet", uid=gone.metadata.uid)
    foreign.metadata.owner_references.add(api_version="example.com/v1", kind="ReplicaSet", uid="unknown")
    assert deleted(run(garbage_collector, a_pod("lost", gone), live)) == ["lost"]
    assert run(garbage_collector, a_pod("kept", live), live) == run(garbage_collector, foreign) == Plan()
    assert [
        owner.uid for owner in run(garbage_collector, shared, live).update[0].metadata.owner_references
    ] == [live.metadata.uid]
    state = State([shared])
    assert list(garbage_collector.affected(Change("DELETED", gone), state)) == [shared.metadata.uid]


def test_a_namespace_is_released_only_once_it_is_empty():
    going = deleting(stored(message(plain("Namespace", "default", spec={"finalizers": ["kubernetes"]}))))
    assert deleted(run(namespace, going, a_pod("in", None), a_pod("out", None, namespace="other"))) == ["in"]
    assert run(namespace, going, deleting(a_pod("stopping", None))) == Plan()
    assert run(namespace, going).update[0].spec.finalizers == []


def held(obj, finalizer):
    obj.metadata.finalizers.append(finalizer)
    return deleting(obj)


def test_a_foreground_owner_waits_only_for_dependents_that_block():
    owner = held(a_set(1), "foregroundDeletion")
    owner.metadata.finalizers.append("example.com/other")
    blocking, loose = a_pod("blocking", owner), a_pod("loose", owner)
    loose.metadata.owner_references[0].block_owner_deletion = False
    assert deleted(run(garbage_collector, blocking, owner)) + deleted(
        run(garbage_collector, loose, owner)
    ) == [
        "blocking",
        "loose",
    ]
    assert run(garbage_collector, owner, deleting(blocking), loose) == Plan()
    abroad = a_pod("abroad", owner, namespace="other")
    assert run(garbage_collector, owner, loose, abroad).update[0].metadata.finalizers == ["example.com/other"]


def test_a_dependent_with_another_owner_is_only_let_go():
    owner, other = held(a_set(1), "foregroundDeletion"), a_set(1)
    shared = a_pod("shared", owner)
    shared.metadata.owner_references.add(api_version="apps/v1", kind="ReplicaSet", uid=other.metadata.uid)
    plan = run(garbage_collector, shared, owner, other)
    assert not plan.delete
    assert [each.uid for each in plan.update[0].metadata.owner_references] == [other.metadata.uid]


def test_an_orphaning_owner_goes_after_its_dependents_are_free():
    owner = held(a_set(1), "orphan")
    pod = a_pod("kept", owner)
    assert run(garbage_collector, pod, owner) == Plan()
    [freed] = run(garbage_collector, owner, pod).update
    assert (freed.metadata.name, freed.metadata.owner_references) == ("kept", [])
    assert run(garbage_collector, owner, freed).update[0].metadata.finalizers == []


_PLACES = st.integers(0, 5)


@given(st.sets(st.tuples(_PLACES, _PLACES), max_size=9), st.sets(_PLACES, min_size=1), st.randoms())
def test_foreground_deletion_ends_and_keeps_its_order_in_any_graph(edges, roots, random):
    """Only what `affected` names is reconciled, so a lost wake-up leaves something behind."""
    maps = [stored(message(plain("ConfigMap", str(place), "default"))) for place in range(6)]
    for owner, dependent in sorted(edges):
        maps[dependent].metadata.owner_references.add(
            api_version="v1", kind="ConfigMap", uid=maps[owner].metadata.uid, block_owner_deletion=True
        )
    state, due = State(maps), set()

    def commit(type, obj):
        change = Change(type, obj, state.by_uid[obj.metadata.uid])
        state.apply(change)
        due.update(garbage_collector.affected(change, state))

    def beneath(uid):
        found, unseen = set(), [uid]
        while unseen:
            new = {each.metadata.uid for each in state.dependents(unseen.pop())} - found
            found, unseen = found | new, [*unseen, *new]
        return found

    for root in roots:
        commit("MODIFIED", held(objects.copy(maps[root]), "foregroundDeletion"))
    while due:
        due.remove(uid := random.choice(sorted(due)))
        plan = garbage_collector.reconcile(state.by_uid[uid], state, NOW) if uid in state.by_uid else Plan()
        for obj in plan.update:
            if objects.is_deleting(obj):
                assert all(uid in beneath(other) for other in beneath(uid))
            commit("DELETED" if objects.is_deleting(obj) else "MODIFIED", obj)
        for order in plan.delete:
            if order.propagation_policy == "Foreground":
                commit("MODIFIED", held(objects.copy(state.by_uid[uid]), "foregroundDeletion"))
            else:
                commit("DELETED", state.by_uid[uid])
    for obj in state.everywhere(api.ConfigMap):
        assert not objects.is_deleting(obj)
        assert all(owner.uid in state.by_uid for owner in obj.metadata.owner_references)


@pytest.mark.parametrize(("set_meanwhile", "afterwards"), [(3, 1), (7, 7)])
def test_a_surge_is_undone_once_its_drain_is_silent(set_meanwhile, afterwards):
    deployment = stored(message(workload("Deployment", "web", replicas=1)))
    surge.begin(deployment, "abc", 2, int(NOW) + 30)
    deployment.spec.replicas = set_meanwhile
    assert run(expired_surge, deployment) == Plan(again_at=NOW + 30)
    [restored] = run(expired_surge, deployment, now=NOW + 30).update
    assert (restored.spec.replicas, dict(restored.metadata.labels)) == (afterwards, {})
