"""Starts the dashboard's server, prints its link, and stops it."""

import logging
import os
import socket
import sys
import threading
import webbrowser

from aiohttp import web
from aiohttp.http import HttpProcessingError

from berth.component import service
from berth.errors import Invalid
from berth_apiserver.store import naming
from berth_cli import terminal
from berth_cli.dashboard import server
from berth_cli.dashboard.view import View

_HOST = "127.0.0.1"


def run(user: str, namespace: str, port: int, browser: bool) -> None:
    """Serve until SIGINT or SIGTERM."""
    if namespace and not naming.is_valid(namespace):
        raise Invalid(f'-n: "{namespace[:253]}" is not the name of a namespace')
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise Invalid(f"--port: cannot listen at {_HOST}:{port}: {why}") from error
    # Else a request that is not HTTP would put a traceback on the terminal.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    with listener:
        service.run(lambda: _serve(View(user, namespace), listener, browser))


async def _serve(view: View, listener: socket.socket, browser: bool) -> None:
    tokens = server.Tokens()
    runner = web.AppRunner(
        server.application(view, tokens), access_log=None, handler_cancellation=True, shutdown_timeout=0.2
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        # The token goes in the URL fragment, which a browser never sends to a server.
        address = f"http://{_HOST}:{listener.getsockname()[1]}/#"
        terminal.echo([f"{address}token={tokens.token}"])
        terminal.note("The dashboard is at this link, which holds its key. Ctrl-C stops it.")
        if browser and _has_browser():
            link = f"{address}ticket={tokens.ticket}"
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        await view.run()
    finally:
        await runner.cleanup()


def _has_browser() -> bool:
    """Without a screen, `webbrowser` would fill the terminal with a text browser."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
