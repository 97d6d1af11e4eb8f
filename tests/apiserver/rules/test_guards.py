"""Settings that guard something are carried out or refused."""

import pytest

from berth.conventions import powers
from berth.conventions.security_profiles import APP_ARMOR, POD_SECCOMP, SECCOMP
from berth.conventions.services import SOURCE_RANGES
from berth.errors import Invalid
from berth.machinery import objects
from berth_apiserver.rules import guards
from tests.apiserver.rules.builders import APP, SAMPLES, created, replaced, updated, value_at, written

OWN = f"{APP}.securityContext"
TEMPLATE_APP = SAMPLES["Deployment"]["spec"]["template"]["spec"]["containers"][0]["name"]
DEFAULT, OWN_PROFILE = {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "web"}


def annotated(key, value, at="metadata"):
    return f"{at}.annotations: {{{key}: '{value}'}}"


def labelled(name, value):
    return f"metadata.labels: {{pod-security.kubernetes.io/{name}: '{value}'}}"


@pytest.mark.parametrize(
    ("key", "value", "path", "profile"),
    [
        (f"{APP_ARMOR}app", "runtime/default", f"{OWN}.appArmorProfile", DEFAULT),
        (f"{APP_ARMOR}app", "localhost/web", f"{OWN}.appArmorProfile", OWN_PROFILE),
        (f"{APP_ARMOR}app", "unconfined", f"{OWN}.appArmorProfile", {"type": "Unconfined"}),
        (f"{APP_ARMOR}app", "", OWN, None),
        (f"{SECCOMP}app", "localhost/web", f"{OWN}.seccompProfile", OWN_PROFILE),
        (f"{SECCOMP}app", "unconfined", OWN, None),
        (POD_SECCOMP, "docker/default", "spec.securityContext.seccompProfile", DEFAULT),
    ],
)
def test_a_profiles_annotation_sets_the_field_that_agents_enforce(key, value, path, profile):
    pod = created("SmallPod", annotated(key, value))
    assert value_at(pod, path) == profile
    assert not guards.check(pod, None)
    assert replaced(pod, written("SmallPod", annotated(key, value))) == pod


@pytest.mark.parametrize(("before", "after"), [("runtime/default", None), (None, "runtime/default")])
def test_a_pods_profile_cannot_change(before, after):
    was, wanted = (annotated(f"{APP_ARMOR}app", each) if each else "" for each in (before, after))
    with pytest.raises(Invalid, match=r"apparmor.*cannot change"):
        replaced(created("SmallPod", was), written("SmallPod", wanted))


def test_a_stored_pod_whose_annotation_was_never_copied_can_be_updated():
    old = created("SmallPod")
    old.metadata.annotations[f"{APP_ARMOR}app"] = "runtime/default"
    assert updated(old, "metadata.labels.a: b").spec == old.spec


def test_an_unconfined_annotation_in_a_template_is_a_host_power():
    edits = annotated(APP_ARMOR + TEMPLATE_APP, "unconfined", "spec.template.metadata")
    plain, unconfined = (created("Deployment", each).spec.template for each in ("", edits))
    assert [*powers.of_template(unconfined)] == ["privileged"]
    assert powers.has_more(unconfined, plain)


@pytest.mark.parametrize(
    ("sample", "edits", "why"),
    [
        ("SmallPod", annotated(f"{APP_ARMOR}ap", "runtime/default"), 'no container "ap"'),
        ("SmallPod", annotated(f"{APP_ARMOR}app", "default"), "is no profile"),
        ("SmallPod", annotated(f"{APP_ARMOR}app", "localhost/"), "is no profile"),
        ("Deployment", annotated(POD_SECCOMP, "localhost/../a", "spec.template.metadata"), "is no profile"),
        ("Job", annotated(f"{APP_ARMOR}nobody", "unconfined", "spec.template.metadata"), "no container"),
        (
            "SmallPod",
            f"{annotated(f'{APP_ARMOR}app', 'localhost/a')}, {OWN}.appArmorProfile.type: Unconfined",
            "names another profile",
        ),
        ("SmallPod", f"{OWN}.appArmorProfile: {{type: Localhost, localhostProfile: ''}}", "must be a name"),
        ("SmallPod", f"{APP}.restartPolicy: Never", "can only be Always"),
        (
            "SmallPod",
            "spec.initContainers: [{name: a, image: a, restartPolicy: Never}]",
            "can only be Always",
        ),
        ("SmallPod", f"{APP}.restartPolicyRules: [{{action: Restart}}]", "not supported"),
        ("Service", annotated(SOURCE_RANGES, "10.0.0.0/8, 10.0.0.1"), "not an address range"),
        (
            "Service",
            f"{annotated(SOURCE_RANGES, '10.0.0.0/8')}, spec: {{type: NodePort, ports: [{{port: 80}}]}}",
            "only for type LoadBalancer",
        ),
        ("Namespace", labelled("enforce", "Restricted"), 'did you mean "restricted"'),
        ("Namespace", labelled("warn", ""), "privileged, baseline or restricted"),
        ("Namespace", labelled("audit-version", "1.34"), "not a version"),
        ("Namespace", labelled("enforce-version", "v1.034"), "not a version"),
        ("Namespace", labelled("enforced", "baseline"), 'did you mean "enforce"'),
        ("Namespace", annotated("scheduler.alpha.kubernetes.io/node-selector", "a=b"), "not enforced"),
        ("ServiceAccount", annotated("kubernetes.io/enforce-mountable-secrets", "true"), "not enforced"),
        (
            "StorageClass",
            "provisioner: berth.dev/local-path, mountOptions: ['noatime,noexec']",
            '"noexec" is not enforced',
        ),
        (
            "PersistentVolume",
            "spec: {capacity: {storage: 1}, accessModes: [ReadWriteOnce], hostPath: {path: /a}, "
            "mountOptions: [ro]}",
            '"ro" is not enforced',
        ),
    ],
)
def test_refused_unless_it_is_already_stored(sample, edits, why):
    obj = created(sample, edits)
    for old in (None, created(sample)):
        assert any(why in found for _, found in guards.check(obj, old))
    assert not guards.check(objects.copy(obj), obj)


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_sample_passes(sample):
    assert not guards.check(created(sample), None)


def test_a_change_of_type_does_not_open_node_ports_that_had_source_ranges():
    with pytest.raises(Invalid, match="loadBalancerSourceRanges: is only for type LoadBalancer"):
        updated(created("Service"), "spec.type: NodePort")
