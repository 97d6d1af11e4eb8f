"""The agent's part, with a real API server and controller. A local folder stands in for the NFS export."""

import asyncio
import contextlib
import itertools
import os

import pytest

from berth import AsyncClient, Client
from berth.conventions import volumes
from berth.conventions.volumes import LOCAL_PROVISIONER, NFS_PROVISIONER
from berth_agent.host.folders import Refused
from berth_agent.node import leases, nodes
from berth_agent.volumes.provisioning import nfs, service
from berth_agent.volumes.provisioning.local import LocalFolders
from berth_agent.volumes.provisioning.provisioner import new_volume
from tests.controller.storage_builders import claim, storage_class
from tests.support import eventually_async

EXPORT = {"server": "nfs.invalid", "share": "/export"}
OWN_PLANE = True


@pytest.fixture(scope="module", autouse=True)
def controller(plane):
    plane.start("controller", "-m", "berth_controller", "--connection", plane.connection_file, "--name", "c")
    node = nodes.describe("n", "127.0.0.1", {}, {}, ["process"])
    node.metadata.annotations[volumes.STORAGE_ROOTS] = "/unused"
    with Client(plane.connection) as client:
        client.create(node)
        client.create(storage_class("nfs", NFS_PROVISIONER, parameters=EXPORT, mount_options=["hard"]))
        client.create(storage_class("local", LOCAL_PROVISIONER))


@pytest.fixture
async def cluster(plane):
    alive = asyncio.create_task(leases.hold(plane.connection, ["n"], 300))
    async with AsyncClient(plane.connection) as client:
        yield client
    alive.cancel()


class Mortal:
    """A client whose agent dies at its nth write, before or after that is stored."""

    def __init__(self, client, writes):
        self.client, self.moments, self.dead = client, itertools.count(writes, -1), asyncio.Event()

    def __getattr__(self, name):
        method = getattr(self.client, name)

        async def write(*args):
            await self.perhaps_die()
            answer = await method(*args)
            await self.perhaps_die()
            return answer

        return write if name in ("create", "update") else method

    async def perhaps_die(self):
        if next(self.moments) <= 0:
            self.dead.set()
            await asyncio.Future()


@contextlib.asynccontextmanager
async def agent(client, folder, mount=None):
    provisioners = {
        LOCAL_PROVISIONER: LocalFolders([folder]),
        NFS_PROVISIONER: nfs.NfsFolders([folder], mount or (lambda *_: contextlib.nullcontext(folder))),
    }
    task = asyncio.create_task(service.follow(client, ["n"], provisioners))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.mark.parametrize("of", ["local", "nfs"])
@pytest.mark.parametrize("moment", range(4))
@pytest.mark.parametrize("deleted_meanwhile", [False, True])
async def test_an_agent_that_dies_at_any_step_makes_one_folder_and_leaks_none(
    cluster, namespace, tmp_path, of, moment, deleted_meanwhile
):
    async def bound():
        return (await cluster.get("pvc", "data", namespace)).spec.volume_name

    async def cleared():
        return not await cluster.list("pv") and not await cluster.list("pvc")

    await cluster.create(claim(of=of, namespace=namespace))
    async with agent(mortal := Mortal(cluster, moment), tmp_path):
        await asyncio.wait_for(mortal.dead.wait(), 20)
    if deleted_meanwhile:
        await cluster.delete("pvc", "data", namespace)
    async with agent(cluster, tmp_path):
        if not deleted_meanwhile:
            name = await eventually_async(bound)
            assert os.listdir(tmp_path) == [name]
            (tmp_path / name / "file").write_text("data")
            await cluster.delete("pvc", "data", namespace)
        await eventually_async(cleared)
    assert os.listdir(tmp_path) == []


async def test_a_mount_that_fails_is_reported_and_stores_no_volume(cluster, namespace, tmp_path):
    def mount(export, at):
        assert export == ("nfs.invalid:/export", "hard") and at.parent == tmp_path
        raise Refused("mount failed: no such export")

    async def reported():
        return any("no such export" in event.message for event in await cluster.list("events", namespace))

    await cluster.create(claim(of="nfs", namespace=namespace))
    async with agent(cluster, tmp_path, mount):
        await eventually_async(reported)
    assert not await cluster.list("pv")
    await cluster.delete("pvc", "data", namespace)


def described(wanted=None, **fields):
    of = storage_class("nfs", NFS_PROVISIONER, **fields)
    return new_volume(wanted or claim(), of, nfs.NfsFolders([]), "n")


def test_path_is_another_name_for_share():
    assert nfs.Export.of(described(parameters={"server": "fd00::1", "path": "/a"})).source == "[fd00::1]:/a"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"parameters": {"share": "/a"}}, "server must be"),
        ({"parameters": EXPORT | {"server": "-o"}}, "server must be"),
        ({"parameters": EXPORT | {"share": "a"}}, "absolute path"),
        ({"parameters": EXPORT | {"path": "/other"}}, "keep one"),
        ({"parameters": EXPORT | {"onDelete": "retain"}}, "not onDelete"),
        ({"parameters": EXPORT | {"mountPermissions": "rwx"}}, "octal"),
        ({"parameters": EXPORT, "mount_options": ["hard", "bind"]}, "mountOptions"),
        ({"parameters": EXPORT, "wanted": claim(volumeMode="Block")}, "Block"),
        (
            {
                "parameters": EXPORT,
                "wanted": claim(dataSource={"kind": "PersistentVolumeClaim", "name": "a"}),
            },
            "data source",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, words):
    with pytest.raises(Refused, match=words):
        described(**fields)


def test_the_mount_command_and_its_failure(tmp_path, monkeypatch):
    """The only `mount` on the path is a script that repeats its arguments."""
    (tmp_path / "mount").write_text('#!/bin/sh\necho "$@" >&2\nexit 32\n')
    (tmp_path / "mount").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(Refused) as refusal,
        nfs.mounted(nfs.Export("nfs.invalid:/a", "hard"), tmp_path / "at"),
    ):
        pass
    assert str(refusal.value) == f"mount failed: -t nfs -o hard -- nfs.invalid:/a {tmp_path}/at"
    assert not (tmp_path / "at").exists()
