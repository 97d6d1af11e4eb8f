"""Puts a shim's child in its cgroups and namespaces, as its user. Standard library only."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import signal
import stat
import time
from collections.abc import Iterable, Mapping

PR_SET_CHILD_SUBREAPER, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 36, 24, 38
NOBODY = 65534
# Not every kernel has these.
_OPTIONAL = ("memory.memsw.limit_in_bytes", "memory.swap.max", "memory.oom.group")
_REMOVAL_SECONDS = 1


def _call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*map(ctypes.c_ulong, arguments)) < 0:
        raise OSError(number := ctypes.get_errno(), f"{function}: {os.strerror(number)}")


def prctl(option: int, value: int) -> None:
    _call("prctl", option, value, 0, 0, 0)


def _write(path: str, value: str) -> None:
    with open(path, "w") as file:
        file.write(value)


def make_cgroups(cgroups: Mapping[str, Mapping[str, str]]) -> None:
    for cgroup, files in cgroups.items():
        os.makedirs(cgroup, exist_ok=True)
        for name, value in files.items():
            try:
                _write(f"{cgroup}/{name}", value)
            except OSError as error:
                # cgroup v1 refuses a CPU quota above the agent's own. The agent's then limits the container.
                if name not in _OPTIONAL and (name, error.errno) != ("cpu.cfs_quota_us", errno.EINVAL):
                    raise RuntimeError(f"cannot set {name} to {value}: {error.strerror}") from error


def ran_out_of_memory(cgroups: Iterable[str]) -> bool:
    for path in (f"{each}/{name}" for each in cgroups for name in ("memory.events", "memory.oom_control")):
        with contextlib.suppress(OSError), open(path) as file:
            if any(line.startswith("oom_kill ") and int(line.split()[1]) for line in file):
                return True
    return False


def remove_cgroups(cgroups: Iterable[str]) -> None:
    """Whatever is still in them is the container's, and is killed."""
    end = time.monotonic() + _REMOVAL_SECONDS
    for cgroup in cgroups:
        while time.monotonic() < end:
            try:
                os.rmdir(cgroup)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    break
                with contextlib.suppress(OSError), open(f"{cgroup}/cgroup.procs") as members:
                    # One in another pid namespace is listed as 0.
                    for pid in filter(None, map(int, members)):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.005)


def raise_oom_score(score: int) -> None:
    # It takes root to go below the agent's own.
    with contextlib.suppress(PermissionError):
        _write("/proc/self/oom_score_adj", str(score))


def inherit(top: str, uid: int, gid: int) -> None:
    """Give a user what `nobody` owns in a folder. It follows no link, and stays on the one file system."""

    def take(name: str, folder: int | None) -> bool:
        # A file server may refuse root, and a running container may delete the file.
        with contextlib.suppress(OSError):
            found = os.lstat(name, dir_fd=folder)
            if found.st_uid == NOBODY and found.st_dev == before.st_dev:
                group = gid if found.st_gid == NOBODY else -1
                os.chown(name, uid, group, dir_fd=folder, follow_symlinks=False)
            return found.st_dev == before.st_dev
        return False

    before = os.lstat(top)
    if before.st_uid == uid:
        return
    for _, folders, others, folder in os.fwalk(top) if stat.S_ISDIR(before.st_mode) else ():
        folders[:] = [name for name in folders if take(name, folder)]
        for name in others:
            take(name, folder)
    # The top comes last, to mark the tree as done. Owning a world-writable one gives no more access.
    if not before.st_uid and stat.S_IMODE(before.st_mode) & 0o1777 == 0o777:
        with contextlib.suppress(OSError):
            os.lchown(top, uid, -1)
    take(top, None)


def enter(cgroups: Iterable[str], namespaces: Iterable[int]) -> None:
    for cgroup in cgroups:
        _write(f"{cgroup}/cgroup.procs", str(os.getpid()))
    for namespace in namespaces:
        _call("setns", namespace, 0)


def become(uid: int, gid: int, groups: list[int], no_new_privileges: bool, no_capabilities: bool) -> None:
    if no_new_privileges:
        prctl(_PR_SET_NO_NEW_PRIVS, 1)
    if os.geteuid():
        return
    if no_capabilities:
        with open("/proc/sys/kernel/cap_last_cap") as last:
            for capability in range(int(last.read()) + 1):
                prctl(_PR_CAPBSET_DROP, capability)
    # Or else the user could not open /dev/stdout.
    for stream in (0, 1, 2):
        if os.isatty(stream) or stat.S_ISFIFO(os.fstat(stream).st_mode):
            os.fchown(stream, uid, -1)
    if set(groups) != set(os.getgroups()):
        os.setgroups(groups)
    os.setgid(gid)
    os.setuid(uid)
