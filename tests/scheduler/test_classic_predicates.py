import pytest

from berth_scheduler.classic import predicates
from tests.scheduler.builders import delete, framework_of, put, reasons
from tests.scheduler.classic_builders import (
    WEB,
    ZONE,
    entry,
    make,
    node,
    pod,
    rejections,
    service,
    taints,
    under,
    web_pods,
)

DISKS = {
    "ebs": lambda name: {"awsElasticBlockStore": {"volumeID": name}},
    "gce": lambda name: {"gcePersistentDisk": {"pdName": name}},
    "azure": lambda name: {"azureDisk": {"diskName": name, "diskURI": f"/disks/{name}"}},
    "cinder": lambda name: {"cinder": {"volumeID": name}},
}
CLAIMING = pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
PORT = [{"containerPort": 80, "hostPort": 80, "protocol": "TCP"}]
NEAR_WEB = {"labelSelector": {"matchLabels": WEB}, "topologyKey": ZONE}
TOO_MANY = "node(s) exceed max volume count"


def disks(kind, *names):
    return [{"name": f"v{name}", **DISKS[kind](f"disk-{name}")} for name in names]


def claim(source, labels=None):
    meta = {"namespace": "default", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        make("PersistentVolume", "data", meta={"labels": labels}, spec=source),
        make("PersistentVolumeClaim", "data", meta=meta, spec={"volumeName": "data"}),
    ]


def csi_node(name, count):
    drivers = [{"name": "ebs.csi.aws.com", "nodeID": name, "allocatable": {"count": count}}]
    return make("CSINode", name, "storage.k8s.io/v1", spec={"drivers": drivers})


def plain(*more):
    return [node("bad", {ZONE: "a"}), node("good", {ZONE: "b"}), *more]


def sick(condition):
    return [node("bad", conditions={condition: "True"}), node("good", conditions={condition: "False"})]


def full(kind, limit):
    held = [
        pod(host, host, volumes=disks(kind, *range(n))) for host, n in (("bad", limit), ("good", limit - 1))
    ]
    return plain(*held), pod(volumes=disks(kind, "new")), TOO_MANY


