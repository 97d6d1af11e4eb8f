"""Drains, evictions and deletions on a whole cluster."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from berth import Client, DisruptionRefused
from berth.machinery import objects
from berth_cli.maintenance import surging
from berth_controller import surge
from tests.budgets import budget
from tests.manifests import names, pod, workload
from tests.support import eventually

HOSTNAME = "kubernetes.io/hostname"
_ON_NODE_1 = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["node-1"]}]}
PREFER_NODE_1 = {
    "nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": _ON_NODE_1}]
    }
}


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client
        for node in client.list("nodes"):
            node.spec.unschedulable, node.metadata.resource_version = False, ""
            client.update(node)


@pytest.fixture
def deploy(client, namespace):
    """Starts a Deployment on node-1, and returns its pods once they are ready."""

    def deploy(replicas, **spec):
        spec = {"affinity": PREFER_NODE_1, "terminationGracePeriodSeconds": 1, **spec}
        client.apply([workload("Deployment", "web", namespace, replicas, **spec)])
        eventually(lambda: client.get("deploy", "web", namespace).status.ready_replicas == replicas)
        return client.list("pods", namespace)

    yield deploy
    client.delete("ns", namespace)
    eventually(lambda: not client.list("pods", namespace))


def serves(pod):
    return objects.ready_since(pod) is not None and not objects.is_deleting(pod)


def fewest_serving(client, namespace, before):
    """The lowest count of ready pods at any event since that listing."""
    serving = set(names(filter(serves, before)))
    fewest = len(serving)
    client.apply([pod("marker", namespace, schedulerName="nobody")])
    for change in client.watch("pods", namespace, version=before.version, timeout=20):
        name = change.object.metadata.name
        if name == "marker":
            return fewest
        (serving.add if change.type != "DELETED" and serves(change.object) else serving.discard)(name)
        fewest = min(fewest, len(serving))
    raise AssertionError("the watch never got to the marker")


def size(client, namespace):
    deployment = client.get("deploy", "web", namespace)
    return deployment.spec.replicas, surge.of(deployment)


def test_a_drain_goes_no_faster_than_the_budget(cluster, client, namespace, deploy):
    before = deploy(3, nodeSelector={"kubernetes.io/os": "linux"})
    assert sum(each.spec.node_name == "node-1" for each in before) >= 2
    client.apply([budget("web", namespace, minAvailable=3)])

    def is_held_by_the_budget():
        stuck = cluster.berth("drain", "node-1", "--timeout=1s", check=False)
        assert (stuck.returncode, "timed out" in stuck.stderr) == (1, True)
        return "needs 3 healthy pods and has 3" in stuck.stderr

    # On a busy machine, the second may be over before the first eviction is tried.
    eventually(is_held_by_the_budget)
    assert client.list("pods", namespace) == before

    client.apply([budget("web", namespace, maxUnavailable=1)])
    done = cluster.berth("drain", "node-1")
    assert done.stdout.startswith("node/node-1 already cordoned\nevery pod would fit on another node\n")
    assert done.stdout.endswith("node/node-1 drained\n")
    assert not client.list("pods", field_selector="spec.nodeName=node-1")
    assert fewest_serving(client, namespace, before) == 2


def test_a_deployment_that_recreates_its_pods_is_not_surged(client, namespace, deploy):
    pods = deploy(1)
    assert surging.deployments_of(client, pods)
    recreating = workload("Deployment", "web", namespace)
    recreating["spec"] |= {"strategy": {"type": "Recreate", "rollingUpdate": None}, "paused": True}
    client.apply([recreating])
    assert not surging.deployments_of(client, pods)


def test_a_surge_keeps_a_single_replica_ready_throughout(cluster, client, namespace, deploy):
    before = deploy(1)
    client.apply([budget("web", namespace, maxUnavailable=0)])
    assert "surged from 1 to 2" in cluster.berth("drain", "node-1", "--surge", "--timeout=60s").stdout
    assert size(client, namespace) == (1, None)
    [after] = eventually(lambda: len(pods := client.list("pods", namespace)) == 1 and pods)
    assert after.spec.node_name != before[0].spec.node_name == "node-1"
    assert len(client.list("rs", namespace)) == 1
    assert fewest_serving(client, namespace, before) == 1


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_surge_that_finds_no_room_is_undone_however_it_ends(cluster, client, namespace, deploy, ending):
    before = deploy(1, nodeSelector={HOSTNAME: "node-1"})
    with cluster.popen("drain", "node-1", "--surge", f"--timeout={60 if ending else 2}s") as drain:
        if ending:
            eventually(lambda: len(client.list("pods", namespace)) == 2)
            drain.send_signal(ending)
        _, errors = drain.communicate(timeout=60)
    assert drain.returncode != 0
    assert f"{before[0].metadata.name} would have nowhere to go: 0/3 nodes are available" in errors
    assert "Traceback" not in errors
    if ending is signal.SIGKILL:
        # Bring the end of the dead drain's hold forward.
        deployment = client.get("deploy", "web", namespace)
        surge.begin(deployment, surge.of(deployment).holder, 1, until=1)
        deployment.metadata.resource_version = ""
        client.update(deployment)
        eventually(lambda: size(client, namespace)[0] == 1)
    assert size(client, namespace) == (1, None)
    eventually(lambda: names(client.list("pods", namespace)) == names(before))
    assert fewest_serving(client, namespace, before) == 1


def test_concurrent_evictions_never_exceed_a_budget(cluster, client, namespace, deploy):
    before = deploy(8)
    client.apply([budget("web", namespace, minAvailable="75%")])

    def evict(victim):
        def attempt():
            with contextlib.suppress(DisruptionRefused):
                return client.evict(victim.metadata.name, namespace, uid=victim.metadata.uid)

        eventually(attempt, timeout=60)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(evict, before))
    assert fewest_serving(client, namespace, before) == 6


def test_refusals_dry_runs_and_taints(cluster, client, namespace, deploy):
    client.apply(
        [pod("bare", namespace, {"app": "bare"}, nodeName="node-2", terminationGracePeriodSeconds=1)]
    )
    rehearsal = cluster.berth("drain", "-l", f"{HOSTNAME}=node-2", "--force", "--dry-run=server").stdout
    assert f"evicting pod {namespace}/bare (server dry run)" in rehearsal
    assert not client.get("node", "node-2").spec.unschedulable
    assert "declare no controller (use --force" in cluster.berth("drain", "node-2", check=False).stderr
    cluster.berth("drain", "node/node-2", "--pod-selector=app!=bare", "--delete-local-data")
    assert not objects.is_deleting(client.get("pod", "bare", namespace))
    assert cluster.berth("uncordon", "node-2").stdout == "node/node-2 uncordoned\n"
    assert cluster.berth("taint", "nodes", "--all", "a=b:PreferNoSchedule").stdout.count("tainted") == 3
    assert [each.value for each in client.get("node", "node-3").spec.taints] == ["b"]


def test_orphans_keep_running_and_can_be_adopted(cluster, client, namespace, deploy):
    before = deploy(2)
    cluster.berth("delete", "deploy", "web", "-n", namespace, "--cascade=orphan")
    assert [each.metadata.owner_references for each in client.list("rs", namespace)] == [[]]
    assert names(deploy(2)) == names(before)
