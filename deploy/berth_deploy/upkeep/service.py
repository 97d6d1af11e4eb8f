"""Reconciles this machine with the control plane's desired state, and reports its status."""

import asyncio
import logging
import socket
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyrage

from berth.conventions import releases
from berth.errors import BerthError, Unavailable
from berth.telemetry import health, metrics
from berth.util import files
from berth_deploy import keyring
from berth_deploy.home import Home
from berth_deploy.machines import bundle, changes, init, machine, members, records, services
from berth_deploy.machines.machine import API_PORT, ETCD_PORT, ControlPlane
from berth_deploy.machines.records import Records, Report
from berth_deploy.upkeep.backups import Backups

log = logging.getLogger(__name__)

_PAUSE, _MEMBER_LIST_PAUSE, _LONGEST_PAUSE = 2, 15, 60
_STATES = ("leader", "voter", "learner", "leaderless", "down")


def has_turn(name: str, now: Records) -> bool:
    """Machines take new keys in the order of their list, so that only one restarts at a time."""
    names = [*now.wanted.addresses]
    before = (now.reports.get(each) for each in names[: names.index(name)])
    return all(each and each.key_generation == now.wanted.key_generation for each in before)


class Upkeep:
    def __init__(self, home: Home, backups: Backups, hang_seconds: int) -> None:
        self._home, self._backups, self._hang_seconds = home, backups, hang_seconds
        changes.control_plane_of(home)
        self.name = self._machine().name
        if not home.machine_key.exists():
            files.write(home.machine_key, str(pyrage.x25519.Identity.generate()))
        self._identity = pyrage.x25519.Identity.from_str(home.machine_key.read_text().strip())
        self._reporter, self._since = records.Reporter(self.name), time.time()
        # The latest error of each job.
        self._errors: dict[str, str] = {}
        # The generation of keys for which the services have been restarted.
        self._restarted_for = 0
        # When our etcd last answered. None until it has, since a start can take long.
        self._etcd_heard: float | None = None
        self._states = Counter[str]()
        self._is_rotating = False

    async def run(self) -> None:
        # A power cut in the middle of a rotation can leave a certificate without its key.
        with self._home.locked(log.info):
            init.provide_credentials(self._home, self.name, self._plane())
        self._register_metrics()
        health.set_readiness_check(lambda: "; ".join(self._errors.values()))
        async with asyncio.TaskGroup() as tasks:
            back_up = partial(self._backups.take_if_due, self.name)
            tasks.create_task(self._repeat("back up", back_up, _PAUSE, _LONGEST_PAUSE))
            tasks.create_task(self._repeat("follow the control plane", self._follow, _PAUSE))
            tasks.create_task(self._repeat("report", self._report, _PAUSE))
            if not self._plane().etcd_servers:
                tasks.create_task(self._repeat("look after etcd", self._supervise_etcd, _PAUSE))
                tasks.create_task(
                    self._repeat("list etcd's members", self._count_members, _MEMBER_LIST_PAUSE)
                )

    async def _repeat(self, what: str, job: Callable[[], None], pause: float, longest: float = 0) -> None:
        """While the job fails, the pause doubles up to `longest`."""
        wait = pause
        while True:
            try:
                await asyncio.to_thread(job)
            except (BerthError, OSError) as error:
                if what not in self._errors:
                    log.warning("cannot %s: %s", what, error)
                self._errors[what] = f"cannot {what}: {error}"
                wait = max(pause, min(2 * wait, longest))
            else:
                self._errors.pop(what, None)
                wait = pause
            await asyncio.sleep(wait)

    def _machine(self) -> machine.Machine:
        found = machine.load(self._home)
        assert found
        return found

    def _plane(self) -> ControlPlane:
        return changes.control_plane_of(self._home)

    def _report(self) -> None:
        # Read the generation first. It is saved after its keys, so it is never newer than the keys we read.
        generation, keys = self._plane().key_generation, keyring.read(self._home)
        self._is_rotating = keyring.is_rotating(keys)
        report = Report(
            releases.VERSION,
            str(self._identity.to_public()),
            generation,
            records.digest(keys),
            self._since,
            self._backups.latest,
            self._backups.seconds,
            [error for what, error in self._errors.copy().items() if what != "report"],
        )
        self._reporter.send(records.etcd_of(self._home), report)

    def _follow(self) -> None:
        plane = self._plane()
        now = records.read(records.etcd_of(self._home), plane)
        if self.name not in now.wanted.addresses:
            log.warning("this machine has been removed from the control plane, so its part of that stops")
            ours = (each.name for each in services.folder(self._home).glob("*.service"))
            services.systemctl("stop", "--no-block", *{*ours} - {"berth-agent.service", "berth-pods.service"})
        elif now.wanted.addresses != plane.addresses:
            self._save(addresses=now.wanted.addresses)
            log.info("the control plane is now %s", self._plane())
        elif now.wanted.key_generation > plane.key_generation and has_turn(self.name, now):
            self._take_keys(plane, now.wanted)

    def _take_keys(self, plane: ControlPlane, wanted: records.Wanted) -> None:
        """The generation is saved last, so a step that is cut short is taken again."""
        if self._restarted_for != wanted.key_generation:
            keys = records.unseal(wanted.sealed_keys, self._identity)
            self._require_members(plane, lambda member: member.name != self.name)
            with self._home.locked(log.info):
                keyring.write(self._home, keys)
                init.provide_credentials(self._home, self.name, plane)
            log.info("restarting with the keys of generation %d", wanted.key_generation)
            roles = (each for each in changes.READ_KEYS_AT_START if each != "etcd" or not plane.etcd_servers)
            self._etcd_heard = None
            services.systemctl("restart", *(f"berth-{each}.service" for each in roles))
            self._restarted_for = wanted.key_generation
        self._require_members(plane, lambda member: member.name == self.name)
        # An API server listens only once it is ready.
        socket.create_connection((plane.addresses[self.name], API_PORT), _PAUSE).close()
        self._save(key_generation=wanted.key_generation)

    def _require_members(self, plane: ControlPlane, is_needed: Callable[[members.Member], bool]) -> None:
        listed = [] if plane.etcd_servers else members.listed(records.etcd_of(self._home))
        if down := [each.name or each.peer_url for each in listed if is_needed(each) and not each.is_up]:
            raise Unavailable(f"etcd is not ready on {', '.join(down)}")

    def _save(self, **changed: Any) -> None:
        with self._home.locked(log.info):
            plane = replace(self._plane(), **changed)
            this = replace(self._machine(), control_plane=plane)
            init.provide_credentials(self._home, self.name, plane)
            services.write(self._home, this)
            bundle.pack(self._home, plane)
            this.save(self._home)

    def _supervise_etcd(self) -> None:
        """Promote our etcd learner, and restart etcd if it hangs: it does not support systemd's watchdog."""
        etcd, now = records.etcd_of(self._home), time.monotonic()
        if status := members.status(etcd, f"{self._plane().addresses[self.name]}:{ETCD_PORT}"):
            self._etcd_heard = now
            if status.isLearner:
                members.promote(etcd, status.header.member_id)
                log.info("this machine's etcd has caught up, and now votes")
        elif (heard := self._etcd_heard) and now > heard + self._hang_seconds:
            log.warning("etcd has not answered for %d s: restarting it", self._hang_seconds)
            self._etcd_heard = None
            # try-restart leaves etcd alone if it was stopped on purpose.
            services.systemctl("try-restart", "berth-etcd.service")

    def _count_members(self) -> None:
        self._states = Counter(each.state for each in members.listed(records.etcd_of(self._home)))

    def _register_metrics(self) -> None:
        backups = self._backups
        metrics.observed(
            "berth_backup_timestamp_seconds",
            "When this machine's latest backup was taken.",
            lambda: backups.latest,
        )
        metrics.observed(
            "berth_backup_interval_seconds",
            "The time between backups, or 0 if none are taken.",
            lambda: backups.seconds,
        )
        metrics.observed(
            "berth_key_rotation_in_progress",
            "1 between a rotation's first step and its last.",
            lambda: int(self._is_rotating),
        )
        metrics.observed(
            "berth_etcd_members",
            "Members that this machine sees as leader, voter, learner, leaderless or down.",
            lambda: {(state,): self._states[state] for state in _STATES},
            "state",
        )
