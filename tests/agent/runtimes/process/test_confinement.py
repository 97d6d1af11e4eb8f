"""What a process container sees, who it is and what it may use."""

import json
import os
import uuid
from pathlib import Path

import pytest

from berth_agent.host import cgroups, oom
from berth_agent.runtime import CannotStart
from berth_agent.runtimes.process import confine, identity, mount_view, shim
from berth_agent.runtimes.process.identity import Identity
from tests.agent.bench import need
from tests.agent.builders import pod, python, shell
from tests.support import eventually_async

ROOT, USER = Identity(0, 0, []), Identity(1000, 1000, [27])


def mount(path, name="v", **fields):
    return {"name": name, "mountPath": str(path), **fields}


def on_node(path, name="v"):
    return {"name": name, "hostPath": {"path": str(path)}}


@pytest.mark.parametrize("target", ["/{}/deep", "/etc/{}", "/var/run/{}", "/usr/share"])
async def test_a_volume_is_at_its_path_and_the_rest_of_the_node_stays(bench, tmp_path, target):
    need(bubblewrap=True)
    target = Path(target.format(f"berth-{uuid.uuid4().hex}"))
    script = f"echo in > {target}/berth; echo out > {tmp_path}/beside; head -c 4 /etc/passwd"
    container = shell(script, volumeMounts=[mount(target)])
    assert await bench.say(container, volumes=[on_node(tmp_path / "volume")]) == "root"
    assert [(tmp_path / name).read_text() for name in ("volume/berth", "beside")] == ["in\n", "out\n"]
    assert not (target / "berth").exists() and target.exists() == (target.name == "share")


async def test_mounts_nest_and_may_be_read_only_or_single_files(bench, tmp_path):
    need(bubblewrap=True)
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume/conf").write_text("text ")
    mounts = [
        mount("/berth-test/inner", "scratch"),
        mount("/berth-test", readOnly=True),
        mount("/etc/berth-test", subPath="conf", readOnly=True),
    ]
    files = "/etc/berth-test /berth-test/a /berth-test/inner/a"
    script = f"cat /etc/berth-test; for f in {files}; do touch $f 2>&- && echo $f; done"
    volumes = [on_node(tmp_path / "volume"), {"name": "scratch", "emptyDir": {}}]
    assert (
        await bench.say(shell(script, volumeMounts=mounts), volumes=volumes) == "text /berth-test/inner/a\n"
    )


async def test_a_volume_over_the_pods_own_folder_moves_its_home(bench, tmp_path):
    need(bubblewrap=True)
    container = shell(f"touch ~/a; pwd; ls -A {tmp_path}", volumeMounts=[mount(tmp_path)])
    assert await bench.say(container, volumes=[{"name": "v", "emptyDir": {}}]) == "/pod-home\n"
    assert (bench.folder / "uid/work/a").exists()


def test_a_link_swapped_in_is_not_mounted_and_takes_no_mount_point(tmp_path):
    need(bubblewrap=True)
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume/link").symlink_to(tmp_path)
    with pytest.raises(RuntimeError, match="has taken its source's place"):
        mount_view.build("bwrap", [], [(f"{tmp_path}/volume/link", "/berth-test", False)])
    nested = [(f"{tmp_path}/volume", "/berth-test", False), (str(tmp_path), "/berth-test/link/new", False)]
    with pytest.raises(RuntimeError, match="leads out of /berth-test"):
        mount_view.build("bwrap", [], nested)


