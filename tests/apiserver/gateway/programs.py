"""kubectl and Helm, run as a user would: with a kubeconfig and no special flags."""

import json
import os
import pty
import re
import shlex
import subprocess
import termios
from contextlib import contextmanager, suppress

from tests.support import cannot_run, require

_ASK_VERSION = {"kubectl": "version --client -o json", "helm": "version --short"}


class Program:
    """`kubectl("get pods")` returns what it printed. Caches and settings are kept beside the kubeconfig."""

    def __init__(self, name, kubeconfig, namespace, timeout=60, wrapper=()):
        self.namespace, self._timeout = namespace, timeout
        self._command = [*wrapper, require(name), "--namespace", namespace]
        self._environment = {
            "KUBECONFIG": str(kubeconfig),
            "HOME": str(kubeconfig.parent),
            "PATH": os.environ["PATH"],
        }
        self.name = name
        printed = self._run(_ASK_VERSION[name], None).stdout
        found = re.search(r"v(\d+)\.(\d+)", printed) or cannot_run(f"needs a {name} that tells its version")
        self.version = int(found[1]), int(found[2])

    def require(self, version, feature):
        if self.version < version:
            cannot_run(f"needs {self.name} {version[0]}.{version[1]} or later, for {feature}")

    def __call__(self, line, manifest=None):
        done = self._run(line, manifest)
        # Clients get past much that a server lacks with only a complaint.
        assert (done.returncode, done.stderr) == (0, ""), f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def warns(self, line, manifest=None):
        """The output and the warnings of a command that must succeed."""
        done = self._run(line, manifest)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout, done.stderr

    def fails(self, line, manifest=None):
        """All that a command printed, which must fail."""
        done = self._run(line, manifest)
        assert done.returncode, f"{line}\n{done.stdout}"
        return done.stdout + done.stderr

    def table(self, line):
        return [row.split() for row in self(line).splitlines()]

    @contextmanager
    def running(self, line):
        """A command that goes on, with both of its outputs in `stdout`."""
        command = [*self._command, *shlex.split(line)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=self._environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def in_terminal(self, line, typed):
        """All that a command shows in a terminal of 24 rows and 80 columns."""
        ours, its = pty.openpty()
        termios.tcsetwinsize(ours, (24, 80))
        streams, shown = dict.fromkeys(("stdin", "stdout", "stderr"), its), b""
        with subprocess.Popen([*self._command, *shlex.split(line)], env=self._environment, **streams):
            os.close(its)
            with open(ours, "r+b", buffering=0) as terminal, suppress(OSError):
                terminal.write(typed.encode())
                while data := terminal.read(4096):
                    shown += data
        return shown.decode()

    def _run(self, line, manifest):
        return subprocess.run(
            [*self._command, *shlex.split(line)],
            input=json.dumps(manifest) if manifest else "",
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=self._timeout,
        )
