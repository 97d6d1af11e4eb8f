"""Making, reading and renewing X.509 certificates. No I/O."""

from __future__ import annotations

import contextlib
import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFE = timedelta(days=3650)
CERTIFICATE_LIFE = timedelta(days=365)
# So that a clock which is set back a little doesn't lock everyone out.
_BACKDATE = timedelta(days=1)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Identity:
    """Whom a certificate names. As in Kubernetes, the user is its CN and each group an O."""

    user: str
    groups: tuple[str, ...] = ()
    # Host names and IP addresses. Only a certificate that has some can serve.
    names: tuple[str, ...] = ()
    is_client: bool = True
    # The UID of the Credential whose deletion revokes it. It is the subject's serialNumber.
    credential: str = ""

    @classmethod
    def of(cls, certificate: x509.Certificate) -> Identity:
        """The user, groups and credential in the certificate's subject. Other fields are left unset."""
        users, groups, credentials = (
            tuple(str(each.value) for each in certificate.subject.get_attributes_for_oid(oid))
            for oid in (NameOID.COMMON_NAME, NameOID.ORGANIZATION_NAME, NameOID.SERIAL_NUMBER)
        )
        return cls(users[-1] if users else "", groups, credential="".join(credentials))

    @property
    def subject(self) -> x509.Name:
        parts = [
            *((NameOID.ORGANIZATION_NAME, group) for group in self.groups),
            (NameOID.SERIAL_NUMBER, self.credential),
            (NameOID.COMMON_NAME, self.user),
        ]
        return x509.Name([x509.NameAttribute(oid, text) for oid, text in parts if text])


class Pair(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def parse(cls, certificate: bytes, key: bytes) -> Pair:
        """The first certificate and its key, from PEM. During a rotation a CA's files hold two of each."""
        parsed = x509.load_pem_x509_certificate(certificate)
        for block in re.findall(rb"-+BEGIN [A-Z ]*PRIVATE KEY-+[^-]+-+END [A-Z ]+-+", key):
            private = serialization.load_pem_private_key(block, None)
            if (
                isinstance(private, ec.EllipticCurvePrivateKey)
                and private.public_key() == parsed.public_key()
            ):
                return cls(parsed, private)
        raise ValueError("the key is not the certificate's, or not an ECDSA key")

    def has_signed(self, certificate: x509.Certificate) -> bool:
        return is_signed_by(certificate, [self.certificate])


def is_signed_by(certificate: x509.Certificate, authorities: Sequence[x509.Certificate]) -> bool:
    for authority in authorities:
        with contextlib.suppress(ValueError, TypeError, InvalidSignature):
            certificate.verify_directly_issued_by(authority)
            return True
    return False


def is_root(certificate: x509.Certificate) -> bool:
    return certificate.issuer == certificate.subject


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def public_pem(key: CertificatePublicKeyTypes) -> bytes:
    return key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def pem(*certificates: x509.Certificate) -> bytes:
    return b"".join(each.public_bytes(_PEM) for each in certificates)


def new_authority(name: str, now: datetime) -> Pair:
    key, subject = new_key(), Identity(name).subject
    draft = _new_draft(subject, key.public_key(), now, now + AUTHORITY_LIFE, is_authority=True)
    return Pair(draft.issuer_name(subject).sign(key, hashes.SHA256()), key)


def cross_sign(old: Pair, new: x509.Certificate, now: datetime) -> x509.Certificate:
    """Sign the new CA with the old, so that clients that trust only the old CA accept new certificates."""
    end = old.certificate.not_valid_after_utc
    draft = _new_draft(new.subject, new.public_key(), now, end, is_authority=True)
    return _signed(draft, old)


def sign(
    authority: Pair,
    identity: Identity,
    key: CertificatePublicKeyTypes,
    now: datetime,
    end: datetime | None = None,
) -> x509.Certificate:
    """A certificate that lasts for CERTIFICATE_LIFE, or until `end` if that is sooner."""
    draft = _new_draft(identity.subject, key, now, _end(now, end), is_authority=False)
    usages = [ExtendedKeyUsageOID.CLIENT_AUTH] if identity.is_client else []
    if identity.names:
        usages.append(ExtendedKeyUsageOID.SERVER_AUTH)
        draft = draft.add_extension(x509.SubjectAlternativeName(map(_name, identity.names)), critical=False)
    return _signed(draft.add_extension(x509.ExtendedKeyUsage(usages), critical=False), authority)


def renew(
    authority: Pair, old: x509.Certificate, now: datetime, names: Sequence[str] = ()
) -> x509.Certificate:
    """The same certificate with new dates, and any new `names`. Its key stays, so one file is replaced."""
    draft = _draft(old.subject, old.public_key(), now, now + CERTIFICATE_LIFE)
    for extension in old.extensions:
        value = extension.value
        if names and isinstance(value, x509.SubjectAlternativeName):
            value = x509.SubjectAlternativeName(map(_name, names))
        draft = draft.add_extension(value, extension.critical)
    return draft.issuer_name(authority.certificate.subject).sign(authority.key, hashes.SHA256())


def names_of(certificate: x509.Certificate) -> list[str]:
    values = (extension.value for extension in certificate.extensions)
    return [
        str(it.value) for value in values if isinstance(value, x509.SubjectAlternativeName) for it in value
    ]


def renewal_time(certificate: x509.Certificate) -> datetime:
    """When half of its life is over, which leaves months for a machine that is switched off."""
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return start + (end - start) / 2


def _signed(draft: x509.CertificateBuilder, authority: Pair) -> x509.Certificate:
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    draft = draft.add_extension(signer, critical=False)
    return draft.issuer_name(authority.certificate.subject).sign(authority.key, hashes.SHA256())


def _end(now: datetime, end: datetime | None) -> datetime:
    return min(filter(None, (now + CERTIFICATE_LIFE, end)))


def _name(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def _draft(
    subject: x509.Name, key: CertificatePublicKeyTypes, now: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATE)
        .not_valid_after(end)
    )


def _new_draft(
    subject: x509.Name, key: CertificatePublicKeyTypes, now: datetime, end: datetime, is_authority: bool
) -> x509.CertificateBuilder:
    draft = _draft(subject, key, now, end)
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
        draft.add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
