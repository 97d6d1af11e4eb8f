"""Adding a node: making the `berth join` command, and running it on the new machine."""

from __future__ import annotations

import contextlib
import random
import re
import secrets
import shlex
import socket
import ssl
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from berth import Client
from berth.client.connection import SERVER_NAME, Connection
from berth.component import flags
from berth.conventions import identities
from berth.errors import Invalid, Unavailable
from berth.util import files
from berth_apiserver.pki import certificates
from berth_deploy import credentials, nodes
from berth_deploy.home import Home, Progress
from berth_deploy.machines import machine, services
from berth_deploy.machines.machine import API_PORT, TOKEN_PORT, Machine

_CONNECT_SECONDS = 3
_JOIN_SECONDS = 20
_MOST_SERVERS = 16


class Server(NamedTuple):
    """An API server's two `host:port`s. In a join line it is HOST, or HOST:PORT:TOKEN_PORT."""

    address: str
    token_address: str

    @classmethod
    def parse(cls, text: str) -> Server:
        if not (parts := re.fullmatch(r"([\w.-]{1,253})(?::(\d+):(\d+))?", text, re.ASCII)):
            raise Invalid(
                f"{text[:80]!r} is not a server as `berth token create` prints it, such as 10.0.0.1"
            )
        numbers = parts[2] or API_PORT, parts[3] or TOKEN_PORT
        return cls(*(flags.address("SERVERS", f"{parts[1]}:{port}") for port in numbers))

    def __str__(self) -> str:
        both = f"{self.address}:{self.token_address.rpartition(':')[2]}"
        return both.removesuffix(f":{API_PORT}:{TOKEN_PORT}")


def fingerprint(ca: x509.Certificate) -> str:
    return f"sha256:{ca.fingerprint(hashes.SHA256()).hex()}"


def join_command(client: Client, connection: Connection, seconds: int) -> tuple[str, str]:
    """A new token's join line, and the name of its Credential."""
    if len(connection.token_servers) != len(connection.servers):
        raise Invalid("the connection file must list each API server's port for tokens, as tokenServers")
    servers = ",".join(map(str, map(Server, connection.servers, connection.token_servers)))
    ca = x509.load_pem_x509_certificate(connection.pems()[0])
    user = f"system:bootstrap:{secrets.token_hex(4)}"
    issued = client.issue_credential(user, [identities.BOOTSTRAPPERS], seconds=seconds)
    line = ["berth", "join", servers, "--token", issued.token, "--ca-fingerprint", fingerprint(ca)]
    return shlex.join(line), issued.credential.metadata.name


def join(
    home: Home, listed: str, token: str, expected: str, name: str | None, cri: str | None, progress: Progress
) -> Machine:
    """Get this machine a node's certificate, and write all that its agent needs. Safe to repeat."""
    services.check_paths(home, cri)
    if not re.fullmatch(r"sha256:[0-9a-f]{64}", expected):
        raise Invalid("--ca-fingerprint must be sha256: and 64 hex digits, as `berth token create` prints it")
    if not re.fullmatch(r"[!-~]{1,512}", token):
        raise Invalid("--token is not one that `berth token create` printed")
    if listed.count(",") >= _MOST_SERVERS:
        raise Invalid(f"name at most {_MOST_SERVERS} servers")
    servers = [*map(Server.parse, listed.split(","))]
    # An agent stays with its first server, so this spreads the nodes.
    random.shuffle(servers)
    nodes.check_socket(cri or "")
    with machine.locked_home(home, progress) as stored:
        this = _wanted_machine(home, stored, name, cri)
        own = credentials.connection(home, tuple(each.address for each in servers), "ca", "agent")
        assert own.key and own.certificate
        ca, chain = _fetch_ca(servers, expected)
        if stored and own.ca.exists() and not _is_in(own.ca, chain):
            raise Invalid(
                f"{home.path} belongs to another cluster: set BERTH_HOME to an empty folder. "
                f"If this one was restored from before a rotation, delete {own.ca} instead"
            )
        key = _own_key(own.key)
        files.write(own.ca, certificates.pem(ca))
        bootstrap = Connection(tuple(each.token_address for each in servers), own.ca, token=token)
        with Client(bootstrap, retry_for=_JOIN_SECONDS) as client:
            files.write(own.certificate, client.join(this.name, key).certificate)
        credentials.save(home.connection_file("agent"), own)
        # Any review makes the client update its CA file, which matters after a CA rotation.
        with Client(Connection.load(home.connection_file("agent")), retry_for=_JOIN_SECONDS) as client:
            client.review()
        this.save(home)
        services.write(home, this)
        return this


def _wanted_machine(home: Home, stored: Machine | None, name: str | None, cri: str | None) -> Machine:
    if (home.pki / "ca.key").exists():
        raise Invalid(f"{home.path} has a control plane's keys, and `berth init` makes its machine a node")
    if not stored:
        return Machine(machine.host_name() if name is None else name, cri or "")
    if name not in (None, stored.name):
        raise Invalid(f"{home.path} is already the node {stored.name}, and that cannot be changed")
    return replace(stored, cri=stored.cri if cri is None else cri)


def _own_key(file: Path) -> bytes:
    """The node's public key. It is saved first, because a repeated join must present the same key."""
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        files.write(file, certificates.key_pem(certificates.new_key()))
    with contextlib.suppress(ValueError, TypeError):
        key = serialization.load_pem_private_key(file.read_bytes(), None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return certificates.public_pem(key.public_key())
    raise Invalid(f"{file} is damaged: delete it, and the node's Credential, and join again")


def _is_in(ca: Path, chain: list[x509.Certificate]) -> bool:
    """Whether the chain has one of these CAs, or a later CA that one of them has signed."""
    with contextlib.suppress(ValueError):
        known = x509.load_pem_x509_certificates(ca.read_bytes())
        return any(certificates.is_signed_by(each, known) for each in chain)
    return False


def _fetch_ca(servers: list[Server], expected: str) -> tuple[x509.Certificate, list[x509.Certificate]]:
    """The CA with this fingerprint, and the server's chain.

    Nothing is trusted yet, so nothing but the handshake is sent.
    """
    errors = []
    for server in servers:
        try:
            chain = _chain(server.token_address)
        except (OSError, ValueError) as error:
            errors.append(f"{server.token_address}: {getattr(error, 'strerror', None) or error}")
            continue
        if ca := next((each for each in chain if fingerprint(each) == expected), None):
            return ca, chain
        errors.append(f"{server.token_address}: its CA does not have the fingerprint in --ca-fingerprint")
    raise Unavailable("\n".join(["found no API server of that cluster, so the token was not sent:", *errors]))


def _chain(address: str) -> list[x509.Certificate]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    host, _, port = address.rpartition(":")
    with (
        socket.create_connection((host, int(port)), _CONNECT_SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=SERVER_NAME) as tls,
    ):
        # SSLSocket has this method itself only from Python 3.13.
        chain = tls._sslobj.get_unverified_chain() or ()  # type: ignore[attr-defined]
        return [x509.load_pem_x509_certificate(each.public_bytes().encode()) for each in chain]
