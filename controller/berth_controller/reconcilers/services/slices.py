"""Keeps the EndpointSlices of each Service that has a selector. Other slices are left alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import zip_longest

from berth import api
from berth.client.watching import Change
from berth.conventions import services
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller import ownership
from berth_controller.plan import BURST, Affected, Plan, Reconciler, deletion
from berth_controller.reconcilers.services import endpoints
from berth_controller.reconcilers.services.endpoints import ZONE, Endpoint, Ports
from berth_controller.reconcilers.services.packing import Content, pack
from berth_controller.state import State

_HEADLESS = "service.kubernetes.io/headless"


def affected(change: Change, state: State) -> Iterator[Affected]:
    obj, before = change.object, change.previous
    if isinstance(obj, api.Service):
        yield obj.metadata.uid
    elif isinstance(obj, api.EndpointSlice):
        for each in filter(None, (obj, before)):
            if (owner := objects.controller_of(each)) and isinstance(
                state.by_uid.get(owner.uid), api.Service
            ):
                yield owner.uid
    elif isinstance(obj, api.Pod):
        if not any(each.spec.selector for each in state.of_kind(api.Service, obj.metadata.namespace)):
            return
        if change.type != "MODIFIED" or not before or _watched_fields(obj) != _watched_fields(before):
            yield from _selecting(filter(None, (obj, before)))
    elif isinstance(obj, api.Node):
        zone = None if change.type == "DELETED" else obj.metadata.labels.get(ZONE)
        if zone != (before.metadata.labels.get(ZONE) if before else None):
            yield from _selecting(state.on_node(obj.metadata.name))


def _watched_fields(pod: api.Pod) -> tuple[object, ...]:
    """All that a slice takes from a pod and that can change."""
    if not endpoints.is_reachable(pod):
        return ()
    ready, status = objects.ready_since(pod) is not None, pod.status
    return pod.metadata.labels, status.pod_ip, status.free_ports, ready, objects.is_deleting(pod)


def _selecting(pods: Iterable[api.Pod]) -> Iterator[Affected]:
    return (ownership.selecting(api.Service, pod) for pod in pods if endpoints.is_reachable(pod))


def _selects(service: api.Service, pod: api.Pod) -> bool:
    labels = pod.metadata.labels
    return all(labels.get(key) == value for key, value in service.spec.selector.items())


def reconcile(service: Object, state: State, now: float) -> Plan:
    plan = Plan()
    if not isinstance(service, api.Service) or objects.is_deleting(service):
        return plan
    stored = [
        each
        for each in state.controlled(api.EndpointSlice, service)
        if each.metadata.labels.get(services.MANAGED_BY) == services.SLICE_CONTROLLER
        and not objects.is_deleting(each)
    ]
    if not service.spec.selector or service.spec.type == "ExternalName":
        return Plan(delete=[*map(deletion, stored[:BURST])])

    labels = _labels(service)
    contents = [Content(endpoints.ports_of_slice(each), endpoints.of_slice(each)) for each in stored]
    for old, was, content in zip_longest(stored, contents, pack(contents, _wanted(service, state))):
        if content is None:
            plan.delete.append(deletion(old))
        elif old is None:
            plan.create.append(_filled(_new_slice(service), labels, content))
        elif content != was or dict(old.metadata.labels) != labels:
            plan.update.append(_filled(objects.copy(old), labels, content))
        if len(plan.delete) + len(plan.create) + len(plan.update) == BURST:
            break
    return plan


def _wanted(service: api.Service, state: State) -> dict[Ports, list[Endpoint]]:
    @cache
    def zone_of(name: str) -> str:
        node = state.named(api.Node, "", name)
        return node.metadata.labels.get(ZONE, "") if node else ""

    # Each label's index has all the selected pods, so the smallest is searched.
    sources = (state.labelled(service.metadata.namespace, *label) for label in service.spec.selector.items())
    wanted = defaultdict(list)
    for pod in min(sources, key=len):
        if endpoints.is_reachable(pod) and _selects(service, pod):
            endpoint = endpoints.of_pod(pod, service, zone_of(pod.spec.node_name))
            wanted[endpoints.ports_of_pod(pod, service)].append(endpoint)
    return wanted


def _labels(service: api.Service) -> dict[str, str]:
    labels = {key: value for key, value in service.metadata.labels.items() if key != _HEADLESS}
    if service.spec.cluster_ip == "None":
        labels[_HEADLESS] = ""
    return labels | {
        services.SERVICE_NAME: service.metadata.name,
        services.MANAGED_BY: services.SLICE_CONTROLLER,
    }


def _new_slice(service: api.Service) -> api.EndpointSlice:
    meta = api.ObjectMeta(
        generate_name=f"{service.metadata.name}-",
        namespace=service.metadata.namespace,
        owner_references=[ownership.reference(service)],
    )
    return api.EndpointSlice(metadata=meta, address_type="IPv4")


def _filled(target: api.EndpointSlice, labels: dict[str, str], content: Content) -> api.EndpointSlice:
    target.metadata.labels.clear()
    target.metadata.labels.update(labels)
    del target.ports[:], target.endpoints[:]
    target.ports.extend(each.message() for each in content.ports)
    target.endpoints.extend(each.message(target.metadata.namespace) for each in content.endpoints)
    return target


RECONCILER = Reconciler("endpoint-slice-controller", affected, reconcile)
