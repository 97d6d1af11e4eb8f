"""This machine's network addresses."""

import contextlib
import socket


def own_address(server: str) -> str:
    """This machine's address on the way to a server. Finding it sends nothing."""
    host, _, port = server.rpartition(":")
    with contextlib.suppress(OSError, ValueError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, int(port)))
        return str(probe.getsockname()[0])
    return "127.0.0.1"
