"""Berth as the scheduler of a real kube-apiserver, with the rights that its chart gives it."""

import json
import re
import signal
import socket
import sys
import urllib.request

import pytest

from benchmarks import workloads
from tests.kubernetes.cluster import CUSTOM_KINDS, KUEUE, Cluster, Pool
from tests.support import eventually, require

QUEUE = "kueue.x-k8s.io/queue-name"
RBAC = "rbac.authorization.k8s.io/v1"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/berth-scheduler"


@pytest.fixture(scope="module")
def kube():
    with Cluster() as cluster:
        cluster.chart = cluster.install("berth")
        for kind in CUSTOM_KINDS.keys() - {"PodGroup"}:
            cluster.define(kind)
        yield cluster


@pytest.fixture(scope="module")
def pod_groups(kube):
    kube.define("PodGroup")


@pytest.fixture
def pool(kube):
    return Pool(kube)


def is_running(kube, name):
    return name in kube.plane.processes and kube.plane.processes[name].poll() is None


@pytest.fixture
def leader(kube):
    """One replica serves all the tests that need no other."""
    if not is_running(kube, "leader"):
        kube.start("leader", kube.chart)
        kube.await_log("leader", "leading")
    yield kube.plane.processes["leader"]
    assert "Traceback" not in (log := kube.plane.log("leader")), log


@pytest.fixture
def no_leader(kube):
    def stop_all():
        for name in ("standby", "leader"):
            if is_running(kube, name):
                kube.stop(name)

    stop_all()
    yield
    stop_all()


def account(kube, name, rules):
    """A kubeconfig with just these rights."""
    kube.create("v1", "ServiceAccount", name, "kube-system")
    kube.create(RBAC, "ClusterRole", name, rules=rules)
    subject = {"kind": "ServiceAccount", "name": name, "namespace": "kube-system"}
    kube.create(
        RBAC, "ClusterRoleBinding", name, roleRef={"kind": "ClusterRole", "name": name}, subjects=[subject]
    )
    return kube.login(name)


def add_queue(pool, cpu, **more):
    quota = {
        "name": pool.name,
        "resources": [{"name": "cpu", "nominalQuota": cpu}, {"name": "memory", "nominalQuota": "9Gi"}],
    }
    groups = [{"coveredResources": ["cpu", "memory"], "flavors": [quota]}]
    pool.cluster.create(KUEUE, "ResourceFlavor", pool.name, spec={})
    spec = {"namespaceSelector": {}, "resourceGroups": groups, **more}
    pool.cluster.create(KUEUE, "ClusterQueue", pool.name, spec=spec)
    pool.cluster.create(KUEUE, "LocalQueue", "team", pool.name, spec={"clusterQueue": pool.name})


def test_it_places_its_own_pods_and_counts_everyones(leader, pool):
    full, free = pool.add_node("a", cpu=4), pool.add_node("b", cpu=1)
    pool.add_pod("theirs", cpu=4, schedulerName="other", nodeName=full)
    pool.add_pod("left-alone", schedulerName="default-scheduler")
    pool.add_pod("first")
    assert pool.await_node("first") == free
    assert (
        pool.await_event("first", "Scheduled")["message"]
        == f"Successfully assigned {pool.name}/first to {free}"
    )

    pool.add_pod("second")
    shown = pool.await_pending("second", "2 Insufficient cpu")
    assert (shown["type"], shown["status"], shown["reason"]) == ("PodScheduled", "False", "Unschedulable")
    assert shown["observedGeneration"] == 1
    event = pool.await_event("second", "FailedScheduling")
    assert (event["type"], event["source"]["component"]) == ("Warning", "berth")
    pool.delete("theirs")
    assert pool.await_node("second") == full
    assert "conditions" not in pool.pod("left-alone")["status"]
    assert "left-alone" not in pool.placed()


def test_a_pod_that_is_seen_before_its_node_takes_its_room(leader, pool):
    pool.add_pod("early", nodeName=f"{pool.name}-a")
    pool.add_pod("late")
    pool.await_pending("late", "nodes")
    pool.add_node("a", cpu=1)
    pool.await_pending("late", "1 Insufficient cpu")


