"""Checks the invariants that must hold at every revision of etcd's history. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_deploy.drills import quotas
from berth_deploy.drills.history import Invariant, Violation, Write
from berth_deploy.drills.state import ClusterState

# Each of the load's writes sets this annotation to a number of its own.
SERIAL = "berth.dev/drill-write"


class PodChange(NamedTuple):
    revision: int
    type: str
    uid: str


class Checker:
    """Also records the history that `client_checks` compares the clients' results with."""

    def __init__(self) -> None:
        self.state = ClusterState()
        self.violations: list[Violation] = []
        self.binds = 0
        # How many of the queues' pods have been preempted.
        self.victims = 0
        self.pod_changes: list[PodChange] = []
        # The revisions at which each of the clients' writes took effect, by `saved` or `deleted`.
        self.effects: defaultdict[str, list[int]] = defaultdict(list)
        self._ever_created: set[str] = set()
        # For each ReplicaSet: the replicas of each generation that a controller may still be acting on.
        self._wanted: defaultdict[str, dict[int, int]] = defaultdict(dict)

    def take(self, revision: int, writes: Sequence[Write]) -> list[Object]:
        """Check one transaction. Returns the objects that its writes replaced."""
        state = self.state
        expected, state.revision = state.revision + 1, revision
        if revision != expected:
            self._found(Invariant.WHOLE_HISTORY, f"revision {expected} was due")
        # A transaction's conditions see the state before it.
        terms = {election: leader.term for election, leader in state.leaders.items()}
        replaced = []
        for write in writes:
            self._check_victim(write)
            replaced.append(state.apply(write))
        for write, old in zip(writes, replaced, strict=True):
            self._note(write, old)
            if write.obj:
                self._check(write, old, terms)
        bound = (write.obj for write, old in zip(writes, replaced, strict=True) if is_bind(old, write.obj))
        for gang in {(pod.metadata.namespace, pod.metadata.labels.get(gangs.LABEL)) for pod in bound}:
            if gang[1]:
                self._check_gang(gang[0], gang[1])
        return replaced

    def _note(self, write: Write, old: Object) -> None:
        new, revision = write.obj, self.state.revision
        obj = new or old
        if isinstance(obj, api.Pod):
            type = "DELETED" if not new else "MODIFIED" if old else "ADDED"
            self.pod_changes.append(PodChange(revision, type, obj.metadata.uid))
        if old and not objects.is_deleting(old) and (not new or objects.is_deleting(new)):
            self.effects[deleted(old.metadata.uid)].append(revision)
        if new and SERIAL in new.metadata.annotations and not (old and saved(old) == saved(new)):
            self.effects[saved(new)].append(revision)
        if isinstance(new, api.ReplicaSet):
            wanted = self._wanted[new.metadata.uid]
            wanted[new.metadata.generation] = new.spec.replicas
            for generation in [each for each in wanted if each < new.status.observed_generation]:
                del wanted[generation]

    def _check(self, write: Write, old: Object, terms: dict[str, int]) -> None:
        new, shown = write.obj, f"{write.kind.name} {write.name[1]}"
        if not old:
            if new.metadata.uid in self._ever_created:
                self._found(Invariant.NO_DOUBLED_WRITE, f"{shown} came back with the UID that it had")
            self._ever_created.add(new.metadata.uid)
        must_lead = None
        if isinstance(new, api.Pod):
            if is_bind(old, new):
                must_lead = "scheduler"
                self._check_bind(new)
            elif old and old.spec.node_name != new.spec.node_name:
                move = f'from {old.spec.node_name} to "{new.spec.node_name}"'
                self._found(Invariant.BOUND_ONCE, f"{shown} moved {move}")
            elif not old and (owner := objects.controller_of(new)):
                must_lead = "controller"
                self._check_surplus(owner)
        allowed = [terms.get(must_lead)] if must_lead else [0, *terms.values()]
        if write.term not in allowed:
            self._found(
                Invariant.FENCED, f"{shown} was written in term {write.term}, while the terms were {terms}"
            )

    def _check_bind(self, pod: api.Pod) -> None:
        self.binds += 1
        name, node = pod.metadata.name, pod.spec.node_name
        if short := self.state.shortage(node):
            self._found(Invariant.NO_OVERBOOKING, f"{name} was bound to {node}, which lacks {short} for it")
        if conflicting_pod := self.state.conflicting_pod(pod, node):
            beside = f"{conflicting_pod.metadata.name} on {conflicting_pod.spec.node_name}"
            self._found(Invariant.ANTI_AFFINITY, f"{name} was bound to {node}, in spite of {beside}")
        if quotas.charge(self.state.objects, pod):
            for excess in quotas.excess(self.state.objects, self.state.charged):
                self._found(Invariant.QUOTA, f"{name} was bound, and {excess}")

    def _check_victim(self, write: Write) -> None:
        """Check a preemption before its write is applied.

        All of a drill's pods have the same priority, so only a queue that is borrowing may lose pods.
        """
        state = self.state
        pod = state.objects[api.Pod].get(write.name) if write.kind.message is api.Pod else None
        if not pod or objects.is_deleting(pod) or (write.obj and not objects.is_deleting(write.obj)):
            return
        is_marked = any(each.type == "DisruptionTarget" for each in (write.obj or pod).status.conditions)
        if not is_marked or not (charge := quotas.charge(state.objects, pod)):
            return
        self.victims += 1
        group = state.objects[api.PodGroup].get((write.name[0], pod.metadata.labels.get(gangs.LABEL, "")))
        follows_its_gang = group and state.staying_of(group.metadata.name) < group.spec.min_member
        queue = next(iter(charge))[0]
        if not follows_its_gang and not quotas.is_borrowing(state.objects, state.staying, queue):
            self._found(Invariant.RECLAIMS, f"{write.name[1]} was preempted, though {queue} borrows nothing")

    def _check_gang(self, namespace: str, name: str) -> None:
        least = self.state.objects[api.PodGroup][namespace, name].spec.min_member
        if least <= gangs.TOGETHER_PODS and (count := self.state.placed_of(name)) < least:
            self._found(Invariant.GANGS, f"{count} pods of {name} are bound, and it needs {least}")

    def _check_surplus(self, owner: api.OwnerReference) -> None:
        active, most = self.state.active[owner.uid], max(self._wanted[owner.uid].values(), default=0)
        if owner.kind == "ReplicaSet" and active > most:
            self._found(Invariant.NO_SURPLUS, f"{owner.name} has {active} pods, and wanted at most {most}")

    def _found(self, promise: Invariant, detail: str) -> None:
        self.violations.append(Violation(promise, f"revision {self.state.revision}: {detail}"))


def is_bind(old: Object, new: Object) -> bool:
    return bool(isinstance(new, api.Pod) and old and new.spec.node_name and not old.spec.node_name)


def saved(obj: Object) -> str:
    """An id for the write that set this serial. It includes the kind, as controllers copy annotations."""
    return f"write {obj.metadata.annotations.get(SERIAL)} of a {type(obj).__name__}"


def deleted(uid: str) -> str:
    return f"the delete of {uid}"
