import pytest

from berth import api
from berth.errors import Invalid
from berth_apiserver import rules
from tests.apiserver.rules.builders import APP, created, written

GROUP = "spec.resourceGroups.0"
QUOTAS = f"{GROUP}.flavors.0.resources"
NODE_TERM = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0"
POD_TERM = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.0"
SPREAD = "spec.topologySpreadConstraints.0"


def fault_paths(sample, edits):
    """Spelled as the edits are, with `.0` for `[0]`."""
    with pytest.raises(Invalid) as refusal:
        created(sample, edits)
    return [fault.path.replace("[", ".").replace("]", "") for fault in refusal.value.fields]


@pytest.mark.parametrize(
    ("sample", "path", "value"),
    [
        ("Pod", "metadata.name", "null"),
        ("Pod", "metadata.name", "My_App"),
        ("Pod", "metadata.name", '"web\\n"'),
        ("Pod", "metadata.name", "a" * 254),
        ("SmallPod", "metadata.labels", "{team: data platform}"),
        ("SmallPod", "metadata.labels", "{a/b/c: d}"),
        ("SmallPod", "metadata.labels", "{count: '\u0663'}"),
        pytest.param("Pod", "metadata.annotations", f"{{big: {'x' * 262_144}}}", id="big-annotations"),
        ("Pod", "metadata.finalizers.0", "cleanup"),
        ("Pod", "metadata.ownerReferences.0.uid", "null"),
        ("SmallPod", "spec.containers", "[]"),
        ("Pod", f"{APP}.name", "App"),
        ("Pod", "spec.initContainers.0.name", "app"),
        ("Pod", f"{APP}.image", "null"),
        ("Pod", f"{APP}.image", "'nginx '"),
        ("Pod", f"{APP}.ports.0.containerPort", "65536"),
        ("Pod", f"{APP}.ports.0.protocol", "tcp"),
        ("Pod", f"{APP}.ports.0.name", "a-very-long-port-name"),
        ("Pod", f"{APP}.env.0.name", "A=B"),
        ("Pod", f"{APP}.env.0.valueFrom", "{fieldRef: {fieldPath: metadata.name}}"),
        ("Pod", f"{APP}.env.1.valueFrom.fieldRef.fieldPath", "spec.nodename"),
        ("Pod", f"{APP}.env.2.valueFrom.resourceFieldRef.divisor", "1Mi"),
        ("Pod", f"{APP}.env.3.valueFrom.secretKeyRef.name", "null"),
        ("Pod", f"{APP}.livenessProbe", "{periodSeconds: 5}"),
        ("Pod", f"{APP}.livenessProbe.httpGet.port", "'8080'"),
        ("Pod", f"{APP}.livenessProbe.successThreshold", "2"),
        ("Pod", f"{APP}.lifecycle.preStop.sleep", "{seconds: 31}"),
        ("Pod", f"{APP}.resources.requests", "{cpu: 2}"),
        ("Pod", f"{APP}.resources.requests", "{nvidia.com/gpu: 0}"),
        ("Pod", f"{APP}.resources.requests.mem", "1Gi"),
        ("Pod", f"{APP}.resources.requests.cpu", "-1"),
        ("Pod", f"{APP}.securityContext.runAsUser", "-1"),
        ("Pod", f"{APP}.securityContext", "{privileged: true, allowPrivilegeEscalation: false}"),
        ("Pod", f"{APP}.volumeMounts.0.name", "scrach"),
        ("Pod", f"{APP}.volumeMounts.0.subPath", "a/../../b"),
        ("Pod", f"{APP}.volumeMounts.0.mountPropagation", "Bidirectional"),
        ("Pod", f"{APP}.volumeDevices.0.name", "settings"),
        ("Pod", "spec.volumes.2.name", "scratch"),
        ("Pod", "spec.volumes.2.configMap.defaultMode", "644"),
        ("Pod", "spec.volumes.2.configMap.items.0.path", "/etc/passwd"),
        ("Pod", "spec.securityContext.seccompProfile.localhostProfile", "null"),
        ("Pod", "spec.nodeName", "node-1"),
        ("Pod", "spec.priority", "7"),
        ("Pod", "spec.dnsConfig.nameservers.0", "dns.local"),
        ("Pod", "spec.ephemeralContainers", "[{name: debug, image: busybox}]"),
        ("Pod", "spec.tolerations.0.operator", "Exists"),
        ("Pod", "spec.tolerations.0.effect", "NoSchedule"),
        ("Pod", f"{NODE_TERM}.matchExpressions.0.operator", "Equal"),
        ("Pod", f"{NODE_TERM}.matchExpressions.0.values", "[]"),
        ("Pod", f"{NODE_TERM}.matchFields.0.key", "metadata.uid"),
        ("Pod", f"{POD_TERM}.topologyKey", "null"),
        ("Pod", f"{SPREAD}.maxSkew", "0"),
        ("Pod", f"{SPREAD}.matchLabelKeys.0", "app"),
        ("Deployment", "spec.selector", "null"),
        ("Deployment", "spec.selector", "{}"),
        ("Deployment", "spec.replicas", "-1"),
        ("Deployment", "spec.template.metadata.labels", "{app: website}"),
        ("Deployment", "spec.template.spec.restartPolicy", "Never"),
        ("Deployment", "spec.strategy.rollingUpdate.maxUnavailable", "101%"),
        ("Deployment", "spec.strategy.rollingUpdate.maxSurge", "'1'"),
        ("DaemonSet", "spec.updateStrategy.rollingUpdate.maxSurge", "1"),
        ("DaemonSet", "spec.template.spec.containers.0.ports.0.hostPort", "8080"),
        ("StatefulSet", "metadata.name", "db.main"),
        ("StatefulSet", "spec.template.spec.containers.0.volumeMounts.0.name", "logs"),
        ("Job", "spec.template.spec.restartPolicy", "null"),
        ("Job", "spec.template.metadata.labels.job-name", "other"),
        ("Job", "spec.maxFailedIndexes", "6"),
        ("Job", "spec.successPolicy.rules.0.succeededIndexes", "3-5"),
        ("Job", "spec.podFailurePolicy.rules.0.onExitCodes.values", "[0]"),
        ("Service", "metadata.name", "1web"),
        ("Service", "spec.ports", "null"),
        ("Service", "spec.ports.0.name", "null"),
        ("Service", "spec.ports.0.nodePort", "8080"),
        ("Service", "spec.clusterIP", "None"),
        ("Service", "spec.clusterIP", "10.0.0"),
        ("Service", "spec.healthCheckNodePort", "30001"),
        ("NetworkPolicy", "spec.ingress.0.from.0", "{}"),
        ("NetworkPolicy", "spec.ingress.0.from.1.ipBlock.except.0", "10.0.0.0/8"),
        ("NetworkPolicy", "spec.ingress.0.from.1.ipBlock.except.0", "'2001:db8::/64'"),
        ("NetworkPolicy", "spec.ingress.0.ports.0.endPort", "7999"),
        ("NetworkPolicy", "spec.ingress.0.ports.1.endPort", "9000"),
        ("EndpointSlice", "endpoints.0.addresses.0", "'2001:db8::1'"),
        ("PersistentVolume", "spec.accessModes", "[RWX]"),
        ("PersistentVolume", "spec.capacity", "null"),
        ("PersistentVolume", "spec.nfs.path", "exports"),
        ("PersistentVolumeClaim", "spec.resources.requests.storage", "null"),
        ("PersistentVolumeClaim", "spec.accessModes", "[ReadWriteOncePod, ReadWriteOnce]"),
        ("StorageClass", "provisioner", "null"),
        ("CSINode", "spec.drivers.0.allocatable.count", "-1"),
        ("ConfigMap", "data.a/b", "c"),
        ("ConfigMap", "data.logo", "twice"),
        ("Role", "metadata.name", "a/b"),
        ("Role", "rules.0.apiGroups", "null"),
        ("RoleBinding", "subjects.0.kind", "user"),
        ("ClusterRoleBinding", "roleRef.kind", "Role"),
        ("ClusterRoleBinding", "subjects.0.namespace", "null"),
        ("Namespace", "metadata.name", "a.b"),
        ("Node", "spec.taints.0.effect", "null"),
        ("Event", "involvedObject.namespace", "other"),
        ("PriorityClass", "value", "1000000001"),
        ("PriorityClass", "metadata.name", "system-mine"),
        ("PodDisruptionBudget", "spec", "{minAvailable: 1, maxUnavailable: 1}"),
        ("ClusterQueue", "spec.queueingStrategy", "FIFO"),
        ("ClusterQueue", "spec.preemption.withinClusterQueue", "Any"),
        ("Cohort", "spec.fairSharing.weight", "-1"),
        ("LocalQueue", "spec.stopPolicy", "Drain"),
        ("LocalQueue", "spec.clusterQueue", "null"),
        ("ResourceFlavor", "spec.nodeLabels.pool", "'a b'"),
        ("PodGroup", "spec.scheduleTimeoutSeconds", "-1"),
    ],
)
def test_a_bad_value_is_the_one_fault(sample, path, value):
    assert fault_paths(sample, f"{path}: {value}") == [path]


