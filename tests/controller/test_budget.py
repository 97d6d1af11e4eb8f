import pytest

from berth.client.watching import Change
from berth.machinery import objects
from berth_controller import surge
from berth_controller.manager import Manager
from berth_controller.plan import Plan
from berth_controller.reconcilers.deletion import budget as reconciler
from berth_controller.state import State
from tests.budgets import budget
from tests.controller.builders import NOW, a_pod, a_set, deleting, run, stored
from tests.manifests import message, workload


def a_budget(**spec):
    return stored(message(budget(**spec)))


def ready(count, owner):
    return [a_pod(f"web-{place}", owner, ready=0) for place in range(count)]


def counts(plan):
    status = plan.update_status[0].status
    return status.expected_pods, status.desired_healthy, status.current_healthy, status.disruptions_allowed


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"minAvailable": 2}, (6, 2, 4, 2)),
        ({"minAvailable": 5}, (6, 5, 4, 0)),
        ({"minAvailable": "30%"}, (7, 3, 4, 1)),
        ({"maxUnavailable": 3}, (7, 4, 4, 0)),
        ({"maxUnavailable": "50%"}, (7, 3, 4, 1)),
        ({"maxUnavailable": 9}, (7, 0, 4, 4)),
        ({}, (0, 0, 4, 0)),
        ({"minAvailable": 2, "selector": {}}, (7, 2, 5, 3)),
        ({"minAvailable": 2, "selector": None}, (0, 2, 0, 0)),
    ],
)
def test_the_status(spec, expected):
    owner = a_set(7)
    unhealthy = [a_pod("unready", owner), deleting(a_pod("going", owner, ready=0))]
    strangers = [a_pod("db", None, ready=0, app="db"), a_pod("far", None, ready=0, namespace="other")]
    others = [owner, *ready(4, owner), *unhealthy, *strangers]
    plan = run(reconciler, a_budget(**spec), *others)
    assert counts(plan) == expected
    condition = objects.condition(plan.update_status[0], "DisruptionAllowed")
    assert condition.reason == ("SufficientPods" if expected[3] else "InsufficientPods")
    assert run(reconciler, plan.update_status[0], *others, now=NOW + 5) == Plan()


def test_a_deployment_counts_once_and_without_a_drains_surge():
    deployment = stored(message(workload("Deployment", "web", replicas=3)))
    surge.begin(deployment, "abc", 1, int(NOW))
    old, new = stored(a_set(3), deployment), stored(a_set(1), deployment)
    pods = [*ready(3, old), a_pod("new", new, ready=0)]
    assert counts(run(reconciler, a_budget(maxUnavailable=0), deployment, old, new, *pods)) == (3, 3, 4, 1)


def test_nothing_is_allowed_while_an_owners_scale_is_unknown():
    plan = run(reconciler, a_budget(maxUnavailable=1), *ready(3, a_set(3)))
    condition = objects.condition(plan.update_status[0], "DisruptionAllowed")
    assert (counts(plan)[3], condition.status, condition.reason) == (0, "False", "SyncFailed")
    assert [reason for reason, _ in plan.warnings] == ["CalculateExpectedPodCountFailed"]


def test_a_granted_eviction_counts_until_its_pod_goes_or_it_expires():
    subject, pods = a_budget(minAvailable=1), ready(4, None)
    deleting(pods[1])
    pods[2].metadata.creation_timestamp.seconds = int(NOW) + 1
    for name in ("web-0", "web-1", "web-2", "gone"):
        subject.status.disrupted_pods[name].seconds = int(NOW)
    plan = run(reconciler, subject, *pods)
    assert (counts(plan)[2], plan.again_at) == (2, NOW + 120)
    assert [*plan.update_status[0].status.disrupted_pods] == ["web-0"]
    plan = run(reconciler, subject, *pods, now=NOW + 120)
    assert (counts(plan)[2], len(plan.update_status[0].status.disrupted_pods)) == (3, 0)


def test_only_changes_that_bear_on_a_budget_wake_it():
    subject, owner = a_budget(maxUnavailable=1), a_set(1)
    pod = a_pod("web", owner)
    state = State([subject, owner, pod])

    def wakes(before, change):
        after = objects.copy(before)
        change(after)
        routing = Manager([reconciler.RECONCILER], state).route([Change("MODIFIED", after, before)], state)
        return [uid for _, uid in routing.keys] == [subject.metadata.uid]

    assert wakes(pod, lambda it: objects.set_condition(it, "Ready", "True", NOW))
    assert wakes(pod, lambda it: it.metadata.labels.clear())
    assert wakes(pod, deleting)
    assert wakes(owner, lambda it: setattr(it.spec, "replicas", 2))
    assert not wakes(pod, lambda it: setattr(it.status, "message", "hello"))
    assert not wakes(a_pod("db", None, app="db"), deleting)
