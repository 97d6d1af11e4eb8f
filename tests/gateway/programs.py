"""kubectl and Helm, run as a user would: with a kubeconfig and no special flags."""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager

from tests.support import require


class Program:
    """`kubectl("get pods")` returns what it printed. Caches and settings are kept beside the kubeconfig."""

    def __init__(self, name, kubeconfig, namespace):
        self.namespace = namespace
        self._command = [require(name), "--namespace", namespace]
        self._environment = {
            "KUBECONFIG": str(kubeconfig),
            "HOME": str(kubeconfig.parent),
            "PATH": os.environ["PATH"],
        }

    def __call__(self, line, manifest=None):
        done = self._run(line, manifest)
        # Clients get past much that a server lacks with only a complaint.
        assert (done.returncode, done.stderr) == (0, ""), f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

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

    def _run(self, line, manifest):
        return subprocess.run(
            [*self._command, *shlex.split(line)],
            input=json.dumps(manifest) if manifest else "",
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=60,
        )
