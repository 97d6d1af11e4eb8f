"""Keeps a long-running service's connection files current: its certificate, the servers and the CA."""

import asyncio
import contextlib
import logging
import random
from collections.abc import Callable
from datetime import UTC, datetime

from berth import api
from berth.client import discovery, retry
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.client.operations import Call
from berth.conventions import releases
from berth.errors import BerthError, Invalid, Unauthenticated
from berth.util import files

CALL = Call("RenewCertificate", api.RenewCertificateRequest())

log = logging.getLogger(__name__)


def save(connection: Connection, issued: api.Issued) -> bool:
    """Returns whether there was a new certificate. Clients that are open begin to use it by themselves."""
    if issued.certificate and connection.certificate:
        files.write(connection.certificate, issued.certificate)
    return bool(issued.certificate)


def check_dates(connection: Connection) -> None:
    """Raise if the certificate is out of date. A server that refuses it just hangs up."""
    from cryptography import x509

    with contextlib.suppress(ValueError):
        certificate = x509.load_pem_x509_certificate(connection.pems()[2] or b"")
        if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
            raise Unauthenticated(
                f"{connection.certificate} expired on {end:%Y-%m-%d at %H:%M} UTC: get another from "
                "`berth user add`, or on the cluster's own machine by starting its API server"
            )


async def check_release(client: AsyncClient) -> None:
    """For a service that is starting. Raises Invalid if it can't work with the API server."""
    cluster = (await client.review()).cluster
    if why := releases.skew(releases.VERSION, cluster.version, "the API server"):
        raise Invalid(why)


async def keep_renewed(
    connection: Connection, on_news: Callable[[api.ClusterInfo], None] = lambda _: None
) -> None:
    """Run until cancelled. The client itself saves the servers and the CA that a review tells of."""
    async with AsyncClient(connection, retry_for=None) as client:
        while True:
            try:
                review = await client.review()
                on_news(review.cluster)
                if review.renewal_due and save(connection, await retry.forever()(client._call, CALL)):
                    log.info("renewed %s", connection.certificate)
            except (BerthError, OSError) as error:
                log.warning("cannot renew %s: %s", connection.certificate, error)
            # Unevenly, so that agents which started together don't ask together.
            await asyncio.sleep(discovery.EVERY_SECONDS * random.uniform(0.8, 1))
