"""Deleting a local cluster."""

import os
from collections.abc import Callable
from pathlib import Path

from berth.errors import BerthError, Invalid
from berth_agent.host import folders, mounts
from berth_deploy import shutdown, targets
from berth_deploy.home import Home, Progress


def reset(home: Home, progress: Progress, confirm: Callable[[], None], *, now: bool = False) -> bool:
    """Stop the cluster, and delete all of it and nothing else. Returns whether there was one.

    `confirm` raises to leave it alone. Killed at any point, a repeat finishes the job.
    """
    if not home.path.is_dir():
        return False
    with home.wrapping_os_errors(), home.locked(progress):
        home.require_local()
        # Deleted last, so that the folder shows as a cluster's until nothing else is left.
        markers = (home.settings_file, home.unfinished_restore, home.unfinished_reset)
        if not (marker := next(filter(os.path.lexists, (*markers, home.seed)), None)):
            return False
        if marker.lstat().st_uid != os.geteuid():
            raise Invalid(f"the cluster in {home.path} is another user's: run this as that user")
        confirm()
        if not home.unfinished_reset.exists():
            shutdown.stop(home, progress, now=now)
        _refuse_mounts(home)
        home.unfinished_reset.touch(mode=0o600)
        for path in (*home.contents, home.path / targets.FILE, *markers):
            _delete(path)
    return True


def _refuse_mounts(home: Home) -> None:
    """Berth's own mounts are gone by now, so any that is left holds someone else's data."""
    tops = [home.path.resolve() / path.name for path in home.contents]
    for point in mounts.under(home.path):
        if any(map(point.is_relative_to, tops)):
            raise BerthError(
                f"{point} is a mount that Berth did not make: unmount it, and try again. "
                "The cluster is stopped, and nothing was deleted"
            )


def _delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        folders.delete(folders.Place(path.parent, (path.name,)))
    except (OSError, folders.Refused) as error:
        raise BerthError(f"cannot delete {path}: {error}. Mend that, and run `berth reset` again") from error
