"""Finds a pod's containers that must restart because their image has changed. No I/O."""

from collections.abc import Mapping

from berth import api
from berth.conventions import placement
from berth_agent.pod import lifecycle, status
from berth_agent.runtime import Health, Run


class ImageChanges:
    """Every pod has one, so it uses tuples to save memory: an empty tuple takes none."""

    __slots__ = ("_outdated", "_started")

    def __init__(self) -> None:
        # Each container's name, and the image of its latest start by this agent.
        self._started: tuple[tuple[str, str], ...] = ()
        # Each outdated run's id, and the end of its grace period.
        self._outdated: tuple[tuple[str, float], ...] = ()

    def started(self, container: api.Container) -> None:
        self._started = tuple((dict(self._started) | {container.name: container.image}).items())

    def annotate(self, pod: api.Pod, runs: Mapping[str, Run], now: float) -> Mapping[str, Run]:
        """The runs with `image` filled in. One whose image is outdated is marked as failed."""
        # Only a change to the spec raises the generation.
        if pod.metadata.generation <= 1 or pod.spec.runtime_class_name == placement.PROCESS_RUNTIME:
            return runs
        started = dict(self._started)
        reported = {(each.name, each.container_id): each.image for each in status.entries(pod.status)}
        runs = {
            name: run._replace(image=started.get(name) or reported.get((name, run.id), ""))
            for name, run in runs.items()
        }
        begun = dict(self._outdated)
        fresh = {run.id: now + lifecycle.grace_period(pod.spec) for run in lifecycle.outdated(pod.spec, runs)}
        deadlines = fresh | {run.id: begun[run.id] for run in runs.values() if run.id in begun}
        self._outdated = tuple(deadlines.items())
        for name, run in runs.items():
            if until := deadlines.get(run.id):
                runs[name] = run._replace(
                    health=Health(run.health.started, False, lifecycle.NEW_IMAGE, until)
                )
        return runs
