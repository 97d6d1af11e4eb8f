"""The ServiceAccount tokens of this node's pods. Each is replaced well before it ends."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from berth import AsyncClient, api
from berth.errors import BerthError, NotFound
from berth.machinery import objects
from berth_agent.volumes.object_cache import NotReady, SetupError

# Given an audience ("" for the API) and a lifetime, a token. Raises NotReady or SetupError.
TokenSource: TypeAlias = Callable[[str, int], bytes]

# As the kubelet does.
_RENEW_AT_SHARE, _RENEW_WITHIN_SECONDS = 0.8, 24 * 3600
# How often to check a token's age. One long sleep would not do: the event loop's clock stops while the
# machine is suspended, but tokens still expire.
_PAUSE = 5
_MOST_TOKENS = 16


class NoAccount(SetupError):
    """The pod's ServiceAccount does not exist."""


@dataclass
class _Held:
    token: bytes = b""
    key: str = ""
    error: BerthError | None = None
    stop: Callable[[], object] = lambda: None


class Tokens:
    def __init__(
        self, client: AsyncClient | None, tasks: asyncio.TaskGroup, changed: Callable[[str], None]
    ) -> None:
        """`changed` gets a pod's UID when one of its tokens changes. Without a `client`, none is issued."""
        self._client, self._tasks, self._changed = client, tasks, changed
        # The key that the cluster signs with, if known. A token of another key is replaced at once.
        self.signing_key = ""
        self._held: dict[str, dict[tuple[str, int], _Held]] = {}

    def get(self, pod: api.Pod, audience: str, seconds: int) -> bytes:
        """With `pod` filled in, this is a `TokenSource`."""
        if not self._client or objects.is_finished(pod):
            self.forget(pod.metadata.uid)
            raise NotReady
        own = self._held.setdefault(pod.metadata.uid, {})
        if (held := own.get((audience, seconds))) is None:
            if len(own) >= _MOST_TOKENS:
                raise SetupError(f"a pod may have at most {_MOST_TOKENS} different tokens")
            held = own[audience, seconds] = _Held()
            held.stop = self._tasks.create_task(self._keep(self._client, held, pod, audience, seconds)).cancel
        if held.token:
            return held.token
        if held.error:
            raise (NoAccount if isinstance(held.error, NotFound) else SetupError)(f"no token: {held.error}")
        raise NotReady

    def forget(self, uid: str) -> None:
        for held in self._held.pop(uid, {}).values():
            held.stop()

    async def _keep(
        self, client: AsyncClient, held: _Held, pod: api.Pod, audience: str, seconds: int
    ) -> None:
        meta, account, holder = pod.metadata, objects.account_of(pod), objects.reference(pod)
        while True:
            try:
                issued = await client.issue_token(
                    account,
                    meta.namespace,
                    audiences=filter(None, [audience]),
                    seconds=seconds,
                    bound_to=holder,
                )
                held.token, held.key = issued.token.encode(), issued.key
                # By its lifetime and not its end, since the server's clock may differ from ours.
                due = time.time() + min(_RENEW_AT_SHARE * seconds, _RENEW_WITHIN_SECONDS)
            except BerthError as error:
                held.error, due = error, time.time() + _PAUSE
            self._changed(meta.uid)
            while (left := due - time.time()) > 0:
                await asyncio.sleep(min(left, _PAUSE))
                if self.signing_key not in ("", held.key):
                    break
