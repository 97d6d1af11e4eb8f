"""What keeps etcd from growing without bound."""

import contextlib

import pytest

from berth import Client, Expired, api
from berth.machinery import objects
from berth_apiserver.handlers import expiry
from berth_apiserver.store import layout
from berth_apiserver.store.etcd import Etcd
from tests.manifests import message, names, pod
from tests.support import ControlPlane, eventually, eventually_async


@pytest.mark.parametrize(
    ("created", "last_seen", "expired"),
    [(950, 0, False), (900, 0, True), (0, 950, False), (0, 900, True), (0, 1050, False), (0, 10**9, True)],
)
def test_an_event_lives_from_when_it_last_happened(created, last_seen, expired):
    event = api.Event(last_timestamp=api.Time(seconds=last_seen))
    event.metadata.creation_timestamp.seconds = created
    assert expiry.has_expired(event, now=1000, lifetime=100) == expired


async def test_old_events_and_old_history_go():
    flags = ["--event-seconds=1", "--compact-seconds=1"]
    with ControlPlane(api_server_flags=flags) as plane, Client(plane.connection) as client:
        web = client.create(message(pod("web")))
        client.create(objects.event(web, "test", "Normal", "Seen", "", now=0))
        eventually(lambda: not client.list("events"))
        assert names(client.list("pods")) == ["web"]

        async def is_compacted():
            try:
                await anext(etcd.scan(layout.revision_of(int(web.metadata.resource_version), 0)))
            except Expired:
                return True
            return False

        async with contextlib.aclosing(Etcd(plane.etcd_connection)) as etcd:
            await eventually_async(is_compacted)
