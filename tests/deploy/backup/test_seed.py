"""Filling etcd from what `berth restore` leaves, as API servers do when they start."""

import asyncio
import contextlib
import itertools
import shutil
import time

import pytest

from berth import Invalid, Unavailable, api
from berth.client import retry
from berth.machinery import kinds
from berth_apiserver.store import archive, layout
from berth_apiserver.store.encryption import Keys
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.store import Store
from tests.deploy.backup.stores import NEW, OLD, contents, put, start, wipe

CONFIG_MAP = kinds.find("configmaps")
# Too much for one transaction.
NAMES = [("default", f"map-{number}") for number in range(5)]
DATA = api.ConfigMap(data={"text": "x" * 400_000}).SerializeToString()


@pytest.fixture
def seed(tmp_path):
    with (
        (tmp_path / "seed").open("wb") as file,
        archive.writing(file, {"revision": 9, "seed": "one"}, {}) as add,
    ):
        add(layout.FORMAT_KEY, layout.new_format_record())
        add(layout.KEY_CHECK, Keys([OLD]).encode(layout.KEY_CHECK, 0, b""))
        for name in NAMES:
            add(layout.key(CONFIG_MAP, name), layout.value(0, DATA))
    return tmp_path / "seed"


class Halting(Etcd):
    """The real thing, for a server that dies or freezes just after one of its transactions."""

    def __init__(self, connection, transactions):
        super().__init__(connection)
        self.left, self.halted, self.resume = transactions, asyncio.Event(), asyncio.Event()

    async def transact(self, items):
        result = await super().transact(items)
        self.left -= 1
        if not self.left:
            self.halted.set()
            await self.resume.wait()
        return result


async def test_of_servers_that_start_at_once_none_serves_before_the_data_is_whole(etcd, seed):
    with pytest.raises(Unavailable, match="has the seed"):
        await start(etcd, OLD, seed=seed.with_name("absent"), restored=True)
    assert not await contents(etcd)

    seeds = (None, seed, seed, shutil.copy(seed, seed.with_name("copy")))
    caches = await asyncio.gather(*(retry.within(20)(start, etcd, OLD, seed=s, restored=True) for s in seeds))
    assert [sorted(cache.objects[CONFIG_MAP]) for cache in caches] == [NAMES] * len(seeds)
    assert len({cache.epoch for cache in caches}) == 1
    assert len({entry.version for entry in caches[0].objects[CONFIG_MAP].values()}) == len(NAMES)
    assert not [*seed.parent.iterdir()]


async def test_a_server_may_die_after_any_transaction(only_etcd, etcd, seed):
    saved = seed.read_bytes()
    for count in itertools.count(1):
        await wipe(etcd)
        seed.write_bytes(saved)
        async with contextlib.aclosing(Halting(only_etcd.etcd_connection, count)) as dying:
            task = asyncio.create_task(start(dying, OLD, seed=seed))
            await dying.halted.wait()
            task.cancel()
        if not (was_last := layout.FORMAT_KEY in await contents(etcd)):
            # Not even a server that knows nothing of the restore takes it for a new cluster.
            with pytest.raises(Unavailable):
                await start(etcd, OLD)
        assert sorted((await start(etcd, OLD, seed=seed)).objects[CONFIG_MAP]) == NAMES
        assert not seed.exists()
        if was_last:
            break
    assert count > 3


async def test_a_server_that_lags_brings_back_nothing_that_was_deleted_since(only_etcd, etcd, seed):
    async with contextlib.aclosing(Halting(only_etcd.etcd_connection, 2)) as frozen:
        task = asyncio.create_task(start(frozen, OLD, seed=seed))
        await frozen.halted.wait()
        epoch = (await start(etcd, OLD, seed=seed)).epoch
        await put(etcd, {layout.key(CONFIG_MAP, NAMES[-1]): None})
        frozen.resume.set()
        cache = await task
    assert (cache.epoch, sorted(cache.objects[CONFIG_MAP])) == (epoch, NAMES[:-1])


@pytest.mark.parametrize(
    ("stored", "key", "says"),
    [
        ({layout.FORMAT_KEY: layout.new_format_record()}, OLD, "etcd holds other data"),
        ({layout.SEED_KEY: b"another"}, OLD, "etcd holds other data"),
        ({layout.key(CONFIG_MAP, NAMES[0]): layout.value(0, b"")}, OLD, "has lost its key"),
        ({b"/registry/pods": b"x"}, OLD, "another program's keys"),
        ({}, NEW, "lacks the key"),
    ],
)
async def test_a_seed_that_cannot_be_used_changes_nothing_and_stays(etcd, seed, stored, key, says):
    await put(etcd, stored)
    with pytest.raises(Invalid, match=says):
        await start(etcd, key, seed=seed)
    assert await contents(etcd) == stored and seed.exists()


async def test_a_damaged_seed_is_not_begun(etcd, seed):
    seed.write_bytes(seed.read_bytes()[:-1])
    with pytest.raises(Invalid, match="cut short"):
        await start(etcd, OLD, seed=seed)
    assert not await contents(etcd)


async def test_an_etcd_that_was_emptied_while_its_servers_were_stopped_is_no_new_cluster(
    etcd, seed, tmp_path
):
    (key_file := tmp_path / "keys.json").write_text(Keys([OLD]).dumps())
    await Store.open(etcd, key_file)
    await wipe(etcd)
    with pytest.raises(Invalid, match=r"lost the cluster's data: restore a backup.*delete .*cluster-exists"):
        await Store.open(etcd, key_file)
    assert not await contents(etcd)
    assert sorted((await Store.open(etcd, key_file, seed)).cache.objects[CONFIG_MAP]) == NAMES

    await wipe(etcd)
    (tmp_path / "cluster-exists").unlink()
    assert not (await Store.open(etcd, key_file)).cache.objects[CONFIG_MAP]


def test_epochs_outrun_a_busy_cluster_and_fit_in_63_bits():
    now, year = time.time(), 365 * 24 * 3600
    first = layout.epoch_after(0, now)
    assert layout.epoch_after(0, now + 60) > first + 60 * 50_000
    assert layout.version(layout.epoch_after(0, now + 200 * year), 10**12, layout.LAST_POSITION) < 2**63
    for revision, clock in ((0, 0), (first, now - 1), (0, now + 400 * year)):
        with pytest.raises(Invalid, match="clock"):
            layout.epoch_after(revision, clock)
