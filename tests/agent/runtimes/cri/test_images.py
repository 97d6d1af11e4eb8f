"""Who may use an image that Berth pulled, and when it is removed."""

import asyncio
import base64
import json
import os
import uuid

import pytest

from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.image_gc import ImageCollector
from berth_agent.runtimes.cri.pull_records import PullRecords
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb
from tests.agent import builders
from tests.agent.runtimes.cri.images import Image, Registry
from tests.agent.runtimes.cri.machine import IMAGE
from tests.agent.runtimes.cri.pods import Pod, pulling, shell
from tests.support import eventually, eventually_async

USER, PASSWORD = Registry.LOGIN.split(":")
LOGIN = pb.AuthConfig(username=USER, password=PASSWORD)


def publish(registry, repository, **settings):
    """The name of a new image that is like no other."""
    registry.images[f"{repository}:1"] = Image(Labels={"id": uuid.uuid4().hex}, **settings)
    return f"{registry.address}/{repository}:1"


def present(machine):
    return set(machine.ctr("images", "list", "--quiet").split())


def pull_secret(client, registry, name, login):
    config = {"auths": {registry.address: {"auth": base64.b64encode(login.encode()).decode()}}}
    data = {".dockerconfigjson": base64.b64encode(json.dumps(config).encode()).decode()}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson", "data": data}
    client.apply([secret | {"metadata": {"name": name}}])
    return {"name": name}


def test_a_private_image_needs_its_pull_secret_even_once_it_is_there(client, machine, registry):
    name = publish(registry, "private/app", Cmd=["id", "-u"], User="app")
    wrong = pull_secret(client, registry, "wrong", "puller:guess")
    right, copy = (pull_secret(client, registry, each, Registry.LOGIN) for each in ("right", "copy"))
    secrets = [{"name": "absent"}, wrong, right]
    assert pulling(client, name, "Always", imagePullSecrets=secrets, nodeName="node-1").output() == "1234\n"

    # Both nodes use one runtime.
    [id] = [digest for digest, blob in registry.images["private/app:1"].blobs.items() if b'"rootfs"' in blob]
    denied = [
        pulling(client, name, "Always", imagePullSecrets=[wrong]),
        pulling(client, name, "IfNotPresent", imagePullSecrets=[wrong], nodeName="node-1"),
        pulling(client, name, "IfNotPresent", nodeName="node-2"),
    ]
    absent = [pulling(client, each, "Never", nodeName="node-2") for each in (name, id)]
    for pod in denied:
        assert "auth" in pod.waiting("ImagePullBackOff").lower()
    for pod in absent:
        pod.waiting("ErrImageNeverPull")
    for pod in (*denied, *absent):
        pod.delete()

    # The same login, or the same Secret, needs no registry.
    registry.images.clear()
    pull_secret(client, registry, "right", "puller:rotated")
    allowed = [pulling(client, name, "IfNotPresent", imagePullSecrets=[each]) for each in (right, copy)]
    assert [pod.output() for pod in allowed] == ["1234\n"] * 2
    assert PASSWORD not in machine.run("sh", "-c", "cat /var/lib/berth-images/*/pulled/*")


@pytest.fixture
async def cri(machine):
    async with CriClient(str(machine.socket)) as cri:
        yield cri


@pytest.fixture
def records(cri, tmp_path):
    return PullRecords(cri, tmp_path)


async def test_an_image_is_open_to_all_if_it_is_public_or_someone_elses(cri, records, registry):
    name = publish(registry, "public")
    image = await records.pull(name, LOGIN, ["login"])
    assert (await records.allows(image, []), await records.allows(image, ["login"])) == (False, True)
    await records.pull(name, None, [])
    assert await records.allows(image, [])

    name = publish(registry, "private/preloaded")
    await cri.send(pb.PullImageRequest(image=pb.ImageSpec(image=name), auth=LOGIN))
    assert await records.allows(await records.pull(name, LOGIN, ["login"]), [])


async def test_a_pull_that_was_cut_off_leaves_its_image_guarded(cri, records, registry, tmp_path):
    name = publish(registry, "private/cut")
    registry.answering.clear()
    pull = asyncio.create_task(records.pull(name, LOGIN, ["login"]))
    [intent] = await eventually_async(lambda: [*tmp_path.glob("pulling/*.json")])
    pull.cancel()
    registry.answering.set()
    # As if the runtime had finished it all the same.
    await cri.send(pb.PullImageRequest(image=pb.ImageSpec(image=name), auth=LOGIN))
    image = await cri.image(name)
    assert not await records.allows(image, [])

    os.utime(intent, (0, 0))
    assert (await records.owned(), intent.exists(), await records.allows(image, [])) == ([], False, False)
    await records.pull(name, LOGIN, ["login"])
    assert await records.allows(image, ["login"])


