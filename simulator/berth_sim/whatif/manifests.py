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
from berth_sim.whatif.owners import Owners

_MOST_FAULTS = 100
# Kinds that a plan skips. They are not validated, since manifests meant for Kubernetes may use settings that
# Berth refuses.
_SKIPPED_KINDS = (
    api.CustomResourceDefinition,
    api.CronJob,
    api.HorizontalPodAutoscaler,
    api.Ingress,
    api.IngressClass,
    api.Endpoints,
    api.Lease,
)


def applied(
    documents: Sequence[Document], namespace: str, cluster: Store, warn: Callable[[str], None]
) -> list[Object]:
    """The objects that would change, in order. Raises Invalid, with every fault."""
    store = cluster.fork()
    faults: list[str] = []
    found: dict[str, Object] = {}
    store.watch(lambda change: found.update({change.object.metadata.uid: change.object}))
    owners = Owners(cluster)
    for document in sorted(documents, key=lambda each: kinds.apply_order(each.manifest.get("kind"))):
        try:
            obj = _apply(document, namespace, store, owners)
            old = cluster.get(type(obj), obj.metadata.namespace, obj.metadata.name)
            if old is None and isinstance(obj, kinds.WORKLOADS):
                obj = _as_running(obj, document, owners, warn)
            found |= {each.metadata.uid: each for each in owners.history(old or obj, old is not None)}
            found[obj.metadata.uid] = obj
        except UnknownKind as error:
            warn(str(document.locate(error)[0]))
        except BerthError as error:
            faults += map(str, document.locate(error))
    if faults:
        raise Invalid("\n".join(faults[:_MOST_FAULTS]))
    return [*found.values()]


def _as_running(workload: Object, document: Document, owners: Owners, warn: Callable[[str], None]) -> Object:
    """A dump may have a workload's pods and not the workload. It keeps its size unless the file gives one."""
    size = owners.size(workload)
    if size is None:
        return workload
    kind = kinds.of(workload)
    warn(
        f"the dump lacks the {kind.name} {objects.name_of(workload)}, so what it is now is told from its "
        f"pods: add {kind.plural} to the dump"
    )
    if isinstance(workload, kinds.SCALED) and document.manifest["spec"].get("replicas") is None:
        workload = objects.copy(workload)
        workload.spec.replicas = size
    return workload


def _apply(document: Document, namespace: str, store: Store, owners: Owners) -> Object:
    kind, scope, name = document.identify(namespace)
    if kind.read_only:
        raise UnknownKind(f"Berth keeps {kind.plural} itself")
    if kind.message in _SKIPPED_KINDS:
        raise UnknownKind(f"{kind.plural} play no part in a plan")
    dumps.provide_namespace(store, scope)
    if not name:
        obj = codec.from_manifest(document.manifest)
        obj.metadata.namespace = scope
        return store.create(obj)
    step = Apply(json.dumps(document.manifest), scope, f"applied/{store.request_id()}")
    step.uid = owners.uid(scope, kind.name, name)
    return store.run(step)


def without_rollout(workload: Object) -> Object:
    """A copy with the OnDelete strategy, so that a DaemonSet only creates pods on new nodes."""
    settled = objects.copy(workload)
    settled.spec.update_strategy.Clear()
    settled.spec.update_strategy.type = "OnDelete"
    return settled
