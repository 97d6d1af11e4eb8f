"""Reaching round the API server, to what etcd really holds."""

import contextlib

from berth import api
from berth.machinery import kinds
from berth_apiserver.store import layout, opening
from berth_apiserver.store.encryption import Keys
from berth_apiserver.store.etcd import MAX_ITEMS, Etcd
from berth_apiserver.store.layout import Put

SECRET = kinds.find("secrets")
OLD, NEW = b"o" * 32, b"n" * 32


def secret(name, value):
    """Its key and its message."""
    obj = api.Secret(metadata=api.ObjectMeta(namespace="default", name=name), data={"password": value})
    return layout.key(SECRET, ("default", name)), obj.SerializeToString()


async def contents(etcd):
    return {kv.key: kv.value async for page in etcd.scan(await etcd.revision()) for kv in page}


async def put(etcd, values):
    """None deletes."""
    items = [([], [Put(key, value)]) for key, value in values.items()]
    for start in range(0, len(items), MAX_ITEMS):
        await etcd.transact(items[start : start + MAX_ITEMS])


async def wipe(etcd):
    await put(etcd, dict.fromkeys(await contents(etcd)))


async def start(etcd, *keys, seed=None, restored=False):
    """What an API server does before it serves."""
    return await opening.prepare(etcd, Keys(keys, restored=restored), seed)


def opened(plane):
    return contextlib.aclosing(Etcd(plane.etcd_connection))
