"""What the cache knows of each namespace: what it holds, and what limits that. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from berth import api
from berth.machinery import kinds
from berth.machinery.kinds import Kind, Object
from berth_apiserver.rules.quota_usage import CAPS
from berth_apiserver.store.ledger import Ledger, Quotas

QUOTA, LIMIT_RANGE, EVENT = map(kinds.find, ("resourcequotas", "limitranges", "events"))
POLICY_KINDS = (QUOTA, LIMIT_RANGE)


class Policy(NamedTuple):
    """What a namespace's quotas and LimitRanges come to."""

    ledger: Ledger | None = None
    ranges: Sequence[api.LimitRange] = ()
    caps: Mapping[str, int] = CAPS


class Contents:
    """One namespace's objects, as their bytes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.objects: defaultdict[Kind, dict[str, bytes]] = defaultdict(dict)
        # By whether they are Events'. Policies are left out, so that one can always be written.
        self.bytes, self.count = [0, 0], [0, 0]
        self.policies: dict[tuple[Kind, str], Object] = {}
        self.policy = Policy()

    def set(self, kind: Kind, name: str, data: bytes) -> bool:
        """No data deletes it. Returns whether `policy` is out of date."""
        held = self.objects[kind]
        old = held.get(name, b"")
        if data:
            held[name] = data
        elif old:
            del held[name]
        if kind not in POLICY_KINDS:
            self.bytes[kind is EVENT] += len(data) - len(old)
            if not (data and old):
                self.count[kind is EVENT] += bool(data) - bool(old)
            return False
        before = self.policies.pop((kind, name), None)
        if data:
            self.policies[kind, name] = kind.message.FromString(data)
        return not (before and data) or before.spec != self.policies[kind, name].spec

    def is_empty(self) -> bool:
        return not (self.policies or any(self.count))

    def policy_of(self, policies: Mapping[tuple[Kind, str], Object], guard: int) -> Policy:
        """With a new ledger, which has everything still to count."""
        quotas, ranges = (
            [policies[key] for key in sorted(policies, key=lambda key: key[1]) if key[0] is kind]
            for kind in POLICY_KINDS
        )
        if not quotas:
            return Policy(ranges=ranges)
        ledger = Ledger(self.name, Quotas(quotas), guard)
        for kind in ledger.quotas.kinds:
            for name, data in self.objects[kind].items():
                ledger.note(kind, name, data)
        hard = ledger.quotas.hard
        caps = {
            cap: min((most // 1000 for (_, name), most in hard.items() if name == cap), default=usual)
            for cap, usual in CAPS.items()
        }
        return Policy(ledger, ranges, caps)
