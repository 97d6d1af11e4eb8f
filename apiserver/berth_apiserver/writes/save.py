"""Create, update and status update."""

from collections.abc import Callable

from berth import api
from berth.errors import AlreadyExists, Forbidden, Invalid
from berth.machinery import kinds, objects
from berth.machinery.kinds import Kind, Object
from berth_apiserver import rules
from berth_apiserver.merge.managers import Manager
from berth_apiserver.store import naming
from berth_apiserver.store.cache import POD
from berth_apiserver.store.layout import Name
from berth_apiserver.store.templates import Template
from berth_apiserver.writes import admission, builtin, queues, quota, tracing, tracking
from berth_apiserver.writes.allocate import allocate, check_share
from berth_apiserver.writes.delete import can_remove
from berth_apiserver.writes.step import CHANGED, CREATED, DELETED, NAMESPACE, UNCHANGED, Decision, Step, View

MAX_OBJECT_BYTES = 1 << 20
# Metadata that only the server sets.
_SERVER_METADATA = (
    *("uid", "resource_version", "generation", "creation_timestamp"),
    *("deletion_timestamp", "deletion_grace_period_seconds"),
)


class Save(Step):
    """A step that is given an object. Two steps have the same `seed` only if one is a retry of the other."""

    has_user_content = True
    # For a new object, in place of one made from the seed.
    uid = ""

    def __init__(self, obj: Object, seed: str, kind: Kind | None = None, manager: str = "berth") -> None:
        """`manager` is who will own the fields that it changes, if the object keeps track of that."""
        super().__init__(kind or kinds.of(obj), obj.metadata.namespace, obj.metadata.name)
        if self.kind.refusal:
            raise Forbidden(self.kind.refusal)
        self._manager = manager
        obj.DiscardUnknownFields()
        # Kept as bytes: parsed, the items of one large call could take a hundred times its size.
        self._data: bytes = obj.SerializeToString()
        self.seed = f"{seed}/{self.kind.resource}"
        self.generate_name: str = "" if self.name[1] else obj.metadata.generate_name
        self._check_size(len(self._data))
        if self.kind is POD and self.verbs[0] == "create" and obj.spec.node_name:
            # Needs a synced cache: a LocalQueue just created in its namespace would forbid nodeName.
            self.needs_synced_cache = True

    def given(self) -> Object:
        """A private copy of the caller's object."""
        return self.kind.message.FromString(self._data)

    def create(self, obj: Object, view: View) -> Decision:
        self.prepare(obj, view)
        meta = obj.metadata
        allocations = self._allocate(obj, None, view)
        size = self._check_size(obj.ByteSize())
        namespace = self._namespace(view)
        if self.kind.namespaced:
            if namespace is None:
                raise naming.not_found(NAMESPACE, meta.namespace)
            if objects.is_deleting(namespace):
                raise Forbidden(
                    f'{self} cannot be created: the namespace "{meta.namespace}" is being deleted'
                )
        decision = admission.admit(Decision(CREATED, obj, allocations=allocations), None, namespace, view)
        return quota.admit(self.kind, decision, None, size, view) if namespace else decision

    def prepare(self, obj: Object, view: View) -> None:
        """Complete and validate a new object."""
        meta = obj.metadata
        for field in _SERVER_METADATA:
            meta.ClearField(field)
        meta.namespace, meta.name = self.name
        meta.uid = self.uid or naming.uid(self.seed, self.name)
        meta.creation_timestamp.seconds = int(view.now)
        tracing.remove_annotation(obj)
        admission.fill(self.kind, obj, view)
        rules.prepare_create(obj, view.priority_classes, view.defaults.toleration_seconds, self.kind)

    def replace(self, obj: Object, old: Object, view: View) -> Decision:
        self.require(old, obj.metadata.uid, obj.metadata.resource_version)
        obj.metadata.namespace = self.name[0]
        _copy_fields(old.metadata, obj.metadata, _SERVER_METADATA)
        if self.kind.has_status and not self.kind.is_custom:
            _copy_fields(old, obj, ("status",))
        if self.kind is NAMESPACE and obj.spec != old.spec and view.holds_anything(self.name[1]):
            # Its finalizer must stay, or its contents would be left behind.
            obj.spec.CopyFrom(old.spec)
        tracing.remove_annotation(obj)
        warnings = queues.admit(obj, old, view)
        rules.prepare_update(obj, old, view.priority_classes, view.now, self.kind)
        tracing.keep_annotation(obj, old)
        if objects.is_deleting(obj) and can_remove(obj):
            return Decision(DELETED, obj)
        allocations = self._allocate(obj, old, view)
        self.track(obj, old, view)
        decision = self.changed(obj, old)._replace(allocations=allocations)
        decision = admission.admit(decision, old, self._namespace(view), view)
        if warnings:
            decision = decision._replace(warnings=[*decision.warnings, *warnings])
        if decision.writes and self.kind.namespaced:
            return quota.admit(self.kind, decision, old, obj.ByteSize(), view)
        return decision

    def replace_status(self, given: Object, old: Object, view: View) -> Decision:
        if not self.kind.has_status:
            raise Invalid(f"{self.kind.plural} have no status")
        self.require(old, given.metadata.uid, given.metadata.resource_version)
        obj = objects.copy(old)
        # A custom resource's rules take the status out of its content.
        part = "content" if self.kind.is_custom else "status"
        getattr(obj, part).CopyFrom(getattr(given, part))
        rules.prepare_status(obj, old, self.kind)
        self.track(obj, old, view)
        return self.changed(obj, old)

    def track(self, obj: Object, old: Object, view: View) -> None:
        if old.metadata.managed_fields or obj.metadata.managed_fields:
            manager = Manager(self._manager, subresource=self.subresource)
            tracking.record_update(self.kind, obj, old, manager, view.now)

    def changed(self, obj: Object, old: Object) -> Decision:
        if obj == old:
            return Decision(UNCHANGED, old, writes=False)
        self._check_size(obj.ByteSize())
        return Decision(CHANGED, obj)

    def _namespace(self, view: View) -> api.Namespace | None:
        return view.get(NAMESPACE, ("", self.name[0])) if self.kind.namespaced else None

    def _allocate(self, obj: Object, old: Object, view: View) -> dict[str | int, Name | None]:
        if not isinstance(obj, api.Service):
            return {}
        changes = allocate(obj, old, view.holder, self.seed, view.defaults.cluster_ips)
        if taken := [each for each, holder in changes.items() if holder]:
            check_share(self.name[0], taken, {**view.cache.holders, **view.allocations, **changes})
        return changes

    def _check_size(self, size: int) -> int:
        if size > MAX_OBJECT_BYTES:
            raise Invalid(f"{self} is too large: {size:,} bytes, and the limit is {MAX_OBJECT_BYTES:,}")
        return size


