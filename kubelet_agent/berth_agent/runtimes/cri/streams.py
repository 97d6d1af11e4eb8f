"""A user's command, terminal or connection in a container, over the runtime's streams."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence

from google.protobuf.message import Message

from berth import api
from berth.errors import Unavailable
from berth_agent.runtime import CannotStart, Inputs, Outputs
from berth_agent.runtimes.cri import spdy
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

_CHANNELS, _PORTS = "v4.channel.k8s.io", "portforward.k8s.io"
_CONNECT_SECONDS = 10


@contextlib.asynccontextmanager
async def _session(
    cri: CriClient,
    request: Message,
    protocol: str,
    streams: Sequence[str],
    headers: Mapping[str, str],
    inputs: Inputs | None,
) -> AsyncIterator[spdy.Session]:
    """Any input goes to the last of the streams."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            url = (await cri.call(request, pb.ExecResponse)).url
            async with asyncio.timeout(_CONNECT_SECONDS):
                session = await stack.enter_async_context(spdy.connect(url, protocol, streams, headers))
        except (Unavailable, CriError) as error:
            raise CannotStart(str(error)) from error
        except (OSError, EOFError) as error:
            raise CannotStart(f"cannot reach the runtime's streaming server: {error!r}") from error
        if inputs is not None:
            # Not in a task group, which must not span a yield.
            stack.callback(
                asyncio.create_task(_feed(session, inputs, streams[-1], "resize" in streams)).cancel
            )
        with contextlib.suppress(OSError):
            yield session


async def exec(cri: CriClient, request: pb.ExecRequest | pb.AttachRequest, inputs: Inputs | None) -> Outputs:
    # The server starts the command once exactly these streams are open.
    streams = ["error", "stdout", "resize" if request.tty else "stderr", *["stdin"] * request.stdin]
    outcome = b""
    async with _session(cri, request, _CHANNELS, streams, {}, inputs) as session:
        async for stream, (_, data, _) in session.receive():
            if stream == "error":
                outcome += data
            elif data and stream in ("stdout", "stderr"):
                yield api.ExecOutput(stdout=data) if stream == "stdout" else api.ExecOutput(stderr=data)
    yield api.ExecOutput(exit_code=exit_code(outcome))


async def forward(cri: CriClient, sandbox: str, port: int, inputs: Inputs | None) -> Outputs:
    """The runtime connects from inside the pod, and so reaches what listens only on its loopback."""
    request, headers = pb.PortForwardRequest(pod_sandbox_id=sandbox), {"port": str(port), "requestid": "0"}
    unfinished = {"error", "data"}
    async with _session(cri, request, _PORTS, ["error", "data"], headers, inputs) as session:
        async for stream, (_, data, is_last) in session.receive():
            if data and stream == "error":
                raise CannotStart(data.decode(errors="replace"))
            if data:
                yield api.ExecOutput(stdout=data)
            if is_last and not (unfinished := unfinished - {stream}):
                break
    yield api.ExecOutput(exit_code=0)


async def _feed(session: spdy.Session, inputs: Inputs, stream: str, tty: bool) -> None:
    # A command may end without reading its input.
    with contextlib.suppress(OSError):
        async for item in inputs:
            if isinstance(item, bytes):
                await session.send(stream, item)
            elif tty:
                await session.send(
                    "resize", json.dumps({"Width": item.columns, "Height": item.rows}).encode()
                )
        # A terminal's input has ended with a Ctrl-D, and closing it would cut off the output too.
        if not tty:
            await session.end(stream)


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
