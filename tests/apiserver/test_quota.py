"""Quotas, LimitRanges and the cap on a namespace, on two real API servers."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from berth import Client, api
from berth.errors import Forbidden
from berth_apiserver.rules.quota_usage import BYTES, OBJECTS
from berth_apiserver.store import layout
from berth_apiserver.store.etcd import Etcd
from tests.apiserver.access import people
from tests.manifests import message
from tests.support import ControlPlane, eventually


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2) as plane:
        yield plane


@pytest.fixture(scope="module")
def servers(plane):
    first, second = map(Client, plane.connection.to_each_server())
    with first, second:
        yield first, second


def manifest(kind, name, namespace, **body):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **body}


def quota(namespace, hard):
    return manifest("ResourceQuota", "team", namespace, spec={"hard": hard})


def pod(name, namespace, resources=None):
    resources = {"requests": {"cpu": "100m"}} if resources is None else resources
    container = {"name": "app", "image": "app", "resources": resources}
    return manifest("Pod", name, namespace, spec={"containers": [container]})


def create(client, manifests):
    return client.create_many([*map(message, manifests)])


def used(client, namespace):
    return {name: each.string for name, each in client.get("quota", "team", namespace).status.used.items()}


def transactions(results):
    return len({each.version // 10_000 for each in results if not each.error})


def test_a_quota_holds_exactly_through_two_servers_from_the_moment_that_it_is_set(servers, client, namespace):
    numbers = itertools.count()

    def flood(index):
        """One pod a call or several, until one is refused."""
        while True:
            batch = [pod(f"p-{next(numbers)}", namespace) for _ in range(1 if index < 6 else 7)]
            if error := create(servers[index % 2], batch)[-1].error:
                return error

    # Created, raised, and lowered at once after being raised.
    for limits in ([3], [8], [100, 11]):
        for cpus in limits:
            servers[0].apply([quota(namespace, {"requests.cpu": cpus})])
        with ThreadPoolExecutor(8) as pool:
            errors = [*pool.map(flood, range(8))]
        assert len(client.list("pods", namespace)) == cpus * 10
        assert all(isinstance(each, Forbidden) and "exceeded quota: team" in str(each) for each in errors)
    eventually(lambda: used(client, namespace) == {"requests.cpu": "11"})


def test_nothing_is_created_after_the_commit_that_lowers_a_quota(servers, client, namespace):
    def flood(index):
        results = []
        while not (results and results[-1].error):
            results += create(servers[index % 2], [pod(f"p-{index}-{len(results)}", namespace)])
        return max(each.version for each in results if not each.error)

    with ThreadPoolExecutor(4) as pool:
        last = pool.map(flood, range(4))
        eventually(lambda: len({each.metadata.name[2] for each in client.list("pods", namespace)}) == 4)
        (lowered,) = create(client, [quota(namespace, {"pods": 0})])
        assert max(last) < lowered.version


def test_a_large_batch_gets_its_turn_and_shares_transactions(servers, client, namespace):
    client.apply([quota(namespace, {"pods": 100_000})])
    done, numbers = [], itertools.count()

    def trickle(_):
        results = []
        while not done:
            results += create(servers[0], [pod(f"one-{next(numbers)}", namespace)])
        return results

    with ThreadPoolExecutor(8) as pool:
        singles = pool.map(trickle, range(8))
        try:
            eventually(lambda: next(numbers) > 50)
            batch = create(servers[1], [pod(f"many-{n}", namespace) for n in range(400)])
        finally:
            done.append(True)
        singles = [*itertools.chain(*singles)]
    assert not any(each.error for each in batch + singles)
    assert transactions(batch) == 1 and transactions(singles) < len(singles)


def test_dry_runs_and_applies_see_the_quota_and_ranges_that_come_with_them(client, namespace):
    ranges = manifest(
        "LimitRange", "sizes", namespace, spec={"limits": [{"type": "Container", "default": {"cpu": 1}}]}
    )
    files = [ranges, quota(namespace, {"cpu": 2}), *(pod(name, namespace, {}) for name in "abc")]
    refused = [bool(each.error) for each in client.apply(files, dry_run=True, check=False)]
    assert refused == [False] * 4 + [True]
    with pytest.raises(Forbidden, match="requested: cpu=1, used: cpu=2, limited: cpu=2"):
        client.apply(files)
    assert not client.list("limits", namespace)
    client.apply(files[:4])
    assert client.apply(files[4:], dry_run=True, check=False)[0].error
    # The pods' defaults are not taken for a change.
    client.apply([ranges, quota(namespace, {"cpu": 3}), *files[2:]])
    assert len(client.list("pods", namespace)) == 3


def test_pods_that_end_or_go_free_their_share_and_a_restart_counts_anew(plane, servers, client, namespace):
    client.apply([quota(namespace, {"pods": 2, "count/pods": 9}), pod("a", namespace), pod("b", namespace)])
    plane.restart("apiserver-2")
    assert isinstance(create(servers[1], [pod("c", namespace)])[0].error, Forbidden)
    ended = client.get("pod", "a", namespace)
    ended.status.phase = "Succeeded"
    servers[0].update_status(ended)
    servers[1].create(message(pod("c", namespace)))
    servers[1].delete("pod", "b", namespace)
    eventually(lambda: used(client, namespace) == {"pods": "1", "count/pods": "2"})


def test_a_pod_whose_node_never_answers_leaves_the_status_in_time(client, namespace):
    stuck = pod("a", namespace)
    stuck["spec"] |= {"nodeName": "lost", "terminationGracePeriodSeconds": 0}
    stuck["metadata"]["finalizers"] = ["example.com/keep"]
    client.apply([quota(namespace, {"pods": 1, "count/pods": 9}), stuck])
    client.delete("pod", "a", namespace)
    eventually(lambda: used(client, namespace) == {"pods": "0", "count/pods": "1"})


def test_a_deleted_namespace_leaves_no_guard(plane, client, namespace):
    async def guard():
        etcd = Etcd(plane.etcd_connection)
        try:
            return await etcd.get(layout.guard_key(namespace))
        finally:
            await etcd.aclose()

    client.apply([quota(namespace, {"pods": 1}), pod("a", namespace)])
    assert asyncio.run(guard())
    for kind, name in (("pod", "a"), ("quota", "team")):
        client.delete(kind, name, namespace)
    client.delete("namespace", namespace)
    last = client.get("namespace", namespace)
    del last.spec.finalizers[:]
    watch = client.watch("namespaces", field_selector=f"metadata.name={namespace}")
    next(watch)
    version = client.update(last).metadata.resource_version
    assert next(watch).object.metadata.resource_version == version
    assert asyncio.run(guard()) is None


@pytest.mark.parametrize("role", ["edit", "admin"])
def test_a_team_can_read_its_limits_but_not_change_them(plane, client, namespace, role):
    client.apply([quota(namespace, {"pods": 1})])
    people.grant(client, role, role, namespace)
    with Client(people.connection(plane, client, role)) as user:
        (found,) = user.list("quota", namespace)
        assert user.list("limits", namespace) == []
        for write in (user.update, user.update_status, lambda _: user.delete("quota", "team", namespace)):
            with pytest.raises(Forbidden):
                write(found)
        assert isinstance(create(user, [manifest("LimitRange", "mine", namespace)])[0].error, Forbidden)


def test_a_full_namespace_takes_nothing_new_but_goes_on_working(client, namespace):
    def config(name, size):
        return manifest("ConfigMap", name, namespace, data={"key": "x" * size})

    client.apply([quota(namespace, {BYTES: "100Ki"}), pod("a", namespace)])
    results = create(client, [config(f"c-{n}", 30_000) for n in range(5)])
    assert [bool(each.error) for each in results] == [False] * 3 + [True] * 2
    assert "is full: it stores" in str(results[-1].error) and BYTES in str(results[-1].error)
    with pytest.raises(Forbidden, match="is full"):
        client.update(message(config("c-0", 60_000)))

    client.apply([quota(namespace, {BYTES: "70Ki"})])
    running = client.get("pod", "a", namespace)
    running.metadata.labels["small"] = "change"
    client.update(running)
    assert not client.bind_many([api.PodBinding(namespace=namespace, name="a", node="node-1")])[0].error
    running = client.get("pod", "a", namespace)
    running.status.message = "x" * 5000
    client.update_status(running)
    client.update(message(config("c-0", 20_000)))
    client.delete("configmap", "c-1", namespace)

    # Events have half as much again, for themselves.
    about = {"involvedObject": {"kind": "Pod", "namespace": namespace, "name": "a"}, "message": "x" * 1000}
    results = create(client, [manifest("Event", f"e-{n}", namespace, **about) for n in range(40)])
    assert 25 < sum(not each.error for each in results) < 35 and "full of Events" in str(results[-1].error)

    client.apply([quota(namespace, {OBJECTS: 4})])
    assert [bool(each.error) for each in create(client, [config("d", 1), config("e", 1)])] == [False, True]
    eventually(lambda: used(client, namespace) == {OBJECTS: "4"})
