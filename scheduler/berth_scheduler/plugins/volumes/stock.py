"""The volumes that a claim which waits for its pod could be bound to."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from berth import api, objects, quantity, selectors
from berth.selectors import Selector
from berth_scheduler.framework import Index, NodeTable, Shape
from berth_scheduler.plugins.node_terms import ANYWHERE, Term, Terms, terms_of
from berth_scheduler.plugins.volumes.claims import ClaimName, class_name

_KEPT_OFFERS = 64


def reach(volume: api.PersistentVolume) -> Terms:
    """The nodes that can use a volume. As in Kubernetes, only their labels are looked at."""
    affinity = volume.spec.node_affinity
    if not affinity.HasField("required"):
        return ANYWHERE
    return tuple(Term(term.labels) for term in terms_of(*affinity.required.node_selector_terms))


def reaches(terms: Terms, labels: Mapping[str, str]) -> bool:
    return any(selectors.matches(term.labels, labels) for term in terms)


def _size(amounts: Mapping[str, api.Quantity]) -> Fraction:
    return quantity.parse(amounts["storage"].string if "storage" in amounts else "0")


def _sort(obj: api.PersistentVolume | api.PersistentVolumeClaim) -> tuple[str, str, str]:
    """What a volume and its claim must have alike."""
    return class_name(obj), obj.spec.volume_mode or "Filesystem", obj.spec.volume_attributes_class_name


class Demand(NamedTuple):
    """What a claim asks of a volume."""

    size: Fraction
    sort: tuple[str, str, str]
    modes: frozenset[str]
    selector: Selector

    @classmethod
    def of(cls, claim: api.PersistentVolumeClaim) -> Demand:
        spec = claim.spec
        size, selector = _size(spec.resources.requests), selectors.from_message(spec.selector)
        return cls(size, _sort(claim), frozenset(spec.access_modes), selector)

    def is_held_by(self, volume: api.PersistentVolume) -> bool:
        """All that is asked of a volume that was reserved for the claim."""
        return _sort(volume) == self.sort and _size(volume.spec.capacity) >= self.size

    def is_met_by(self, volume: api.PersistentVolume) -> bool:
        return (
            self.is_held_by(volume)
            and self.modes.issubset(volume.spec.access_modes)
            and selectors.matches(self.selector, volume.metadata.labels)
        )


class Offer:
    """Some volumes, filed by a label that they need, so that a node is tried only against its own."""

    def __init__(self, volumes: Iterable[api.PersistentVolume]) -> None:
        ranked = sorted(volumes, key=lambda volume: (_size(volume.spec.capacity), volume.metadata.name))
        self._volumes = [(volume.metadata.name, reach(volume)) for volume in ranked]
        self._ranks: defaultdict[tuple[str, str] | None, list[int]] = defaultdict(list)
        self.keys: set[str] = set()
        for rank, (_, terms) in enumerate(self._volumes):
            for term in terms:
                self.keys.update(each.key for each in term.labels)
                listed = next((each for each in term.labels if each.operator == "In"), None)
                for label in [(listed.key, value) for value in listed.values] if listed else [None]:
                    self._ranks[label].append(rank)

    def smallest(self, labels: Mapping[str, str], taken: Container[str]) -> str | None:
        """The name of the smallest volume that a node with these labels can use."""
        for rank in heapq.merge(*(self._ranks.get(label, ()) for label in (None, *labels.items()))):
            name, terms = self._volumes[rank]
            if name not in taken and reaches(terms, labels):
                return name
        return None


NOTHING = Offer(())


class Stock(Index):
    """The volumes, sorted out anew when any has changed. Until then, like claims get the very same offer."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._version = -1
        self._available: list[api.PersistentVolume] = []
        self._reserved: dict[ClaimName, list[api.PersistentVolume]] = {}
        self._offer = lru_cache(_KEPT_OFFERS)(self._new_offer)

    def count(self, row: int, pod: Shape, change: int) -> None:
        """Pods make no difference."""

    def offer(self, claim: api.PersistentVolumeClaim) -> Offer:
        """A claim for which a volume was reserved is offered no other."""
        if self._version != (version := self.nodes.objects.version(api.PersistentVolume)):
            self._version = version
            self._take_stock()
        meta, demand = claim.metadata, Demand.of(claim)
        reserved = [
            volume
            for volume in self._reserved.get(ClaimName(meta.name, meta.namespace), ())
            if volume.spec.claim_ref.uid in ("", meta.uid) and demand.is_held_by(volume)
        ]
        return Offer(reserved) if reserved else self._offer(demand)

    def _take_stock(self) -> None:
        self._available, self._reserved = [], {}
        self._offer.cache_clear()
        for volume in self.nodes.objects.list(api.PersistentVolume):
            if objects.is_deleting(volume):
                continue
            if volume.spec.HasField("claim_ref"):
                owner = volume.spec.claim_ref
                self._reserved.setdefault(ClaimName(owner.name, owner.namespace), []).append(volume)
            elif volume.status.phase == "Available":
                self._available.append(volume)

    def _new_offer(self, demand: Demand) -> Offer:
        return Offer(filter(demand.is_met_by, self._available))
