"""A certificate authority in a folder, and the certificates that it signs."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from berth_deploy import files

AUTHORITY_LIFE = timedelta(days=3650)
CERTIFICATE_LIFE = timedelta(days=365)
_RENEW_WITHIN = CERTIFICATE_LIFE / 2
# So that a clock which is set back a little doesn't lock everyone out.
_BACKDATE = timedelta(days=1)


@dataclass(frozen=True)
class Identity:
    """Whom a certificate names. As in Kubernetes, the user is its CN and the group its O."""

    user: str
    group: str = ""
    # Only a certificate with a server name can serve.
    server_name: str = ""
    is_client: bool = True


class _Pair(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey


class Authority:
    """The CA in `NAME.crt` and `NAME.key`, made if it is missing, damaged or near its end."""

    def __init__(self, folder: Path, name: str, now: datetime | None = None) -> None:
        self._folder = folder
        self._now = now or datetime.now(UTC)
        self._pair = self._load(name) or self._create(name)

    def issue(self, name: str, identity: Identity) -> None:
        """See to it that `NAME.crt` and `NAME.key` are this CA's, and good for months to come."""
        if (present := self._load(name)) and self._signed(present.certificate):
            return
        key = ec.generate_private_key(ec.SECP256R1())
        usages = [ExtendedKeyUsageOID.CLIENT_AUTH] if identity.is_client else []
        draft = self._draft(_subject(identity), key, is_authority=False)
        if identity.server_name:
            usages.append(ExtendedKeyUsageOID.SERVER_AUTH)
            names = [
                x509.DNSName(identity.server_name),
                x509.DNSName("localhost"),
                x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
            ]
            draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._pair.key.public_key())
        certificate = (
            draft.issuer_name(self._pair.certificate.subject)
            .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
            .add_extension(signer, critical=False)
            .sign(self._pair.key, hashes.SHA256())
        )
        self._save(name, _Pair(certificate, key))

    def _create(self, name: str) -> _Pair:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _subject(Identity(f"berth-{name}"))
        draft = self._draft(subject, key, is_authority=True).issuer_name(subject)
        pair = _Pair(draft.sign(key, hashes.SHA256()), key)
        self._save(name, pair)
        return pair

    def _draft(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, is_authority: bool
    ) -> x509.CertificateBuilder:
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(self._now - _BACKDATE)
            .not_valid_after(self._now + (AUTHORITY_LIFE if is_authority else CERTIFICATE_LIFE))
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        )

    def _signed(self, certificate: x509.Certificate) -> bool:
        try:
            certificate.verify_directly_issued_by(self._pair.certificate)
        except (ValueError, InvalidSignature):
            return False
        return True

    def _load(self, name: str) -> _Pair | None:
        """The stored pair, unless it needs replacing."""
        try:
            certificate = x509.load_pem_x509_certificate((self._folder / f"{name}.crt").read_bytes())
            key = serialization.load_pem_private_key((self._folder / f"{name}.key").read_bytes(), None)
        except (FileNotFoundError, ValueError):
            return None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            return None
        fresh = certificate.not_valid_before_utc < self._now < certificate.not_valid_after_utc - _RENEW_WITHIN
        return _Pair(certificate, key) if fresh else None

    def _save(self, name: str, pair: _Pair) -> None:
        pem = serialization.Encoding.PEM
        key = pair.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        files.write(self._folder / f"{name}.key", key)
        files.write(self._folder / f"{name}.crt", pair.certificate.public_bytes(pem))


def _subject(identity: Identity) -> x509.Name:
    parts = [(NameOID.ORGANIZATION_NAME, identity.group), (NameOID.COMMON_NAME, identity.user)]
    return x509.Name([x509.NameAttribute(oid, text) for oid, text in parts if text])
