"""Makes this server known: to pods as an endpoint of the `kubernetes` Service, and to its peers."""

import asyncio
import contextlib
import logging
import re
import socket
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from berth import api
from berth.client import retry
from berth.conventions import accounts, releases, services
from berth.conventions.services import Address
from berth.errors import BerthError, Invalid, Unavailable
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth.util.addresses import own_address
from berth_apiserver.store import layout
from berth_apiserver.store.cache import SERVICE
from berth_apiserver.store.commit import Write
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import KeyValue, Put
from berth_apiserver.store.store import Store

log = logging.getLogger(__name__)

_SLICE = kinds.find("endpointslices")
_NAME = ("default", accounts.API_SERVICE)
_DNS_NAMES = [
    f"kubernetes{suffix}" for suffix in ("", ".default", ".default.svc", ".default.svc.cluster.local")
]
# A server that dies stays an endpoint for this long.
_LEASE_SECONDS, _RENEW_SECONDS = 10, 2


def address_of(listening: socket.socket, etcd: str) -> Address:
    """The gateway's address. If it listens on all interfaces, use the one that routes to etcd."""
    ip, port, *_ = listening.getsockname()
    return Address(own_address(etcd) if ip in ("0.0.0.0", "::") else ip, port)


async def check_releases(etcd: Etcd) -> None:
    """Raises Invalid if an API server runs that this one can't work beside."""
    running: list[KeyValue] = await retry.forever()(etcd.leased_under, layout.SERVERS)
    for each in running:
        name = each.key.removeprefix(layout.SERVERS).decode()
        version = layout.split_value(each.value).message.decode()
        if why := releases.skew(releases.VERSION, version, f"the API server at {name}"):
            raise Invalid(why)


def _service() -> api.Service:
    labels = {"component": "apiserver", "provider": "kubernetes"}
    metadata = api.ObjectMeta(namespace=_NAME[0], name=_NAME[1], labels=labels)
    return api.Service(metadata=metadata, spec={"ports": [{"name": "https", "port": 443}]})


@dataclass
class Announcer:
    store: Store
    ensure: Callable[[Sequence[Object]], Awaitable[None]]
    # Makes the gateway's certificate valid for some names.
    certify: Callable[[Sequence[str]], None]
    cluster_ips: IPv4Network
    address: Address
    # If the Service is deleted it is made again as it was, since running pods have its address.
    _service: api.Service = field(default_factory=_service)
    _lease: int = 0

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            await self.announce()

    async def announce(self) -> None:
        try:
            with contextlib.suppress(Unavailable):
                await self._keep_service()
                await self._keep_endpoint()
        except BerthError as error:
            log.warning("cannot make the Service %s: %s", accounts.API_SERVICE, error)
            self._service = _service()

    async def _keep_service(self) -> None:
        if _NAME not in self.store.cache.objects[SERVICE]:
            await self.ensure([self._service])
        stored = self.store.cache.get(SERVICE, _NAME)
        if stored and (ip := stored.spec.cluster_ip) != self._service.spec.cluster_ip:
            self._service.spec.CopyFrom(stored.spec)
            ranges = (services.CLUSTER_IPS, services.USUAL_CLUSTER_IPS, self.cluster_ips)
            self.certify([*_DNS_NAMES, *filter(None, (services.ip_within(each, ip) for each in ranges))])

    async def _keep_endpoint(self) -> None:
        if self._lease and all(await self.store.etcd.renew([self._lease])):
            return
        ip, port = self.address
        name = _NAME[0], f"{_NAME[1]}-{re.sub('[.:]', '-', ip)}-{port}"
        labels = {services.SERVICE_NAME: _NAME[1], services.MANAGED_BY: accounts.API_SERVERS}
        ours = api.EndpointSlice(
            metadata=api.ObjectMeta(namespace=name[0], name=name[1], labels=labels, uid=str(uuid.uuid4())),
            address_type="IPv6" if ":" in ip else "IPv4",
            endpoints=[api.Endpoint(addresses=[ip], conditions={"ready": True})],
            ports=[api.EndpointPort(name="https", protocol="TCP", port=port)],
        )
        ours.metadata.creation_timestamp.CopyFrom(objects.timestamp(time.time()))
        await self.store.sync()
        if earlier := self.store.cache.get(_SLICE, name):
            # Watchers know an object by its UID, which must not change while it exists.
            ours.metadata.uid = earlier.metadata.uid
        lease = await self.store.etcd.grant(_LEASE_SECONDS)
        puts = [
            Put(layout.key(_SLICE, name), ours.SerializeToString(), lease),
            Put(layout.SERVERS + f"{ip}:{port}".encode(), releases.VERSION.encode(), lease),
        ]
        if all(await self.store.write([Write([self.store.cache.unchanged(_SLICE, name)], puts)], alone=True)):
            self._lease = lease
