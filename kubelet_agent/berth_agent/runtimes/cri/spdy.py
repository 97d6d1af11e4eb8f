"""Just enough of a SPDY/3.1 client for exec. No maintained library speaks it.

Runtimes also offer a WebSocket, but there the input can't be closed alone, so `cat` would wait for ever.
"""

import asyncio
import contextlib
import struct
import urllib.parse
import zlib
from collections.abc import AsyncIterator, Sequence

_CONTROL, _OPEN = 1 << 31, 0x8003_0001
_LAST = 1
_MOST_BYTES = 1 << 16


class Session:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, streams: Sequence[str]
    ) -> None:
        self._reader, self._writer = reader, writer
        # Streams that a client opens have odd ids.
        self._ids = {name: 2 * index + 1 for index, name in enumerate(streams)}
        # One compressor serves all headers. The protocol's preset dictionary is optional for a sender.
        headers = zlib.compressobj()
        for name, id in self._ids.items():
            pair = b"".join(struct.pack("!I", len(text)) + text.encode() for text in ("streamtype", name))
            block = headers.compress(struct.pack("!I", 1) + pair) + headers.flush(zlib.Z_SYNC_FLUSH)
            self._write(_OPEN, struct.pack("!IIH", id, 0, 0) + block)
        self._unanswered = len(streams)
        self._open = asyncio.Event()

    def _write(self, kind: int, data: bytes, flags: int = 0) -> None:
        self._writer.write(struct.pack("!II", kind, flags << 24 | len(data)) + data)

    async def send(self, stream: str, data: bytes) -> None:
        await self._open.wait()
        for start in range(0, len(data), _MOST_BYTES):
            self._write(self._ids[stream], data[start : start + _MOST_BYTES])
            await self._writer.drain()

    async def end_input(self) -> None:
        await self._open.wait()
        self._write(self._ids["stdin"], b"", _LAST)

    async def receive(self) -> AsyncIterator[tuple[str, bytes]]:
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                kind, size = struct.unpack("!II", await self._reader.readexactly(8))
                data = await self._reader.readexactly(size & 0xFF_FFFF)
                if not kind & _CONTROL:
                    yield [*self._ids][kind // 2], data
                elif kind == _OPEN + 1:
                    # The server drops what is sent on a stream before it has replied.
                    self._unanswered -= 1
                    if not self._unanswered:
                        self._open.set()


@contextlib.asynccontextmanager
async def connect(url: str, protocol: str, streams: Sequence[str]) -> AsyncIterator[Session]:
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
        yield Session(reader, writer, streams)
    finally:
        writer.transport.abort()
