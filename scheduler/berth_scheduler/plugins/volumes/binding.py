"""Keep the nodes that can reach a pod's bound volumes, and where its other claims could get theirs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Demand, class_name, waits_for_pod
from berth.machinery import objects, quantity
from berth.machinery.selectors import Requirement
from berth_scheduler.framework import (
    ClusterEvent,
    Filter,
    Mask,
    NodeTable,
    Reads,
    Reserve,
    Rows,
    Shape,
    Unplaceable,
)
from berth_scheduler.plugins.node_terms import ANYWHERE, Term, Terms, matching, mismatch
from berth_scheduler.plugins.volumes.cache import (
    NOTHING,
    Booking,
    Pick,
    VolumeCache,
    VolumeCandidates,
    reach,
    reaches,
)
from berth_scheduler.plugins.volumes.claims import claim_of, existing_claim

_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_NONE_TO_BIND = "node(s) didn't find available persistent volumes to bind"
_VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


class Waiting(NamedTuple):
    """A claim that is bound once its pod has a node. It has no name, so that like pods share answers."""

    size: Fraction
    storage_class: str
    offer: VolumeCandidates
    # Where the class can make a new volume.
    provisions: Terms
    # The node for which one is already being made.
    selected: str | None
    # The nodes where making one has lately failed.
    failed_on: frozenset[str]


class Claims(NamedTuple):
    # The name and reach of each bound volume that not every node can use, up to the first that is gone.
    bound: tuple[tuple[str, Terms], ...]
    gone: str
    # Smallest first, which is the order in which they pick their volumes.
    waiting: tuple[Waiting, ...]


@dataclass(frozen=True)
class _Labels:
    """A trait of just these labels, so that nodes which agree on them are judged once."""

    keys: frozenset[str]

    def __call__(self, node: api.Node) -> frozenset[tuple[str, str]]:
        labels = node.metadata.labels
        return frozenset((key, labels[key]) for key in self.keys if key in labels)


class VolumeBinding(Filter[Claims]):
    name = "VolumeBinding"
    sees_requests = False
    reads = Reads.NODE
    wakes_on = ClusterEvent.STORAGE | ClusterEvent.NODE_LABELS

    def prepare(self, pod: Shape, nodes: NodeTable) -> Claims | None:
        if not pod.spec.volumes:
            return None
        bound, gone, unbound = [], "", []
        for claim in nodes.timer.checking(usable_claims(pod, nodes)):
            name = claim.spec.volume_name
            if not volumes.is_bound(claim):
                unbound.append(waiting(claim, nodes))
            elif (volume := nodes.objects.get(api.PersistentVolume, name)) is None:
                gone = gone or name
            elif not gone and (terms := reach(volume)) is not ANYWHERE:
                bound.append((name, terms))
        need = Claims(tuple(bound), gone, tuple(sorted(unbound, key=lambda claim: claim.size)))
        return need if any(need) else None

    def filter(self, need: Claims, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        reached = matching(ANYWHERE, nodes, rows)
        for _, terms in need.bound:
            reached &= matching(terms, nodes, rows)
        return {
            _OUT_OF_REACH: ~reached,
            _NONE_TO_BIND: ~_served(need.waiting, nodes, rows),
            _VOLUME_GONE: reached & bool(need.gone),
        }

    def particulars(self, need: Claims, reason: str, nodes: NodeTable, row: int) -> str:
        node = nodes.infos[row].node
        if reason == _VOLUME_GONE:
            return f"volume {need.gone} doesn't exist"
        if reason == _OUT_OF_REACH:
            name, terms = next(each for each in need.bound if not matching(each[1], nodes, row))
            return f"volume {name} {mismatch(terms, node)}"
        for claim in need.waiting:
            if claim.selected not in (None, node.metadata.name):
                return f"a volume is being made for node {claim.selected}"
        claim = next(_unserved(need.waiting, node.metadata.labels))
        if node.metadata.name in claim.failed_on or (claim.failed_on and not claim.provisions):
            return f"class {claim.storage_class} has just failed to make a volume: see the claim's events"
        size = quantity.show("storage", int(claim.size))
        provisioning = mismatch(claim.provisions, node) if claim.provisions else "makes none"
        return f"no free volume suits a claim of {size}, and class {claim.storage_class} {provisioning}"


def usable_claims(pod: Shape, nodes: NodeTable) -> list[api.PersistentVolumeClaim]:
    """Raises Unplaceable."""
    # Two volumes may name one claim.
    claims = {}
    for volume in pod.spec.volumes:
        if (name := claim_of(volume, pod)) is None:
            continue
        maker = pod.identity if volume.volume_source.HasField("ephemeral") else None
        shown = f'persistentvolumeclaim "{name.name}"'
        if maker and nodes.objects.get(api.PersistentVolumeClaim, *name) is None:
            raise Unplaceable(f"waiting for ephemeral volume controller to create the {shown}")
        claim = existing_claim(name, nodes)
        if claim.status.phase == "Lost":
            raise Unplaceable(f'{shown} bound to non-existent persistentvolume "{claim.spec.volume_name}"')
        if objects.is_deleting(claim):
            raise Unplaceable(f"{shown} is being deleted")
        if maker and ((owner := objects.controller_of(claim)) is None or owner.uid != maker.uid):
            raise Unplaceable(
                f"PVC {pod.namespace}/{name.name} was not created for pod {pod.namespace}/{maker.name} "
                "(pod is not owner)"
            )
        claims[name] = claim
    return [*claims.values()]


def waiting(claim: api.PersistentVolumeClaim, nodes: NodeTable) -> Waiting:
    """Raises Unplaceable for a claim that must be bound before its pod is placed."""
    storage_class = nodes.objects.get(api.StorageClass, class_name(claim))
    if claim.spec.volume_name or storage_class is None or not waits_for_pod(storage_class):
        raise Unplaceable("pod has unbound immediate PersistentVolumeClaims")
    volume_cache = nodes.index(VolumeCache)
    selected, failures = volume_cache.selected_node(claim), volumes.Failures.of(claim)
    offer = volume_cache.offer(claim) if selected is None else NOTHING
    provisions = _provisions(storage_class, failures)
    return Waiting(Demand.of(claim).size, class_name(claim), offer, provisions, selected, failures.nodes)


def _provisions(storage_class: api.StorageClass, failures: volumes.Failures) -> Terms:
    if not volumes.provisions(storage_class) or failures.everywhere:
        return ()
    elsewhere = (
        (Requirement(volumes.HOSTNAME, "NotIn", tuple(sorted(failures.nodes))),) if failures.nodes else ()
    )
    return tuple(Term(labels + elsewhere) for labels in volumes.topologies(storage_class))


def _served(claims: tuple[Waiting, ...], nodes: NodeTable, rows: Rows) -> Mask:
    """On which rows each of the claims would get a volume."""
    if not claims:
        return matching(ANYWHERE, nodes, rows)
    keys = {key for claim in claims for key in claim.offer.keys}
    keys |= {each.key for claim in claims for term in claim.provisions for each in term.labels}
    # Claims that are offered no volume take none from each other, so one of each class is asked about.
    asked = [claim for claim in claims if claim.offer]
    asked += {claim.provisions: claim for claim in claims if not claim.offer}.values()
    served = nodes.trait(_Labels(frozenset(keys))).where(
        lambda own: not any(_unserved(asked, dict(own))), rows
    )
    for claim in claims:
        if claim.selected is not None:
            served &= nodes.names.among([claim.selected], rows)
    return served


def _unserved(claims: Iterable[Waiting], labels: Mapping[str, str]) -> Iterator[Waiting]:
    """The claims that would neither find a volume nor have one made, on a node with these labels."""
    taken: set[str] = set()
    for claim in claims:
        if volume := claim.offer.smallest(labels, taken):
            taken.add(volume)
        elif not reaches(claim.provisions, labels):
            yield claim


class VolumeReserve(Reserve):
    """Picks a volume, or a new one, for each unbound claim. The host stores the picks and then binds."""

    name = "VolumeBinding"

    def __init__(self, timeout_seconds: float = 600) -> None:
        self._timeout_seconds = timeout_seconds

    def concerns(self, pod: Shape) -> bool:
        return pod.has_claims

    def reserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> str | None:
        info = nodes.infos[nodes.row_of(node) or 0]
        try:
            claims = usable_claims(info.pods[pod.metadata.uid].shape, nodes)
            needs = [(claim, waiting(claim, nodes)) for claim in claims if not volumes.is_bound(claim)]
        except Unplaceable:
            return None  # Only in a profile that does without the filter.
        labels, picks = info.node.metadata.labels, list[Pick]()
        for claim, need in sorted(needs, key=lambda each: each[1].size):
            volume = need.offer.smallest(labels, {pick.volume for pick in picks})
            if not volume and not reaches(need.provisions, labels):
                return f'claim "{claim.metadata.name}" can get no volume on node {node}'
            picks.append(Pick(objects.reference(claim), node, volume or ""))
        if picks:
            nodes.index(VolumeCache).book(pod.metadata.uid, Booking(picks, self._timeout_seconds))
        return None

    def unreserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> None:
        if pod.spec.volumes:
            nodes.index(VolumeCache).release(pod.metadata.uid)
