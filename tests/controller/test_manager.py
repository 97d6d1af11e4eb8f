"""Two controller replicas against the real API server."""

import asyncio
import itertools

import pytest

from berth import api
from berth.client.clients import AsyncClient
from berth.component import election
from berth.machinery import objects
from berth_controller.loop import WorkLoop
from berth_controller.plan import Plan, Reconciler
from tests.manifests import names, plain, pod, workload
from tests.support import eventually, eventually_async


@pytest.fixture(scope="module", autouse=True)
def controllers(plane):
    for name in ("controller-1", "controller-2"):
        plane.start(
            name, "-m", "berth_controller", "--connection", str(plane.connection_file), "--name", name
        )


def pods(client, namespace, count):
    eventually(lambda: len(client.list("pods", namespace)) == count)
    return client.list("pods", namespace)


def test_a_deployments_pods_come_scale_and_go_with_it(client, namespace):
    client.apply([workload("Deployment", "web", namespace, replicas=3)])
    victim = pods(client, namespace, 3)[0].metadata.name
    client.delete("pod", victim, namespace)
    assert victim not in names(pods(client, namespace, 3))
    client.apply([workload("Deployment", "web", namespace, replicas=1)])
    eventually(lambda: client.get("deploy", "web", namespace).status.replicas == 1)
    assert len(client.list("rs", namespace)) == 1
    client.delete("deploy", "web", namespace)
    eventually(lambda: not client.list("rs", namespace) and not client.list("pods", namespace))


def test_a_set_adopts_a_matching_pod(client, namespace):
    client.apply(
        [pod("early", namespace, {"app": "web"}), workload("ReplicaSet", "web", namespace, replicas=2)]
    )
    assert [objects.controller_of(each).name for each in pods(client, namespace, 2)] == ["web", "web"]
    assert "early" in names(client.list("pods", namespace))


def test_a_leader_killed_while_scaling_up_causes_no_extra_pod(plane, client, namespace):
    (result,) = client.apply([workload("ReplicaSet", "web", namespace, replicas=3000)])
    changes = client.watch("pods", namespace, version=result.version, timeout=60)
    next(changes)
    leader = client.get("lease", "controller", "kube-system").spec.holder_identity
    plane.kill(leader)
    assert {change.type for change in itertools.islice(changes, 2999)} == {"ADDED"}
    eventually(lambda: client.get("rs", "web", namespace).status.replicas == 3000)
    client.apply([pod("marker", namespace)])
    assert next(changes).object.metadata.name == "marker"
    plane.restart(leader)
    client.delete("ns", namespace)


def test_a_refused_create_is_reported_and_tried_again(client, namespace):
    client.apply([workload("Deployment", "web", namespace, priorityClassName=namespace)])

    def failure():
        return objects.condition(client.get("deploy", "web", namespace), "ReplicaFailure")

    assert namespace in eventually(failure).message
    (event, *_) = eventually(lambda: client.list("events", namespace, field_selector="reason=FailedCreate"))
    assert namespace in event.message
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    client.apply([kind | {"metadata": {"name": namespace}, "value": 5}])
    assert pods(client, namespace, 1)[0].spec.priority == 5
    eventually(lambda: not failure())


def test_a_deleted_namespace_takes_its_contents_along(client, namespace):
    client.apply([workload("Deployment", "web", namespace, replicas=2), plain("Secret", "s", namespace)])
    pods(client, namespace, 2)
    eventually(lambda: names(client.list("sa", namespace)) == ["default"])
    client.delete("ns", namespace)
    eventually(lambda: namespace not in names(client.list("ns")))
    assert not any(
        client.list(kind, namespace) for kind in ("pods", "deploy", "rs", "secrets", "sa", "events")
    )


async def test_an_object_that_breaks_one_reconciler_stops_no_other(plane, client, namespace, caplog):
    def secrets(change, state):
        if isinstance(change.object, api.Secret) and change.object.metadata.namespace == namespace:
            yield change.object.metadata.uid

    def choke(change, state):
        return [1 / 0 for _ in secrets(change, state)]

    def note(secret, state, now):
        seen.add(secret.metadata.name)
        return Plan()

    seen = set()
    async with AsyncClient(plane.connection) as own, asyncio.TaskGroup() as tasks:
        manager = WorkLoop(own, [Reconciler("odd", choke, note), Reconciler("sound", secrets, note)])
        campaign = election.campaign(plane.connection, namespace, "only", manager.lead)
        running = [*map(tasks.create_task, (manager.informer.run(), campaign))]
        for name in ("first", "second"):
            client.apply([plain("Secret", name, namespace)])
            await eventually_async(lambda name=name: name in seen)
        for task in running:
            task.cancel()
    assert f"odd on {namespace}/second: Reconciling raised ZeroDivisionError" in caplog.text
