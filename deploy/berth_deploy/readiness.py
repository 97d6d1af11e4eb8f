"""Waiting until a starting cluster can do its work, or has clearly failed."""

import contextlib
import time
from collections.abc import Callable

from berth import Client, api
from berth.client.connection import Connection
from berth.conventions.identities import ELECTIONS
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.errors import BerthError, Unavailable
from berth.util.wording import counted
from berth_deploy import elections, logs, ports, processes
from berth_deploy.home import Home, Progress, Settings
from berth_deploy.members import EtcdMembers
from berth_deploy.processes import SUPERVISOR, Record

# The timeout of each stage of the start. It can be generous, since a crash is noticed at once.
_STAGE_SECONDS = 90
# A large store adds to the timeout at this rate. Restoring even small objects is several times faster.
_BYTES_PER_SECOND = 1 << 20
_POLL_SECONDS = 0.06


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


def restart(home: Home, settings: Settings, name: str) -> None:
    """End one process of a running cluster, and wait until the supervisor's next one is ready."""
    old = processes.running(home).get(name)
    processes.end([old] if old else [])
    with Client(Connection.load(home.client_file)) as client, EtcdMembers(home, settings) as members:
        Readiness(home, settings, client, members).wait_for_servers()


class Readiness:
    """Each `_..._missing` method names the processes that are not ready yet."""

    def __init__(self, home: Home, settings: Settings, client: Client, members: EtcdMembers) -> None:
        self._home, self._settings, self._spec = home, settings, settings.spec
        self._client, self._members = client, members
        self._restarts_before = {name: record.restarts for name, record in processes.records(home).items()}

    def wait(self, progress: Progress) -> None:
        """Raises BerthError, with the end of the log of the process at fault."""
        spec = self._spec
        self._until(self._etcd_missing)
        progress(f"etcd is ready ({counted(spec.etcds, 'member')})")
        self._until(self._api_servers_missing)
        progress(f"The API is ready at {', '.join(self._settings.addresses('apiserver'))}")
        if warning := self._members.lack_of_room():
            progress(warning)
            # Nobody can lead, but the operator needs the API servers to delete objects through.
            if self._members.has_alarm():
                return
        self._until(self._leaders_missing)
        progress("A scheduler and a controller lead")
        self._until(self._agents_missing)
        if count := len(spec.agents):
            progress(f"{counted(count, 'node')} {'is' if count == 1 else 'are'} ready")
        self._until(self._processes_missing)

    def wait_for_servers(self) -> None:
        self._until(self._processes_missing)
        self._until(self._etcd_missing)
        self._until(self._api_servers_missing)

    def _processes_missing(self) -> list[str]:
        return sorted(self._spec.roles.keys() - processes.running(self._home).keys())

    def _etcd_missing(self) -> list[str]:
        names, answering = self._spec.names("etcd"), self._members.leadership()
        # Do this as soon as there is a leader: until then, two members on new ports cannot connect.
        updated = bool(answering) and self._members.update_peer_urls()
        return [name for name in names if name not in answering] or ([] if updated else names)

    def _api_servers_missing(self) -> list[str]:
        # An API server listens only once it is ready.
        names = self._spec.names("apiserver")
        return [name for name in names if not ports.is_listening(self._settings.ports[name])]

    def _leaders_missing(self) -> list[str]:
        alive = processes.running(self._home)
        leases = elections.held(self._client).items()
        led = {role for role, lease in leases if holds(alive.get(lease.spec.holder_identity), lease)}
        return [name for role in ELECTIONS if role not in led for name in self._spec.names(role)]

    def _agents_missing(self) -> list[str]:
        alive = processes.running(self._home)
        leases = {lease.metadata.name: lease for lease in self._client.list("leases", LEASES_NAMESPACE)}
        missing = (
            agent
            for node, agent in self._spec.agents.items()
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
                missing = self._spec.names("apiserver")
            if not missing:
                return
            if began - start > (seconds := stage_seconds(self._home)):
                raise self._failure(missing[0], f"is not ready after {seconds} s")
            # Listing thousands of leases must leave the API server time to grant them.
            time.sleep(_POLL_SECONDS + min(time.monotonic() - began, 1))

    def _raise_for_crash(self) -> None:
        """Raise if a process has crashed twice, since another restart is then unlikely to help."""
        records = processes.records(self._home)
        if SUPERVISOR not in records or not records[SUPERVISOR].is_alive:
            raise self._failure(SUPERVISOR, "ended")
        for name in self._spec.roles:
            record = records.get(name)
            if record and record.ending and record.restarts > self._restarts_before.get(name, 0):
                raise self._failure(name, record.ending)

    def _failure(self, name: str, what: str) -> BerthError:
        log = self._home.log(name)
        return BerthError(f"{name} {what}. The end of {log}:\n{logs.tail(log)}")
