"""`berth why`, `capacity` and `queue`, answered by a scheduler in this process."""

from collections.abc import Callable, Sequence

from berth import api
from berth.errors import Invalid
from berth.machinery import objects
from berth_scheduler.core import PluginError, Profile, Scheduler, capacity, why
from berth_sim.scheduler import listing
from berth_sim.store import Store
from berth_sim.whatif import foreign, own_claims, subject
from berth_sim.whatif.gaps import Coverage


def explain(cluster: Store, profiles: Sequence[Profile], coverage: Coverage, pod: api.Pod) -> why.Answer:
    if pod.metadata.uid == subject.UID:
        cluster.check_limits(pod)
    notes, wanted = [], pod.spec.scheduler_name
    profile = next((each for each in profiles if each.scheduler_name == wanted), None)
    if not profile and (other := foreign.stand_ins(profiles).get(wanted)):
        notes.append(f'No profile is named "{wanted}", so this is the answer of "{other}".')
        pod = objects.copy(pod)
        pod.spec.scheduler_name = other
    elif not profile:
        notes.append(f'If "{wanted}" acts as kube-scheduler does, give --config a profile of that name.')
    if not cluster.everywhere(api.Node):
        notes.append("There are no nodes. A dump needs them, as in `kubectl get nodes,pods -A -o json`.")
    if profiles[0].extenders:
        notes.append("The profile's extenders were not asked.")
    found = why.finish(_scheduler_of(cluster, profiles).explain(pod))
    found["notes"][:0] = notes
    found["gaps"] = coverage.gaps([] if pod.spec.node_name else [pod], cluster)
    return found


def jobs(cluster: Store, profiles: Sequence[Profile], request: api.QueueRequest) -> why.Listing:
    return why.finish(_scheduler_of(cluster, profiles).jobs(request))


def _scheduler_of(cluster: Store, profiles: Sequence[Profile]) -> Scheduler:
    scheduler = Scheduler(profiles, wall_clock=lambda: cluster.now)
    scheduler.observe(listing(cluster))
    why.finish(scheduler.review())
    return scheduler


def room_for(
    cluster: Store,
    profiles: Sequence[Profile],
    coverage: Coverage,
    pod: api.Pod,
    on_progress: Callable[[str], None],
) -> why.Capacity:
    if pod.spec.node_name:
        raise Invalid("a pod with a nodeName is not scheduled: select the node by its hostname label")
    room, limit = cluster.quota_room(pod) or (None, "")
    if room != 0:
        cluster.check_limits(pod)
    try:
        found = capacity(listing(cluster), profiles, pod, on_progress)
    except PluginError as error:
        raise Invalid(str(error)) from error
    if found["count"] and room != 0 and own_claims.may_run_out(cluster, pod):
        own_claims.recount(found, cluster, profiles, pod, on_progress)
    found["gaps"] = coverage.gaps([pod], cluster)
    if room is not None and room < found["count"]:
        _cut_to(found, room, f"exceeded quota: {limit}")
    return found


def _cut_to(found: why.Capacity, room: int, reason: str) -> None:
    """Share out what a quota lets in among the nodes that have room, as evenly as they allow."""
    nodes, taken = sorted(found["nodes"].items(), key=lambda each: each[1]), {}
    found["count"] = room
    for done, (name, most) in enumerate(nodes):
        if share := min(most, room // (len(nodes) - done)):
            taken[name] = share
            room -= share
    found["nodes"] = dict(sorted(taken.items()))
    found["runsOut"] = {reason: len(taken)} if taken else {}
    if len(taken) < len(nodes):
        found["ruledOut"] = {reason: len(nodes) - len(taken), **found["ruledOut"]}
