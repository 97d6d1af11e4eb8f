"""Why a pod that has a node does not run. No I/O."""

from berth import api
from berth.machinery import objects
from berth_cli.dashboard.groups import Diagnosis

_CRASHING = "Crashing"
# Group titles by waiting reason. A container alternates between some reasons, such as ErrImagePull and
# ImagePullBackOff, so those share a group.
_WORDS = {
    "ContainerCreating": "No volume or sandbox",
    **dict.fromkeys(
        ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"), "No image"
    ),
}
_STARTING = ("ContainerCreating", "PodInitializing")
_LONGEST_REASON, _LONGEST_DETAIL = 100, 300


def failing(pod: api.Pod) -> Diagnosis | None:
    """Why the pod fails, from its first container that cannot start, or has failed and is not ready."""
    if objects.is_finished(pod) or objects.is_deleting(pod):
        return None
    status = pod.status
    for each in status.init_container_statuses[:] + status.container_statuses[:]:
        if each.ready:
            continue
        waiting, state = each.state.waiting, each.state
        end = (state if state.HasField("terminated") else each.last_state).terminated
        # A container that is merely slow to start has no waiting message.
        is_blocked = waiting.reason and (waiting.message or waiting.reason not in _STARTING)
        if is_blocked and waiting.reason != "CrashLoopBackOff":
            reason, detail = _WORDS.get(waiting.reason, waiting.reason), waiting.message or waiting.reason
        elif is_blocked or end.exit_code:
            reason, detail = _CRASHING, f"{end.reason or 'Error'}, with exit code {end.exit_code}"
        else:
            continue
        return Diagnosis(reason[:_LONGEST_REASON], f"{each.name}: {detail}"[:_LONGEST_DETAIL])
    return None
