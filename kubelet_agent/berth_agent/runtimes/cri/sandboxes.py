"""All of a node's sandboxes, kept current by relisting the runtime, as the kubelet's PLEG does."""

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
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.owner import POD_LABEL, Listing, Owner
from berth_agent.runtimes.cri.sandbox import Sandbox

# Not every runtime can send events. The kubelet looks once a second.
_POLL_SECONDS = 0.5
_LIST_SECONDS = 10

log = logging.getLogger(__name__)


class Sandboxes(dict[str, Sandbox]):
    """By pod UID."""

    def __init__(
        self,
        cri: CriClient,
        tasks: asyncio.TaskGroup,
        owner: Owner,
        folder: Path,
        changed: Callable[[str], None],
    ) -> None:
        self._cri, self._tasks, self._owner, self._changed = cri, tasks, owner, changed
        self._folder = folder / "containers"
        # Only the agent may read the logs.
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self.error = ""

    def get_or_add(self, uid: str) -> Sandbox:
        if uid not in self or self[uid].left:
            folder = self._folder / state.file_name(uid)
            self[uid] = Sandbox(self._cri, self._tasks, self._owner, uid, folder, partial(self._changed, uid))
        return self[uid]

    async def _list(self) -> defaultdict[str, Listing]:
        everything = await self._owner.listing(self._cri, timeout=_LIST_SECONDS)
        by_pod: defaultdict[str, Listing] = defaultdict(lambda: Listing([], []))
        for each in everything.sandboxes:
            by_pod[each.labels[POD_LABEL]].sandboxes.append(each)
        for container in everything.containers:
            by_pod[container.labels[POD_LABEL]].containers.append(container)
        return by_pod

    async def follow(self) -> None:
        """Adopt what an earlier agent left, on disk and in the runtime, then start relisting."""
        while True:
            try:
                listed = await self._list()
                for uid in {*state.subfolders(self._folder), *listed}:
                    await self.get_or_add(uid).observe(listed[uid])
                break
            except (Unavailable, CriError) as error:
                self._set_error(str(error))
                await asyncio.sleep(_POLL_SECONDS)
        self._polling = self._tasks.create_task(self._poll())

    async def close(self) -> None:
        """Take every sandbox out of the runtime, and stop following. Raises Unavailable or CriError."""
        self._polling.cancel()
        await asyncio.gather(*(sandbox.finish() for sandbox in self.values()))

    async def _poll(self) -> None:
        while True:
            try:
                self._compare(await self._list())
                self._set_error("")
                await self._rotate_logs()
            except (Unavailable, CriError) as error:
                self._set_error(str(error))
            await asyncio.sleep(_POLL_SECONDS)

    def _set_error(self, error: str) -> None:
        if error != self.error:
            log.warning("%s", error or "the container runtime answers again")
        self.error = error

    def _compare(self, listed: defaultdict[str, Listing]) -> None:
        for uid in [uid for uid, sandbox in self.items() if sandbox.left]:
            del self[uid]
        # Remove sandboxes of unknown pods: a call can complete after its caller has died or given up.
        for uid in listed.keys() - self.keys():
            self.get_or_add(uid).close(leave=True)
        for uid, sandbox in self.items():
            # The listing may be stale by now, so a sandbox that differs lists its own pod again.
            if not sandbox.matches(listed[uid]):
                sandbox.notify()

    async def _rotate_logs(self) -> None:
        for history in [sandbox.history for sandbox in self.values()]:
            for record in history.alive():
                # It may just have ended. If not, the next round tries again.
                with contextlib.suppress(CriError, OSError):
                    path = history.log_path(record.name, record.attempt.number)
                    await logs.rotate(self._cri, record.id, path)
