"""Matching volumes to claims, and the labels and annotations by which the services hand over storage work."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from berth import api
from berth.conventions import placement
from berth.machinery import objects, quantity, selectors
from berth.machinery.kinds import Object
from berth.machinery.selectors import Selector

Volume: TypeAlias = api.PersistentVolume
Claim: TypeAlias = api.PersistentVolumeClaim

LOCAL_PROVISIONER = "berth.dev/local-path"
NFS_PROVISIONER = "nfs.csi.k8s.io"
# Those that Berth's agents run. Any other is left to a program outside.
PROVISIONERS = (LOCAL_PROVISIONER, NFS_PROVISIONER)

# By kubectl's abbreviations.
ACCESS_MODES = {
    "RWO": "ReadWriteOnce",
    "ROX": "ReadOnlyMany",
    "RWX": "ReadWriteMany",
    "RWOP": "ReadWriteOncePod",
}

# Kubernetes' labels, finalizers and annotations.
HOSTNAME = "kubernetes.io/hostname"
CLAIM_PROTECTION = "kubernetes.io/pvc-protection"
VOLUME_PROTECTION = "kubernetes.io/pv-protection"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
STORAGE_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_OLD_DEFAULT_CLASS = "storageclass.beta.kubernetes.io/is-default-class"
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"

# A label on a claim or a volume, for as long as this node's agent has work to do on it.
WORKER = "berth.dev/storage-worker"
# On a volume whose folder may not exist yet. No claim is bound to it until this is gone.
UNFINISHED = "berth.dev/provisioning"
# On a volume whose data is gone: the UID of the claim that it belonged to.
RECLAIMED = "berth.dev/reclaimed"
# On a volume that a simulated node made, and that so has no data.
SIMULATED = "berth.dev/simulated"
# On a node: its agent's storage roots, one a line.
STORAGE_ROOTS = "berth.dev/storage-roots"
# On a claim: when provisioning last failed, and then the nodes where it has, with spaces between.
FAILURES = "berth.dev/provisioning-failures"
# After failures on this many nodes the cause is probably not the node, so retries pause for a while.
_MAX_FAILURES = 5


def class_name(obj: Volume | Claim) -> str:
    return obj.metadata.annotations.get(_OLD_CLASS, obj.spec.storage_class_name)


def names_class(claim: Claim) -> bool:
    """An empty name counts: it asks for a volume that has no class."""
    return claim.spec.HasField("storage_class_name") or _OLD_CLASS in claim.metadata.annotations


def is_default(storage_class: api.StorageClass) -> bool:
    return "true" in map(storage_class.metadata.annotations.get, (DEFAULT_CLASS, _OLD_DEFAULT_CLASS))


def default_class(claim: Claim, classes: Iterable[api.StorageClass]) -> str | None:
    """The default class, for a claim that names none. Of several, the newest."""
    if names_class(claim):
        return None
    defaults = [each.metadata for each in classes if is_default(each)]
    return min(defaults, key=lambda m: (-m.creation_timestamp.seconds, m.name)).name if defaults else None


def waits_for_pod(storage_class: api.StorageClass) -> bool:
    return storage_class.volume_binding_mode == "WaitForFirstConsumer"


def provisions(storage_class: api.StorageClass) -> bool:
    return storage_class.provisioner not in ("", "kubernetes.io/no-provisioner")


def nfs_parameters(storage_class: api.StorageClass) -> dict[str, str]:
    """Those that go into its volumes. `path` is another name for `share`, and stays only if they differ."""
    given = {k: v for k, v in storage_class.parameters.items() if not k.startswith("csi.storage.k8s.io/")}
    if "path" in given and given.setdefault("share", given["path"]) == given["path"]:
        del given["path"]
    return given


def topologies(storage_class: api.StorageClass) -> list[Selector]:
    """A node's labels must match one of these for the class to make a volume there."""
    if not storage_class.allowed_topologies:
        return [()]
    return [
        tuple(selectors.Requirement(each.key, "In", tuple(each.values)) for each in tests)
        for term in storage_class.allowed_topologies
        if (tests := term.match_label_expressions)
    ]


def is_bound(claim: Claim) -> bool:
    """Whether binding was completed. The volume may have gone since."""
    return bool(claim.spec.volume_name) and BIND_COMPLETED in claim.metadata.annotations


def is_free(volume: Volume) -> bool:
    unclaimed = not volume.spec.HasField("claim_ref")
    return unclaimed and volume.status.phase == "Available" and not objects.is_deleting(volume)


def is_reserved_for(volume: Volume, claim: Claim) -> bool:
    """Whether the volume is bound to this claim, or reserved for one of its name."""
    ref, meta = volume.spec.claim_ref, claim.metadata
    return (ref.namespace, ref.name) == (meta.namespace, meta.name) and ref.uid in ("", meta.uid)


