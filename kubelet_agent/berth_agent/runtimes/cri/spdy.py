"""A SPDY client for a runtime's streams.

Runtimes also offer a WebSocket, but there the input can't be closed alone, so `cat` would wait for ever.
"""

import asyncio
import contextlib
import urllib.parse
from collections.abc import AsyncIterator, Mapping, Sequence

from berth.util import spdy
from berth.util.spdy import Frame

_MOST_BYTES = 1 << 16


class Session:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        streams: Sequence[str],
        headers: Mapping[str, str],
    ) -> None:
        self._reader, self._writer, self._framer = reader, writer, spdy.Framer()
        # Streams that a client opens have odd ids.
        self._ids = {name: 2 * index + 1 for index, name in enumerate(streams)}
        for name, id in self._ids.items():
            writer.write(bytes(self._framer.open(id, {"streamtype": name, **headers})))
        self._unanswered = len(streams)
        self._open = asyncio.Event()

    async def send(self, stream: str, data: bytes) -> None:
        await self._open.wait()
        for start in range(0, len(data), _MOST_BYTES):
            self._writer.write(bytes(Frame(self._ids[stream], data[start : start + _MOST_BYTES])))
            await self._writer.drain()

    async def end(self, stream: str) -> None:
        await self._open.wait()
        self._writer.write(bytes(Frame(self._ids[stream], is_last=True)))

    async def receive(self) -> AsyncIterator[tuple[str, Frame]]:
        while data := await self._reader.read(_MOST_BYTES):
            for frame in self._framer.feed(data):
                if frame.is_data or frame.kind == spdy.RST_STREAM:
                    yield [*self._ids][frame.stream // 2], frame if frame.is_data else Frame(0, is_last=True)
                elif frame.kind == spdy.SYN_REPLY:
                    # The server drops what is sent on a stream before it has replied.
                    self._unanswered -= 1
                    if not self._unanswered:
                        self._open.set()


@contextlib.asynccontextmanager
async def connect(
    url: str, protocol: str, streams: Sequence[str], headers: Mapping[str, str]
) -> AsyncIterator[Session]:
    """Raises OSError or EOFError."""
    place = urllib.parse.urlsplit(url)
    reader, writer = await asyncio.open_connection(place.hostname, place.port, ssl=place.scheme == "https")
    try:
        writer.write(
            f"POST {place.path}?{place.query} HTTP/1.1\r\nHost: {place.netloc}\r\nContent-Length: 0\r\n"
            f"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
            f"X-Stream-Protocol-Version: {protocol}\r\n\r\n".encode()
        )
        answer = (await reader.readuntil(b"\r\n\r\n")).splitlines()[0]
        if answer.split()[1:2] != [b"101"]:
            raise ConnectionError(answer.decode(errors="replace"))
        yield Session(reader, writer, streams, headers)
    finally:
        writer.transport.abort()
