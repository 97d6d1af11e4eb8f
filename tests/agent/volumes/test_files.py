"""What volumes are to be, and how they are laid out on the node."""

import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.conventions import volumes
from berth.machinery import codec
from berth_agent.host.folders import Refused
from berth_agent.volumes import disk, plans, projection
from berth_agent.volumes.object_cache import SetupError
from berth_agent.volumes.plans import File, HostPath
from tests.agent.bench import need
from tests.agent.builders import pod

CLAIM = {"persistentVolumeClaim": {"claimName": "web-v"}}
ELSEWHERE = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["other"]}]}


def decide(source, **bound):
    claim = api.PersistentVolumeClaim(
        metadata=api.ObjectMeta(uid="claim", annotations={volumes.BIND_COMPLETED: "yes"}),
        spec=api.PersistentVolumeClaimSpec(volume_name="pv"),
    )
    volume = {"metadata": {"name": "pv"}, "spec": {"claimRef": {"uid": "claim"}, **bound}}
    stored = {
        ("ConfigMap", "c"): api.ConfigMap(data={"a": "1"}, binary_data={"b": b"\xff"}),
        ("ConfigMap", "large"): api.ConfigMap(data={"a": "x" * 1_000_000}),
        ("Secret", "s"): api.Secret(data={"a": b"2"}),
        ("PersistentVolumeClaim", "web-v"): claim,
        ("PersistentVolumeClaim", "unbound"): api.PersistentVolumeClaim(),
        ("PersistentVolume", "pv"): codec.from_manifest(
            {"apiVersion": "v1", "kind": "PersistentVolume", **volume}
        ),
    }
    subject = pod("web", metadata={"labels": {"z": 'a"b', "a": ""}}, volumes=[{"name": "v", **source}])
    return plans.decide(
        subject,
        subject.spec.volumes[0],
        api.Node(),
        lambda *key: stored.get(key),
        lambda *asked: repr(asked).encode(),
    )


@pytest.mark.parametrize(("name", "path"), [("large", "{}"), ("c", "{}/" + "deep/" * 500 + "file")])
def test_a_short_spec_cannot_ask_for_files_without_bound(name, path):
    items = [{"key": "a", "path": path.format(number)} for number in range(200)]
    assert len(decide({"configMap": {"name": name, "items": items[:20]}}).by_path) == 20
    with pytest.raises(SetupError, match="more than 128 MiB"):
        decide({"configMap": {"name": name, "items": items}})


def test_a_projected_volume_gathers_its_sources():
    sources = [
        {"configMap": {"name": "c"}},
        {"secret": {"name": "s", "items": [{"key": "a", "path": "./in/s", "mode": 0o400}]}},
        {"secret": {"name": "s", "items": [{"key": "none", "path": "none"}], "optional": True}},
        {"configMap": {"name": "none", "optional": True}},
        {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
    ]
    assert decide({"projected": {"sources": sources, "defaultMode": 0o440}}).by_path == {
        "a": (b"1", 0o440),
        "b": (b"\xff", 0o440),
        "in/s": (b"2", 0o400),
        "labels": (b'a=""\nz="a\\"b"', 0o440),
    }


@pytest.mark.parametrize(
    ("source", "bound", "message"),
    [
        ({"secret": {"secretName": "none"}}, {}, 'secret "none" not found'),
        ({"secret": {"secretName": "s", "items": [{"key": "x", "path": "x"}]}}, {}, 'has no key "x"'),
        (
            {"secret": {"secretName": "s", "items": [{"key": "a", "path": "./..data"}]}},
            {},
            "cannot be the path",
        ),
        ({"projected": {"sources": [{"clusterTrustBundle": {"path": "t"}}]}}, {}, "clusterTrustBundle"),
        ({"gitRepo": {"repository": "r"}}, {}, "gitRepo"),
        ({"emptyDir": {"medium": "HugePages"}}, {}, "HugePages"),
        ({"nfs": {"server": "-o", "path": "/"}}, {}, "host name"),
        ({"persistentVolumeClaim": {"claimName": "unbound"}}, {}, "is not bound"),
        ({"ephemeral": {"volumeClaimTemplate": {}}}, {}, "not made for this pod"),
        (CLAIM, {"claimRef": {"uid": "other"}}, "is not that of the claim"),
        (CLAIM, {"nodeAffinity": {"required": {"nodeSelectorTerms": [ELSEWHERE]}}}, "rules this node out"),
        (CLAIM, {"csi": {"driver": "ebs"}}, "of the type ebs"),
    ],
)
def test_a_volume_that_cannot_be_had_says_why(source, bound, message):
    with pytest.raises((SetupError, Refused), match=message):
        decide(source, **bound)


CSI = {
    "driver": volumes.NFS_PROVISIONER,
    "volumeAttributes": {"server": "x.invalid", "share": "/a", "subdir": "b"},
}


@pytest.mark.parametrize(
    ("source", "bound", "arguments"),
    [
        ({"nfs": {"server": "x.invalid", "path": "/a"}}, {}, "-- x.invalid:/a"),
        (
            CLAIM,
            {"nfs": {"server": "x.invalid", "path": "/a"}, "mountOptions": ["hard"]},
            "-o hard -- x.invalid:/a",
        ),
        (CLAIM, {"csi": CSI}, "-- x.invalid:/a/b"),
    ],
)
def test_nfs_is_mounted_in_the_pods_folder(tmp_path, monkeypatch, source, bound, arguments):
    """The only `mount` on the path is a script that repeats its arguments."""
    (tmp_path / "mount").write_text('#!/bin/sh\necho "$@" >&2\nexit 32\n')
    (tmp_path / "mount").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    plan = decide(source, **bound)
    with pytest.raises(Refused) as refusal:
        disk.provide(plan, tmp_path / "v", [], None, True)
    assert str(refusal.value) == f"mount failed: -t nfs {arguments} {tmp_path}/v"


@pytest.mark.parametrize(
    ("path", "type", "outcome"),
    [
        ("new/deep", "", stat.S_ISDIR),
        ("new/deep", "DirectoryOrCreate", stat.S_ISDIR),
        ("new", "FileOrCreate", stat.S_ISREG),
        ("/dev/null", "CharDevice", stat.S_ISCHR),
        ("link", "Directory", stat.S_ISDIR),
        ("new", "Directory", "does not exist"),
        ("new/deep", "FileOrCreate", "No such file"),
        ("root", "File", "is not a file"),
        ("root", "Socket", "is not a socket"),
        ("root/link", "Directory", "symbolic link under the storage root"),
    ],
)
def test_host_path_types(tmp_path, path, type, outcome):
    (tmp_path / "root").mkdir()
    for link in ("link", "root/link"):
        (tmp_path / link).symlink_to(tmp_path)
    arguments = HostPath(str(tmp_path / path), type), tmp_path / "unused", [tmp_path / "root"], None, True
    if isinstance(outcome, str):
        with pytest.raises((Refused, OSError), match=outcome):
            disk.provide(*arguments)
    else:
        assert outcome(disk.provide(*arguments).lstat().st_mode)


files = st.dictionaries(
    st.sampled_from(["a", "b", "d/e", "d/f/g"]),
    st.builds(File, st.binary(max_size=2), st.sampled_from([0o400, 0o644])),
)


@given(st.lists(files, min_size=1, max_size=3))
def test_a_projection_shows_its_last_version_and_nothing_else(versions):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for version in versions:
            projection.write(folder, version, None)
        current = os.readlink(folder / "..data")
        projection.write(folder, version, None)
        assert {*os.listdir(folder)} == {"..data", current, *(path[0] for path in version)}
        shown = {
            path: ((folder / path).read_bytes(), (folder / path).stat().st_mode & 0o777) for path in version
        }
        assert shown == version


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "volume/real").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/precious").touch(0o600)
    for name, to in {"in": "real", "up": "..", "out": tmp_path / "outside", "loop": "loop"}.items():
        (tmp_path / "volume" / name).symlink_to(to)
    (tmp_path / "volume").chmod(0o777)
    before = (tmp_path / "outside/precious").stat()
    yield tmp_path / "volume"
    assert [(each.name, each.stat()) for each in (tmp_path / "outside").iterdir()] == [("precious", before)]


