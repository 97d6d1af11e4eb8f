"""Waiting until a starting cluster can do its work, or has clearly failed."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable

from berth import Client, api
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.errors import BerthError, Unavailable
from berth.util.wording import counted
from berth_deploy import logs, ports, processes, status
from berth_deploy.home import Home, Say, Settings
from berth_deploy.members import Members
from berth_deploy.processes import SUPERVISOR, Record

# For each stage. Ample for a busy machine; a process that crashes is seen at once.
_STAGE_SECONDS = 90
# A large store adds to that. Even filling etcd with small objects is several times as fast.
_BYTES_PER_SECOND = 1 << 20
_POLL_SECONDS = 0.03
# With less room than this left, etcd would be full again at once.
_MOST_OF_QUOTA = 0.9


def holds(record: Record | None, lease: api.Lease) -> bool:
    """Whether a lease is this process's own. One from before a restart lingers until it runs out."""
    acquired = lease.spec.acquire_time
    return record is not None and acquired.seconds + acquired.nanos / 1e9 >= record.started_at


def stage_seconds(home: Home) -> int:
    """How long a stage may take. It grows while a restore fills etcd."""
    size = 0
    for file in (home.seed, *home.etcd.glob("etcd-1/member/snap/db")):
        with contextlib.suppress(FileNotFoundError):
            size += file.stat().st_size
    return _STAGE_SECONDS + size // _BYTES_PER_SECOND


class Readiness:
    """Each `_..._missing` method names the processes that are not ready yet."""

    def __init__(self, home: Home, settings: Settings, client: Client, members: Members) -> None:
        self._home, self._settings, self._shape = home, settings, settings.shape
        self._client, self._members = client, members
        self._restarts_before = {name: record.restarts for name, record in processes.records(home).items()}

    def wait(self, say: Say) -> None:
        """Raises BerthError, with the end of the log of the process at fault."""
        shape = self._shape
        self._until(self._etcd_missing)
        say(f"etcd is ready ({counted(shape.etcds, 'member')})")
        if self._members.is_full():
            self._make_room(say)
        self._until(self._api_servers_missing)
        say(f"The API is ready at {', '.join(self._settings.addresses('apiserver'))}")
        self._until(self._leaders_missing)
        say("A scheduler and a controller lead")
        self._until(self._agents_missing)
        if count := len(shape.agents):
            say(f"{counted(count, 'node')} {'is' if count == 1 else 'are'} ready")
        self._until(lambda: sorted(shape.roles.keys() - processes.living(self._home).keys()))

    def _make_room(self, say: Say) -> None:
        say("etcd is full: dropping its history")
        size = self._members.make_room()
        use = f"{size / 2**20:,.1f}Mi of its quota of {self._shape.etcd_quota}"
        if size > _MOST_OF_QUOTA * self._shape.etcd_quota_bytes:
            raise BerthError(
                f"etcd still uses {use}: run `berth down`, then `berth up --etcd-quota` with more"
            )
        say(f"etcd now uses {use}")

    def _etcd_missing(self) -> list[str]:
        names, answering = self._shape.names("etcd"), self._members.leadership()
        # As soon as there is a leader: two members on new ports cannot hear each other until then.
        announced = bool(answering) and self._members.announce_peer_ports()
        return [name for name in names if name not in answering] or ([] if announced else names)

    def _api_servers_missing(self) -> list[str]:
        # An API server listens only once it is ready.
        names = self._shape.names("apiserver")
        return [name for name in names if not ports.is_listening(self._settings.ports[name])]

    def _leaders_missing(self) -> list[str]:
        alive = processes.living(self._home)
        leases = status.elections(self._client).items()
        led = {role for role, lease in leases if holds(alive.get(lease.spec.holder_identity), lease)}
        return [name for role in status.ELECTIONS if role not in led for name in self._shape.names(role)]

    def _agents_missing(self) -> list[str]:
        alive = processes.living(self._home)
        leases = {lease.metadata.name: lease for lease in self._client.list("leases", LEASES_NAMESPACE)}
        missing = (
            agent
            for node, agent in self._shape.agents.items()
            if node not in leases or not holds(alive.get(agent), leases[node])
        )
        return list(dict.fromkeys(missing))

    def _until(self, missing_now: Callable[[], list[str]]) -> None:
        start = time.monotonic()
        while True:
            began = time.monotonic()
            self._raise_for_crash()
            try:
                missing = missing_now()
            except Unavailable:
                missing = self._shape.names("apiserver")
            if not missing:
                return
            if began - start > (seconds := stage_seconds(self._home)):
                raise self._failure(missing[0], f"is not ready after {seconds} s")
            # Listing thousands of leases must leave the API server time to grant them.
            time.sleep(_POLL_SECONDS + min(time.monotonic() - began, 1))

    def _raise_for_crash(self) -> None:
        """One crash is forgiven. A second means that starting the process again won't help."""
        records = processes.records(self._home)
        if SUPERVISOR not in records or not records[SUPERVISOR].is_alive:
            raise self._failure(SUPERVISOR, "ended")
        for name in self._shape.roles:
            record = records.get(name)
            if record and record.ending and record.restarts > self._restarts_before.get(name, 0):
                raise self._failure(name, record.ending)

    def _failure(self, name: str, what: str) -> BerthError:
        log = self._home.log(name)
        return BerthError(f"{name} {what}. The end of {log}:\n{logs.tail(log)}")
