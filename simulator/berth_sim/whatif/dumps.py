"""Fills a store from a dump or a listing, which may be partial, and come from Kubernetes."""

import time
from collections.abc import Collection, Iterable
from typing import Any

from berth import api
from berth.conventions import pod_groups, volumes
from berth.errors import Invalid
from berth.machinery import codec, kinds, objects
from berth.machinery.kinds import Object
from berth.manifests import Document
from berth_apiserver import rules
from berth_scheduler.core import Scheduler
from berth_scheduler.plugins import unmodelled
from berth_sim.store import Store
from berth_sim.whatif import attachments, foreign, kueue

# In this order, whatever an object's defaults depend on comes before it.
KINDS = (
    *dict.fromkeys((api.PriorityClass, api.StorageClass, *Scheduler.KINDS, *kinds.QUEUES)),
    api.RuntimeClass,
    api.LimitRange,
    api.ResourceQuota,
)
# With those that only controllers read.
ALL_KINDS = (*dict.fromkeys((*KINDS, api.Deployment, api.DaemonSet, api.Job, api.ControllerRevision)),)

# Much of a dump's bulk, which no decision reads.
_UNREAD = {"metadata": ("managedFields",)}
# Container statuses are read only for in-place resizes. Each maps to its list in the pod's spec.
_STATUSES = {"containerStatuses": "containers", "initContainerStatuses": "initContainers"}
_MOST_NAMED = 8


def store_of(found: Iterable[Object]) -> Store:
    add(store := Store(time.time()), found)
    return store


def add(store: Store, found: Iterable[Object]) -> None:
    """Store objects, even invalid ones. Each is defaulted, and replaces any of the same name."""
    uids = {obj.metadata.uid for obj in store}
    for obj in sorted(found, key=lambda obj: ALL_KINDS.index(type(obj))):
        meta = obj.metadata
        complete(store, obj)
        if not meta.uid or meta.uid in uids:
            meta.uid = f"made-up-{store.request_id()}"
        uids.add(meta.uid)
        store.put(obj)


def provide_namespace(store: Store, name: str) -> None:
    if name and not store.get(api.Namespace, "", name):
        namespace = api.Namespace(metadata=api.ObjectMeta(name=name, uid=f"made-up-{name}"))
        _prepare(store, namespace)
        store.put(namespace)


def complete(store: Store, obj: Object) -> Invalid | None:
    """Apply the API server's defaults, but keep stored values. Returns the validation error, if any."""
    meta = obj.metadata
    provide_namespace(store, meta.namespace)
    was_stored = bool(meta.uid and meta.resource_version)
    if isinstance(obj, api.Pod):
        # A dump may lack the service account. A later update would default it, and be refused for changing
        # it.
        spec = obj.spec
        spec.service_account = spec.service_account_name = (
            spec.service_account_name or spec.service_account or "default"
        )
        # Defaulting a stored pod again would merge its current labels into its affinity selectors.
        return None if was_stored and obj.spec.scheduler_name else _complete_pod(store, obj)
    is_new_claim = isinstance(obj, api.PersistentVolumeClaim) and not was_stored
    if is_new_claim and (due := volumes.default_class(obj, store.list(api.StorageClass))):
        obj.spec.storage_class_name = due
    return _prepare(store, obj)


def _complete_pod(store: Store, pod: api.Pod) -> Invalid | None:
    spec = pod.spec
    given = {name: getattr(spec, name) for name in ("priority", "preemption_policy") if spec.HasField(name)}
    # Cleared meanwhile, so that a workload's pods share one cached validation.
    given["node_name"], spec.node_name = spec.node_name, ""
    if "priority" in given and not store.get(api.PriorityClass, "", spec.priority_class_name):
        given["priority_class_name"] = spec.priority_class_name
    for name in given:
        spec.ClearField(name)
    fault = _prepare(store, pod)
    for name, value in given.items():
        setattr(pod.spec, name, value)
    return fault


