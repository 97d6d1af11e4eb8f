"""The EndpointSlice controller, in the simulator."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api
from berth.conventions import services
from berth.machinery import objects
from berth_controller.reconcilers.services import slices
from tests.agent.network.builders import endpoint_slice, running, service
from tests.controller.harness import Harness
from tests.manifests import message, plain

NAMED = [{"port": 80, "targetPort": "http"}]


class OneService(Harness):
    def __init__(self, *pods, **spec):
        super().__init__([slices.RECONCILER])
        self.service = self.store.create(message(service(**spec)))
        self.put(*pods)

    def put(self, *changed, gone=()):
        """Returns how many writes the controller made."""
        for obj in changed:
            self.store.put(obj)
        for obj in gone:
            self.store.remove(obj)
        writes = []
        self.check = lambda: writes.append(None)
        self.settle()
        return len(writes)

    @property
    def slices(self):
        return self.all(api.EndpointSlice)

    def endpoints(self):
        return {each.target_ref.name: each for found in self.slices for each in found.endpoints}

    def ports(self):
        return sorted(
            (e.target_ref.name, *(p.port for p in s.ports)) for s in self.slices for e in s.endpoints
        )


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
    cluster, pod = OneService(running("a"), publishNotReadyAddresses=publish), running("a", ready=ready)
    if deleting:
        pod.metadata.deletion_timestamp.seconds = 1
    cluster.put(pod)
    conditions = cluster.endpoints()["a"].conditions
    assert (conditions.ready, conditions.serving, conditions.terminating) == expected


def test_only_selected_pods_with_something_behind_their_address_are_listed():
    finished, other = running("finished"), running("other")
    cluster = OneService(finished, other, publishNotReadyAddresses=True)
    finished, other = objects.copy(finished), objects.copy(other)
    finished.status.phase, other.metadata.labels["app"] = "Succeeded", "db"
    cluster.put(
        finished,
        other,
        running("no-address", ""),
        running("simulated", "127.0.0.1", container="simulated://1"),
        running("perhaps-simulated", "127.0.0.1", container=""),
        running("host-network", "127.0.0.1"),
        running("process", "127.0.0.1", container="", runtimeClassName="process"),
    )
    assert cluster.endpoints().keys() == {"host-network", "process"}


@pytest.mark.parametrize("target", ["http", 8080])
def test_a_free_port_is_followed_by_name_and_by_number(target):
    pod = running("a", "127.0.0.1", runtimeClassName="process")
    pod.metadata.annotations[services.FREE_PORTS] = "http"
    cluster = OneService(pod, ports=[{"port": 80, "targetPort": target}])
    assert cluster.ports() == [("a",)]
    pod = objects.copy(pod)
    pod.status.free_ports.add(name="http", port=61001)
    assert cluster.put(pod) == 1 and cluster.ports() == [("a", 61001)]


def test_a_change_to_one_pod_of_many_is_one_write():
    pods = [running(f"p{n}") for n in range(250)]
    cluster = OneService(*pods)
    assert sorted(len(each.endpoints) for each in cluster.slices) == [50, 100, 100]
    assert cluster.put(running("p7", ready=False)) == 1
    assert cluster.put(running("new")) == 1
    assert cluster.put(running("heir"), gone=[pods[0]]) == 1
    assert cluster.put(running("heir", container="containerd://2")) == 0
    assert len(cluster.slices) == 3


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(1, 120), st.integers(0, 3)), max_size=4))
def test_every_pod_is_listed_once_with_its_own_port(steps):
    cluster, pods = OneService(ports=NAMED), {}
    for start, count, port in steps:
        span = [f"p{n}" for n in range(start, start + count)]
        if port:
            new = {name: running(name, port=port) for name in span if name not in pods}
            pods |= new
            cluster.put(*new.values())
        else:
            cluster.put(gone=[pods.pop(name) for name in span if name in pods])
        wanted = sorted((name, pod.spec.containers[0].ports[0].container_port) for name, pod in pods.items())
        assert cluster.ports() == wanted
        sizes = [len(each.endpoints) for each in cluster.slices]
        assert max(sizes) <= 100 and (min(sizes) or sizes == [0])


def test_slices_are_owned_labelled_zoned_and_restored():
    cluster = OneService(running("a", hostname="a", subdomain="web"), clusterIP="None")
    node = message(plain("Node", "node-1"))
    node.metadata.labels["topology.kubernetes.io/zone"] = "east"
    cluster.put(node)
    cluster.put(gone=cluster.slices)
    (only,) = cluster.slices
    assert objects.controller_of(only).uid == cluster.service.metadata.uid
    assert only.metadata.labels[services.SERVICE_NAME] == "web"
    assert "service.kubernetes.io/headless" in only.metadata.labels
    assert (only.endpoints[0].zone, only.endpoints[0].hostname) == ("east", "a")


def test_without_a_selector_only_the_users_own_slices_remain():
    cluster, own = OneService(running("a")), message(endpoint_slice("web", 5432))
    own.metadata.uid = "own"
    assert cluster.put(own) == 0
    bare = objects.copy(cluster.service)
    bare.spec.selector.clear()
    cluster.put(bare)
    assert cluster.slices == [own]
