import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api
from berth_scheduler.framework.pods import Shapes
from berth_scheduler.plugins.volumes import AttachLimits, DiskConflicts, SoleUse, VolumeBinding, VolumeZone
from tests.scheduler.builders import delete, drain, node, pod, put, quantities, scheduler_of, term
from tests.scheduler.probe import objections, passing, table_of

ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
EBS = "ebs.csi.aws.com"
IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
NODES = [node(name, labels={"host": name, ZONE: zone}) for name, zone in zip("abc", "xxy", strict=True)]


def using(*sources, name="p", on=None):
    """A pod with these volumes, of which a string names a claim."""
    sources = [{"persistent_volume_claim": {"claim_name": s}} if isinstance(s, str) else s for s in sources]
    volumes = [{"name": f"v{number}", "volume_source": source} for number, source in enumerate(sources)]
    return pod(name, volumes=volumes, node_name=on)


def claim(name="data", size="1Gi", modes=("ReadWriteOnce",), meta=None, phase=None, **spec):
    return api.PersistentVolumeClaim(
        metadata={"name": name, "namespace": "default", "uid": name, **(meta or {})},
        spec={
            "access_modes": modes,
            "resources": {"requests": quantities({"storage": size})},
            "storage_class_name": "local",
            **spec,
        },
        status={"phase": phase},
    )