def _prepare(store: Store, obj: Object) -> Invalid | None:
    # `prepare_create` resets the status of everything but a Node, so save it and put it back.
    has_status = kinds.of(obj).has_status and obj.HasField("status") and not isinstance(obj, api.Node)
    status = objects.copy(obj.status) if has_status else None
    generation = obj.metadata.generation
    try:
        rules.prepare_create(obj, lambda: store.everywhere(api.PriorityClass))
    except Invalid as fault:
        return fault
    finally:
        obj.metadata.generation = generation or obj.metadata.generation
        if status is not None:
            obj.status.CopyFrom(status)
    return None


def read(documents: Iterable[Document], wanted: Collection[type[Object]] = KINDS) -> tuple[list[Object], str]:
    """The objects in a dump of the wanted kinds, and a note on what was passed over, if anything was."""
    # Files may overlap, and then the later copy counts.
    found: dict[tuple[type[Object], str], Object] = {}
    unknown_kinds: set[str] = set()
    unknown_fields: set[str] = set()
    for document in (documents := pod_groups.translated([*documents])):
        manifest = document.manifest
        api_version, name = manifest.get("apiVersion"), manifest.get("kind")
        if name == attachments.KIND:
            continue
        if api_version and name and isinstance(api_version, str) and isinstance(name, str):
            try:
                if kinds.of_manifest(api_version, name).message not in wanted:
                    continue
            except Invalid:
                unknown_kinds.add(f"{name[:100]} ({api_version[:100]})")
                continue
        try:
            obj = codec.from_manifest_leniently(_trimmed(manifest), unknown := set[str]())
            identified(obj, "default", serial=len(found))
        except Invalid as error:
            raise document.invalid(error) from None
        found[type(obj), objects.name_of(obj)] = obj
        unknown_fields |= unknown
        unmodelled.mark(obj, unknown)
        if isinstance(obj, api.Pod):
            unmodelled.pin_if_static(obj)
    attachments.note_on_csi_nodes(found.values(), documents)
    parts = [_listed("kinds", unknown_kinds), _listed("fields", unknown_fields)]
    adapted = kueue.adapted([*found.values()], foreign.queues_of_jobs(documents))
    return adapted, f"passed over {' and '.join(filter(None, parts))}" if any(parts) else ""


def identified(obj: Object, namespace: str, serial: int = 0) -> Object:
    """The object, with a name, and with a namespace if its kind has them."""
    meta = obj.metadata
    if not meta.name and not meta.generate_name:
        raise Invalid.at("metadata.name", "is required")
    meta.name = meta.name or f"{meta.generate_name}{serial}"
    meta.namespace = (meta.namespace or namespace) if kinds.of(obj).namespaced else ""
    return obj


def _trimmed(manifest: dict[str, Any]) -> dict[str, Any]:
    if isinstance(status := manifest.get("status"), dict):
        kept = {
            key: _resized(status[key], manifest, group) for key, group in _STATUSES.items() if key in status
        }
        manifest = manifest | {"status": status | kept}
    return manifest | {
        part: manifest[part] | dict.fromkeys(unread)
        for part, unread in _UNREAD.items()
        if isinstance(manifest.get(part), dict)
    }


def _resized(statuses: Any, pod: dict[str, Any], group: str) -> Any:
    """The resources of the containers that hold something other than what they ask for."""
    try:
        asked = {each["name"]: (each.get("resources") or {}).get("requests") for each in pod["spec"][group]}
        return [
            {key: each.get(key) for key in ("name", "resources", "allocatedResources")}
            for each in statuses
            if isinstance(held := each.get("resources"), dict)
            and not asked.get(each["name"])
            == held.get("requests")
            == each.get("allocatedResources", held.get("requests"))
        ]
    except (AttributeError, KeyError, TypeError):
        # Leave malformed input as it is, for the decoder to report.
        return statuses


def _listed(what: str, names: Collection[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"unknown {what} [{', '.join(sorted(names)[:_MOST_NAMED])}{more}]" if names else ""
