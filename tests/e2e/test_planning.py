"""Plans, gangs, moves and the shipped profiles, on a whole cluster."""

import json
import random
import threading
import time
from collections import Counter

import pytest

from berth import AsyncClient, Client, Connection, api
from berth.conventions import gangs
from berth.machinery import objects
from berth_deploy.home import Home
from berth_scheduler import moves
from berth_scheduler.shipped.load_aware import Load, LoadMonitor
from tests.cli.builders import manifest, stream
from tests.scheduler.builders import scheduler_of
from tests.scheduler.configs import HEADER
from tests.simulator.test_plan import pod, spec, workload
from tests.support import eventually, running_cluster

NODES = [f"sim-{number:04}" for number in range(1, 7)]
ZONE = "topology.kubernetes.io/zone"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "config.yaml"
    config.write_text(f"{HEADER}seed: 7\n")
    with running_cluster(config, nodes=1, simulated_nodes=6) as cluster:
        cluster.berth("cordon", "node-1")
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client
        for kind in ("deployments", "statefulsets", "jobs", "pdb", "podgroups", "pods"):
            client.delete_many(api.Deletion(kind=kind, name=each.metadata.name) for each in client.list(kind))
        eventually(lambda: not client.list("pods"))


def ready(client, **selection):
    pods = client.list("pods", **selection)
    return [each for each in pods if objects.ready_since(each) is not None and not objects.is_deleting(each)]


def plan(cluster, *manifests):
    return json.loads(cluster.berth("plan", "-f", "-", "-o", "json", input=stream(*manifests)).stdout)


