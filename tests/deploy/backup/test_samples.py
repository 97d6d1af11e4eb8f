"""Every release must open what all earlier ones stored. See make_sample.py and make_folder_sample.py."""

import base64
import json
import lzma
import shutil
import tarfile
from pathlib import Path

import pytest
from google.protobuf import text_format

from berth import Client
from berth.client import retry
from berth.machinery import codec, kinds
from berth_apiserver.store import archive, layout
from berth_apiserver.store.layout import Put
from berth_apiserver.writes import builtin
from berth_deploy import etcd_binary, restore
from berth_deploy.home import Home
from tests.deploy.backup import stores
from tests.deploy.backup.make_folder_sample import HOME, process
from tests.manifests import pod
from tests.support import Cluster, ControlPlane, etcd_path, eventually

SAMPLES = Path(__file__).with_name("samples")
RELEASES = sorted(each.parent.name for each in SAMPLES.glob("*/folder.tar.xz"))


def lasting(manifest):
    """What no controller changes."""
    names = {key: manifest["metadata"].get(key) for key in ("name", "namespace", "uid", "creationTimestamp")}
    rest = {key: value for key, value in manifest.items() if key not in ("metadata", "status")}
    if manifest["kind"] in ("Pod", "Node"):
        rest["spec"] = {
            key: value for key, value in rest["spec"].items() if key not in ("nodeName", "taints")
        }
    return names | rest


@pytest.mark.parametrize("format", range(1, archive.FORMAT + 1))
def test_a_stored_sample_comes_back_and_runs_pods(tmp_path, format):
    sample = SAMPLES / f"format-{format}"
    restore.restore(sample.with_suffix(".backup"), Home(tmp_path), print)
    with Cluster(tmp_path) as cluster:
        cluster.berth("up")
        with Client(cluster.connection) as client:
            for saved in map(json.loads, sample.with_suffix(".jsonl").read_text().splitlines()):
                found = client.get(saved["kind"], saved["metadata"]["name"], "default")
                assert lasting(codec.to_manifest(found)) == lasting(saved)
            assert client.get("secret", "keys").data["api.key"] == b"hunter2"
            client.apply([pod("new", nodeSelector={"kubernetes.io/hostname": "sim-0001"})])
            eventually(lambda: client.get("pod", "new").status.phase == "Running")


def unpacked(file, home=HOME):
    return json.loads(lzma.decompress(file.read_bytes()).decode().replace(str(HOME.path), str(home.path)))


def moved(message, home):
    """A message of the sample, as it would be had the cluster been made in this folder."""
    text = text_format.MessageToString(message).replace(str(HOME.path), str(home.path))
    return text_format.Parse(text, type(message)()).SerializeToString()


async def lay_out(sample, home):
    """Put the sample's folder at `home`, with its keys and values in an etcd of this machine's version."""
    with tarfile.open(sample / "folder.tar.xz") as folder:
        folder.extraction_filter = lambda member, _: member
        folder.extractall(home.path)
    for file in home.nodes.rglob("*.json"):
        file.write_text(file.read_text().replace(str(HOME.path), str(home.path)))
    with ControlPlane(etcd_only=True) as plane:
        async with stores.opened(plane) as etcd:
            lease = await retry.within(30)(etcd.grant, 2)
            for key, text, is_leased in sorted(
                unpacked(sample / "etcd.json.xz"), key=lambda each: not each[2]
            ):
                value = base64.b64decode(text)
                if bytes(HOME.path) in value:
                    message = layout.split_value(value).message
                    kind, _ = layout.split_key(key.encode())
                    value = value.removesuffix(message) + moved(kind.message.FromString(message), home)
                await etcd.transact([([], [Put(key.encode(), value, lease if is_leased else 0)])])
        plane.kill("etcd-1")
        shutil.move(plane.home / "etcd/etcd-1", home.etcd)
    etcd_binary.adopt(home, etcd_path(), print)


def check_objects(sample, home, client):
    saved = unpacked(sample / "objects.json.xz", home)
    assert len({each["kind"] for each in saved}) == 28
    found = {obj.metadata.uid: obj for kind in kinds.KINDS for obj in client.list(kind.plural)}
    # Leaders and live nodes get new Leases.
    for each in saved:
        if each["kind"] != "Lease":
            obj = found[each["metadata"]["uid"]]
            now = codec.to_manifest(obj)
            if builtin.includes(obj) and "rules" in each:
                # A built-in role is given the rules for newer kinds, after its own.
                del now["rules"][len(each["rules"]) :]
            assert lasting(now) == lasting(each)
            assert each["metadata"].get("labels", {}).items() <= now["metadata"].get("labels", {}).items()
    assert client.get("secret", "keys").data["api.key"] == b"hunter2"
    (config,) = json.loads(home.scheduler_file.read_bytes())["files"].values()
    assert b"schedulerName: second" in base64.b64decode(config)
    assert home.load().spec.node_capacity == "cpu=4,memory=8Gi"


@pytest.mark.parametrize("release", RELEASES)
async def test_a_releases_folder_opens_whole(tmp_path, release):
    sample, home = SAMPLES / release, Home(tmp_path / "home")
    await lay_out(sample, home)
    authority = (home.pki / "ca.crt").read_bytes()
    with Cluster(home.path) as cluster:
        cluster.berth("up")
        assert (home.pki / "ca.crt").read_bytes() == authority
        with Client(cluster.connection) as client:
            check_objects(sample, home, client)
            # The agent keeps the emptyDir and the logs, and doesn't run the finished pod again.
            eventually(lambda: cluster.berth("logs", "writer", check=False).stdout == "run\nrun\n", 60)
            assert cluster.berth("logs", "writer", "--previous").stdout == "run\n"
            assert cluster.berth("logs", "once").stdout == "done\n"
            assert client.get("pod", "once").status.phase == "Succeeded"
            client.apply([process("reader", "cat /data/notes", restartPolicy="Never")], "default")
            eventually(lambda: client.get("pod", "reader").status.phase == "Succeeded")
            assert cluster.berth("logs", "reader").stdout == "once\nhunter2\nhunter2\n"


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_backup_opens_whole(tmp_path, release):
    sample, home = SAMPLES / release, Home(tmp_path)
    (folder,) = restore.restore(sample / "cluster.backup", home, print).emptied
    (notes := folder / "notes").write_text("copied\n")
    with Cluster(home.path) as cluster:
        cluster.berth("up")
        with Client(cluster.connection) as client:
            check_objects(sample, home, client)
        eventually(lambda: notes.read_text() == "copied\nhunter2\n", 60)
