"""The package managers that can supply etcd without root. Each uses the sources it is set up with."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from berth.errors import BerthError
from berth_deploy.home import Progress

_COMMAND_SECONDS = 600


class Source(NamedTuple):
    name: str
    # Works in the scratch folder that it is given, and returns the binary. Raises BerthError.
    fetch: Callable[[Path, Progress], Path]


def available() -> list[Source]:
    sources = []
    if shutil.which("apt-get") and shutil.which("dpkg"):
        sources.append(Source("the system's packages", _from_apt))
    if conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None):
        sources.append(Source("conda-forge", partial(_from_conda_forge, conda)))
    if shutil.which("brew"):
        sources.append(Source("Homebrew", _from_homebrew))
    return sources


def install_command() -> str:
    """What a person would type to install etcd on this system."""
    commands = {
        "apt-get": "sudo apt-get update && sudo apt-get install etcd-server",
        "dnf": "sudo dnf install etcd",
        "zypper": "sudo zypper install etcd",
        "brew": "brew install etcd",
    }
    for manager, command in commands.items():
        if shutil.which(manager):
            return command
    return commands["brew"] if platform.system() == "Darwin" else "conda install -c conda-forge etcd"


def _from_apt(scratch: Path, progress: Progress) -> Path:
    try:
        _run(scratch, progress, "apt-get", "download", "etcd-server")
    except BerthError:
        # The system's package lists are empty or stale, and only root may refresh those.
        (scratch / "lists/partial").mkdir(parents=True)
        (scratch / "cache").mkdir()
        # Read last, this drops the hooks that would update the system's own caches.
        (scratch / "apt.conf").write_text("#clear APT::Update;\n")
        private = ["-c", "apt.conf", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}/cache"]
        _run(scratch, progress, "apt-get", *private, "update")
        _run(scratch, progress, "apt-get", *private, "download", "etcd-server")
    for package in scratch.glob("etcd-server_*.deb"):
        _run(scratch, progress, "dpkg", "-x", package.name, "unpacked")
    return scratch / "unpacked/usr/bin/etcd"


def _from_conda_forge(conda: str, scratch: Path, progress: Progress) -> Path:
    prefix = scratch / "env"
    channel = ("--override-channels", "--channel", "conda-forge")
    _run(scratch, progress, conda, "create", "--yes", "--quiet", "--prefix", str(prefix), *channel, "etcd")
    return prefix / "bin/etcd"


def _from_homebrew(scratch: Path, progress: Progress) -> Path:
    _run(scratch, progress, "brew", "install", "etcd")
    return Path(_run(scratch, progress, "brew", "--prefix", "etcd").strip(), "bin/etcd")


def _run(folder: Path, progress: Progress, *command: str) -> str:
    progress(f"  $ {shlex.join(command)}")
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"HOMEBREW_NO_AUTO_UPDATE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BerthError(str(error)) from error
    if done.returncode:
        raise BerthError(" ".join(done.stderr.strip().splitlines()[-3:]) or f"{command[0]} failed")
    return done.stdout
