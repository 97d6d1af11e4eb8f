"""For a claim that no volume suits: ask a provisioner for one, or say why it must wait."""

from __future__ import annotations

import zlib

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Claim, Failures
from berth.machinery import objects, selectors
from berth_controller.plan import Plan
from berth_controller.reconcilers.storage import events, index
from berth_controller.state import State
from berth_controller.storage_keys import has_live_agent

# How long after the last failure the nodes that failed are tried again.
RETRY_SECONDS = 30


def retry_at(claim: Claim) -> float | None:
    failed = volumes.FAILURES in claim.metadata.annotations
    return Failures.of(claim).last_at + RETRY_SECONDS if failed else None


def plan(claim: Claim, state: State, now: float) -> Plan:
    def event_once(type: str, reason: str, message: str) -> Plan:
        return events.once(claim, state, now, type, reason, message)

    name, meta = volumes.class_name(claim), claim.metadata
    storage_class = state.named(api.StorageClass, "", name)
    if not name:
        message = "no persistent volumes available for this claim and no storage class is set"
        return event_once("Normal", "FailedBinding", message)
    if storage_class is None:
        return event_once("Warning", "ProvisioningFailed", f'storageclass.storage.k8s.io "{name}" not found')
    selected = meta.annotations.get(volumes.SELECTED_NODE)
    if volumes.waits_for_pod(storage_class) and selected is None:
        if not state.using_claim(meta.namespace, meta.name):
            return event_once(
                "Normal", "WaitForFirstConsumer", "waiting for first consumer to be created before binding"
            )
        return event_once(
            "Normal", "WaitForPodScheduled", "waiting for a pod that uses this claim to be scheduled"
        )
    if not volumes.provisions(storage_class):
        return event_once(
            "Warning", "ProvisioningFailed", f'no free volume suits it, and class "{name}" makes none'
        )

    provisioner = storage_class.provisioner
    ours = provisioner in volumes.PROVISIONERS
    worker = meta.labels.get(volumes.WORKER) if selected is None else selected
    if worker is not None:
        node = state.named(api.Node, "", worker)
        if node is None or (ours and not has_live_agent(node)):
            return Plan(update=[volumes.provisioning_failed(claim, worker, now)])
    elif ours:
        worker = _choose_node(claim, storage_class, state)
    asking: Claim = objects.copy(claim)
    asking.metadata.annotations[volumes.STORAGE_PROVISIONER] = provisioner
    if ours and worker:
        asking.metadata.labels[volumes.WORKER] = worker
    if asking != claim:
        return Plan(update=[asking])
    if not ours:
        message = (
            f'waiting for the provisioner "{provisioner}" to make a volume. '
            f"Berth itself runs only {' and '.join(volumes.PROVISIONERS)}"
        )
        return event_once("Normal", "ExternalProvisioning", message)
    if worker or volumes.FAILURES in meta.annotations:
        return Plan()
    return event_once("Warning", "ProvisioningFailed", f'no ready node can make a volume of class "{name}"')


def _choose_node(claim: Claim, storage_class: api.StorageClass, state: State) -> str | None:
    """Pick the node that provisions a claim with Immediate binding.

    If real nodes fail to provision it, it must not fall back to a simulated volume.
    """
    failures, allowed = Failures.of(claim), volumes.topologies(storage_class)
    start = zlib.crc32(claim.metadata.uid.encode())
    for sort in () if failures.everywhere else ("real", "simulated"):
        any_allowed = False
        for node in index.find(state, "agents", sort, start=start):
            if any(selectors.matches(each, node.metadata.labels) for each in allowed):
                any_allowed = True
                if node.metadata.name not in failures.nodes:
                    return str(node.metadata.name)
        # Do not fall back to simulated nodes while the real ones are merely down, either.
        if any_allowed or (
            sort == "real" and not storage_class.allowed_topologies and index.first(state, "real")
        ):
            break
    return None
