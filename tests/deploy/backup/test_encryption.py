import asyncio
import base64
import json

import pytest

from berth import Client, Invalid
from berth.client import retry
from berth_apiserver.store import layout
from berth_apiserver.store.encryption import Keys
from tests.deploy.backup.stores import NEW, OLD, SECRET, contents, opened, put, secret, start
from tests.manifests import plain
from tests.support import ControlPlane

KEY, MESSAGE = secret("db", b"hunter2")
# As releases before encryption left it.
PLAIN_STORE = {layout.FORMAT_KEY: b'{"format": 1, "epoch": 0}', KEY: b"\1" + bytes(20) + MESSAGE}


def password(cache):
    return cache.objects[SECRET]["default", "db"].decode().data["password"]


def test_a_value_opens_only_whole_and_under_its_own_key():
    keys = Keys([OLD])
    value = keys.encode(KEY, 3, MESSAGE)
    assert keys.decode(KEY, value).message == MESSAGE
    assert value[0] == 2 and value != keys.encode(KEY, 3, MESSAGE)
    flipped = value[:-1] + bytes([value[-1] ^ 1])
    for key, changed in ((secret("mine", b"")[0], value), (KEY, flipped), (KEY, value[:31])):
        with pytest.raises(Invalid, match=f"{key.decode()}.* cannot be decrypted"):
            keys.decode(key, changed)
    with pytest.raises(Invalid, match="newer Berth"):
        keys.decode(KEY, b"\3" + value[1:])


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (None, "cannot read"),
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format": 1, "keys": []}', "damaged"),
        ('{"format": 1, "keys": ["aHVudGVyMg=="]}', "damaged"),
        ('{"format": 1, "keys": [7]}', "damaged"),
        ('{"format": 2}', "upgrade"),
    ],
)
def test_a_bad_key_file_is_named_and_not_quoted(tmp_path, text, says):
    if text is not None:
        (tmp_path / "keys").write_text(text)
    with pytest.raises(Invalid, match=says) as caught:
        Keys.load(tmp_path / "keys")
    assert str(tmp_path / "keys") in str(caught.value) and "aHVudGVyMg" not in str(caught.value)


@pytest.mark.parametrize("stored", [{}, {layout.FORMAT_KEY: PLAIN_STORE[layout.FORMAT_KEY]}])
async def test_two_servers_cannot_start_with_different_keys_even_without_secrets(etcd, stored):
    await put(etcd, stored)
    starts = (retry.within(10)(start, etcd, key) for key in (OLD, NEW))
    (refusal,) = [
        each for each in await asyncio.gather(*starts, return_exceptions=True) if isinstance(each, Exception)
    ]
    assert isinstance(refusal, Invalid) and "lacks the key" in str(refusal)


async def test_plain_secrets_open_and_get_encrypted(etcd):
    await put(etcd, PLAIN_STORE)
    assert password(await start(etcd, OLD)) == b"hunter2"
    assert b"hunter2" not in (await contents(etcd))[KEY]
    revision = await etcd.revision()
    assert password(await start(etcd, OLD)) == b"hunter2"
    assert await etcd.revision() == revision


async def test_keys_rotate(etcd):
    await put(etcd, PLAIN_STORE)
    await start(etcd, OLD)
    await start(etcd, OLD, NEW)
    before = await contents(etcd)
    with pytest.raises(Invalid, match="lacks the key"):
        await start(etcd, NEW)
    assert await contents(etcd) == before
    await start(etcd, NEW, OLD)
    assert password(await start(etcd, NEW)) == b"hunter2"
    with pytest.raises(Invalid, match="lacks the key"):
        await start(etcd, OLD)


async def test_a_real_server_keeps_secrets_out_of_etcds_files_and_stops_without_its_key():
    with ControlPlane() as plane, Client(plane.connection, retry_for=0) as client:
        manifests = [
            plain("Secret", "db", "default", stringData={"password": "hunter2"}),
            plain("ConfigMap", "db", "default", data={"greeting": "not a secret"}),
        ]
        assert [result.outcome for result in client.apply(manifests)] == ["created"] * 2
        assert client.get("secret", "db").data["password"] == b"hunter2"
        on_disk = b"".join(path.read_bytes() for path in plane.home.glob("etcd/*/member/*/*[!p]"))
        assert b"not a secret" in on_disk
        assert b"hunter2" not in on_disk and base64.b64encode(b"hunter2") not in on_disk

        # Another server begins to use a key that this one was never given.
        file = plane.home / "pki/encryption.json"
        async with opened(plane) as etcd:
            await start(etcd, NEW, base64.b64decode(json.loads(file.read_text())["keys"][0]))
        assert plane.processes["apiserver-1"].wait(30) == 1
        assert plane.restart("apiserver-1", wait=False).wait(30) == 1
        log = plane.log("apiserver-1")
        assert log.count(f"{file} lacks the key") == 2 and "Traceback" not in log
