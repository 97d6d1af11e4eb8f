import pytest

from berth.errors import Invalid
from berth.machinery import kinds, objects
from berth_apiserver import rules
from tests.apiserver.rules.builders import (
    APP,
    SAMPLES,
    created,
    replaced,
    updated,
    value_at,
    with_status,
    written,
)

TERMS = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
SIZE = "spec.resources.requests.storage"


def refused_paths(action, *arguments):
    with pytest.raises(Invalid) as refusal:
        action(*arguments)
    return [fault.path.replace("[", ".").replace("]", "") for fault in refusal.value.fields]


def test_every_kind_that_can_be_written_has_a_sample():
    assert {kind.name for kind in kinds.KINDS if not kind.read_only} <= set(SAMPLES)


@pytest.mark.parametrize("sample", SAMPLES)
def test_neither_the_first_manifest_nor_the_stored_object_changes_anything(sample):
    old = created(sample)
    assert replaced(old, written(sample)) == old
    assert replaced(old, objects.copy(old)) == old


def test_applying_every_sample_again_changes_nothing(client):
    manifests = [sample for name, sample in SAMPLES.items() if name != "SmallPod"]
    assert {result.outcome for result in client.apply(manifests)} == {"created"}
    assert {result.outcome for result in client.apply(manifests)} == {"unchanged"}


def test_label_keys_keep_the_values_that_the_pod_was_created_with():
    old = created("Pod")
    assert replaced(old, written("Pod", "metadata.labels.version: v2")).spec == old.spec


@pytest.mark.parametrize(
    ("sample", "path", "value"),
    [
        ("SmallPod", "spec.nodeName", "node-1"),
        ("SmallPod", "spec.nodeSelector.disk", "ssd"),
        ("Pod", f"{APP}.env.0.value", "slow"),
        ("Pod", f"{APP}.resources.limits.cpu", "2"),
        ("Pod", "spec.activeDeadlineSeconds", "601"),
        ("Pod", "spec.activeDeadlineSeconds", "null"),
        ("Pod", "spec.tolerations", "null"),
        ("Pod", "spec.schedulingGates.0.name", "other"),
        ("Pod", "spec.nodeSelector", "{disk: hdd}"),
        ("Pod", TERMS, "[{matchExpressions: [{key: rack, operator: Exists}]}]"),
        ("ReplicaSet", "spec.selector.matchLabels.app", "web"),
        ("StatefulSet", "spec.serviceName", "other"),
        ("StatefulSet", f"spec.volumeClaimTemplates.0.{SIZE}", "2Gi"),
        ("Job", "spec.template.spec.containers.0.image", "other"),
        ("Job", "spec.template.spec.nodeSelector.disk", "ssd"),
        ("Job", "spec.completions", "6"),
        ("Service", "spec.clusterIP", "10.0.0.7"),
        ("EndpointSlice", "addressType", "FQDN"),
        ("PersistentVolume", "spec.nfs.path", "/other"),
        ("PersistentVolumeClaim", SIZE, "3Gi"),
        ("PersistentVolumeClaim", "spec.accessModes.0", "ReadWriteMany"),
        ("StorageClass", "parameters.server", "other"),
        ("CSINode", "spec.drivers.0.nodeID", "other"),
        ("PriorityClass", "value", "1"),
        ("RoleBinding", "roleRef.name", "other"),
        ("Secret", "type", "other"),
    ],
)
def test_a_forbidden_change_is_named(sample, path, value):
    assert refused_paths(updated, created(sample), f"{path}: {value}") == [path]


