"""The blocking and the asyncio client. They have the same methods, defined in `operations`."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import math
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Sequence,
)
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc
import tenacity

from berth import api
from berth.client import cancellation, discovery, operations, retry
from berth.client.connection import Connection
from berth.client.following import RETRY_PAUSE, LogCursor
from berth.client.operations import Call, Operation
from berth.client.servers import Servers
from berth.client.watching import Change, Reflector
from berth.errors import BerthError, Expired, Overloaded, Unavailable

P = ParamSpec("P")
T = TypeVar("T")
_REOPEN_PAUSE = 0.05
_REVIEW = Call("Review", api.ReviewRequest())


class _Base:
    def __init__(
        self, connection: Connection | None = None, *, timeout: float = 30, retry_for: float | None = 10
    ) -> None:
        """Connect to the cluster in `BERTH_HOME`, or to the one given.

        One attempt at a call may take `timeout` seconds. While the cluster gives no answer, calls are
        repeated for `retry_for` seconds (None: for ever) and on every server, which never doubles a write.
        """
        self._timeout = timeout
        self._retry_for = retry_for
        self._servers = Servers(connection or Connection.load(), self._open)
        # A local cluster's servers never change while it runs.
        self._discover_at = 0 if self.connection.source and not self.connection.is_local else math.inf

    _open: Callable[..., Any]

    @property
    def connection(self) -> Connection:
        return self._servers.connection

    def _update_discovery(self, reply: object) -> bool:
        """Save the servers and CA named in a Review reply. Returns whether another Review is due."""
        if is_due := (now := time.monotonic()) >= self._discover_at:
            self._discover_at = now + discovery.EVERY_SECONDS
        if not isinstance(reply, api.ReviewResponse):
            return is_due
        with contextlib.suppress(BerthError, OSError):
            discovery.learn(self.connection, reply.cluster)
        return False

    def _retries(self, end: float | None = None) -> dict[str, Any]:
        """Arguments for tenacity, with no attempt after `end`."""
        limits = (self._retry_for, end and end - time.monotonic())
        seconds = min((limit for limit in limits if limit is not None), default=None)
        return retry.policy(seconds, attempts=len(self.connection.servers))

    def _call_retries(self, call: Call) -> dict[str, Any]:
        def count(state: tenacity.RetryCallState) -> None:
            # An overloaded server began nothing, and recording a retry would cost it a write.
            if not (state.outcome and isinstance(state.outcome.exception(), Overloaded)):
                call.count_attempt()

        return self._retries() | {"before_sleep": count}


def _reflector(kind: str, namespace: str | None, labels: str, fields: str, version: int | str) -> Reflector:
    selection = api.Selection(kind=kind, namespace=namespace, label_selector=labels, field_selector=fields)
    return Reflector([selection], operations.as_version(version))


def _blocking(operation: Callable[P, Operation[T]]) -> Callable[Concatenate[Client, P], T]:
    @functools.wraps(operation, assigned=("__name__", "__doc__"))
    def method(client: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = operation(*args, **kwargs)
        reply: Any = None
        try:
            while True:
                call = steps.send(reply)
                reply = tenacity.Retrying(**client._call_retries(call))(client._call, call)
                if client._update_discovery(reply):
                    with contextlib.suppress(BerthError):
                        client._update_discovery(client._call(_REVIEW))
        except StopIteration as done:
            result: T = done.value
            return result

    return method


class Client(_Base):
    """A blocking client. It may be shared between threads."""

    _open = staticmethod(grpc.secure_channel)

    get = _blocking(operations.get)
    list = _blocking(operations.list)
    _scan = _blocking(operations.scan)
    apply = _blocking(operations.apply)
    create = _blocking(operations.create)
    update = _blocking(operations.update)
    update_status = _blocking(operations.update_status)
    delete = _blocking(operations.delete)
    evict = _blocking(operations.evict)
    create_many = _blocking(operations.create_many)
    update_many = _blocking(operations.update_many)
    update_status_many = _blocking(operations.update_status_many)
    delete_many = _blocking(operations.delete_many)
    bind_many = _blocking(operations.bind_many)
    why = _blocking(operations.why)
    forecast = _blocking(operations.forecast)
    queue = _blocking(operations.queue)
    accounting = _blocking(operations.accounting)
    usage = _blocking(operations.usage)
    review = _blocking(operations.review)
    issue_credential = _blocking(operations.issue_credential)
    issue_token = _blocking(operations.issue_token)
    definitions = _blocking(operations.definitions)
    join = _blocking(operations.join)

    def watch(
        self,
        kind: str,
        namespace: str | None = None,
        *,
        label_selector: str = "",
        field_selector: str = "",
        version: int | str = 0,
        timeout: float | None = None,
    ) -> Generator[Change, None, None]:
        """Yield what exists as ADDED, then every change, until `timeout` seconds have passed.

        It reconnects by itself. Given a `version`, it yields only the changes after
        that, and raises Expired if they are no longer kept.
        """
        reflector = _reflector(kind, namespace, label_selector, field_selector, version)
        for changes in self._follow(reflector, timeout, relist=not reflector.version):
            yield from changes

    def logs(
        self,
        pod: str,
        namespace: str = "default",
        *,
        container: str = "",
        follow: bool = False,
        tail: int | None = None,
        previous: bool = False,
        since: float = 0,
        timestamps: bool = False,
    ) -> Generator[bytes, None, None]:
        """Yield a container's output in chunks; with `follow`, until the container ends.

        `since` is in seconds since 1970. If the API server or the agent restarts, `follow` carries on.
        """
        cursor = LogCursor(pod, namespace, container, follow, tail, previous, since, timestamps)
        # Opening the first stream is not retried, so use a retried call to find a server that answers.
        self.get("pod", pod, namespace)
        while True:
            try:
                yield from filter(None, map(cursor.take, self._stream("Logs", cursor.request)))
                return
            except Unavailable:
                if not cursor.may_resume(self._retry_for):
                    raise
            time.sleep(RETRY_PAUSE)

    def exec(
        self,
        pod: str,
        command: Sequence[str],
        namespace: str = "default",
        *,
        container: str = "",
        input: bytes | Iterable[bytes | api.TerminalSize] | None = None,
        tty: bool = False,
    ) -> Generator[api.ExecOutput, None, None]:
        """Run a command in a container. Yields its `stdout` and `stderr`, and last its `exit_code`.

        `input` is read in another thread. Closing the generator ends the command.
        """
        start = operations.exec_start(pod, command, namespace, container, input is not None, tty)

        def messages() -> Iterator[api.ExecInput]:
            yield start
            for item in [input] if isinstance(input, bytes) else input or ():
                yield from operations.exec_inputs(item)

        self.get("pod", pod, namespace)
        with contextlib.closing(self._stream("Exec", messages())) as outputs:
            yield from map(operations.exec_output, outputs)

    def close(self) -> None:
        for channel in self._servers.channels:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, call: Call) -> Any:
        with self._servers.stub(call.method) as stub:
            reply = stub(call.request, timeout=self._timeout)
            return [*reply] if call.streams else reply

    def _stream(self, method: str, request: Any, timeout: float | None = None) -> Generator[Any, None, None]:
        with self._servers.stub(method) as stub:
            stream = stub(request, timeout=timeout)
            try:
                yield from stream
            finally:
                stream.cancel()

    def _follow(
        self, reflector: Reflector, timeout: float | None, relist: bool = True
    ) -> Generator[Iterator[Change], None, None]:
        """Yield each batch's changes, across as many streams as it takes."""
        end = None if timeout is None else time.monotonic() + timeout

        def reopen() -> tuple[Any, Iterator[Any]]:
            # The first batch comes at once, so getting it shows that the stream works.
            batches = self._stream("Watch", reflector.request(), end and end - time.monotonic())
            try:
                return next(batches), batches
            except Unavailable:
                if end and time.monotonic() >= end:
                    return None, batches
                raise

        while not end or time.monotonic() < end:
            opened = False
            try:
                first, rest = tenacity.Retrying(**self._retries(end))(reopen)
                if first is None:
                    return
                opened = True
                yield reflector.take(first)
                yield from map(reflector.take, rest)
            except Expired:
                if not relist:
                    raise
                reflector.expire()
            except Unavailable:
                if not opened:
                    raise
                time.sleep(_REOPEN_PAUSE)


