"""A user's command in a container, over the streams at the URL that the runtime's Exec call gives."""

import asyncio
import contextlib
import json

from berth import api
from berth.errors import Unavailable
from berth_agent.runtime import CannotStart, Inputs, Outputs
from berth_agent.runtimes.cri import spdy
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

_PROTOCOL = "v4.channel.k8s.io"
_CONNECT_SECONDS = 10


async def exec(cri: CriClient, request: pb.ExecRequest, inputs: Inputs | None) -> Outputs:
    try:
        url = (await cri.call(request, pb.ExecResponse)).url
    except (Unavailable, CriError) as error:
        raise CannotStart(str(error)) from error
    # The server starts the command once exactly these streams are open.
    streams = ["error", "stdout", "resize" if request.tty else "stderr", *["stdin"] * request.stdin]
    outcome = b""
    try:
        async with contextlib.AsyncExitStack() as stack:
            async with asyncio.timeout(_CONNECT_SECONDS):
                session = await stack.enter_async_context(spdy.connect(url, _PROTOCOL, streams))
            if inputs is not None:
                # Not in a task group, which must not span a yield.
                stack.callback(asyncio.create_task(_feed(session, inputs, request.tty)).cancel)
            async for stream, data in session.receive():
                if stream == "error":
                    outcome += data
                elif data and stream in ("stdout", "stderr"):
                    yield api.ExecOutput(stdout=data) if stream == "stdout" else api.ExecOutput(stderr=data)
    except (OSError, EOFError) as error:
        if not outcome:
            raise CannotStart(f"cannot reach the runtime's streaming server: {error!r}") from error
    yield api.ExecOutput(exit_code=exit_code(outcome))


async def _feed(session: spdy.Session, inputs: Inputs, tty: bool) -> None:
    # A command may end without reading its input.
    with contextlib.suppress(OSError):
        async for item in inputs:
            if isinstance(item, bytes):
                await session.send("stdin", item)
            elif tty:
                await session.send(
                    "resize", json.dumps({"Width": item.columns, "Height": item.rows}).encode()
                )
        # A terminal's input has ended with a Ctrl-D, and closing it would cut off the output too.
        if not tty:
            await session.end_input()


def exit_code(outcome: bytes) -> int:
    """From the Status that ends a command. Raises CannotStart if it tells of none."""
    try:
        status = json.loads(outcome)
    except ValueError:
        raise CannotStart("the runtime hung up before the command had ended") from None
    if status.get("status") == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise CannotStart(status.get("message", "the command failed"))
