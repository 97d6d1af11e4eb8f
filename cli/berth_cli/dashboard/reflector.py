"""Lists and watches one kind of object, through outages and changes of the user's permissions."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any

from berth import AsyncClient, api
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.errors import BerthError, Forbidden, Unauthenticated
from berth.machinery import kinds

_AFTER_OUTAGE_SECONDS = 0.25
_AFTER_REFUSAL_SECONDS = 2
_LOADING = {"state": "loading"}


class Reflector:
    """Each kind has a stream of its own, since a user may have the right to one and not to another."""

    def __init__(
        self, kind: str, namespace: str, handle: Callable[[Change], None], forget: Callable[[], None]
    ) -> None:
        self._kind = kinds.find(kind)
        self._namespace = namespace
        self._handle = handle
        self._forget = forget
        self._informer: Informer | None = None
        # The latest failure. It is shown until the watch works again.
        self._failure = _LOADING
        # When no API server last answered, by `time.monotonic`.
        self.lost_at = -math.inf

    def status(self) -> dict[str, Any]:
        """`state` is loading, live, lost, forbidden or rejected."""
        informer = self._informer
        if informer and not informer.unready_reason():
            self._failure = _LOADING
            return {"state": "live", "hasData": True}
        return {**self._failure, "hasData": bool(informer and informer.version)}

    async def run(self, client: AsyncClient) -> None:
        """Follow until cancelled. Cached objects survive an outage, but not the loss of permission."""
        self._drop()
        while True:
            try:
                self._informer = self._informer or await self._begin(client)
                await self._informer.run()
            except (Forbidden, Unauthenticated) as error:
                self._drop()
                state = "forbidden" if isinstance(error, Forbidden) else "rejected"
                self._failure = {"state": state, "message": str(error)}
                await asyncio.sleep(_AFTER_REFUSAL_SECONDS)
            except BerthError as error:
                self._failure, self.lost_at = {"state": "lost", "message": str(error)}, time.monotonic()
                await asyncio.sleep(_AFTER_OUTAGE_SECONDS)

    async def _begin(self, client: AsyncClient) -> Informer:
        kind, namespace = self._kind, self._namespace
        # Check access first. Otherwise each retry would add a denied watch to the audit log.
        action = api.Action(verb="watch", group=kind.group, resource=kind.plural, namespace=namespace)
        if not (await client.review(action)).allowed:
            raise Forbidden(f"may not watch {kind.plural}")
        self._failure = _LOADING
        return Informer(
            client, [api.Selection(kind=kind.name, namespace=namespace)], self._take, compact=True
        )

    def _take(self, changes: list[Change]) -> None:
        for change in changes:
            self._handle(change)

    def _drop(self) -> None:
        self._informer = None
        self._forget()
