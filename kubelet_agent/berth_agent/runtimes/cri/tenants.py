"""All the pods that a node has in the runtime: finds them, follows them, and can stop them all."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from berth.errors import Unavailable
from berth_agent.host import state
from berth_agent.runtimes.cri import logs
from berth_agent.runtimes.cri.client import Cri, Failed
from berth_agent.runtimes.cri.owner import POD_LABEL, Holdings, Owner
from berth_agent.runtimes.cri.tenant import Tenant

# Not every runtime can send events. The kubelet looks once a second.
_POLL_SECONDS = 0.5
_LIST_SECONDS = 10

log = logging.getLogger(__name__)


class Tenants(dict[str, Tenant]):
    """By pod UID."""

    def __init__(
        self, cri: Cri, tasks: asyncio.TaskGroup, owner: Owner, folder: Path, changed: Callable[[str], None]
    ) -> None:
        self._cri, self._tasks, self._owner, self._changed = cri, tasks, owner, changed
        self._folder = folder / "containers"
        # Logs are for the agent to hand out.
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self.trouble = ""

    def provide(self, uid: str) -> Tenant:
        if uid not in self or self[uid].left:
            folder = self._folder / state.file_name(uid)
            self[uid] = Tenant(self._cri, self._tasks, self._owner, uid, folder, partial(self._changed, uid))
        return self[uid]

    async def _list(self) -> defaultdict[str, Holdings]:
        everything = await self._owner.holdings(self._cri, timeout=_LIST_SECONDS)
        by_pod: defaultdict[str, Holdings] = defaultdict(lambda: Holdings([], []))
        for sandbox in everything.sandboxes:
            by_pod[sandbox.labels[POD_LABEL]].sandboxes.append(sandbox)
        for container in everything.containers:
            by_pod[container.labels[POD_LABEL]].containers.append(container)
        return by_pod

    async def follow(self) -> None:
        """Adopt what an earlier agent left, on disk and in the runtime, then start relisting."""
        while True:
            try:
                listed = await self._list()
                for uid in {*state.subfolders(self._folder), *listed}:
                    await self.provide(uid).observe(listed[uid])
                break
            except (Unavailable, Failed) as error:
                self._note(str(error))
                await asyncio.sleep(_POLL_SECONDS)
        self._polling = self._tasks.create_task(self._poll())

    async def close(self) -> None:
        """Take every sandbox out of the runtime, and stop following. Raises Unavailable or Failed."""
        self._polling.cancel()
        await asyncio.gather(*(tenant.finish() for tenant in self.values()))

    async def _poll(self) -> None:
        while True:
            try:
                self._compare(await self._list())
                self._note("")
                await self._rotate_logs()
            except (Unavailable, Failed) as error:
                self._note(str(error))
            await asyncio.sleep(_POLL_SECONDS)

    def _note(self, trouble: str) -> None:
        if trouble != self.trouble:
            log.warning("%s", trouble or "the container runtime answers again")
        self.trouble = trouble

    def _compare(self, listed: defaultdict[str, Holdings]) -> None:
        for uid in [uid for uid, tenant in self.items() if tenant.left]:
            del self[uid]
        # What a call made after its caller had died or given up.
        for uid in listed.keys() - self.keys():
            self.provide(uid).close(leave=True)
        for uid, tenant in self.items():
            # The listing may be out of date by now, so it only says who should look for themselves.
            if not tenant.expects(listed[uid]):
                tenant.wake()

    async def _rotate_logs(self) -> None:
        for history in [tenant.history for tenant in self.values()]:
            for record in history.alive():
                # It may just have ended. If not, the next round tries again.
                with contextlib.suppress(Failed, OSError):
                    await logs.rotate(
                        self._cri, record.id, history.log_path(record.name, record.attempt.number)
                    )
