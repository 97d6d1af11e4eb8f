"""A test's own corner of a live cluster."""

import asyncio
import contextlib
from collections import Counter

from berth.machinery import objects
from berth_scheduler.service.replica import serve
from tests.scheduler import builders


class Pool:
    """A namespace, with nodes that only its pods select."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def add_node(self, name, labelled=True, **fields):
        labels = {"pool": self.name} if labelled else {}
        return self.client.create(builders.node(f"{self.name}-{name}", uid="", labels=labels, **fields))

    def add_pods(self, *names, **fields):
        pods = [builders.pod(name, node_selector={"pool": self.name}, **fields) for name in names]
        for pod in pods:
            pod.metadata.namespace, pod.metadata.uid = self.name, ""
        assert [result.error for result in self.client.create_many(pods)] == [None] * len(pods)

    def pod(self, name):
        return self.client.get("pod", name, self.name)

    def messages(self):
        """What each pod that is marked Unschedulable says."""
        pods = self.client.list("pods", self.name)
        shown = {pod.metadata.name: objects.condition(pod, "PodScheduled") for pod in pods}
        return {name: each.message for name, each in shown.items() if each and each.reason == "Unschedulable"}

    def load(self):
        """How many pods each node has."""
        return Counter(filter(None, (pod.spec.node_name for pod in self.client.list("pods", self.name))))

    def shown(self, name):
        """The reason and message of a pod's PodScheduled condition, or "" if it has none."""
        found = objects.condition(self.pod(name), "PodScheduled")
        return f"{found.reason}: {found.message}" if found else ""

    def node_of(self, name):
        return self.pod(name).spec.node_name.removeprefix(f"{self.name}-")

    def events(self, reason):
        return [event for event in self.client.list("events", self.name) if event.reason == reason]


@contextlib.asynccontextmanager
async def serving(plane, *profiles):
    """Run a replica in this process."""
    replica = asyncio.create_task(serve(plane.connection, "in-process", profiles))
    try:
        yield
    finally:
        replica.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await replica
