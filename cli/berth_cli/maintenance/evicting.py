"""Empties one node: evicts its pods, tries again while budgets refuse, and waits until they are gone."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Sequence

from berth import api
from berth.errors import BerthError, Conflict, DisruptionRefused, NotFound, Unavailable
from berth.machinery import objects
from berth.machinery.objects import name_of
from berth_cli import terminal
from berth_cli.maintenance import surging
from berth_cli.maintenance.selection import DrainOptions
from berth_cli.parsing.options import DryRun
from berth_cli.resources.session import Session
from berth_cli.resources.targets import Target

# Seconds between rounds of evictions. The pause grows while no pod makes progress.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0


def dry_run(cluster: Session, pods: Sequence[api.Pod], settings: DrainOptions) -> list[str]:
    """Returns the errors that would fail a real drain. A budget only delays one, so it is a warning."""
    faults = []
    for pod in pods:
        terminal.echo([f"evicting pod {name_of(pod)}{settings.dry_run.suffix}"])
        try:
            if settings.dry_run is DryRun.SERVER:
                _evict(cluster, pod, settings)
        except DisruptionRefused as error:
            terminal.note(f"Warning: pod {name_of(pod)} would have to wait: {error}")
        except Unavailable:
            raise
        except BerthError as error:
            faults.append(f"cannot evict pod {name_of(pod)}: {error}")
    return faults


def _evict(cluster: Session, pod: api.Pod, settings: DrainOptions) -> None:
    # Both errors mean that this pod is gone. A new pod with its name must not be evicted.
    with contextlib.suppress(NotFound, Conflict):
        cluster.client.evict(
            pod.metadata.name,
            pod.metadata.namespace,
            uid=pod.metadata.uid,
            grace_period_seconds=settings.grace_period,
            dry_run=settings.dry_run is DryRun.SERVER,
        )


class NodeDrainer:
    def __init__(self, cluster: Session, node: str, pods: Sequence[api.Pod], settings: DrainOptions) -> None:
        self._cluster = cluster
        self._node = node
        self._settings = settings
        # By UID: the pods that are still there, those of them that are evicted, and what each waits for.
        self._left = {pod.metadata.uid: pod for pod in pods}
        self._evicted: set[str] = set()
        self._obstacles: dict[str, str] = {}
        self._faults: list[str] = []
        self._surges: dict[Target, surging.Surge] = {}

    def run(self) -> list[str]:
        """Returns the errors. Surged Deployments are scaled back even if this raises."""
        pause = _SHORTEST_PAUSE
        try:
            while self._left:
                before = len(self._left), len(self._evicted)
                self._evict_what_may_go()
                self._refresh()
                time_left = self._settings.deadline - time.monotonic()
                if not self._left or time_left <= 0:
                    break
                has_moved = before != (len(self._left), len(self._evicted))
                pause = _SHORTEST_PAUSE if has_moved else min(pause * 1.5, _LONGEST_PAUSE)
                time.sleep(min(pause, time_left))
        finally:
            for surge in self._surges.values():
                surge.end()
        return self._faults + [
            f"timed out on pod {name_of(pod)}: {self._obstacles[uid]}" for uid, pod in self._left.items()
        ]

    def _evict_what_may_go(self) -> None:
        remaining = [pod for uid, pod in self._left.items() if uid not in self._evicted]
        deployments = surging.deployments_of(self._cluster.client, remaining) if self._settings.surge else {}
        replaced_first = defaultdict(list)
        for pod in remaining:
            if deployment := deployments.get(pod.metadata.uid):
                replaced_first[deployment].append(pod)
            else:
                self._try(pod)
        for deployment in dict.fromkeys([*self._surges, *replaced_first]):
            self._evict_replaced(deployment, replaced_first[deployment])

    def _evict_replaced(self, deployment: Target, pods: list[api.Pod]) -> None:
        """Evict as many of a Deployment's pods as have a replacement ready."""
        surge = self._surges.setdefault(deployment, surging.Surge(self._cluster, deployment))
        spare, awaited = surge.advance(pods) if pods else (0, "")
        for pod in pods[:spare]:
            self._try(pod)
        for pod in pods[spare:]:
            if self._note_obstacle(pod, awaited):
                terminal.echo([f"pod {name_of(pod)} stays for now: {awaited}"])
        if all(pod.metadata.uid in self._evicted for pod in pods):
            surge.end()
            del self._surges[deployment]

    def _try(self, pod: api.Pod) -> None:
        uid = pod.metadata.uid
        try:
            _evict(self._cluster, pod, self._settings)
        except DisruptionRefused as error:
            if self._note_obstacle(pod, str(error)):
                terminal.note(f"error when evicting pod {name_of(pod)} (will retry): {error}")
        except Unavailable:
            raise
        except BerthError as error:
            self._faults.append(f"cannot evict pod {name_of(pod)}: {error}")
            del self._left[uid]
        else:
            terminal.echo([f"evicting pod {name_of(pod)}"])
            self._evicted.add(uid)
            self._obstacles[uid] = _why_not_gone(pod)

    def _note_obstacle(self, pod: api.Pod, obstacle: str) -> bool:
        """Returns whether the obstacle has changed."""
        before, self._obstacles[pod.metadata.uid] = self._obstacles.get(pod.metadata.uid), obstacle
        return before != obstacle

    def _refresh(self) -> None:
        present = self._cluster.client.list("pods", field_selector=f"spec.nodeName={self._node}")
        latest = {pod.metadata.uid: pod for pod in present}
        for uid, pod in [*self._left.items()]:
            if uid not in latest:
                terminal.echo([f"{Target.of(self._left.pop(uid))} evicted"])
                continue
            self._left[uid] = pod = latest[uid]
            if uid in self._evicted and objects.is_deleting(pod):
                self._obstacles[uid] = _why_not_gone(pod)


def _why_not_gone(pod: api.Pod) -> str:
    if pod.metadata.finalizers:
        return f"it is evicted, but has the finalizers {', '.join(pod.metadata.finalizers)}"
    return "it is evicted, but its node has not reported it stopped"
