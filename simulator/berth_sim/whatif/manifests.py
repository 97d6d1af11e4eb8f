"""What `apply` would store for some manifests."""

import json
from collections.abc import Callable, Sequence

from berth import api
from berth.errors import BerthError, Invalid, UnknownKind
from berth.machinery import codec, kinds, objects
from berth.machinery.kinds import Object
from berth.manifests import Document
from berth_apiserver.writes.apply import Apply
from berth_sim.store import Store
from berth_sim.whatif import dumps

_MOST_FAULTS = 100


def applied(
    documents: Sequence[Document], namespace: str, cluster: Store, warn: Callable[[str], None]
) -> list[Object]:
    """The objects that would change, in order. Raises Invalid, with every fault."""
    store = cluster.fork()
    faults: list[str] = []
    found: dict[str, Object] = {}
    store.watch(lambda change: found.update({change.object.metadata.uid: change.object}))
    # A dump may have a workload's pods and not the workload, which then takes the UID that they know.
    owners = {
        (obj.metadata.namespace, owner.kind, owner.name): owner.uid
        for kind in (api.Pod, api.ReplicaSet)
        for obj in cluster.everywhere(kind)
        if (owner := objects.controller_of(obj))
    }
    first = [kind.__name__ for kind in kinds.APPLIED_FIRST]
    for document in sorted(documents, key=lambda each: each.manifest.get("kind") not in first):
        try:
            obj = _apply(document, namespace, store, owners)
            old = cluster.get(type(obj), obj.metadata.namespace, obj.metadata.name)
            if (
                old
                and isinstance(obj, api.DaemonSet | api.StatefulSet)
                and obj.spec.template == old.spec.template
            ):
                obj = without_rollout(obj)
            found[obj.metadata.uid] = obj
        except UnknownKind as error:
            warn(str(document.locate(error)[0]))
        except BerthError as error:
            faults += map(str, document.locate(error))
    if faults:
        raise Invalid("\n".join(faults[:_MOST_FAULTS]))
    return [*found.values()]


def _apply(
    document: Document, namespace: str, store: Store, owners: dict[tuple[str, str, str], str]
) -> Object:
    kind, scope, name = document.identify(namespace)
    if kind.read_only:
        raise UnknownKind(f"Berth keeps {kind.plural} itself")
    dumps.provide_namespace(store, scope)
    if not name:
        obj = codec.from_manifest(document.manifest)
        obj.metadata.namespace = scope
        return store.create(obj)
    step = Apply(json.dumps(document.manifest), scope, f"applied/{store.request_id()}")
    step.uid = owners.get((scope, kind.name, name), "")
    return store.run(step)


def without_rollout(workload: Object) -> Object:
    """Pods of a dump bear another program's hash of their template, and would all seem out of date."""
    settled = objects.copy(workload)
    settled.spec.update_strategy.Clear()
    settled.spec.update_strategy.type = "OnDelete"
    return settled
