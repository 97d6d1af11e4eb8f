"""Evictions and deletion policies, on two API servers. The tests play the budget's controller."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from berth import Client, Conflict, DisruptionRefused, Forbidden, Invalid, NotFound, api
from berth.client.operations import Call, Result
from berth.conventions import budgets
from berth.machinery import objects
from tests import support
from tests.budgets import budget
from tests.manifests import message, plain, pod


@pytest.fixture(scope="module")
def plane():
    with support.ControlPlane(api_servers=2) as plane:
        yield plane


@pytest.fixture
def servers(plane):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Client(each)) for each in plane.connection.to_each_server()]


@pytest.fixture
def a_pod(client, namespace):
    def create(name="web", phase="Running", ready="True"):
        created = client.create(message(pod(name, namespace, {"app": "web"}, nodeName="n")))
        created.status.phase = phase
        objects.set_condition(created, "Ready", ready, 1)
        return client.update_status(created)

    return create


@pytest.fixture
def a_budget(client, namespace):
    def create(healthy, desired, name="web", **spec):
        created = client.create(message(budget(name, namespace, minAvailable=desired, **spec)))
        status = created.status
        status.observed_generation, status.current_healthy, status.desired_healthy = 1, healthy, desired
        budgets.allow(created, max(0, healthy - desired), 1)
        return client.update_status(created)

    return create


def test_an_eviction_is_one_commit_that_a_lagging_controller_cannot_undo(client, namespace, a_pod, a_budget):
    stale = a_budget(2, 1)
    a_pod(), a_pod("next")
    result = client.evict("web", namespace, grace_period_seconds=7)
    evicted, spent = client.get("pod", "web", namespace), client.get("pdb", "web", namespace)
    assert (result.object, evicted.metadata.deletion_grace_period_seconds) == (evicted, 7)
    assert objects.condition(evicted, "DisruptionTarget").reason == "EvictionByEvictionAPI"
    assert int(spent.metadata.resource_version) // 10**4 == result.version // 10**4
    assert (spent.status.disruptions_allowed, [*spent.status.disrupted_pods]) == (0, ["web"])
    assert objects.condition(spent, "DisruptionAllowed").status == "False"
    with pytest.raises(Conflict):
        client.update_status(stale)
    refusal = "violate the pod's disruption budget. The disruption budget web needs 1 healthy pods and has 1"
    with pytest.raises(DisruptionRefused, match=refusal):
        client.evict("next", namespace)
    assert client.evict("web", namespace).outcome == "unchanged"


@pytest.mark.parametrize(
    ("phase", "ready", "healthy", "policy", "goes"),
    [
        ("Pending", "False", 0, None, True),
        ("Succeeded", "False", 0, None, True),
        ("Running", "False", 2, None, True),
        ("Running", "False", 1, None, False),
        ("Running", "False", 1, "IfHealthyBudget", False),
        ("Running", "False", 1, "AlwaysAllow", True),
        ("Running", "True", 2, "AlwaysAllow", False),
    ],
)
def test_which_pods_go_for_free(client, namespace, a_pod, a_budget, phase, ready, healthy, policy, goes):
    before = a_budget(healthy, 2, unhealthyPodEvictionPolicy=policy)
    a_pod(phase=phase, ready=ready)
    with contextlib.nullcontext() if goes else pytest.raises(DisruptionRefused):
        client.evict("web", namespace)
    assert client.get("pdb", "web", namespace) == before


def test_a_dry_run_and_a_refusal_write_nothing(client, namespace, a_pod, a_budget):
    before = a_pod(), a_budget(2, 1)
    assert objects.is_deleting(client.evict("web", namespace, dry_run=True).object)
    with pytest.raises(Conflict):
        client.evict("web", namespace, uid="another")
    with pytest.raises(NotFound):
        client.evict("absent", namespace, uid="another")
    a_budget(2, 1, "all", selector={})
    with pytest.raises(Forbidden, match=r"more than one PodDisruptionBudget.* all, web"):
        client.evict("web", namespace)
    assert (client.get("pod", "web", namespace), client.get("pdb", "web", namespace)) == before


def test_a_budget_just_made_on_another_server_counts(servers, namespace, a_pod):
    uid = a_pod().metadata.uid
    for _ in range(10):
        servers[0].apply([budget("web", namespace, minAvailable=1)])
        with pytest.raises(DisruptionRefused, match="still being processed"):
            servers[1].evict("web", namespace, uid=uid)
        servers[0].delete("pdb", "web", namespace)


def test_concurrent_evictions_spend_exactly_the_budget(servers, client, namespace, a_pod, a_budget):
    pods = [a_pod(f"web-{place}").metadata for place in range(24)]
    a_budget(24, 17)

    def evict(place):
        with contextlib.suppress(DisruptionRefused):
            return servers[place % 2].evict(pods[place].name, namespace, uid=pods[place].uid)

    with ThreadPoolExecutor(24) as pool:
        granted = {each.object.metadata.name for each in pool.map(evict, range(24)) if each}
    assert len(granted) == 7
    assert {
        each.metadata.name for each in client.list("po", namespace) if objects.is_deleting(each)
    } == granted
    assert {*client.get("pdb", "web", namespace).status.disrupted_pods} == granted


@pytest.mark.parametrize("grace", [0, 30])
def test_a_repeat_is_charged_once_and_spares_a_successor(servers, client, namespace, a_pod, a_budget, grace):
    a_budget(5, 1)
    request = api.EvictRequest(
        pod=api.Deletion(
            namespace=namespace, name="web", uid=a_pod().metadata.uid, grace_period_seconds=grace
        )
    )
    request.options.request_id = namespace

    def send(attempt):
        request.options.attempt = attempt
        return Result(servers[attempt % 2]._call(Call("Evict", request)).results[0])

    first = send(0)
    assert send(1).outcome == first.outcome == ("changed" if grace else "deleted")
    client.delete_many([api.Deletion(kind="po", namespace=namespace, name="web", grace_period_seconds=0)])
    successor = a_pod()
    assert (send(2).outcome, send(3).object.metadata.uid) == (first.outcome, request.pod.uid)
    assert client.get("pod", "web", namespace) == successor
    assert client.get("pdb", "web", namespace).status.disruptions_allowed == 3


def test_a_later_deletion_may_change_the_policy(client, namespace):
    client.apply([plain("ConfigMap", "owner", namespace)])

    def delete(policy):
        result = client.delete("cm", "owner", namespace, propagation_policy=policy)
        return result.outcome, [*result.object.metadata.finalizers]

    with pytest.raises(Invalid, match="Background, Foreground, Orphan"):
        delete("Sideways")
    assert delete("Foreground") == ("changed", ["foregroundDeletion"])
    assert delete("Foreground") == delete("") == ("unchanged", ["foregroundDeletion"])
    assert delete("Orphan") == ("changed", ["orphan"])
    assert delete("Background") == ("deleted", [])
