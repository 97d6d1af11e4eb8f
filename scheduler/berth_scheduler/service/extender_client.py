"""HTTP calls to one extender."""

from __future__ import annotations

import asyncio
import contextlib
import io
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TypeVar

import aiohttp
from yarl import URL

from berth import Invalid, api
from berth_scheduler.core import Extender, FailedNode
from berth_scheduler.service import extender_wire as wire

T = TypeVar("T")

# A reply may repeat the nodes that were sent, so its limit is this plus twice the request's size.
_REPLY_BYTES = 8 << 20


@contextlib.asynccontextmanager
async def connect(extender: Extender) -> AsyncIterator[ExtenderClient]:
    """Raises Invalid if the extender's certificates can't be used."""
    try:
        tls = ssl.create_default_context(cadata=extender.ca.decode() or None)
        if extender.certificate_file:
            # The empty password keeps OpenSSL from asking for one on the terminal.
            tls.load_cert_chain(extender.certificate_file, extender.key_file or None, password="")
    except (OSError, ValueError, TypeError) as error:
        raise Invalid(f"extender {_name(extender)}: cannot use its tlsConfig: {error}") from error
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Content-Type": "application/json"},
        timeout=aiohttp.ClientTimeout(),
        trust_env=False,
    ) as session:
        yield ExtenderClient(extender, session)


class ExtenderClient:
    """Its calls raise ExtenderError."""

    def __init__(self, extender: Extender, session: aiohttp.ClientSession) -> None:
        self._extender = extender
        self._session = session

    async def filter(self, pod: api.Pod, nodes: Mapping[str, api.Node]) -> dict[str, FailedNode]:
        verb, names_only = self._extender.filter_verb, self._extender.node_cache_capable
        return await self._ask(verb, pod, nodes, lambda body: wire.failed_nodes(body, nodes, names_only))

    async def prioritize(self, pod: api.Pod, nodes: Mapping[str, api.Node]) -> dict[str, int]:
        return await self._ask(
            self._extender.prioritize_verb, pod, nodes, lambda body: wire.scores(body, nodes)
        )

    async def _ask(
        self, verb: str, pod: api.Pod, nodes: Mapping[str, api.Node], read: Callable[[bytes], T]
    ) -> T:
        extender = self._extender
        # Writing or reading thousands of whole nodes would stall the event loop.
        request = await asyncio.to_thread(wire.request, pod, nodes, extender.node_cache_capable)
        try:
            async with asyncio.timeout(extender.timeout_seconds):
                reply = await self._post(f"{extender.url_prefix.rstrip('/')}/{verb}", request)
            return await asyncio.to_thread(read, reply)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = f"no answer in {extender.timeout_seconds:g} s" if isinstance(error, TimeoutError) else error
            raise wire.ExtenderError(f"extender {_name(extender)} failed at {verb}: {why}") from error

    async def _post(self, url: str, request: bytes) -> bytes:
        limit, reply = _REPLY_BYTES + 2 * len(request), bytearray()
        async with self._session.post(url, data=io.BytesIO(request), allow_redirects=False) as response:
            if response.status != 200:
                raise ValueError(f"HTTP status {response.status}")
            async for chunk in response.content.iter_any():
                reply += chunk
                if len(reply) > limit:
                    raise ValueError(f"the reply is longer than {limit >> 20} MiB")
        return bytes(reply)


def _name(extender: Extender) -> str:
    """Its address without a password, since pods' conditions show it."""
    return str(URL(extender.url_prefix).with_user(None))