async def test_keys_and_other_pods_are_hidden_also_from_a_probe_after_adoption(bench, tmp_path):
    need(bubblewrap=True)
    keys, token, other = tmp_path / "pki", tmp_path / "token", bench.folder / "other/work"
    for file in (keys / "key", token, other / "file", bench.volumes.folder / "other/secret"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("private")
    await bench.reopen(hidden=[keys, token, tmp_path / "missing"])
    container = shell(
        "echo mine > /berth-test/a; echo $$$$; exec sleep 300", volumeMounts=[mount("/berth-test")]
    )
    await bench.launch(container, volumes=[{"name": "v", "emptyDir": {}}])
    pids = await bench.pids()
    await bench.reopen()
    assert [json.loads((bench.run_folder / shim.STARTED).read_text())["pid"]] == pids
    script = f"grep -rs private {tmp_path}; cat /berth-test/a; ls {bench.folder} ~/.."
    _, output = await bench.runtime.exec_sync(bench.pod, "main", ["sh", "-c", script], 20)
    assert [line for line in output.split() if ":" not in line] == ["mine", "uid", "work"]
    assert "private" not in output


async def test_without_a_namespace_only_pods_with_mounts_wait(bench, tmp_path, monkeypatch, caplog):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho bwrap: no permission >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    await bench.reopen(allow_root=False)
    with pytest.raises(CannotStart, match=r"need a mount namespace.*bwrap: no permission") as fault:
        bench.start(shell("true", volumeMounts=[mount("/a")]), volumes=[{"name": "v", "emptyDir": {}}])
    assert fault.value.reason == "FailedMount"
    assert await bench.say(shell("echo hello > a; cat a")) == "hello\n"
    assert caplog.text.count("get no mount namespace") == 1


async def test_a_container_and_its_probes_have_the_user_and_groups_asked_for(bench):
    need(root=True, bubblewrap=True)
    context = {"runAsUser": 1, "runAsGroup": 4322, "fsGroup": 4323, "supplementalGroups": [4324]}
    own = {"runAsUser": 4321, "capabilities": {"drop": ["ALL"]}}
    container = shell("exec sleep 300", securityContext=own, volumeMounts=[mount("/berth-test")])
    await bench.launch(container, securityContext=context, volumes=[{"name": "v", "emptyDir": {}}])
    script = (
        "id -G; touch /berth-test/a; stat -c %u:%g /berth-test/a; grep -E 'CapBnd|NoNew' /proc/self/status"
    )
    _, output = await bench.runtime.exec_sync(bench.pod, "main", ["sh", "-c", script], 20)
    assert " ".join(output.split()) == f"4322 4323 4324 4321:4323 CapBnd: {'0' * 16} NoNewPrivs: 1"


@pytest.mark.parametrize(
    ("agent", "context", "named"),
    [
        (ROOT, {"runAsUser": 0}, "runAsUser: 0, since its agent was started without --allow-root"),
        (ROOT, {"runAsGroup": 0}, "runAsGroup: 0"),
        (ROOT, {"runAsUser": 7, "runAsNonRoot": True, "privileged": False}, None),
        (USER, {"runAsUser": 7}, "runAsUser: 7, since its agent is not root"),
        (USER, {"runAsUser": 1000, "runAsGroup": 1000, "allowPrivilegeEscalation": False}, None),
        (USER, {"privileged": True}, "privileged"),
        (USER, {"readOnlyRootFilesystem": True}, "readOnlyRootFilesystem"),
        (USER, {"capabilities": {"add": ["NET_ADMIN"]}}, "capabilities.add"),
        (USER, {"capabilities": {"drop": ["NET_RAW"]}}, "capabilities.drop"),
        (USER, {"seccompProfile": {"type": "RuntimeDefault"}}, "seccompProfile"),
        (USER, {"seccompProfile": {"type": "Unconfined"}, "seLinuxOptions": {}}, None),
        (USER, {"seLinuxOptions": {"level": "s0"}}, "seLinuxOptions"),
    ],
)
def test_what_a_process_cannot_be_given_is_refused_by_name(agent, context, named):
    why = identity.unsupported_settings(pod("p", shell("true", securityContext=context)).spec, agent, False)
    assert f"securityContext.{named}" in why if named else why is None


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"os": {"name": "windows"}}, "os.name"),
        ({"securityContext": {"windowsOptions": {"runAsUserName": "app"}}}, "windowsOptions"),
        ({"securityContext": {"seLinuxChangePolicy": "Recursive"}}, "seLinuxChangePolicy"),
        ({"securityContext": {"supplementalGroupsPolicy": "Strict"}}, "supplementalGroupsPolicy"),
        ({"initContainers": [{"volumeMounts": [{"recursiveReadOnly": "Enabled"}]}]}, "recursiveReadOnly"),
    ],
)
def test_so_is_what_the_whole_pod_cannot_be_given(spec, named):
    assert named in identity.unsupported_settings(pod("p", shell("true"), **spec).spec, USER, False)


