"""`berth logs`."""

from __future__ import annotations

import asyncio
import sys
from typing import Annotated, NamedTuple

from typer import Argument, Option

import berth
from berth import api, objects, selectors
from berth.errors import BerthError, Invalid, NotFound
from berth.kinds import Object
from berth_cli import following, options, session, targets, terminal

_WORKLOADS = (api.Deployment, api.ReplicaSet, api.StatefulSet, api.DaemonSet, api.Job)
_SELECTOR_TAIL = 10
# Output with no line end is held back only this long while several containers share the terminal.
_LONGEST_LINE = 1 << 20


class Source(NamedTuple):
    pod: api.Pod
    container: str


def logs(
    resource: Annotated[str, Argument(metavar="POD | TYPE/NAME", help="A pod, or a workload.")] = "",
    named_container: Annotated[str, Argument(metavar="CONTAINER", help="The same as -c.")] = "",
    namespace: options.Namespace = "",
    selector: options.Selector = "",
    container: Annotated[str, Option("-c", "--container", metavar="NAME", help="Which container.")] = "",
    follow: Annotated[bool, Option("-f", "--follow", help="Go on until the container ends.")] = False,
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
) -> None:
    """Print a container's output."""
    if not (resource or selector):
        raise Invalid("expected POD, TYPE/NAME or -l SELECTOR")
    if container and named_container:
        raise Invalid("only one of -c or an inline CONTAINER is allowed")
    words = [resource] if "/" in resource else ["pods", resource] if resource else ["pods"]
    asked = targets.parse(words, namespace, labels=selector)
    if tail is None and selector:
        tail = _SELECTOR_TAIL
    with session.start() as cluster:
        pods = [_pod_of(obj, cluster.client) for obj in cluster.fetch(asked.wanted[0])]
        if not pods:
            terminal.note(asked.none_found)
        sources = [Source(pod, container or named_container or _default_container(pod)) for pod in pods]
        following.run(_print(sources, follow, None if tail == -1 else tail, prefix, cluster.failures))


def _pod_of(obj: Object, client: berth.Client) -> api.Pod:
    """The pod itself, or of a workload's pods the one most likely to have something to show."""
    if isinstance(obj, api.Pod):
        return obj
    if not isinstance(obj, _WORKLOADS):
        raise Invalid(f"{targets.Target.of(obj)} has no logs: name a pod, or a workload that has pods")
    selector = selectors.show(selectors.from_message(obj.spec.selector))
    pods: list[api.Pod] = (
        client.list("pods", obj.metadata.namespace, label_selector=selector) if selector else []
    )
    if not pods:
        raise NotFound(f"{targets.Target.of(obj)} has no pods")
    pod = min(
        pods,
        key=lambda pod: (
            objects.is_deleting(pod),
            pod.status.phase != "Running",
            pod.status.phase == "Pending",
            pod.metadata.creation_timestamp.seconds,
        ),
    )
    if len(pods) > 1:
        terminal.note(f"Found {len(pods)} pods, using pod/{pod.metadata.name}")
    return pod


def _default_container(pod: api.Pod) -> str:
    names = [each.name for each in (*pod.spec.containers, *pod.spec.init_containers)]
    preferred = pod.metadata.annotations.get("kubectl.kubernetes.io/default-container", "")
    if preferred in names:
        return preferred
    if len(names) > 1:
        terminal.note(f'Defaulted container "{names[0]}" out of: {", ".join(names)}')
    return names[0]


async def _print(
    sources: list[Source], follow: bool, tail: int | None, prefix: bool, failures: session.Failures
) -> None:
    async def copy(pod: api.Pod, container: str) -> None:
        name = pod.metadata.name
        lines = Lines(f"[pod/{name}/{container}] ".encode() if prefix else b"")
        as_is = len(sources) == 1 and not prefix
        try:
            async for chunk in client.logs(
                name, pod.metadata.namespace, container=container, follow=follow, tail=tail
            ):
                _write(chunk if as_is else lines.feed(chunk))
        except BerthError as error:
            failures.add([error])
        _write(lines.finish())

    async with berth.AsyncClient() as client, asyncio.TaskGroup() as tasks:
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