@pytest.mark.parametrize(
    ("sample", "edits", "path"),
    [
        ("SmallPod", "spec.runtimeClassName: process", f"{APP}.command"),
        (
            "Deployment",
            "spec.template.spec.runtimeClassName: process",
            "spec.template.spec.containers.0.command",
        ),
        ("SmallPod", f"{APP}.resources.requests: {{nvidia.com/gpu: 1}}", f"{APP}.resources.limits"),
        ("SmallPod", f"{APP}.resources.limits: {{hugepages-2Mi: 2Mi}}", f"{APP}.resources"),
        ("Pod", f"{APP}.resources.limits.hugepages-2Mi: 3Mi", f"{APP}.resources.limits.hugepages-2Mi"),
        ("Pod", "spec.resources.requests.cpu: 100m", "spec.resources.requests.cpu"),
        ("Pod", "spec.initContainers.0.restartPolicy: null", "spec.initContainers.0.startupProbe"),
        ("Pod", "spec.volumes.1.emptyDir: {}", "spec.volumes.1.persistentVolumeClaim"),
        ("SmallPod", "spec.dnsPolicy: None", "spec.dnsConfig.nameservers"),
        ("Deployment", "spec.strategy: {type: Recreate, rollingUpdate: {}}", "spec.strategy.rollingUpdate"),
        (
            "Deployment",
            "spec.strategy.rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}",
            "spec.strategy.rollingUpdate.maxUnavailable",
        ),
        ("Job", "spec.selector.matchLabels.app: x, spec.template.metadata.labels.app: x", "spec.selector"),
        ("Service", "spec.type: ClusterIP", "spec.ports.0.nodePort"),
        ("Service", "spec: {type: ExternalName}", "spec.externalName"),
        ("PersistentVolume", "spec.nfs: null, spec.local.path: /mnt", "spec.nodeAffinity"),
        ("Secret", "type: kubernetes.io/tls", "data.tls.key"),
        ("ClusterQueue", "spec.cohortName: null", f"{QUOTAS}.0.lendingLimit"),
        ("ClusterQueue", f"{QUOTAS}.0.nominalQuota: 3", f"{QUOTAS}.0.lendingLimit"),
        ("ClusterQueue", f"{QUOTAS}.1.nominalQuota: null", f"{QUOTAS}.1.nominalQuota"),
        ("ClusterQueue", f"{GROUP}.coveredResources: [cpu]", f"{QUOTAS}.1.name"),
        ("ClusterQueue", f"{GROUP}.coveredResources: [cpu, cpu]", f"{GROUP}.coveredResources.1"),
        (
            "ClusterQueue",
            "spec.preemption.reclaimWithinCohort: null",
            "spec.preemption.borrowWithinCohort.policy",
        ),
        (
            "ClusterQueue",
            "spec.flavorFungibility.preference: BorrowingOverPreemption",
            "spec.flavorFungibility.preference",
        ),
        ("Cohort", "spec.parentName: null", f"{QUOTAS}.0.borrowingLimit"),
    ],
)
def test_fields_that_do_not_go_together(sample, edits, path):
    assert path in fault_paths(sample, edits)


