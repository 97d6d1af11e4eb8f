"""`berth port-forward`."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

from typer import Argument, Option

import berth
from berth import api
from berth.conventions.services import Address
from berth.errors import BerthError, Invalid, Unavailable
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.resources import pods, session, targets, watching

_CHUNK_BYTES = 64 << 10


def port_forward(
    resource: Annotated[str, Argument(metavar="POD|TYPE/NAME", help="A pod, a workload or a Service.")],
    ports: Annotated[
        list[str],
        Argument(
            metavar="[LOCAL:]PORT...", help="A number or a name. With `:PORT`, a free local port is taken."
        ),
    ],
    namespace: options.Namespace = "",
    address: Annotated[str, Option(metavar="IP", help="Where to listen.")] = "127.0.0.1",
) -> None:
    """Reach a pod's TCP ports from this machine, until you press Ctrl-C."""
    asked = targets.parse(pods.named(resource), namespace)
    with session.start() as cluster:
        [obj] = cluster.fetch(asked.wanted[0])
        pod = pods.pod_of(obj, cluster.client)
        if pod.status.phase != "Running":
            raise Invalid(f"{targets.Target.of(pod)} is not running: it is {pod.status.phase}")
        pairs = [resolve(text, obj, pod) for text in ports]
        action = api.Action(
            verb="create",
            resource="pods/portforward",
            namespace=pod.metadata.namespace,
            name=pod.metadata.name,
        )
        if not cluster.client.review(action).allowed:
            raise berth.Forbidden(f"you may not create pods/portforward for {targets.Target.of(pod)}")
    watching.run(_serve(pod, address, pairs))


def resolve(text: str, obj: Object, pod: api.Pod) -> tuple[int, int]:
    """The local port (0 for any free one) and the pod's port. A Service port maps to its targetPort."""
    found = re.fullmatch(r"(?:([0-9]{0,5}):)?([a-z0-9-]{1,15})", text)
    if not found or any(part and part.isdigit() and int(part) > 65535 for part in found.groups()):
        raise Invalid(f'"{text[:40]}" is not a port: write 8080, 8888:8080, :8080 or a port\'s name')
    local, wanted = found.groups()
    shown = 0
    if isinstance(obj, api.Service):
        ports = (
            each
            for each in obj.spec.ports
            if wanted in (each.name, str(each.port)) and each.protocol == "TCP"
        )
        if (port := next(ports, None)) is None:
            raise Invalid(f'{targets.Target.of(obj)} has no TCP port "{wanted}"')
        shown, wanted = port.port, port.target_port.str_val or str(port.target_port.int_val)
    named = {each.name: each.container_port for container in pod.spec.containers for each in container.ports}
    if not (remote := int(wanted) if wanted.isdigit() else named.get(wanted)):
        raise Invalid(f'{targets.Target.of(pod)} has no port "{wanted}"')
    return (shown or remote) if local is None else int(local or 0), remote


async def _serve(pod: api.Pod, address: str, pairs: list[tuple[int, int]]) -> None:
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(berth.AsyncClient())
        ended: asyncio.Future[None] = asyncio.Future()
        for local, remote in pairs:
            try:
                server = await asyncio.start_server(
                    partial(_carry, client, pod, remote, ended), address, local
                )
            except OSError as error:
                raise Invalid(f"cannot listen at {Address(address, local)}: {error.strerror}") from error
            stack.callback(server.close)
            terminal.echo([f"Forwarding from {Address(*server.sockets[0].getsockname()[:2])} -> {remote}"])
        await ended


async def _carry(
    client: berth.AsyncClient,
    pod: api.Pod,
    port: int,
    ended: asyncio.Future[None],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    async def received() -> AsyncIterator[bytes]:
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(_CHUNK_BYTES):
                yield data

    answers = client.port_forward(pod.metadata.name, port, pod.metadata.namespace, input=received())
    try:
        async with contextlib.aclosing(answers):
            async for data in answers:
                writer.write(data)
                await writer.drain()
    except (Invalid, Unavailable) as error:
        terminal.note(f"error: {error}")
    except BerthError as error:
        # The pod is gone or access was revoked, so end the whole command.
        if not ended.done():
            ended.set_exception(error)
    except (ConnectionError, asyncio.CancelledError):
        pass
    finally:
        writer.close()
