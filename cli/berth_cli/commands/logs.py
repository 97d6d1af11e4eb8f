"""`berth logs`."""

from __future__ import annotations

import asyncio
import sys
import time
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import berth
from berth import api
from berth.errors import BerthError, Invalid
from berth_cli import terminal
from berth_cli.parsing import options, times
from berth_cli.resources import pods, session, targets, watching

_SELECTOR_TAIL = 10
# With several containers, an unfinished line is buffered up to this many bytes.
_LONGEST_LINE = 1 << 20


class Source(NamedTuple):
    pod: api.Pod
    container: str


def logs(
    resource: options.Pod = "",
    named_container: Annotated[str, Argument(metavar="[CONTAINER]", help="The same as -c.")] = "",
    namespace: options.Namespace = "",
    selector: options.Selector = "",
    container: Annotated[str, Option("-c", "--container", metavar="NAME", help="Which container.")] = "",
    follow: Annotated[bool, Option("-f", "--follow", help="Go on until the container ends.")] = False,
    previous: Annotated[bool, Option("-p", "--previous", help="Of the run before a restart.")] = False,
    all_containers: Annotated[bool, Option("--all-containers", help="Of every container.")] = False,
    tail: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Only the last lines; -1 for all. With -l the default is 10.",
            min=-1,
            max=options.LARGEST_INT32,
        ),
    ] = None,
    prefix: Annotated[bool, Option("--prefix", help="Start each line with its pod and container.")] = False,
    since: Annotated[str, Option(metavar="DURATION", help="Only what is newer, such as 5m or 3h.")] = "",
    since_time: Annotated[str, Option(metavar="TIME", help="Only what is later, as in RFC 3339.")] = "",
    timestamps: Annotated[bool, Option("--timestamps", help="Start each line with its time.")] = False,
) -> None:
    """Print a container's output."""
    if not (resource or selector):
        raise Invalid("expected POD, TYPE/NAME or -l SELECTOR")
    if container and named_container:
        raise Invalid("only one of -c or an inline CONTAINER is allowed")
    if all_containers and (container or named_container):
        raise Invalid("--all-containers cannot be used together with a container's name")
    if since and since_time:
        raise Invalid("only one of --since and --since-time is allowed")
    after = (
        times.moment("--since" if since else "--since-time", since or since_time, time.time())
        if since or since_time
        else 0
    )
    asked = targets.parse(pods.named(resource), namespace, labels=selector)
    if tail is None and selector:
        tail = _SELECTOR_TAIL
    with session.start() as cluster:
        found = [pods.pod_of(obj, cluster.client) for obj in cluster.fetch(asked.wanted[0])]
        if not found:
            terminal.note(asked.none_found)
        if waiting := [pod.metadata.name for pod in found if not pod.spec.node_name]:
            others = f" (nor have {len(waiting) - 1:,} more)" if waiting[1:] else ""
            terminal.note(f"pod/{waiting[0]} has no node yet{others}: `berth why {waiting[0]}` says why")
        sources = [
            Source(pod, name)
            for pod in found
            for name in (
                [each.name for each in (*pod.spec.init_containers, *pod.spec.containers)]
                if all_containers
                else [container or named_container or pods.default_container(pod)]
            )
        ]
        wanted = {
            "tail": None if tail == -1 else tail,
            "previous": previous,
            "since": after,
            "timestamps": timestamps,
        }
        watching.run(_print(sources, follow, wanted, prefix, cluster.failures))


async def _print(
    sources: list[Source], follow: bool, wanted: dict[str, Any], prefix: bool, failures: session.Failures
) -> None:
    async def copy(pod: api.Pod, container: str) -> None:
        name = pod.metadata.name
        lines = Lines(f"[pod/{name}/{container}] ".encode() if prefix else b"")
        as_is = len(sources) == 1 and not prefix
        try:
            async for chunk in client.logs(
                name, pod.metadata.namespace, container=container, follow=follow, **wanted
            ):
                _write(chunk if as_is else lines.feed(chunk))
        except BerthError as error:
            failures.add([error])
        _write(lines.finish())

    async with berth.AsyncClient(retry_for=session.RETRY_SECONDS) as client, asyncio.TaskGroup() as tasks:
        for source in sources:
            if follow:
                tasks.create_task(copy(*source))
            else:
                await copy(*source)


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class Lines:
    """Cuts chunks into whole, prefixed lines, so that several containers' output doesn't mix mid-line."""

    def __init__(self, prefix: bytes) -> None:
        self._prefix = prefix
        self._partial = b""

    def feed(self, chunk: bytes) -> bytes:
        *whole, self._partial = (self._partial + chunk).split(b"\n")
        done = b"".join(self._prefix + line + b"\n" for line in whole)
        return done + self.finish() if len(self._partial) > _LONGEST_LINE else done

    def finish(self) -> bytes:
        partial, self._partial = self._partial, b""
        return partial and self._prefix + partial + b"\n"
