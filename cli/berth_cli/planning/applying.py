"""What `apply` would store for some manifests, worked out on a snapshot."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from berth import api, codec, kinds, objects
from berth.errors import Invalid, UnknownKind
from berth.kinds import Object
from berth.objects import LAST_APPLIED
from berth_apiserver import merge, rules
from berth_cli import targets, terminal
from berth_cli.model.snapshot import ALL_KINDS, Snapshot, identified, located

if TYPE_CHECKING:
    from berth.manifests import Document

_OWNED = (api.Pod, api.ReplicaSet)


def applied(documents: Sequence[Document], namespace: str, cluster: Snapshot) -> list[Object]:
    """The objects that bear on placement, in order. Raises Invalid, with every fault."""
    model, found, faults = cluster.fork(), {}, []
    # A dump may have a workload's pods and not the workload, which then takes the UID that they know.
    owners = {
        (obj.metadata.namespace, owner.kind, owner.name): owner.uid
        for kind in _OWNED
        for obj in cluster.everywhere(kind)
        if (owner := objects.controller_of(obj))
    }
    for serial, document in enumerate(documents):
        try:
            obj = codec.from_manifest(document.manifest)
            if not obj.metadata.generate_name:
                targets.identify(document, namespace)
            meta = identified(obj, namespace or "default", serial).metadata
            old = model.get(type(obj), meta.namespace, meta.name) if isinstance(obj, ALL_KINDS) else None
            if old:
                obj = _merged(document, old, model)
            else:
                meta.uid = owners.get((meta.namespace, kinds.of(obj).name, meta.name), f"applied-{serial}")
                create(obj, model, time.time())
        except UnknownKind as error:
            terminal.note(f"Warning: {targets.locate(document, error)[0]}")
        except Invalid as error:
            faults.append(str(located(document, error)))
        else:
            if type(obj) in ALL_KINDS:
                model.put(obj)
                found[obj.metadata.uid] = obj
    if faults:
        raise Invalid("\n".join(faults[:100]))
    return [*_namespaces(model, cluster, found), *found.values()]


def create(obj: Object, cluster: Snapshot, now: float) -> None:
    """Give an object that has a name and a UID all else that a create would. Raises Invalid."""
    meta = obj.metadata
    meta.creation_timestamp.seconds, meta.resource_version = int(now), ""
    meta.ClearField("deletion_timestamp")
    if kinds.of(obj).has_status and not isinstance(obj, api.Node):
        obj.ClearField("status")
    if kinds.of(obj).read_only:
        raise UnknownKind(f"Berth keeps {kinds.of(obj).plural} itself")
    if fault := cluster.admit(obj):
        raise fault
    meta.resource_version = "1"


def _merged(document: Document, old: Object, cluster: Snapshot) -> Object:
    before = {}
    with contextlib.suppress(ValueError, RecursionError):
        before = json.loads(old.metadata.annotations.get(LAST_APPLIED, "{}"))
    obj = codec.from_manifest(
        merge.three_way(old.DESCRIPTOR, before, document.manifest, codec.to_manifest(old))
    )
    meta = obj.metadata
    meta.uid, meta.namespace, meta.generation = (
        old.metadata.uid,
        old.metadata.namespace,
        old.metadata.generation,
    )
    if kinds.of(obj).has_status:
        obj.status.CopyFrom(old.status)
    rules.prepare_update(obj, old, lambda: cluster.list(api.PriorityClass))
    if isinstance(obj, api.DaemonSet | api.StatefulSet) and obj.spec.template == old.spec.template:
        return without_rollout(obj)
    return obj


def without_rollout(workload: Object) -> Object:
    """Pods of a dump bear another program's hash of their template, and would all seem out of date."""
    settled = objects.copy(workload)
    settled.spec.update_strategy.Clear()
    settled.spec.update_strategy.type = "OnDelete"
    return settled


def _namespaces(model: Snapshot, cluster: Snapshot, found: Container[str]) -> list[api.Namespace]:
    """Those that had to be made up."""
    new = (
        each for each in model.list(api.Namespace) if not cluster.get(api.Namespace, "", each.metadata.name)
    )
    return [each for each in new if each.metadata.uid not in found]
