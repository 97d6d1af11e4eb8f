"""A greedy client: FILE NAMESPACE CALLERS [METHOD]. It never pauses, and prints its outcomes so far."""

import asyncio
import collections
import contextlib
import itertools
import json
import ssl
import sys
from pathlib import Path

from berth import AsyncClient, BerthError, Connection, api
from berth.client.operations import Call
from berth.machinery import kinds


def calls(namespace):
    dry = api.WriteOptions(dry_run=True)
    pod = api.Pod(metadata={"generate_name": "p-", "namespace": namespace})
    pod.spec.containers.add(name="c", image="i")
    large = api.ConfigMap(metadata={"name": "large", "namespace": namespace}, data={"k": "x" * 900_000})
    everything = api.Selection(kind="configmaps", namespace=namespace, label_selector="!none")
    return [
        Call("Create", api.WriteRequest(options=dry, objects=[kinds.pack(pod)] * 500)),
        Call("List", api.ListRequest(selection=everything)),
        Call("Create", api.WriteRequest(options=dry, objects=[kinds.pack(large)] * 2)),
        Call("Get", api.GetRequest(kind="configmap", namespace=namespace, name="none")),
    ]


async def main(file, namespace, callers, only=""):
    chosen = [call for call in calls(namespace) if only in call.method]
    outcomes = collections.Counter()

    async def call_for_ever(call):
        while True:
            try:
                await client._call(call)
                outcomes["done"] += 1
            except BerthError as error:
                outcomes[type(error).__name__] += 1

    async def connect_for_ever():
        while True:
            with contextlib.suppress(OSError):
                _, writer = await asyncio.open_connection(*connection.gateways[0].split(":"), ssl=context)
                writer.transport.abort()
                outcomes["handshakes"] += 1

    connection = Connection.load(Path(file))
    context = ssl.create_default_context(cafile=connection.ca)
    context.load_cert_chain(connection.certificate, connection.key)
    async with AsyncClient(connection) as client, asyncio.TaskGroup() as tasks:
        for _ in range(int(callers) // 4):
            tasks.create_task(connect_for_ever())
        for call in itertools.islice(itertools.cycle(chosen), int(callers)):
            tasks.create_task(call_for_ever(call))
        while True:
            await asyncio.sleep(1)
            print(json.dumps(outcomes), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
