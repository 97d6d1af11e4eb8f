"""Real clusters for tests, made of the launcher's own pieces."""

import asyncio
import contextlib
import functools
import inspect
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from berth import Client
from berth.client.connection import Connection
from berth_agent.runtimes.process.shim import birth
from berth_deploy import (
    credentials,
    default_class,
    etcd_binary,
    logs,
    ports,
    processes,
    programs,
    scheduler_config,
    shutdown,
)
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Settings
from tests import forkserver

_COMMAND_SECONDS = 100


def _pause(end, timeout):
    """A fifth of the wait so far. Quick polls through a long wait would take CPU from what is awaited."""
    return min(max((time.monotonic() - end + timeout) / 5, 0.02), 0.25)


def eventually(check, timeout=20):
    """Call `check` until it returns something true, and return that."""
    end = time.monotonic() + timeout
    while True:
        try:
            if value := check():
                return value
        except FileNotFoundError as error:
            # Another process may not have made the file yet, or may delete it while the check looks.
            value = error
        assert time.monotonic() < end, f"still {value!r} after {timeout} s"
        time.sleep(_pause(end, timeout))


async def eventually_async(check, timeout=20):
    """`eventually` for asyncio. `check` may return an awaitable."""
    end = time.monotonic() + timeout
    while True:
        value = check()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < end, f"still {value!r} after {timeout} s"
        await asyncio.sleep(_pause(end, timeout))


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
    found = (log for home in dict.fromkeys(homes_in_use) for log in sorted(Home(home).logs.glob("*.log")))
    return "\n".join(f"{log}:\n{logs.tail(log, 25)}" for log in found)


def _start(command, environment, stdin, stdout, stderr):
    """In a test, one of Berth's programs is forked. A benchmark measures the memory of an ordinary start."""
    for package in forkserver.PROGRAMS if "PYTEST_CURRENT_TEST" in os.environ else ():
        if command[: len(prefix := programs.python("-m", package))] == prefix:
            return forkserver.Process(package, command[len(prefix) :], environment, (stdin, stdout, stderr))
    return subprocess.Popen(command, env=environment, stdin=stdin, stdout=stdout, stderr=stderr)


class ControlPlane:
    """etcd and API servers as real processes, with no supervisor: what a test kills stays dead.

    `with ControlPlane() as plane` gives one that is ready. With `etcd_only=True` the API servers wait
    for `plane.restart("apiserver-1")`. `more` are other fields of the `ClusterSpec`, such as `nodes`.
    """

    def __init__(self, api_servers=1, etcds=1, etcd_only=False, api_server_flags=(), **more):
        etcd = etcd_path()
        more = {"schedulers": 0, "controllers": 0, "nodes": 0} | more
        spec = ClusterSpec(etcds=etcds, api_servers=api_servers, **more)
        self.home = Path(tempfile.mkdtemp(prefix="berth-test-"))
        self._home = Home(self.home)
        self.settings = Settings(spec, ports.choose(spec, {}))
        self._home.save(self.settings)
        credentials.provide(self._home, self.settings)
        self.connection_file = self._home.client_file
        self.connection = Connection.load(self.connection_file)
        self.etcd_connection = Connection.load(self._home.connection_file("apiserver-1"))
        self.processes = {}
        self._programs = {p.name: p for p in programs.of_cluster(self._home, self.settings, etcd)}
        for name in spec.names("apiserver"):
            self._programs[name].command.extend(api_server_flags)
        self._first = spec.names("etcd") if etcd_only else [*self._programs]

    def __enter__(self):
        homes_in_use.append(self.home)
        try:
            # A process that starts before its server listens would wait out a back-off.
            for _, group in itertools.groupby(self._first, self.settings.spec.roles.get):
                for name in (names := [*group]):
                    self._spawn(name)
                for name in filter(self.settings.ports.get, names):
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
        with self._home.log(name).open("ab") as log, open(os.devnull) as nothing:
            environment = program.environment | {"BERTH_HOME": str(self.home)}
            self.processes[name] = _start(program.command, environment, nothing, log, log)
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
        # A subclass has its own way to start the command.
        run = self._run_forked if type(self) is Cluster else self._run_with_popen
        status, output, errors = run(args, input)
        assert not (check and status), f"berth {args} failed:\n{output}{errors}"
        return subprocess.CompletedProcess(args, status, output, errors)

    def _run_with_popen(self, args, input):
        with self.popen(*args, stdin=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(input, timeout=_COMMAND_SECONDS)
            finally:
                process.kill()
        return process.returncode, output, errors

    def _run_forked(self, args, input):
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
            streams[0].write(input or "")
            streams[0].seek(0)
            process = forkserver.Process("berth_cli", args, os.environ | self.environment, streams)
            stack.callback(process.kill)
            status = process.wait(_COMMAND_SECONDS)
            for stream in streams:
                stream.seek(0)
            return status, streams[1].read(), streams[2].read()


@contextlib.contextmanager
def running_cluster(config="", schedulers=1, nodes=3, **spec):
    """A `Cluster` that is ready, for a fraction of what `berth up` costs. Nothing restarts its processes."""
    plane = ControlPlane(schedulers=schedulers, controllers=1, nodes=nodes, **spec)
    home, spec, began = Home(plane.home), plane.settings.spec, time.time()
    scheduler_config.install(home, scheduler_config.checked(config), print)
    with plane, Cluster(plane.home) as cluster:
        # By these records, `berth status` finds the processes, and leaving the `Cluster` stops them.
        for name, process in plane.processes.items():
            processes.Record(name, spec.roles[name], process.pid, birth(process.pid), began).save(home)
        with Client(plane.connection) as client:
            leases = {"scheduler", "controller", *spec.agents}
            eventually(lambda: leases <= {each.metadata.name for each in client.list("leases")}, timeout=60)
            default_class.offer(client)
        cluster.plane = plane
        yield cluster
