"""The cluster's roles, bindings and credentials, kept in step with the cache."""

from collections.abc import Sequence
from functools import lru_cache, partial

from cryptography import x509

from berth.errors import Unauthenticated
from berth.machinery import kinds
from berth.machinery.kinds import Kind
from berth_apiserver.access import tokens, users
from berth_apiserver.access.rbac import Policy
from berth_apiserver.access.users import Credentials, User
from berth_apiserver.store.cache import Cache
from berth_apiserver.store.store import Store
from berth_apiserver.store.watchers import Watcher

CREDENTIAL = kinds.find("credentials")
_KINDS = (CREDENTIAL, *map(kinds.find, ("roles", "clusterroles", "rolebindings", "clusterrolebindings")))


class Registry:
    # The topics that the `watcher` passed to the constructor must be subscribed to.
    TOPICS = tuple((kind, None) for kind in _KINDS)

    def __init__(self, store: Store, watcher: Watcher, authorities: Sequence[x509.Certificate]) -> None:
        """`authorities` lists the current CAs after a rotation, and is empty if no CA has been retired."""
        self._store, self._watcher = store, watcher
        self.of_certificate = lru_cache(16_384)(partial(users.of_certificate, authorities=authorities))
        self.signer = tokens.Signer(store.keys.derived(b"service account tokens"))
        # Rises whenever a role or binding changes.
        self.generation = 0
        self._load()

    @property
    def cache(self) -> Cache:
        return self._store.cache

    def refresh(self) -> None:
        """Apply pending changes. Callers do this before each decision, since a background task could lag."""
        if self._watcher.cut_off:
            self._watcher.cut_off = False
            self._load()
        while self._watcher.pending:
            _, kind, _, old, new = self._watcher.pending.popleft()
            if old:
                self._index(kind).remove(old.decode())
            if new:
                self._index(kind).add(new.decode())
            self.generation += kind is not CREDENTIAL

    def of_header(self, authorization: str) -> User:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("the call has neither a client certificate nor a bearer token")
        return self.of_token(token.strip())

    def of_token(self, token: str) -> User:
        return self.signer.user(token) if tokens.is_signed(token) else self.credentials.of_token(token)

    def confirm(self, user: User, now: float) -> None:
        """Raises if the user's credential has expired or been revoked. An open connection can outlive it."""
        self.credentials.confirm(user, now)
        if user.bound_to:
            tokens.confirm(user, self.cache, now)

    def _load(self) -> None:
        self.policy, self.credentials = Policy(), Credentials()
        self.generation += 1
        for kind in _KINDS:
            for entry in self.cache.objects[kind].values():
                self._index(kind).add(entry.decode())

    def _index(self, kind: Kind) -> Policy | Credentials:
        return self.credentials if kind is CREDENTIAL else self.policy