def test_it_preempts(kube, leader, pool):
    node = pool.add_node("a", cpu=1)
    kube.create("scheduling.k8s.io/v1", "PriorityClass", pool.name, value=1000)
    pool.add_pod("low", nodeName=node, terminationGracePeriodSeconds=600)
    other = {"type": "example.com/Other", "status": "True"}
    kube.call("PATCH", f"{pool.pods}/low/status", {"status": {"conditions": [other]}})
    pool.add_pod("high", priorityClassName=pool.name)

    eventually(lambda: "deletionTimestamp" in pool.pod("low")["metadata"])
    reasons = {each["type"]: each.get("reason") for each in pool.pod("low")["status"]["conditions"]}
    assert reasons == {"example.com/Other": None, "DisruptionTarget": "PreemptionByScheduler"}
    assert pool.pod("high")["status"]["nominatedNodeName"] == node
    assert "high" not in pool.placed()
    assert pool.await_event("low", "Preempted")
    kube.call("DELETE", f"{pool.pods}/low", {"gracePeriodSeconds": 0})
    assert pool.await_node("high") == node


def add_claim(pool, provisioner):
    kube = pool.cluster
    waits = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    kube.create("storage.k8s.io/v1", "StorageClass", pool.name, **waits)
    spec = {"storageClassName": pool.name, "accessModes": ["ReadWriteOnce"]}
    kube.create(
        "v1",
        "PersistentVolumeClaim",
        "data",
        pool.name,
        spec=spec | {"resources": {"requests": {"storage": "1Gi"}}},
    )
    return spec, [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def test_a_waiting_claim_is_bound_before_its_pod(kube, leader, pool):
    pool.add_node("roomy", cpu=32)
    node = pool.add_node("with-disk", cpu=2)
    spec, volumes = add_claim(pool, "kubernetes.io/no-provisioner")
    term = {"matchExpressions": [{"key": workloads.HOST, "operator": "In", "values": [node]}]}
    spec |= {"capacity": {"storage": "1Gi"}, "local": {"path": "/data"}}
    kube.create(
        "v1",
        "PersistentVolume",
        pool.name,
        spec=spec | {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
    )
    kube.call("PATCH", f"/api/v1/persistentvolumes/{pool.name}/status", {"status": {"phase": "Available"}})
    pool.add_pod("db", volumes=volumes)

    reference = eventually(
        lambda: kube.call("GET", f"/api/v1/persistentvolumes/{pool.name}")["spec"].get("claimRef")
    )
    assert (reference["name"], pool.placed()) == ("data", {})
    kube.server.start_controller_manager("--controllers=persistentvolume-binder")
    try:
        assert pool.await_node("db") == node
    finally:
        kube.plane.kill("kube-controller-manager")


def test_a_provisioner_is_told_the_node(kube, leader, pool):
    node = pool.add_node("a", cpu=1)
    pool.add_pod("db", volumes=add_claim(pool, "disks.example.com")[1])
    claim = f"/api/v1/namespaces/{pool.name}/persistentvolumeclaims/data"
    annotations = eventually(lambda: kube.call("GET", claim)["metadata"].get("annotations"))
    assert annotations == {"volume.kubernetes.io/selected-node": node}


def test_a_volume_that_stays_attached_with_no_pod_counts_toward_the_limit(kube, leader, pool):
    node, driver, storage = pool.add_node("a", cpu=1), "disks.example.com", "storage.k8s.io/v1"
    limit = {"name": driver, "nodeID": node, "allocatable": {"count": 1}}
    kube.create(storage, "CSINode", node, spec={"drivers": [limit]})
    spec, volumes = add_claim(pool, driver)
    spec |= {"capacity": {"storage": "1Gi"}, "csi": {"driver": driver, "volumeHandle": "idle"}}
    kube.create("v1", "PersistentVolume", pool.name, spec=spec | {"storageClassName": "another"})
    attachment = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": pool.name}}
    attachments = f"/apis/{storage}/volumeattachments"
    kube.call("POST", attachments, {"metadata": {"name": pool.name}, "spec": attachment})
    # The kinds have no common order, so the node is closed until the attachment must have been seen.
    pool.add_pod("filler", nodeName=node)
    pool.add_pod("db", volumes=volumes)
    pool.await_pending("db", "Insufficient cpu")
    kube.call("DELETE", f"{pool.pods}/filler", {"gracePeriodSeconds": 0})
    pool.await_pending("db", "exceed max volume count")

    kube.call("DELETE", f"{attachments}/{pool.name}")
    claim = f"/api/v1/namespaces/{pool.name}/persistentvolumeclaims/data"
    assert node in eventually(lambda: kube.call("GET", claim)["metadata"].get("annotations")).values()


def test_what_it_cannot_model_stays_pending(kube, leader, pool):
    pool.add_node("small", cpu="500m")
    pool.add_pod("device", resourceClaims=[{"name": "gpu", "resourceClaimName": "mine"}])
    pool.add_pod("disk", volumes=add_claim(pool, pool.name)[1])
    pool.await_pending("disk", "Insufficient cpu")
    drivers = "/apis/storage.k8s.io/v1/csidrivers"
    kube.call("POST", drivers, {"metadata": {"name": pool.name}, "spec": {"storageCapacity": True}})
    pool.await_pending("disk", "Berth cannot model the CSIStorageCapacity")
    pool.await_pending("device", "Berth cannot model device claims")
    pool.add_node("a", cpu=8)
    pool.add_pod("plain")
    pool.await_node("plain")
    assert [*pool.placed()] == ["plain"]


def test_a_gang_starts_whole_also_if_its_kind_came_after_the_scheduler(leader, pod_groups, pool):
    pool.add_node("a", cpu=2)
    pool.add_gang(3)
    pool.await_pending("member-0", "needs 3 pods at once")
    assert not pool.placed()
    pool.add_node("b", cpu=1)
    eventually(lambda: len(pool.placed()) == 3)


def test_a_quota_holds_for_pods_and_for_the_pods_of_a_job(kube, leader, pool):
    pool.add_node("a", cpu=8)
    add_queue(pool, cpu=2)
    pool.add_pod("first", labels={QUEUE: "team"})
    pool.await_node("first")
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "app"}]}}
    job = kube.create("batch/v1", "Job", "train", pool.name, {QUEUE: "team"}, spec={"template": template})
    pool.add_pod("second", owner=job)
    pool.await_node("second")
    pool.add_pod("third", owner=job)
    pool.await_pending("third", "over quota")

    found = kube.run("queue", "-n", pool.name, "-o", "json", f"--kubeconfig={kube.admin}")
    reasons = {each["name"]: each["reason"] for each in json.loads(found.stdout)["jobs"]}
    assert reasons == {"train": "OverQuota"}
    pool.delete("first")
    pool.await_node("third")
    record = eventually(lambda: kube.call("GET", f"/apis/berth.dev/v1/usagerecords/{pool.name}", allowed=404))
    assert record["until"]


