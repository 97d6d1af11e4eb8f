"""Which pods may be moved at all, and how."""

from collections import defaultdict
from functools import cache

from berth import api
from berth.conventions import budgets, revisions, volumes
from berth.machinery import objects
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.framework import PodInfo, Shape
from berth_scheduler.plugins.affinity_terms import TermKind, terms_of
from berth_scheduler.plugins.volumes.claims import named_claims

_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_CRITICAL_PRIORITY = 2_000_000_000
_LOCAL_SOURCES = ("empty_dir", "host_path", "ephemeral")
DAEMON = "it belongs to its node"


class Movable:
    def __init__(self, scheduler: SchedulingCycle) -> None:
        self._scheduler, self._nodes = scheduler, scheduler.cache.nodes
        placed = [pod for row in self._nodes.by_name() for pod in self._nodes.infos[row].pods.values()]
        unready = [each for each in placed if not each.shape.terminating and _is_unready(each.pod)]
        unready += [entry.info for entry in scheduler.queue.entries.values()]
        self._unsettled = {owner.uid for each in unready if (owner := each.shape.controller)}
        self._anchoring = {
            term.resolve(self._nodes)
            for shape in {pod.shape for pod in placed}
            for term in terms_of(shape)
            if term.kind is TermKind.ATTRACTS
        }
        rollouts, recreated = defaultdict(list), set()
        for each in self._nodes.objects.everywhere(api.ReplicaSet):
            if (owner := objects.controller_of(each)) and owner.kind == "Deployment" and each.spec.replicas:
                rollouts[owner.uid].append(each.metadata.uid)
                # The scheduler sees no Deployments. This is how `Recreate` and `maxSurge: 0` show here.
                if each.metadata.annotations.get(revisions.MAX_REPLICAS) == str(each.spec.replicas):
                    recreated.add(each.metadata.uid)
        self._surging = {uid for uids in rollouts.values() for uid in uids} - recreated
        self._unsettled |= {uid for uids in rollouts.values() if uids[1:] for uid in uids}
        # A StatefulSet in mid-update would replace a moved pod with one from the new template.
        sets = self._nodes.objects.everywhere(api.StatefulSet)
        self._unsettled |= {
            each.metadata.uid for each in sets if each.status.updated_replicas < each.status.replicas
        }
        self.obstacle = cache(self._obstacle)
        self.is_anchor = cache(self._is_anchor)

    def may_surge(self, pod: Shape) -> bool:
        """Two pods may not be able to share a claim."""
        return bool(pod.controller and pod.controller.uid in self._surging) and not pod.has_claims

    def may_evict(self, pod: PodInfo) -> bool:
        nearby = self._nodes.objects.list(api.PodDisruptionBudget, pod.shape.namespace)
        covering = [each for each in nearby if budgets.covers(each, pod.pod)]
        return len(covering) < 2 and all(each.status.disruptions_allowed > 0 for each in covering)

    def why_not(self, pod: PodInfo) -> str:
        if obstacle := self.obstacle(pod.shape):
            return obstacle
        return "" if self.may_surge(pod.shape) or self.may_evict(pod) else "its disruption budget allows none"

    def _is_anchor(self, pod: Shape) -> bool:
        """Whether some pod requires to be near it."""
        return any(each.picks(pod) for each in self._anchoring)

    def _obstacle(self, pod: Shape) -> str:
        owner, spec = pod.controller, pod.spec
        if owner is None:
            return "it has no controller"
        if owner.kind in ("DaemonSet", "Node"):
            return DAEMON
        if owner.kind not in ("ReplicaSet", "StatefulSet"):
            return f"its {owner.kind} would lose work, or might not replace it"
        if self._has_local_data(pod):
            return "it has local data"
        kind = api.ReplicaSet if owner.kind == "ReplicaSet" else api.StatefulSet
        workload = self._nodes.objects.get(kind, owner.name, pod.namespace)
        if isinstance(workload, api.ReplicaSet | api.StatefulSet) and workload.spec.template.spec.node_name:
            return "its template names the node"
        if spec.scheduler_name not in self._scheduler.frameworks:
            return "it is another scheduler's"
        if reason := self._scheduler.frameworks[spec.scheduler_name].plan(pod).unsupported:
            return reason
        if self._scheduler.gangs.pod_groups.gang_of(pod):
            return "it is in a gang"
        if spec.priority >= _CRITICAL_PRIORITY or pod.annotations.get(_SAFE_TO_EVICT) == "false":
            return "it is critical, or marked as not safe to evict"
        return "its workload is not all ready, or is rolling out" if owner.uid in self._unsettled else ""

    def _has_local_data(self, pod: Shape) -> bool:
        if any(each.volume_source.HasField(name) for each in pod.spec.volumes for name in _LOCAL_SOURCES):
            return True
        for name in named_claims(pod):
            claim = self._nodes.objects.get(api.PersistentVolumeClaim, *name)
            volume = claim and self._nodes.objects.get(api.PersistentVolume, claim.spec.volume_name)
            # What can't be seen may be local.
            if not volume or volumes.host_path(volume):
                return True
        return False


def _is_unready(pod: api.Pod) -> bool:
    """A dump that was written by hand has no conditions."""
    ready = objects.condition(pod, "Ready")
    return bool(ready.status != "True" if ready else objects.condition(pod, "PodScheduled"))
