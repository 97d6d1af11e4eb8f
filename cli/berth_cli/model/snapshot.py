"""A cluster's objects, from a dump or from a listing, for a scheduler in this process to look at."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from berth import api, codec, kinds, objects, volumes
from berth.errors import Invalid
from berth.kinds import Object
from berth.watching import Change
from berth_apiserver import rules
from berth_cli import targets
from berth_scheduler.core.profile import Profile
from berth_scheduler.core.scheduler import Scheduler

if TYPE_CHECKING:
    from berth.manifests import Document

# In this order, whatever an object's defaults depend on comes before it.
KINDS = (*dict.fromkeys((api.PriorityClass, api.StorageClass, *Scheduler.KINDS)),)
# With those that only controllers read.
ALL_KINDS = (*KINDS, api.Deployment, api.DaemonSet, api.Job, api.ControllerRevision)

# Much of a dump's bulk, which no decision reads.
_UNREAD = {"metadata": ("managedFields",), "status": ("containerStatuses", "initContainerStatuses")}
_MOST_NAMED = 8


class Snapshot:
    def __init__(self) -> None:
        self._held: dict[type[Object], dict[tuple[str, str], Object]] = {kind: {} for kind in ALL_KINDS}
        self._uids: set[str] = set()
        self.add(rules.system_priority_classes())

    def get(self, kind: type[Object], namespace: str, name: str) -> Object | None:
        return self._held[kind].get((namespace, name))

    def list(self, kind: type[Object], namespace: str = "") -> Sequence[Object]:
        return [obj for (where, _), obj in self._held[kind].items() if where == namespace]

    def everywhere(self, kind: type[Object]) -> Collection[Object]:
        return self._held[kind].values()

    def add(self, found: Iterable[Object]) -> None:
        """Take in objects, valid or not. Each replaces any of the same name, and is given what it lacks."""
        for obj in sorted(found, key=lambda obj: ALL_KINDS.index(type(obj))):
            meta = obj.metadata
            self.admit(obj)
            if not meta.uid or meta.uid in self._uids:
                meta.uid = f"made-up-{len(self._uids)}"
            self._uids.add(meta.uid)
            self.put(obj)

    def put(self, obj: Object) -> None:
        self._held[type(obj)][obj.metadata.namespace, obj.metadata.name] = obj

    def remove(self, obj: Object) -> None:
        del self._held[type(obj)][obj.metadata.namespace, obj.metadata.name]

    def fork(self) -> Snapshot:
        """Another that shares the objects, which neither may change."""
        other = Snapshot()
        other._held, other._uids = {kind: {**held} for kind, held in self._held.items()}, {*self._uids}
        return other

    def admit(self, obj: Object) -> Invalid | None:
        """Apply an API server's defaults, but keep what one has stored. Returns what it would object to."""
        meta = obj.metadata
        if meta.namespace and not self.get(api.Namespace, "", meta.namespace):
            self.add([api.Namespace(metadata=api.ObjectMeta(name=meta.namespace))])
        was_stored = bool(meta.uid and meta.resource_version)
        if isinstance(obj, api.Pod):
            # A second merge of matchLabelKeys would add labels that have changed since the first.
            return None if was_stored and obj.spec.scheduler_name else self._admit_pod(obj)
        is_new_claim = isinstance(obj, api.PersistentVolumeClaim) and not was_stored
        if is_new_claim and (due := volumes.due_class(obj, self.list(api.StorageClass))):
            obj.spec.storage_class_name = due
        return self._prepare(obj)

    def scheduler(self, profiles: Sequence[Profile]) -> Scheduler:
        scheduler = Scheduler(profiles)
        for kind in Scheduler.KINDS:
            # In order of name, so that the order within a dump can't change an answer.
            for _, obj in sorted(self._held[kind].items()):
                scheduler.observe(Change("ADDED", obj))
        return scheduler

    def _admit_pod(self, pod: api.Pod) -> Invalid | None:
        spec = pod.spec
        given = {
            name: getattr(spec, name) for name in ("priority", "preemption_policy") if spec.HasField(name)
        }
        # Without its node, a pod's spec is like its siblings', and the rules have the result at hand.
        given["node_name"], spec.node_name = spec.node_name, ""
        if "priority" in given and not self.get(api.PriorityClass, "", spec.priority_class_name):
            given["priority_class_name"] = spec.priority_class_name
        for name in given:
            spec.ClearField(name)
        fault = self._prepare(pod)
        for name, value in given.items():
            setattr(pod.spec, name, value)
        return fault

    def _prepare(self, obj: Object) -> Invalid | None:
        # The rules keep a node's status themselves, and start any other afresh.
        has_status = kinds.of(obj).has_status and obj.HasField("status") and not isinstance(obj, api.Node)
        status = objects.copy(obj.status) if has_status else None
        generation = obj.metadata.generation
        try:
            rules.prepare_create(obj, self._held[api.PriorityClass].values)
        except Invalid as fault:
            return fault
        finally:
            obj.metadata.generation = generation or obj.metadata.generation
            if status is not None:
                obj.status.CopyFrom(status)
        return None


def read(documents: Iterable[Document], wanted: Collection[type[Object]] = KINDS) -> tuple[list[Object], str]:
    """The objects in a dump of the wanted kinds, and a note on what was passed over, if anything was."""
    found: list[Object] = []
    strange_kinds: set[str] = set()
    strange_fields: set[str] = set()
    for document in documents:
        manifest = document.manifest
        api_version, name = manifest.get("apiVersion"), manifest.get("kind")
        if api_version and name and isinstance(api_version, str) and isinstance(name, str):
            try:
                if kinds.of_manifest(api_version, name).message not in wanted:
                    continue
            except Invalid:
                strange_kinds.add(f"{name[:100]} ({api_version[:100]})")
                continue
        try:
            obj = codec.from_manifest_leniently(_trimmed(manifest), strange_fields)
            found.append(identified(obj, "default", serial=len(found)))
        except Invalid as error:
            raise located(document, error) from None
    parts = [_listed("kinds", strange_kinds), _listed("fields", strange_fields)]
    return found, f"passed over {' and '.join(filter(None, parts))}" if any(parts) else ""


def identified(obj: Object, namespace: str, serial: int = 0) -> Object:
    """The object, with a name, and with a namespace if its kind has them."""
    meta = obj.metadata
    if not meta.name and not meta.generate_name:
        raise Invalid.at("metadata.name", "is required")
    meta.name = meta.name or f"{meta.generate_name}{serial}"
    meta.namespace = (meta.namespace or namespace) if kinds.of(obj).namespaced else ""
    return obj


def located(document: Document, error: Invalid) -> Invalid:
    return Invalid("\n".join(map(str, targets.locate(document, error))))


def _trimmed(manifest: dict[str, Any]) -> dict[str, Any]:
    return manifest | {
        part: manifest[part] | dict.fromkeys(unread)
        for part, unread in _UNREAD.items()
        if isinstance(manifest.get(part), dict)
    }


def _listed(what: str, names: Collection[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"unknown {what} [{', '.join(sorted(names)[:_MOST_NAMED])}{more}]" if names else ""