def test_a_queue_with_admission_checks_holds_its_pods(leader, pool):
    pool.add_node("a", cpu=8)
    add_queue(pool, cpu=2, admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]})
    pool.add_pod("first", labels={QUEUE: "team"})
    pool.await_pending("first", "Berth cannot model the admission checks")


def test_it_shares_nodes_with_kube_scheduler(kube, leader, pool):
    pool.add_node("a", cpu=2)
    kube.server.start_scheduler("kube-scheduler")
    try:
        pool.add_pod("theirs", schedulerName="default-scheduler")
        pool.await_node("theirs")
        pool.add_pod("ours")
        pool.await_node("ours")
        for name in ("default-scheduler", "berth"):
            pool.add_pod(f"for-{name}", schedulerName=name)
            pool.await_pending(f"for-{name}", "1 Insufficient cpu")
        assert pool.await_event("theirs", "Scheduled")["reportingComponent"] == "default-scheduler"
        assert pool.await_event("ours", "Scheduled")["source"]["component"] == "berth"
    finally:
        kube.plane.kill("kube-scheduler")


def test_it_goes_on_after_a_restart_of_the_api_server(kube, leader, pool):
    pool.add_node("a", cpu=1)
    kube.restart_server()
    pool.add_pod("after")
    assert pool.await_node("after")


def test_after_a_watch_has_expired_it_learns_what_it_missed(kube, leader, pool):
    first = pool.add_node("a", cpu=1)
    pool.add_pod("gone")
    pool.await_node("gone")
    before = len(kube.plane.log("leader"))
    leader.send_signal(signal.SIGSTOP)
    try:
        # A server keeps no changes from before its start. The first breaks the watch, the second loses these.
        kube.restart_server()
        pool.delete("gone")
        pool.add_pod("unseen", nodeName=pool.add_node("b", cpu=8), cpu=8)
        pool.add_pod("next")
        kube.restart_server()
    finally:
        leader.send_signal(signal.SIGCONT)
    assert pool.await_node("next") == first
    assert "listing pods again: too old resource version" in kube.plane.log("leader")[before:]