def with_claim_ref(volume: Volume, claim: Claim) -> Volume:
    """The update that begins a binding. Only one can succeed, since it carries the volume's version."""
    given: Volume = objects.copy(volume)
    if not is_reserved_for(volume, claim):
        given.metadata.annotations[BOUND_BY_CONTROLLER] = "yes"
    given.spec.claim_ref.CopyFrom(objects.reference(claim))
    return given


def is_reachable(volume: Volume, node: api.Node) -> bool:
    affinity, meta = volume.spec.node_affinity, node.metadata
    return not affinity.HasField("required") or any(
        placement.matches_node_term(term, meta.name, meta.labels)
        for term in affinity.required.node_selector_terms
    )


def host_path(volume: Volume) -> str:
    """Where on its node the volume is; empty for any other sort."""
    source = volume.spec.persistent_volume_source
    return source.local.path or source.host_path.path


def capacity(volume: Volume) -> Fraction:
    return _size(volume.spec.capacity)


def rank(volume: Volume) -> tuple[Fraction, str]:
    """Sort key: a claim gets the smallest volume that suits it."""
    return capacity(volume), volume.metadata.name


def _size(amounts: Mapping[str, api.Quantity]) -> Fraction:
    return quantity.parse(amounts["storage"].string if "storage" in amounts else "0")


class Demand(NamedTuple):
    """What a claim asks of a volume. It leaves out the claim's name, so equal claims can share a search."""

    size: Fraction
    storage_class: str
    volume_mode: str
    attributes_class: str
    modes: frozenset[str]
    selector: Selector

    @classmethod
    def of(cls, claim: Claim) -> Demand:
        spec = claim.spec
        return cls(
            _size(spec.resources.requests),
            class_name(claim),
            spec.volume_mode or "Filesystem",
            spec.volume_attributes_class_name,
            frozenset(spec.access_modes),
            selectors.from_message(spec.selector),
        )

    def mismatch(self, volume: Volume) -> str | None:
        """Why a claim that names this volume can't have it. As in Kubernetes, the selector doesn't count."""
        spec = volume.spec
        if capacity(volume) < self.size:
            return "requested PV is too small"
        if class_name(volume) != self.storage_class:
            return "storageClassName does not match"
        if spec.volume_attributes_class_name != self.attributes_class:
            return "volumeAttributesClassName does not match"
        if (spec.volume_mode or "Filesystem") != self.volume_mode:
            return "incompatible volumeMode"
        if not self.modes.issubset(spec.access_modes):
            return "incompatible accessMode"
        return None

    def is_met_by(self, volume: Volume) -> bool:
        return not self.mismatch(volume) and selectors.matches(self.selector, volume.metadata.labels)


class Failures(NamedTuple):
    """Where provisioning for a claim has lately failed."""

    last_at: int = 0
    nodes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, claim: Claim) -> Failures:
        when, *nodes = claim.metadata.annotations.get(FAILURES, "").split(" ")
        return cls(selectors.integer(when) or 0, frozenset(nodes))

    @property
    def everywhere(self) -> bool:
        return len(self.nodes) >= _MAX_FAILURES


def provisioning_failed(claim: Claim, node: str, now: float) -> Claim:
    """The update which says that this node can't make the claim's volume, so that another is chosen."""
    back: Claim = objects.copy(claim)
    back.metadata.labels.pop(WORKER, None)
    back.metadata.annotations.pop(SELECTED_NODE, None)
    nodes = sorted(Failures.of(claim).nodes | {node})
    back.metadata.annotations[FAILURES] = " ".join([str(int(now)), *nodes])
    return back


def failed(volume: Volume, why: str, now: float) -> Volume:
    """The status update for a volume that its policy can't be carried out on."""
    policy = volume.spec.persistent_volume_reclaim_policy
    shown: Volume = objects.copy(volume)
    if volume.status.phase != "Failed":
        shown.status.last_phase_transition_time.CopyFrom(objects.timestamp(now))
    shown.status.phase, shown.status.reason = "Failed", f"VolumeFailed{policy}"
    shown.status.message = f"cannot {policy.lower()} the volume's data: {why}"
    return shown


def event_once(about: Object, source: str, type: str, reason: str, message: str, now: float) -> api.Event:
    """An Event whose name is a hash of its text, so that it is stored once however often it is reported."""
    event, meta = objects.event(about, source, type, reason, message, now), about.metadata
    digest = hashlib.sha256(f"{meta.uid} {reason} {message}".encode()).hexdigest()[:16]
    event.metadata.generate_name = ""
    event.metadata.name = f"{meta.name[:200].rstrip('.-')}.{digest}"
    return event
