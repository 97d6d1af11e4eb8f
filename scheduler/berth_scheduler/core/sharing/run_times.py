"""How long pods may run, by their stated limits, and how long they will, by those that have finished."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from berth import api
from berth.machinery.limits import DEFAULT_ITEMS
from berth_scheduler.framework import Clock, Shape

# Says whose a pod is, where users share a namespace.
USER_LABEL = "berth.dev/user"
# A prediction is the mean of this many runs.
_RUNS = 2
# Each run multiplies the longest known run time by this, so that one outlier is forgotten in time.
_FADING = 0.98
# A pod with no limit is taken never to end once it has run for twice its user's longest, within these bounds.
LEAST_PATIENCE, MOST_PATIENCE = 30 * 60, 7 * 86_400
# Numbers, and the letters that `generateName` adds.
_SERIAL = re.compile(r"-[bcdfghjklmnpqrstvwxz0-9]{5}$|[0-9]+")


def can_finish(pod: Shape) -> bool:
    """False for a service, which runs until somebody deletes it."""
    return pod.spec.restart_policy in ("Never", "OnFailure") or pod.spec.active_deadline_seconds > 0


@lru_cache(4096)
def workload_of(pod: Shape) -> tuple[str, str]:
    """The pod's user, and a digest of what is the same each time that they run such a job."""
    images = [container.image for container in pod.spec.containers[:1]]
    name = _SERIAL.sub("", pod.controller.name) if pod.controller else ""
    common = repr((name, images, pod.spec.active_deadline_seconds)).encode()
    return pod.labels.get(USER_LABEL, ""), hashlib.blake2b(common, digest_size=6).hexdigest()


class Deadlines:
    """A pod ends by its own `activeDeadlineSeconds`, which counts from its start, or by its Job's."""

    def __init__(self) -> None:
        # Ticks when a Job's deadline is changed, which may have been relied on.
        self.edits = Clock()
        # By the Job's UID: its seconds, and its start if it has one.
        self._jobs: dict[str, tuple[int, int]] = {}

    def observe(self, job: api.Job, is_deleted: bool) -> None:
        before, seconds = self._jobs.pop(job.metadata.uid, None), job.spec.active_deadline_seconds
        if seconds and not is_deleted:
            self._jobs[job.metadata.uid] = seconds, job.status.start_time.seconds
        if before and not is_deleted and before[0] != seconds:
            self.edits.tick()

    def of_job(self, pod: Shape) -> tuple[int, int] | None:
        return self._jobs.get(pod.controller.uid) if self._jobs and pod.controller else None

    def end(self, pod: Shape, start: float) -> float:
        """When a pod that starts then is killed, or infinity."""
        end = start + (pod.spec.active_deadline_seconds or math.inf)
        if job := self.of_job(pod):
            end = min(end, (job[1] or start) + job[0])
        return end


@dataclass(slots=True)
class _Runs:
    seconds: list[int] = field(default_factory=list)
    longest: float = 0
    # The latest run's job and start. A gang's pods are one run.
    latest: object = None


class RunTimes:
    """One namespace's finished runs, by user and by workload. A user's own entry has no workload."""

    def __init__(self, stored: Iterable[api.RunTimes] = ()) -> None:
        self._runs = {
            (each.user, each.workload): _Runs([*each.seconds], each.longest_seconds)
            for each in stored
            if each.seconds
        }

    def learn(self, pod: Shape, start: int, now: int) -> None:
        workload, seconds = workload_of(pod), min(max(now - start, 1), 2**31 - 1)
        run = pod.controller.uid if pod.controller else workload, start
        for key in (workload, (workload[0], "")):
            runs = self._runs[key] = self._runs.pop(key) if key in self._runs else _Runs()
            if runs.latest == run:
                runs.seconds[-1] = seconds
            else:
                runs.seconds, runs.latest = [*runs.seconds, seconds][-_RUNS:], run
                runs.longest *= _FADING
            runs.longest = max(runs.longest, seconds)
        while len(self._runs) > DEFAULT_ITEMS:
            del self._runs[next(iter(self._runs))]

    def predict(self, pod: Shape) -> float | None:
        workload = workload_of(pod)
        runs = self._runs.get(workload) or self._runs.get((workload[0], ""))
        return sum(runs.seconds) / len(runs.seconds) if runs else None

    def patience(self, user: str) -> float:
        """For how long after its start a pod with no limit is waited for."""
        runs = self._runs.get((user, ""))
        return min(max(2 * runs.longest if runs else 0, LEAST_PATIENCE), MOST_PATIENCE)

    def stored(self) -> Iterator[api.RunTimes]:
        for (user, workload), runs in self._runs.items():
            longest = round(runs.longest)
            yield api.RunTimes(user=user, workload=workload, seconds=runs.seconds, longest_seconds=longest)
