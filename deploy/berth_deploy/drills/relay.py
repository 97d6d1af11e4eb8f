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
LinkFault: TypeAlias = Literal["cut", "blackhole"]
_BATCH_SECONDS = 0.1


class BrokenLink(NamedTuple):
    """Applies to the connections that one process makes to some ports."""

    pid: int
    ports: list[int]
    fault: LinkFault


class Link:
    """One connection, in both directions."""

    def __init__(self, port: int, caller: asyncio.StreamWriter) -> None:
        self.port = port
        self.source_port: int = caller.get_extra_info("peername")[1]
        self.ends = [caller]
        self.flowing = asyncio.Event()

    def set_fault(self, fault: LinkFault | None) -> None:
        if fault == "blackhole":
            self.flowing.clear()
            return
        self.flowing.set()
        if fault == "cut":
            for end in self.ends:
                end.transport.abort()

    async def forward(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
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
        self._breaks: list[BrokenLink] = []
        self._new_links: asyncio.Queue[Link] = asyncio.Queue()
        self._lock = asyncio.Lock()

    async def set_breaks(self, breaks: list[BrokenLink]) -> None:
        async with self._lock:
            self._breaks = breaks
            await self._apply_faults([*self._links])

    async def apply_faults_to_new_links(self) -> None:
        """Works in batches: finding a connection's process is slow, and a cut link causes many reconnects."""
        while first := await self._new_links.get():
            async with self._lock:
                await self._apply_faults(
                    [first, *(self._new_links.get_nowait() for _ in range(self._new_links.qsize()))]
                )
            await asyncio.sleep(_BATCH_SECONDS)

    async def serve(
        self, port: int, target: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        link = Link(port, writer)
        self._links.add(link)
        try:
            if any(port in each.ports for each in self._breaks):
                self._new_links.put_nowait(link)
            else:
                link.set_fault(None)
            await link.flowing.wait()
            if not writer.is_closing():
                replies, requests = await asyncio.open_connection(HOST, target)
                link.ends.append(requests)
                await asyncio.gather(link.forward(reader, requests), link.forward(replies, writer))
        except OSError:
            pass  # The server is down, which the caller learns from the close.
        finally:
            self._links.remove(link)
            writer.close()

    async def _apply_faults(self, links: list[Link]) -> None:
        sources = await asyncio.to_thread(
            lambda: {each.pid: _source_ports(each.pid) for each in self._breaks}
        )
        for link in links:
            hits = (b for b in self._breaks if link.port in b.ports and link.source_port in sources[b.pid])
            link.set_fault(next((hit.fault for hit in hits), None))


def _source_ports(pid: int) -> set[int]:
    try:
        return {each.laddr.port for each in psutil.Process(pid).net_connections("tcp")}
    except psutil.Error:
        return set()


async def main(targets: dict[str, int]) -> None:
    relay = Relay()
    for port, target in targets.items():
        await asyncio.start_server(functools.partial(relay.serve, int(port), target), HOST, int(port))
    classifying = asyncio.create_task(relay.apply_faults_to_new_links())
    while line := await asyncio.to_thread(sys.stdin.readline):
        await relay.set_breaks([BrokenLink(*each) for each in json.loads(line)])
        print(flush=True)
    classifying.cancel()


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
