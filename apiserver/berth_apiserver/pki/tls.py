"""An API server's certificates on disk: serving with them, and renewing them."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import ssl
import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509

from berth.client.connection import Connection, ConnectionWatcher
from berth.errors import BerthError, Invalid
from berth.util import files
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Pair

_RENEW_EVERY_SECONDS = 3600
# Beside the CA's file, after a rotation: the earlier CAs, each followed by its signature on the next.
RETIRED = "retired-ca.crt"

log = logging.getLogger(__name__)


def authority(certificate: Path, key: Path) -> Pair:
    try:
        return Pair.parse(certificate.read_bytes(), key.read_bytes())
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}") from error
    except (ValueError, TypeError) as error:
        raise Invalid(f"{key} is not the unencrypted ECDSA key of {certificate}") from error


def retired(ca: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(ca.with_name(RETIRED).read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise Invalid(f"{ca.with_name(RETIRED)} is damaged, or cannot be read") from error


def _pems(identity: Connection) -> tuple[bytes, bytes, bytes]:
    """The CAs that TLS accepts, our key, and the chain that we present.

    TLS accepts certificates from retired CAs. `Registry` then requires each to match its Credential.
    """
    ca, key, certificate = identity.pems()
    assert key and certificate
    earlier = retired(identity.ca)
    roots = certificates.pem(*filter(certificates.is_root, earlier))
    links = certificates.pem(*(each for each in earlier if not certificates.is_root(each)))
    # With the CA in the chain, a joining node that knows only its fingerprint can get it.
    return roots + ca, key, certificate + b"\n" + links + ca


def https_context(identity: Connection) -> ssl.SSLContext:
    """A server context in which a client certificate is requested but optional."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_OPTIONAL
    roots, _, chain = _pems(identity)
    try:
        context.load_verify_locations(cadata=roots.decode("ascii", errors="ignore"))
        # `ssl` reads a chain only from a file.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(chain)
            context.load_cert_chain(file.name, identity.key, "")
    except (OSError, ValueError) as error:
        raise Invalid(
            f"{identity.ca}, {identity.certificate} and {identity.key} are not a CA, certificate and key"
        ) from error
    return context


def server_credentials(identity: Connection, *, for_tokens: bool) -> grpc.ServerCredentials:
    """Credentials that pick up renewed certificates.

    gRPC has no optional client certificates, so the port for tokens never asks for one.
    """

    def configuration() -> Any:
        roots, key, chain = _pems(identity)
        # Load the files with `ssl` first: gRPC reports no error for files that it cannot use.
        https_context(identity)
        return grpc.ssl_server_certificate_configuration([(key, chain)], roots)

    def if_renewed() -> Any:
        with contextlib.suppress(BerthError, OSError):
            return configuration() if renewals.has_new() else None

    renewals = ConnectionWatcher(identity)
    return grpc.dynamic_ssl_server_credentials(configuration(), if_renewed, not for_tokens)


def add_names(path: Path, signer: Pair | None, names: Sequence[str]) -> None:
    """Make the serving certificate at `path` valid for these names too."""
    try:
        old = x509.load_pem_x509_certificate(path.read_bytes())
        had = certificates.names_of(old)
        if not (missing := [name for name in dict.fromkeys(names) if name not in had]):
            return
        if not (signer and signer.has_signed(old)):
            raise ValueError("its CA's key is not here")
        named = certificates.renew(signer, old, datetime.now(UTC), names=[*had, *missing])
        files.write(path, certificates.pem(named))
    except (OSError, ValueError) as error:
        log.warning("pods cannot verify the gateway unless %s names %s: %s", path, ", ".join(names), error)


async def keep_renewed(folder: Path) -> None:
    while True:
        await asyncio.sleep(_RENEW_EVERY_SECONDS)
        await asyncio.to_thread(renew, folder)


def renew(folder: Path, now: datetime | None = None) -> None:
    """Renew each `NAME.crt` that is due, if the CA that signed it is in the folder with its key."""
    now = now or datetime.now(UTC)
    found = dict(_certificates(folder))
    authorities = []
    for path, certificate in found.items():
        if certificates.is_root(certificate):
            with contextlib.suppress(Invalid):
                authorities.append(authority(path, path.with_suffix(".key")))
    for path, certificate in found.items():
        if certificates.is_root(certificate) or now < certificates.renewal_time(certificate):
            continue
        if signer := next((each for each in authorities if each.has_signed(certificate)), None):
            try:
                files.write(path, certificates.pem(certificates.renew(signer, certificate, now)))
                log.info("renewed %s", path)
            except OSError as error:
                log.error("cannot renew %s: %s", path, error.strerror)


def _certificates(folder: Path) -> Iterator[tuple[Path, x509.Certificate]]:
    for path in sorted(folder.glob("*.crt")):
        with contextlib.suppress(OSError, ValueError):
            yield path, x509.load_pem_x509_certificate(path.read_bytes())
