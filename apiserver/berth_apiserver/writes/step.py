"""What every kind of write has in common."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from ipaddress import IPv4Network
from typing import NamedTuple

from berth import api
from berth.conventions import services
from berth.conventions.node_health import DEFAULT_TOLERATION_SECONDS
from berth.errors import Conflict
from berth.machinery import kinds, objects
from berth.machinery.compact import unpack
from berth.machinery.kinds import Kind, Object
from berth_apiserver.access.actions import Action
from berth_apiserver.store import naming
from berth_apiserver.store.cache import UNREAD_BY_ADMISSION, Cache, Entry
from berth_apiserver.store.layout import Name
from berth_apiserver.store.ledger import Charge, Ledger, Tally, add
from berth_apiserver.store.namespaces import POLICY_KINDS, Contents, Policy
from berth_apiserver.store.templates import Templates

CREATED, CHANGED = api.WriteResult.CREATED, api.WriteResult.CHANGED
UNCHANGED, DELETED = api.WriteResult.UNCHANGED, api.WriteResult.DELETED
NAMESPACE, LOCAL_QUEUE = kinds.find("namespaces"), kinds.find("localqueues")
_PRIORITY_CLASS = kinds.find("priorityclasses")
# Cached, since every pod creation reads all PriorityClasses.
_parse_class = lru_cache(256)(api.PriorityClass.FromString)
_NO_POLICY = Policy()


class Decision(NamedTuple):
    outcome: api.WriteResult.Outcome
    # The object to store. `decide_unparsed` gives a pod's encoded bytes instead.
    obj: Object
    # False if there is nothing to store.
    writes: bool = True
    # Other objects that change in the same commit, provided that they are still as the cache has them.
    also: Sequence[Object] = ()
    # The cluster IPs and ports that a Service takes or frees, each with its holder from now on.
    allocations: Mapping[str | int, Name | None] = {}
    # Whether the commit must check that the Namespace is unchanged. A create always checks that.
    checks_namespace: bool = False
    # What to tell the caller, and what to add to the audit log.
    warnings: Sequence[str] = ()
    audit: str = ""
    # What it adds to the use of its namespace's quotas.
    charge: Charge | None = None


class Defaults(NamedTuple):
    """What an API server's flags say of new objects."""

    toleration_seconds: int = DEFAULT_TOLERATION_SECONDS
    cluster_ips: IPv4Network = services.CLUSTER_IPS


