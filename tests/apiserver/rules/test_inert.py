import pytest

from berth_apiserver import rules
from berth_apiserver.rules import inert
from tests.apiserver.rules.builders import APP, written

TEMPLATE_APP = "spec.template.spec.containers"


@pytest.mark.parametrize(
    ("sample", "edits", "expected"),
    [
        ("SmallPod", "", []),
        ("SmallPod", f"spec.securityContext: {{}}, {APP}.resources.requests.cpu: 1", []),
        ("SmallPod", f"{APP}.env: [{{name: A, valueFrom: {{fieldRef: {{fieldPath: metadata.name}}}}}}]", []),
        (
            "SmallPod",
            "spec.containers: [{name: a, lifecycle: {stopSignal: A}}, {name: b, lifecycle: {stopSignal: B}}]",
            ["spec.containers.lifecycle.stopSignal"],
        ),
        (
            "Deployment",
            f"{TEMPLATE_APP}.0.lifecycle.stopSignal: SIGINT, spec.strategy.type: Recreate",
            [f"{TEMPLATE_APP}.lifecycle.stopSignal"],
        ),
        ("Node", "spec.podCIDR: null", []),
        ("Node", "spec.podCIDR: null, spec.taints.0.effect: PreferNoSchedule", []),
        ("IngressClass", "", ["*"]),
        ("Role", "", []),
        ("Secret", "", []),
        ("Namespace", "", []),
    ],
)
def test_inert_fields(sample, edits, expected):
    assert rules.inert_fields(written(sample, edits)) == expected


def test_affinity_is_acted_on():
    found = [path for path in rules.inert_fields(written("Pod")) if path.startswith("spec.affinity")]
    assert found == []


@pytest.mark.parametrize(
    ("sample", "read"),
    [
        ("Service", "spec.selector"),
        ("PodDisruptionBudget", "spec.selector"),
        ("PersistentVolume", "spec.nodeAffinity"),
        ("PersistentVolumeClaim", "spec.resources"),
        ("StorageClass", "volumeBindingMode"),
    ],
)
def test_what_the_scheduler_reads_of_other_kinds_is_acted_on(sample, read):
    assert not [path for path in rules.inert_fields(written(sample)) if path.startswith(("*", read))]


@pytest.mark.parametrize(("protocol", "is_inert"), [("TCP", False), ("UDP", False), ("SCTP", True)])
def test_only_tcp_and_udp_ports_of_a_service_are_served(protocol, is_inert):
    found = rules.inert_fields(written("Service", f"spec.ports: [{{port: 53, protocol: {protocol}}}]"))
    assert ("spec.ports.protocol" in found) == is_inert


def test_the_table_names_only_fields_that_exist():
    for message, entries in inert._FIELDS.items():
        names = {field.json_name for field in message.DESCRIPTOR.fields}
        assert {entry.partition("=")[0] for entry in entries} <= names
