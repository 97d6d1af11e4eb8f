"""Passes loopback connections on to their servers, and breaks them on request, which needs no root.

Its argument maps each port to listen on to a server's port. Each line of input is the whole list of
broken links, and is answered with an empty line once it holds.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import sys
from typing import Literal, NamedTuple, TypeAlias

import psutil

from berth_deploy.ports import HOST

# A cut link resets its connections. A black hole is silent, and delivers late what it held, as TCP does.
Damage: TypeAlias = Literal["cut", "blackhole"]
_BATCH_SECONDS = 0.1


class Break(NamedTuple):
    """Applies to the connections that one process makes to some ports."""

    pid: int
    ports: list[int]
    damage: Damage


class Link:
    """One connection, in both directions."""

    def __init__(self, port: int, caller: asyncio.StreamWriter) -> None:
        self.port = port
        self.source_port: int = caller.get_extra_info("peername")[1]
        self.ends = [caller]
        self.flowing = asyncio.Event()

    def suffer(self, damage: Damage | None) -> None:
        if damage == "blackhole":
            self.flowing.clear()
            return
        self.flowing.set()
        if damage == "cut":
            for end in self.ends:
                end.transport.abort()

    async def carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while True:
                data = await source.read(1 << 18)
                await self.flowing.wait()
                if not data or sink.is_closing():
                    return
                sink.write(data)
                await sink.drain()


class Relay:
    def __init__(self) -> None:
        self._links: set[Link] = set()
        self._breaks: list[Break] = []
        self._unjudged: asyncio.Queue[Link] = asyncio.Queue()
        self._judging = asyncio.Lock()

    async def set_breaks(self, breaks: list[Break]) -> None:
        async with self._judging:
            self._breaks = breaks
            await self._judge([*self._links])

    async def judge_new_links(self) -> None:
        """In batches, since finding a connection's owner is slow, and a cut link brings a flood of them."""
        while first := await self._unjudged.get():
            async with self._judging:
                await self._judge(
                    [first, *(self._unjudged.get_nowait() for _ in range(self._unjudged.qsize()))]
                )
            await asyncio.sleep(_BATCH_SECONDS)

    async def serve(
        self, port: int, target: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        link = Link(port, writer)
        self._links.add(link)
        try:
            if any(port in each.ports for each in self._breaks):
                self._unjudged.put_nowait(link)
            else:
                link.suffer(None)
            await link.flowing.wait()
            if not writer.is_closing():
                replies, requests = await asyncio.open_connection(HOST, target)
                link.ends.append(requests)
                await asyncio.gather(link.carry(reader, requests), link.carry(replies, writer))
        except OSError:
            pass  # The server is down, which the caller learns from the close.
        finally:
            self._links.remove(link)
            writer.close()

    async def _judge(self, links: list[Link]) -> None:
        sources = await asyncio.to_thread(
            lambda: {each.pid: _source_ports(each.pid) for each in self._breaks}
        )
        for link in links:
            hits = (b for b in self._breaks if link.port in b.ports and link.source_port in sources[b.pid])
            link.suffer(next((hit.damage for hit in hits), None))


def _source_ports(pid: int) -> set[int]:
    try:
        return {each.laddr.port for each in psutil.Process(pid).net_connections("tcp")}
    except psutil.Error:
        return set()


async def main(targets: dict[str, int]) -> None:
    relay = Relay()
    for port, target in targets.items():
        await asyncio.start_server(functools.partial(relay.serve, int(port), target), HOST, int(port))
    judging = asyncio.create_task(relay.judge_new_links())
    while line := await asyncio.to_thread(sys.stdin.readline):
        await relay.set_breaks([Break(*each) for each in json.loads(line)])
        print(flush=True)
    judging.cancel()


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
