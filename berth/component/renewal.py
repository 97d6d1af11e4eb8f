"""Renewing a certificate that the API issued, before it expires."""

import asyncio
import contextlib
import logging
from datetime import UTC, datetime

from berth import api
from berth.client import retry
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.client.operations import Call
from berth.errors import BerthError, Unauthenticated
from berth.util import files

# The server renews once half of a certificate's life is over, so there are months in which to try.
_EVERY_SECONDS = 3600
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


async def keep_renewed(connection: Connection) -> None:
    """Run until cancelled."""
    while True:
        try:
            async with AsyncClient(connection) as client:
                if save(connection, await retry.forever()(client._call, CALL)):
                    log.info("renewed %s", connection.certificate)
        except (BerthError, OSError) as error:
            log.warning("cannot renew %s: %s", connection.certificate, error)
        await asyncio.sleep(_EVERY_SECONDS)
