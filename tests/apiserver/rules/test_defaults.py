import pytest
import yaml

from berth import api
from berth.errors import Invalid
from berth.machinery import objects
from berth_apiserver import rules
from tests.apiserver.rules.builders import APP, created, replaced, value_at, written

ANTI = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.0"
NOT_READY, UNREACHABLE = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"


@pytest.mark.parametrize(
    ("sample", "edits", "path", "expected"),
    [
        ("SmallPod", "", "status", "{phase: Pending, qosClass: BestEffort}"),
        ("SmallPod", "status.phase: Running", "status.phase", "Pending"),
        ("SmallPod", "", "metadata.generation", "1"),
        ("SmallPod", "", "spec.restartPolicy", "Always"),
        ("SmallPod", "", "spec.serviceAccountName", "default"),
        ("SmallPod", "spec.serviceAccount: robot", "spec.serviceAccountName", "robot"),
        ("SmallPod", "", "spec.terminationGracePeriodSeconds", "30"),
        ("SmallPod", "spec.terminationGracePeriodSeconds: 0", "spec.terminationGracePeriodSeconds", "0"),
        ("SmallPod", "", f"{APP}.imagePullPolicy", "IfNotPresent"),
        ("SmallPod", f"{APP}.image: 'host:5000/app'", f"{APP}.imagePullPolicy", "Always"),
        ("SmallPod", f"{APP}.image: 'app@sha256:0a'", f"{APP}.imagePullPolicy", "IfNotPresent"),
        ("SmallPod", f"{APP}.resources.limits: {{cpu: 1, memory: 1Gi}}", "status.qosClass", "Guaranteed"),
        ("SmallPod", f"{APP}.resources.limits: {{cpu: 1}}", "status.qosClass", "Burstable"),
        ("SmallPod", f"{APP}.resources.requests.cpu: 100u", f"{APP}.resources.requests.cpu", "1m"),
        ("SmallPod", "spec.resources.limits.memory: 1Gi", "spec.resources.requests", "{memory: 1Gi}"),
        (
            "SmallPod",
            f"spec.hostNetwork: true, {APP}.ports: [{{containerPort: 53}}]",
            f"{APP}.ports",
            "[{containerPort: 53, hostPort: 53, protocol: TCP}]",
        ),
        ("Pod", "", f"{APP}.resources.requests.cpu", "500m"),
        ("Pod", "", f"{APP}.resources.requests.memory", "1Gi"),
        ("Pod", "", f"{APP}.livenessProbe.periodSeconds", "10"),
        ("Pod", "", "spec.volumes.0", "{name: scratch, emptyDir: {}}"),
        ("Pod", "", "spec.volumes.2.configMap.defaultMode", "420"),
        ("Pod", "", "status.conditions.0.reason", "SchedulingGated"),
        (
            "Pod",
            "",
            f"{ANTI}.labelSelector.matchExpressions",
            "[{key: app, operator: In, values: [web]}, {key: version, operator: NotIn, values: [v1]}]",
        ),
        ("Deployment", "", "spec.replicas", "1"),
        ("Deployment", "spec.replicas: 0", "spec.replicas", "0"),
        ("Deployment", "", "spec.strategy.rollingUpdate", "{maxSurge: 25%, maxUnavailable: 25%}"),
        ("Deployment", "spec.strategy.type: Recreate", "spec.strategy", "{type: Recreate}"),
        ("Deployment", "", "spec.template.spec.containers.0.resources.requests", "null"),
        ("Deployment", "", "spec.template.spec.tolerations", "null"),
        ("DaemonSet", "", "spec.updateStrategy.rollingUpdate", "{maxSurge: 0, maxUnavailable: 1}"),
        ("DaemonSet", "", "spec.template.spec.containers.0.ports.0.hostPort", "null"),
        ("StatefulSet", "", "spec.updateStrategy", "{type: RollingUpdate, rollingUpdate: {partition: 0}}"),
        ("Job", "", "spec.selector.matchLabels", "{batch.kubernetes.io/controller-uid: uid-1}"),
        ("Job", "", "spec.template.metadata.labels.job-name", "render"),
        ("Job", "", "spec.podReplacementPolicy", "Failed"),
        ("Service", "", "spec.ports.0.targetPort", "80"),
        ("Service", "", "spec.externalTrafficPolicy", "Cluster"),
        ("Service", "", "spec.sessionAffinityConfig.clientIP.timeoutSeconds", "10800"),
        ("PersistentVolume", "", "spec.persistentVolumeReclaimPolicy", "Retain"),
        ("PersistentVolumeClaim", "", "status", "{phase: Pending}"),
        ("StorageClass", "", "volumeBindingMode", "Immediate"),
        ("Secret", "stringData.old: new", "data.old", "bmV3"),
        ("Secret", "", "stringData", "null"),
        ("RoleBinding", "", "subjects.0.apiGroup", "rbac.authorization.k8s.io"),
        ("Namespace", "", "metadata.labels", "{kubernetes.io/metadata.name: shop}"),
        ("Namespace", "", "spec.finalizers", "[kubernetes]"),
        ("Namespace", "", "status.phase", "Active"),
        ("Node", "", "status.allocatable", "{cpu: '4', memory: 8Gi, pods: '110'}"),
        ("ConfigMap", "", "metadata.generation", "null"),
    ],
)
def test_default(sample, edits, path, expected):
    assert value_at(created(sample, edits), path) == yaml.safe_load(expected)


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ("[]", [NOT_READY, UNREACHABLE]),
        ("[{operator: Exists}]", []),
        ("[{operator: Exists, effect: NoSchedule}]", [NOT_READY, UNREACHABLE]),
        (f"[{{key: {NOT_READY}, operator: Exists}}]", [UNREACHABLE]),
    ],
)
def test_a_pod_tolerates_node_trouble_for_five_minutes_unless_it_says_otherwise(given, added):
    tolerations = created("SmallPod", f"spec.tolerations: {given}").spec.tolerations
    assert [each.key for each in tolerations if each.toleration_seconds == 300] == added


