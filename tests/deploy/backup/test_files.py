"""Backup files that are sound, old, or bad in some way."""

import asyncio
import gzip
import os
import random
import shutil
import stat
import struct
from pathlib import Path

import pytest

from berth import BerthError, Invalid, api
from berth_apiserver.store import archive, layout
from berth_apiserver.store.encryption import Keys
from berth_deploy import backup, ports, restore
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Settings
from tests.deploy.backup.stores import NEW, OLD, start

ABOUT = {"taken": "2026-01-01T00:00:00+00:00", "revision": 9, "home": "/old"}
FILES = {f"pki/{name}.{part}": b"pem\n" for name in ("ca", "etcd-ca") for part in ("crt", "key")}
FILES["pki/encryption.json"] = Keys([OLD]).dumps().encode()
FORMAT = layout.FORMAT_KEY, layout.new_format_record()
CHECK = layout.KEY_CHECK, Keys([OLD]).encode(layout.KEY_CHECK, 0, b"")
OBJECT = b"/berth/objects/configmaps/default/a", layout.value(0, random.Random(0).randbytes(300))


def write(path, about=ABOUT, files=FILES, stored=(FORMAT, CHECK, OBJECT)):
    with path.open("wb") as file, archive.writing(file, about, files) as add:
        for record in stored:
            add(*record)
    return path


def refusal(file, home):
    with pytest.raises(BerthError) as caught:
        restore.restore(file, Home(home), print)
    assert not home.exists() or not [*home.iterdir()]
    return str(caught.value)


def test_what_is_restored_is_its_owners_alone(tmp_path):
    home = Home(tmp_path / "home")
    assert restore.restore(write(tmp_path / "file"), home, print).objects == 1
    modes = {str(p.relative_to(home.path)): stat.S_IMODE(p.stat().st_mode) for p in home.path.rglob("*")}
    assert modes == {"pki": 0o700, "etcd": 0o700, "etcd/seed": 0o600} | dict.fromkeys(FILES, 0o600)
    assert Keys.load(home.encryption_keys).restored
    with archive.reading(home.seed) as seed:
        assert ([*seed.stored()], seed.files) == ([FORMAT, CHECK, OBJECT], {})
    before = home.seed.read_bytes()
    assert restore.restore(tmp_path / "file", home, print).objects == 1
    with pytest.raises(Invalid, match="is not empty"):
        restore.restore(write(tmp_path / "later", ABOUT | {"revision": 10}), home, print)
    assert home.seed.read_bytes() == before
    # The cluster has run, so the folder no longer holds what the backup does.
    home.seed.unlink()
    with pytest.raises(Invalid, match="is not empty"):
        restore.restore(tmp_path / "file", home, print)


def local_backup(folder, *stored, **spec):
    """Of a local cluster that is in `folder/original`."""
    original, spec = Home(folder / "original"), ClusterSpec(**spec)
    original.path.mkdir()
    original.save(Settings(spec, ports.choose(spec, {})))
    named = FILES | {"cluster.json": original.settings_file.read_bytes()}
    return write(folder / "file", ABOUT | {"home": str(original.path)}, named, (FORMAT, CHECK, *stored))


def volume(name, **source):
    spec = {"persistent_volume_source": source, "persistent_volume_reclaim_policy": "Delete"}
    made = api.PersistentVolume(metadata={"name": name}, spec=spec)
    return f"/berth/objects/persistentvolumes//{name}".encode(), layout.value(0, made.SerializeToString())


def test_a_copy_never_deletes_the_data_that_it_shares_with_the_original(tmp_path):
    own = volume("pvc-1", local={"path": f"{tmp_path}/original/volumes/node-1/pvc-1"})
    file = local_backup(tmp_path, own, volume("shared", nfs={"server": "nfs", "path": "/data"}))

    def policies(home):
        assert restore.restore(file, home, print).shared == ["shared"]
        with archive.reading(home.seed) as seed:
            stored = [
                layout.split_value(value).message for key, value in seed.stored() if layout.is_object(key)
            ]
        return [
            api.PersistentVolume.FromString(each).spec.persistent_volume_reclaim_policy for each in stored
        ]

    assert policies(Home(tmp_path / "copy")) == ["Delete", "Retain"]
    shutil.rmtree(tmp_path / "original")
    assert policies(Home(tmp_path / "successor")) == ["Delete", "Delete"]


def test_volumes_that_outlived_their_cluster_keep_their_data_whatever_becomes_of_the_restore(tmp_path):
    home = Home(tmp_path / "home")
    (note := home.volumes / "node-1/pvc-1/note").parent.mkdir(parents=True)
    note.write_text("kept")
    stored = (volume(name, local={"path": f"/old/volumes/node-1/{name}"}) for name in ("pvc-1", "pvc-2"))
    file = local_backup(tmp_path, *stored)
    with pytest.raises(Invalid, match="damaged"):
        restore.restore(write(tmp_path / "bad", files=FILES | {"cluster.json": b"[]"}), home, print)
    assert restore.restore(file, home, print).emptied == [home.volumes / "node-1/pvc-2"]
    assert note.read_text() == "kept"


