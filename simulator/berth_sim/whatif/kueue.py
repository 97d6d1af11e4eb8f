"""Reads the dump of a Kubernetes cluster that runs Kueue, whose pods join queues in other ways."""

from collections.abc import Collection, Iterator, Mapping

from berth import api
from berth.conventions import queues
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.plugins import ON_KUBERNETES

# Kueue's label on the pods of a Job that it has admitted.
_ADMITTED_BY = "kueue.x-k8s.io/local-queue-name"
# A made-up flavor and ClusterQueue, whose quota is never reached.
_OUTSIDE, _PLENTY = "outside-kueue", "1P"


def is_kubernetes(found: Collection[Object]) -> bool:
    nodes = (obj for obj in found if isinstance(obj, api.Node))
    return any(node.status.node_info.kubelet_version.startswith("v1.") for node in nodes)


def adapted(found: list[Object], jobs: Mapping[tuple[str, str], str]) -> list[Object]:
    """`jobs` has the queue of each labelled Job in the dump, by namespace and name."""
    local = {(obj.metadata.namespace, obj.metadata.name) for obj in found if isinstance(obj, api.LocalQueue)}
    if not local:
        return found
    for pod in (obj for obj in found if isinstance(obj, api.Pod) and queues.LABEL not in obj.metadata.labels):
        meta, owner = pod.metadata, objects.controller_of(pod)
        of_job = jobs.get((meta.namespace, owner.name)) if owner and owner.kind == "Job" else None
        if name := meta.labels.get(_ADMITTED_BY) or of_job:
            meta.labels[queues.LABEL] = name
    if _berth_keeps_the_queues(found):
        return found
    without_default = {namespace for namespace, _ in local if (namespace, queues.DEFAULT) not in local}
    return [*found, *_outside(without_default, found)] if without_default and is_kubernetes(found) else found


def _berth_keeps_the_queues(found: Collection[Object]) -> bool:
    names = {obj.spec.scheduler_name for obj in found if isinstance(obj, api.Pod)}
    local = (obj for obj in found if isinstance(obj, api.LocalQueue))
    return ON_KUBERNETES.scheduler_name in names and not any(map(queues.is_run_by_kueue, local))


def _outside(namespaces: Collection[str], found: Collection[Object]) -> Iterator[Object]:
    """Without a default LocalQueue, Kueue leaves unlabelled pods alone, and Berth would keep them waiting."""
    nodes = (obj.status for obj in found if isinstance(obj, api.Node))
    resources = sorted({name for status in nodes for name in (*status.allocatable, *status.capacity)})
    quotas = [api.FlavorResourceQuota(name=name, nominal_quota={"string": _PLENTY}) for name in resources]
    group = api.ResourceGroup(covered_resources=resources, flavors=[{"name": _OUTSIDE, "resources": quotas}])
    meta = api.ObjectMeta(name=_OUTSIDE)
    yield api.ResourceFlavor(metadata=meta)
    yield api.ClusterQueue(metadata=meta, spec={"namespace_selector": {}, "resource_groups": [group]})
    for namespace in sorted(namespaces):
        meta = api.ObjectMeta(namespace=namespace, name=queues.DEFAULT)
        yield api.LocalQueue(metadata=meta, spec={"cluster_queue": _OUTSIDE})
