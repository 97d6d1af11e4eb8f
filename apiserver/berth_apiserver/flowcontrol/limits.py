"""How much one user may have in flight on one API server. docs/reference/limits.md states these limits."""

from __future__ import annotations

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from berth.conventions import identities
from berth.errors import Overloaded
from berth_apiserver.access.users import User


class PriorityLevel(StrEnum):
    CONTROL_PLANE = "control-plane"
    NODES = "nodes"
    USERS = "users"

    @classmethod
    def of(cls, user: User) -> PriorityLevel:
        if user.name in (identities.SCHEDULER, identities.CONTROLLER):
            return cls.CONTROL_PLANE
        return cls.NODES if identities.NODES in user.groups else cls.USERS


class Traffic(StrEnum):
    """Counted apart, so that none of them can shut out another."""

    CALLS = "calls"
    STREAMS = "watches and other streams"
    ANSWERS = "answers to the calls of others"
    HEARTBEATS = "heartbeats"
    BYTES = "bytes of requests"


_USER = {
    Traffic.CALLS: 128,
    Traffic.STREAMS: 128,
    Traffic.ANSWERS: 1024,
    Traffic.HEARTBEATS: 64,
    Traffic.BYTES: 64 << 20,
}
# All the ServiceAccounts of a namespace together. One operator may watch hundreds of kinds.
_NAMESPACE = _USER | {Traffic.STREAMS: 512}
LIMITS = {
    PriorityLevel.USERS: _USER,
    # An agent has a watch for each Secret, ConfigMap and volume of its pods.
    PriorityLevel.NODES: _USER | {Traffic.STREAMS: 2048},
    # All replicas are one user.
    PriorityLevel.CONTROL_PLANE: _USER | {Traffic.CALLS: 1024, Traffic.STREAMS: 1024},
}
# A request's size is known only once it has been received, so limit how many are being received.
_RECEIVING_AT_ONCE = 4


@dataclass
class _Account:
    used: Counter[Traffic] = field(default_factory=Counter)
    receiving: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_RECEIVING_AT_ONCE))


class Limits:
    def __init__(self) -> None:
        self._accounts: dict[str, _Account] = {}

    def open(self, user: User, traffic: Traffic) -> Reservation:
        """Count one more call, or raise Overloaded."""
        reservation = Reservation(self._accounts, user)
        reservation.take(traffic, 1)
        return reservation

    def in_flight(self) -> Counter[Traffic]:
        return sum((account.used for account in self._accounts.values()), Counter())


class Reservation:
    """What one call holds of its user's allowance."""

    def __init__(self, accounts: dict[str, _Account], user: User) -> None:
        self._accounts, self._user, self._limits = accounts, user.flow, LIMITS[PriorityLevel.of(user)]
        if user.bound_to:
            self._limits = _NAMESPACE
        self._account = accounts.get(user.flow) or accounts.setdefault(user.flow, _Account())
        self.receiving = self._account.receiving
        self._taken: list[tuple[Traffic, int]] = []

    def take(self, traffic: Traffic, amount: int) -> None:
        if self._account.used[traffic] + amount > (limit := self._limits[traffic]):
            raise Overloaded(
                f'too many requests: "{self._user}" may have {limit:,} {traffic} in flight on one API server'
            )
        self._account.used[traffic] += amount
        self._taken.append((traffic, amount))

    def release(self) -> None:
        while self._taken:
            traffic, amount = self._taken.pop()
            self._account.used[traffic] -= amount
        if not self._account.used.total() and self._accounts.get(self._user) is self._account:
            del self._accounts[self._user]