class View:
    """The cluster as a step sees it: the cache, with what earlier steps of its batch have decided."""

    def __init__(self, cache: Cache, defaults: Defaults, now: float, is_retry: bool = False) -> None:
        self.cache = cache
        self.now = now
        self.defaults = defaults
        self.is_retry = is_retry
        self.decided: dict[tuple[Kind, Name], Decision] = {}
        if cache.templates.second != int(now):
            cache.templates = Templates(int(now))
        # Calls share the cache's templates. A view that may differ from the cache has its own.
        self._templates = self._cached_templates = cache.templates
        # Taken before any step decides, since the cache may advance between two steps.
        self.allocations_unchanged = cache.allocations
        self.allocations: dict[str | int, Name | None] = {}
        self._priority_classes: list[api.PriorityClass] | None = None
        # The bytes and objects that earlier steps add, by namespace and by whether they are Events.
        self.growth: dict[tuple[str, bool], list[int]] = {}
        self.charged: dict[Ledger, Tally] = {}
        # The namespaces whose quotas or LimitRanges earlier steps change. Their policy is made when needed.
        self.new_policies: dict[str, Policy | None] = {}
        # The namespaces in which earlier steps store a LocalQueue.
        self._with_new_local_queue: set[str] = set()

    def get(self, kind: Kind, name: Name) -> Object:
        """A private copy, or None."""
        if decision := self.decided.get((kind, name)):
            return None if decision.outcome == DELETED else objects.copy(unpack(decision.obj))
        return self.cache.get(kind, name)

    def record(self, kind: Kind, name: Name, decision: Decision) -> None:
        self.decided[kind, name] = decision
        if kind not in UNREAD_BY_ADMISSION:
            self._templates = Templates()
        if decision.allocations:
            self.allocations.update(decision.allocations)
        if kind is _PRIORITY_CLASS:
            self._priority_classes = None
        elif kind is LOCAL_QUEUE and decision.outcome != DELETED:
            self._with_new_local_queue.add(name[0])
        if decision.charge:
            add(self.charged.setdefault(decision.charge.ledger, defaultdict(int)), decision.charge.amounts)
        if kind in POLICY_KINDS:
            self.new_policies[name[0]] = None

    def templates(self) -> Templates:
        if self._cached_templates is not self.cache.templates:
            self._templates, self._cached_templates = Templates(), self.cache.templates
        return self._templates

    def policy(self, namespace: str) -> Policy:
        contents = self.cache.namespaces.get(namespace)
        if namespace not in self.new_policies:
            return contents.policy if contents else _NO_POLICY
        if policy := self.new_policies[namespace]:
            return policy
        contents = contents or Contents(namespace)
        decided = {
            (kind, name[1]): self.get(kind, name) for kind, name in self.decided if name[0] == namespace
        }
        policies = {
            key: obj for key, obj in (contents.policies | decided).items() if obj and key[0] in POLICY_KINDS
        }
        policy = self.new_policies[namespace] = contents.policy_of(
            policies, self.cache.guard(namespace).revision
        )
        if policy.ledger:
            for (kind, name), obj in decided.items():
                policy.ledger.note(kind, name, obj.SerializeToString() if obj else b"")
        return policy

    def has_local_queue(self, namespace: str) -> bool:
        contents = self.cache.namespaces.get(namespace)
        return bool(contents and contents.objects.get(LOCAL_QUEUE)) or namespace in self._with_new_local_queue

    def holder(self, held: str | int) -> Name | None:
        """The Service that has a cluster IP or a port."""
        return self.allocations.get(held, self.cache.holders.get(held))

    def holds_anything(self, namespace: str) -> bool:
        return namespace in self.cache.namespaces

    def priority_classes(self) -> list[api.PriorityClass]:
        """They are shared, so never change one."""
        if self._priority_classes is None:
            stored = self.cache.objects[_PRIORITY_CLASS]
            classes = {name: _parse_class(entry.data) for name, entry in stored.items()}
            classes |= {at[1]: self.get(*at) for at in self.decided if at[0] is _PRIORITY_CLASS}
            self._priority_classes = [found for name in sorted(classes) if (found := classes[name])]
        return self._priority_classes


class Step(ABC):
    """One item of a write call. It does no I/O, and is asked again whenever its object has changed."""

    inert_fields: Sequence[str] = ()
    # Whether it decides by objects that its commit can't check, and so needs a cache that is up to date.
    needs_synced_cache = False
    # Whether the caller supplies the object's contents, which the authorizer must then check.
    has_user_content = False
    # Names its request and item. It is stored with the value, so that a retry can find the write.
    mark = b""
    # For RBAC: the verb if the object is absent and if it exists, and any subresource.
    verbs: tuple[str, str] = ("update", "update")
    subresource = ""
    # The verb that it was last tried as.
    tried = ""
    # Whether it has been handed to etcd.
    is_sent = False
    # The `audit` of the decision that was carried out.
    audit = ""

    def __init__(self, kind: Kind, namespace: str, name: str) -> None:
        self.kind = kind
        self.name = naming.name(kind, namespace, name)

    def verb(self, old: Object) -> str:
        return self.verbs[old is not None]

    def action(self, verb: str) -> Action:
        """As in Kubernetes, the right to create can't be narrowed to some names."""
        name = "" if verb == "create" and not self.subresource else self.name[1]
        return Action.on(verb, self.kind, self.name[0], name, self.subresource)

    def locate(self, view: View) -> Name:
        """The object that this step is about."""
        return self.name

    def decide_unparsed(self, stored: Entry, view: View) -> Decision | None:
        """A fast path for `decide` on the stored bytes. None if it does not apply, or for any refusal."""
        return None

    @abstractmethod
    def decide(self, old: Object, view: View) -> Decision:
        """What to make of the object, which is None if absent and ours to alter. Raises BerthError."""

    def require(self, old: Object, uid: str, version: str = "") -> None:
        """Check that the object exists, and meets the preconditions that are given."""
        if old is None:
            raise naming.not_found(self.kind, self.name[1])
        if uid and uid != old.metadata.uid:
            raise Conflict(f"{self} has the UID {old.metadata.uid}, not {uid[:64]}: it has been replaced")
        if version and version != old.metadata.resource_version:
            raise Conflict(
                f"{self} has changed since resourceVersion {version[:64]}: read it again, then retry"
            )

    def __str__(self) -> str:
        return naming.shown(self.kind, self.name[1])
