"""Does the work that a claim or a volume is labelled for. Any step may be cut short and repeated.

A volume is stored, as unfinished, before its folder is made. So no folder exists without an object that
leads to it, whenever the agent dies and whatever becomes of the claim.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Container, Mapping

from berth import AsyncClient, api
from berth.conventions import volumes
from berth.conventions.volumes import Claim, Volume
from berth.errors import Forbidden, Invalid, NotFound
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_agent.host import folders
from berth_agent.host.folders import Place, Refused, printable
from berth_agent.volumes.provisioning.provisioner import Provisioner, folder_mode, new_volume, volume_name

# For each provisioner, so that a server which hangs holds up no local folder.
_THREADS = 2


class VolumeWorker:
    """Its methods return whether the work is over, and raise Conflict if the object changes under them."""

    def __init__(
        self,
        client: AsyncClient,
        nodes: Container[str],
        provisioners: Mapping[str, Provisioner],
        simulated: bool,
    ) -> None:
        self._client = client
        self._nodes = nodes
        self._provisioners = provisioners
        self._simulated = simulated
        self._threads: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_THREADS))

    async def sync(self, seen: Object) -> bool:
        # The watch may lag, and a volume that it shows as Released may by now hold another claim's data.
        try:
            obj = await self._current(type(seen), seen.metadata)
        except Forbidden:
            return True  # An agent may read it only while it is labelled for that agent.
        if obj is None or (node := obj.metadata.labels.get(volumes.WORKER, "")) not in self._nodes:
            return True
        if isinstance(obj, api.PersistentVolumeClaim):
            return await self._provision(obj, node)
        if volumes.UNFINISHED in obj.metadata.annotations:
            return await self._finish(obj, node)
        return await self._reclaim(obj)

    async def _provision(self, claim: Claim, node: str) -> bool:
        if claim.spec.volume_name or objects.is_deleting(claim):
            return True
        # Not over until the claim is bound, since its volume may yet be given up.
        with contextlib.suppress(NotFound):
            await self._client.get("PersistentVolume", volume_name(claim))
            return False
        storage_class = await self._client.get("StorageClass", volumes.class_name(claim))
        if (provisioner := self._provisioners.get(storage_class.provisioner)) is None:
            return True
        try:
            volume = new_volume(claim, storage_class, provisioner, node)
            if self._simulated:
                volume.metadata.annotations[volumes.SIMULATED] = "true"
            else:
                # Check the place first: a volume that cannot be reached could never be deleted.
                await self._at(volume, lambda _: None)
                volume.metadata.annotations[volumes.UNFINISHED] = "true"
                volume.metadata.labels[volumes.WORKER] = node
            await self._client.create(volume)
        except (Refused, OSError, Invalid) as error:
            await self._fail_claim(claim, node, error)
            return True
        if self._simulated:
            await self._succeeded(claim, volume)
        return False

    async def _finish(self, volume: Volume, node: str) -> bool:
        if volumes.RECLAIMED in volume.metadata.annotations:
            return True
        claim = await self._current(api.PersistentVolumeClaim, volume.spec.claim_ref)
        if claim and not objects.is_deleting(volume):
            try:
                await self._at(volume, lambda place: folders.make(place, folder_mode(volume)))
            except (Refused, OSError) as error:
                await self._fail_claim(claim, node, error)
            else:
                del volume.metadata.annotations[volumes.UNFINISHED]
                del volume.metadata.labels[volumes.WORKER]
                await self._client.update(volume)
                await self._succeeded(claim, volume)
                return True
        # No claim was ever bound to it, so there is nothing to retain.
        try:
            await self._at(volume, folders.delete)
        except (Refused, OSError) as error:
            await self._event(volume, "Warning", "VolumeFailedDelete", printable(error))
            return False
        return await self._mark_reclaimed(volume)

    async def _reclaim(self, volume: Volume) -> bool:
        policy, claim_uid = volume.spec.persistent_volume_reclaim_policy, volume.spec.claim_ref.uid
        due = claim_uid and policy != "Retain" and volume.status.phase in ("Released", "Failed")
        if not due or volume.metadata.annotations.get(volumes.RECLAIMED) == claim_uid:
            return True
        # The phase lags too, when a user has just given the volume to a new claim.
        claim = await self._current(api.PersistentVolumeClaim, volume.spec.claim_ref)
        if claim and claim.spec.volume_name in ("", volume.metadata.name):
            return False
        try:
            if not self._simulated:
                await self._at(volume, lambda place: folders.delete(place, keep_folder=policy == "Recycle"))
        except (Refused, OSError) as error:
            failed = volumes.failed(volume, printable(error), time.time())
            if failed.status != volume.status:
                await self._client.update_status(failed)
                await self._event(volume, "Warning", failed.status.reason, failed.status.message)
            return False
        return await self._mark_reclaimed(volume)

    async def _mark_reclaimed(self, volume: Volume) -> bool:
        volume.metadata.annotations[volumes.RECLAIMED] = volume.spec.claim_ref.uid
        del volume.metadata.labels[volumes.WORKER]
        await self._client.update(volume)
        return True

    async def _at(self, volume: Volume, act: Callable[[Place], None]) -> None:
        name = volumes.LOCAL_PROVISIONER if volumes.host_path(volume) else volumes.NFS_PROVISIONER

        def reach_and_act() -> None:
            with self._provisioners[name].reach(volume) as place:
                act(place)

        async with self._threads[name]:
            await asyncio.to_thread(reach_and_act)

    async def _current(self, kind: type[Object], ref: api.ObjectMeta | api.ObjectReference) -> Object:
        with contextlib.suppress(NotFound):
            obj = await self._client.get(kind.__name__, ref.name, ref.namespace)
            if obj.metadata.uid == ref.uid:
                return obj
        return None

    async def _fail_claim(self, claim: Claim, node: str, error: Exception) -> None:
        message = f'cannot make a volume of class "{volumes.class_name(claim)}": {printable(error)}'
        await self._event(claim, "Warning", "ProvisioningFailed", message)
        if claim.metadata.labels.get(volumes.WORKER) == node:
            await self._client.update(volumes.provisioning_failed(claim, node, time.time()))

    async def _succeeded(self, claim: Claim, volume: Volume) -> None:
        message = f"Successfully provisioned volume {volume.metadata.name}"
        await self._event(claim, "Normal", "ProvisioningSucceeded", message)

    async def _event(self, about: Volume | Claim, type: str, reason: str, message: str) -> None:
        """An Event that is there already, or can't be written, is dropped."""
        await self._client.create_many(
            [volumes.event_once(about, "provisioner", type, reason, message, time.time())]
        )