RESOURCES = [node("bad", room={"cpu": 1}), node("good")], pod(requests={"cpu": 2}), "Insufficient cpu"
PORTS = plain(pod("old", "bad", ports=PORT)), pod(ports=PORT), "free ports"
SELECTOR = plain(), pod(nodeSelector={ZONE: "b"}), "affinity/selector"
IN_B = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]}
BINDING = plain(*claim({"nodeAffinity": {"required": IN_B}})), CLAIMING, "node affinity"
VOLUME_ZONE = plain(*claim({}, {ZONE: "b"})), CLAIMING, "volume zone"
AFFINITY = (
    plain(*web_pods(good=1)),
    pod(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [NEAR_WEB]}}),
    "pod affinity",
)
# In each, the predicate alone keeps the pod off the node "bad".
CASES = [
    *[("GeneralPredicates", *case) for case in (RESOURCES, PORTS, SELECTOR)],
    ("PodFitsResources", *RESOURCES),
    *[(name, *PORTS) for name in ("PodFitsHostPorts", "PodFitsPorts")],
    *[(name, *SELECTOR) for name in ("MatchNodeSelector", "PodMatchNodeSelector", "PodSelectorMatches")],
    ("CheckNodeMemoryPressure", sick("MemoryPressure"), pod(), "memory pressure"),
    ("CheckNodeDiskPressure", sick("DiskPressure"), pod(), "disk pressure"),
    ("CheckNodePIDPressure", sick("PIDPressure"), pod(), "pid pressure"),
    ("PodToleratesNodeTaints", [node("bad", taints=taints("NoSchedule")), node("good")], pod(), "taint"),
    (
        "PodToleratesNodeNoExecuteTaints",
        [node("bad", taints=taints("NoExecute")), node("good", taints=taints("NoSchedule"))],
        pod(),
        "taint",
    ),
    (
        "NoDiskConflict",
        plain(pod("old", "bad", volumes=disks("ebs", 1))),
        pod(volumes=disks("ebs", 1)),
        "disk",
    ),
    ("MaxEBSVolumeCount", *full("ebs", 39)),
    ("MaxGCEPDVolumeCount", *full("gce", 16)),
    ("MaxAzureDiskVolumeCount", *full("azure", 16)),
    ("MaxCinderVolumeCount", *full("cinder", 256)),
    *[("MaxPDVolumeCountPredicate", *full(*each)) for each in (("ebs", 39), ("gce", 16), ("azure", 16))],
    ("MaxCSIVolumeCountPred", plain(csi_node("bad", 1)), pod(volumes=disks("ebs", 1, 2)), TOO_MANY),
    *[(name, *BINDING) for name in ("CheckVolumeBinding", "VolumeBindingPredicate")],
    *[(name, *VOLUME_ZONE) for name in ("NoVolumeZoneConflict", "VolumeZonePredicate")],
    *[(name, *AFFINITY) for name in ("MatchInterPodAffinity", "PodAffinityPredicate")],
    (
        "EvenPodsSpread",
        plain(*web_pods(bad=1)),
        pod(
            labels=WEB,
            topologySpreadConstraints=[{**NEAR_WEB, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        ),
        "spread",
    ),
]


@pytest.mark.parametrize(("name", "objects", "asking", "reason"), CASES, ids=[case[0] for case in CASES])
def test_a_predicate_does_its_job_only_when_listed(name, objects, asking, reason):
    found = rejections(under(objects, [entry(name)]), asking)
    assert list(found) == ["bad"]
    assert reason in found["bad"][0]
    assert not rejections(under(objects), asking)


@pytest.mark.parametrize("name", ["HostName", "PodFitsHost", "GeneralPredicates"])
def test_the_host_predicate_rules_out_nothing_for_a_pod_that_is_scheduled(name):
    assert not reasons(under(plain(), [entry(name)]), pod())


@pytest.mark.parametrize("listed", [[], [entry("CheckNodeCondition"), entry("CheckNodeUnschedulable")]])
def test_nodes_that_are_down_cordoned_or_lack_the_runtime_are_always_ruled_out(listed):
    simulated = node("simulated")
    simulated.status.runtime_handlers.add(name="simulated")
    nodes = [
        node("good", conditions={"Ready": "True", "NetworkUnavailable": "False"}),
        node("down", conditions={"Ready": "False"}),
        node("silent", conditions={"Ready": "Unknown"}),
        node("cut-off", conditions={"NetworkUnavailable": "True"}),
        node("full", conditions={"OutOfDisk": "True"}),
        node("cordoned", unschedulable=True),
        simulated,
    ]
    found = rejections(under(nodes, listed), pod(runtimeClassName="process"))
    assert found.keys() == {"down", "silent", "cut-off", "full", "cordoned", "simulated"}
    assert found["silent"] == ("node(s) were not ready", "Ready is Unknown")


@pytest.mark.parametrize(
    ("fields", "best_effort"),
    [
        ({"requests": {"cpu": "1m"}}, False),
        ({"requests": {"memory": 0}, "limits": {"memory": "1Mi"}}, False),
        ({"initContainers": [{"name": "init", "resources": {"requests": {"cpu": 1}}}]}, False),
        ({"requests": {"cpu": 0, "ephemeral-storage": "1Gi"}}, True),
        ({"overhead": {"cpu": 1}}, True),
    ],
)
def test_memory_pressure_repels_only_best_effort_pods(fields, best_effort):
    scheduler = under(sick("MemoryPressure"), [entry("CheckNodeMemoryPressure")])
    assert bool(rejections(scheduler, pod(**fields))) == best_effort


@pytest.mark.parametrize(
    ("presence", "expected"),
    [(True, {"one": "lacks b", "none": "lacks a, b"}), (False, {"one": "has a", "both": "has a, b"})],
)
def test_labels_must_all_be_present_or_all_absent(presence, expected):
    nodes = [node("none"), node("one", {"a": ""}), node("both", {"a": "1", "b": "2"})]
    listed = [entry("AnyName", labelsPresence={"labels": ["a", "b"], "presence": presence})]
    assert {name: why[1] for name, why in rejections(under(nodes, listed), pod()).items()} == expected


@pytest.mark.parametrize(
    ("objects", "selector", "ruled_out"),
    [
        ([service(), *web_pods(a1=1)], {}, {"a2", "b1", "bare"}),
        ([service(), *web_pods(a1=1)], {"rack": "2"}, {"a1", "b1", "bare"}),
        ([service(), *web_pods(b1=2, a2=1)], {}, {"a1", "b1", "bare"}),
        ([service(), *web_pods(bare=1)], {}, set()),
        ([service(), pod("far", "a1", WEB, {"namespace": "other"})], {}, set()),
        ([service()], {}, set()),
        (web_pods(a1=1), {}, set()),
        ([], {ZONE: "b"}, {"a1", "a2", "bare"}),
    ],
)
def test_a_services_pods_follow_the_first(objects, selector, ruled_out):
    nodes = [node("bare"), *(node(name, {ZONE: name[0], "rack": name[1]}) for name in ("b1", "a2", "a1"))]
    scheduler = under(nodes + objects, [entry("Together", serviceAffinity={"labels": [ZONE, "rack"]})])
    assert rejections(scheduler, pod(labels=WEB, nodeSelector=selector)).keys() == ruled_out


def test_service_affinity_follows_changes():
    peers, asking = web_pods(good=1), pod(labels=WEB)
    scheduler = under(plain(*peers), [entry("CheckServiceAffinity", serviceAffinity={"labels": [ZONE]})])
    assert not rejections(scheduler, asking)
    put(scheduler, service())
    assert rejections(scheduler, asking) == {
        "bad": ("node(s) didn't match service affinity", f"needs {ZONE}=b")
    }
    delete(scheduler, *peers)
    assert not rejections(scheduler, asking)


@pytest.mark.parametrize("name", ["CheckNodeLabelPresence", "CheckServiceAffinity"])
def test_with_no_labels_to_check_every_node_passes(name):
    assert not rejections(under(plain(service(), *web_pods(good=1)), [entry(name)]), pod(labels=WEB))


@pytest.mark.parametrize(
    ("objects", "limit"),
    [
        ([node("n", room={"attachable-volumes-aws-ebs": 50})], 50),
        ([node("n", room={"attachable-volumes-aws-ebs": 0}), csi_node("n", 5)], 0),
        ([node("n", room={"attachable-volumes-gce-pd": 1})], 39),
        ([node("n"), csi_node("n", 45)], 45),
        ([node("n", {"beta.kubernetes.io/instance-type": "m5.large"})], 25),
    ],
)
def test_a_node_may_have_its_own_disk_limit(objects, limit):
    scheduler = under(objects, [entry("MaxEBSVolumeCount")])
    assert not rejections(scheduler, pod(volumes=disks("ebs", *range(limit))))
    assert rejections(scheduler, pod(volumes=disks("ebs", *range(limit + 1)))) == {
        "n": (TOO_MANY, f"1 over the limit of {limit} for attachable-volumes-aws-ebs")
    }


def test_disks_count_once_and_through_claims():
    old = pod("old", "n", volumes=disks("gce", *range(16)))
    scheduler = under([node("n"), old, *claim(DISKS["gce"]("disk-3"))], [entry("MaxGCEPDVolumeCount")])
    assert not rejections(scheduler, CLAIMING)
    put(scheduler, *claim(DISKS["gce"]("another")))
    assert list(rejections(scheduler, CLAIMING)) == ["n"]
    assert not rejections(scheduler, pod(volumes=disks("ebs", 1)))
    delete(scheduler, old)
    assert not rejections(scheduler, CLAIMING)


def test_predicates_run_in_the_fixed_order():
    nodes = [node("n", room={"cpu": 1}, conditions={"DiskPressure": "True"}, taints=taints("NoSchedule"))]
    names = ["CheckNodeDiskPressure", "PodToleratesNodeTaints", "PodFitsResources"]
    for count, reason in enumerate(["disk pressure", "taint", "Insufficient cpu"], 1):
        assert reason in rejections(under(nodes, map(entry, names[:count])), pod(requests={"cpu": 2}))["n"][0]


def test_names_that_overlap_run_each_filter_once():
    scheduler = under([], map(entry, [*predicates.BY_NAME, *predicates.ALIASES] * 2))
    filters = [(type(each), each.name) for each in framework_of(scheduler).profile.filters]
    assert len(filters) == len(set(filters))
