"""Changing a running control plane: its machines and its keys. Each machine's upkeep service follows."""

import time
from dataclasses import replace

from berth.client import discovery
from berth.errors import Invalid, NotFound, Unavailable
from berth_deploy import keyring
from berth_deploy.home import Home, Progress
from berth_deploy.keyring import Keyring
from berth_deploy.machines import machine, members, records
from berth_deploy.machines.machine import ETCD_PORT, ControlPlane, Machine, format_addresses
from berth_deploy.machines.records import Records, Report

# The services to restart for new keys, in order. The others reload their key files themselves.
READ_KEYS_AT_START = ("etcd", "apiserver", "controller")
# How long one machine may take to restart its services. An API server starts slowly in a large cluster.
_MACHINE_SECONDS = 300
# Long enough for every running client to discover a new machine.
_SPREAD_SECONDS = 1.5 * discovery.EVERY_SECONDS


def admit(home: Home, this: Machine, is_new: bool, progress: Progress) -> tuple[ControlPlane, dict[str, str]]:
    """Make room for this machine, as a new one or in a lost one's place. Safe to repeat.

    Returns the control plane as it is now, and the peer URLs that its etcd has to start with.
    """
    assert this.control_plane
    plane, etcd = this.control_plane, records.etcd_of(home)
    address, url = plane.addresses[this.name], plane.peer_urls[this.name]
    others = replace(etcd, servers=tuple(each for each in etcd.servers if each != f"{address}:{ETCD_PORT}"))
    now = records.read(etcd if plane.etcd_servers else others, plane, with_retries=True)
    listed = now.wanted.addresses
    if now.wanted.key_generation != plane.key_generation:
        raise Invalid(
            "the cluster has newer keys than this bundle. If `berth rotate` was cut short, remove any lost "
            "machine and run that again. Then empty this folder, and start over with --add or --replace"
        )
    if listed.get(this.name, address if is_new else None) != address:
        raise Invalid(
            f"the control plane has no machine {this.name} at {address}: it is {format_addresses(listed)}"
        )
    plane = replace(plane, addresses=listed | {this.name: address})
    if not plane.etcd_servers:
        members.check_admission(members.listed(others), url)
    # Until a list is stored in etcd, each machine uses its local one, and only ours has this machine.
    if is_new and (plane.addresses != listed or not now.revision):
        records.change(etcd, now, replace(now.wanted, addresses=plane.addresses))
    if plane.etcd_servers:
        return plane, {}
    progress(f"Asking etcd to take a member on {this.name}")
    names = {url: name for name, url in plane.peer_urls.items()}
    peers = members.admit(others, url)
    return plane, {names.get(each.peer_url, f"{each.id:x}"): each.peer_url for each in peers}


def remove(home: Home, name: str, progress: Progress) -> ControlPlane:
    """Take a machine out of the control plane, whether it runs or is lost. Returns what is left."""
    plane, etcd = control_plane_of(home), records.etcd_of(home)
    now = records.read(etcd, plane, with_retries=True)
    plane = replace(plane, addresses=now.wanted.addresses)
    if name not in plane.addresses:
        raise NotFound(
            f'the control plane has no machine "{name[:80]}": it is {format_addresses(plane.addresses)}'
        )
    staying = {other: address for other, address in plane.addresses.items() if other != name}
    if not (
        ages := [time.time() - now.reports[each].running_since for each in staying if each in now.reports]
    ):
        raise Invalid(f"no other machine runs berth-upkeep, so {name} has to stay")
    if (wait := min(_SPREAD_SECONDS - max(ages), _SPREAD_SECONDS)) > 0:
        progress(f"Waiting {wait:.0f} s, until nodes have heard of the machines that stay")
        time.sleep(wait)
    if not plane.etcd_servers:
        members.remove(etcd, plane.peer_urls[name])
        etcd = replace(etcd, servers=tuple(f"{each}:{ETCD_PORT}" for each in staying.values()))
    records.change(etcd, now, replace(now.wanted, addresses=staying))
    return replace(plane, addresses=staying)


class KeyChanges:
    """Rolls out new keys. The constructor first waits until every machine runs with our current keys."""

    def __init__(self, home: Home, progress: Progress) -> None:
        self._home, self._plane, self._progress = home, control_plane_of(home), progress
        self._now = self._settled()
        if (this := machine.load(home)) and this.name not in self._now.wanted.addresses:
            raise Invalid(f"{this.name} has been removed from the control plane: run this on one that stays")

    def roll_out(self, keys: Keyring) -> None:
        wanted = self._now.wanted
        sealed = records.seal(keys, {name: self._now.reports[name] for name in wanted.addresses})
        wanted = replace(wanted, key_generation=wanted.key_generation + 1, sealed_keys=sealed)
        records.change(records.etcd_of(self._home), self._now, wanted)
        self._now = self._settled()

    def _settled(self) -> Records:
        done: set[str] = set()
        give_up = time.monotonic() + _MACHINE_SECONDS
        while True:
            now = records.read(records.etcd_of(self._home), self._plane, with_retries=True)
            reports = {name: now.reports.get(name) for name in now.wanted.addresses}
            generation = now.wanted.key_generation
            behind = [name for name, it in reports.items() if not it or it.key_generation != generation]
            if reports.keys() - {*behind} - done:
                done, give_up = reports.keys() - {*behind}, time.monotonic() + _MACHINE_SECONDS
                if behind:
                    self._progress(f"Waiting for {', '.join(behind)}")
            if not behind:
                break
            late = min(behind, key=now.reports.__contains__)
            if not reports[late] or time.monotonic() > give_up:
                raise Unavailable(_why_behind(late, reports[late]))
            time.sleep(0.5)
        ours = records.digest(keyring.read(self._home))
        if odd := [name for name in reports if now.reports[name].key_digest != ours]:
            raise Invalid(
                f"the keys in pki/ on {', '.join(odd)} are not the same as here: make them so first"
            )
        return now


def _why_behind(name: str, report: Report | None) -> str:
    why = (
        "; ".join(report.errors) or "its services do not come up" if report else "berth-upkeep is not running"
    )
    return (
        f"{name} does not take the keys: {why}. The cluster works as it is. "
        "Mend, upgrade or remove that machine, and run this again"
    )


def control_plane_of(home: Home) -> ControlPlane:
    if not (plane := (this := machine.load(home)) and this.control_plane):
        raise Invalid(f"{home.path} is not the folder of a control-plane machine: run this on one")
    return plane