def bound_claim(name="data", to="pv", **fields):
    return claim(
        name, volume_name=to, meta={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, **fields
    )


def volume(name="pv", reach=None, size="1Gi", phase="Available", source=None, meta=None, **spec):
    return api.PersistentVolume(
        metadata={"name": name, "uid": name, **(meta or {})},
        spec={
            "capacity": quantities({"storage": size}),
            "access_modes": ["ReadWriteOnce"],
            "storage_class_name": "local",
            "persistent_volume_source": source,
            "node_affinity": reach and {"required": {"node_selector_terms": [term(reach)]}},
            **spec,
        },
        status={"phase": phase},
    )


def storage_class(provisioner="kubernetes.io/no-provisioner", mode="WaitForFirstConsumer", zones=()):
    return api.StorageClass(
        metadata={"name": "local"},
        provisioner=provisioner,
        volume_binding_mode=mode,
        allowed_topologies=[{"match_label_expressions": [{"key": ZONE, "values": [zone]}]} for zone in zones],
    )


def csi_node(name, count, driver=EBS):
    drivers = [{"name": driver, "allocatable": {"count": count}}]
    return api.CSINode(metadata={"name": name}, spec={"drivers": drivers})


def csi(handle, driver=EBS):
    return {"csi": {"driver": driver, "volume_handle": handle}}


def ebs(volume_id, read_only=False):
    return {"aws_elastic_block_store": {"volume_id": volume_id, "read_only": read_only}}


def gce(name, read_only=False):
    return {"gce_persistent_disk": {"pd_name": name, "read_only": read_only}}


def iscsi(iqn, read_only=False, lun=0):
    return {"iscsi": {"iqn": iqn, "lun": lun, "read_only": read_only}}


def rbd(monitors, pool="rbd", read_only=False):
    return {"rbd": {"monitors": list(monitors), "pool": pool, "image": "i", "read_only": read_only}}


def owned_by(uid):
    return {"owner_references": [{"uid": uid, "controller": True}]}


def reserved_for(name, uid=""):
    return {"name": name, "namespace": "default", "uid": uid}


EPHEMERAL = {"ephemeral": {"volume_claim_template": {}}}


@pytest.mark.parametrize(
    "plugin", [AttachLimits(), DiskConflicts(), SoleUse(), VolumeBinding(), VolumeZone()]
)
@pytest.mark.parametrize("candidate", [using(), using({"empty_dir": {}})])
def test_a_pod_without_disks_is_not_filtered(plugin, candidate):
    assert plugin.prepare(Shapes().of(candidate), table_of(*NODES, csi_node("a", 0))) is None


@pytest.mark.parametrize(
    ("wanted", "held", "clashes"),
    [
        (gce("d"), gce("d"), True),
        (gce("d"), gce("e"), False),
        (gce("d", True), gce("d"), True),
        (gce("d"), gce("d", True), True),
        (gce("d", True), gce("d", True), False),
        (gce("d"), ebs("d"), False),
        (ebs("d", True), ebs("d", True), True),
        (iscsi("q"), iscsi("q", lun=1), True),
        (iscsi("q", True), iscsi("q", True), False),
        (rbd("mn"), rbd("no"), True),
        (rbd("m"), rbd("n"), False),
        (rbd("m"), rbd("m", "other"), False),
        (rbd("m", read_only=True), rbd("m", read_only=True), False),
    ],
)
def test_disk_conflicts(wanted, held, clashes):
    nodes = table_of(*NODES, using(held, name="r", on="a"))
    assert passing(DiskConflicts(), using(wanted), nodes) == ("b c" if clashes else "a b c")
    with nodes.trial(nodes.row_of("a"), without=["r"]):
        assert passing(DiskConflicts(), using(wanted), nodes) == "a b c"


def test_a_claim_for_one_pod_bars_all_nodes_until_its_user_goes():
    user = using("sole", "shared", name="r", on="b")
    nodes = table_of(*NODES, claim("sole", modes=["ReadWriteOncePod"]), claim("shared"), user)
    assert passing(SoleUse(), using("shared"), nodes) == "a b c"
    assert passing(SoleUse(), using("sole"), nodes) == ""
    (particulars,) = objections(SoleUse(), using("sole"), nodes)["a"].values()
    assert particulars == "claim sole is used by default/r"
    with nodes.trial(nodes.row_of("b"), without=["r"]):
        assert passing(SoleUse(), using("sole"), nodes) == "a b c"


@pytest.mark.parametrize(
    ("wanted", "held", "limit", "fits"),
    [
        (["one"], [], 1, True),
        (["one"], [], 0, False),
        (["one"], [], None, True),
        (["one", "two"], [], 1, False),
        (["one", "one"], [], 1, True),
        (["one"], ["two"], 1, False),
        (["one"], ["two", "two"], 2, True),
        (["one"], ["one", "two"], 1, True),
        (["one"], ["foreign", "missing"], 1, True),
        (["foreign"], ["one"], 1, True),
        (["unbound"], ["one"], 1, False),
        (["one"], ["unbound"], 1, False),
        (["unbound"], ["unbound"], 1, True),
        (["in-tree"], ["two"], 1, False),
        (["in-tree"], ["one"], 1, True),
        ([ebs("vol-9")], ["one"], 1, False),
        ([ebs("vol-1")], ["one"], 1, True),
        (["one"], [ebs("vol-9")], 1, False),
        ([{"csi": {"driver": EBS}}], ["one"], 1, True),
        ([EPHEMERAL], ["one"], 1, False),
        (["one"], [EPHEMERAL], 1, False),
    ],
)
def test_attach_limits(wanted, held, limit, fits):
    sources = {
        "one": csi("vol-1"),
        "two": csi("vol-2"),
        "foreign": csi("vol-1", "other"),
        "in-tree": ebs("aws://x/vol-1"),
    }
    nodes = table_of(
        *NODES,
        csi_node("a", limit),
        storage_class("kubernetes.io/aws-ebs"),
        *map(claim, ["unbound", "p-v0", "r0-v0"]),
        *(bound_claim(name, name) for name in sources),
        *(volume(name, source=source) for name, source in sources.items()),
        *(using(source, name=f"r{number}", on="a") for number, source in enumerate(held)),
    )
    assert passing(AttachLimits(), using(*wanted), nodes) == ("a b c" if fits else "b c")


NAMES, NODE_NAMES = st.sampled_from("stuv"), st.sampled_from("abc")
CHANGES = st.one_of(
    st.builds(bound_claim, NAMES, NAMES),
    st.builds(volume, NAMES, source=st.builds(csi, NAMES)),
    st.builds(csi_node, NODE_NAMES, st.integers(0, 2)),
    st.builds(using, NAMES, NAMES, name=NAMES, on=NODE_NAMES),
    st.builds(node, NODE_NAMES),
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(CHANGES, st.integers(0, 3)), min_size=10, max_size=25))
def test_attach_counts_that_were_kept_equal_fresh_ones(changes):
    start = [*NODES, storage_class(EBS), *map(claim, "stuv"), *(csi_node(name, 2) for name in "abc")]
    scheduler, held = scheduler_of(*start), {(type(obj), obj.metadata.name): obj for obj in start}
    for obj, keep in changes:
        key = type(obj), obj.metadata.name
        if keep:
            held[key] = obj
            put(scheduler, obj)
        elif key in held:
            delete(scheduler, held.pop(key))
        kept = objections(AttachLimits(), using("s"), scheduler.cache.nodes)
        assert kept == objections(AttachLimits(), using("s"), table_of(*held.values()))


