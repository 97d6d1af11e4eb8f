"""Watches for claims and volumes that are labelled for this agent's nodes, and retries their work."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from berth import AsyncClient, api
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.conventions import volumes
from berth.errors import AlreadyExists, Conflict, NotFound
from berth.machinery.kinds import Object
from berth_agent.volumes.provisioning.local import LocalFolders
from berth_agent.volumes.provisioning.nfs import NfsFolders
from berth_agent.volumes.provisioning.provisioner import Provisioner
from berth_agent.volumes.provisioning.worker import VolumeWorker

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 1, 300
# Enough to share transactions, and few enough to leave the API server to pods' reports.
_SIMULATED_AT_ONCE = 32
_NOWHERE = Path("/simulated")


async def serve(client: AsyncClient, nodes: Sequence[str], roots: Sequence[Path], simulated: bool) -> None:
    """Run until cancelled. Data is made and deleted only under `roots`; `simulated` nodes have no data."""
    for root in () if simulated else roots:
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            log.warning("cannot make the storage root %s: %s", root, error.strerror)
    roots = [_NOWHERE] if simulated else roots
    provisioners: dict[str, Provisioner] = {
        volumes.LOCAL_PROVISIONER: LocalFolders(roots),
        volumes.NFS_PROVISIONER: NfsFolders(roots),
    }
    await follow(client, nodes, provisioners, simulated)


async def follow(
    client: AsyncClient,
    nodes: Sequence[str],
    provisioners: Mapping[str, Provisioner],
    simulated: bool = False,
) -> None:
    """Watch for work. Only objects that wait for an agent have the label, so an idle one hears nothing."""
    ours = frozenset(nodes)
    worker = VolumeWorker(client, ours, provisioners, simulated)
    turn = asyncio.Semaphore(_SIMULATED_AT_ONCE) if simulated else contextlib.nullcontext()
    # One task an object, which lasts while there is work to do on it.
    changed: dict[str, asyncio.Event] = {}

    async def process(obj: Object, changed_again: asyncio.Event) -> None:
        pause = _FIRST_PAUSE
        while True:
            changed_again.clear()
            over = False
            try:
                async with turn:
                    with contextlib.suppress(AlreadyExists, Conflict, NotFound):
                        over = await worker.sync(obj)
            except Exception:
                # One odd volume must not stop the node's pods.
                log.exception("cannot see to %s", obj.metadata.name)
            if over and not changed_again.is_set():
                del changed[obj.metadata.uid]
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed_again.wait(), pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def observe(changes: list[Change]) -> None:
        for type, obj, _ in changes:
            if changed_again := changed.get(obj.metadata.uid):
                changed_again.set()
            elif type != "DELETED" and obj.metadata.labels.get(volumes.WORKER) in ours:
                changed_again = changed[obj.metadata.uid] = asyncio.Event()
                tasks.create_task(process(obj, changed_again))

    wanted = f"{volumes.WORKER}={nodes[0]}" if len(nodes) == 1 else volumes.WORKER
    kinds = ("PersistentVolume", "PersistentVolumeClaim")
    async with asyncio.TaskGroup() as tasks:
        await Informer(client, [api.Selection(kind=k, label_selector=wanted) for k in kinds], observe).run()
