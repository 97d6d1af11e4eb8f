"""The parent of one run of a process container. It outlives the agent, and keeps the log and exit code.

Run as `python -I -S shim.py FOLDER`, so it may import only the standard library, and modules that
do the same. Its standard input is the write end of the folder's FIFO, which the agent opened: the FIFO has a
writer from before the shim exists until it is gone, so no agent can miss a shim, whenever the last one died.
In place of its standard output it has a nameless file in memory with the command, which may hold Secrets.

With no FOLDER it runs one command beside a container, and leaves nothing behind: see `run_exec`.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import select
import signal
import struct
import sys
import termios
import time
import warnings  # noqa: F401 (os.execvpe imports it, by when Python's own files may be out of reach)
from collections.abc import Callable

if __name__ == "__main__":
    sys.path.append(os.path.normpath(f"{__file__}/../../../.."))

from berth_agent.runtimes.process import confine, mount_view

# Importing typing would slow down every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The files in a run's folder.
FIFO = "alive"
SPEC = "spec.json"
STARTED = "started.json"
EXIT = "exit.json"
LOG_PREFIX = "log."
# Beside each segment, a record for each write: where it begins, and its time in nanoseconds.
TIMES_PREFIX, TIME_RECORD = "log.times.", "!QQ"
COMMAND_FD = 1

# A run keeps the log segment that is being written, and the one before.
SEGMENT_BYTES = 5 << 20
_CHUNK_BYTES = 64 << 10
_BRIEF_OUTPUT_BYTES = 10 << 10
# More than any record of an exit takes.
_RESERVED_BYTES = 8 << 10
_FULL_DISK_PAUSE = 1
_LINUX = sys.platform == "linux"


def reserve(path: str | os.PathLike[str]) -> None:
    """Set room aside for a `save`, which then works on a full disk."""
    with open(f"{path}.partial", "wb") as file:
        file.write(b" " * _RESERVED_BYTES)


def save(path: str | os.PathLike[str], record: object) -> None:
    """Write a file that is whole or absent, whatever happens."""
    partial = f"{path}.partial"
    # Truncating first would give any reserved room away.
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        json.dump(record, file)
        file.truncate()
        os.fsync(file.fileno())
    os.replace(partial, path)


def birth(pid: int) -> str | None:
    """A process's boot and start time, which tell it from others with its pid. None if there is none."""
    if not _LINUX:
        with os.popen(f"LC_ALL=C TZ=UTC /bin/ps -o lstart= -p {pid:d}") as ps:
            return ps.read().strip() or None
    stat = _stat(pid)
    return f"{_boot()}/{int(stat[19])}" if stat else None


def is_of_earlier_boot(birth: str | None) -> bool:
    return _LINUX and birth is not None and not birth.startswith(_boot())


def _boot() -> str:
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return boot.read().strip()


def _stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the name."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


class _Log:
    def __init__(self) -> None:
        self._segment = -1
        self._room = 0

    def write(self, data: bytes) -> None:
        # On a full disk, drop the output and keep the container running.
        with contextlib.suppress(OSError):
            if self._room < len(data):
                self._segment, self._room = self._segment + 1, SEGMENT_BYTES
                for prefix in (LOG_PREFIX, TIMES_PREFIX):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(f"{prefix}{self._segment - 2}")
            with open(f"{LOG_PREFIX}{self._segment}", "ab") as file:
                record = struct.pack(TIME_RECORD, file.tell(), time.time_ns())
                self._room -= len(data) + len(record)
                with open(f"{TIMES_PREFIX}{self._segment}", "ab") as times:
                    times.write(record)
                file.write(data)


def _record_start(spec: dict[str, Any]) -> None:
    """The child records its pid before it closes the FIFO, so no command ever runs unrecorded."""
    pid, shim = os.getpid(), os.getppid()
    record = {"pid": pid, "birth": birth(pid), "at": time.time()}
    save(STARTED, record | {"shim": shim, "shim_birth": birth(shim), "namespaces": spec["namespaces"]})


def _become_command(output: int, spec: dict[str, Any]) -> None:
    """Runs in the child."""
    for stream, source in enumerate(
        spec.get("streams") or (os.open(os.devnull, os.O_RDONLY), output, output)
    ):
        os.dup2(source, stream)
    if spec.get("tty"):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        spec["env"].setdefault("TERM", "xterm")
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    if _LINUX and "oom_score" in spec:
        confine.raise_oom_score(spec["oom_score"])
    confine.enter(spec.get("cgroups", ()), spec["namespaces"])
    # With the agent's rights, since the way there may be closed to the container's user.
    os.chdir(spec.get("home", "/"))
    if "identity" in spec:
        confine.become(*spec["identity"])
    try:
        os.chdir(spec["cwd"] or ".")
    except OSError as error:
        raise RuntimeError(f'cannot enter the workingDir "{spec["cwd"]}": {error.strerror}') from error
    try:
        os.execvpe(spec["argv"][0], spec["argv"], spec["env"])
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError) and "/" not in spec["argv"][0]
        why = "executable file not found in $PATH" if missing else getattr(error, "strerror", error)
        raise RuntimeError(f'cannot run "{spec["shown"][:200]}": {why}') from error


