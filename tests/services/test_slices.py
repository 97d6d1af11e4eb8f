"""The EndpointSlice controller, on a cluster in memory."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api, objects, services
from berth.watching import Change
from berth_apiserver import rules
from berth_controller.reconcilers.services import slices
from berth_controller.state import State
from tests.manifests import message, plain
from tests.services.builders import endpoint_slice, running, service

NAMED = [{"port": 80, "targetPort": "http"}]


class World:
    """It reconciles only what `affected` names, so a lost wake-up fails a test."""

    def __init__(self, *pods, **spec):
        self.state, self._due, self._uids = State(), set(), itertools.count()
        self.service = self._created(message(service(**spec)))
        self.put(self.service, *pods)

    def put(self, *changed, gone=()):
        """Returns how many writes the controller made."""
        for obj in changed:
            self._store("MODIFIED" if obj.metadata.uid in self.state.by_uid else "ADDED", obj)
        for obj in gone:
            self._store("DELETED", obj)
        writes = 0
        while self._due:
            plan = slices.reconcile(self.state.by_uid[self._due.pop()], self.state, 0)
            for obj in plan.update:
                rules.prepare_update(obj, self.state.by_uid[obj.metadata.uid], list)
                self._store("MODIFIED", obj)
            for obj in plan.create:
                self._store("ADDED", self._created(obj))
            for each in plan.delete:
                self._store("DELETED", self.state.by_uid[each.uid])
            writes += len(plan.update) + len(plan.create) + len(plan.delete)
            assert writes < 100, "it never comes to rest"
        return writes

    @property
    def slices(self):
        return [*self.state.everywhere(api.EndpointSlice)]

    def endpoints(self):
        return {each.target_ref.name: each for found in self.slices for each in found.endpoints}

    def ports(self):
        return sorted(
            (e.target_ref.name, *(p.port for p in s.ports)) for s in self.slices for e in s.endpoints
        )

    def _created(self, obj):
        obj.metadata.uid = f"uid-{next(self._uids)}"
        obj.metadata.name = obj.metadata.name or obj.metadata.generate_name + obj.metadata.uid
        rules.prepare_create(obj, list)
        return obj

    def _store(self, type, obj):
        change = Change(type, obj, self.state.by_uid.get(obj.metadata.uid))
        self.state.apply(change)
        self._due.update(slices.affected(change, self.state))


@pytest.mark.parametrize(
    ("ready", "deleting", "publish", "expected"),
    [
        (True, False, False, (True, True, False)),
        (False, False, False, (False, False, False)),
        (True, True, False, (False, True, True)),
        (False, True, False, (False, False, True)),
        (False, False, True, (True, False, False)),
        (True, True, True, (True, True, True)),
    ],
)
def test_conditions_follow_the_pod(ready, deleting, publish, expected):
    world, pod = World(running("a"), publishNotReadyAddresses=publish), running("a", ready=ready)
    if deleting:
        pod.metadata.deletion_timestamp.seconds = 1
    world.put(pod)
    conditions = world.endpoints()["a"].conditions
    assert (conditions.ready, conditions.serving, conditions.terminating) == expected


def test_only_selected_pods_with_something_behind_their_address_are_listed():
    finished, other = running("finished"), running("other")
    world = World(finished, other, publishNotReadyAddresses=True)
    finished, other = objects.copy(finished), objects.copy(other)
    finished.status.phase, other.metadata.labels["app"] = "Succeeded", "db"
    world.put(
        finished,
        other,
        running("no-address", ""),
        running("simulated", "127.0.0.1", container="simulated://1"),
        running("perhaps-simulated", "127.0.0.1", container=""),
        running("host-network", "127.0.0.1"),
        running("process", "127.0.0.1", container="", runtimeClassName="process"),
    )
    assert world.endpoints().keys() == {"host-network", "process"}


@pytest.mark.parametrize("target", ["http", 8080])
def test_a_free_port_is_followed_by_name_and_by_number(target):
    pod = running("a", "127.0.0.1", runtimeClassName="process")
    pod.metadata.annotations[services.FREE_PORTS] = "http"
    world = World(pod, ports=[{"port": 80, "targetPort": target}])
    assert world.ports() == [("a",)]
    pod = objects.copy(pod)
    pod.status.free_ports.add(name="http", port=61001)
    assert world.put(pod) == 1 and world.ports() == [("a", 61001)]


def test_a_change_to_one_pod_of_many_is_one_write():
    pods = [running(f"p{n}") for n in range(250)]
    world = World(*pods)
    assert sorted(len(each.endpoints) for each in world.slices) == [50, 100, 100]
    assert world.put(running("p7", ready=False)) == 1
    assert world.put(running("new")) == 1
    assert world.put(running("heir"), gone=[pods[0]]) == 1
    assert world.put(running("heir", container="containerd://2")) == 0
    assert len(world.slices) == 3


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(1, 120), st.integers(0, 3)), max_size=4))
def test_every_pod_is_listed_once_with_its_own_port(steps):
    world, pods = World(ports=NAMED), {}
    for start, count, port in steps:
        span = [f"p{n}" for n in range(start, start + count)]
        if port:
            new = {name: running(name, port=port) for name in span if name not in pods}
            pods |= new
            world.put(*new.values())
        else:
            world.put(gone=[pods.pop(name) for name in span if name in pods])
        wanted = sorted((name, pod.spec.containers[0].ports[0].container_port) for name, pod in pods.items())
        assert world.ports() == wanted
        sizes = [len(each.endpoints) for each in world.slices]
        assert max(sizes) <= 100 and (min(sizes) or sizes == [0])


def test_slices_are_owned_labelled_zoned_and_restored():
    world = World(running("a", hostname="a", subdomain="web"), clusterIP="None")
    node = message(plain("Node", "node-1"))
    node.metadata.labels["topology.kubernetes.io/zone"] = "east"
    world.put(node)
    world.put(gone=world.slices)
    (only,) = world.slices
    assert objects.controller_of(only).uid == world.service.metadata.uid
    assert only.metadata.labels[services.SERVICE_NAME] == "web"
    assert "service.kubernetes.io/headless" in only.metadata.labels
    assert (only.endpoints[0].zone, only.endpoints[0].hostname) == ("east", "a")


def test_without_a_selector_only_the_users_own_slices_remain():
    world, own = World(running("a")), message(endpoint_slice("web", 5432))
    own.metadata.uid = "own"
    assert world.put(own) == 0
    bare = objects.copy(world.service)
    bare.spec.selector.clear()
    world.put(bare)
    assert world.slices == [own]
