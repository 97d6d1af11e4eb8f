"""Dumps as people make them, what Berth cannot model, and other programs' gangs."""

import json

import pytest
import yaml

from tests.cli.builders import manifest, words
from tests.simulator import test_plan
from tests.simulator.test_plan import node, pod, spec, workload

berth, plan = test_plan.berth, test_plan.plan

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOST = "kubernetes.io/hostname"


def with_meta(obj, **meta):
    obj["metadata"] |= meta
    return obj


def real_node(name):
    made = node(name)
    made["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.1-gke.100"}
    return made


def typed(kind, *items):
    bare = [{key: each[key] for key in each if key not in ("apiVersion", "kind")} for each in items]
    return {"kind": f"{kind}List", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}, "items": bare}


def config(**profile):
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return [header | {"profiles": [profile]}]


PRINTERS = {
    "json": lambda each: json.dumps(each, indent=4) + "\n",
    "yaml": lambda each: "---\n" + yaml.dump(each),
}
EVERY_NAMESPACE = ("shop", "default", "kube-system", "kube-public", "kube-node-lease")
BUSY = with_meta(pod("busy", cpu=3, nodeName="a"), namespace="shop")
LOG = b'{"kind": "Node", "apiVersion": "v1"}\n---\n\xff\x00\n==== END of it ====\nunfinished'


def cluster_info(path, form, output, namespaces):
    show = PRINTERS[output]
    files = {f"nodes.{output}": show(typed("Node", node("a"))).encode()}
    for name in namespaces:
        files[f"{name}/replication-controllers.{output}"] = show(typed("ReplicationController")).encode()
        files[f"{name}/pods.{output}"] = show(typed("Pod", *[BUSY] * (name == "shop"))).encode()
        about = f"logs for container main of pod {name}/busy ====\n".encode()
        files[f"{name}/busy/logs.txt"] = b"==== START " + about + LOG + b"==== END " + about
    if form == "folder":
        for name, data in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    elif form == "stream":
        path.write_bytes(b"".join(files.values()))
    else:
        path.write_text(b"".join(files.values()).decode("latin-1"), "utf-16", newline="\r\n")
    return path


@pytest.mark.parametrize("output", PRINTERS)
@pytest.mark.parametrize("form", ["folder", "stream", "PowerShell's stream"])
def test_a_cluster_info_dump_is_read_and_says_if_it_lacks_namespaces(berth, tmp_path, form, output):
    for namespaces, status in (EVERY_NAMESPACE, 0), (("kube-system", "shop"), 1):
        dump = cluster_info(tmp_path / f"dump-{status}", form, output, namespaces)
        found = berth(
            "capacity", "--cluster", dump, "-f", [pod("p")], "--strict", "-o", "json", status=status
        )
        assert (found["count"], len(found["gaps"])) == (1, status)


def test_a_dump_that_ends_in_a_log_is_refused(berth, tmp_path):
    dump = cluster_info(tmp_path / "dump", "stream", "json", EVERY_NAMESPACE)
    dump.write_bytes(dump.read_bytes()[:-30])
    assert "cut short" in berth("plan", "--cluster", dump, status=1)


def repelling(**term):
    term = {"topologyKey": HOST, "labelSelector": {}, **term}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


