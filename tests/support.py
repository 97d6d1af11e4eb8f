"""Real clusters for tests, made of the launcher's own pieces."""

import asyncio
import functools
import inspect
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from berth.client.connection import Connection
from berth_deploy import credentials, etcd_binary, logs, ports, programs, shutdown
from berth_deploy.home import Home, Settings
from berth_deploy.shape import Shape

_POLL_SECONDS = 0.02


def eventually(check, timeout=20):
    """Call `check` until it returns something true, and return that."""
    end = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < end, f"still {value!r} after {timeout} s"
        time.sleep(_POLL_SECONDS)
    return value


async def eventually_async(check, timeout=20):
    """`eventually` for asyncio. `check` may return an awaitable."""
    end = time.monotonic() + timeout
    while True:
        value = check()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < end, f"still {value!r} after {timeout} s"
        await asyncio.sleep(_POLL_SECONDS)


def cannot_run(reason):
    """Skip the test, unless all tests are required."""
    (pytest.fail if os.environ.get("BERTH_REQUIRE_ALL_TESTS") else pytest.skip)(reason)


def require(program):
    """The path of a program without which the test can't run."""
    sys.audit("os.spawn")  # So that `make test-fast` skips the test before it prepares anything.
    return shutil.which(program) or cannot_run(f"needs {program}")


@functools.cache
def etcd_path():
    return etcd_binary.find(print)


# The folders of the clusters now in use, whose logs a failed test shows.
homes_in_use = []


def log_tails():
    found = (log for home in homes_in_use for log in sorted(Home(home).logs.glob("*.log")))
    return "\n".join(f"{log}:\n{logs.tail(log, 25)}" for log in found)


class ControlPlane:
    """etcd and API servers as real processes, with no supervisor: what a test kills stays dead.

    `with ControlPlane() as plane` gives one that is ready. With `etcd_only=True` the API servers wait
    for `plane.restart("apiserver-1")`.
    """

    def __init__(self, api_servers=1, etcds=1, etcd_only=False, api_server_flags=()):
        etcd = etcd_path()
        shape = Shape(etcds=etcds, api_servers=api_servers, schedulers=0, controllers=0, nodes=0)
        self.home = Path(tempfile.mkdtemp(prefix="berth-test-"))
        self._home = Home(self.home)
        self.settings = Settings(shape, ports.choose(shape, {}))
        self._home.save(self.settings)
        credentials.provide(self._home, self.settings)
        self.connection_file = self._home.client_file
        self.connection = Connection.load(self.connection_file)
        self.etcd_connection = Connection.load(self._home.connection_file("apiserver-1"))
        self.processes = {}
        self._programs = {p.name: p for p in programs.of_cluster(self._home, self.settings, etcd)}
        for name in shape.names("apiserver"):
            self._programs[name].command.extend(api_server_flags)
        self._first = shape.names("etcd") if etcd_only else [*self._programs]

    def __enter__(self):
        homes_in_use.append(self.home)
        try:
            for name in self._first:
                self._spawn(name)
            for name in self._first:
                self._await_port(name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(self.processes):
            # Asked first, so that an agent or a script can tidy up. The servers have nothing to save.
            if name not in self.settings.ports:
                self.processes[name].terminate()
                try:
                    self.processes[name].wait(5)
                except subprocess.TimeoutExpired:
                    print(f"{name} ignored SIGTERM")
            self.kill(name)
        homes_in_use.remove(self.home)
        shutil.rmtree(self.home, ignore_errors=True)

    def start(self, name, *python_args):
        """Run Python with these arguments, until it is killed or the plane ends."""
        return self.run(name, programs.python(*python_args))

    def run(self, name, command):
        """`start`, for any program."""
        self._programs[name] = programs.Program(name, "test", command)
        return self._spawn(name)

    def kill(self, name):
        """`kill -9`, and wait until the process is gone."""
        self.processes[name].kill()
        self.processes[name].wait()

    def restart(self, name, wait=True):
        """Start a process anew, killing it first if it runs. For a server, `wait` until it listens."""
        process = self._spawn(name)
        if wait and name in self.settings.ports:
            self._await_port(name)
        return process

    def log(self, name):
        """All that a process has written."""
        return self._home.log(name).read_text(errors="replace")

    def _spawn(self, name):
        if name in self.processes:
            self.kill(name)
        program = self._programs[name]
        with self._home.log(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(
                program.command,
                env=program.environment | {"BERTH_HOME": str(self.home)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self.processes[name]

    def _await_port(self, name):
        def listening():
            assert self.processes[name].poll() is None, (
                f"{name} ended:\n{logs.tail(self._home.log(name), 40)}"
            )
            return ports.is_listening(self.settings.ports[name])

        eventually(listening, timeout=60)


class Cluster:
    """A BERTH_HOME driven through the real command line. Leaving the `with` block stops its cluster."""

    def __init__(self, home):
        self.home = home
        self.environment = {"BERTH_HOME": str(home), "BERTH_ETCD": str(etcd_path())}

    def __enter__(self):
        homes_in_use.append(self.home)
        return self

    def __exit__(self, *_):
        homes_in_use.remove(self.home)
        shutdown.down(Home(self.home), print, now=True)

    @property
    def connection(self):
        return Connection.load(Home(self.home).client_file)

    def popen(self, *args, **options):
        """Start `berth` with these arguments, with pipes for its output."""
        return subprocess.Popen(
            programs.python("-m", "berth_cli", *args),
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def berth(self, *args, input=None, check=True):
        """Run `berth` to its end."""
        with self.popen(*args, stdin=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(input, timeout=100)
            finally:
                process.kill()
        assert not (check and process.returncode), f"berth {args} failed:\n{output}{errors}"
        return subprocess.CompletedProcess(args, process.returncode, output, errors)
