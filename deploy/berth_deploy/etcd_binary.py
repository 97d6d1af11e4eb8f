"""Finding an etcd to run, or fetching one. `python -m berth_deploy.etcd_binary` prints its path."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from berth.errors import BerthError, Invalid
from berth.util import files
from berth_apiserver.store import etcd_versions
from berth_apiserver.store.etcd_versions import OLDEST, Version
from berth_deploy import etcd, etcd_sources
from berth_deploy.home import Home, Progress


def of_data(home: Home) -> Version | None:
    """The minor version that last opened the folder's data."""
    record = home.etcd / "version"
    return _version(record.read_bytes()) if home.has_data and record.exists() else None


def adopt(home: Home, binary: Path, progress: Progress) -> None:
    """Record this binary's version, since it is about to open the folder's data."""
    before, (major, minor, _) = of_data(home), _read_version(binary)
    if before and before[:2] != (major, minor):
        progress(
            f"Upgrading etcd's data from {before.major}.{before.minor} to {major}.{minor}, with {binary}"
        )
    home.etcd.mkdir(mode=0o700, exist_ok=True)
    files.write(home.etcd / "version", f"etcd Version: {major}.{minor}\n")


def find(progress: Progress, written_by: Version | None = None) -> Path:
    """The etcd named by BERTH_ETCD, else the first good one on PATH or in the cache, fetched if need be."""
    if named := os.environ.get("BERTH_ETCD"):
        binary = Path(shutil.which(named) or os.path.expanduser(named)).absolute()
        if fault := _problem(binary, written_by):
            raise Invalid(f"BERTH_ETCD names {binary}, which {fault}")
        return binary
    on_path = filter(None, (shutil.which("etcd", path=folder) for folder in os.get_exec_path()))
    for binary in dict.fromkeys(Path(each).absolute() for each in on_path):
        if not (fault := _problem(binary, written_by)):
            return binary
        progress(f"Passing over {binary}, which {fault}")
    cached = cache() / "etcd"
    if written_by and not _problem(cached) and (fault := _problem(cached, written_by)):
        progress(f"Passing over {cached}, which {fault}")
        # Fetch to another file, since other clusters may need the cached version.
        cached = cached.with_name(f"etcd-for-{written_by.major}.{written_by.minor}")
    if _problem(cached, written_by):
        try:
            _fetch(cached, written_by, progress)
        except OSError as error:
            raise BerthError(f"cannot write to {cached.parent}: {error.strerror}. {_advice()}") from error
    return cached


def cache() -> Path:
    root = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(root) if os.path.isabs(root) else Path.home() / ".cache") / "berth"


def _version(text: bytes) -> Version | None:
    return etcd_versions.parse(text.decode(errors="replace").partition("etcd Version: ")[2])


def _read_version(binary: Path) -> Version:
    """Raises Invalid, with what is wrong with the file."""
    try:
        answer = subprocess.run(
            [binary, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=etcd.environment(),
            timeout=20,
        )
    except OSError as error:
        raise Invalid(f"cannot be run: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise Invalid("does not answer to --version") from error
    if not (version := _version(answer.stdout)):
        raise Invalid("is not etcd")
    return version


def _problem(binary: Path, written_by: Version | None = None) -> str | None:
    """Why this binary cannot be used, or None if it can."""
    try:
        version = _read_version(binary)
    except Invalid as error:
        return str(error)
    if fault := etcd_versions.fault(version):
        return fault
    major, minor, _ = version
    # etcd upgrades by one minor version at a time, and never goes back.
    if written_by and (major != written_by.major or minor - written_by.minor not in (0, 1)):
        return (
            f"is etcd {major}.{minor}: this cluster's data takes {written_by.major}.{written_by.minor} "
            "or the next minor version"
        )
    return None


def _fetch(cached: Path, written_by: Version | None, progress: Progress) -> None:
    """Try each source that this system has. `cached` appears only once it is whole and has been run."""
    cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (cached.parent / "etcd.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _problem(cached, written_by):
            return  # Another process fetched it while we waited.
        for source in etcd_sources.available():
            progress(f"Fetching etcd from {source.name} into {cached.parent}")
            with tempfile.TemporaryDirectory(dir=cached.parent, prefix="fetch-") as scratch:
                try:
                    binary = source.fetch(Path(scratch), progress)
                    if fault := _problem(binary, written_by):
                        raise BerthError(f"what it has {fault}")
                except BerthError as error:
                    progress(f"No etcd from {source.name}: {error}")
                    continue
                # etcd is one self-contained file, so the rest of its package can go.
                Path(shutil.copy(binary, Path(scratch, "whole"))).replace(cached)
                return
    if written_by:
        raise BerthError(
            "found no etcd that can be trusted with this cluster's data, and could not fetch one. "
            f"Set BERTH_ETCD to the path of the latest etcd {written_by.major}.{written_by.minor}"
        )
    raise BerthError(f"found no etcd, and could not fetch one. {_advice()}")


def _advice() -> str:
    return (
        f"Install it with\n\n    {etcd_sources.install_command()}\n\n"
        f"or set BERTH_ETCD to the path of an etcd {OLDEST.major}.{OLDEST.minor} or later"
    )


if __name__ == "__main__":
    try:
        print(find(lambda line: print(line, file=sys.stderr)))
    except BerthError as failure:
        sys.exit(f"error: {failure}")
