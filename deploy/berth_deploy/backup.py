"""Taking a backup: etcd's keys at one revision, and the files without which they are of no use."""

from __future__ import annotations

import asyncio
import contextlib
import os
import stat
from datetime import UTC, datetime
from pathlib import Path

from berth.client import retry
from berth.client.connection import Connection
from berth.errors import BerthError, Expired, Invalid, Unavailable
from berth_apiserver.store import archive, compaction, layout, opening
from berth_apiserver.store.encryption import Keys
from berth_apiserver.store.etcd import Etcd
from berth_deploy import processes
from berth_deploy.home import AUTHORITIES, Home

# Outwaits an election of etcd's.
_PATIENCE_SECONDS = 5


def kept_files(home: Home) -> dict[str, Path]:
    """What a backup may hold, by its name there. All other certificates are made anew from the CAs."""
    paths = [home.pki / f"{name}.{part}" for name in AUTHORITIES for part in ("crt", "key")]
    paths += [home.encryption_keys, home.scheduler_file, home.settings_file]
    return {str(path.relative_to(home.path)): path for path in paths}


def take(home: Home, target: Path) -> int:
    """Returns how many objects were saved. If it fails, the target stays as it was."""
    connection = _way_to_etcd(home)
    try:
        named = {
            name: path.read_bytes()
            for name, path in kept_files(home).items()
            if path.parent == home.pki or path.exists()
        }
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}") from error
    try:
        _check_target(target)
        return asyncio.run(_copy(connection, home, target, named))
    except OSError as error:
        raise BerthError(f"cannot write {target}: {error.strerror}") from error
    except (Unavailable, Expired) as error:
        raise Unavailable(f"no backup was made: {error}") from error


def _way_to_etcd(home: Home) -> Connection:
    home.require_whole()
    file = home.connection_file("apiserver-1")
    # Its ports may be another cluster's by now.
    if home.settings_file.exists() and "etcd" not in (each.role for each in processes.living(home).values()):
        raise Unavailable(f"the cluster in {home.path} is stopped: run `berth up`, then back it up")
    if not file.exists():
        raise Invalid(
            f"there is no control plane in {home.path}: "
            "set BERTH_HOME to the folder of `berth up` or `berth init`, on its machine"
        )
    return Connection.load(file)


def _check_target(target: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        found = os.lstat(target)
        if not stat.S_ISREG(found.st_mode) or (found.st_size and not archive.is_backup(target)):
            raise Invalid(f"{target} exists, and is not a backup file: choose another name")


async def _copy(connection: Connection, home: Home, target: Path, named: dict[str, bytes]) -> int:
    keys, count = Keys.load(home.encryption_keys), 0
    async with contextlib.aclosing(Etcd(connection)) as etcd, compaction.postponed(etcd):
        epoch: int = await retry.within(_PATIENCE_SECONDS)(opening.epoch, etcd)
        revision: int = await retry.within(_PATIENCE_SECONDS)(etcd.revision)
        taken = datetime.now(UTC).isoformat(timespec="seconds")
        about = {"taken": taken, "revision": epoch + revision, "home": str(home.path)}
        with archive.writing(target, about, named) as add:
            async for page in etcd.scan(revision):
                for kv in page:
                    # Leaders, live nodes and requests in flight have leases, and are over after a restore.
                    if kv.key.startswith(layout.PREFIX) and not kv.lease and kv.key != layout.SEED_KEY:
                        if layout.is_secret(kv.key):
                            # A backup that its own keys can't open must not pass for a good one.
                            keys.decode(kv.key, kv.value)
                        add(kv.key, kv.value)
                        count += layout.is_object(kv.key)
    return count
