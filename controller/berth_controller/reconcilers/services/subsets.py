"""Keeps a Service's Endpoints object and its slices in step.

With a selector, the object follows the slices. Without one it is the user's, and they follow it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from berth import api
from berth.client.watching import Change
from berth.conventions import accounts, services
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller import ownership
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.reconcilers.services.endpoints import Port, Ports, ports_of_slice
from berth_controller.state import State

# As in Kubernetes.
MAX_ADDRESSES = 1000
_KEPT_BY = {"endpoints.kubernetes.io/managed-by": "endpoint-controller"}
_OVER_CAPACITY = "endpoints.kubernetes.io/over-capacity"
_MIRROR, _SKIP_MIRROR = "endpointslicemirroring-controller.k8s.io", "endpointslice.kubernetes.io/skip-mirror"


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.Service | api.Endpoints | api.EndpointSlice):
        meta = obj.metadata
        name = meta.labels.get(services.SERVICE_NAME, "") if isinstance(obj, api.EndpointSlice) else meta.name
        if service := state.named(api.Service, meta.namespace, name):
            yield service.metadata.uid


def reconcile(service: api.Service, state: State, now: float) -> Plan:
    if objects.is_deleting(service):
        return Plan()
    name = service.metadata.namespace, service.metadata.name
    stored, slices = state.named(api.Endpoints, *name), services.own_slices(service, state.slices_of(*name))
    mirrors = _managed_by(slices, _MIRROR)
    if (service.spec.selector and service.spec.type != "ExternalName") or name == (
        "default",
        accounts.API_SERVICE,
    ):
        plan = _follow_slices(
            service, stored, _managed_by(slices, services.SLICE_CONTROLLER, accounts.API_SERVERS)
        )
        plan.delete += map(deletion, mirrors)
        return plan
    is_users = stored and not stored.metadata.labels.get(_SKIP_MIRROR) and not _is_ours(stored)
    plan = _follow_subsets([*_as_slices(service, stored)] if stored and is_users else [], mirrors)
    if stored and _is_ours(stored):
        plan.delete.append(deletion(stored, if_unchanged=True))
    return plan


def _managed_by(slices: Iterable[api.EndpointSlice], *managers: str) -> list[api.EndpointSlice]:
    found = (each for each in slices if each.metadata.labels.get(services.MANAGED_BY) in managers)
    return sorted(found, key=lambda each: each.metadata.name)


def _is_ours(stored: api.Endpoints) -> bool:
    return _KEPT_BY.items() <= dict(stored.metadata.labels).items()


def _follow_slices(service: api.Service, stored: Object, slices: list[api.EndpointSlice]) -> Plan:
    meta, subsets = service.metadata, defaultdict[Ports, api.EndpointSubset](api.EndpointSubset)
    everyone = ((ports_of_slice(each), it) for each in slices for it in each.endpoints)
    listed = ((ports, it) for ports, it in everyone if services.is_ready(it) or not it.conditions.terminating)
    for ports, it in islice(listed, MAX_ADDRESSES):
        (subsets[ports].addresses if services.is_ready(it) else subsets[ports].not_ready_addresses).add(
            ip=it.addresses[0],
            hostname=it.hostname,
            # An API server's loopback address is that of every node that can reach it.
            node_name=it.node_name or ("localhost" if it.addresses[0].startswith("127.") else None),
            target_ref=it.target_ref if it.HasField("target_ref") else None,
        )
    wanted = (
        objects.copy(stored)
        if stored
        else api.Endpoints(metadata={"namespace": meta.namespace, "name": meta.name})
    )
    for field in ("labels", "owner_references"):
        wanted.metadata.ClearField(field)
    wanted.metadata.labels.update({**meta.labels, **_KEPT_BY})
    wanted.metadata.owner_references.append(ownership.reference(service))
    wanted.metadata.annotations.pop(_OVER_CAPACITY, None)
    if next(listed, None):
        wanted.metadata.annotations[_OVER_CAPACITY] = "truncated"
    del wanted.subsets[:]
    for ports, subset in sorted(subsets.items()):
        for port in ports:
            subset.ports.add(
                name=port.name, port=port.port, protocol=port.protocol, app_protocol=port.app_protocol or None
            )
        wanted.subsets.append(subset)
    return Plan(update=[wanted] * (wanted != stored)) if stored else Plan(create=[wanted])


def _as_slices(service: api.Service, stored: api.Endpoints) -> Iterator[api.EndpointSlice]:
    meta = api.ObjectMeta(
        generate_name=f"{service.metadata.name}-",
        namespace=service.metadata.namespace,
        labels={services.SERVICE_NAME: service.metadata.name, services.MANAGED_BY: _MIRROR},
        owner_references=[ownership.reference(service)],
    )
    for subset in stored.subsets:
        both = [(it, True) for it in subset.addresses] + [(it, False) for it in subset.not_ready_addresses]
        endpoints = [
            api.Endpoint(
                addresses=[it.ip],
                conditions={"ready": is_ready},
                hostname=it.hostname or None,
                node_name=it.node_name or None,
                target_ref=it.target_ref if it.HasField("target_ref") else None,
            )
            for it, is_ready in both
            if ":" not in it.ip
        ]
        ports = [Port(it.name, it.protocol, it.port, it.app_protocol).message() for it in subset.ports]
        yield api.EndpointSlice(
            metadata=meta, address_type="IPv4", endpoints=endpoints[:MAX_ADDRESSES], ports=ports
        )


def _follow_subsets(wanted: list[api.EndpointSlice], mirrors: list[api.EndpointSlice]) -> Plan:
    def content(each: api.EndpointSlice) -> bytes:
        return api.EndpointSlice(endpoints=each.endpoints, ports=each.ports).SerializeToString()

    plan, have, want = (
        Plan(),
        {content(each): each for each in mirrors},
        {content(each): each for each in wanted},
    )
    spare = [each for each in mirrors if content(each) not in want or have[content(each)] is not each]
    for old, new in zip_longest(spare, (each for key, each in want.items() if key not in have)):
        if new is None:
            plan.delete.append(deletion(old))
        elif old is None:
            plan.create.append(new)
        else:
            new.metadata.CopyFrom(old.metadata)
            plan.update.append(new)
    return plan


RECONCILER = Reconciler("endpoints-controller", affected, reconcile, is_paced=True, subjects=(api.Service,))
