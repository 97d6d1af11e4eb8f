"""Where a command gets the cluster and the profiles that it reasons about."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from berth import connection, kinds, manifests
from berth.kinds import Object
from berth_cli import session, terminal
from berth_cli.model import snapshot
from berth_cli.model.snapshot import Snapshot
from berth_deploy.home import Home
from berth_scheduler import config
from berth_scheduler.core.profile import Profile
from berth_scheduler.plugins.volumes import VolumeReserve


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """A cluster becomes millions of objects that all stay in use, so looking for garbage only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def cluster(dumps: Sequence[str] | None, wanted: Collection[type[Object]] = snapshot.KINDS) -> Snapshot:
    """From the dumps, or else from the running cluster."""
    if dumps:
        found, passed_over = snapshot.read(manifests.load(dumps), wanted)
        if passed_over:
            terminal.note(f"note: {passed_over}")
    else:
        with session.connect() as client:
            found = [obj for kind in wanted for obj in client.list(kinds.of(kind()).name)]
    model = Snapshot()
    model.add(found)
    return model


def profiles(path: Path | None, dumps: Sequence[str] | None, seed: int | None = None) -> list[Profile]:
    """The file's, or else the local cluster's if that is asked about, less all that acts on the world.

    Ties are always drawn by a seed, so that the same question gets the same answer.
    """
    stored = Home(connection.home()).scheduler_file
    found = config.load(path or (stored if not dumps and stored.exists() else None))
    if any(each.extenders for each in found):
        terminal.note("note: the configuration's extenders are not asked")
    return [
        dataclasses.replace(
            each,
            extenders=(),
            permit=(),
            reserve=[plugin for plugin in each.reserve if isinstance(plugin, VolumeReserve)],
            seed=(each.seed or 0) if seed is None else seed,
        )
        for each in found
    ]
