"""What etcd does badly: large replies, long ranges, watches that skip, and releases that lose writes."""

import asyncio
import bisect
import contextlib
import dataclasses
import random
from types import SimpleNamespace

import grpc
import pytest
from aetcd import rpc
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import Expired, Invalid, api
from berth.client import retry
from berth.machinery import kinds
from berth_apiserver.store import compaction, layout, paging, store
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.store import Store
from berth_deploy.home import Home
from tests.deploy.backup import stores
from tests.support import eventually_async

CONFIG_MAP = kinds.find("configmaps")


def config_maps(names, size=0):
    value = layout.value(0, api.ConfigMap(data={"x": "x" * size}).SerializeToString())
    return {layout.key(CONFIG_MAP, ("default", name)): value for name in names}


def paged(keys):
    """What a scan reads of these sorted keys, in how many calls, and how many keys etcd counts for those."""
    unread, found, calls, counted = [paging.Range()], [], 0, 0
    while unread:
        part = unread.pop()
        first = bisect.bisect_left(keys, part.start)
        count = (len(keys) if part.end == paging.ALL else bisect.bisect_left(keys, part.end)) - first
        found += keys[first : first + min(count, paging.PAGE_KEYS)]
        calls, counted = calls + 1, counted + count
        if count > paging.PAGE_KEYS:
            unread += reversed(paging.remainder(part, found[-1], count - paging.PAGE_KEYS))
    return found, calls, counted


@settings(max_examples=15)
@given(st.lists(st.binary(max_size=3), min_size=1, max_size=4), st.binary(min_size=2, max_size=4))
def test_pages_hold_every_key_once_and_in_order(prefixes, letters):
    draw = random.Random(0).choices
    ends = [bytes(draw(letters + b"\0\xff", k=length)) for length in draw(range(1, 12), k=4000)]
    keys = sorted({prefix + end for prefix in [*prefixes, b"\xff"] for end in ends})
    assert paged(keys)[0] == keys


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"default/pod-{n}",
        lambda n: f"default/web-7d9f8c6b5-{n * 2654435761 % 2**32:08x}",
        lambda n: f"team-{n // 3000}/{n // 150 * 2654435761 % 2**32:08x}-7d9f8c6b5-{n % 150}",
        lambda n: f"team-{n // 5000}/{'long' * 50}-{n}",
    ],
)
def test_the_work_for_each_key_does_not_grow_with_their_number(name):
    keys = sorted(f"/berth/objects/pods/{name(n)}".encode() for n in range(200_000))
    _, calls, counted = paged(keys)
    # With an open end, each would be counted 780 times.
    assert counted < 50 * len(keys) and calls < 1.5 * len(keys) / paging.PAGE_KEYS


async def test_a_scan_reads_one_revision_in_pages_that_hold_at_most_128_mib(etcd):
    stored = config_maps(f"map-{number}" for number in range(6000)) | {b"\xff\xff": b"last"}
    await stores.put(etcd, stored)
    revision = await etcd.revision()
    await stores.wipe(etcd)
    pages = [page async for page in etcd.scan(revision)]
    assert [(kv.key, kv.value) for page in pages for kv in page] == sorted(stored.items())
    assert max(map(len, pages)) <= 128


async def test_a_watch_that_catches_up_gets_small_batches_of_whole_revisions(etcd):
    start = await etcd.revision()
    for turn in range(12):
        await stores.put(etcd, config_maps((f"{turn}-{each}" for each in "abc"), 300_000))
    batches = []
    async with contextlib.aclosing(etcd.watch(start)) as watch:
        while sum(map(len, batches)) < 36:
            batches.append([kv.mod_revision for kv, _ in await anext(watch)])
    assert all(len(batch) <= 9 and batch.count(each) == 3 for batch in batches for each in batch)