def test_run_as_non_root_counts_even_where_root_is_allowed():
    def uid(**context):
        spec = pod("p", shell("true"), securityContext=context).spec
        return identity.choose(spec, spec.containers[0], ROOT, True, 70).uid

    assert (uid(), uid(runAsNonRoot=True)) == (0, 70)
    with pytest.raises(CannotStart, match="runAsNonRoot"):
        uid(runAsNonRoot=True, runAsUser=0)


def cgroups_of(bench):
    return [*map(Path, json.loads((bench.run_folder / shim.SPEC).read_text())["cgroups"])]


async def test_a_memory_hog_is_killed_and_leaves_no_cgroup(bench):
    need(limits=True)
    bench.start(python("b'x' * (200 << 20)", resources={"limits": {"memory": "32Mi"}}))
    exit = await bench.exit()
    assert (exit.code, exit.reason) == (137, "OOMKilled")
    assert [each.exists() for each in cgroups_of(bench)] == [False]


async def test_a_busy_container_is_throttled_and_its_cgroup_goes_even_with_its_shim(bench):
    need(limits=True)
    bench.start(shell("echo $PPID; while :; do :; done", resources={"limits": {"cpu": "20m"}}))
    [its_shim], [cgroup] = await bench.pids(), cgroups_of(bench)
    await eventually_async(lambda: "nr_throttled 0" not in (cgroup / "cpu.stat").read_text())
    os.kill(its_shim, 9)
    await bench.exit()
    assert not cgroup.exists()


@pytest.mark.parametrize(("above", "members", "parent"), [("", "", "top/unit"), ("cpu memory", "7\n", "top")])
def test_version_2_uses_a_cgroup_that_holds_no_process(tmp_path, above, members, parent):
    for path, enabled, inside in (
        ("top", above, "1\n"),
        ("top/unit", "", members),
        ("top/unit/agent", "", "8\n"),
    ):
        (tmp_path / path).mkdir()
        files = {"subtree_control": enabled, "procs": inside, "controllers": "cpu io memory"}
        for name, text in files.items():
            (tmp_path / path / f"cgroup.{name}").write_text(text)
    (tmp_path / "cgroup").write_text("0::/unit/agent\n")
    (tmp_path / "mountinfo").write_text(f"30 24 0:26 / {tmp_path}/top rw shared:9 - cgroup2 cgroup2 rw\n")
    spec = pod("p", shell("true", resources={"limits": {"cpu": "1.5", "memory": "1Mi"}})).spec
    settings = cgroups.settings(cgroups.find(tmp_path), "run", spec, spec.containers[0])
    confine.make_cgroups(settings)
    made = tmp_path / parent / "run"
    assert {file.name: file.read_text() for file in made.iterdir()} == {
        "cpu.max": "150000 100000",
        "memory.max": "1048576",
        "memory.swap.max": "0",
        "memory.oom.group": "1",
    }
    for kills in (0, 1):
        (made / "memory.events").write_text(f"oom 1\noom_kill {kills}\n")
        assert confine.ran_out_of_memory(settings) == bool(kills)


async def test_an_agent_that_may_set_no_limit_says_so(bench, monkeypatch, caplog):
    monkeypatch.setattr(cgroups, "find", dict)
    await bench.reopen()
    assert await bench.say(shell("echo hello", resources={"limits": {"cpu": "1m"}})) == "hello\n"
    assert "CPU limits are not enforced" in caplog.text


async def test_the_kernel_would_kill_a_pod_and_its_probes_before_berths_own_processes(bench):
    bench.start(shell("cat /proc/self/oom_score_adj; exec sleep 300"))
    assert await bench.pids() == [999]
    probe = await bench.runtime.exec_sync(bench.pod, "main", ["cat", "/proc/self/oom_score_adj"], 20)
    assert probe == (0, "999\n")


@pytest.mark.parametrize(
    ("qos_class", "asked", "score"),
    [("Guaranteed", 1, 500), ("Burstable", 200, 501), ("Burstable", 50, 750), ("BestEffort", 0, 1000)],
)
def test_pods_that_asked_for_least_memory_go_first(qos_class, asked, score):
    made = pod("p", shell("true", resources={"requests": {"memory": str(asked)}}))
    made.status.qos_class = qos_class
    assert oom.score(made, made.spec.containers[0], 100) == score
