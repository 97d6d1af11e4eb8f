"""The Pod Security Standards, and what a namespace's labels make of them."""

import pytest

from berth import api
from berth.errors import Forbidden
from berth_apiserver.rules import pod_security
from berth_apiserver.rules.pod_security import PREFIX, Policy
from tests.apiserver.rules.builders import APP, written

POD, OWN = "spec.securityContext", f"{APP}.securityContext"
RESTRICTED = (
    f"{POD}: {{runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}}}, "
    f"{OWN}: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}"
)
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/app"
SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"


def failed(level, edits, minor=34):
    """The checks that a pod fails which, but for the edits, passes all."""
    return [*Policy(level, f"v1.{minor}").violations(written("SmallPod", f"{RESTRICTED}, {edits}"))]


def namespace(**labels):
    named = {PREFIX + key.replace("_", "-"): value for key, value in labels.items()}
    return api.Namespace(metadata={"name": "shop", "labels": named})


def sysctl(name):
    return f"{POD}.sysctls: [{{name: {name}, value: '1'}}]"


@pytest.mark.parametrize(
    ("edits", "check", "since"),
    [
        ("spec.runtimeClassName: process", "process pod", 0),
        ("spec.hostNetwork: true", "host namespaces", 0),
        ("spec.hostPID: true", "host namespaces", 0),
        ("spec.hostIPC: true", "host namespaces", 0),
        ("spec.volumes: [{name: a, hostPath: {path: /}}]", "hostPath volumes", 0),
        (f"{APP}.ports: [{{containerPort: 80, hostPort: 80}}]", "hostPort", 0),
        (f"{APP}.startupProbe.tcpSocket: {{host: a, port: 1}}", "probe or lifecycle host", 34),
        (f"{APP}.lifecycle.preStop.httpGet: {{host: a, port: 1}}", "probe or lifecycle host", 34),
        (f"{OWN}.privileged: true", "privileged", 0),
        ("spec.initContainers: [{name: a, securityContext: {privileged: true}}]", "privileged", 0),
        ("spec.ephemeralContainers: [{name: a, securityContext: {privileged: true}}]", "privileged", 0),
        (f"{OWN}.capabilities.add: [NET_RAW]", "non-default capabilities", 0),
        (f"{OWN}.capabilities.add: [CAP_CHOWN]", "non-default capabilities", 0),
        (f"{OWN}.procMount: Unmasked, spec.hostUsers: false", "procMount", 0),
        (f"{POD}.appArmorProfile.type: Unconfined", "forbidden AppArmor profile", 0),
        (f"{OWN}.appArmorProfile.type: Unconfined", "forbidden AppArmor profile", 0),
        (f"metadata.annotations: {{{APP_ARMOR}: unconfined}}", "forbidden AppArmor profile", 0),
        (f"{OWN}.seccompProfile.type: Unconfined", "seccompProfile", 19),
        (f"{POD}.seLinuxOptions.type: spc_t", "seLinuxOptions", 0),
        (f"{OWN}.seLinuxOptions.user: root", "seLinuxOptions", 0),
        (f"{OWN}.seLinuxOptions.role: admin", "seLinuxOptions", 0),
        (f"{POD}.windowsOptions.hostProcess: true", "hostProcess", 0),
        (sysctl("kernel.msgmax"), "forbidden sysctls", 0),
    ],
)
def test_baseline_forbids(edits, check, since):
    assert failed("baseline", edits) == failed("baseline", edits, since) == [check]
    assert check in failed("restricted", edits)
    assert failed("privileged", edits) == []
    if since:
        assert failed("baseline", edits, since - 1) == []


