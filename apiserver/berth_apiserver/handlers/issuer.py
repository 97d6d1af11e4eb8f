"""The calls of the Access service: reviews, and credentials."""

import re
import secrets
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

from berth import api
from berth.conventions import identities
from berth.errors import AlreadyExists, Forbidden, Invalid
from berth.machinery import kinds, objects
from berth_apiserver.access import users
from berth_apiserver.access.actions import Action
from berth_apiserver.access.node_authorizer import SIMULATED_NAME
from berth_apiserver.access.registry import CREDENTIAL, Registry
from berth_apiserver.access.users import User
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Identity, Pair
from berth_apiserver.store import layout, naming
from berth_apiserver.store.commit import Write
from berth_apiserver.store.layout import Put
from berth_apiserver.store.store import Store

_NODE = kinds.find("nodes")
# All that X.509 allows in a common name.
MAX_NAME_BYTES = 64
MAX_GROUPS = 32
_Key = ec.EllipticCurvePublicKey | rsa.RSAPublicKey


class Issuer:
    def __init__(
        self, store: Store, registry: Registry, authority: Pair | None, about: Callable[[], api.ClusterInfo]
    ) -> None:
        self._store, self._registry, self._authority, self._about = store, registry, authority, about

    async def review(self, request: api.ReviewRequest, authz: Authorizer) -> api.ReviewResponse:
        await self._store.sync()
        authz.confirm()
        if request.groups and not request.user:
            raise Invalid("groups can be given only together with a user")
        user = users.named(request.user, request.groups) if request.user else authz.user
        reply = api.ReviewResponse(
            user=user.name, groups=user.groups, renewal_due=self._is_due(user), cluster=self._about()
        )
        asked = request.action
        if asked.verb:
            action = Action(asked.verb, asked.group, asked.resource, asked.namespace, asked.name)
            reply.allowed = Authorizer(self._registry, user).allows(action)
        elif request.HasField("action"):
            held = dict.fromkeys(self._registry.policy.rules(user, asked.namespace))
            reply.rules.extend(rule.message() for rule in held)
        return reply

    async def issue(self, request: api.IssueRequest, authz: Authorizer) -> api.Issued:
        for path, name in (("user", request.user), *(("groups", each) for each in request.groups)):
            _check_name(path, name)
        if len(request.groups) > MAX_GROUPS:
            raise Invalid.at("groups", f"there may be at most {MAX_GROUPS}")
        key = self._read_key(request.public_key) if request.public_key else None
        token = "" if key else f"berth_{secrets.token_urlsafe(32)}"
        draft = _draft(request.user, [*dict.fromkeys(request.groups)], key, token)
        words = re.sub(r"[^a-z0-9]+", "-", request.user.lower()).strip("-")
        draft.metadata.name = f"{words or 'user'}-{draft.digest[:8]}"
        if lifetime := request.lifetime_seconds:
            draft.expiration_timestamp.seconds = draft.metadata.creation_timestamp.seconds + lifetime
        credential = await self._store_credential(draft, authz)
        certificate = self._sign(credential, key) if key else b""
        return api.Issued(credential=credential, token=token, certificate=certificate)

    async def join(self, request: api.JoinRequest, authz: Authorizer) -> api.Issued:
        node, most = request.node, MAX_NAME_BYTES - len(identities.NODE_PREFIX)
        if not naming.is_valid(node) or len(node) > most:
            raise Invalid.at("node", f'a name has up to {most} lower-case letters, digits, "-" and "."')
        if SIMULATED_NAME.fullmatch(node):
            raise Invalid.at("node", f'"{node}" is the name of a simulated node')
        key = self._read_key(request.public_key)
        draft = _draft(identities.NODE_PREFIX + node, [identities.NODES], key, "")
        draft.metadata.name = f"node-{node}"
        credential = await self._store_credential(draft, authz, node)
        return api.Issued(credential=credential, certificate=self._sign(credential, key))

    async def renew(self, _: api.RenewCertificateRequest, authz: Authorizer) -> api.Issued:
        await self._store.sync()
        authz.confirm()
        user = authz.user
        if not (user.certificate and self._is_due(user)):
            return api.Issued()
        credential = self._registry.credentials.by_uid[user.credential]
        # Whoever has the CA that is being rotated out can sign anything, so only the Credential counts.
        key = user.certificate.public_key()
        if users.digest(certificates.public_pem(key)) != credential.digest:
            raise Forbidden("that certificate's key is not the one that its Credential was made for")
        renewed = self._sign(credential, key)
        authz.audit_events.append((Action.on("renew", CREDENTIAL, name=credential.metadata.name), "changed"))
        return api.Issued(credential=credential, certificate=renewed)

    def _is_due(self, user: User) -> bool:
        """A certificate with no Credential is never due: it can't be revoked, so a stolen one must expire."""
        credential = self._registry.credentials.by_uid.get(user.credential)
        if not (user.certificate and credential):
            return False
        if self._authority and user.certificate.issuer != self._authority.certificate.subject:
            return True
        is_last = 0 < credential.expiration_timestamp.seconds <= user.certificate_ends
        return not is_last and datetime.now(UTC) >= certificates.renewal_time(user.certificate)

    async def _store_credential(
        self, draft: api.Credential, authz: Authorizer, node: str = ""
    ) -> api.Credential:
        """Store a Credential, or find the one that an earlier attempt stored."""
        name = "", draft.metadata.name
        while True:
            await self._store.sync()
            cache = self._store.cache
            old: api.Credential | None = cache.get(CREDENTIAL, name)
            if old and (old.user, old.groups, old.digest) == (draft.user, draft.groups, draft.digest):
                return old
            # Otherwise any holder of a join token could take over a node, and read its pods' Secrets.
            if node and (old or ("", node) in cache.objects[_NODE]):
                raise AlreadyExists(
                    f'the cluster already has a node "{node}": choose another name, or first run '
                    f"`berth delete node {node}` and `berth user revoke {draft.user}`"
                )
            if old:
                raise AlreadyExists(f'that key has the credential "{name[1]}" already: make another key')
            checks = [cache.unchanged(CREDENTIAL, name)]
            if node:
                checks.append(cache.unchanged(_NODE, ("", node)))
            action = Action.on("create", CREDENTIAL, name=name[1])
            authz.audit_events[:] = [(action, "unknown")]
            put = Put(layout.key(CREDENTIAL, name), draft.SerializeToString())
            (version,) = await self._store.write([Write(checks, [put])])
            authz.audit_events[:] = [(action, "created" if version else "Conflict")]
            if version:
                draft.metadata.resource_version = str(version)
                return draft

    def _read_key(self, pem: bytes) -> _Key:
        self._signer()
        try:
            key = serialization.load_pem_public_key(pem)
        except (ValueError, UnsupportedAlgorithm) as error:
            raise Invalid.at("publicKey", "is not a public key in PEM") from error
        if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in ("secp256r1", "secp384r1"):
            return key
        if isinstance(key, rsa.RSAPublicKey) and 2048 <= key.key_size <= 8192:
            return key
        raise Invalid.at("publicKey", "must be ECDSA on P-256 or P-384, or RSA of 2,048 to 8,192 bits")

    def _sign(self, credential: api.Credential, key: CertificatePublicKeyTypes) -> bytes:
        identity = Identity(credential.user, tuple(credential.groups), credential=credential.metadata.uid)
        signed = certificates.sign(self._signer(), identity, key, datetime.now(UTC), _end(credential))
        return certificates.pem(signed)

    def _signer(self) -> Pair:
        if self._authority is None:
            raise Forbidden("this API server signs no certificates: it was started without --ca-key")
        return self._authority


def _check_name(path: str, name: str) -> None:
    if not (name.isprintable() and name == name.strip() and 0 < len(name.encode()) <= MAX_NAME_BYTES):
        raise Invalid.at(
            path, f"a name has 1 to {MAX_NAME_BYTES} bytes of printable text, with no space around it"
        )


def _draft(user: str, groups: list[str], key: _Key | None, token: str) -> api.Credential:
    created = objects.timestamp(datetime.now(UTC).timestamp())
    return api.Credential(
        metadata=api.ObjectMeta(uid=str(uuid.uuid4()), creation_timestamp=created),
        user=user,
        groups=groups,
        type="Certificate" if key else "Token",
        digest=users.digest(certificates.public_pem(key) if key else token.encode()),
    )


def _end(credential: api.Credential) -> datetime | None:
    seconds = credential.expiration_timestamp.seconds
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
