from berth.watching import Change
from berth_controller.plan import Plan
from berth_controller.reconcilers.deletion import garbage, namespace
from berth_controller.state import State
from tests.controller.builders import a_pod, a_set, deleted, deleting, run, stored
from tests.manifests import message, plain


def test_only_what_has_lost_every_owner_is_collected():
    live, gone = a_set(1), a_set(1)
    shared, foreign = a_pod("shared", live), a_pod("foreign", None)
    shared.metadata.owner_references.add(api_version="apps/v1", kind="ReplicaSet", uid=gone.metadata.uid)
    foreign.metadata.owner_references.add(api_version="example.com/v1", kind="ReplicaSet", uid="unknown")
    assert deleted(run(garbage, a_pod("lost", gone), live)) == ["lost"]
    assert run(garbage, a_pod("kept", live), live) == run(garbage, foreign) == Plan()
    assert [owner.uid for owner in run(garbage, shared, live).update[0].metadata.owner_references] == [
        live.metadata.uid
    ]
    state = State([shared])
    assert list(garbage.affected(Change("DELETED", gone), state)) == [shared.metadata.uid]


def test_a_namespace_is_released_only_once_it_is_empty():
    going = deleting(stored(message(plain("Namespace", "default", spec={"finalizers": ["kubernetes"]}))))
    assert deleted(run(namespace, going, a_pod("in", None), a_pod("out", None, namespace="other"))) == ["in"]
    assert run(namespace, going, deleting(a_pod("stopping", None))) == Plan()
    assert run(namespace, going).update[0].spec.finalizers == []
