"""The cluster as etcd's history shows it, with placement rules that share no code with the scheduler."""

from collections import Counter, defaultdict
from typing import NamedTuple

from berth import api
from berth.machinery import objects, quantity, selectors
from berth.machinery.kinds import ELECTIONS_NAMESPACE, Object
from berth_apiserver.store import layout
from berth_deploy.drills import quotas
from berth_deploy.drills.history import Write


class Leader(NamedTuple):
    identity: str
    term: int


class ClusterState:
    def __init__(self) -> None:
        self.revision = 1
        self.objects: defaultdict[type[Object], dict[layout.Name, Object]] = defaultdict(dict)
        # The revision of each object's latest change, by UID.
        self.changed_at: dict[str, int] = {}
        self.leaders: dict[str, Leader] = {}
        # The pods that are neither finished nor on their way out, counted by their controller's UID.
        self.active: Counter[str] = Counter()
        # What the queues' bound pods take, and the part of it by pods that are not being deleted.
        self.charged: quotas.Use = Counter()
        self.staying: quotas.Use = Counter()
        self._charges: dict[str, quotas.Use] = {}
        self._used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._by_app: defaultdict[str, dict[str, api.Pod]] = defaultdict(dict)
        self._placed: dict[str, api.Pod] = {}
        self._with_anti_affinity: dict[str, api.Pod] = {}

    def apply(self, write: Write) -> Object:
        """Make a write at the present revision. Returns what it replaced."""
        held, new = self.objects[write.kind.message], write.obj
        old = held.pop(write.name, None)
        if old:
            del self.changed_at[old.metadata.uid]
        if new:
            held[write.name] = new
            self.changed_at[new.metadata.uid] = self.revision
        if write.kind.message is api.Pod:
            if old:
                del self._by_app[old.metadata.labels.get("app", "")][old.metadata.uid]
            if new:
                self._by_app[new.metadata.labels.get("app", "")][new.metadata.uid] = new
            self._count(old, -1)
            self._count(new, +1)
        elif write.kind.message is api.Lease and write.name[0] == ELECTIONS_NAMESPACE:
            if not new:
                self.leaders.pop(write.name[1], None)
            elif not old:
                term = layout.version(0, self.revision, 0)
                self.leaders[write.name[1]] = Leader(new.spec.holder_identity, term)
        return old

    def term(self, election: str) -> int:
        return self.leaders[election].term if election in self.leaders else 0

    def pods_of(self, app: str) -> list[api.Pod]:
        """The pods with this `app` label."""
        return [*self._by_app[app].values()]

    def placed_of(self, app: str) -> int:
        return sum(bool(pod.spec.node_name) for pod in self._by_app[app].values())

    def staying_of(self, app: str) -> int:
        """Those of the placed pods that are not being deleted."""
        return sum(bool(pod.spec.node_name) and not objects.is_deleting(pod) for pod in self.pods_of(app))

    def shortage(self, node_name: str, extra: api.Pod | None = None) -> str | None:
        """A resource of which the node has less than its pods, and this further one, ask for."""
        node = self.objects[api.Node].get(("", node_name))
        offered = node.status.allocatable if node else {}
        for name, amount in (
            self._used[node_name] + (quotas.requests(extra) if extra else Counter())
        ).items():
            if name not in offered or amount > quantity.amount(name, offered[name].string):
                return name
        return None

    def conflicting_pod(self, pod: api.Pod, node_name: str) -> api.Pod | None:
        """A placed pod which, by its required anti-affinity or by this one's, forbids the node."""
        for other in (self._placed if _terms(pod) else self._with_anti_affinity).values():
            keys = _forbidden_keys(pod, other) + _forbidden_keys(other, pod)
            if keys and other.metadata.uid != pod.metadata.uid:
                here, there = self._labels(node_name), self._labels(other.spec.node_name)
                if any(key in here and here[key] == there.get(key) for key in keys):
                    return other
        return None

    def fits(self, pod: api.Pod, node_name: str) -> bool:
        """By the rules that a drill's pods use."""
        node = self.objects[api.Node]["", node_name]
        selected = pod.spec.node_selector.items() <= self._labels(node_name).items()
        open_to_all = not node.spec.taints and not node.spec.unschedulable
        return (
            selected
            and open_to_all
            and not self.shortage(node_name, pod)
            and not self.conflicting_pod(pod, node_name)
        )

    def _labels(self, node_name: str) -> dict[str, str]:
        node = self.objects[api.Node].get(("", node_name))
        return dict(node.metadata.labels) if node else {}

    def _count(self, pod: api.Pod | None, sign: int) -> None:
        if not pod or objects.is_finished(pod):
            return
        if (owner := objects.controller_of(pod)) and not objects.is_deleting(pod):
            self.active[owner.uid] += sign
        if node := pod.spec.node_name:
            self._charge(pod, sign)
            self._used[node].update({name: sign * amount for name, amount in quotas.requests(pod).items()})
            for index in (self._placed, self._with_anti_affinity) if _terms(pod) else (self._placed,):
                if sign > 0:
                    index[pod.metadata.uid] = pod
                else:
                    del index[pod.metadata.uid]

    def _charge(self, pod: api.Pod, sign: int) -> None:
        uid = pod.metadata.uid
        if sign > 0:
            self._charges[uid] = quotas.charge(self.objects, pod)
        for key, amount in (self._charges[uid] if sign > 0 else self._charges.pop(uid)).items():
            self.charged[key] += sign * amount
            self.staying[key] += 0 if objects.is_deleting(pod) else sign * amount


def _terms(pod: api.Pod) -> list[api.PodAffinityTerm]:
    return [*pod.spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution]


def _forbidden_keys(pod: api.Pod, other: api.Pod) -> list[str]:
    """The topology keys in which `pod` refuses to share a value with `other`."""
    return [
        term.topology_key
        for term in _terms(pod)
        if other.metadata.namespace in (term.namespaces or [pod.metadata.namespace])
        and selectors.matches(selectors.from_message(term.label_selector), other.metadata.labels)
    ]
