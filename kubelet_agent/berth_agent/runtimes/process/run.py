"""One run of a process container as the agent sees it: its folder and its shim."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import psutil

from berth_agent.runtime import Attempt, Exit, lost
from berth_agent.runtimes.process import confine, shim
from berth_agent.runtimes.process.command import Command

# Marker files in a run's folder, for `Exit.interrupted`, `Run.old_sandbox` and `Exit.reason`.
INTERRUPTED, OLD_SANDBOX, _OOM_KILLED = "interrupted", "old-sandbox", "oom-killed"
# All that the disk may hold of a run's command: the rest may have Secrets in it.
_ON_DISK = ("streak", "cgroups")
LOST = "its exit code was lost: the machine restarted, or its shim was killed"
SHIM = (sys.executable, "-I", "-S", "-X", "utf8", shim.__file__)


def shim_environment() -> dict[str, str]:
    """A container can read its shim's environment, so that has only what Python needs in order to start."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


class ProcessRun:
    """Follows the run in a folder, whichever agent began it, and calls `changed` as it starts and ends."""

    def __init__(
        self,
        folder: Path,
        changed: Callable[[], None],
        child: subprocess.Popen[bytes] | None = None,
        command: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder = folder
        self._saved = self._load(shim.SPEC)
        # Format 1 of the state folder has the whole command on disk.
        self._command = self._saved if "argv" in self._saved else command
        self.attempt = Attempt(int(folder.name), self._saved.get("streak", 0))
        self.old_sandbox = (folder / OLD_SANDBOX).exists()
        self.started: float | None = None
        self.exit: Exit | None = None
        self.begun = asyncio.Event()
        self.ended = asyncio.Event()
        # The ids of the shims of the probes, hooks and users' commands that run beside it.
        self.exec_shims: set[int] = set()
        self._oom_killed = (folder / _OOM_KILLED).exists()
        self._changed = changed
        self._child = child
        self._main: dict[str, Any] = {}
        self._sent: set[signal.Signals] = set()
        self._fifo = os.open(folder / shim.FIFO, os.O_RDONLY | os.O_NONBLOCK)
        asyncio.get_running_loop().add_reader(self._fifo, self._on_fifo)
        self._refresh()

    @classmethod
    def spawn(cls, folder: Path, command: Command, streak: int, changed: Callable[[], None]) -> ProcessRun:
        folder.mkdir(0o700, parents=True)
        os.mkfifo(folder / shim.FIFO)
        (folder / shim.SPEC).write_text(json.dumps({"streak": streak, "cgroups": command.cgroups}))
        shim.reserve(folder / shim.EXIT)
        with open(folder / shim.FIFO, "r+b", buffering=0) as fifo, _memory_file() as command_file:
            command_file.write(json.dumps(command._asdict()).encode())
            command_file.seek(0)
            child = subprocess.Popen(
                [*SHIM, folder],
                stdin=fifo,
                stdout=command_file,
                stderr=subprocess.DEVNULL,
                env=shim_environment(),
                start_new_session=True,
            )
        return cls(folder, changed, child, command._asdict())

    @staticmethod
    def is_alive(folder: Path) -> bool:
        try:
            fifo = os.open(folder / shim.FIFO, os.O_RDONLY | os.O_NONBLOCK)
        except FileNotFoundError:
            return False
        try:
            return _has_writer(fifo)
        finally:
            os.close(fifo)

    @classmethod
    def was_begun(cls, folder: Path) -> bool:
        """False if an agent died while preparing this run, so that its command never ran and never will."""
        if not (folder / shim.FIFO).exists():
            return False
        return cls.is_alive(folder) or any((folder / name).exists() for name in (shim.STARTED, shim.EXIT))

    def stop(self, *, force: bool) -> bool:
        """Signal the main process; the shim kills the rest when it exits. True for the run's first signal."""
        number = signal.SIGKILL if force else signal.SIGTERM
        if self.exit or number in self._sent or not self._main_is_there():
            return False
        self._sent.add(number)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(self._main["pid"], number)
        return len(self._sent) == 1

    def kill_for_memory(self) -> None:
        if self.pid and signal.SIGKILL not in self._sent:
            self._oom_killed = True
            self.mark(_OOM_KILLED)
            self.stop(force=True)

    @property
    def shims(self) -> list[int]:
        """The pids of the shims from which all the container's processes descend, while it runs."""
        return [self._main["shim"], *self.exec_shims] if self.pid else []

    @property
    def pid(self) -> int | None:
        """Of the main process, while it runs."""
        return None if self.exit else self._main.get("pid")

    def command(self) -> Mapping[str, Any]:
        """The fields of its `Command`. Raises OSError unless it runs."""
        if self.pid and not self._command:
            path = f"/proc/{self._main['shim']}/fd/{shim.COMMAND_FD}"
            with open(path, "rb", opener=_open_nonblocking) as file:
                if shim.birth(self._main["shim"]) == self._main["shim_birth"]:
                    self._command = json.load(file)
        if not self._command:
            raise ProcessLookupError("the container is not running")
        return self._command

    @contextlib.contextmanager
    def namespaces(self) -> Iterator[list[int]]:
        """Descriptors of the container's namespaces. Raises OSError if it has ended."""
        main = self._main
        with contextlib.ExitStack() as stack:
            opened = []
            for number in main.get("namespaces", ()) if self.pid else ():
                opened.append(os.open(f"/proc/{main['shim']}/fd/{number}", os.O_RDONLY))
                stack.callback(os.close, opened[-1])
            if not self.pid or (opened and shim.birth(main["shim"]) != main["shim_birth"]):
                raise ProcessLookupError("the container is not running")
            yield opened

    def mark(self, name: str) -> None:
        # A hard link, which takes no space: a full disk must not hold up a shutdown.
        with contextlib.suppress(OSError):
            os.link(self.folder / shim.SPEC, self.folder / name)

    def _on_fifo(self) -> None:
        self._refresh()
        self._changed()

    def _refresh(self) -> None:
        # The FIFO comes first: once it has no writer, the records are final.
        alive = _has_writer(self._fifo)
        self._main = self._load(shim.STARTED)
        self.started = self._main.get("at")
        if self.started or not alive:
            self.begun.set()
        if alive:
            return
        asyncio.get_running_loop().remove_reader(self._fifo)
        os.close(self._fifo)
        if self._child:
            self._child.wait()
        record = self._load(shim.EXIT)
        exit = Exit(**record) if record else self._clean_up_after_shim()
        if self._oom_killed and exit.code == 128 + signal.SIGKILL:
            exit = exit._replace(reason="OOMKilled")
        self.exit = exit._replace(interrupted=(self.folder / INTERRUPTED).exists())
        self.started = self.started or exit.at
        self._command = None
        self.old_sandbox |= shim.is_of_earlier_boot(self._main.get("birth"))
        if self._saved.keys() - _ON_DISK:
            self._saved = {key: self._saved[key] for key in _ON_DISK}
            # Overwrite in place, since the marker files are hard links to this one.
            with contextlib.suppress(OSError):
                (self.folder / shim.SPEC).write_text(json.dumps(self._saved))
        self.ended.set()

    def _clean_up_after_shim(self) -> Exit:
        """The shim died: kill the container's processes, so that a restart does not run it twice."""
        if self._main_is_there():
            _kill_tree(self._main["pid"])
        confine.remove_cgroups(self._saved.get("cgroups", ()))
        exit = lost(LOST)
        with contextlib.suppress(OSError):
            shim.save(self.folder / shim.EXIT, exit._asdict())
        return exit

    def _main_is_there(self) -> bool:
        return bool(self._main) and shim.birth(self._main["pid"]) == self._main["birth"]

    def _load(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}


def _memory_file() -> IO[bytes]:
    return open(os.memfd_create("command"), "w+b") if sys.platform == "linux" else tempfile.TemporaryFile()


def _open_nonblocking(path: str, flags: int) -> int:
    """Open without blocking: if another process has reused the shim's pid, the file may be a pipe."""
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def _has_writer(fifo: int) -> bool:
    try:
        while os.read(fifo, 64):
            pass
    except BlockingIOError:
        return True
    return False


def _kill_tree(leader: int) -> None:
    """Kill a session's processes and their descendants. psutil matches each one's start time."""
    victims = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == leader:
                victims |= {process, *process.children(recursive=True)}
    # The group goes in one step, which also catches what was forked meanwhile.
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    for process in victims:
        with contextlib.suppress(psutil.Error):
            process.kill()