def test_a_sub_path_is_made_with_the_volumes_mode(volume):
    assert disk.resolve_sub_path(volume, "in/a/b", None) == volume / "real/a/b"
    assert stat.S_IMODE((volume / "real/a/b").stat().st_mode) == 0o777


@pytest.mark.parametrize(
    "path", ["../outside", "real/../..", "/etc", "out", "out/new", "up/outside", "loop/a", "a\0"]
)
def test_a_sub_path_never_leaves_its_volume(volume, path):
    with pytest.raises(Refused):
        disk.resolve_sub_path(volume, path, None)


def test_fs_group_reaches_all_inside_and_follows_no_link(volume):
    group = os.getegid() or 4321
    (volume / "real/file").touch(0o600)
    disk.provide(HostPath(str(volume), "", managed=True), volume, [], group, True)
    found = [(volume / name).stat() for name in ("real", "real/file")]
    assert [(each.st_gid, each.st_mode & 0o2070) for each in found] == [(group, 0o2070), (group, 0o060)]
    (volume / "real/file").chmod(0o600)
    disk.provide(HostPath(str(volume), "", managed=True), volume, [], group, False)
    assert (volume / "real/file").stat().st_mode & 0o777 == 0o600


def test_mounts_are_made_and_cleared_and_nothing_is_deleted_through_one(volume, tmp_path):
    need(root=True, bubblewrap=True)
    script = """if True:
        import os, pathlib, shutil, sys
        from berth_agent.host import mounts
        from berth_agent.volumes import disk
        from berth_agent.volumes import plans
        top = pathlib.Path(sys.argv[1])
        folders, plan = disk.PodDirs(home := top / "supplies/uid", None), plans.EmptyDir(True, 1 << 20)
        for _ in range(2):
            memory = disk.provide(plan, folders.place("memory", plan), [], None, True)
            pin = disk.resolve_sub_path(top / "volume", "real", home / "subpaths/pin")
        assert shutil.disk_usage(memory).total == 1 << 20 and len(mounts.under(home)) == 2
        (pin / "kept").touch()
        (top / "volume/real").rename(top / "volume/moved")
        (top / "volume/real").symlink_to(top / "outside")
        assert os.listdir(pin) == ["kept"]
        (foreign := home / "volumes/scratch/foreign").mkdir(parents=True)
        mounts.run("mount", "--bind", str(top / "outside"), str(foreign))
        folders.clear()
        assert mounts.under(home) == [foreign] and not memory.exists()
    """
    subprocess.run(["unshare", "-m", sys.executable, "-c", script, tmp_path], check=True)
    assert (volume / "moved/kept").exists()


def test_a_projected_token_is_for_its_audience_and_stays_in_memory():
    token = {"path": "vault", "audience": "vault", "expirationSeconds": 700}
    plan = decide({"projected": {"sources": [{"serviceAccountToken": token}]}})
    assert (plan.by_path["vault"].data, plan.has_secrets) == (b"('vault', 700)", True)