CLAIMING = {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
OF_TEAM = repelling(namespaceSelector={"matchLabels": {"team": "x"}})
STRANGE = {"matchExpressions": [{"key": "k", "operator": "Matches", "values": ["1"]}]}
GAPS = {
    "has no pods": ([real_node("a")], {}),
    "one namespace only": ([real_node("a"), BUSY], {}),
    "no pods in the namespace default": (
        [node("a"), workload("ReplicaSet", "w") | {"status": {"readyReplicas": 1}}],
        {},
    ),
    "no persistentvolumeclaims": ([node("a")], CLAIMING),
    "no persistentvolumes": (
        [node("a"), manifest("PersistentVolumeClaim", "data", spec={"volumeName": "v"})],
        CLAIMING,
    ),
    "no namespaces": ([node("a"), BUSY], OF_TEAM),
    "labels a namespaceSelector reads": ([node("a"), pod("other", nodeName="a", **OF_TEAM)], {}),
    "no such node": ([node("b"), BUSY], repelling()),
    "keeps other pods away": (
        [node("a"), pod("other", nodeName="a", **repelling(labelSelector=STRANGE))],
        {},
    ),
}


@pytest.mark.parametrize("gap", GAPS)
def test_what_a_dump_lacks_is_said_and_fails_strict(berth, gap):
    dump, fields = GAPS[gap]
    for command in ("why", "plan", "capacity"):
        args = command, "--cluster", dump, "-f", [pod("p", **fields)], "--strict"
        assert gap in " ".join(berth(*args, "-o", "json", status=1)["gaps"])
    assert gap in berth(*args, status=1)


def test_a_whole_dump_has_no_gaps(berth):
    system = with_meta(pod("proxy", cpu=0, nodeName="a"), namespace="kube-system")
    dump = [real_node("a"), BUSY, system, *(manifest("Namespace", name) for name in EVERY_NAMESPACE)]
    for command in ("why", "plan", "capacity"):
        assert not berth(command, "--cluster", dump, "-f", [pod("p", **OF_TEAM)], "--strict", "-o", "json")[
            "gaps"
        ]


def test_a_missing_claim_counts_each_node_once(berth):
    text = berth("why", "p", "--cluster", [node("a"), node("b"), pod("p", **CLAIMING)])
    assert '2 persistentvolumeclaim "data" not found\na, b\n' in "\n".join(words(text))


def test_a_mirror_pod_neither_moves_nor_makes_room(plan):
    mirror = with_meta(pod("etcd-a", cpu=3, nodeName="a"), annotations={"kubernetes.io/config.mirror": "1"})
    found = plan([node("a"), mirror, pod("urgent", cpu=2, priority=9)])
    assert ([*found["pending"]], found["preempted"]) == (["default/urgent"], [])
    assert plan([node("a"), node("b"), mirror], "--without-node", "a")["placed"] == {}


def test_gkes_name_for_kube_scheduler_is_answered(berth, plan):
    gke = {"owner": "ReplicaSet", "schedulerName": "gke.io/optimize-utilization-scheduler"}
    dump = [node("a"), node("b"), node("c"), pod("x", nodeName="a", **gke), pod("y", nodeName="b", **gke)]
    assert plan(dump, "--without-node", "a")["placed"] == {"default/x": "b"}
    assert berth("rebalance", "--pack", "--cluster", dump, "-o", "json")["moves"]


@pytest.mark.parametrize(
    ("operator", "value", "fits"), [("Gt", "8", 1), ("Gt", "10", 0), ("Lt", "11", 1), ("Lt", "10", 0)]
)
def test_a_toleration_may_compare_numbers(plan, operator, value, fits):
    tainted = node("a") | {"spec": {"taints": [{"key": "sla", "value": "10", "effect": "NoSchedule"}]}}
    tolerant = pod("p", tolerations=[{"key": "sla", "operator": operator, "value": value}])
    assert len(plan([tainted], "-f", [tolerant])["placed"]) == fits


DEVICES = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]}
SPREAD = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule"}
UNSUPPORTED = {
    "device claims": DEVICES,
    'scheduler "yunikorn"': {"schedulerName": "yunikorn"},
    'operator "SemverGt"': {"tolerations": [{"key": "k", "operator": "SemverGt", "value": "1.2"}]},
    'operator "Matches"': {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [STRANGE]}}}},
    'selector operator "Matches"': repelling(labelSelector=STRANGE),
    '"Later"': {"topologySpreadConstraints": [SPREAD | {"whenUnsatisfiable": "Later"}]},
    "TopologySpreadConstraint.maxDomains": {"topologySpreadConstraints": [SPREAD | {"maxDomains": 1}]},
    "PodSpec.nodePool": {"nodePool": "x"},
}


@pytest.mark.parametrize("what", UNSUPPORTED)
def test_a_pod_that_cannot_be_modelled_is_never_placed(berth, what):
    odd = pod("odd", priority=9, **UNSUPPORTED[what])
    dump = [node("a"), pod("low", cpu=3, nodeName="a"), odd, pod("plain")]
    found = berth("plan", "--cluster", dump, "--strict", "-o", "json", status=1)
    assert (found["placed"], found["preempted"]) == ({"default/plain": "a"}, [])
    assert what in found["unsupported"]["default/odd"] == found["pending"]["default/odd"]
    answer = berth("why", "odd", "--cluster", dump, "--strict", "-o", "json", status=1)
    assert answer["selected"] is None and what in answer["unsupported"]


def test_device_claims_hold_back_a_manifest_under_any_profile(berth):
    bare = config(plugins={"filter": {"disabled": [{"name": "*"}]}})
    args = "--cluster", [node("a")], "-f", [workload("Deployment", "w", spec(**DEVICES))], "--config", bare
    for command in ("why", "plan", "capacity"):
        assert "cannot model device claims" in berth(command, *args, "--strict", status=1)


