"""Preparing etcd: creating a cluster in it or restoring one from a seed file, then reading it.

The format record is written last, and nobody serves without it. So any step may be cut short, and any
number of servers may take it at once.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from berth.errors import Expired, Invalid, Unavailable
from berth.util import files
from berth_apiserver.store import archive, commit, compaction, layout
from berth_apiserver.store.archive import Archive
from berth_apiserver.store.cache import Cache
from berth_apiserver.store.commit import Write
from berth_apiserver.store.encryption import Keys
from berth_apiserver.store.etcd import MAX_ITEMS, Etcd
from berth_apiserver.store.layout import Check, KeyValue, Put

log = logging.getLogger(__name__)

_NO_CLUSTER, _NO_SEED = Check(layout.FORMAT_KEY, 0), Check(layout.SEED_KEY, 0)
# For each transaction of a seed. etcd refuses 1.5 MiB, and the checks take room too.
_SEED_BYTES = 1_000_000
LOST = "etcd has lost the cluster's data: restore a backup with `berth restore`"


async def prepare(etcd: Etcd, keys: Keys, seed: Path | None, marker: Path | None = None) -> Cache:
    """Raises Invalid if etcd isn't ours to use, and Unavailable to be called again.

    The file `marker` is written once there is a cluster. With it, an empty etcd is one that lost its data.
    """
    await etcd.check_version(of_all=True)
    if seed:
        await _consume_seed(etcd, keys, seed)
    # Before etcd is asked, since another server may found the cluster and write this file meanwhile.
    is_known = marker and marker.exists()
    if await etcd.get(layout.FORMAT_KEY) is None:
        if is_known and await etcd.get(layout.SEED_KEY) is None:
            # Served as a new cluster, it would have every agent stop its pods.
            raise Invalid(f"{LOST}. To start an empty cluster instead, delete {marker}")
        await _initialize(etcd, keys)
    cache, outdated = await read(etcd, keys)
    if marker and not is_known:
        try:
            files.write(
                marker, "While this file exists, an API server takes no empty etcd for a new cluster.\n"
            )
        except OSError as error:
            log.warning("cannot write %s, so an emptied etcd would pass for new: %s", marker, error.strerror)
    # First, so that a server which lacks our key stops before any Secret needs it.
    check = outdated.pop(layout.KEY_CHECK, None)
    if check and not all(await commit.commit(etcd, cache.epoch, [check], keys)):
        raise Unavailable("another API server is starting")
    if outdated:
        # One that fails has just been written by another server.
        done = sum(map(bool, await commit.commit(etcd, cache.epoch, [*outdated.values()], keys)))
        log.info("encrypted %d Secret(s) with the first key of %s", done, keys.source)
    return cache


async def read(etcd: Etcd, keys: Keys) -> tuple[Cache, dict[bytes, Write]]:
    """All that etcd holds, and the writes that would bring its encryption up to date."""
    cache = Cache(await epoch(etcd), await etcd.revision(), keys)
    outdated = {layout.KEY_CHECK: Write([Check(layout.KEY_CHECK, 0)], [Put(layout.KEY_CHECK, b"")])}
    try:
        async with compaction.postponed(etcd):
            async for page in etcd.scan(cache.revision):
                _refuse_foreign(page)
                cache.load(page)
                for kv in (each for each in page if layout.is_secret(each.key)):
                    outdated.pop(kv.key, None)
                    if keys.is_outdated(kv.key, kv.value):
                        found = keys.decode(kv.key, kv.value)
                        again = [Put(kv.key, found.message)]
                        outdated[kv.key] = Write([Check(kv.key, kv.mod_revision)], again, mark=found.mark)
    except Expired as error:
        raise Unavailable("etcd was compacted while it was being read") from error
    return cache, outdated


async def epoch(etcd: Etcd) -> int:
    if (record := await etcd.get(layout.FORMAT_KEY)) is None:
        raise Unavailable("etcd holds no cluster")
    return layout.epoch_of(record)


def _refuse_foreign(page: Sequence[KeyValue]) -> None:
    # A page is sorted, so if its first and last keys have our prefix, all have.
    ends = *page[:1], *page[-1:]
    if foreign := next((kv.key for kv in ends if not kv.key.startswith(layout.PREFIX)), None):
        raise Invalid(
            f"etcd holds another program's keys, such as {layout.shown(foreign)}. "
            "Berth watches and compacts the whole keyspace, so it needs an etcd of its own"
        )


async def _claim(etcd: Etcd, puts: Sequence[Put]) -> None:
    """Make these puts if etcd is empty. Returns also if another server has been first."""
    async with contextlib.aclosing(etcd.scan(0)) as pages:
        page = await anext(pages)
    _refuse_foreign(page)
    if not any(layout.is_object(kv.key) and not kv.lease for kv in page):
        await etcd.transact([([_NO_CLUSTER, _NO_SEED], puts)])
    elif not (await etcd.get(layout.SEED_KEY) or await etcd.get(layout.FORMAT_KEY)):
        raise Invalid(f"etcd holds objects, but has lost its key {layout.shown(layout.FORMAT_KEY)}")


async def _initialize(etcd: Etcd, keys: Keys) -> None:
    if not keys.restored:
        check = Put(layout.KEY_CHECK, keys.encode(layout.KEY_CHECK, 0, b""))
        await _claim(etcd, [Put(layout.FORMAT_KEY, layout.new_format_record()), check])
    if await etcd.get(layout.FORMAT_KEY) is None:
        raise Unavailable(
            "this cluster comes from a backup, which the API server that has the seed has yet to put into "
            "etcd. If none has it any more, run `berth restore` again, in an empty folder"
        )


async def _consume_seed(etcd: Etcd, keys: Keys, path: Path) -> None:
    """If there is a seed, make sure that etcd was filled from it, and delete it."""
    try:
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
            seed = await asyncio.to_thread(stack.enter_context, archive.reading(path))
            await _fill(etcd, keys, seed)
            path.unlink()
    except OSError as error:
        raise Invalid(f"cannot read and then delete the seed {path}: {error.strerror}") from error


async def _fill(etcd: Etcd, keys: Keys, seed: Archive) -> None:
    if not (name := str(seed.about.get("seed", "")).encode()):
        raise Invalid(f"{seed.path} is a backup, not a seed: give it to `berth restore`")
    if await etcd.get(layout.FORMAT_KEY) is None:
        if check := seed.records.get(layout.KEY_CHECK):
            keys.decode(layout.KEY_CHECK, check)
        await _claim(etcd, [Put(layout.SEED_KEY, name)])
    if await etcd.get(layout.SEED_KEY) != name:
        raise Invalid(
            f"the backup in {seed.path} was not restored, because etcd holds other data. To restore it, stop "
            "all API servers and empty etcd. To keep what etcd holds, delete that file"
        )
    if await etcd.get(layout.FORMAT_KEY) is not None:
        return
    record = layout.new_format_record(layout.epoch_after(seed.revision, time.time()))
    log.info("filling etcd with the %d objects of %s", seed.objects, seed.path)
    items: list[tuple[list[Check], list[Put]]] = []
    size = 0
    for key, value in seed.stored():
        if items and (len(items) == MAX_ITEMS or size + len(key) * 2 + len(value) > _SEED_BYTES):
            await etcd.transact(items)
            items, size = [], 0
        if key != layout.FORMAT_KEY:
            # A server that lags behind another must not undo what has happened since that one finished.
            items.append(([_NO_CLUSTER, Check(key, 0)], [Put(key, layout.moved(value, len(items)))]))
            size += len(key) * 2 + len(value)
    await etcd.transact(items)
    await etcd.transact([([_NO_CLUSTER], [Put(layout.FORMAT_KEY, record)])])
