"""Shorthands for pods that run as containers."""

import uuid

from tests.agent.nodes import logs
from tests.agent.runtimes.cri.machine import IMAGE
from tests.support import eventually

# Process 1 has to ask for SIGTERM.
IDLE = "trap 'exit 0' TERM; sleep 1000 & wait"


def shell(script=IDLE, name="main", **fields):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script], **fields}


def once(client, script, container=None, **spec):
    """A pod that runs a script to its end."""
    return Pod(client, shell(script, **container or {}), restartPolicy="Never", **spec)


def pulling(client, image, policy, **spec):
    container = {"name": "main", "image": image, "imagePullPolicy": policy}
    return Pod(client, container, restartPolicy="Never", **spec)


class Pod:
    def __init__(self, client, *containers, labels=None, **spec):
        self.client, self.name = client, f"pod-{uuid.uuid4().hex[:8]}"
        metadata = {"name": self.name, "labels": labels or {}}
        spec = {"containers": [*containers], "terminationGracePeriodSeconds": 3, **spec}
        client.apply([{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}])

    def get(self):
        return self.client.get("pod", self.name)

    def until(self, check, timeout=40):
        """The pod, once its status passes."""
        try:
            return eventually(lambda: check((pod := self.get()).status) and pod, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.get().status}") from None

    def phase(self, *phases):
        return self.until(lambda status: status.phase in phases)

    def container(self, check):
        """Its first container's status, once that passes."""
        pod = self.until(lambda status: any(map(check, status.container_statuses[:1])))
        return pod.status.container_statuses[0]

    def running(self, restarts=0):
        return self.container(lambda each: each.state.HasField("running") and each.restart_count == restarts)

    def waiting(self, reason):
        """The message."""
        return self.container(lambda each: each.state.waiting.reason == reason).state.waiting.message

    def logs(self, **options):
        return logs(self.client, self.name, **options)

    def output(self):
        """Of a pod that succeeds."""
        status = self.phase("Succeeded", "Failed").status
        assert status.phase == "Succeeded", status.message or f"{status}\n{self.logs()}"
        return self.logs()

    def delete(self, **options):
        self.client.delete("pod", self.name, **options)
        eventually(lambda: not self.client.list("pods", field_selector=f"metadata.name={self.name}"))
