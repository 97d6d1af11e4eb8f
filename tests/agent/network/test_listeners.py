"""Real connections through the proxy's sockets, all on loopback."""

import asyncio
import contextlib
import os
import socket
import uuid

import psutil
import pytest

from berth import api
from berth.conventions.services import Address
from berth_agent.network.listeners import Listeners
from berth_agent.network.routes import Route
from tests.support import eventually_async


def unused():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Address("127.0.0.2", probe.getsockname()[1])


def to(*backends):
    return Route(api.Service(), "group", backends, ())


@pytest.fixture
async def backend():
    servers = []

    async def start(answer):
        async def handle(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError):
                await answer(reader, writer)

        servers.append(await asyncio.start_server(handle, "127.0.0.1", 0))
        return Address(*servers[-1].sockets[0].getsockname())

    yield start
    for server in servers:
        server.close()


@contextlib.asynccontextmanager
async def agent(routes, cluster=None):
    async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
        listeners = Listeners(cluster or uuid.uuid4().hex, tasks)
        listeners.update(routes)
        listeners.bind_pending()
        try:
            yield listeners
        finally:
            listeners.close()


def says(word):
    async def answer(reader, writer):
        writer.write(word + await reader.read())
        await writer.drain()

    return answer


async def ask(address, data=b""):
    reader, writer = await asyncio.open_connection(*address)
    with contextlib.closing(writer):
        writer.write(data)
        writer.write_eof()
        return await reader.read()


async def test_a_half_close_is_passed_on_and_a_large_answer_comes_back_whole(backend):
    door, data = unused(), os.urandom(5 << 20)
    async with agent({door: to(await backend(says(b">")))}):
        assert await ask(door, data) == b">" + data


async def test_a_failed_connect_goes_to_the_next_backend_and_never_back_to_the_proxy(backend):
    door = unused()
    async with agent({door: to(unused(), door, await backend(says(b"a")))}) as listeners:
        assert [await ask(door) for _ in range(3)] == [b"a"] * 3
        listeners.update({door: to(unused(), door)})
        with pytest.raises(OSError, match=r"reset|not connected|Connect call failed"):
            await ask(door)


async def test_with_no_backend_it_refuses_at_once_and_keeps_its_port(backend):
    door, up = unused(), to(await backend(says(b"a")))
    async with agent({door: up}) as listeners:
        for _ in range(2):
            assert await ask(door) == b"a"
            listeners.update({door: to()})
            with pytest.raises(ConnectionRefusedError):
                await ask(door)
            with pytest.raises(OSError, match="in use"):
                socket.create_server(door)
            listeners.update({door: up})


async def test_a_client_that_does_not_read_stalls_its_backend_and_frees_it_by_leaving(backend):
    door, stalled, ended = unused(), asyncio.Event(), asyncio.Event()

    async def flood(reader, writer):
        try:
            for _ in range(256):
                writer.write(bytes(1 << 20))
                await asyncio.wait_for(writer.drain(), 0.5)
        except TimeoutError:
            stalled.set()
            await writer.drain()
        finally:
            ended.set()

    async with agent({door: to(await backend(flood))}):
        files = psutil.Process().num_fds()
        with socket.create_connection(door):
            await stalled.wait()
        await ended.wait()
        await eventually_async(lambda: psutil.Process().num_fds() <= files)


async def test_a_sibling_takes_over_and_another_cluster_waits_and_says_why(backend):
    door, cluster = unused(), uuid.uuid4().hex
    first, second, foreign = [{door: to(await backend(says(word)))} for word in (b"1", b"2", b"x")]
    async with agent(first, cluster) as holder, agent(second, cluster) as sibling, agent(foreign) as other:
        assert {await ask(door) for _ in range(10)} == {b"1"}
        assert [each.is_foreign(door) for each in (holder, sibling, other)] == [False, False, True]
        ((_, why),) = await eventually_async(other.bind_pending)
        assert why == f"cannot listen on {door}: Address already in use"
        holder.close()
        assert not sibling.bind_pending() and await ask(door) == b"2"
        sibling.close()
        await eventually_async(lambda: not other.bind_pending() and not other.is_waiting)
        assert await ask(door) == b"x"