@pytest.mark.parametrize(
    ("sample", "before", "edits", "generation"),
    [
        ("Pod", "", "metadata.labels.tier: front", 1),
        ("Pod", "", f"{APP}.image: 'nginx:2'", 2),
        ("Pod", "", "spec.activeDeadlineSeconds: 5", 2),
        ("Pod", "", "spec.tolerations.0.tolerationSeconds: 5", 2),
        ("Pod", "", "spec.nodeSelector.rack: r1, spec.schedulingGates: null", 2),
        ("Deployment", "", "metadata.labels.tier: front", 1),
        ("Deployment", "", "spec.replicas: 3", 2),
        ("StatefulSet", "", "spec.updateStrategy.type: OnDelete", 2),
        ("Job", "", "spec.completions: 7, spec.parallelism: 7", 2),
        ("Job", "spec.suspend: true", "spec.template.spec.nodeSelector.disk: ssd", 2),
        ("PodDisruptionBudget", "", "spec.minAvailable: 1", 2),
        ("PersistentVolumeClaim", "", "spec.volumeName: data, spec.storageClassName: fast", 0),
        ("ConfigMap", "immutable: true", "metadata.labels.tier: front", 0),
    ],
)
def test_a_permitted_change_raises_the_generation_if_it_is_in_the_spec(sample, before, edits, generation):
    assert updated(created(sample, before), edits).metadata.generation == generation


@pytest.mark.parametrize("sample", ["ConfigMap", "Secret"])
def test_immutable_data_stays(sample):
    old = created(sample, "immutable: true")
    assert refused_paths(updated, old, "data.more: bmV3, immutable: false") == ["immutable", "data.more"]


def test_a_bound_claim_can_grow_but_not_shrink():
    old = with_status(created("PersistentVolumeClaim"), "status: {phase: Bound, capacity: {storage: 2Gi}}")
    assert value_at(updated(old, f"{SIZE}: 3Gi"), SIZE) == "3Gi"
    assert refused_paths(updated, old, f"{SIZE}: 1Gi") == [SIZE]


def test_a_service_that_changes_type_drops_what_the_old_type_had():
    spec = updated(created("Service"), "spec.type: ClusterIP, spec.externalIPs: null").spec
    assert not spec.HasField("allocate_load_balancer_node_ports")
    assert (spec.external_traffic_policy, spec.ports[0].node_port) == ("", 0)


def test_finalizers_can_only_go_while_deleting():
    old = created("Pod")
    old.metadata.deletion_timestamp.seconds = 1
    assert not updated(old, "metadata.finalizers: null").metadata.finalizers
    assert refused_paths(updated, old, "metadata.finalizers: [example.com/new]") == ["metadata.finalizers"]


def test_a_namespace_loses_its_finalizer_only_while_deleting():
    old = created("Namespace")
    assert updated(old, "spec.finalizers: [example.com/new]").spec.finalizers == ["kubernetes"]
    old.metadata.deletion_timestamp.seconds = 1
    assert updated(old, "spec.finalizers: [example.com/new]").spec.finalizers == []


@pytest.mark.parametrize(
    ("sample", "path", "value"),
    [
        ("SmallPod", "status.phase", "Done"),
        ("SmallPod", "status.qosClass", "Guaranteed"),
        ("ReplicaSet", "status.observedGeneration", "-1"),
        ("Deployment", "status.readyReplicas", "1"),
        ("Job", "status.failed", "-1"),
        ("PodDisruptionBudget", "status.disruptionsAllowed", "-1"),
        ("Node", "status.capacity.cpu", "-1"),
        ("Node", "status.allocatable.pods", "1500m"),
        ("Namespace", "status.phase", "Terminating"),
    ],
)
def test_a_bad_status_is_named(sample, path, value):
    assert refused_paths(with_status, created(sample), f"{path}: {value}") == [path]


def test_a_pod_keeps_its_class_and_never_leaves_its_last_phase():
    done = with_status(created("SmallPod"), "status: {phase: Succeeded}")
    assert done.status.qos_class == "BestEffort"
    assert refused_paths(with_status, done, "status.phase: Running") == ["status.phase"]


def test_a_status_sent_without_the_codec_has_its_quantities_checked():
    old = created("Node")
    node = objects.copy(old)
    node.status.capacity["memory"].string = "8GB"
    assert refused_paths(rules.prepare_status, node, old) == ["status.capacity.memory"]
