"""Taking a backup: etcd's keys at one revision, and the CAs and key files needed to use them."""

import asyncio
import contextlib
import os
import stat
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from berth.client import retry
from berth.client.connection import Connection
from berth.errors import BerthError, Expired, Invalid, Unavailable
from berth.util import files
from berth_apiserver.store import archive, compaction, layout, opening
from berth_apiserver.store.encryption import Keys
from berth_apiserver.store.etcd import Etcd
from berth_deploy import age, keyring, processes
from berth_deploy.home import Home

# Long enough for etcd to elect a new leader.
_RETRY_SECONDS = 5


def kept_files(home: Home) -> dict[str, Path]:
    """The files that go into a backup, by their names in it. Other certificates are issued again."""
    paths = [*(home.pki / name for name in keyring.NAMES), home.scheduler_file, home.settings_file]
    return {str(path.relative_to(home.path)): path for path in paths}


def take(home: Home, target: Path, recipients: Sequence[Any] = ()) -> int:
    """Returns how many objects were saved. If it fails, the target stays as it was."""
    connection = _etcd_connection(home)
    try:
        named = {f"pki/{name}": text.encode() for name, text in keyring.read(home).items()}
        named |= {it.name: it.read_bytes() for it in (home.scheduler_file, home.settings_file) if it.exists()}
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}") from error
    try:
        _check_target(target)
        # The draft has no name and lies beside the keys, so nothing readable is left or goes elsewhere.
        with files.replacing(target) as file, tempfile.TemporaryFile(dir=home.pki) as draft:
            asyncio.run(_copy(connection, home, draft, named))
            draft.seek(0)
            count = archive.Archive(target, draft).objects
            draft.seek(0)
            age.copy(draft, file, recipients)
            return count
    except OSError as error:
        raise BerthError(f"cannot write {target}: {error.strerror}") from error
    except (Unavailable, Expired) as error:
        raise Unavailable(f"no backup was made: {error}") from error


def _etcd_connection(home: Home) -> Connection:
    home.require_complete()
    file = home.connection_file("apiserver-1")
    # A stopped cluster's ports may belong to another cluster by now.
    if home.settings_file.exists() and "etcd" not in (each.role for each in processes.running(home).values()):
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


async def _copy(connection: Connection, home: Home, file: IO[bytes], named: dict[str, bytes]) -> None:
    keys = Keys.parse(named["pki/encryption.json"], str(home.encryption_keys))
    async with contextlib.aclosing(Etcd(connection)) as etcd, compaction.postponed(etcd):
        epoch: int = await retry.within(_RETRY_SECONDS)(opening.epoch, etcd)
        revision: int = await retry.within(_RETRY_SECONDS)(etcd.revision)
        taken = datetime.now(UTC).isoformat(timespec="seconds")
        about = {"taken": taken, "revision": epoch + revision, "home": str(home.path)}
        with archive.writing(file, about, named) as add:
            async for page in etcd.scan(revision):
                for kv in page:
                    if _is_restorable(kv):
                        if layout.is_secret(kv.key):
                            # Fail now if the keys in the backup cannot decrypt this Secret.
                            keys.decode(kv.key, kv.value)
                        add(kv.key, kv.value)


def _is_restorable(kv: layout.KeyValue) -> bool:
    """Leaders, live nodes and requests in flight have leases. A restored cluster may have other machines."""
    is_passing = kv.lease or kv.key.startswith((layout.SEED_KEY, layout.CONTROL_PLANE))
    return kv.key.startswith(layout.PREFIX) and not is_passing
