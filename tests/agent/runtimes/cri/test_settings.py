"""From a pod to what the runtime is asked for. No runtime is needed."""

import json
from pathlib import Path

import pytest

from berth import api
from berth_agent.node import cri_status
from berth_agent.runtime import CannotStart
from berth_agent.runtimes.cri import configs, dns, registries, sandbox, security
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb
from tests.agent.builders import pod


def secured(context=None, **spec):
    return pod("web", {"name": "main", "image": "app", "securityContext": context or {}}, **spec).spec


def translated(spec, image=None):
    return security.of_container(
        spec, spec.containers[0], image or pb.Image(uid={"value": 7}), Path("/profiles")
    )


# For every field, a value that asks for something.
ASKING = {
    "runAsUser": 1,
    "runAsGroup": 1,
    "fsGroup": 0,
    "supplementalGroups": [1],
    "privileged": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "Localhost", "localhostProfile": "a.json"},
    "appArmorProfile": {"type": "RuntimeDefault"},
    "sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}],
    "procMount": "Unmasked",
    "supplementalGroupsPolicy": "Strict",
    "seLinuxOptions": {"level": "s0"},
    "seLinuxChangePolicy": "Recursive",
    "windowsOptions": {"hostProcess": True},
}
# The first is a check, and the second is for whoever makes the volumes.
ELSEWHERE = ("runAsNonRoot", "fsGroupChangePolicy")


@pytest.mark.parametrize("apparmor", [False, True])
@pytest.mark.parametrize("message", [api.SecurityContext, api.PodSecurityContext])
def test_every_security_field_is_passed_on_or_refused_by_name(message, apparmor):
    for name in {field.json_name for field in message.DESCRIPTOR.fields} - {*ELSEWHERE}:
        context = {name: ASKING[name]}
        spec = secured(context) if message is api.SecurityContext else secured(securityContext=context)
        if unsupported_settings := security.unsupported_settings(spec, apparmor=apparmor):
            assert f"securityContext.{name}" in unsupported_settings
        else:
            assert translated(spec) != translated(secured()) or security.sysctls(spec), name


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        (secured({"procMount": "Default", "seLinuxOptions": {}}), None),
        (secured({"appArmorProfile": {"type": "Unconfined"}}), None),
        (secured({"appArmorProfile": {"type": "RuntimeDefault"}}), "needs AppArmor"),
        (secured({"capabilities": {"drop": ["NET_RAWW"]}}), "containers[0].securityContext.capabilities"),
        (secured({"privileged": True, "capabilities": {"drop": ["ALL"]}}), "undo capabilities.drop"),
        (
            secured({"privileged": True}, securityContext={"seccompProfile": {"type": "RuntimeDefault"}}),
            "undo",
        ),
        (secured({"seccompProfile": {"type": "Localhost", "localhostProfile": "../a"}}), "localhostProfile"),
        (secured(securityContext={"sysctls": [{"name": "kernel.msgmax"}]}), "kernel.msgmax"),
        (secured(securityContext={"sysctls": ASKING["sysctls"]}, hostNetwork=True), "would change the node"),
        (secured(hostUsers=False), "spec.hostUsers"),
        (secured(initContainers=[{"securityContext": {"procMount": "Unmasked"}}]), "initContainers[0]"),
    ],
)
def test_objections(spec, named):
    unsupported_settings = security.unsupported_settings(spec, apparmor=False)
    assert named in unsupported_settings if named else unsupported_settings is None


@pytest.mark.parametrize(
    ("own", "image", "fault"),
    [
        ({}, pb.Image(), "will run as root"),
        ({}, pb.Image(username="app"), "non-numeric"),
        ({}, pb.Image(uid={"value": 7}), None),
        ({"runAsUser": 0}, pb.Image(uid={"value": 7}), "runAsUser is 0"),
        ({"runAsUser": 7}, pb.Image(username="root"), None),
    ],
)
def test_run_as_non_root(own, image, fault):
    spec = secured(own, securityContext={"runAsNonRoot": True})
    if fault:
        with pytest.raises(CannotStart, match=fault):
            translated(spec, image)
    else:
        assert translated(spec, image).run_as_user.value == 7


