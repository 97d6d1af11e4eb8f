"""`--surge`: a Deployment is enlarged while its pods leave a node, so that their replacements come first."""

from __future__ import annotations

import contextlib
import functools
import time
import uuid
from collections.abc import Iterable, Sequence

import berth
from berth import api
from berth.errors import BerthError, NotFound
from berth.machinery import objects, selectors
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.resources.session import Session
from berth_cli.resources.targets import Target
from berth_controller import surge

# How long a Deployment stays enlarged after its drain was killed. It is renewed well before that.
_LEASE_SECONDS = 30
_RENEW_AFTER_SECONDS = 10


def deployments_of(client: berth.Client, pods: Iterable[api.Pod]) -> dict[str, Target]:
    """By UID, the pods that are worth replacing first, each with its Deployment."""

    @functools.cache
    def deployment_of(namespace: str, replicaset: str) -> Target | None:
        with contextlib.suppress(NotFound):
            owner = objects.controller_of(client.get("ReplicaSet", replicaset, namespace))
            if owner and owner.kind == "Deployment":
                deployment = client.get("Deployment", owner.name, namespace)
                # Recreate means that old and new pods must not run at the same time, so do not surge.
                return None if deployment.spec.strategy.type == "Recreate" else Target.of(deployment)
        return None

    found = {}
    for pod in filter(is_ready, pods):
        owner = objects.controller_of(pod)
        if (
            owner
            and owner.kind == "ReplicaSet"
            and (deployment := deployment_of(pod.metadata.namespace, owner.name))
        ):
            found[pod.metadata.uid] = deployment
    return found


def is_ready(pod: api.Pod) -> bool:
    return objects.ready_since(pod) is not None and not objects.is_deleting(pod)


def spare(
    deployment: api.Deployment, pods: Iterable[api.Pod], leaving: set[str], floor: int, now: float
) -> int:
    """How many of the `leaving` pods can go, if `floor` pods must stay available."""
    wait = deployment.spec.min_ready_seconds
    proven = (
        pod
        for pod in filter(is_ready, pods)
        if not wait or pod.metadata.uid in leaving or (objects.ready_since(pod) or 0) + wait <= now
    )
    return max(0, sum(1 for _ in proven) - floor)


def is_settled(deployment: api.Deployment, replicasets: Sequence[api.ReplicaSet]) -> bool:
    """Whether the controllers have seen the current size, and so will not scale down to an older one."""
    family: list[Object] = [deployment, *replicasets]
    is_seen = all(each.status.observed_generation >= each.metadata.generation for each in family)
    return is_seen and sum(each.spec.replicas for each in replicasets) >= deployment.spec.replicas


class Surge:
    """Scales one Deployment up until `end` is called. Scaling back sooner would race with the evictions.

    Only one drain at a time holds a Deployment, or two could count on the same spare pod.
    """

    def __init__(self, cluster: Session, target: Target) -> None:
        self._cluster = cluster
        self._target = target
        self._holder = uuid.uuid4().hex[:12]
        # How many pods were ready at the start. The drain does not wait for more than that.
        self._ready_at_first: int | None = None

    def advance(self, leaving: Sequence[api.Pod]) -> tuple[int, str]:
        """Start or renew the surge. Returns how many pods may be evicted now, and what the rest wait for."""
        try:
            [deployment] = self._cluster.fetch(self._target)
            if objects.is_deleting(deployment):
                return len(leaving), ""
            replicasets, pods = self._dependents(deployment)
            if self._is_taken(deployment):
                return 0, f"another drain or rebalance is replacing pods of {self._target}"
            if self._ready_at_first is None:
                self._ready_at_first = sum(map(is_ready, pods))
            awaited = f"waiting for {self._target} to have a replacement ready"
            if not self._holds(deployment) or self._is_due(deployment):
                if message := self._cluster.update(deployment, lambda each: self._hold(each, len(leaving))):
                    terminal.echo([message])
                return 0, awaited
        except NotFound:
            return len(leaving), ""
        if not is_settled(deployment, replicasets):
            return 0, awaited
        floor = min(surge.own_replicas(deployment), self._ready_at_first)
        return spare(deployment, pods, {pod.metadata.uid for pod in leaving}, floor, time.time()), awaited

    def end(self) -> None:
        """Scale the Deployment back to its original size."""
        try:
            [deployment] = self._cluster.fetch(self._target)
            if self._is_ours(deployment) and (message := self._cluster.update(deployment, self._release)):
                terminal.echo([message])
        except NotFound:
            pass
        except BerthError as error:
            terminal.note(f"Warning: {self._target} is left for the controller to scale back: {error}")

    def _dependents(self, deployment: api.Deployment) -> tuple[list[api.ReplicaSet], list[api.Pod]]:
        labels = selectors.show(selectors.from_message(deployment.spec.selector))

        def controlled(kind: str, owners: set[str]) -> list[Object]:
            found = self._cluster.client.list(kind, self._target.namespace, label_selector=labels)
            return [each for each in found if (owner := objects.controller_of(each)) and owner.uid in owners]

        replicasets = controlled("ReplicaSet", {deployment.metadata.uid})
        return replicasets, controlled("Pod", {each.metadata.uid for each in replicasets})

    def _is_ours(self, deployment: api.Deployment) -> bool:
        record = surge.of(deployment)
        return record is not None and record.holder == self._holder

    def _is_taken(self, deployment: api.Deployment) -> bool:
        record = surge.of(deployment)
        return record is not None and record.holder != self._holder and record.until > time.time()

    def _holds(self, deployment: api.Deployment) -> bool:
        """Whether our surge is in effect. If someone has rescaled since, it restarts from that size."""
        return self._is_ours(deployment) and deployment.spec.replicas > surge.own_replicas(deployment)

    def _is_due(self, deployment: api.Deployment) -> bool:
        record = surge.of(deployment)
        return record is None or record.until - time.time() < _LEASE_SECONDS - _RENEW_AFTER_SECONDS

    def _hold(self, deployment: api.Deployment, leaving: int) -> str:
        if self._is_taken(deployment):
            return ""
        own, renews = surge.own_replicas(deployment), self._holds(deployment)
        extra = deployment.spec.replicas - own if renews else leaving
        surge.begin(deployment, self._holder, extra, int(time.time()) + _LEASE_SECONDS)
        return "" if renews else f"{self._target} surged from {own} to {own + extra} replicas"

    def _release(self, deployment: api.Deployment) -> str:
        if not self._is_ours(deployment):
            return ""
        surge.end(deployment)
        return f"{self._target} scaled back to {deployment.spec.replicas}"
