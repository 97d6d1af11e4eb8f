"""Puts a conformance case's cluster on the real kube-apiserver, and takes it down again."""

import asyncio
import contextlib
import json
import uuid

from benchmarks import workloads
from benchmarks.peer import Kubernetes, collection
from tests.support import eventually_async

_MERGE = {"Content-Type": "application/merge-patch+json"}


class Refused(Exception):
    """The API server did not take an object of the case."""


class Stage(Kubernetes):
    more_server_flags = (
        # A scheduler that starts lists from this cache, which may still hold the case before.
        "--watch-cache=false",
        # No controller would take its finalizers off.
        "--disable-admission-plugins=StorageObjectInUseProtection",
    )

    @contextlib.asynccontextmanager
    async def holding(self, manifests):
        """Within the block these objects exist, with their statuses."""
        namespaces = [each for each in manifests if each["kind"] == "Namespace"]
        classes = [each for each in manifests if each["kind"] == "PriorityClass"]
        rest = [each for each in manifests if each["kind"] not in ("Namespace", "PriorityClass")]
        try:
            await _for_all(self._set_namespace, namespaces)
            await _for_all(self._add, classes)
            if classes:
                await self._await_priority_admission()
            await _for_all(self._add, rest)
            yield
        finally:
            await _for_all(self._remove, [*rest, *classes])
            if classes:
                await self._await_priority_admission()
            # Only a controller can finish deleting a namespace. An empty one affects no answer.
            bare = [each | {"metadata": {"name": each["metadata"]["name"]}} for each in namespaces]
            await _for_all(self._set_namespace, bare)

    async def _add(self, manifest):
        await self._call("POST", collection(manifest), manifest)
        # Only a node keeps the status that it is created with.
        if "status" in manifest and manifest["kind"] != "Node":
            await self._call(
                "PATCH", f"{_path(manifest)}/status", {"status": manifest["status"]}, headers=_MERGE
            )

    async def _remove(self, manifest):
        await self._call("DELETE", _path(manifest), {"gracePeriodSeconds": 0}, allowed=404)

    async def _set_namespace(self, manifest):
        if not await self._call("PUT", _path(manifest), manifest, allowed=404):
            await self._add(manifest)

    async def _await_priority_admission(self):
        """Admission reads the classes from a watch. Once it knows a new one, it has seen all before."""
        name = f"marker-{uuid.uuid4()}"
        marker = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
        pod = workloads.pod(name, priorityClassName=name)
        await self._add(marker)
        await eventually_async(lambda: self._call("POST", f"{collection(pod)}?dryRun=All", pod, allowed=403))
        await self._remove(marker)

    async def _call(self, method, path, body, allowed=None, headers=None):
        """Whether it succeeded. Any failure but the `allowed` status raises."""
        async with self.http.request(method, path, json=body, headers=headers) as response:
            text = await response.read()
            if not response.ok and response.status != allowed:
                raise Refused(f"{method} {path}: {json.loads(text)['message']}")
            return response.ok


def _path(manifest):
    return f"{collection(manifest)}/{manifest['metadata']['name']}"


async def _for_all(action, manifests):
    """All calls end before a failure is raised, or one could create its object after the clean-up."""
    for outcome in await asyncio.gather(*map(action, manifests), return_exceptions=True):
        if outcome:
            raise outcome
