"""A real agent for tests."""

import contextlib
import subprocess
import sys
import uuid

from berth import Unavailable
from berth_agent.shutdown import Shutdown
from berth_deploy import programs
from tests.agent.builders import manifest
from tests.support import eventually


class Node:
    """An agent, and shorthands for its pods."""

    # A command that runs the agent.
    wrapper = ()

    def __init__(self, plane, client, folder, *flags, allow_root=True):
        flags = (*flags, "--allow-root") if allow_root else flags
        self.plane, self.client, self.folder, self.flags = plane, client, folder, flags
        self.name = f"node-{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        Shutdown(print, now=True).stop_pods([self.folder])

    def start(self, *flags):
        where = [
            "--connection",
            str(self.plane.connection_file),
            "--state-dir",
            str(self.folder),
        ]
        # A machine with a full disk would refuse every pod.
        flags = "--no-pressure-checks", *self.flags, *flags
        command = programs.python("-m", "berth_agent", "--name", self.name, *where, *flags)
        self.plane.run(self.name, [*self.wrapper, *command])

    def kill(self):
        self.plane.kill(self.name)

    def stop_pods(self, *flags):
        self.kill()
        command = [sys.executable, "-m", "berth_agent", "--state-dir", self.folder, "--stop-pods", *flags]
        subprocess.run(command, check=True)

    def add(self, *containers, namespace="default", **spec):
        name = f"pod-{uuid.uuid4().hex[:8]}"
        self.client.apply(manifest(name, *containers, nodeName=self.name, **spec), namespace)
        return name

    def run(self, *containers, **spec):
        return self.add(*containers, runtimeClassName="process", **spec)

    def until(self, name, check):
        return eventually(lambda: check(pod := self.client.get("pod", name)) and pod)

    def phase(self, name, phase):
        return self.until(name, lambda pod: pod.status.phase == phase)

    def container(self, name, check):
        pod = self.until(name, lambda pod: any(map(check, pod.status.container_statuses)))
        return pod.status.container_statuses[0]

    def logs(self, name, **options):
        return logs(self.client, name, **options)

    def pid(self, name):
        self.phase(name, "Running")
        return int(eventually(lambda: self.logs(name)))

    def exec(self, name, script, **options):
        """The output, errors and exit code of a shell script."""
        outputs = [*self.client.exec(name, ["sh", "-c", script], **options)]
        stdout, stderr = (b"".join(getattr(each, side) for each in outputs) for side in ("stdout", "stderr"))
        return stdout, stderr, outputs[-1].exit_code

    def files(self, name):
        return self.folder / "pods" / self.client.get("pod", name).metadata.uid

    def gone(self, name):
        eventually(lambda: not self.client.list("pods", field_selector=f"metadata.name={name}"))

    def events(self, name, part="reason"):
        found = self.client.list("events", field_selector=f"involvedObject.name={name}")
        return {getattr(event, part) for event in found}


def logs(client, name, **options):
    """Waits for an agent that has only just started to attach."""

    def read():
        with contextlib.suppress(Unavailable):
            return [b"".join(client.logs(name, **options)).decode()]

    return eventually(read)[0]
