"""Exec in a process container, for probes, hooks and users. Each command has a shim of its own."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import subprocess
import termios
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from berth import api
from berth_agent.runtime import CannotStart, Inputs, Outputs, TerminalSize
from berth_agent.runtimes.process.run import SHIM, ProcessRun, shim_environment

_CHUNK_BYTES = 32 << 10
_KILLED = 137


class Answer(NamedTuple):
    # None if the command was cut short.
    code: int | None
    output: str
    # Why it never ran, if so.
    error: str


async def run_shim(request: Mapping[str, Any], run: ProcessRun | None = None) -> Answer:
    """The command, and all that it started, is gone when this returns or is cancelled."""
    child = await asyncio.create_subprocess_exec(
        *SHIM,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=shim_environment(),
        pass_fds=[*request.get("namespaces", ()), *request.get("streams", ())],
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    until, shims = (run.ended, run.exec_shims) if run else (asyncio.Event(), set())
    shims.add(child.pid)
    stdin, cut = child.stdin, asyncio.create_task(until.wait())
    # The shim kills the command when its input closes.
    cut.add_done_callback(lambda _: stdin.close())
    try:
        stdin.write(f"{json.dumps(request)}\n".encode())
        reply = await child.stdout.read()
    finally:
        shims.discard(child.pid)
        cut.cancel()
        await child.wait()
    if not reply:
        raise ChildProcessError("the command's shim died")
    return Answer(*json.loads(reply))


async def _exec_in(run: ProcessRun, argv: Sequence[str], **options: Any) -> Answer:
    """Run a command as the container's user, in its namespaces. It ends with it. Raises CannotStart."""
    if not argv:
        raise CannotStart("there is no command to run")
    await run.begun.wait()
    try:
        with run.namespaces() as namespaces:
            changes = {"argv": [*argv], "shown": argv[0], "view": None, "namespaces": namespaces}
            answer = await run_shim({**run.command(), **changes, **options}, run)
    except OSError as error:
        raise CannotStart(f"cannot start a process: {error}") from error
    return answer._replace(code=_KILLED) if answer.code is None and run.exit else answer


async def run_sync(run: ProcessRun, argv: Sequence[str], timeout: float) -> tuple[int, str]:
    code, output, error = await _exec_in(run, argv, timeout=timeout)
    if code is None:
        raise TimeoutError
    return code, error or output


async def exec(run: ProcessRun, argv: Sequence[str], inputs: Inputs | None, tty: bool) -> Outputs:
    held: set[int] = set()

    def hold(pair: tuple[int, int]) -> tuple[int, int]:
        held.update(pair)
        return pair

    def close(*descriptors: int) -> None:
        for descriptor in held & set(descriptors):
            held.remove(descriptor)
            os.close(descriptor)

    async def command() -> Answer:
        try:
            return await _exec_in(run, argv, streams=theirs, tty=tty)
        finally:
            # So that the output ends.
            close(*theirs)

    async def read(source: int) -> tuple[int, bytes]:
        return source, await _read(source)

    tasks: set[asyncio.Task[Any]] = set()
    try:
        if tty:
            sink, terminal = hold(os.openpty())
            theirs, sources = [terminal] * 3, [sink]
        else:
            (stdin, sink), (out, stdout), (err, stderr) = (hold(os.pipe()) for _ in range(3))
            theirs, sources = [stdin, stdout, stderr], [out, err]
        for descriptor in (sink, *sources):
            os.set_blocking(descriptor, False)
        answer = asyncio.create_task(command())
        reads = {asyncio.create_task(read(source)) for source in sources}
        tasks |= {answer, asyncio.create_task(_feed(inputs, sink, tty, close)), *reads}
        while reads:
            done, reads = await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED)
            tasks -= done
            for source, data in (task.result() for task in done):
                if data:
                    yield api.ExecOutput(stdout=data) if source == sources[0] else api.ExecOutput(stderr=data)
                    reads.add(again := asyncio.create_task(read(source)))
                    tasks.add(again)
        code, _, error = await answer
        if error:
            raise CannotStart(error)
        yield api.ExecOutput(exit_code=_KILLED if code is None else code)
    finally:
        for task in tasks:
            task.cancel()
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
        finally:
            close(*held)


async def _feed(inputs: Inputs | None, sink: int, tty: bool, close: Callable[[int], None]) -> None:
    try:
        while inputs and (item := await anext(inputs, None)) is not None:
            if not isinstance(item, TerminalSize):
                await _write(sink, item)
            elif tty:
                termios.tcsetwinsize(sink, (item.rows, item.columns))
    finally:
        if not tty:
            close(sink)


async def _read(source: int) -> bytes:
    while True:
        try:
            return os.read(source, _CHUNK_BYTES)
        except BlockingIOError:
            loop = asyncio.get_running_loop()
            await _readiness(source, loop.add_reader, loop.remove_reader)
        except OSError:
            # How a terminal says that its other end is closed.
            return b""


async def _write(sink: int, data: bytes) -> None:
    """What the command won't take is dropped."""
    with contextlib.suppress(OSError):
        while data:
            try:
                data = data[os.write(sink, data) :]
            except BlockingIOError:
                loop = asyncio.get_running_loop()
                await _readiness(sink, loop.add_writer, loop.remove_writer)


async def _readiness(descriptor: int, add: Callable[..., None], remove: Callable[[int], bool]) -> None:
    ready = asyncio.Event()
    add(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        remove(descriptor)
