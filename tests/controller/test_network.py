"""Nodes' pod ranges, and the pods that NetworkPolicies name."""

import pytest

from berth import api
from berth.conventions import network_policies, pod_network
from berth_agent.node import nodes
from berth_controller.reconcilers.nodes import pod_ranges
from berth_controller.reconcilers.services import address_groups
from tests.agent.network.builders import policy, running
from tests.controller.harness import Harness
from tests.manifests import message, plain


def add_node(cluster, name, runtime="process", pod_cidr=""):
    node = nodes.describe(name, "192.0.2.1", {}, {}, [runtime])
    node.metadata.annotations[pod_network.ROLE], node.spec.pod_cidr = pod_network.HOST, pod_cidr
    cluster.store.create(node)
    cluster.now += 1


def test_each_real_node_gets_a_range_of_its_own_while_there_are_any():
    cluster = Harness([pod_ranges.reconciler(pod_network.Settings("10.244.0.0/22"))])
    add_node(cluster, "chosen", pod_cidr="10.244.0.0/23")
    add_node(cluster, "copy", pod_cidr="10.244.1.0/24")
    add_node(cluster, "simulated", "simulated")
    for name in "abc":
        add_node(cluster, name)

    def published():
        return {each.metadata.name: each.pod_cidr for each in cluster.settle().all(api.NodeNetwork)}

    assert published() == {"chosen": "10.244.0.0/23", "a": "10.244.2.0/24", "b": "10.244.3.0/24"}
    warned = {(each.involved_object.name, each.reason) for each in cluster.all(api.Event)}
    assert warned == {("copy", "CIDRConflict"), ("c", "CIDRNotAvailable")}
    cluster.delete(cluster.store.get(api.Node, "", "a"))
    assert published() == {"chosen": "10.244.0.0/23", "c": "10.244.2.0/24", "b": "10.244.3.0/24"}


def members(cluster):
    return sorted(
        each for group in cluster.settle().all(api.AddressGroup) for each in group.members.split(",")
    )


@pytest.fixture
def cluster():
    cluster = Harness([address_groups.RECONCILER])
    cluster.store.create(message(plain("Namespace", "ops")))
    far = running("far", "10.2.0.1", port=9000, namespace="ops")
    for each in running("near", "10.1.0.1"), running("on-host", "127.0.0.1"), far:
        cluster.store.put(each)
    return cluster


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"to": [{"podSelector": {}}]}, ["10.1.0.1"]),
        ({"to": [{"podSelector": {"matchLabels": {"app": "db"}}}]}, []),
        ({"to": [{"namespaceSelector": {}}]}, ["10.1.0.1", "10.2.0.1", network_policies.NODE_DNS]),
        ({"ports": [{"port": "http"}]}, ["10.1.0.1:8080", "10.2.0.1:9000"]),
        ({"ports": [{"port": "http", "protocol": "UDP"}]}, []),
        ({"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}, []),
    ],
)
def test_the_pods_that_a_peer_selects(cluster, rule, expected):
    cluster.store.create(message(policy("p", egress=[rule])))
    assert members(cluster) == expected


def test_a_group_follows_labels_and_lets_go_of_a_pod_that_has_ended(cluster):
    peer = {
        "namespaceSelector": {"matchLabels": {"team": "ops"}},
        "podSelector": {"matchLabels": {"app": "web"}},
    }
    cluster.store.create(message(policy("p", ingress=[{"from": [peer]}])))
    assert members(cluster) == []
    cluster.edit(
        cluster.store.get(api.Namespace, "", "ops"), lambda it: it.metadata.labels.update(team="ops")
    )
    assert members(cluster) == ["10.2.0.1"]
    for change, expected in [
        (lambda it: it.metadata.labels.update(app="other"), []),
        (lambda it: it.metadata.labels.update(app="web"), ["10.2.0.1"]),
        (lambda it: setattr(it.status, "phase", "Succeeded"), []),
    ]:
        cluster.force(cluster.store.get(api.Pod, "ops", "far"), change)
        assert members(cluster) == expected