def _awaited(
    operation: Callable[P, Operation[T]],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation, assigned=("__name__", "__doc__"))
    async def method(client: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = operation(*args, **kwargs)
        reply: Any = None
        try:
            while True:
                call = steps.send(reply)
                reply = await tenacity.AsyncRetrying(**client._call_retries(call))(client._call, call)
                if client._update_discovery(reply):
                    with contextlib.suppress(BerthError):
                        client._update_discovery(await client._call(_REVIEW))
        except StopIteration as done:
            result: T = done.value
            return result

    return method


class AsyncClient(_Base):
    """`Client` for asyncio. Make it inside the event loop that will use it."""

    _open = staticmethod(grpc.aio.secure_channel)

    get = _awaited(operations.get)
    list = _awaited(operations.list)
    apply = _awaited(operations.apply)
    create = _awaited(operations.create)
    update = _awaited(operations.update)
    update_status = _awaited(operations.update_status)
    delete = _awaited(operations.delete)
    evict = _awaited(operations.evict)
    create_many = _awaited(operations.create_many)
    update_many = _awaited(operations.update_many)
    update_status_many = _awaited(operations.update_status_many)
    delete_many = _awaited(operations.delete_many)
    bind_many = _awaited(operations.bind_many)
    why = _awaited(operations.why)
    forecast = _awaited(operations.forecast)
    queue = _awaited(operations.queue)
    accounting = _awaited(operations.accounting)
    usage = _awaited(operations.usage)
    review = _awaited(operations.review)
    issue_credential = _awaited(operations.issue_credential)
    issue_token = _awaited(operations.issue_token)
    definitions = _awaited(operations.definitions)
    join = _awaited(operations.join)

    async def watch(
        self,
        kind: str,
        namespace: str | None = None,
        *,
        label_selector: str = "",
        field_selector: str = "",
        version: int | str = 0,
        timeout: float | None = None,
    ) -> AsyncGenerator[Change, None]:
        """See `Client.watch`."""
        reflector = _reflector(kind, namespace, label_selector, field_selector, version)
        async with contextlib.aclosing(
            self._follow(reflector, timeout, relist=not reflector.version)
        ) as batches:
            async for changes in batches:
                for change in changes:
                    yield change

    async def logs(
        self,
        pod: str,
        namespace: str = "default",
        *,
        container: str = "",
        follow: bool = False,
        tail: int | None = None,
        previous: bool = False,
        since: float = 0,
        timestamps: bool = False,
    ) -> AsyncGenerator[bytes, None]:
        """See `Client.logs`."""
        cursor = LogCursor(pod, namespace, container, follow, tail, previous, since, timestamps)
        await self.get("pod", pod, namespace)
        while True:
            try:
                async with contextlib.aclosing(self._stream("Logs", cursor.request)) as chunks:
                    async for chunk in chunks:
                        if data := cursor.take(chunk):
                            yield data
                return
            except Unavailable:
                if not cursor.may_resume(self._retry_for):
                    raise
            await asyncio.sleep(RETRY_PAUSE)

    async def exec(
        self,
        pod: str,
        command: Sequence[str],
        namespace: str = "default",
        *,
        container: str = "",
        input: bytes | AsyncIterable[bytes | api.TerminalSize] | None = None,
        tty: bool = False,
    ) -> AsyncGenerator[api.ExecOutput, None]:
        """See `Client.exec`."""
        start = operations.exec_start(pod, command, namespace, container, input is not None, tty)
        async with contextlib.aclosing(self._exchange(start, input)) as outputs:
            async for output in outputs:
                yield output

    async def port_forward(
        self, pod: str, port: int, namespace: str = "default", *, input: bytes | AsyncIterable[bytes]
    ) -> AsyncGenerator[bytes, None]:
        """Make one TCP connection to a pod's port, send it `input`, and yield what comes back."""
        async with contextlib.aclosing(
            self._exchange(operations.port_start(pod, port, namespace), input)
        ) as outputs:
            async for output in outputs:
                if output.stdout:
                    yield output.stdout

    async def _exchange(
        self, start: api.ExecInput, input: bytes | AsyncIterable[bytes | api.TerminalSize] | None
    ) -> AsyncGenerator[api.ExecOutput, None]:
        async def messages() -> AsyncGenerator[api.ExecInput, None]:
            yield start
            if isinstance(input, bytes):
                for message in operations.exec_inputs(input):
                    yield message
            elif input:
                async for item in input:
                    for message in operations.exec_inputs(item):
                        yield message

        await self.get("pod", start.start.pod, start.start.namespace)
        async with contextlib.aclosing(self._stream("Exec", messages())) as outputs:
            async for output in outputs:
                yield operations.exec_output(output)
                if output.HasField("exit_code"):
                    # If input was still on its way, gRPC would report that as the call's failure.
                    return

    async def close(self) -> None:
        for channel in self._servers.channels:
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, call: Call) -> Any:
        with cancellation.kept(), self._servers.stub(call.method) as stub:
            reply = stub(call.request, timeout=self._timeout)
            return [chunk async for chunk in reply] if call.streams else await reply

    async def _stream(
        self, method: str, request: Any, timeout: float | None = None
    ) -> AsyncGenerator[Any, None]:
        with self._servers.stub(method) as stub:
            stream = stub(request, timeout=timeout)
            try:
                while True:
                    with cancellation.kept():
                        message = await stream.read()
                    if message is grpc.aio.EOF:
                        return
                    yield message
            finally:
                stream.cancel()

    async def _follow(
        self, reflector: Reflector, timeout: float | None, relist: bool = True
    ) -> AsyncGenerator[Iterator[Change], None]:
        """See `Client._follow`."""
        end = None if timeout is None else time.monotonic() + timeout

        async def reopen() -> tuple[Any, AsyncGenerator[Any, None]]:
            batches = self._stream("Watch", reflector.request(), end and end - time.monotonic())
            try:
                return await anext(batches), batches
            except Unavailable:
                if end and time.monotonic() >= end:
                    return None, batches
                raise

        while not end or time.monotonic() < end:
            opened = False
            try:
                first, rest = await tenacity.AsyncRetrying(**self._retries(end)).wraps(reopen)()
                if first is None:
                    return
                opened = True
                async with contextlib.aclosing(rest):
                    yield reflector.take(first)
                    async for batch in rest:
                        yield reflector.take(batch)
            except Expired:
                if not relist:
                    raise
                reflector.expire()
            except Unavailable:
                if not opened:
                    raise
                await asyncio.sleep(_REOPEN_PAUSE)
