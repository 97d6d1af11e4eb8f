"""Lease objects, which are deleted when their etcd lease expires, and the nodes' heartbeats."""

import itertools
import json
import time
import uuid

from berth import api
from berth.conventions.node_health import LEASES_NAMESPACE, TIMEOUTS
from berth.errors import Conflict, Invalid
from berth.machinery import objects
from berth_apiserver.access import attributes
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.store import layout, naming
from berth_apiserver.store.batcher import Batcher
from berth_apiserver.store.commit import Write
from berth_apiserver.store.layout import Name, Put
from berth_apiserver.store.store import LEASE, Store

# An expiry deletes all of a lease's keys in one revision, and a version has room for 10,000.
MAX_NODES = 1000
_AGENT, _MAX_AGENT = "berth.dev/agent", 500


def check(name: str, seconds: int) -> None:
    if not naming.is_valid(name):
        raise Invalid(f'"{name[:253]}" is not a valid name: use lower-case letters, digits, "-" and "."')
    if seconds not in TIMEOUTS:
        raise Invalid(f"a lease lasts from {TIMEOUTS[0]} to {TIMEOUTS[-1]} seconds, not {seconds}")


def new(name: Name, holder: str, seconds: int) -> api.Lease:
    now = time.time()
    metadata = api.ObjectMeta(
        namespace=name[0], name=name[1], uid=str(uuid.uuid4()), creation_timestamp=objects.timestamp(now)
    )
    acquired = api.MicroTime(seconds=int(now), nanos=int(now % 1 * 1e6) * 1000)
    spec = api.LeaseSpec(holder_identity=holder, lease_duration_seconds=seconds, acquire_time=acquired)
    return api.Lease(metadata=metadata, spec=spec)


def put(obj: api.Lease, lease: int) -> Put:
    obj.metadata.ClearField("resource_version")
    return Put(layout.key(LEASE, (obj.metadata.namespace, obj.metadata.name)), obj.SerializeToString(), lease)


class NodeLeases:
    """The nodes of one agent live and die together, so they share an etcd lease."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._renewals = Batcher(store.etcd.renew)
        self.run = self._renewals.run

    async def acquire(self, request: api.AcquireNodeLeaseRequest) -> api.NodeLease:
        if not 0 < len(request.nodes) <= MAX_NODES:
            raise Invalid(f"a lease is for 1 to {MAX_NODES} nodes")
        for node in request.nodes:
            check(node, request.lease_seconds)
        if len(request.agent) > _MAX_AGENT:
            raise Invalid.at("agent", f"may have at most {_MAX_AGENT} characters")
        if request.dry_run:
            await self._store.sync()
            for node in request.nodes:
                self._take_over(node, request, 0)
            return api.NodeLease()
        lease = await self._store.etcd.grant(request.lease_seconds)
        pending = list(dict.fromkeys(request.nodes))
        while pending:
            await self._store.sync()
            writes = [self._take_over(node, request, lease) for node in pending]
            versions = await self._store.write(writes, alone=True)
            pending = [node for node, version in zip(pending, versions, strict=True) if not version]
        return api.NodeLease(id=lease)

    async def renew(
        self, request: api.RenewNodeLeasesRequest, authz: Authorizer
    ) -> api.RenewNodeLeasesResponse:
        if len(request.ids) > MAX_NODES:
            raise Invalid(f"a call renews at most {MAX_NODES} leases")
        if len(held := self._holders({*request.ids}, authz)) < len(request.ids) or not authz.agent:
            await self._store.sync()
            authz.confirm()
            held = self._holders({*request.ids}, authz)
        # Ids are easy to guess, and an election's or another node's must not be kept alive.
        for node in held.values() if authz.agent else ("",):
            authz.require(attributes.node_lease(node))
        alive = {*itertools.compress(held, await self._renewals.submit([*held]))}
        return api.RenewNodeLeasesResponse(expired=[lease for lease in request.ids if lease not in alive])

    def _holders(self, ids: set[int], authz: Authorizer) -> dict[int, str]:
        """A node for each of these leases that has any."""
        leases = self._store.cache.objects[LEASE]
        own = leases.get((LEASES_NAMESPACE, authz.agent.node or "")) if authz.agent else None
        entries = [own] if own and ids == {own.lease} else leases.values()
        return {e.lease: e.name[1] for e in entries if e.lease in ids and e.name[0] == LEASES_NAMESPACE}

    def _take_over(self, node: str, request: api.AcquireNodeLeaseRequest, lease: int) -> Write:
        """A restarted agent keeps its node's Lease object, so that watchers see no gap. Raises Conflict."""
        name = LEASES_NAMESPACE, node
        obj = new(name, node, request.lease_seconds)
        if held := self._store.cache.get(LEASE, name):
            obj.metadata.CopyFrom(held.metadata)
        if request.agent and (other := obj.metadata.annotations.get(_AGENT)) and other != request.agent:
            raise Conflict(f'the node "{node}" is held by another agent, {json.dumps(other)}')
        obj.metadata.annotations[_AGENT] = request.agent
        return Write([self._store.cache.unchanged(LEASE, name)], [put(obj, lease)])
