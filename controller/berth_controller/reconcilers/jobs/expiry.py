"""Deletes a finished Job when its `ttlSecondsAfterFinished` is up."""

from __future__ import annotations

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.reconcilers.jobs import facts
from berth_controller.state import State


def mortal(change: Change, state: State) -> Iterator[str]:
    if isinstance(job := change.object, api.Job) and job.spec.HasField("ttl_seconds_after_finished"):
        yield job.metadata.uid


def expire(job: api.Job, state: State, now: float) -> Plan:
    ending = facts.ending(job)
    if not ending or objects.is_deleting(job) or not job.spec.HasField("ttl_seconds_after_finished"):
        return Plan()
    due = ending.last_transition_time.seconds + job.spec.ttl_seconds_after_finished
    if now < due:
        return Plan(again_at=due)
    # Someone may just have given it longer.
    order = deletion(job, if_unchanged=True)
    order.propagation_policy = "Foreground"
    return Plan(delete=[order])


RECONCILER = Reconciler("ttl-after-finished-controller", mortal, expire)
