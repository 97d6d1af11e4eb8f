"""Updates `managedFields` on ordinary writes. An object has none until it is applied server-side."""

import contextlib
from collections.abc import Sequence

from berth import api
from berth.machinery import codec, objects
from berth.machinery.codec import Json
from berth.machinery.kinds import Kind, Object
from berth_apiserver.merge import field_sets, managers, shapes
from berth_apiserver.merge.field_sets import Difference
from berth_apiserver.merge.managers import Manager, Owners

# A client that sends just this asks to forget all managers.
_RESET = [api.ManagedFieldsEntry()]


def readable(*candidates: Sequence[api.ManagedFieldsEntry]) -> Owners | None:
    """The owners from the first of these lists that is non-empty and well formed."""
    for entries in filter(None, candidates):
        with contextlib.suppress(ValueError):
            return Owners(entries)
    return None


def manifest(kind: Kind, obj: Object) -> Json:
    """The object's manifest, without `managedFields`."""
    bare = objects.copy(obj)
    bare.metadata.ClearField("managed_fields")
    return codec.to_manifest(bare, kind)


def difference(kind: Kind, old: Json, new: Json, subresource: str) -> Difference:
    found = field_sets.difference(shapes.of(kind), old, new)
    return Difference(*(managers.ownable(each, kind.has_status, subresource) for each in found))


def record_update(kind: Kind, obj: Object, old: Object, manager: Manager, now: float) -> None:
    """As in Kubernetes, a client may rewrite the entries, and one that knows nothing of them loses none."""
    given = obj.metadata.managed_fields
    if [*given] == _RESET or not (owners := readable(given, old.metadata.managed_fields)):
        del given[:]
        return
    found = difference(kind, manifest(kind, old), manifest(kind, obj), manager.subresource)
    owners.take(manager, found)
    if found.changed:
        owners.stamp(manager, now, kind.api_version)
    store(kind, obj, owners)


def store(kind: Kind, obj: Object, owners: Owners) -> None:
    del obj.metadata.managed_fields[:]
    obj.metadata.managed_fields.extend(owners.entries(kind.api_version))