def test_after_etcd_has_compacted_its_watch_it_learns_what_it_missed():
    with Cluster("--watch-cache=false", "--etcd-compaction-interval=1s") as kube:
        pool, leader = Pool(kube), kube.start("leader", kube.install("berth"))
        first = pool.add_node("a", cpu=1)
        pool.add_pod("gone")
        pool.await_node("gone")
        leader.send_signal(signal.SIGSTOP)
        try:
            kube.restart_server()
            pool.delete("gone")
            version = pool.add_pod("next")["metadata"]["resourceVersion"]
            exact = f"{pool.pods}?resourceVersion={version}&resourceVersionMatch=Exact"
            eventually(lambda: not kube.call("GET", exact, allowed=410), 30)
        finally:
            leader.send_signal(signal.SIGCONT)
        assert pool.await_node("next") == first
        assert "listing pods again" in kube.plane.log("leader")


def test_a_leader_that_was_frozen_past_its_lease_binds_nothing(kube, no_leader, pool):
    pool.add_node("a", cpu=1)
    frozen = kube.start("leader", kube.chart)
    kube.await_log("leader", "leading")
    # This one places other pods, so any bind would be the old leader's.
    config = kube.plane.home / "idle.json"
    profile = {"schedulerName": "berth", "plugins": {"multiPoint": {"enabled": [{"name": "never"}]}}}
    (kube.plane.home / "never.py").write_text(NEVER)
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config.write_text(json.dumps(header | {"pluginFiles": ["never.py"], "profiles": [profile]}))
    kube.start("standby", kube.chart, f"--config={config}")
    frozen.send_signal(signal.SIGSTOP)
    try:
        pool.add_pod("tempting")
        pool.await_pending("tempting", "never")
    finally:
        frozen.send_signal(signal.SIGCONT)
    kube.await_log("leader", "no longer leading")
    assert not pool.placed()
    kube.stop("standby")
    assert pool.await_node("tempting")


NEVER = """
from berth_scheduler.framework import node_filter

@node_filter
def never(pod, node):
    return "never"
"""


def test_sigterm_releases_the_lease(kube, no_leader, pool):
    pool.add_node("a", cpu=1)
    kube.start("leader", kube.chart, "--lease-seconds=3600")
    kube.await_log("leader", "leading")
    assert kube.call("GET", LEASE)["spec"]["holderIdentity"]
    kube.start("standby", kube.chart)
    kube.stop("leader")
    pool.add_pod("next")
    assert pool.await_node("next")


@pytest.mark.parametrize("has_room", [True, False], ids=["finished", "undone"])
def test_a_gang_whose_leader_was_killed_in_mid_bind(kube, no_leader, pod_groups, pool, has_room):
    nodes = {pool.add_node(letter, cpu=1) for letter in "abcd"}
    rules = kube.call("GET", f"/apis/{RBAC}/clusterroles/berth-scheduler")["rules"]
    rules += kube.call("GET", f"/apis/{RBAC}/namespaces/kube-system/roles/berth-scheduler")["rules"]
    # It may bind only half the gang, and so stays in mid-bind until it is killed.
    next(each for each in rules if "pods/binding" in each["resources"])["resourceNames"] = [
        "member-0",
        "member-1",
    ]
    kube.start("leader", account(kube, pool.name, rules))
    kube.await_log("leader", "leading")
    kube.start("standby", kube.chart)
    pool.add_gang(4)
    eventually(lambda: len(pool.placed()) == 2)
    kube.plane.kill("leader")

    if has_room:
        eventually(lambda: set(pool.placed().values()) == nodes)
    else:
        kube.call("DELETE", f"/api/v1/nodes/{min(nodes - {*pool.placed().values()})}")
        eventually(lambda: not (pool.pod("member-0") or pool.pod("member-1")))
        assert not pool.placed()


def test_a_dry_run_tells_where_it_differs_and_writes_nothing(kube, no_leader, pool):
    roomy, tight = pool.add_node("roomy", cpu=32), pool.add_node("tight", cpu=2)
    # With all rights, so that only Berth itself keeps it from writing.
    kube.start("leader", kube.admin, "--dry-run")
    kube.start("standby", kube.install("shadow", "dryRun=true"), "--dry-run")
    lease, ours = kube.call("GET", LEASE, allowed=404), pool.add_pod("ours")
    for name, cpu, node in ("same", 1, roomy), ("worse", 1, tight), ("wrong", 2, tight):
        pool.add_pod(name, cpu, schedulerName="default-scheduler")
        kube.call(
            "POST", f"{pool.pods}/{name}/binding", {"metadata": {"name": name}, "target": {"name": node}}
        )
    for name in ("leader", "standby"):
        kube.await_log(
            name, f"wrong: default-scheduler chose {tight}. Berth rules that node out (Insufficient cpu)"
        )
        kube.stop(name)
        log = kube.plane.log(name)
        assert f"worse: default-scheduler chose {tight}. Berth would choose {roomy}, which scores" in log
        assert "Berth agreed with 1 of 3 decisions" in log
    assert (pool.pod("ours"), kube.call("GET", LEASE, allowed=404)) == (ours, lease)


