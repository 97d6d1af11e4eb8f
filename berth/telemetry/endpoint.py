"""Serves /metrics and health from threads, so that it can report a stuck event loop, which aiohttp can't."""

from __future__ import annotations

import contextlib
import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, TypeAlias

from berth.errors import Invalid, Unavailable

log = logging.getLogger(__name__)

# Past this many, the oldest connection is closed, so idle ones cannot pile up or block a probe.
MAX_CONNECTIONS = 32
_IDLE_SECONDS = 10
# The body for each path. Unavailable makes it a 503.
Pages: TypeAlias = Mapping[str, Callable[[], bytes]]


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = _IDLE_SECONDS

    def do_GET(self) -> None:
        pages = self.server.pages
        try:
            if page := pages.get(self.path.partition("?")[0]):
                status, body = HTTPStatus.OK, page()
            else:
                status, body = HTTPStatus.NOT_FOUND, f"try {', '.join(pages)}\n".encode()
        except Unavailable as error:
            status, body = HTTPStatus.SERVICE_UNAVAILABLE, f"{error}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "berth"

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4 * MAX_CONNECTIONS

    def __init__(self, host: str, port: int, pages: Pages) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.pages = pages
        self._open: list[socket.socket] = []
        super().__init__((host, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open = [each for each in (*self._open, request) if each.fileno() >= 0]
        if len(self._open) > MAX_CONNECTIONS:
            with contextlib.suppress(OSError):
                self._open.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            log.exception("cannot answer a request for metrics or health")


def serve(address: str, pages: Pages) -> None:
    """Listen at `host:port` for as long as the process lives."""
    host, _, port = address.rpartition(":")
    try:
        server = _Server(host.strip("[]"), int(port), pages)
    except (OSError, TypeError) as error:
        why = getattr(error, "strerror", None) or error
        raise Invalid(f"--monitor: cannot listen at {address}: {why}") from error
    threading.Thread(target=server.serve_forever, args=(3600,), name="monitor", daemon=True).start()