@pytest.mark.parametrize(
    ("edits", "check", "since"),
    [
        ("spec.volumes: [{name: a, nfs: {server: a, path: /}}]", "restricted volume types", 0),
        (f"{POD}.runAsNonRoot: null", "runAsNonRoot != true", 0),
        (f"{OWN}.runAsNonRoot: false", "runAsNonRoot != true", 0),
        (f"{POD}.runAsNonRoot: false, {OWN}.runAsNonRoot: true", "runAsNonRoot != true", 0),
        (f"{POD}.runAsUser: 0, {OWN}.runAsUser: 1", "runAsUser=0", 23),
        (f"{OWN}.runAsUser: 0", "runAsUser=0", 23),
        (f"{OWN}.allowPrivilegeEscalation: null", "allowPrivilegeEscalation != false", 8),
        (f"{OWN}.allowPrivilegeEscalation: true", "allowPrivilegeEscalation != false", 8),
        (f"{OWN}.capabilities.drop: [all]", "unrestricted capabilities", 22),
        (f"{OWN}.capabilities.add: [CHOWN]", "unrestricted capabilities", 22),
        (f"{POD}.seccompProfile: null", "seccompProfile", 19),
    ],
)
def test_only_restricted_forbids(edits, check, since):
    assert failed("restricted", edits) == failed("restricted", edits, since) == [check]
    assert failed("baseline", edits) == []
    if since:
        assert failed("restricted", edits, since - 1) == []


@pytest.mark.parametrize(
    ("edits", "since"),
    [
        (f"{OWN}.capabilities.add: [NET_BIND_SERVICE], {OWN}.privileged: false, {OWN}.procMount: Default", 0),
        (f"{POD}: {{}}, {OWN}.runAsNonRoot: true, {OWN}.seccompProfile.type: Localhost", 0),
        ("spec.volumes: [{name: a, emptyDir: {}}, {name: b, downwardAPI: {}}, {name: c, image: {}}]", 0),
        (f"metadata.annotations: {{{APP_ARMOR}: localhost/web}}, {POD}.seLinuxOptions.level: s0", 0),
        (f"metadata.annotations: {{{SECCOMP}: unconfined}}", 19),
        (f"{POD}.seLinuxOptions.type: container_engine_t", 31),
        (sysctl("net.ipv4.tcp_syncookies"), 0),
        (sysctl("net.ipv4.ip_local_reserved_ports"), 27),
        (sysctl("net.ipv4.tcp_fin_timeout"), 29),
        (sysctl("net.ipv4.tcp_rmem"), 32),
        (f"spec.os.name: windows, {POD}.seccompProfile: null, {OWN}: {{}}", 25),
    ],
)
def test_restricted_allows(edits, since):
    assert failed("restricted", edits) == failed("restricted", edits, since) == []
    if since:
        assert failed("restricted", edits, since - 1)


@pytest.mark.parametrize(
    ("labels", "enforce", "warn"),
    [
        ({}, "privileged:latest", "privileged:latest"),
        ({"enforce": "baseline", "enforce_version": "v1.30"}, "baseline:v1.30", "baseline:v1.30"),
        ({"enforce": "baseline", "warn_version": "v1.9"}, "baseline:latest", "baseline:v1.9"),
        ({"enforce": "restricted", "warn": "privileged"}, "restricted:latest", "privileged:latest"),
        ({"warn": "restricted", "enforce_version": "v1.9"}, "privileged:v1.9", "restricted:latest"),
        ({"enforce": "strict", "enforce_version": "1.9"}, "restricted:latest", "privileged:latest"),
        ({"enforce": "", "warn": "strict"}, "restricted:latest", "privileged:latest"),
    ],
)
def test_the_policy_that_labels_set(labels, enforce, warn):
    found = [Policy.of(namespace(**labels).metadata.labels, mode) for mode in ("enforce", "warn")]
    assert [":".join(each) for each in found] == [enforce, warn]


def test_a_refusal_stays_short_however_many_containers_fail():
    pod = written("SmallPod")
    pod.spec.containers.extend([pod.spec.containers[0]] * 999)
    with pytest.raises(Forbidden, match="and 997 more") as caught:
        pod_security.admit(pod, namespace(enforce="restricted"))
    assert len(str(caught.value)) < 1500


def test_the_look_at_existing_pods_is_bounded_and_says_so():
    stored = written("SmallPod", "spec.hostPID: true").SerializeToString()
    warnings = [*pod_security.on_existing_pods(namespace(enforce="baseline"), namespace(), [stored] * 3001)]
    assert "only checked against the first 3,000 pods" in warnings[0]
    assert warnings[-1] == "web (and 2,999 other pods): host namespaces"
