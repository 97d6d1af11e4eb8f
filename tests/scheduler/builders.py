"""Short ways to write nodes and pods, and to put questions to the core."""

import numpy as np

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.state import status
from berth_scheduler.framework import Shape
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE


def quantities(amounts):
    return {name: {"string": str(amount)} for name, amount in amounts.items() if amount is not None}


def node(name, cpu=4, memory="8Gi", pods=110, extended=None, labels=None, runtimes=(), uid=None, **spec):
    resources = quantities({"cpu": cpu, "memory": memory, "pods": pods, **(extended or {})})
    return api.Node(
        metadata={"name": name, "uid": name if uid is None else uid, "labels": labels},
        spec=spec,
        status={
            "capacity": resources,
            "allocatable": resources,
            "runtime_handlers": [{"name": runtime} for runtime in runtimes],
        },
    )


def container(cpu=None, memory=None, extended=None, ports=(), **fields):
    requests = quantities({"cpu": cpu, "memory": memory, **(extended or {})})
    return api.Container(name="main", image="app", resources={"requests": requests}, ports=ports, **fields)


def pod(name="p", cpu=None, memory=None, extended=None, ports=(), labels=None, phase=None, **spec):
    containers = [container(cpu, memory, extended, ports)]
    return api.Pod(
        metadata={"name": name, "namespace": "default", "uid": name, "labels": labels},
        spec={"scheduler_name": "default-scheduler", "containers": containers, **spec},
        status={"phase": phase},
    )


def port(number, protocol="TCP", ip=""):
    return {"container_port": 80, "host_port": number, "protocol": protocol, "host_ip": ip}


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def term(*expressions, fields=()):
    """A node selector term, from requirements such as "zone In a b"."""

    def parsed(texts):
        return [{"key": key, "operator": op, "values": values} for key, op, *values in map(str.split, texts)]

    return {"match_expressions": parsed(expressions), "match_fields": parsed(fields)}


def requiring(*terms):
    required = {"node_selector_terms": terms}
    return {"node_affinity": {"required_during_scheduling_ignored_during_execution": required}}


def bound(unbound, node_name):
    changed = objects.copy(unbound)
    changed.spec.node_name = node_name
    return changed


def put(scheduler, *changed):
    for obj in changed:
        scheduler.observe(Change("MODIFIED", obj))


def delete(scheduler, *gone):
    for obj in gone:
        scheduler.observe(Change("DELETED", obj))


def scheduler_of(*existing, profile=DEFAULT_PROFILE, seed=0):
    scheduler = SchedulingCycle([profile], seed)
    put(scheduler, *existing)
    return scheduler


def profile_of(*filters, weights=None):
    return Profile("default-scheduler", filters, weights or {})


def drain(scheduler, now=0):
    """Decide all that is due. Returns each pod's name, in order, with its node or None."""
    decisions = iter(lambda: scheduler.decide(now), None)
    return {decision.pod.metadata.name: decision.node for decision in decisions}


def shape_of(pod):
    return Shape(pod.metadata.namespace, dict(pod.metadata.labels), pod.spec)


def framework_of(scheduler):
    """That of the first profile."""
    return next(iter(scheduler.frameworks.values()))


def totals(scheduler, pod):
    """The total of each node that the pod fits."""
    column = framework_of(scheduler).totals(shape_of(pod))
    return {scheduler.cache.nodes.infos[row].name: column[row] for row in np.flatnonzero(column > -np.inf)}


def reasons(scheduler, pod):
    """The reasons of each node that the pod doesn't fit."""
    found = {}
    for rejection in framework_of(scheduler).rejections(shape_of(pod)):
        for row in np.flatnonzero(rejection.rows):
            found.setdefault(scheduler.cache.nodes.infos[row].name, set()).add(rejection.reason)
    return found


def annotations_of(scheduler, uid):
    """What an assumed pod's bind is to add to it."""
    return scheduler.reservations.by_uid[uid].annotations


def status_update(entry, now):
    update = status.status_update(entry)
    return update and update.write(now)