@pytest.mark.parametrize(
    ("sample", "edits"),
    [
        ("SmallPod", f"spec.runtimeClassName: process, {APP}.image: null, {APP}.command: [sleep, '1']"),
        ("SmallPod", f"{APP}.env: [{{name: 1st.name}}, {{name: 1st.name}}]"),
        ("SmallPod", f"{APP}.ports: [{{containerPort: 53}}, {{containerPort: 53, protocol: UDP}}]"),
        ("SmallPod", "metadata.labels: {empty: ''}"),
        ("Pod", f"{NODE_TERM}.matchExpressions.0.operator: Gt"),
        ("Service", "spec: {clusterIP: None}"),
        ("Service", "spec: {type: ExternalName, externalName: db.example.com.}"),
        ("PersistentVolumeClaim", "spec.storageClassName: ''"),
        ("PodDisruptionBudget", "spec: {}"),
    ],
)
def test_what_kubernetes_lets_pass(sample, edits):
    assert created(sample, edits).metadata.name


def test_the_message_names_the_object_and_every_fault():
    with pytest.raises(Invalid) as refusal:
        created("SmallPod", f"spec.restartPolicy: never, {APP}.name: null")
    assert str(refusal.value) == (
        'Pod "web" is invalid: spec.containers[0].name: is required; spec.restartPolicy: "never" is not '
        'supported (did you mean "Never"?): write Always, OnFailure or Never'
    )


def test_the_message_is_bounded_and_free_of_control_characters():
    pod = written("SmallPod")
    pod.metadata.name = "\x1b[2J" * 10_000
    for number in range(1000):
        pod.spec.overhead[f"\n{number}{'x' * 200}"].string = "\x07" * 200
    with pytest.raises(Invalid, match=r"; and more$") as refusal:
        rules.prepare_create(pod, list)
    assert len(refusal.value.fields) == 20
    assert len(str(refusal.value)) < 16_000
    assert str(refusal.value).isprintable()


def test_a_secret_value_is_never_shown():
    with pytest.raises(Invalid, match="must be a JSON object") as refusal:
        created("Secret", "type: kubernetes.io/dockercfg, stringData: {.dockercfg: hunter2, a b: hunter2}")
    assert "hunter2" not in str(refusal.value)


def test_a_covered_resource_without_a_quota_brings_a_warning():
    queue = created("ClusterQueue", f"{GROUP}.coveredResources: [pods, memory, cpu]")
    assert rules.queues.unstated_quotas(queue.spec) == [
        'the flavor "spot" states no quota for pods, so that is 0'
    ]


def test_a_credential_cannot_be_written():
    with pytest.raises(Invalid, match="credentials are read-only"):
        rules.prepare_create(api.Credential(), list)
