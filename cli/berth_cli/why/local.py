"""Answers from a scheduler in this process, with no leader involved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from berth import api, objects
from berth.errors import NotFound
from berth_cli.model import subject
from berth_cli.model.snapshot import Snapshot
from berth_cli.why import text
from berth_scheduler import why
from berth_scheduler.core.profile import Profile

if TYPE_CHECKING:
    from berth.manifests import Document


def answer(
    cluster: Snapshot, profiles: Sequence[Profile], name: str, namespace: str, manifests: Sequence[Document]
) -> why.Answer:
    """About the manifests' pod if there are any, else about the cluster's pod of this name."""
    pod = (
        subject.admitted(cluster, name, namespace, manifests)
        if manifests
        else _existing(cluster, name, namespace)
    )
    notes, wanted = [], pod.spec.scheduler_name
    profile = next((each for each in profiles if each.scheduler_name == wanted), profiles[0])
    if profile.scheduler_name != wanted:
        notes.append(f'No profile is named "{wanted}", so this is the answer of "{profile.scheduler_name}".')
        pod = objects.copy(pod)
        pod.spec.scheduler_name = profile.scheduler_name
    if not cluster.everywhere(api.Node):
        notes.append("There are no nodes. A dump needs them, as in `kubectl get nodes,pods -A -o json`.")
    if profile.extenders:
        notes.append("The profile's extenders were not asked.")
    found = why.finish(why.answer(cluster.scheduler(profiles), pod))
    found["notes"][:0] = notes
    return found


def _existing(cluster: Snapshot, name: str, namespace: str) -> api.Pod:
    namespace = namespace or "default"
    pod: api.Pod | None = cluster.get(api.Pod, namespace, name)
    if pod is None:
        pods = cluster.everywhere(api.Pod)
        missing = text.no_such_pod(name, namespace, pods)
        raise missing if pods else NotFound(f"{missing}: there are no pods in any namespace")
    return pod
