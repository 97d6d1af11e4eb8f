"""Programs in pods that have nothing but their ServiceAccount."""

import os
import sys

import pytest

from berth import Client
from tests.agent.nodes import Node
from tests.apiserver.gateway.test_custom_resources import definition
from tests.support import eventually, require

OPERATOR = """
import kopf

@kopf.on.create("gadgets")
@kopf.on.update("gadgets", field="spec")
def reconcile(spec, namespace, name, patch, **_):
    import kubernetes
    kubernetes.config.load_incluster_config()
    child = {"metadata": {"name": f"{name}-{spec['replicas']}"}}
    kopf.adopt(child)
    kubernetes.client.CoreV1Api().create_namespaced_config_map(namespace, child)
    patch.status["replicas"] = spec["replicas"]

@kopf.on.delete("gadgets")
def finalize(**_):
    print("finalized", flush=True)

kopf.run(namespaces=[open("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read()], standalone=True)
"""
CANDIDATE = """
import os, time
from kubernetes import config
from kubernetes.leaderelection import electionconfig, leaderelection
from kubernetes.leaderelection.resourcelock.leaselock import LeaseLock

config.load_incluster_config()
namespace = open("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read()
lock = LeaseLock("demo", namespace, os.environ["HOSTNAME"])
settings = electionconfig.Config(lock, 4, 3, 1, lambda: print("leading", flush=True), lambda: os._exit(1))
leaderelection.LeaderElection(settings).run()
"""


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


@pytest.fixture
def run(cluster, client, kubectl, tmp_path):
    """Starts a Python program as the ServiceAccount `robot`."""
    require("bwrap")
    kubectl("create serviceaccount robot")
    # As our own user, who can reach our Python.
    spec = {"serviceAccountName": "robot", "securityContext": {"runAsUser": os.geteuid()}}
    with Node(cluster.plane, client, tmp_path / "node") as node:
        yield lambda script: node.run(
            {"name": "main", "command": [sys.executable, "-c", script]}, namespace=kubectl.namespace, **spec
        )


def test_a_kopf_operator_reconciles_a_custom_resource(kubectl, run):
    kubectl("create -f -", definition("Gadget"))
    kubectl("create role robot --verb=* --resource=gadgets,gadgets/status,configmaps,events")
    kubectl(f"create rolebinding robot --role=robot --serviceaccount={kubectl.namespace}:robot")
    kubectl("create clusterrole kopf --verb=list,watch --resource=customresourcedefinitions,namespaces")
    kubectl(f"create clusterrolebinding kopf --clusterrole=kopf --serviceaccount={kubectl.namespace}:robot")
    operator = run(OPERATOR)
    kubectl(
        "create -f -",
        {"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "g"}, "spec": {}},
    )
    kubectl("wait gadget/g --for=jsonpath={.status.replicas}=1 --timeout=55s")
    kubectl("scale gadget/g --replicas=2")
    kubectl("wait gadget/g --for=jsonpath={.status.replicas}=2")
    assert kubectl("get cm g-1 g-2 -o name").split() == ["configmap/g-1", "configmap/g-2"]

    kubectl("delete gadget g")
    assert "finalized" in kubectl(f"logs {operator}")
    eventually(lambda: kubectl("get cm -o name") == "configmap/kube-root-ca.crt")


def test_two_pods_elect_a_leader_through_a_lease(kubectl, run):
    kubectl("create role robot --verb=get,create,update --resource=leases")
    kubectl(f"create rolebinding robot --role=robot --serviceaccount={kubectl.namespace}:robot")
    pods = {run(CANDIDATE), run(CANDIDATE)}

    def holder():
        return kubectl("get lease demo --ignore-not-found -o jsonpath={.spec.holderIdentity}")

    first = eventually(holder, timeout=55)
    (second,) = pods - {first}
    eventually(lambda: "leading" in kubectl(f"logs {first}"))
    assert "leading" not in kubectl(f"logs {second}")
    kubectl(f"delete pod {first} --now")
    eventually(lambda: "leading" in kubectl(f"logs {second}"))
    assert holder() == second
