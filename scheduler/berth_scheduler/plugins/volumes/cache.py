"""The volumes that a claim which waits for its pod could be bound to."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Demand
from berth.machinery import objects, selectors
from berth_scheduler.framework import Index, NodeTable
from berth_scheduler.plugins.node_terms import ANYWHERE, Term, Terms, terms_of
from berth_scheduler.plugins.volumes.claims import ClaimName

_KEPT_OFFERS = 64


def reach(volume: api.PersistentVolume) -> Terms:
    """The nodes that can use a volume. As in Kubernetes, only their labels are looked at."""
    affinity = volume.spec.node_affinity
    if not affinity.HasField("required"):
        return ANYWHERE
    return tuple(Term(term.labels) for term in terms_of(*affinity.required.node_selector_terms))


def reaches(terms: Terms, labels: Mapping[str, str]) -> bool:
    return any(selectors.matches(term.labels, labels) for term in terms)


class VolumeCandidates:
    """Some volumes, filed by a label that they need, so that a node is tried only against its own."""

    def __init__(self, offered: Iterable[api.PersistentVolume]) -> None:
        ranked = sorted(offered, key=volumes.rank)
        self._volumes = [(volume.metadata.name, reach(volume)) for volume in ranked]
        self._ranks: defaultdict[tuple[str, str] | None, list[int]] = defaultdict(list)
        self.keys: set[str] = set()
        for rank, (_, terms) in enumerate(self._volumes):
            for term in terms:
                self.keys.update(each.key for each in term.labels)
                listed = next((each for each in term.labels if each.operator == "In"), None)
                for label in [(listed.key, value) for value in listed.values] if listed else [None]:
                    self._ranks[label].append(rank)

    def __len__(self) -> int:
        return len(self._volumes)

    def smallest(self, labels: Mapping[str, str], taken: Container[str]) -> str | None:
        """The name of the smallest volume that a node with these labels can use."""
        for rank in heapq.merge(*(self._ranks.get(label, ()) for label in (None, *labels.items()))):
            name, terms = self._volumes[rank]
            if name not in taken and reaches(terms, labels):
                return name
        return None


NOTHING = VolumeCandidates(())


class Pick(NamedTuple):
    """How a claim is to be served: by this volume or, with none, by a new one for this node."""

    claim: api.ObjectReference
    node: str
    volume: str


class Booking(NamedTuple):
    """The picks for one pod."""

    picks: list[Pick]
    timeout_seconds: float


class VolumeCache(Index):
    """The volumes, and the picks that the cluster may not show yet.

    Until the free volumes change, like claims get the very same offer.
    """

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.bookings: dict[str, Booking] = {}
        # By the claim's UID, and then the pod's: pods that share a claim share its pick.
        self._picks: dict[str, dict[str, Pick]] = {}
        self._picked: Counter[str] = Counter()
        self._free: dict[str, api.PersistentVolume] = {}
        self._reserved: dict[ClaimName, dict[str, api.PersistentVolume]] = {}
        self._reserved_for: dict[str, ClaimName] = {}
        self._offer = lru_cache(_KEPT_OFFERS)(self._new_offer)
        for volume in nodes.objects.list(api.PersistentVolume):
            self._file(volume, gone=False)
        nodes.objects.followers[api.PersistentVolume].append(self._file)

    def offer(self, claim: api.PersistentVolumeClaim) -> VolumeCandidates:
        """A claim for which a volume was reserved or picked is offered no other."""
        self.nodes.objects.version(api.PersistentVolume)
        meta, demand = claim.metadata, Demand.of(claim)
        # Whoever reserved the volume has checked its access modes.
        lenient = demand._replace(modes=frozenset())
        reserved = [
            volume
            for volume in self._reserved.get(ClaimName(meta.name, meta.namespace), {}).values()
            if volumes.is_reserved_for(volume, claim) and not lenient.mismatch(volume)
        ]
        if reserved:
            return VolumeCandidates(reserved)
        if pick := self._pick(claim):
            return VolumeCandidates(filter(None, [self._free.get(pick.volume)]))
        return self._offer(demand)

    def selected_node(self, claim: api.PersistentVolumeClaim) -> str | None:
        """The node for which a volume is being made, or is about to be."""
        pick = self._pick(claim)
        return claim.metadata.annotations.get(
            volumes.SELECTED_NODE, pick.node if pick and not pick.volume else None
        )

    def book(self, pod_uid: str, booking: Booking) -> None:
        self.bookings[pod_uid] = booking
        for pick in booking.picks:
            self._picks.setdefault(pick.claim.uid, {})[pod_uid] = pick
            self._count(pick, 1)

    def release(self, pod_uid: str) -> None:
        booking = self.bookings.pop(pod_uid, None)
        for pick in booking.picks if booking else ():
            del self._picks[pick.claim.uid][pod_uid]
            if not self._picks[pick.claim.uid]:
                del self._picks[pick.claim.uid]
            self._count(pick, -1)

    def _pick(self, claim: api.PersistentVolumeClaim) -> Pick | None:
        return next(iter(self._picks.get(claim.metadata.uid, {}).values()), None)

    def _count(self, pick: Pick, change: int) -> None:
        self._picked[pick.volume] += change
        if not self._picked[pick.volume]:
            del self._picked[pick.volume]
        if pick.volume in self._free:
            self._offer.cache_clear()
        self.nodes.objects.touch(api.PersistentVolume)

    def _file(self, volume: api.PersistentVolume, gone: bool) -> None:
        name = volume.metadata.name
        if self._free.pop(name, None) and name not in self._picked:
            self._offer.cache_clear()
        if claim := self._reserved_for.pop(name, None):
            del self._reserved[claim][name]
            if not self._reserved[claim]:
                del self._reserved[claim]
        if gone or objects.is_deleting(volume):
            return
        if volumes.is_free(volume):
            self._free[name] = volume
            self._offer.cache_clear()
        elif volume.spec.HasField("claim_ref"):
            claim = ClaimName(volume.spec.claim_ref.name, volume.spec.claim_ref.namespace)
            self._reserved_for[name] = claim
            self._reserved.setdefault(claim, {})[name] = volume

    def _new_offer(self, demand: Demand) -> VolumeCandidates:
        free = (volume for name, volume in self._free.items() if name not in self._picked)
        return VolumeCandidates(filter(demand.is_met_by, free))