def random_pod(chance, name):
    app = chance.choice("abc")
    term = {
        "labelSelector": {"matchLabels": {"app": app}},
        "topologyKey": chance.choice([ZONE, "kubernetes.io/hostname"]),
    }
    rules = [
        {},
        {},
        {"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **term}]},
        {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
        {"nodeSelector": {"kubernetes.io/hostname": chance.choice(NODES)}},
    ]
    made = pod(name, cpu=chance.choice([0, 1, 1, 4, 9]), **chance.choice(rules))
    made["metadata"]["labels"] = {"app": app}
    return made


@pytest.mark.parametrize("seed", range(3))
def test_what_a_plan_says_then_happens(cluster, client, seed):
    chance = random.Random(seed)
    for batch in range(2):
        pods = [random_pod(chance, f"p-{batch}-{number:02}") for number in range(40)]
        version, found = client.list("pods").version, plan(cluster, *pods)
        assert all(int(each.metadata.resource_version) <= version for each in client.list("pods"))
        client.apply(pods)

        def outcome():
            live = client.list("pods")
            is_settled = all(
                objects.condition(each, "Ready" if each.spec.node_name else "PodScheduled") for each in live
            )
            return is_settled and {f"default/{each.metadata.name}": each.spec.node_name for each in live}

        live = eventually(outcome)
        assert len(found["placed"]) > 10 and found["placed"].items() <= live.items()
        assert found["pending"].keys() == {name for name, node in live.items() if not node}


def test_a_plan_follows_a_rollout(cluster, client):
    first = workload("Deployment", "web", replicas=8)
    foreseen = plan(cluster, first)
    client.apply([first])
    eventually(lambda: len(ready(client)) == 8)
    assert Counter(foreseen["placed"].values()) == Counter(each.spec.node_name for each in ready(client))
    assert not plan(cluster, first)["placed"]
    assert len(plan(cluster, workload("Deployment", "web", replicas=11))["placed"]) == 3
    found = plan(cluster, workload("Deployment", "web", spec(image="app:2"), replicas=8))
    assert len(found["placed"]) == 8
    assert found["deleted"] == sorted(f"default/{each.metadata.name}" for each in ready(client))


def gang(name, size, cpu):
    pods = [pod(f"{name}-{number}", cpu=cpu) for number in range(size)]
    for each in pods:
        each["metadata"]["labels"] = {gangs.LABEL: name}
    return [manifest("PodGroup", name, "scheduling.x-k8s.io/v1alpha1", spec={"minMember": size}), *pods]


@pytest.mark.parametrize(("size", "cpu"), [(14, 8), (230, "500m")])
def test_two_gangs_that_each_need_most_of_the_cluster_run_in_turn(cluster, client, size, cpu):
    client.apply(
        [each for pair in zip(gang("a", size, cpu), gang("b", size, cpu), strict=True) for each in pair]
    )
    # Large gangs arrive in several transactions, so either may be the first that is tried whole.
    [first] = eventually(
        lambda: [each.metadata.name for each in client.list("podgroups") if each.status.running == size]
    )
    [second] = {"a", "b"} - {first}
    assert [client.get("podgroup", name).status.phase for name in (first, second)] == ["Running", "Pending"]
    waiting = client.list("pods", label_selector=f"{gangs.LABEL}={second}")
    assert [each.spec.node_name for each in waiting] == [""] * size
    assert f"default/{second}-0 waits for its gang" in cluster.berth("why", f"{second}-0").stdout
    cluster.berth("delete", "pods", "-l", f"{gangs.LABEL}={first}")
    eventually(lambda: client.get("podgroup", second).status.running == size)


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.long
def test_rebalance_keeps_pods_available_and_then_has_nothing_to_do(cluster, client, pack):
    closed = [] if pack else NODES[2:]
    budgets = [
        manifest(
            "PodDisruptionBudget",
            app,
            "policy/v1",
            spec={"minAvailable": least, "selector": {"matchLabels": {"app": app}}},
        )
        for app, least in (("web", 18), ("db", 5))
    ]
    if closed:
        cluster.berth("cordon", *closed)
    sets = workload("Deployment", "web", replicas=18), workload("StatefulSet", "db", spec(cpu=2), replicas=6)
    client.apply([*budgets, *sets])
    eventually(lambda: len(ready(client)) == 24 and client.get("pdb", "db").status.disruptions_allowed)
    if closed:
        cluster.berth("uncordon", *closed)
        eventually(lambda: not any(client.get("node", name).spec.taints for name in closed))
    serving, fewest = {each.metadata.uid: each.metadata.labels["app"] for each in ready(client)}, {}

    def follow(changes):
        for change in changes:
            each = change.object
            if each.metadata.name == "last":
                return
            serving.pop(each.metadata.uid, None)
            if (
                change.type != "DELETED"
                and objects.ready_since(each) is not None
                and not objects.is_deleting(each)
            ):
                serving[each.metadata.uid] = each.metadata.labels["app"]
            for app in ("web", "db"):
                fewest[app] = min(fewest.get(app, 99), [*serving.values()].count(app))

    watcher = threading.Thread(
        target=follow, args=[client.watch("pods", version=client.list("pods").version)]
    )
    watcher.start()
    try:
        assert "Made " in cluster.berth("rebalance", "--apply", "--timeout=30s", *["--pack"] * pack).stdout
        pods = client.list("pods")
        assert not json.loads(cluster.berth("rebalance", "-o", "json", *["--pack"] * pack).stdout)["moves"]
    finally:
        client.apply([pod("last")])
        watcher.join()
    load = Counter(
        each.spec.node_name for each in pods for _ in range(1 + (each.metadata.labels["app"] == "db"))
    )
    assert len(pods) == 24 and sorted(load.values()) == ([30] if pack else [5] * 6)
    assert fewest["web"] == 18 and fewest["db"] >= 5
    assert client.get("deployment", "web").spec.replicas == 18
    assert not any(map(moves.expected, client.list("nodes")))


def test_a_pod_is_told_its_gpu(cluster, client):
    node = client.get("node", "node-1")
    node.metadata.resource_version = ""
    node.status.allocatable["nvidia.com/gpu"].string = "1"
    client.update_status(node)
    here = {
        "runtimeClassName": "process",
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 0,
    }
    sharer = pod("sharer", cpu=0, schedulerName="gpu", **here)
    sharer["metadata"]["annotations"] = {"berth.dev/gpu-fraction": "0.5"}
    device = {"fieldRef": {"fieldPath": "metadata.annotations['berth.dev/gpu-devices']"}}
    sharer["spec"]["containers"][0] |= {
        "command": ["sh", "-c", "echo device $DEVICE; exec sleep 100"],
        "env": [{"name": "DEVICE", "valueFrom": device}],
    }
    client.apply([sharer])
    eventually(lambda: "device 0" in cluster.berth("logs", "sharer", check=False).stdout)


async def test_a_workloads_real_use_is_learned_with_the_schedulers_own_rights(cluster, client):
    idler = pod("idler", cpu=1, runtimeClassName="process", tolerations=[{"operator": "Exists"}])
    idler["spec"]["containers"][0]["command"] = ["sleep", "100"]
    client.apply([idler])
    (running,) = eventually(lambda: ready(client))
    scheduler = scheduler_of(*client.list("nodes"), running)
    nodes, shape = scheduler.cache.nodes, scheduler.shapes.of(running)
    assert nodes.index(Load).estimate(shape)[0] == 1000
    async with AsyncClient(Connection.load(Home(cluster.home).connection_file("scheduler-1"))) as own:
        await LoadMonitor(warm_up_seconds=0).look(nodes, own, time.time())
    cpu, memory = nodes.index(Load).estimate(shape)
    assert cpu < 100 and 0 < memory < 100 << 20
    assert nodes.index(Load).expected[nodes.row_of("node-1")][1] > memory
