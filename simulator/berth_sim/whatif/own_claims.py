"""`capacity` for a pod whose copies each get claims of their own, which may run out before the nodes do."""

from collections import Counter
from collections.abc import Callable, Sequence

from berth import api
from berth.conventions import gangs, volumes
from berth.errors import Forbidden
from berth.machinery import objects
from berth_scheduler.core import Profile, capacity, why
from berth_sim.scheduler import listing
from berth_sim.store import Store
from berth_sim.whatif.trial import Trial

MOST_COPIES = 10_000


def may_run_out(cluster: Store, pod: api.Pod) -> bool:
    """Whether claims could limit the count. If not, copies can share one claim, which is much faster."""
    namespace = pod.metadata.namespace
    for claim in _claims(cluster, pod):
        storage_class = cluster.get(api.StorageClass, "", volumes.class_name(claim))
        if (
            not (storage_class and volumes.provisions(storage_class))
            or "ReadWriteOncePod" in claim.spec.access_modes
            or cluster.everywhere(api.CSINode)
            or cluster.list(api.ResourceQuota, namespace)
        ):
            return True
    return False


def recount(
    found: why.Capacity,
    cluster: Store,
    profiles: Sequence[Profile],
    pod: api.Pod,
    on_progress: Callable[[str], None],
) -> None:
    """Make and place copies, as a plan would, until one is refused or has no place."""
    start = cluster.fork()
    for waiting in [each for each in start.everywhere(api.Pod) if not each.spec.node_name]:
        start.remove(waiting)
    trial, made, refusal = Trial(start, profiles, on_progress), 0, ""
    left: list[api.Pod] = []
    while not (left or refusal):
        try:
            for number in range(made, made := min(2 * made + 1, MOST_COPIES)):
                _add_copy(trial.store, pod, number)
        except Forbidden as error:
            refusal = str(error).partition("forbidden: ")[2]
        trial.settle()
        for fault in trial.cluster.controllers.not_created.values():
            refusal = str(fault).partition("forbidden: ")[2] or str(fault)
        left = [each for each in trial.followed() if not each.spec.node_name]
        refusal = refusal or (f"no more than {MOST_COPIES:,} are tried" if made == MOST_COPIES else "")
    nodes = Counter(each.spec.node_name for each in trial.followed() if each.status.phase == "Running")
    found["count"], found["nodes"] = nodes.total(), dict(sorted(nodes.items()))
    if refusal:
        found["runsOut"] = {refusal: len(nodes)}
    elif nodes:
        at_end = capacity(listing(trial.store), profiles, left[0], on_progress)["ruledOut"]
        found["runsOut"] = dict((Counter(at_end) - Counter(found["ruledOut"])).most_common())


def _claims(cluster: Store, pod: api.Pod) -> list[api.PersistentVolumeClaim]:
    """Those of its ephemeral volumes, and of its StatefulSet's templates."""
    meta = pod.metadata
    names = [
        f"{meta.name}-{each.name}" for each in pod.spec.volumes if each.volume_source.HasField("ephemeral")
    ]
    names += [_claim_name(each) for each in _from_templates(pod)]
    return [*filter(None, (cluster.get(api.PersistentVolumeClaim, meta.namespace, name) for name in names))]


def _claim_name(volume: api.Volume) -> str:
    return volume.volume_source.persistent_volume_claim.claim_name


def _from_templates(pod: api.Pod) -> list[api.Volume]:
    owner = objects.controller_of(pod)
    given = pod.spec.volumes if owner and owner.kind == "StatefulSet" else ()
    return [each for each in given if _claim_name(each) == f"{each.name}-{pod.metadata.name}"]


def _add_copy(store: Store, pod: api.Pod, number: int) -> None:
    """The first is the pod itself, whose claims are there already. Raises Forbidden."""
    copy: api.Pod = objects.copy(pod)
    meta, copy.spec.preemption_policy = copy.metadata, "Never"
    gangs.leave(meta, copy.spec)
    if number:
        for volume in _from_templates(copy):
            first = store.get(api.PersistentVolumeClaim, meta.namespace, _claim_name(volume))
            named = api.ObjectMeta(namespace=meta.namespace, name=f"{_claim_name(volume)}-copy-{number}")
            claim = api.PersistentVolumeClaim(metadata=named, spec=first and first.spec)
            claim.spec.volume_name = ""
            store.create(claim)
            volume.volume_source.persistent_volume_claim.claim_name = named.name
        meta.name, meta.uid = f"{meta.name}-copy-{number}", f"{meta.uid}-{number}"
    store.check_limits(copy)
    store.put(copy)