def test_other_kinds_and_taints_that_bear_on_placement(berth, plan):
    driver = manifest("CSIDriver", "lvm", "storage.k8s.io/v1", spec={"storageCapacity": True})
    local = manifest("StorageClass", "lvm", "storage.k8s.io/v1", provisioner="lvm")
    claim = manifest("PersistentVolumeClaim", "data", spec={"storageClassName": "lvm"})
    found = plan([node("a"), driver, local, claim, pod("p", **CLAIMING)])
    assert "CSIStorageCapacity" in found["unsupported"]["default/p"]
    tainted = node("a") | {"spec": {"taints": [{"key": "k", "effect": "NoAdmit"}]}}
    assert "taint that Berth cannot model" in plan([tainted, pod("p")])["pending"]["default/p"]
    rollout = workload("Deployment", "w") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    found = berth("plan", "--cluster", [node("a")], "-f", [rollout], "--strict", "-o", "json", status=1)
    assert [*found["unsupported"]] == ["default/rollout/w"]


def volcano(**more):
    return manifest("PodGroup", "g", "scheduling.volcano.sh/v1beta1", spec={"minMember": 3, **more})


def native(policy, **more):
    return manifest("PodGroup", "g", "scheduling.k8s.io/v1beta1", spec={"schedulingPolicy": policy, **more})


THREE = {"gang": {"minCount": 3}}
ANNOTATED = {"annotations": {"scheduling.k8s.io/group-name": "g"}}
IN_GROUP = {"schedulingGroup": {"podGroupName": "g"}}
WORKLOAD = manifest(
    "Workload", "w", "scheduling.k8s.io/v1alpha1", spec={"podGroups": [{"name": "g", "policy": THREE}]}
)
GANGS = {
    "Volcano": (volcano(queue="default"), ANNOTATED, {}),
    "PodGroup": (native(THREE), {}, IN_GROUP),
    "Workload": (WORKLOAD, {}, {"workloadRef": {"name": "w", "podGroup": "g"}}),
}


def members(meta, fields, prefix="p"):
    return [with_meta(pod(f"{prefix}{number}", **fields), **meta) for number in range(3)]


@pytest.mark.parametrize("whose", GANGS)
def test_another_programs_gang_starts_whole_or_not_at_all(berth, plan, whose):
    group, *joining = GANGS[whose]
    pods = members(*joining)
    for cpu, placed in (2, 0), (3, 3):
        assert len(plan([node("a", cpu), group, *pods])["placed"]) == placed
        assert len(plan([node("a", cpu)], "-f", [*pods, group])["placed"]) == placed
        assert (
            berth("capacity", "--cluster", [node("a", cpu), group], "-f", pods[:1], "-o", "json")["count"]
            == placed
        )
    found = plan([node("a"), *pods])
    assert not found["placed"] and "no podgroups" in found["gaps"][0]


def test_each_replica_of_a_workloads_group_is_a_gang(plan):
    refs = {key: {"workloadRef": {"name": "w", "podGroup": "g", "podGroupReplicaKey": key}} for key in "xy"}
    pods = [each for key, ref in refs.items() for each in members({}, ref, key)]
    assert len(plan([node("a", 5), WORKLOAD, *pods])["placed"]) == 3


def test_a_basic_group_is_no_gang(plan):
    assert len(plan([node("a", 2), native({"basic": {}}), *members({}, IN_GROUP)])["placed"]) == 2


@pytest.mark.parametrize(
    "groups",
    [
        [native({"elastic": {}})],
        [native(THREE, schedulingConstraints={"topology": [{"key": "rack"}]})],
        [volcano(minTaskMember={"ps": 1, "worker": 2})],
        [
            volcano(),
            manifest("Queue", "default", "scheduling.volcano.sh/v1beta1", spec={"capability": {"cpu": 1}}),
        ],
        [volcano(minMember=2001)],
    ],
)
def test_a_group_that_asks_for_more_than_a_minimum_is_not_started(plan, groups):
    found = plan([node("a"), *groups, *members({}, IN_GROUP)])
    assert (found["placed"], len(found["unsupported"])) == ({}, 3)


ON, NONE = {"enabled": [{"name": "Coscheduling"}]}, {"disabled": [{"name": "*"}]}
KUBERNETES_OWN = {
    "enabled": [{"name": each} for each in ("PrioritySort", "NodeResourcesFit", "DefaultBinder")]
}


@pytest.mark.parametrize(
    "plugins",
    [
        {
            "queueSort": ON | NONE,
            **dict.fromkeys(("preFilter", "postFilter", "permit", "reserve", "postBind"), ON),
        },
        {"multiPoint": ON, "queueSort": {"disabled": [{"name": "PrioritySort"}]}},
        {"multiPoint": NONE | KUBERNETES_OWN},
    ],
)
def test_the_usual_configurations_keep_gangs_whole(plan, plugins):
    args = [{"name": "Coscheduling", "args": {"permitWaitingTimeSeconds": 10, "podGroupBackoffSeconds": 1}}]
    dump = [node("a", 2), volcano(), *members(ANNOTATED, {}), pod("lone")]
    assert [*plan(dump, "--config", config(plugins=plugins, pluginConfig=args))["placed"]] == ["default/lone"]
