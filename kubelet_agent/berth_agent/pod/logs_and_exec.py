"""What users ask of one container through the tunnel: its logs, to run a command in it, or a port."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from berth import api
from berth.errors import Invalid
from berth_agent.pod import status
from berth_agent.runtime import CannotStart, Inputs, Outputs, Run, Runtime, TerminalSize


def logs(pod: api.Pod, runtime: Runtime | None, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
    """A container's output, or an error that says why there is none."""
    name = request.container
    run, runtime = _latest_run(pod, runtime, name)
    if request.previous:
        request.follow = False
        # `previous` means lastState. While a container waits to restart, that is its latest run.
        if run.exit and status.entry_of(pod.status, name).last_state.terminated.container_id == run.id:
            request.previous = False
        elif not run.previous:
            raise Invalid(f'previous terminated container "{name}" in pod "{request.pod}" not found')
    return runtime.logs(pod, request)


async def exec_(
    pod: api.Pod, runtime: Runtime | None, request: api.ExecRequest, inputs: AsyncIterator[api.ExecInput]
) -> Outputs:
    run, runtime = _latest_run(pod, runtime, request.container)
    about = f'container "{request.container}" in pod "{request.pod}"'
    if not (run.running or runtime.simulated or request.port):
        raise Invalid(f"{about} is not running")
    keys = _inputs(inputs, request.tty) if request.stdin else None
    try:
        async with contextlib.aclosing(runtime.exec(pod, request, keys)) as outputs:
            async for output in outputs:
                yield output
    except CannotStart as error:
        what = f"attach to {about}" if request.attach else f"run a command in {about}"
        if request.port:
            what = f'forward port {request.port} of pod "{request.pod}"'
        raise Invalid(f"cannot {what}: {error}") from error


async def _inputs(inputs: AsyncIterator[api.ExecInput], tty: bool) -> Inputs:
    line_is_open = False
    async for each in inputs:
        if each.HasField("size"):
            # The kernel keeps each in 16 bits.
            yield TerminalSize(min(each.size.rows, 0xFFFF), min(each.size.columns, 0xFFFF))
        elif each.stdin:
            yield each.stdin
            line_is_open = not each.stdin.endswith((b"\n", b"\r"))
    if tty:
        # A terminal can't be half closed, so this types Ctrl-D. In mid-line, the first only sends the line.
        yield b"\x04" * (1 + line_is_open)


def _latest_run(pod: api.Pod, runtime: Runtime | None, name: str) -> tuple[Run, Runtime]:
    if runtime and (run := runtime.runs(pod).get(name)):
        return run, runtime
    why = pod.status.reason or status.entry_of(pod.status, name).state.waiting.reason or "Pending"
    raise Invalid(f'container "{name}" in pod "{pod.metadata.name}" has not started: {why}')
