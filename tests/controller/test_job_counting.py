"""Each ended pod counts once, though pods are deleted and any of the controller's writes are lost."""

import random
from collections import Counter

import pytest

from berth.machinery import objects
from berth_controller.reconcilers.jobs import counting, job_util
from tests.controller.jobs import OneJob

EXCUSED = 42
POLICY = {"rules": [{"action": "Ignore", "onExitCodes": {"operator": "In", "values": [EXCUSED]}}]}
INDEXED = {"completionMode": "Indexed"}
SHAPES = {
    "plain": {},
    "patient": {"podReplacementPolicy": "Failed"},
    "policy": {"podFailurePolicy": POLICY},
    "indexed": INDEXED,
    "by-index": {**INDEXED, "backoffLimitPerIndex": 1},
    "by-index-policy": {**INDEXED, "backoffLimitPerIndex": 1, "podFailurePolicy": POLICY},
}


class Storm:
    """Does to a Job what agents, users and failovers do, and keeps its own account of the pods."""

    def __init__(self, cluster, chance):
        self.cluster, self.chance = cluster, chance
        # By UID, the outcome and index of each pod that must be counted.
        self.truth = {}

    def note(self, pod, outcome):
        if not (objects.is_deleting(pod) and job_util.DISMISSED in pod.metadata.annotations):
            self.truth.setdefault(pod.metadata.uid, (outcome, job_util.index_of(self.cluster.job, pod)))

    def end(self, pod):
        excused = [EXCUSED] if self.cluster.job.spec.HasField("pod_failure_policy") else []
        code = 143 if objects.is_deleting(pod) else self.chance.choice([0, 0, 0, 1, *excused])
        self.note(pod, {0: "succeeded", EXCUSED: "excused"}.get(code, "failed"))
        self.cluster.end(pod, code)

    def disturb(self):
        cluster, chance = self.cluster, self.chance
        running = [pod for pod in cluster.pods if not objects.is_finished(pod)]
        unmarked = [pod for pod in cluster.pods if job_util.DISMISSED not in pod.metadata.annotations]
        roll = chance.random()
        if roll < 0.5 and running:
            self.end(chance.choice(running))
        elif roll < 0.7 and unmarked:
            self.note(victim := chance.choice(unmarked), "failed")
            cluster.delete(victim, force=chance.random() < 0.3)
        elif roll < 0.8:
            cluster.set(suspend=chance.random() < 0.3, parallelism=chance.randint(1, 4))
        else:
            cluster.now += 600

    def reconcile_badly(self):
        """The cluster moves on while the plan is on its way, and then it is cut short or gets holes."""
        writes = self.cluster.writes()
        if self.chance.random() < 0.3:
            self.disturb()
        if self.chance.random() < 0.5:
            writes = writes[: self.chance.randint(0, len(writes))]
        for write in writes:
            if self.chance.random() < 0.8:
                self.cluster.send(*write)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_ended_pod_is_counted_exactly_once(shape):
    endings = set()
    for seed in range(25):
        chance = random.Random(seed)
        cluster = OneJob(completions=5, parallelism=3, backoffLimit=chance.choice([2, 100]), **SHAPES[shape])
        storm = Storm(cluster, chance)
        for _ in range(2000):
            chance.choice([storm.disturb, storm.reconcile_badly, storm.reconcile_badly])()
            if job_util.finished_condition(cluster.job):
                break
        status, spec = cluster.job.status, cluster.job.spec
        outcomes = Counter(outcome for outcome, _ in storm.truth.values())
        assert (status.succeeded, status.failed) == (outcomes["succeeded"], outcomes["failed"]), seed
        assert counting.is_settled(status) and not any(map(job_util.is_tracked, cluster.pods)), seed
        assert all(objects.is_finished(pod) for pod in cluster.pods), seed

        failures = Counter(index for outcome, index in storm.truth.values() if outcome == "failed")
        spent = spec.HasField("backoff_limit_per_index") and max(failures.values(), default=0) > 1
        finished_condition = job_util.finished_condition(cluster.job).type
        assert finished_condition == (
            "Failed" if spent or status.failed > spec.backoff_limit else "Complete"
        ), seed
        assert status.succeeded == 5 if finished_condition == "Complete" else status.succeeded <= 5, seed
        endings.add(finished_condition)
    assert endings == {"Complete", "Failed"}


def test_more_pods_than_the_status_has_room_for_end_at_once():
    cluster = OneJob(completions=1200, parallelism=1200).settle()
    for pod in cluster.active:
        cluster.end(pod)
        cluster.delete(cluster.current(pod))
    for write in cluster.writes():
        cluster.send(*write)
    assert len(cluster.job.status.uncounted_terminated_pods.succeeded) == 500
    assert (cluster.settle().job.status.succeeded, cluster.pods) == (1200, [])
