"""A stand-in for the peer's kubelets: one status write for each pod, as soon as it is bound."""

import asyncio
import json

from benchmarks.workloads import ENDS_AT_ONCE

_CALLERS = 64
_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}
_RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_SUCCEEDED = {"phase": "Succeeded"}


async def start_pods(peer):
    """Until cancelled. It has the callers to keep up with several times what the peer can bind."""
    bound = asyncio.Queue()

    async def caller():
        while True:
            meta = json.loads(await bound.get())["object"]["metadata"]
            ends = ENDS_AT_ONCE.items() <= meta.get("annotations", {}).items()
            path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/status"
            body = json.dumps({"status": _SUCCEEDED if ends else _RUNNING})
            async with peer.http.patch(path, data=body, headers=_MERGE) as response:
                assert response.ok, await response.text()
                await response.read()

    async with peer.additions("spec.nodeName!=") as added, asyncio.TaskGroup() as tasks:
        for _ in range(_CALLERS):
            tasks.create_task(caller())
        async for lines in added:
            for line in lines:
                bound.put_nowait(line)
