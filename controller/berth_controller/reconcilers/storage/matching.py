"""Shares a class's free volumes out among its claims: oldest claim first, and the smallest volume that fits.

One plan covers the class, in the name of its first claim. Claims that chose apart would all choose alike.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import volumes
from berth.conventions.volumes import Claim, Demand, Volume
from berth.machinery import objects
from berth_controller.plan import BURST, Plan, Reconciler
from berth_controller.reconcilers.storage import claim as claims
from berth_controller.reconcilers.storage import index, provisioning
from berth_controller.state import State


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.PersistentVolume):
        names = {volumes.class_name(each) for each in claims.kept_by(change, state)} | {
            volumes.class_name(obj)
        }
    elif isinstance(obj, api.PersistentVolumeClaim):
        named = state.named(api.PersistentVolume, "", obj.spec.volume_name)
        names = {volumes.class_name(each) for each in (obj, change.previous, named) if each}
    elif isinstance(obj, api.StorageClass):
        names = {obj.metadata.name, ""}
    elif isinstance(obj, api.Node):
        waiting = index.awaiting(change, state, api.PersistentVolumeClaim)
        names = {volumes.class_name(state.by_uid[uid]) for uid in waiting}
    else:
        return
    for name in names:
        if index.first(state, "free", name) and (head := index.first(state, "unbound", name)):
            yield head.metadata.uid


def reconcile(head: Claim, state: State, now: float) -> Plan:
    name, plan = volumes.class_name(head), Plan()
    if index.first(state, "unbound", name) is not head or not claims.is_left_to_matching(head, state):
        return plan
    free_volumes = _FreeVolumes(
        volume for volume in index.find(state, "free", name) if not _is_asked_for(volume, state)
    )
    for claim in sorted(index.find(state, "unbound", name), key=_age):
        due_class = volumes.default_class(claim, state.everywhere(api.StorageClass))
        if objects.is_deleting(claim) or claims.kept_volume(claim, state) or due_class:
            continue
        if volume := free_volumes.take(Demand.of(claim)):
            plan.update.append(volumes.with_claim_ref(volume, claim))
        else:
            own = provisioning.plan(claim, state, now)
            plan.update += own.update
            plan.create += own.create
        if len(plan.update) + len(plan.create) >= BURST:
            plan.look_again(now)
            break
    return plan


def _age(claim: Claim) -> tuple[int, str, str]:
    return claim.metadata.creation_timestamp.seconds, claim.metadata.namespace, claim.metadata.name


def _is_asked_for(volume: Volume, state: State) -> bool:
    return any(
        volumes.is_bound(claim) or not (objects.is_deleting(claim) or Demand.of(claim).mismatch(volume))
        for claim in index.find(state, "naming", volume.metadata.name)
    )


class _FreeVolumes:
    """Volumes by size, and by label. A search resumes where that of an equal claim ended."""

    def __init__(self, free: Iterable[Volume]) -> None:
        self._sorted: defaultdict[tuple[str, str] | None, list[Volume]] = defaultdict(list)
        for volume in sorted(free, key=volumes.rank):
            for label in (None, *volume.metadata.labels.items()):
                self._sorted[label].append(volume)
        self._searches: dict[Demand, Iterator[Volume]] = {}
        self._taken: set[str] = set()

    def take(self, demand: Demand) -> Volume | None:
        if demand not in self._searches:
            self._searches[demand] = self._search(demand)
        return next(self._searches[demand], None)

    def _search(self, demand: Demand) -> Iterator[Volume]:
        labels = [(r.key, r.values[0]) for r in demand.selector if r.operator == "In" and len(r.values) == 1]
        row = min((self._sorted[label] for label in labels), key=len, default=self._sorted[None])
        for volume in row[bisect.bisect_left(row, demand.size, key=volumes.capacity) :]:
            if volume.metadata.name not in self._taken and demand.is_met_by(volume):
                self._taken.add(volume.metadata.name)
                yield volume


RECONCILER = Reconciler("persistentvolume-binder", affected, reconcile)