class Create(Save):
    verbs = ("create", "create")

    def locate(self, view: View) -> Name:
        if self.generate_name:
            for candidate in naming.generated(self.seed, self.generate_name):
                self.name = self.name[0], candidate
                taken = view.get(self.kind, self.name)
                if taken is None or self._is_ours(taken):
                    break
        return self.name

    def decide(self, old: Object, view: View) -> Decision:
        if old is None:
            return self._create_pod(view) if self.kind is POD else self.create(self.given(), view)
        if self._is_ours(old):
            return Decision(CREATED, old, writes=False)
        # As in Kubernetes, validation errors take precedence over AlreadyExists.
        self.prepare(self.given(), view)
        raise AlreadyExists(f"{self} already exists")

    def _create_pod(self, view: View) -> Decision:
        """Create a pod. Pods that differ only in name reuse the defaulting and validation of the first."""
        nameless = self._data
        if not self.generate_name:
            (pod := self.given()).metadata.name = ""
            nameless = pod.SerializeToString(deterministic=True)
        templates, key = view.templates(), (self.name[0], nameless)
        if (first := templates.get(key)) is None or not naming.is_valid(self.name[1]):
            decision = self.create(self.given(), view)
            templates.add(key, Template(decision.obj.SerializeToString(), decision.warnings, decision.audit))
            return decision
        pod = api.Pod.FromString(first.data)
        meta = pod.metadata
        meta.name, meta.uid = self.name[1], self.uid or naming.uid(self.seed, self.name)
        decision = Decision(CREATED, pod, warnings=first.warnings, audit=first.audit)
        return quota.admit(POD, decision, None, self._check_size(pod.ByteSize()), view)

    def _is_ours(self, obj: Object) -> bool:
        return bool(obj.metadata.uid == naming.uid(self.seed, self.name))


class Update(Save):
    def decide(self, old: Object, view: View) -> Decision:
        return self.replace(self.given(), old, view)


class EnsureBuiltin(Save):
    """A built-in object, as this release needs it."""

    def decide(self, old: Object, view: View) -> Decision:
        if old is None:
            return self.create(self.given(), view)
        obj = objects.copy(old)
        builtin.complete(obj, self.given())
        return self.changed(obj, old)


class UpdateStatus(Save):
    subresource = "status"
    has_user_content = False

    def decide(self, old: Object, view: View) -> Decision:
        return self.replace_status(self.given(), old, view)


class Edit(Save):
    """An update whose object is made from the stored one, and made anew if that changes meanwhile."""

    def __init__(
        self,
        named: Object,
        seed: str,
        kind: Kind,
        manager: str,
        verb: str,
        part: str,
        change: Callable[[Object], Object],
    ) -> None:
        super().__init__(named, seed, kind, manager)
        self.verbs, self.subresource, self.has_user_content = (verb, verb), part, part != "status"
        self._change = change

    def decide(self, old: Object, view: View) -> Decision:
        self.require(old, "")
        obj = objects.copy(self._change(old))
        if obj.metadata.name != self.name[1]:
            raise Invalid(f"the name of {self} cannot change")
        self._check_size(obj.ByteSize())
        return (self.replace_status if self.subresource == "status" else self.replace)(obj, old, view)


def _copy_fields(source: Object, target: Object, names: tuple[str, ...]) -> None:
    for name in names:
        target.ClearField(name)
    for field, value in source.ListFields():
        if (name := field.name) in names:
            if field.message_type:
                getattr(target, name).CopyFrom(value)
            else:
                setattr(target, name, value)