@pytest.mark.parametrize(
    ("of_volume", "of_node", "fits"),
    [
        ({ZONE: "x"}, {ZONE: "x"}, True),
        ({ZONE: "x"}, {ZONE: "y"}, False),
        ({ZONE: "x__y"}, {ZONE: "y"}, True),
        ({ZONE: "x____z"}, {ZONE: "y"}, True),
        ({ZONE: "x"}, {}, True),
        ({ZONE: "x"}, {REGION: "r"}, False),
        ({ZONE: "x", REGION: "r"}, {ZONE: "x", REGION: "s"}, False),
        ({OLD_ZONE: "x"}, {ZONE: "x"}, True),
        ({OLD_ZONE: "x"}, {OLD_ZONE: "y", ZONE: "x"}, False),
        ({ZONE: "x"}, {OLD_ZONE: "x"}, False),
    ],
)
def test_volume_zone(of_volume, of_node, fits):
    nodes = table_of(node("n", labels=of_node), bound_claim(), volume(meta={"labels": of_volume}))
    assert passing(VolumeZone(), using("data"), nodes) == ("n" if fits else "")


@pytest.mark.parametrize(
    ("plugin", "source", "existing", "expected"),
    [
        (SoleUse(), "data", [], 'persistentvolumeclaim "data" not found'),
        (VolumeBinding(), "data", [], 'persistentvolumeclaim "data" not found'),
        (
            VolumeBinding(),
            "data",
            [bound_claim(phase="Lost")],
            'persistentvolumeclaim "data" bound to non-existent persistentvolume "pv"',
        ),
        (
            VolumeBinding(),
            "data",
            [claim(meta={"deletion_timestamp": {"seconds": 1}})],
            'persistentvolumeclaim "data" is being deleted',
        ),
        (VolumeBinding(), "data", [claim()], IMMEDIATE),
        (VolumeBinding(), "data", [claim(), storage_class(mode="Immediate")], IMMEDIATE),
        (VolumeBinding(), "data", [claim(volume_name="pv"), volume(), storage_class()], IMMEDIATE),
        (
            VolumeBinding(),
            EPHEMERAL,
            [],
            'waiting for ephemeral volume controller to create the persistentvolumeclaim "p-v0"',
        ),
        (
            VolumeBinding(),
            EPHEMERAL,
            [claim("p-v0", meta=owned_by("another"))],
            "PVC default/p-v0 was not created for pod default/p (pod is not owner)",
        ),
        (VolumeZone(), "data", [bound_claim()], 'persistentvolume "pv" not found'),
        (VolumeZone(), "data", [claim()], 'storageclass.storage.k8s.io "local" not found'),
    ],
)
def test_claims_that_keep_a_pod_from_every_node(plugin, source, existing, expected):
    assert objections(plugin, using(source), table_of(*NODES, *existing)) == expected


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        (claim(), volume(reach="host In a"), "a"),
        (claim(), volume(reach="host NotIn a"), "b c"),
        (claim(), volume(), "a b c"),
        (claim(size="1025Mi"), volume(), ""),
        (claim(modes=["ReadWriteOnce", "ReadOnlyMany"]), volume(), ""),
        (claim(), volume(storage_class_name="other"), ""),
        (claim(), volume(meta={"annotations": {"volume.beta.kubernetes.io/storage-class": "other"}}), ""),
        (claim(volume_mode="Block"), volume(), ""),
        (claim(volume_mode="Filesystem"), volume(), "a b c"),
        (claim(volume_attributes_class_name="gold"), volume(), ""),
        (claim(selector={"match_labels": {"k": "v"}}), volume(), ""),
        (claim(selector={"match_labels": {"k": "v"}}), volume(meta={"labels": {"k": "v"}}), "a b c"),
        (claim(), volume(phase="Released"), ""),
        (claim(), volume(meta={"deletion_timestamp": {"seconds": 1}}), ""),
        (claim(), volume(claim_ref=reserved_for("other")), ""),
        (claim(), volume(claim_ref=reserved_for("data", "an earlier one")), ""),
        (claim(modes=["ReadWriteMany"]), volume(claim_ref=reserved_for("data"), phase="Bound"), "a b c"),
        (claim(size="2Gi"), volume(claim_ref=reserved_for("data")), ""),
        (bound_claim(), volume(reach=f"{ZONE} In x"), "a b"),
    ],
)
def test_which_volume_suits_a_claim(wanted, offered, expected):
    nodes = table_of(*NODES, storage_class(), wanted, offered)
    assert passing(VolumeBinding(), using("data"), nodes) == expected


