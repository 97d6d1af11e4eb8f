"""Runs `python -m PACKAGE` in a process that is forked from one that has already imported the package.

That takes milliseconds, where a new interpreter takes most of a second. `Cluster.popen` and the processes
that `berth up` starts are new interpreters, so the tests still cover how each program starts.
"""

import functools
import gc
import importlib
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
from multiprocessing import connection

# What each program imports only once it needs it, besides its own package.
PROGRAMS = {
    "berth_cli": ("berth_deploy",),
    "berth_apiserver": (),
    "berth_scheduler": (),
    "berth_controller": (),
    "berth_agent": (),
}
_servers = []


class Process:
    """The part of `subprocess.Popen` that tests use. `streams` are the open files for 0, 1 and 2."""

    def __init__(self, package, args, environment, streams):
        sys.audit("os.fork")  # For tests/no_processes.py.
        self.args, self.returncode = [package, *map(str, args)], None
        self._channel, theirs = connection.Pipe()
        with theirs:
            socket.send_fds(_server(package), [b"."], [each.fileno() for each in (*streams, theirs)])
        self._channel.send((self.args, environment, os.getcwd()))
        self.pid = self._channel.recv()

    def poll(self):
        return self.wait() if self.returncode is not None or self._channel.poll() else None

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self._channel.poll(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._channel.recv()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                self.wait()

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@functools.cache
def _server(package):
    """The socket to the package's fork server, which ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", __file__, package]
        _servers.append(subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL))
    return ours


def _import_all(package):
    gc.disable()
    for name in (package, *PROGRAMS[package]):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    gc.freeze()
    gc.enable()


def _serve():
    """Fork for each request. Returns only in a forked process, with its file descriptors."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for each in descriptors:
                os.close(each)
    os._exit(0)


def _start(*descriptors):
    """Fork again, since only a parent learns the exit status. Returns in the child, ready to run."""
    *streams, channel = descriptors
    with connection.Connection(channel) as test:
        sys.argv, environment, folder = test.recv()
        if child := os.fork():
            try:
                test.send(child)
                test.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            finally:
                os._exit(0)
    for number, each in enumerate(streams):
        os.dup2(each, number)
        os.close(each)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)


if __name__ == "__main__":
    _import_all(sys.argv[1])
    _start(*_serve())
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