def test_resources_keep_to_the_kernels_bounds():
    resources = {"requests": {"cpu": "1m", "memory": "1Gi"}, "limits": {"cpu": "1m"}}
    small = pod("web", {"name": "main", "resources": resources}, resources={"limits": {"memory": "2Gi"}})
    assert configs.resources(
        small, small.spec.containers[0], 4 << 30, cgroup_v2=False
    ) == pb.LinuxContainerResources(
        cpu_period=100_000, cpu_quota=1000, cpu_shares=2, memory_limit_in_bytes=2 << 30, oom_score_adj=875
    )


def test_on_cgroup_v2_a_container_over_its_memory_is_killed_whole():
    web = pod("web", {"name": "main"})
    assert configs.resources(web, web.spec.containers[0], 1, cgroup_v2=True).unified == {
        "memory.oom.group": "1"
    }


@pytest.mark.parametrize(
    ("name", "spec", "expected"),
    [
        ("a" * 62 + "-b", {}, "a" * 62),
        ("web", {"hostNetwork": True}, ""),
        ("web", {"subdomain": "all"}, "web"),
        ("web", {"subdomain": "all", "setHostnameAsFQDN": True}, "web.all.shop.svc.cluster.local"),
    ],
)
def test_hostnames(name, spec, expected):
    assert dns.hostname(pod(name, metadata={"namespace": "shop"}, **spec)) == expected


@pytest.mark.parametrize(
    ("key", "image", "sent"),
    [
        ("https://index.docker.io/v1/", "nginx", True),
        ("https://index.docker.io/v1/", "registry.example/nginx", False),
        ("registry.example", "registry.example/team/app:1", True),
        ("registry.example", "registry.example.other.example/app", False),
        ("registry.example", "registry.example:5000/app", False),
        ("*.example", "registry.example/app", True),
        ("*.example", "a.registry.example/app", False),
        ("registry.example/team", "registry.example/team/app", True),
        ("registry.example/team", "registry.example/teammate/app", False),
    ],
)
def test_a_login_goes_only_to_its_registry(key, image, sent):
    config = json.dumps({"auths": {key: {"username": "me", "password": "secret"}}}).encode()
    secrets = [api.Secret(data={".dockerconfigjson": data}) for data in (b"[", b"[]", config)]
    assert registries.logins(image, secrets) == [pb.AuthConfig(username="me", password="secret")] * sent


@pytest.mark.parametrize("image", ["", "Nginx", "a b", "app:", "app@sha256:12", "a" * 5000 + "!"], ids=len)
def test_what_is_no_images_name(image):
    assert registries.repository(image) is None


def test_a_node_lists_its_largest_images_as_manifests_name_them():
    listed = [pb.Image(repo_tags=[f"docker.io/library/app:{size}"], size=size) for size in range(60)]
    found = cri_status.images([*listed, pb.Image(id="nameless", size=100)])
    assert len(found) == 50 and found[0].names == ["docker.io/library/app:59", "app:59"]


def test_a_node_is_not_ready_while_its_runtime_is_down():
    down = cri_status.updated(api.Node(), [], "it does not answer", 0)
    assert [(each.type, each.status) for each in down.status.conditions] == [("Ready", "False")]
    assert cri_status.updated(down, [], "", 1).status.conditions[0].status == "True"


@pytest.mark.parametrize(
    ("state", "message", "counts"),
    [
        (pb.CONTAINER_CREATED, "", False),
        (pb.CONTAINER_EXITED, "failed to create containerd task: context canceled: unknown", False),
        (pb.CONTAINER_EXITED, 'failed to start containerd task "id": context canceled: unknown', True),
    ],
)
def test_a_start_that_was_cut_off_counts_if_its_command_may_have_run(state, message, counts):
    assert sandbox.may_have_run(pb.ContainerStatus(state=state, message=message)) == counts
