"""Loads the cluster and the scheduler profiles for the what-if commands."""

import contextlib
import gc
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from berth import manifests
from berth.client import connection
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.resources import session
from berth_deploy.home import Home
from berth_scheduler import config
from berth_scheduler.core import Profile
from berth_sim.scheduler import without_side_effects
from berth_sim.store import Store
from berth_sim.whatif.dumps import KINDS, read, store_of


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """A cluster becomes millions of objects that all stay in use, so looking for garbage only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def cluster(dumps: Sequence[str] | None, wanted: Collection[type[Object]] = KINDS) -> Store:
    """From the dumps, or else from the running cluster."""
    if dumps:
        found, passed_over = read(manifests.load(dumps), wanted)
        if passed_over:
            terminal.note(f"note: {passed_over}")
    else:
        with session.connect() as client:
            found = [obj for kind in wanted for obj in client.list(kinds.of(kind()).name)]
    return store_of(found)


def profiles(path: Path | None, dumps: Sequence[str] | None, seed: int | None = None) -> list[Profile]:
    """The profiles in the file, or else the local cluster's, without extenders and other side effects."""
    stored = Home(connection.home()).scheduler_file
    found = config.load(path or (stored if not dumps and stored.exists() else None))
    if any(each.extenders for each in found):
        terminal.note("note: the configuration's extenders are not asked")
    return without_side_effects(found, seed)
