"""Runs each Job to its end.

Any of a plan's writes may be lost while the others land. So a pod is released or stopped only for a
reason that is stored already, and never for one that the same plan is about to store.
"""

from berth import api
from berth.conventions import queues
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, Reconciler
from berth_controller.reconcilers.jobs import completion, counting, job_pods, job_util, manage_pods
from berth_controller.reconcilers.jobs.job_pods import JobPods
from berth_controller.reconcilers.workloads import pods
from berth_controller.state import State


def reconcile(job: api.Job, state: State, now: float) -> Plan:
    if not job_util.is_ours(job) or job_util.finished_condition(job):
        return Plan()
    if claims := ownership.claims(job, api.Pod, state):
        return Plan(update=[job_util.tracked(pod) if objects.controller_of(pod) else pod for pod in claims])

    plan, reported = Plan(), objects.copy(job)
    status, found = reported.status, job_pods.classify(job, state.controlled(api.Pod, job))
    totals = counting.count(job, found, status)
    status.active, status.terminating = len(found.active), len(found.terminating)
    status.ready = sum(objects.ready_since(pod) is not None for pod in found.active)

    if not objects.is_deleting(job):
        plan.update += map(job_util.released, totals.recorded[:BURST])
        if target := job_util.target_condition(job):
            _wind_down(plan, reported, target, found, now)
        else:
            was_resumed = _follow_suspension(plan, reported, now)
            if _is_queued(job, state):
                _time_from_first_node(reported, found, was_resumed, now)
            elif was_resumed or not (job.spec.suspend or status.HasField("start_time")):
                status.start_time.seconds = int(now)
            if reached := completion.judge(reported, found, totals, now):
                _set(reported, reached.condition, "True", now, reached.reason, reached.message)
            else:
                manage_pods.adjust(plan, reported, found, totals, now)
                if deadline := completion.deadline(reported):
                    plan.look_again(deadline)
    if status != job.status:
        plan.update_status.append(api.Job(metadata=job.metadata, status=status))
    return plan


def _follow_suspension(plan: Plan, job: api.Job, now: float) -> bool:
    """Keep the Suspended condition in line with the spec. Returns whether the Job was just resumed.

    A resume resets startTime, since activeDeadlineSeconds applies to one continuous run.
    """
    was_suspended = job_util.true_condition(job, "Suspended") is not None
    if job.spec.suspend != was_suspended:
        word = "Suspended" if job.spec.suspend else "Resumed"
        _set(job, "Suspended", str(job.spec.suspend), now, f"Job{word}", f"Job {word.lower()}")
        plan.notes.append((word, f"Job {word.lower()}"))
    return was_suspended and not job.spec.suspend


def _is_queued(job: api.Job, state: State) -> bool:
    labels = job.spec.template.metadata.labels
    return queues.LABEL in labels or bool(state.of_kind(api.LocalQueue, job.metadata.namespace))


def _time_from_first_node(job: api.Job, found: JobPods, was_resumed: bool, now: float) -> None:
    """Set startTime to when the Job's first pod was scheduled.

    As under Kueue, time in a queue does not count, and startTime resets if all pods are preempted.
    """
    status = job.status
    if was_resumed or any(map(job_util.was_preempted, found.failed)):
        if was_resumed or not any(pod.spec.node_name for pod in found.active):
            status.ClearField("start_time")
    elif not (job.spec.suspend or status.HasField("start_time")):
        placed = (pod for pod in (*found.active, *found.succeeded, *found.failed) if pod.spec.node_name)
        if moments := [_placed_at(pod) or int(now) for pod in placed]:
            status.start_time.seconds = min(moments)


def _placed_at(pod: api.Pod) -> int:
    scheduled = objects.condition(pod, "PodScheduled")
    return int(scheduled.last_transition_time.seconds) if scheduled else 0


def _wind_down(plan: Plan, job: api.Job, target: api.JobCondition, found: JobPods, now: float) -> None:
    """Stop what still runs. The Job ends when nothing does, and every pod is counted."""
    success, status = target.type == "SuccessCriteriaMet", job.status
    if success:
        manage_pods.dismiss(plan, found.active)
    else:
        pods.delete(plan, found.active)
    if found.active or found.terminating or found.tracked or not counting.is_settled(status):
        return
    status.ClearField("failure_streak")
    status.ClearField("last_failure_time")
    _set(job, "Complete" if success else "Failed", "True", now, target.reason, target.message)
    if not status.HasField("start_time") and not job.spec.suspend:
        status.start_time.seconds = int(now)
    if success:
        status.completion_time.seconds = int(now)
        plan.notes.append(("Completed", "Job completed"))
    else:
        plan.warnings.append((target.reason, target.message))


def _set(job: api.Job, type: str, status: str, now: float, reason: str, message: str) -> None:
    objects.set_condition(job, type, status, now, reason, message)
    objects.condition(job, type).last_probe_time.seconds = int(now)


RECONCILER = Reconciler(
    "job-controller", ownership.affected(api.Job, api.Pod), reconcile, subjects=(api.Job,)
)
