"""Carries out one wave of `berth rebalance`'s moves on the running cluster."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from berth import api
from berth.errors import BerthError, NotFound
from berth.machinery import objects
from berth.machinery.objects import DELETION_COST, name_of
from berth_cli import terminal
from berth_cli.maintenance import evicting, surging
from berth_cli.maintenance.selection import DrainOptions
from berth_cli.resources.pods import controlled
from berth_cli.resources.session import Session
from berth_cli.resources.targets import Target
from berth_scheduler import moves
from berth_scheduler.core import Move

_LOWEST_COST = str(-(2**31))
_PAUSE_SECONDS = 0.1


class Wave:
    """Moves made together. Even on failure, it scales Deployments back and removes its annotations."""

    def __init__(self, cluster: Session, planned: Sequence[Move], deadline: float) -> None:
        self._cluster, self._moves, self._deadline = cluster, planned, deadline

    def run(self) -> None:
        """Raises BerthError if a move can't be made in time."""
        for move in self._moves:
            terminal.echo([f"moving pod {name_of(move.pod.pod)} from {move.source} to {move.destination}"])
        with contextlib.ExitStack() as marks:
            for node, counts in self._expectations().items():
                marks.callback(self._stop_expecting, node)
                self._expect(node, counts)
            pods = [move.pod.pod for move in self._moves if move.surges]
            deployments = surging.deployments_of(self._cluster.client, pods)
            by_deployment = defaultdict(list)
            for pod in pods:
                if deployment := deployments.get(pod.metadata.uid):
                    by_deployment[deployment].append(pod)
                    # The lowest cost makes it the pod that is deleted when its Deployment is scaled back.
                    marks.callback(self._set_cost, pod, pod.metadata.annotations.get(DELETION_COST))
                    self._set_cost(pod, _LOWEST_COST)
            self._replace_first(by_deployment)
            for move in self._moves:
                if move.pod.pod.metadata.uid not in deployments:
                    settings = DrainOptions(deadline=self._deadline)
                    drainer = evicting.NodeDrainer(self._cluster, move.source, [move.pod.pod], settings)
                    if faults := drainer.run():
                        raise BerthError(faults[0])
            for move in self._moves:
                self._await(partial(self._lingers, move.pod.pod))
            for pod in {move.pod.shape.controller: move.pod.pod for move in self._moves}.values():
                self._await(partial(self._shortage, pod))

    def _expectations(self) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for move in self._moves:
            found[move.destination][_owner(move.pod.pod)] += 1
        for node, counts in found.items():
            there = self._cluster.client.list("pods", field_selector=f"spec.nodeName={node}")
            active = (pod for pod in there if not objects.is_deleting(pod) and not objects.is_finished(pod))
            counts.update([owner for pod in active if (owner := _owner(pod)) in counts])
        return found

    def _expect(self, node: str, counts: Mapping[str, int]) -> None:
        self._cluster.update(self._cluster.client.get("node", node), lambda obj: moves.expect(obj, counts))

    def _stop_expecting(self, node: str) -> None:
        with contextlib.suppress(NotFound):
            self._expect(node, {})

    def _set_cost(self, pod: api.Pod, cost: str | None) -> None:
        def change(obj: api.Pod) -> None:
            obj.metadata.annotations.pop(DELETION_COST, None)
            obj.metadata.annotations.update({} if cost is None else {DELETION_COST: cost})

        if latest := self._latest(pod):
            with contextlib.suppress(NotFound):
                self._cluster.update(latest, change)

    def _replace_first(self, leaving: Mapping[Target, list[api.Pod]]) -> None:
        surges = {deployment: surging.Surge(self._cluster, deployment) for deployment in leaving}

        def advance() -> str:
            awaited = ""
            for deployment, surge in [*surges.items()]:
                spare, what = surge.advance(leaving[deployment])
                if spare < len(leaving[deployment]):
                    awaited = what
                else:
                    surges.pop(deployment).end()
            return awaited

        try:
            self._await(advance)
        finally:
            for surge in surges.values():
                surge.end()

    def _latest(self, pod: api.Pod) -> api.Pod | None:
        with contextlib.suppress(NotFound):
            found: api.Pod = self._cluster.client.get("pod", pod.metadata.name, pod.metadata.namespace)
            return found if found.metadata.uid == pod.metadata.uid else None
        return None

    def _lingers(self, pod: api.Pod) -> str:
        return f"waiting for pod {name_of(pod)} to go" if self._latest(pod) else ""

    def _shortage(self, gone: api.Pod) -> str:
        client, reference = self._cluster.client, objects.controller_of(gone)
        assert reference
        try:
            owner = client.get(reference.kind, reference.name, gone.metadata.namespace)
        except NotFound:
            return ""
        ready = sum(map(surging.is_ready, controlled(owner, "pods", client)))
        return f"waiting for {Target.of(owner)} to have its pods ready" if ready < owner.spec.replicas else ""

    def _await(self, awaited: Callable[[], str]) -> None:
        while what := awaited():
            if time.monotonic() > self._deadline:
                raise BerthError(f"timed out {what}")
            time.sleep(_PAUSE_SECONDS)


def _owner(pod: api.Pod) -> str:
    owner = objects.controller_of(pod)
    return owner.uid if owner else ""
