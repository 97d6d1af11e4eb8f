"""ServiceAccounts' tokens: JWTs with Kubernetes' claims, which every API server can check and none stores."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jwt

from berth.errors import Unauthenticated
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.access import users
from berth_apiserver.access.users import User
from berth_apiserver.store.cache import Cache

# Also the audience that stands for this cluster's API.
ISSUER = "https://kubernetes.default.svc.cluster.local"
_ALGORITHM = "HS256"
_MAX_LENGTH = 16 << 10
# As in Kubernetes, a token stays valid this long after its bound object's deletionTimestamp.
_LEEWAY_SECONDS = 60
_BOUND = {"serviceaccount": "serviceaccounts", "pod": "pods", "secret": "secrets"}


def is_signed(token: str) -> bool:
    """Whether the token looks like a JWT. A Credential's token has no dot."""
    return token.count(".") == 2 and len(token) <= _MAX_LENGTH


class Signer:
    """The first key signs, and any of them verifies."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._keys = keys
        self.key_name = users.digest(keys[0])[:16]
        # A program sends the same token with each call.
        self.user = lru_cache(maxsize=4096)(lambda token: self.verified(token, [ISSUER])[0])

    def sign(self, account: Object, holder: Object, audiences: Sequence[str], now: int, seconds: int) -> str:
        """`holder` is the pod or Secret to bind it to, or None."""
        namespace = account.metadata.namespace
        about: dict[str, Any] = {"namespace": namespace}
        for obj in filter(None, (account, holder)):
            about[kinds.of(obj).singular] = {"name": obj.metadata.name, "uid": obj.metadata.uid}
        claims = {
            "iss": ISSUER,
            "sub": users.of_account(namespace, account.metadata.name),
            "aud": [*audiences] or [ISSUER],
            "iat": now,
            "nbf": now,
            "exp": now + seconds,
            "kubernetes.io": about,
        }
        return jwt.encode(claims, self._keys[0], _ALGORITHM)

    def verified(self, token: str, audiences: Sequence[str]) -> tuple[User, list[str]]:
        """Its user, and those of the audiences that it is for. `confirm` says whether it still holds."""
        # The times are left to `confirm`, since this answer is cached and the signer's clock may be ahead.
        untimed: Any = dict.fromkeys(("verify_exp", "verify_nbf", "verify_iat"), False)
        for key in self._keys:
            try:
                claims = jwt.decode(token, key, [_ALGORITHM], untimed, audience=audiences, issuer=ISSUER)
            except jwt.InvalidAudienceError:
                raise Unauthenticated("the token is meant for another audience") from None
            except (jwt.PyJWTError, ValueError, RecursionError):
                continue
            about = claims["kubernetes.io"]
            bound_to = tuple(
                (plural, about["namespace"], about[claim]["name"], about[claim]["uid"])
                for claim, plural in _BOUND.items()
                if claim in about
            )
            user = users.named(claims["sub"], ())._replace(bound_to=bound_to, token_ends=claims["exp"])
            return user, [each for each in audiences if each in claims["aud"]]
        raise Unauthenticated("the token is not known: it is wrong, or is another cluster's")


def confirm(user: User, cache: Cache, now: float) -> None:
    if now >= user.token_ends:
        raise Unauthenticated(f'the token of "{user.name}" has expired')
    for plural, namespace, name, uid in user.bound_to:
        obj = cache.get(kinds.find(plural), (namespace, name))
        is_there = obj is not None and obj.metadata.uid == uid
        if is_there and objects.is_deleting(obj):
            is_there = now < obj.metadata.deletion_timestamp.seconds + _LEEWAY_SECONDS
        # An empty UID means that a pod got the token before its default ServiceAccount existed.
        if uid and not is_there:
            raise Unauthenticated(f'the token of "{user.name}" is bound to {plural} "{name}", which is gone')