SELECTED = {"annotations": {"volume.kubernetes.io/selected-node": "b"}}


@pytest.mark.parametrize(
    ("sources", "existing", "expected"),
    [
        (["data", "big"], [volume("1", "host In a b", "5Gi"), volume("2", "host In b")], "b"),
        (["big", "data"], [volume("1", size="5Gi"), volume("2", size="2Gi")], "a b c"),
        (["data"], [volume("1"), volume("2", "host In c", claim_ref=reserved_for("data"))], "c"),
        (["data"], [storage_class(EBS)], "a b c"),
        (["data"], [storage_class(EBS, zones="yz")], "c"),
        (["data"], [storage_class(EBS, zones="y"), volume(reach="host In a")], "a c"),
        (["data"], [storage_class(EBS), claim(meta=SELECTED)], "b"),
        (["data"], [storage_class(EBS, zones="y"), claim(meta=SELECTED), volume()], ""),
        ([EPHEMERAL], [claim("p-v0", meta=owned_by("p")), volume(reach="host In c")], "c"),
    ],
)
def test_claims_that_wait_for_their_pod(sources, existing, expected):
    nodes = table_of(*NODES, storage_class(), claim(), claim("big", "5Gi"), *existing)
    assert passing(VolumeBinding(), using(*sources), nodes) == expected


@pytest.mark.parametrize(
    ("plugin", "sources", "existing", "expected"),
    [
        (
            DiskConflicts(),
            [gce("d")],
            [using(gce("d"), name="r", on="a")],
            {"node(s) had no available disk": "GCE disk d is mounted by default/r"},
        ),
        (
            AttachLimits(),
            [ebs("1"), ebs("2"), ebs("3")],
            [csi_node("a", 1)],
            {"node(s) exceed max volume count": f"2 over the limit of 1 for {EBS}"},
        ),
        (
            VolumeZone(),
            ["data"],
            [bound_claim(), volume(meta={"labels": {ZONE: "y__z"}})],
            {"node(s) had no available volume zone": f"volume pv needs {ZONE}=y or z"},
        ),
        (
            VolumeBinding(),
            ["data", "more"],
            [bound_claim(), volume(reach="host In b"), claim("more", "2Gi"), storage_class()],
            {
                "node(s) didn't match PersistentVolume's node affinity": 'volume pv needs host=b, has "a"',
                "node(s) didn't find available persistent volumes to bind": (
                    "no free volume suits a claim of 2Gi, and class local makes none"
                ),
            },
        ),
        (
            VolumeBinding(),
            ["data"],
            [bound_claim()],
            {
                "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)": (
                    "volume pv doesn't exist"
                )
            },
        ),
    ],
)
def test_reasons_and_particulars(plugin, sources, existing, expected):
    assert objections(plugin, using(*sources), table_of(*NODES, *existing))["a"] == expected


def test_a_waiting_pod_is_placed_once_its_storage_is_there():
    scheduler = scheduler_of(*NODES, storage_class(), using("data"))
    assert drain(scheduler) == {"p": None}
    put(scheduler, claim())
    assert drain(scheduler, now=100) == {"p": None}
    put(scheduler, volume(reach="host In c"))
    assert drain(scheduler, now=200) == {"p": "c"}