async def test_a_failed_pull_leaves_nothing(records, registry, tmp_path):
    with pytest.raises(CriError, match="not found"):
        await records.pull(f"{registry.address}/private/none:1", LOGIN, ["login"])
    assert not [*tmp_path.glob("*/*")]


async def test_a_damaged_record_allows_nothing_until_the_next_pull(records, registry, tmp_path):
    name = publish(registry, "private/damaged")
    image = await records.pull(name, LOGIN, ["login"])
    [path] = tmp_path.glob("pulled/*")
    for damage in (b"", b"\xff", b"[]", b'{"credentials": 1}', b'{"credentials": null}', b'{"names": [[]]}'):
        path.write_bytes(damage)
        assert (await records.allows(image, ["login"]), await records.owned()) == (False, [])
    await records.pull(name, LOGIN, ["login"])
    assert await records.allows(image, ["login"])


async def test_only_berths_own_unused_images_are_removed(cri, records, registry, machine, client):
    ours = ("old", "new", "running", "renamed")
    names = {each: publish(registry, each) for each in (*ours, "theirs")}
    await cri.send(pb.PullImageRequest(image=pb.ImageSpec(image=names["theirs"])))
    images = {each: await records.pull(names[each], None, []) for each in reversed(names)}
    await records.allows(images["new"], [])
    machine.ctr("images", "tag", names["renamed"], "berth.test/kept:1")
    await eventually_async(lambda: cri.image("berth.test/kept:1"))
    # Of an agent that keeps other records.
    pod = Pod(client, shell(image=names["running"]))
    pod.running()

    def left():
        listed = present(machine)
        return {each for each, name in names.items() if name in listed}

    collector = ImageCollector(cri, records, 85, 80)
    assert (await cri.image("berth.test/pause:1")).id in await collector.in_use()
    await collector.remove_while(lambda: True, idle_seconds=3600)
    assert left() == {*names}
    await collector.remove_while(lambda: left() == {*names}, idle_seconds=0)
    assert left() == {*names} - {"old"}
    await collector.remove_while(lambda: True, idle_seconds=0)
    assert left() == {"running", "renamed", "theirs"}

    # Whoever brings a removed image back owns it.
    machine.load(names["old"], registry.images["old:1"])
    await eventually_async(lambda: cri.image(names["old"]))
    await collector.remove_while(lambda: True, idle_seconds=0)
    assert "old" in left()
    pod.delete()


async def test_pressure_spares_the_image_of_a_pod_that_has_no_container(cri, records, registry, tmp_path):
    unused, awaited = (publish(registry, each) for each in ("idle", "awaited"))
    for name in (unused, awaited):
        await records.pull(name, None, [])
    paths = [*tmp_path.glob("pulled/*")]
    for path in paths:
        os.utime(path, (0, 0))
    # Another agent's, which starts by marking what its pods need.
    waiting = builders.pod("waiting", {"name": "main", "image": awaited})
    marking = asyncio.create_task(ImageCollector(cri, records, 100, 0).run(lambda: [waiting]))
    await eventually_async(lambda: any(path.stat().st_mtime for path in paths))
    marking.cancel()

    collector = ImageCollector(cri, records, 85, 80)
    collector.folder, device = tmp_path, tmp_path.stat().st_dev
    await collector.reclaim(device + 1, lambda: True)
    assert await cri.image(unused)
    await collector.reclaim(device, lambda: True)
    assert not await cri.image(unused) and await cri.image(awaited)


@pytest.mark.long
def test_agents_remove_unused_images_when_the_runtimes_disk_fills_up(client, machine, registry):
    unused = publish(registry, "unused", Cmd=["true"])
    pulling(client, unused, "IfNotPresent", nodeName="node-1").output()
    size, used = map(int, machine.run("df", "--output=size,used", "/var/lib").split()[2:])
    record = f"$(grep -l {unused} /var/lib/berth-images/*/pulled/*)"
    machine.run("sh", "-c", f"touch --date '1 hour ago' {record}; head -c 32M /dev/zero >/var/lib/filler")
    try:
        machine.run("mount", "-o", f"remount,size={(used + (32 << 10)) * 100 // 87}k", "/var/lib")
        eventually(lambda: unused not in present(machine), 40)
    finally:
        machine.run("sh", "-c", f"rm /var/lib/filler; mount -o remount,size={size}k /var/lib")
    assert IMAGE in present(machine)
