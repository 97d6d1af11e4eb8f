"""What a failed pod means for its Job, and how long its successor waits."""

from typing import NamedTuple

from berth import api
from berth.machinery import objects
from berth.machinery.objects import name_of
from berth_controller.reconcilers.jobs import job_util

# The backoff between a Job's failed pods, in seconds, as in Kubernetes.
_FIRST_PAUSE = 10
_LONGEST_PAUSE = 600


class PolicyMatch(NamedTuple):
    action: str = "Count"
    message: str = ""


def match_policy(job: api.Job, pod: api.Pod) -> PolicyMatch:
    """The action of the first podFailurePolicy rule that matches. If none does, a preemption is ignored."""
    for position, rule in enumerate(job.spec.pod_failure_policy.rules):
        if cause := _exit_code(rule, pod) or _condition(rule, pod):
            return PolicyMatch(rule.action, f"{cause} matching {rule.action} rule at index {position}")
    return PolicyMatch("Ignore" if job_util.was_preempted(pod) else "Count")


def is_ignored(job: api.Job, pod: api.Pod) -> bool:
    return match_policy(job, pod).action == "Ignore"


def is_blameless(job: api.Job, pod: api.Pod) -> bool:
    """Whether the pod was preempted and its failure is ignored. Its replacement then needs no backoff."""
    return job_util.was_preempted(pod) and is_ignored(job, pod)


def fails_index(job: api.Job, pod: api.Pod) -> bool:
    action = match_policy(job, pod).action
    spent = job_util.annotated_count(pod, job_util.FAILURES) >= job.spec.backoff_limit_per_index
    return action == "FailIndex" or (spent and action != "Ignore")


def pause(failures: int) -> int:
    """The seconds to wait after so many failures in a row."""
    return min(_FIRST_PAUSE << min(failures - 1, 10), _LONGEST_PAUSE) if failures > 0 else 0


def _exit_code(rule: api.PodFailurePolicyRule, pod: api.Pod) -> str | None:
    wanted = rule.on_exit_codes
    if not wanted.values:
        return None
    for entry in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        code = entry.state.terminated.exit_code
        listed = code in wanted.values
        if code and wanted.container_name in ("", entry.name) and listed == (wanted.operator == "In"):
            return f"Container {entry.name} for pod {name_of(pod)} failed with exit code {code}"
    return None


def _condition(rule: api.PodFailurePolicyRule, pod: api.Pod) -> str | None:
    for pattern in rule.on_pod_conditions:
        if (found := objects.condition(pod, pattern.type)) and found.status == pattern.status:
            return f"Pod {name_of(pod)} has condition {pattern.type}"
    return None