async def test_compaction_waits_for_a_long_read_and_no_longer(etcd):
    await stores.put(etcd, kept := config_maps(["a"]))
    revision, turns = await etcd.revision(), []

    async def is_compacted():
        try:
            assert [kv.key for kv in await anext(etcd.scan(revision))] == [*kept]
        except Expired:
            return True
        return False

    async with compaction.postponed(etcd):
        await eventually_async(lambda: etcd.leased_under(layout.READERS))
        latest = await etcd.revision()
        compacting = asyncio.create_task(compaction.run(etcd, 0.01, lambda: turns.append(0) or latest))
        await eventually_async(lambda: len(turns) > 3)
        assert not await is_compacted()
    await eventually_async(is_compacted)
    compacting.cancel()


@pytest.mark.parametrize(
    ("revisions", "is_whole"),
    [([], True), ([8, 8, 9], True), ([9], False), ([8, 10], False), ([7, 8], False), ([8, 9, 8], False)],
)
def test_revisions_come_once_and_in_order(revisions, is_whole):
    events = [(SimpleNamespace(mod_revision=each), False) for each in revisions]
    assert store.is_consecutive(7, events) == is_whole


class Skipping(Etcd):
    """The real thing, with a watch that loses the changes to one key."""

    async def watch(self, after):
        async with contextlib.aclosing(super().watch(after)) as batches:
            async for events in batches:
                yield [event for event in events if not event[0].key.endswith(b"/skipped")]


@pytest.mark.parametrize("names", [["skipped", "then"], ["first", "skipped"]])
async def test_when_the_watch_skips_all_is_read_again_and_that_is_counted(only_etcd, etcd, names):
    async with contextlib.aclosing(Skipping(only_etcd.etcd_connection)) as skipping:
        await stores.start(etcd, stores.OLD)
        (key_file := Home(only_etcd.home).encryption_keys).write_text(stores.Keys([stores.OLD]).dumps())
        opened = await Store.open(skipping, key_file)
        before = store._gaps._counts[()]
        running = asyncio.create_task(opened.run(compact_seconds=150))
        try:
            with opened.watchers.open([(CONFIG_MAP, None)]) as watcher:
                for name in names:
                    await stores.put(etcd, config_maps([name]))
                await eventually_async(lambda: watcher.cut_off)
            await stores.put(etcd, config_maps(["ultimate"]))
            await opened.sync()
            assert sorted(name for _, name in opened.cache.objects[CONFIG_MAP]) == [*names, "ultimate"]
            assert store._gaps._counts[()] == before + 1
        finally:
            running.cancel()
            await asyncio.wait([running])


@contextlib.asynccontextmanager
async def member_of_version(only_etcd, version):
    """A server with etcd's certificate, which tells its version and does nothing else."""

    async def status(request, context):
        return rpc.StatusResponse(version=version).SerializeToString()

    pki, server = Home(only_etcd.home).pki, grpc.aio.server()
    calls = {"Status": grpc.unary_unary_rpc_method_handler(status)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("etcdserverpb.Maintenance", calls)])
    pair = tuple((pki / f"etcd-1.{part}").read_bytes() for part in ("key", "crt"))
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    await server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        await server.stop(None)


@pytest.mark.parametrize(("version", "place"), [("3.5.0", 0), ("3.5.2", 1), ("3.5.3", 1), ("3.5.21", 1)])
async def test_a_server_refuses_an_etcd_with_a_member_that_can_lose_writes(only_etcd, etcd, version, place):
    async with member_of_version(only_etcd, version) as address:
        servers = [*only_etcd.etcd_connection.servers]
        servers.insert(place, address)
        connection = dataclasses.replace(only_etcd.etcd_connection, servers=tuple(servers))
        async with contextlib.aclosing(Etcd(connection)) as mixed:
            if version in ("3.5.0", "3.5.2"):
                with pytest.raises(Invalid, match=f"{address} is etcd {version}: .* lose committed writes"):
                    await retry.within(20)(stores.start, mixed, stores.OLD)
                assert not await stores.contents(etcd)
            else:
                assert await retry.within(20)(stores.start, mixed, stores.OLD)
