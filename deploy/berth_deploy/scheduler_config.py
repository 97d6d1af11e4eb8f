"""The schedulers' configuration. They read only a copy in the cluster's folder, made by `up --config`.

So all replicas agree, and one that is restarted runs what was checked, whatever became of the originals.
"""

from pathlib import Path

from berth.util import files
from berth_deploy import processes
from berth_deploy.home import Home, Progress
from berth_scheduler.config_files import ConfigFiles

DEFAULT = ConfigFiles().saved()


def checked(path: str) -> bytes:
    """A copy of this configuration and the files that it names; of the default, for "". Raises Invalid."""
    if not path:
        return DEFAULT
    from berth_scheduler import config  # It brings NumPy, which nothing else in `up` needs.

    found = ConfigFiles.open(Path(path))
    config.profiles_of(found)
    return found.saved()


def stored(home: Home) -> bytes:
    return home.scheduler_file.read_bytes() if home.scheduler_file.exists() else DEFAULT


def install(home: Home, copy: bytes, progress: Progress) -> None:
    """Store the copy, and end the schedulers that run another. The supervisor starts them again."""
    changed = copy != stored(home)
    if changed or not home.scheduler_file.exists():
        files.write(home.scheduler_file, copy)
    running = [record for record in processes.running(home).values() if record.role == "scheduler"]
    if changed and running:
        progress("Restarting the schedulers, as their configuration has changed")
        processes.end(running)


def describe(home: Home, progress: Progress) -> None:
    copy = ConfigFiles.open(home.scheduler_file)
    if copy.path:
        progress(f"The schedulers use a copy of {copy.path}")
    for path in copy.outdated():
        progress(
            f"Warning: {path} has changed or gone since it was copied: `berth up --config` takes a new copy"
        )