def test_any_cut_and_any_changed_byte_is_noticed(tmp_path):
    file, home = write(tmp_path / "file"), tmp_path / "home"
    sound = file.read_bytes()
    # gzip's header ends with six bytes that mean nothing.
    header = sound.index(b"\n") + 1
    meaningful = [at for at in range(len(sound)) if at not in range(header + 4, header + 10)]
    changed = (sound[:at] + bytes([sound[at] ^ 0xFF]) + sound[at + 1 :] for at in meaningful)
    for content in (*(sound[:at] for at in range(len(sound))), *changed, sound + b"more", sound * 2):
        file.write_bytes(content)
        assert str(file) in refusal(file, home)
    assert not home.exists()


@pytest.mark.parametrize(
    ("parts", "says"),
    [
        ({"files": FILES | {"../outside": b"x"}}, "does not hold the files"),
        ({"files": FILES | {"/tmp/outside": b"x"}}, "out of place"),
        ({"files": {}}, "does not hold the files"),
        ({"files": FILES | {"pki/encryption.json": Keys([NEW]).dumps().encode()}}, "lacks the key"),
        ({"files": FILES | {"cluster.json": b'{"format": 99}'}}, "newer Berth"),
        ({"files": FILES | {"cluster.json": b"[]"}}, "damaged"),
        ({"about": {}}, "does not say"),
        ({"about": ABOUT | {"revision": 2**62}}, "clock"),
        ({"stored": [OBJECT]}, "does not say"),
        ({"stored": [(layout.FORMAT_KEY, b'{"format": 99, "epoch": 0}')]}, "upgrade"),
        ({"stored": [FORMAT, OBJECT, OBJECT]}, "out of place"),
        ({"stored": [FORMAT, (b"/registry/pods", OBJECT[1])]}, "out of place"),
        ({"stored": [FORMAT, (OBJECT[0], b"short")]}, "malformed"),
        ({"stored": [FORMAT, (OBJECT[0], layout.value(0, bytes(2 << 20)))]}, "too large"),
    ],
)
def test_a_file_with_a_good_checksum_is_not_trusted(tmp_path, parts, says):
    assert says in refusal(write(tmp_path / "file", **parts), tmp_path / "home")
    assert {each.name for each in tmp_path.iterdir()} <= {"file", "home"}


def test_other_files_are_refused(tmp_path):
    file, home = tmp_path / "file", tmp_path / "home"
    assert "No such file" in refusal(file, home)
    assert "Is a directory" in refusal(tmp_path, home)
    for content, says in (
        (b"apiVersion: v1\n", "was not made by `berth backup`"),
        (b"berth backup 2\n", "newer Berth"),
        (b"berth backup 1\n" + gzip.compress(struct.pack(">HI", 1, 2**32 - 1) + b"a", mtime=0), "too large"),
    ):
        file.write_bytes(content)
        assert says in refusal(file, home)
    os.truncate(file, archive.MAX_BYTES + 1)
    assert "at most 100 GiB" in refusal(file, home)
    file.unlink()
    os.mkfifo(file)
    assert "not a plain file" in refusal(file, home)


@pytest.mark.parametrize(
    ("path", "below"),
    [
        ("/old/volumes/node-1/pvc-1", "node-1/pvc-1"),
        ("/link/volumes/node-1/pvc-1", "node-1/pvc-1"),
        ("/old/volumes/node-2/by/hand", "node-2/by/hand"),
        ("/old/volumes/../../etc", None),
        ("/old/volumes", None),
        ("/mnt/disk", None),
        ("", None),
    ],
)
def test_only_volumes_in_the_clusters_folder_move(path, below):
    volume = api.PersistentVolume(metadata=api.ObjectMeta(name="pvc-1"))
    volume.spec.persistent_volume_source.local.path = path
    assert restore.path_in_volumes(volume, Path("/old/volumes")) == (below and Path(below))


async def test_a_backup_replaces_only_a_backup_and_only_when_it_succeeds(only_etcd, etcd, tmp_path):
    home = Home(only_etcd.home)
    home.settings_file.unlink()

    def take(name):
        return asyncio.to_thread(backup.take, home, tmp_path / name)

    await start(etcd, NEW)
    older = write(tmp_path / "older").read_bytes()
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "link").symlink_to("older")
    for name, says in (
        *((name, "is not a backup") for name in ("notes", "link", ".")),
        ("absent/file", "cannot write"),
        ("older", "lacks the key"),
    ):
        with pytest.raises(BerthError, match=says):
            await take(name)
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {
        "notes": b"mine",
        "older": older,
        "link": older,
    }
    home.encryption_keys.write_text(Keys([NEW]).dumps())
    await take("older")
    assert (tmp_path / "older").read_bytes() != older
