"""The frames of SPDY/3.1, as far as Kubernetes' streams use them. No maintained library speaks it. No I/O."""

import base64
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

# A control frame's first word. A data frame has its stream's id there.
SYN_STREAM, SYN_REPLY, RST_STREAM, PING = (0x8003_0000 + type for type in (1, 2, 3, 6))
_CONTROL, _FIN = 1 << 31, 1
_MAX_FRAME_BYTES, _MAX_HEADER_BYTES = 1 << 20, 16 << 10
# The preset dictionary for headers, from section 2.6.10.1 of the protocol's draft.
_DICTIONARY = (
    "eNplVNty2zYQ1dSylEmTtEl+AM8tGYMk6Did8YN7cet03GQad/oMgSsKMQggIKhLvr67oOQq7YwkHhzs5eyFmkwmc+ejdrafTCbT"
    "FciGnt71EZ8nfqDHrAEDERCdxiAVgZlUCjxdPhtRrlYy9EDMN3sGrHKNtu0RZaRtB9lShKd7KiAFlPxk5E+lMW6TDIa4ckF/liSP"
    "CCXVCnLlbAzOIPEYoQW1v35CF2BjvpA9Bfr2cD7S8cAdCXn2wIFt4+oLK6cOyb8+cF1TJy37Y5J/nD3uPJ2njUwdm0KUlHkGW49S"
    "Ec0R6ZBKni6D61Lfx34/0su8k1GRiOeEUfdSQ5P32qa2P0XSOgsPVuRxkPAS8WD/72NkHx9Ckc9RWU86uc2XLmxkaEjRzAfZdhLR"
    "Cx/cdpfTELAsrcZyXv7LHo/m9KBhHmAJAQJ1LEAMaLqM6TjrIawT+ipFmuMqaZOI5whtj37Ho5oPvg2yIdPHA/rmOC1LTZquZdjR"
    "vqw16ZyjdLuf7maz+a/gWQcolco+adN2zvoo45BqLTln736nGCisHyt59Nvd3fuz4lVBHkMwqSfDwmhFQnDBcf/cvU6y7gF8Lo1e"
    "p0TYj1bbgvOCFyV9ypLXJT+vOK94WfGq4qLidUXMa8FLwWvBzwXhC8HfiIKLohBFKYpKFEIUtSjORfG65mXNRU2hKvaHs/nV2Hus"
    "AhOzG4vT69IcSi7QgP00LmLFC3br1tCw94AGFimzE1jxj7Jhf8KnAfoo0OYvexgmNAJTXLuw0E0DVqRwEYnBNjU63mDcYKVhH9Ik"
    "2S8huFBjCLK66byBDpMA2lbJRCug6Gscs1wYeCstu4YFu5WBXfmAzx17O1j8GnY1tOjiI3unIoZbs59BMc5/SB8sw2bsboCM/Q0N"
    "otWQseugM/ZBRvwZ8PbX2zu1Guw93kfYxrNV7EymO9yZM2/bPfroD6jVy0x6b/T4Ipxt0fqLM/l/T2yK5o3UdoQfsZ5eBe1jNq6F"
    "D3qNq0bvEUa+bD9rnzWwNMhlfaNW+//FyyEu84vDQfcuv7io3+RFRnz2XQb20yV/9Q/jxqfC"
)


class Frame(NamedTuple):
    kind: int
    data: bytes = b""
    # Whether its sender has no more for this stream.
    is_last: bool = False

    @property
    def is_data(self) -> bool:
        return not self.kind & _CONTROL

    @property
    def stream(self) -> int:
        return self.kind if self.is_data else int.from_bytes(self.data[:4])

    def __bytes__(self) -> bytes:
        return struct.pack("!II", self.kind, self.is_last * _FIN << 24 | len(self.data)) + self.data


class Framer:
    """One end of one connection. What it cannot read raises ValueError."""

    def __init__(self) -> None:
        self._unread = bytearray()
        # All headers in one direction are one compressed stream. A sender need not use the dictionary.
        self._deflate = zlib.compressobj()
        self._inflate = zlib.decompressobj(zdict=zlib.decompress(base64.b64decode(_DICTIONARY)))

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._unread += data
        while len(self._unread) >= 8:
            kind, word = struct.unpack_from("!II", self._unread)
            if (size := word & 0xFF_FFFF) > _MAX_FRAME_BYTES:
                raise ValueError("a frame is too large")
            if len(self._unread) < 8 + size:
                return
            frame = Frame(kind, bytes(self._unread[8 : 8 + size]), bool(word >> 24 & _FIN))
            del self._unread[: 8 + size]
            yield frame

    def open(self, stream: int, headers: Mapping[str, str]) -> Frame:
        return Frame(SYN_STREAM, struct.pack("!IIH", stream, 0, 0) + self._block(headers))

    def accept(self, stream: int) -> Frame:
        return Frame(SYN_REPLY, struct.pack("!I", stream) + self._block({}))

    def headers(self, opening: Frame) -> dict[str, str]:
        """Call this for every SYN_STREAM, in order."""
        try:
            block = self._inflate.decompress(opening.data[10:], _MAX_HEADER_BYTES)
        except zlib.error as error:
            raise ValueError("a stream's headers are damaged") from error
        if self._inflate.unconsumed_tail:
            raise ValueError("a stream's headers are too large")
        texts, at = [], 4
        while at < len(block):
            end = at + 4 + int.from_bytes(block[at : at + 4])
            texts.append(block[at + 4 : end].decode())
            at = end
        return dict(zip(texts[::2], texts[1::2], strict=True))

    def _block(self, headers: Mapping[str, str]) -> bytes:
        texts = (struct.pack("!I", len(text)) + text.encode() for pair in headers.items() for text in pair)
        plain = struct.pack("!I", len(headers)) + b"".join(texts)
        return self._deflate.compress(plain) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
