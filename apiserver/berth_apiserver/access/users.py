"""Telling who a caller is, from its certificate or token."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cryptography import x509

from berth import api
from berth.conventions import identities
from berth.errors import Unauthenticated, Unavailable
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Identity

_ACCOUNT_PREFIX = "system:serviceaccount:"


class User(NamedTuple):
    name: str
    groups: tuple[str, ...]
    # The UID of the Credential that it depends on. A certificate straight from the CA's key has none.
    credential: str = ""
    certificate: x509.Certificate | None = None
    certificate_ends: float = float("inf")
    # Of a ServiceAccount's token: the kind, namespace, name and UID of each object that it depends on.
    bound_to: tuple[tuple[str, str, str, str], ...] = ()
    token_ends: float = float("inf")
    # The digest of its certificate's public key, set only if a retired CA signed that certificate.
    retired_ca_key_digest: str = ""

    @property
    def flow(self) -> str:
        """Its flow-control key. A namespace's ServiceAccounts share one, so adding some gains nothing."""
        return f"system:serviceaccounts:{self.bound_to[0][1]}" if self.bound_to else self.name


ANONYMOUS = User("system:anonymous", ())


def named(name: str, groups: Iterable[str]) -> User:
    """A user, with the groups that follow from being one."""
    implied = [identities.AUTHENTICATED]
    if name.startswith(_ACCOUNT_PREFIX) and name.count(":") == 3:
        implied += ["system:serviceaccounts", f"system:serviceaccounts:{name.split(':')[2]}"]
    return User(name, tuple(dict.fromkeys((*groups, *implied))))


def of_account(namespace: str, name: str) -> str:
    return f"{_ACCOUNT_PREFIX}{namespace}:{name}"


def of_certificate(pem: bytes, authorities: Sequence[x509.Certificate] = ()) -> User:
    """TLS has checked that a CA signed it. Given `authorities`, any other CA is a retired one."""
    certificate = x509.load_pem_x509_certificate(pem)
    identity = Identity.of(certificate)
    if not identity.user:
        raise Unauthenticated("the certificate names no user: it has no common name")
    has_current_ca = not authorities or certificates.is_signed_by(certificate, authorities)
    return named(identity.user, identity.groups)._replace(
        retired_ca_key_digest=""
        if has_current_ca
        else digest(certificates.public_pem(certificate.public_key())),
        credential=identity.credential,
        certificate=certificate,
        certificate_ends=certificate.not_valid_after_utc.timestamp(),
    )


def digest(proof: bytes) -> str:
    return hashlib.sha256(proof).hexdigest()


def has_expired(credential: api.Credential, now: float) -> bool:
    return bool(0 < credential.expiration_timestamp.seconds <= now)


def _matches_credential(credential: api.Credential, user: User) -> bool:
    """Whether a certificate signed by a retired CA has the key, user and groups of its Credential.

    A leaked CA key can sign anything, but does not reveal the private key that the Credential was made for.
    """
    name, groups, *_ = named(credential.user, credential.groups)
    return (credential.digest, name, {*groups}) == (user.retired_ca_key_digest, user.name, {*user.groups})


class Credentials:
    """The cluster's Credential objects."""

    def __init__(self) -> None:
        self.by_uid: dict[str, api.Credential] = {}
        self._by_token: dict[str, api.Credential] = {}

    def add(self, credential: api.Credential) -> None:
        self.by_uid[credential.metadata.uid] = credential
        if credential.type == "Token":
            self._by_token[credential.digest] = credential

    def remove(self, credential: api.Credential) -> None:
        self.by_uid.pop(credential.metadata.uid, None)
        self._by_token.pop(credential.digest, None)

    def of_token(self, token: str) -> User:
        if (found := self._by_token.get(digest(token.encode(errors="replace")))) is None:
            raise Unauthenticated("the token is not known: it is wrong, has expired or has been revoked")
        return named(found.user, found.groups)._replace(credential=found.metadata.uid)

    def confirm(self, user: User, now: float) -> None:
        """Raises if the credential or certificate has ended. An open connection can outlive both."""
        found = self.by_uid.get(user.credential)
        if user.credential and (found is None or has_expired(found, now)):
            raise Unauthenticated(f'the credential of "{user.name}" has expired or has been revoked')
        if user.retired_ca_key_digest and not (found and _matches_credential(found, user)):
            raise Unauthenticated(
                f'the certificate of "{user.name}" ended when the CA was rotated: get a new one'
            )
        if now >= user.certificate_ends:
            # Its holder has most likely renewed it, and gets in by trying again.
            raise Unavailable("the certificate that this connection was made with has expired")
