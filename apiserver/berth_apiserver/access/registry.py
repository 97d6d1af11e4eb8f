"""The cluster's roles, bindings and credentials, kept in step with the cache."""

from berth.machinery import kinds
from berth.machinery.kinds import Kind
from berth_apiserver.access.rbac import Policy
from berth_apiserver.access.users import Credentials
from berth_apiserver.store.cache import Cache
from berth_apiserver.store.store import Store
from berth_apiserver.store.watchers import Watcher

CREDENTIAL = kinds.find("credentials")
_KINDS = (CREDENTIAL, *map(kinds.find, ("roles", "clusterroles", "rolebindings", "clusterrolebindings")))


class Registry:
    # What its watcher must follow.
    TOPICS = tuple((kind, None) for kind in _KINDS)

    def __init__(self, store: Store, watcher: Watcher) -> None:
        self._store, self._watcher = store, watcher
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

    def _load(self) -> None:
        self.policy, self.credentials = Policy(), Credentials()
        self.generation += 1
        for kind in _KINDS:
            for entry in self.cache.objects[kind].values():
                self._index(kind).add(entry.decode())

    def _index(self, kind: Kind) -> Policy | Credentials:
        return self.credentials if kind is CREDENTIAL else self.policy
