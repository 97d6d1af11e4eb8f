"""The one way in. Every call is identified, counted, authorized and recorded here, in that order."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

from berth.errors import BerthError, Forbidden, Overloaded, Unauthenticated, UnknownKind
from berth.telemetry import traces
from berth_apiserver import metrics
from berth_apiserver.access import attributes, users
from berth_apiserver.access.actions import Action
from berth_apiserver.access.registry import Registry
from berth_apiserver.filters import audit
from berth_apiserver.filters.audit import Audit
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.flowcontrol.limits import Limits, PriorityLevel, Reservation, Traffic
from berth_apiserver.flowcontrol.throttle import RejectionThrottle
from berth_apiserver.store.store import Store
from berth_apiserver.writes import tracing

# How long a request may take to arrive.
RECEIVE_SECONDS = 30


class Caller(NamedTuple):
    # In PEM, and verified by TLS. Empty if there is none.
    certificate: bytes
    # The Authorization header.
    authorization: str
    address: str


@dataclass
class FilterChain:
    """What all requests share."""

    store: Store
    registry: Registry
    audit: Audit
    limits: Limits = field(default_factory=Limits)
    throttle: RejectionThrottle = field(default_factory=RejectionThrottle)


class RequestContext:
    """One call's way through the filters: `enter`, `authorize`, the handler with `authz`, and `leave`.

    The cache may not yet show a credential or role that another server has just stored. So a refusal
    stands only if it is repeated once the cache is up to date.
    """

    authz: Authorizer
    reservation: Reservation

    def __init__(self, filters: FilterChain, caller: Caller, call: str) -> None:
        self._filters, self._caller, self._call = filters, caller, call
        self._user = users.ANONYMOUS
        self._leave: Callable[[], None] = lambda: None
        self._is_recorded = False

    @contextlib.contextmanager
    def observed(self, is_long_running: bool, traceparent: str) -> Iterator[None]:
        """Traces, measures and audits the call, however it ends. Wrap all of it but `leave` in this."""
        outcome, arrived = "OK", time.monotonic()
        if traces.tracer:
            tracing.call.set((traceparent, arrived))
        try:
            yield
        except BerthError as error:
            outcome = type(error).__name__
            self.record(error)
            raise
        except BaseException as error:
            is_bug = isinstance(error, Exception) and not isinstance(error, ConnectionError)
            outcome = "Internal" if is_bug else "Canceled"
            raise
        finally:
            metrics.call_ended(self._call, outcome, None if is_long_running else time.monotonic() - arrived)
            self.record()

    async def enter(self, traffic: Traffic) -> None:
        """Authenticate and apply the limits. This comes before the body is read, so a refusal is cheap."""
        fairness.note_arrival()
        try:
            await self._identify()
            self.reservation = self._filters.limits.open(self._user, traffic)
        except (Unauthenticated, Overloaded):
            await self._filters.throttle.delay(self._user.flow)
            fairness.note_rejection()
            raise
        self._leave = self.reservation.release
        self.authz = Authorizer(self._filters.registry, self._user, self.record)
        fairness.set_flow(PriorityLevel.of(self._user), self._user.flow)
        if traffic is not Traffic.HEARTBEATS:
            await fairness.begin_call()

    async def authorize(self, actions: Callable[[], Iterable[Action]]) -> None:
        try:
            await self._require(actions())
        except (Forbidden, UnknownKind):
            await self._filters.store.sync()
            await self._require(actions())

    async def impersonate(self, name: str, groups: Sequence[str]) -> None:
        """Go on with another user's rights, but on the caller's own credential and allowance."""
        await self.authorize(lambda: attributes.impersonating(name, groups))
        other = users.named(name, groups)
        user = self._user._replace(name=other.name, groups=other.groups)
        self.authz = Authorizer(self._filters.registry, user, self.record)

    def another_stream(self) -> contextlib.ExitStack:
        """For a call that carries several streams: counts one more while it is open. Raises Overloaded."""
        stack = contextlib.ExitStack()
        stack.callback(self._filters.limits.open(self._user, Traffic.STREAMS).release)
        return stack

    def record(self, error: BerthError | None = None) -> None:
        """Write the call's line in the audit log, if it deserves one and has none yet."""
        authz = getattr(self, "authz", None)
        writes, audit_events = (authz.writes, authz.audit_events) if authz else ((), ())
        is_refusal = isinstance(error, Forbidden | Unauthenticated | Overloaded)
        # A refusal of an item is in the item.
        if (is_refusal and not writes) or ((writes or audit_events) and not self._is_recorded):
            self._is_recorded = True
            items = [*starmap(audit.write, writes), *starmap(audit.event, audit_events)]
            dry_run = bool(authz and authz.is_dry_run)
            call = {"source": self._caller.address, "call": self._call, "dryRun": dry_run}
            self._filters.audit.record(self._user, authz.user if authz else self._user, call, items, error)

    def leave(self) -> None:
        """Call this once the answer has been sent, since until then it takes memory."""
        self._leave()
        # Break the reference cycle, so that the call's objects are freed without the garbage collector.
        self.__dict__.pop("authz", None)

    async def _identify(self) -> None:
        try:
            self._look_up()
        except Unauthenticated as refusal:
            await self._catch_up(refusal)
            self._look_up()

    def _look_up(self) -> None:
        registry, (certificate, header, _) = self._filters.registry, self._caller
        registry.refresh()
        self._user = registry.of_certificate(certificate) if certificate else registry.of_header(header)
        registry.confirm(self._user, time.time())

    async def _catch_up(self, refusal: Unauthenticated) -> None:
        try:
            reservation = self._filters.limits.open(users.ANONYMOUS, Traffic.CALLS)
        except Overloaded:
            raise refusal from None
        try:
            await self._filters.store.sync()
        finally:
            reservation.release()

    async def _require(self, actions: Iterable[Action]) -> None:
        self.authz.confirm()
        for action in actions:
            self.authz.require(action)
            if fairness.should_yield():
                await fairness.pause()
