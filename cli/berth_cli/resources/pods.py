"""Finds a workload's pods, and the pod and container that `logs` and `exec` mean."""

from __future__ import annotations

import berth
from berth import api
from berth.errors import Invalid, NotFound
from berth.machinery import objects, selectors
from berth.machinery.kinds import WORKLOADS, Object
from berth_cli import terminal
from berth_cli.resources import targets


def named(resource: str) -> list[str]:
    """`POD`, `TYPE/NAME` or nothing, as words for `targets.parse`."""
    return [resource] if "/" in resource else ["pods", resource] if resource else ["pods"]


def pod_of(obj: Object, client: berth.Client) -> api.Pod:
    """The pod itself, or of a workload's or a Service's pods the one most likely to be of use."""
    if isinstance(obj, api.Pod):
        return obj
    if isinstance(obj, api.Service):
        wanted = api.LabelSelector(match_labels=obj.spec.selector)
    elif isinstance(obj, WORKLOADS):
        wanted = obj.spec.selector
    else:
        raise Invalid(f"{targets.Target.of(obj)} has no containers: name a pod, or a workload that has pods")
    selector = selectors.show(selectors.from_message(wanted))
    pods: list[api.Pod] = (
        client.list("pods", obj.metadata.namespace, label_selector=selector) if selector else []
    )
    if not pods:
        raise NotFound(f"{targets.Target.of(obj)} has no pods")
    pod = min(
        pods,
        key=lambda pod: (
            objects.is_deleting(pod),
            pod.status.phase != "Running",
            pod.status.phase == "Pending",
            objects.ready_since(pod) is None,
            pod.metadata.creation_timestamp.seconds,
        ),
    )
    if len(pods) > 1:
        terminal.note(f"Found {len(pods)} pods, using pod/{pod.metadata.name}")
    return pod


def default_container(pod: api.Pod) -> str:
    names = [each.name for each in (*pod.spec.containers, *pod.spec.init_containers)]
    preferred = pod.metadata.annotations.get("kubectl.kubernetes.io/default-container", "")
    if preferred in names:
        return preferred
    if len(names) > 1:
        terminal.note(f'Defaulted container "{names[0]}" out of: {", ".join(names)}')
    return names[0]


def controlled(owner: Object, kind: str, client: berth.Client) -> list[Object]:
    selector = selectors.show(selectors.from_message(owner.spec.selector))
    return [
        obj
        for obj in client.list(kind, owner.metadata.namespace, label_selector=selector)
        if (controller := objects.controller_of(obj)) and controller.uid == owner.metadata.uid
    ]
