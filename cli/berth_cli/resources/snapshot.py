"""Loads the cluster and the scheduler profiles for the what-if commands."""

import contextlib
import gc
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from berth import api
from berth.client import connection
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth.manifests.files import load_dump
from berth_cli import terminal
from berth_cli.resources import session
from berth_cli.resources.kubernetes import Live
from berth_deploy.home import Home
from berth_scheduler import config
from berth_scheduler.core import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_sim.scheduler import without_side_effects
from berth_sim.store import Store
from berth_sim.whatif import foreign
from berth_sim.whatif.dumps import KINDS, read, store_of
from berth_sim.whatif.gaps import Coverage


@contextlib.contextmanager
def gc_disabled() -> Iterator[None]:
    """Disable garbage collection: a cluster loads as millions of live objects, which are slow to scan."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Snapshot(NamedTuple):
    store: Store
    profiles: list[Profile]
    coverage: Coverage


def take(
    dumps: list[str] | Live | None, profiles: Sequence[Profile], wanted: Collection[type[Object]] = KINDS
) -> Snapshot:
    """Load a cluster from dumps, from Kubernetes, or else from Berth's own API server.

    For the first two, the profiles gain stand-ins for kube-scheduler's names.
    """
    if not dumps:
        with session.connect() as client:
            found = [obj for kind in wanted for obj in client.list(kinds.of(kind()).name)]
        return Snapshot(store_of(found), [*profiles], Coverage())
    documents, lacks_namespaces = (dumps.documents, False) if isinstance(dumps, Live) else load_dump(dumps)
    found, passed_over = read(documents, wanted)
    if passed_over and not isinstance(dumps, Live):
        terminal.note(f"note: {passed_over}")
    named = {obj.spec.scheduler_name for obj in found if isinstance(obj, api.Pod)}
    for name, other in foreign.stand_ins(profiles).items():
        if name in named:
            terminal.note(f'note: "{name}" is kube-scheduler, so the profile "{other}" answers for it')
    coverage = Coverage(found, lacks_namespaces, dumps.forbidden if isinstance(dumps, Live) else None)
    return Snapshot(store_of(found), foreign.profiles_for(profiles, documents, found), coverage)


def note_if_empty(coverage: Coverage) -> None:
    """Note that a dump has no pods. It is not a gap: handwritten nodes may be meant to be empty."""
    if coverage.has_only_empty_nodes:
        terminal.note("note: the dump has no pods, so its nodes count as empty")


def cluster(dumps: list[str] | None, wanted: Collection[type[Object]] = KINDS) -> Store:
    return take(dumps, config.load(None), wanted).store


def configured(path: Path | None, dumps: list[str] | Live | None) -> list[Profile]:
    """Load the profiles. For live Kubernetes, these are the ones that Berth would serve there.

    Without a file, the default profile is added to stand in for kube-scheduler.
    """
    if not isinstance(dumps, Live):
        return config.load(path)
    found = config.load_for_kubernetes(path)
    return found if path else [DEFAULT_PROFILE, *found]


def profiles(path: Path | None, dumps: list[str] | Live | None, seed: int | None = None) -> list[Profile]:
    """The profiles in the file, or else the local cluster's, without extenders and other side effects."""
    stored = Home(connection.home()).scheduler_file
    found = configured(path or (stored if not dumps and stored.exists() else None), dumps)
    if any(each.extenders for each in found):
        terminal.note("note: the configuration's extenders are not asked")
    return without_side_effects(found, seed)