def _spawn(output: int, spec: dict[str, Any], *, is_main: bool) -> tuple[int, str]:
    """The child's id, and why it could not run the command, if so."""
    spec.setdefault("namespaces", [])
    failure = None
    try:
        if is_main:
            confine.make_cgroups(spec["cgroups"])
            for folder in spec["inherited"]:
                confine.inherit(folder, *spec["identity"][:2])
        if spec.get("view"):
            # They stay open for as long as we live, for other commands to join.
            spec["namespaces"] = mount_view.build(*spec["view"])
    except (OSError, RuntimeError, ValueError) as error:
        failure = error
    errors, error_sink = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            os.setsid()
            if is_main:
                _record_start(spec)
            if failure:
                raise failure
            _become_command(output, spec)
        except Exception as error:
            os.write(error_sink, str(error)[:1000].encode(errors="replace"))
        finally:
            os._exit(128)
    os.close(error_sink)
    os.close(output)
    with open(errors, errors="replace") as pipe:
        return pid, pipe.read()


def _supervise(
    main: int,
    output: int,
    wakeups: int,
    keep: Callable[[bytes], None],
    brief: bool = False,
    timeout: float | None = None,
) -> int | None:
    """Copy output and reap orphans until the main process ends. Returns its exit code.

    For a `brief` command it returns None after any timeout, or as soon as our own input closes.
    """
    sources = [output, wakeups, 0] if brief else [output, wakeups]
    end = time.monotonic() + (timeout or 0)
    while True:
        ready = select.select(sources, [], [], timeout and max(end - time.monotonic(), 0))[0]
        if output in ready:
            if data := os.read(output, _CHUNK_BYTES):
                keep(data)
            else:
                sources.remove(output)
        if wakeups in ready:
            os.read(wakeups, _CHUNK_BYTES)
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == main:
                    code = os.waitstatus_to_exitcode(child[1])
                    return code if code >= 0 else 128 - code
        if 0 in ready or (timeout and time.monotonic() >= end):
            return None


def _kill_leftovers(main: int) -> None:
    """Kill every process that the main one left behind.

    We are the subreaper, so orphans become our children, and a child's pid is not reused until we reap it.
    """
    with contextlib.suppress(OSError):
        os.killpg(main, signal.SIGKILL)
    us = [b"%d" % os.getpid()]
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
                if _stat(pid)[1:2] == us:
                    with contextlib.suppress(PermissionError):
                        os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)


def _drain(output: int, keep: Callable[[bytes], None]) -> None:
    os.set_blocking(output, False)
    with contextlib.suppress(BlockingIOError):
        while data := os.read(output, _CHUNK_BYTES):
            keep(data)


def _adopt_orphans() -> int:
    """Returns a pipe that can be read whenever a child has ended."""
    if _LINUX:
        confine.prctl(confine.PR_SET_CHILD_SUBREAPER, 1)
    wakeups, wakeup_sink = os.pipe()
    os.set_blocking(wakeup_sink, False)
    signal.set_wakeup_fd(wakeup_sink, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return wakeups


def run_container(folder: str) -> None:
    os.chdir(folder)
    wakeups, log = _adopt_orphans(), _Log()
    output, output_sink = os.pipe()
    with open(COMMAND_FD, "rb", closefd=False) as file:
        spec = json.load(file)
    pid, error = _spawn(output_sink, spec, is_main=True)
    if not error:
        os.write(0, b".")
    code = _supervise(pid, output, wakeups, log.write)
    _kill_leftovers(pid)
    _drain(output, log.write)
    reason = "StartError" if error else "Error" if code else "Completed"
    if code and confine.ran_out_of_memory(spec["cgroups"]):
        reason = "OOMKilled"
    confine.remove_cgroups(spec["cgroups"])
    record = {"code": code, "at": time.time(), "reason": reason, "message": error}
    # A copy-on-write file system reserves nothing. There the container counts as running until there is room.
    while True:
        try:
            return save(EXIT, record)
        except OSError as failure:
            if failure.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            time.sleep(_FULL_DISK_PAUSE)


def run_exec() -> None:
    """Read a command as a line of JSON, run it, and answer with the fields of `execs.Answer`.

    The agent holds our input open, so the command never outlives the agent.
    """
    request, kept = sys.stdin.buffer.readline(), bytearray()
    if not request.endswith(b"\n"):
        return

    def keep(data: bytes) -> None:
        kept.extend(data[: _BRIEF_OUTPUT_BYTES - len(kept)])

    wakeups = _adopt_orphans()
    output, output_sink = os.pipe()
    spec = json.loads(request)
    for passed in (*spec.get("namespaces", ()), *spec.get("streams", ())):
        os.set_inheritable(passed, False)
    pid, error = _spawn(output_sink, spec, is_main=False)
    code = _supervise(pid, output, wakeups, keep, brief=True, timeout=spec.get("timeout"))
    _kill_leftovers(pid)
    _drain(output, keep)
    with contextlib.suppress(BrokenPipeError), open(1, "w", closefd=False) as answer:
        json.dump([code, kept.decode(errors="replace"), error], answer)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_container(sys.argv[1])
    else:
        run_exec()
