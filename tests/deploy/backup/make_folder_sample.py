"""Stores a stopped local cluster's folder, and a backup of it, in samples/NAME.

Run it as root in a checkout of the release whose formats it is to keep, and never change an older sample:

    unshare --mount --net --uts .venv/bin/python - /PATH/TO/samples/NAME < /PATH/TO/make_folder_sample.py

The namespaces keep the machine's paths, name and address out of it. Its keys are public, and guard nothing.
etcd's own files open only with some versions of etcd, so the sample has the keys and values in their place.
"""

import asyncio
import base64
import contextlib
import json
import lzma
import os
import shutil
import socket
import subprocess
import sys
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from berth import Client
from berth.client import retry
from berth.client.connection import Connection
from berth.machinery import codec, kinds
from berth_apiserver.pki import certificates
from berth_apiserver.store.etcd import Etcd
from berth_deploy import etcd, ports
from berth_deploy.home import AUTHORITIES, Home
from tests.deploy.backup.make_sample import make_objects
from tests.manifests import plain, pod
from tests.support import Cluster, etcd_path, eventually

HOME = Home(Path("/srv/berth"))
CONFIG = """{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
             profiles: [{schedulerName: default-scheduler}, {schedulerName: second}]}"""


def process(name, script, **spec):
    """A pod that has the claim at /data, an emptyDir at /scratch, and a Secret's value in $WORD."""
    container = {
        "name": "main",
        "command": ["sh", "-c", script],
        "env": [{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api.key"}}}],
        "volumeMounts": [{"name": each, "mountPath": f"/{each}"} for each in ("data", "scratch")],
    }
    volumes = [
        {"name": "data", "persistentVolumeClaim": {"claimName": "notes"}},
        {"name": "scratch", "emptyDir": {}},
    ]
    spec |= {"runtimeClassName": "process", "tolerations": [{"operator": "Exists"}]}
    return pod(name, containers=[container], volumes=volumes, **spec)


def fill(client):
    make_objects(client)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    client.apply([plain("PersistentVolumeClaim", "notes", spec=claim)], "default")
    client.apply([process("once", "echo once >> /data/notes; echo done", restartPolicy="Never")], "default")
    eventually(lambda: client.get("pod", "once").status.phase == "Succeeded")
    script = "echo $WORD >> /data/notes; echo run >> /scratch/runs; cat /scratch/runs; exec sleep 100000"
    client.apply([process("writer", script)], "default")
    eventually(lambda: client.get("pod", "writer").status.phase == "Running")
    eventually(lambda: "hunter2" in next(HOME.volumes.glob("*/*/notes")).read_text())


def make_lasting_authorities():
    """So that the sample keeps its CAs in any year. `berth up` renews the other certificates."""
    certificates.AUTHORITY_LIFE = timedelta(days=1000 * 365)
    for name in AUTHORITIES:
        pair = certificates.new_authority(f"test-only-{name}", datetime(2000, 1, 1, tzinfo=UTC))
        (HOME.pki / f"{name}.crt").write_bytes(certificates.pem(pair.certificate))
        (HOME.pki / f"{name}.key").write_bytes(certificates.key_pem(pair.key))


async def stored():
    """What the stopped cluster's etcd holds: keys, values, and whether they have a lease."""
    connection = Connection.load(HOME.connection_file("apiserver-1"))
    with subprocess.Popen(
        etcd.command(etcd_path(), HOME, HOME.load(), "etcd-1"), stderr=subprocess.DEVNULL
    ) as member:
        try:
            await asyncio.to_thread(eventually, lambda: ports.is_listening(HOME.load().ports["etcd-1"]))
            async with contextlib.aclosing(Etcd(connection)) as store:
                found = [
                    kv async for page in store.scan(await retry.within(30)(store.revision)) for kv in page
                ]
        finally:
            member.terminate()
    return [[kv.key.decode(), base64.b64encode(kv.value).decode(), bool(kv.lease)] for kv in found]


def main(target):
    subprocess.run(["mount", "-t", "tmpfs", "none", "/srv"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    socket.sethostname("sample")
    etcd_path()
    os.environ.clear()
    os.environ["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
    target.mkdir()
    Path("/srv/config.yaml").write_text(CONFIG)
    with Cluster(HOME.path) as cluster:
        cluster.berth("up", "--nodes=0")
        cluster.berth("down")
        make_lasting_authorities()
        cluster.berth("up", "--nodes=1", "--node-capacity=cpu=4,memory=8Gi", "--config=/srv/config.yaml")
        with Client(cluster.connection) as client:
            fill(client)
            listed = [codec.to_manifest(obj) for kind in kinds.KINDS for obj in client.list(kind.plural)]
        cluster.berth("backup", str(target / "cluster.backup"))
    assert {each["kind"] for each in listed} == {kind.name for kind in kinds.KINDS}

    for name, content in (("objects", listed), ("etcd", asyncio.run(stored()))):
        (target / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(content).encode()))
    shutil.rmtree(HOME.etcd / "etcd-1")
    for log in HOME.logs.iterdir():
        log.unlink()
    with tarfile.open(target / "folder.tar.xz", "w:xz") as folder:
        folder.add(HOME.path, ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
