"""`berth exec`."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Argument, Option

from berth import api
from berth.errors import Invalid
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.resources import pods, session, targets

_STDIN = 0
_READ_BYTES = 64 << 10


def exec_(
    resource: options.Pod = "",
    command: Annotated[
        list[str] | None, Argument(metavar="-- COMMAND...", help="A program and its arguments.")
    ] = None,
    namespace: options.Namespace = "",
    container: Annotated[str, Option("-c", "--container", metavar="NAME", help="Which container.")] = "",
    stdin: Annotated[bool, Option("-i", "--stdin", help="Pass input on to the command.")] = False,
    terminal_wanted: Annotated[bool, Option("-t", "--tty", help="With -i: give it a terminal.")] = False,
) -> None:
    """Run a command in a container."""
    if not (resource and command):
        raise Invalid("expected POD -- COMMAND, as in `berth exec web -- ls -l`")
    asked = targets.parse(pods.named(resource), namespace)
    # If stdin was closed at the start, descriptor 0 may now be some other file.
    stdin = stdin and sys.stdin is not None
    interactive = stdin and terminal_wanted and os.isatty(_STDIN)
    if stdin and terminal_wanted and not interactive:
        terminal.note("Unable to use a TTY: input is not a terminal")
    with session.start() as cluster, contextlib.ExitStack() as cleanup:
        pod = pods.pod_of(cluster.fetch(asked.wanted[0])[0], cluster.client)
        container = container or pods.default_container(pod)
        resized = cleanup.enter_context(_raw_terminal()) if interactive else None
        outputs = cluster.client.exec(
            pod.metadata.name,
            command,
            pod.metadata.namespace,
            container=container,
            input=_inputs(resized) if stdin else None,
            tty=interactive,
        )
        for output in cleanup.enter_context(contextlib.closing(outputs)):
            stream = sys.stderr if output.stderr else sys.stdout
            stream.buffer.write(output.stderr or output.stdout)
            stream.buffer.flush()
    if code := output.exit_code:
        terminal.note(f"command terminated with exit code {code}")
        raise typer.Exit(code if 0 < code < 256 else 1)


@contextlib.contextmanager
def _raw_terminal() -> Iterator[int]:
    """Put the terminal in raw mode, so that even Ctrl-C goes to the container.

    Yields the read end of a pipe that gets a byte each time the window is resized.
    """
    saved = termios.tcgetattr(_STDIN)
    # The pipe is never closed, because the thread that reads input outlives this block.
    resized, notify = os.pipe()
    os.set_blocking(notify, False)

    def on_resize(*_: object) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(notify, b".")

    signal.signal(signal.SIGWINCH, on_resize)
    # Turn SIGTERM into an exception, so that `finally` restores the terminal.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    tty.setraw(_STDIN, termios.TCSADRAIN)
    try:
        yield resized
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(_STDIN, termios.TCSADRAIN, saved)


def _inputs(resized: int | None) -> Iterator[bytes | api.TerminalSize]:
    """What is typed or piped in and, given a terminal, its size at first and after each change."""
    # When a terminal hangs up, its input has simply ended.
    with contextlib.suppress(OSError):
        if resized is not None:
            yield _size()
        while True:
            if resized is not None and resized in select.select([_STDIN, resized], [], [])[0]:
                os.read(resized, _READ_BYTES)
                yield _size()
            elif data := os.read(_STDIN, _READ_BYTES):
                yield data
            else:
                return


def _size() -> api.TerminalSize:
    size = os.get_terminal_size(_STDIN)
    return api.TerminalSize(rows=size.lines, columns=size.columns)
