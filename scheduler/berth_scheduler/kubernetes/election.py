"""Leader election through a Lease. Nothing fences a write here, so the leader goes by its own clock."""

import asyncio
import contextlib
import json
import logging
import time
import uuid
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any

from berth import BerthError, Conflict, Fenced, Forbidden, NotFound
from berth.telemetry import metrics
from berth_scheduler.kubernetes.resources import LEASES
from berth_scheduler.kubernetes.session import Session

log = logging.getLogger(__name__)

# As shares of the lease: how often it is renewed, how often a standby looks, and how long a renewal lets the
# leader write. What is left over is for writes on their way, and for clocks that run at different speeds.
_RENEW, _LOOK, _WRITE = 1 / 8, 1 / 16, 3 / 4
_RELEASE_SECONDS = 2


class Election:
    def __init__(self, session: Session, lease: str, seconds: int, name: str) -> None:
        """`lease` is NAMESPACE/NAME."""
        self._session, self._seconds = session, seconds
        self._namespace, _, self._name = lease.partition("/")
        # Two processes on one machine must never take each other's lease for their own.
        self._identity = f"{name}_{uuid.uuid4()}"
        self._writes_until = 0.0
        # The Lease as we last wrote it, which spares a read.
        self._written: dict[str, Any] | None = None
        # Other machines' clocks can't be trusted, so a lease runs from when we saw it change.
        self._seen: dict[str, Any] = {}
        self._seen_at = 0.0

    def check(self) -> None:
        """Call it just before each write is sent."""
        if time.monotonic() >= self._writes_until:
            raise Fenced("the lease was not renewed in time")

    async def campaign(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `lead` during each term won, until cancelled. Then release the lease."""
        metrics.observed(
            "leader_election_master_status",
            "1 while this replica leads.",
            lambda: {(self._name,): int(time.monotonic() < self._writes_until)},
            "name",
        )
        log.info("standing for election as %s", self._identity)
        try:
            while True:
                if await self._try(self._seconds):
                    await self._serve(lead)
                await asyncio.sleep(self._seconds * _LOOK)
        finally:
            await self._release()

    async def _serve(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        log.info("leading, with the lease %s/%s", self._namespace, self._name)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(lead())
                while True:
                    await asyncio.sleep(self._seconds * _RENEW)
                    self.check()
                    await self._try(self._writes_until - time.monotonic())
                    self.check()
        except* Fenced:
            log.warning("no longer leading: the lease was not renewed in time")
        self._writes_until = 0

    async def _try(self, seconds: float) -> bool:
        try:
            async with asyncio.timeout(seconds):
                return await self._take()
        except Forbidden as error:
            if not self._seen_at:
                raise Forbidden(f"it needs to get, create and update its Lease: {error}") from None
            log.warning("cannot take the lease: %s", error)
        except NotFound as error:
            if not self._seen_at:
                raise NotFound(f"cannot create the Lease {self._namespace}/{self._name}: {error}") from None
        except (Conflict, TimeoutError):
            pass
        except BerthError as error:
            if self._writes_until:
                log.warning("cannot renew the lease: %s", error)
        return False

    async def _take(self) -> bool:
        """Acquire or renew."""
        began, lease, self._written = time.monotonic(), self._written, None
        lease = lease or await self._read()
        # If someone has deleted it, its holder may still be leading.
        spec = (lease.get("spec") or {}) if lease else self._seen
        if spec != self._seen:
            self._seen, self._seen_at = spec, time.monotonic()
        holder, now = spec.get("holderIdentity"), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if holder != self._identity:
            self._writes_until = 0
            if holder and time.monotonic() < self._seen_at + spec.get("leaseDurationSeconds", 0):
                return False
            spec = spec | {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        held = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        self._written = await self._write(lease, spec | held)
        self._writes_until, self._seen_at = began + self._seconds * _WRITE, began
        return True

    async def _release(self) -> None:
        self._writes_until = 0
        with contextlib.suppress(BerthError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                lease = await self._read()
                if lease and lease.get("spec", {}).get("holderIdentity") == self._identity:
                    await self._write(lease, lease["spec"] | {"holderIdentity": ""})
                    log.info("released the lease")

    async def _read(self) -> dict[str, Any] | None:
        with contextlib.suppress(NotFound):
            return dict(json.loads(await self._session.call("GET", LEASES.path(self._namespace, self._name))))
        return None

    async def _write(self, lease: dict[str, Any] | None, spec: dict[str, Any]) -> dict[str, Any]:
        """It conflicts if the Lease has changed since it was read."""
        body = json.dumps((lease or {"metadata": {"name": self._name}}) | {"spec": spec}).encode()
        path = LEASES.path(self._namespace, self._name if lease else "")
        return dict(json.loads(await self._session.call("PUT" if lease else "POST", path, body)))
