"""The HTTP probe."""

import asyncio
import contextlib
import urllib.parse

import aiohttp
from yarl import URL

from berth import api
from berth_agent.pod.probes.results import Result

# Servers recognize probes by the User-Agent, so it is the kubelet's.
_DEFAULT_HEADERS = {"User-Agent": "kube-probe/1.34", "Accept": "*/*"}
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REQUESTS = 10
_BODY_BYTES = 10 << 10


async def get(action: api.HTTPGetAction, host: str, port: int) -> Result:
    # Only the path and query are taken, so no path can lead to another host.
    parts = urllib.parse.urlsplit(action.path)
    origin = URL.build(scheme=action.scheme.lower(), host=host, port=port)
    url = URL(f"{origin}/{parts.path.removeprefix('/')}?{parts.query}")
    async with aiohttp.ClientSession(
        # As in Kubernetes, certificates go unchecked: they are seldom made out to a pod's address.
        connector=aiohttp.TCPConnector(ssl=False, force_close=True),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=(*_DEFAULT_HEADERS, "Accept-Encoding"),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(),
        trust_env=False,
    ) as session:
        try:
            return await _follow(session, url, _headers(action))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            refused = isinstance(getattr(error, "os_error", None), ConnectionRefusedError)
            return Result(False, f"cannot get {url}: {'connection refused' if refused else error}")


def _headers(action: api.HTTPGetAction) -> list[tuple[str, str]]:
    """A default header gives way to the probe's own, and an empty value removes it."""
    given = [(header.name.title(), header.value) for header in action.http_headers]
    defaults = [(name, value) for name, value in _DEFAULT_HEADERS.items() if name not in dict(given)]
    return defaults + [(name, value) for name, value in given if value or name not in _DEFAULT_HEADERS]


async def _follow(session: aiohttp.ClientSession, url: URL, headers: list[tuple[str, str]]) -> Result:
    for _ in range(_MOST_REQUESTS):
        async with session.get(url, headers=headers, allow_redirects=False) as response:
            # A server that hangs after its headers has not answered.
            with contextlib.suppress(asyncio.IncompleteReadError):
                await response.content.readexactly(_BODY_BYTES)
            code, location = response.status, response.headers.get("Location")
        if not 200 <= code < 400:
            return Result(False, f"HTTP probe failed with statuscode: {code}", answered=True)
        if code not in _REDIRECTS or not location:
            return Result(True)
        target = url.join(URL(location))
        if target.host != url.host:
            return Result(True, f"did not follow a redirect to another host, {target.host}")
        url = target
    return Result(False, f"stopped after {_MOST_REQUESTS} redirects")
