"""What has happened since the dashboard started: binds, and changes of leader. No I/O."""

import math
from collections import Counter, deque
from typing import Any

from berth import api
from berth.client.watching import Change
from berth.component.election import term_of
from berth.machinery import objects

WINDOW_SECONDS = 300
_MOST_FAILOVERS = 5
# A new leader this soon after an outage means that the cluster restarted, and is not a failover.
_RESTART_SECONDS = 30


class Binds:
    """Binds per second, by the API server's timestamps, so catching up after a gap shows no spike."""

    def __init__(self, now: float) -> None:
        self._started = int(now)
        self._total = 0
        self._by_second: Counter[int] = Counter()

    def observe(self, change: Change, now: float) -> None:
        pod, previous = change.object, change.previous
        if not pod.spec.node_name or (previous is not None and previous.spec.node_name):
            return
        scheduled = objects.condition(pod, "PodScheduled")
        # A pod that was created with a nodeName was never bound, and lacks this reason.
        if scheduled is None or scheduled.reason != "Scheduled":
            return
        second = min(scheduled.last_transition_time.seconds, int(now))
        if previous is None and second < self._started:
            return
        if second not in self._by_second:
            for old in [each for each in self._by_second if each < now - WINDOW_SECONDS - 1]:
                del self._by_second[old]
        self._by_second[max(second, self._started)] += 1
        self._total += 1

    def summary(self, now: float) -> dict[str, Any]:
        """`counts` has each whole second up to now, oldest first."""
        seconds = range(max(self._started, int(now) - WINDOW_SECONDS), int(now))
        counts = [self._by_second[second] for second in seconds]
        return {"total": self._total, "window": WINDOW_SECONDS, "counts": counts}


class Leaders:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._leading: set[str] = set()
        # Each election's latest term, which may be over.
        self._latest: dict[str, dict[str, Any]] = {}
        self._failovers: deque[dict[str, Any]] = deque(maxlen=_MOST_FAILOVERS)
        self._count = 0

    def observe(self, change: Change, since_outage: float = math.inf) -> None:
        """`since_outage` is the seconds since the whole cluster was last out of reach."""
        lease: api.Lease = change.object
        election = lease.metadata.name
        if lease.spec.HasField("renew_time"):
            return  # Only Leases of other programs have a renewTime. They are not Berth's elections.
        if change.type == "DELETED":
            self._leading.discard(election)
            return
        # A term is text, because after a restore it is too large for JavaScript's numbers.
        term = {
            "leader": lease.spec.holder_identity,
            "term": str(term_of(lease)),
            "since": lease.spec.acquire_time.seconds,
        }
        is_restart = since_outage < _RESTART_SECONDS
        if (last := self._latest.get(election)) and last["term"] != term["term"] and not is_restart:
            self._failovers.appendleft({"election": election, "from": last["leader"], **term})
            self._count += 1
        self._leading.add(election)
        self._latest[election] = term

    def summary(self) -> dict[str, Any]:
        leaders = {election: self._latest[election] for election in sorted(self._leading)}
        return {"leaders": leaders, "failovers": [*self._failovers], "failoverCount": self._count}
