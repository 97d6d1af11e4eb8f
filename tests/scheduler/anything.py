"""Random objects that between them bring every plugin of the default profile into play."""

from berth import api
from tests.scheduler.builders import node, pod, port, quantities, requiring, taint, term

HOST, ZONE, GPU = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/gpu"
NAMESPACES = ("default", "other")


def any_node(rng, name):
    labels = rng.choice([{}, {ZONE: "a"}, {ZONE: "a"}, {ZONE: "b"}, {ZONE: "b", "cores": "9"}, {ZONE: "c"}])
    made = node(
        name,
        cpu=rng.choice([None, 1, 2, 2, "3300m", 4]),
        memory=rng.choice([None, "1Gi", "3Gi", "7001M", "8Gi"]),
        pods=rng.choice([2, 110, 110]),
        extended={GPU: rng.choice([None, 2])},
        labels={HOST: name, **labels},
        runtimes=rng.choice([[], [], ["process"], ["simulated"]]),
        taints=rng.choice([[], [], [], [taint("a")], [taint("b", effect="PreferNoSchedule")]]),
        unschedulable=rng.random() < 0.1,
    )
    if rng.random() < 0.4:
        made.status.images.add(names=["app:latest"], size_bytes=900 << 20)
    return made


def any_labels(rng):
    return {"app": rng.choice("xxy")}


def any_pod(rng):
    """Each feature is rare enough that most pods still fit somewhere."""
    zoned = {"weight": 7, "preference": term(f"{ZONE} In b")}
    preferring = {"node_affinity": {"preferred_during_scheduling_ignored_during_execution": [zoned]}}
    claim = {"persistent_volume_claim": {"claim_name": rng.choice(["c0", "c1"])}}
    features = [
        {"extended": {GPU: 1}},
        {"ports": [port(80, ip=rng.choice(["", "10.0.0.1"]))]},
        {"node_selector": {ZONE: "a"}},
        {"affinity": rng.choice([requiring(term("cores Gt 7"), term(f"{ZONE} NotIn b")), preferring])},
        {"affinity": _any_pod_affinity(rng)},
        {"affinity": _any_pod_affinity(rng)},
        {"affinity": _any_pod_affinity(rng)},
        {"topology_spread_constraints": [_any_spread(rng)]},
        {"topology_spread_constraints": [_any_spread(rng), _any_spread(rng)]},
        {"volumes": [{"name": "v", "volume_source": claim}]},
        {"volumes": [{"name": "v", "volume_source": rng.choice([claim, {"iscsi": {"iqn": "disk"}}])}]},
        {"tolerations": rng.choice([[{"key": "a"}], [{"operator": "Exists"}]])},
        rng.choice([{"runtime_class_name": "process"}, {"preemption_policy": "Never"}]),
    ]
    made = pod(
        cpu=rng.choice([None, "250m", "700m", 1, 2]),
        memory=rng.choice([None, None, "300Mi", "1Gi"]),
        labels=any_labels(rng),
        priority=rng.randrange(3),
        **{name: value for each in rng.sample(features, rng.randrange(3)) for name, value in each.items()},
    )
    made.metadata.namespace = rng.choice(["default", *NAMESPACES])
    if rng.random() < 0.2:
        made.metadata.owner_references.add(
            api_version="apps/v1", kind="ReplicaSet", name="set", controller=True
        )
    return made


def any_object(rng):
    """Of a kind other than Node and Pod. There are few names, so they often recur."""
    meta = {"name": "set", "namespace": rng.choice(NAMESPACES)}
    selector, number = {"match_labels": any_labels(rng)}, rng.randrange(2)
    return rng.choice(
        [
            api.Namespace(metadata={"name": meta["namespace"], "labels": {"team": rng.choice("ab")}}),
            api.Service(metadata=meta, spec={"selector": any_labels(rng)}),
            api.ReplicaSet(metadata=meta, spec={"selector": selector}),
            api.PodDisruptionBudget(
                metadata=meta, spec={"selector": selector}, status={"disruptions_allowed": number}
            ),
            _any_claim(rng, meta["namespace"], number),
            _any_claim(rng, "default", 1 - number),
            _any_volume(rng, number),
            _any_volume(rng, 1 - number),
            api.StorageClass(
                metadata={"name": "local"},
                provisioner=rng.choice(["disks", "kubernetes.io/no-provisioner"]),
                volume_binding_mode=rng.choice(["Immediate", "WaitForFirstConsumer", "WaitForFirstConsumer"]),
            ),
            api.CSINode(
                metadata={"name": f"n{rng.randrange(3)}"},
                spec={"drivers": [{"name": "disks", "allocatable": {"count": number}}]},
            ),
        ]
    )


def _any_pod_affinity(rng):
    about = {"label_selector": {"match_labels": any_labels(rng)}, "topology_key": rng.choice([HOST, ZONE])}
    about |= rng.choice(
        [{}, {"namespaces": NAMESPACES}, {"namespace_selector": {"match_labels": {"team": "a"}}}]
    )
    required = {"required_during_scheduling_ignored_during_execution": [about]}
    weighted = {"weight": rng.randrange(1, 100), "pod_affinity_term": about}
    preferred = {"preferred_during_scheduling_ignored_during_execution": [weighted]}
    return {rng.choice(["pod_affinity", "pod_anti_affinity"]): rng.choice([required, required, preferred])}


def _any_spread(rng):
    return {
        "max_skew": 1,
        "topology_key": rng.choice([HOST, ZONE]),
        "when_unsatisfiable": rng.choice(["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]),
        "label_selector": {"match_labels": any_labels(rng)},
        "node_taints_policy": rng.choice([None, "Honor"]),
    }


def _any_claim(rng, namespace, number):
    claim = api.PersistentVolumeClaim(
        metadata={"name": f"c{number}", "namespace": namespace},
        spec={
            "access_modes": [rng.choice(["ReadWriteOnce", "ReadWriteOncePod"])],
            "storage_class_name": "local",
            "resources": {"requests": quantities({"storage": "1Gi"})},
        },
    )
    if rng.random() < 0.6:
        claim.spec.volume_name = f"v{number}"
        claim.metadata.annotations["pv.kubernetes.io/bind-completed"] = "yes"
    return claim


def _any_volume(rng, number):
    in_zone = {"required": {"node_selector_terms": [term(f"{ZONE} In {rng.choice('ab')}")]}}
    return api.PersistentVolume(
        metadata={"name": f"v{number}", "labels": rng.choice([{}, {}, {ZONE: "a"}])},
        spec={
            "capacity": quantities({"storage": "1Gi"}),
            "access_modes": ["ReadWriteOnce", "ReadWriteOncePod"],
            "storage_class_name": "local",
            "node_affinity": rng.choice([None, in_zone]),
            "persistent_volume_source": {"csi": {"driver": "disks", "volume_handle": f"v{number}"}},
        },
        status={"phase": "Available"},
    )
