"""Telling systemd that the event loop still runs. If it stops, systemd restarts the service."""

import asyncio
import contextlib
import faulthandler
import os
import socket


async def feed() -> None:
    """Returns at once unless systemd is listening.

    The service counts as started from here on, and not once it can serve: that may take other machines.
    """
    # Taken out of the environment, so that no child of ours can speak for us.
    address, microseconds = os.environ.pop("NOTIFY_SOCKET", ""), os.environ.pop("WATCHDOG_USEC", "60000000")
    if not address:
        return
    # systemd ends a hung service with SIGABRT, and the journal then shows where it was stuck.
    faulthandler.enable()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as link:
        while True:
            with contextlib.suppress(OSError):
                link.sendto(
                    b"READY=1\nWATCHDOG=1", "\0" + address[1:] if address.startswith("@") else address
                )
            await asyncio.sleep(int(microseconds) / 1e6 / 10)