def test_the_charts_command_works_with_the_pods_own_service_account(kube, no_leader, pool, tmp_path):
    config = json.loads(kube.chart.read_text())
    (tmp_path / "token").write_text(config["users"][0]["user"]["token"])
    (tmp_path / "ca.crt").write_bytes(kube.plane.connection.ca.read_bytes())
    host, port = config["clusters"][0]["cluster"]["server"].removeprefix("https://").split(":")
    with socket.create_server((host, 0)) as spare:
        monitor = f"{host}:{spare.getsockname()[1]}"
    deployment = kube.call("GET", "/apis/apps/v1/namespaces/kube-system/deployments/berth-scheduler")
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    arguments = [each.replace("0.0.0.0:10259", monitor) for each in container["args"]]
    folder = "/var/run/secrets/kubernetes.io/serviceaccount"
    mount = f'mount -t tmpfs none /var/run/ && mkdir -p {folder} && cp "$0"/* {folder} && exec "$@"'
    variables = f"KUBERNETES_SERVICE_HOST={host}", f"KUBERNETES_SERVICE_PORT={port}", f"HOME={tmp_path}"
    berth = ["env", "-i", *variables, sys.executable, "-m", "berth_cli", *arguments]
    kube.plane.run("leader", [require("unshare"), "-Urm", "sh", "-c", mount, str(tmp_path), *berth])

    pool.add_node("a", cpu=1)
    pool.add_pod("web")
    assert pool.await_node("web")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for probe in ("livenessProbe", "readinessProbe"):
        assert opener.open(f"http://{monitor}{container[probe]['httpGet']['path']}").read() == b"ok\n"
    assert re.search(rb"leader_election_master_status.* 1", opener.open(f"http://{monitor}/metrics").read())


def test_a_missing_right_is_named(kube, pool):
    few = account(kube, pool.name, [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}])
    done = kube.run("scheduler", f"--kubeconfig={few}")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "it needs to list and watch csidrivers.storage.k8s.io" in done.stderr

    pool.add_node("a", cpu=1)
    pool.add_pod("any", schedulerName="default-scheduler")
    done = kube.run("why", "any", "-n", pool.name, "--strict", f"--kubeconfig={few}")
    assert done.returncode == 1 and "You may not list priorityclasses.scheduling.k8s.io, " in done.stdout


def test_the_commands_read_the_live_cluster(kube, no_leader, pool, tmp_path):
    node = pool.add_node("a", cpu=2)
    pool.add_pod("running", nodeName=node)
    pool.add_pod("big", cpu=2, schedulerName="default-scheduler")
    config = json.loads(kube.admin.read_text())
    config["contexts"].append(
        {"name": "team", "context": config["contexts"][0]["context"] | {"namespace": pool.name}}
    )
    (file := tmp_path / "config").write_text(json.dumps(config))
    small = workloads.pod("small", cpu="250m", schedulerName="berth", nodeSelector={"pool": pool.name})
    (manifest := tmp_path / "small.json").write_text(json.dumps(small))

    def ask(*words, **how):
        done = kube.run(*words, "-o", "json", KUBECONFIG=str(file), **how)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    answer = ask("why", "big", "-n", pool.name, plugin=True)
    assert "1 Insufficient cpu" in answer["message"] and answer["gaps"] == []
    assert ask("why", "big", "--context=team")["state"] == "Unschedulable"
    assert ask("plan", "-f", manifest, "--context=team")["placed"][f"{pool.name}/small"] == node
    assert ask("capacity", "-f", manifest, "--context=team")["count"] == 4
    assert ask("rebalance", plugin=True)["moves"] == []
    refused = kube.run("rebalance", "--apply", plugin=True, KUBECONFIG=str(file))
    assert (refused.returncode, "acts only on Berth's own cluster" in refused.stderr) == (1, True)