def test_pods_with_one_spec_get_their_own_label_values():
    pods = [created("Pod", f"metadata.labels.version: {version}") for version in ("v1", "v2")]
    path = "spec.topologySpreadConstraints.0.labelSelector.matchExpressions.0.values"
    assert [value_at(pod, path) for pod in pods] == [["v1"], ["v2"]]


def test_priority_comes_from_the_class_or_the_global_default():
    usual = created("PriorityClass", "metadata.name: usual, value: 5, globalDefault: true")
    classes = [usual, created("PriorityClass", "preemptionPolicy: Never")]

    def priority(edits, classes):
        spec = created("SmallPod", edits, classes).spec
        return spec.priority_class_name, spec.priority, spec.preemption_policy

    assert priority("", []) == ("", 0, "PreemptLowerPriority")
    assert priority("", classes) == ("usual", 5, "PreemptLowerPriority")
    assert priority("spec.priorityClassName: urgent", classes) == ("urgent", 1000, "Never")
    with pytest.raises(Invalid, match=r'no PriorityClass "urgnet" \(did you mean "urgent"'):
        priority("spec.priorityClassName: urgnet", classes)
    with pytest.raises(Invalid, match='globalDefault: only one class can be the default, and "usual" is'):
        created("PriorityClass", "globalDefault: true", classes)


def test_a_pod_keeps_its_priority_once_the_class_is_gone():
    edits = "spec.priorityClassName: urgent"
    pod = created("SmallPod", edits, [created("PriorityClass")])
    assert replaced(pod, written("SmallPod", edits)) == pod


def test_the_system_classes_pass_their_own_rules():
    for each in rules.system_priority_classes():
        stored = objects.copy(each)
        rules.prepare_create(stored, list)
        assert stored.value == each.value >= 2_000_000_000


def test_a_quantity_sent_without_the_codec_is_stored_in_canonical_form():
    node = api.Node(metadata=api.ObjectMeta(name="node-1"))
    node.status.capacity["memory"].string = "2048Mi"
    rules.prepare_create(node, list)
    assert node.status.allocatable["memory"].string == "2Gi"
