"""Keeps each StatefulSet's numbered pods, and replaces those of older templates from the highest down.

A pod's name is its identity, so its successor can't be made until its object is gone.
"""

from collections.abc import Iterator
from itertools import islice

from berth import api
from berth.client.watching import Change
from berth.conventions import powers, revisions
from berth.machinery import objects
from berth_controller import ownership
from berth_controller.plan import BURST, Affected, Plan, Reconciler, burst, deletion
from berth_controller.reconcilers.workloads import backoff, history, identity, pods
from berth_controller.state import State

# A failed pod must go before it is replaced, so this condition remembers since when pods have been failing.
_FAILING = "PodsFailing"
# Long enough for a pod to get over the restart of a peer.
_RECOVERY_SECONDS = 60

_owners = ownership.affected(api.StatefulSet, api.Pod, api.ControllerRevision)


def affected(change: Change, state: State) -> Iterator[Affected]:
    yield from _owners(change, state)
    obj = change.object
    # A set waits for its claims, and for another owner's pod to free one of its names.
    if isinstance(obj, api.PersistentVolumeClaim) or (isinstance(obj, api.Pod) and change.type == "DELETED"):
        for name in identity.set_names(obj.metadata.name):
            if statefulset := state.named(api.StatefulSet, obj.metadata.namespace, name):
                yield statefulset.metadata.uid


def reconcile(statefulset: api.StatefulSet, state: State, now: float) -> Plan:
    if objects.is_deleting(statefulset):
        return Plan()
    if claims := ownership.claims(
        statefulset, api.Pod, state, lambda pod: identity.ordinal_of(statefulset, pod) is not None
    ):
        return Plan(update=claims)
    if recording := history.record(statefulset, state):
        return recording
    owned = {
        identity.ordinal_of(statefulset, pod) or 0: pod for pod in state.controlled(api.Pod, statefulset)
    }
    # Claims must have their owners before any pod is deleted.
    if retained := [*islice(identity.retention(statefulset, owned, state), BURST)]:
        return Plan(update=retained)
    return _Sync(statefulset, owned, state, now).decide()


def _revision(pod: api.Pod) -> str:
    return pod.metadata.labels.get(history.HASH_LABEL, "")


class _Sync:
    """One reconcile of a set, whose pods are given by ordinal."""

    def __init__(
        self, statefulset: api.StatefulSet, owned: dict[int, api.Pod], state: State, now: float
    ) -> None:
        self.statefulset, self.owned, self.state, self.now = statefulset, owned, state, now
        self.plan = Plan()
        self.reported = api.StatefulSet(metadata=statefulset.metadata, status=statefulset.status)
        self.wanted = identity.ordinals(statefulset)
        self.ordered = statefulset.spec.pod_management_policy == "OrderedReady"
        self.active = {ordinal: pod for ordinal, pod in owned.items() if pods.is_active(pod)}
        self.ready, self.available = pods.readiness(
            self.plan, self.active.values(), statefulset.spec.min_ready_seconds, now
        )
        *self.earlier, self.latest = history.records(statefulset, api.ControllerRevision, state)
        started_from = (
            each for each in self.earlier if each.metadata.name == statefulset.status.current_revision
        )
        self.current = next(started_from, self.latest)
        # The ordinals that get the latest template.
        self.updating = self.wanted[statefulset.spec.update_strategy.rolling_update.partition :]
        # Their pods that don't have it yet.
        self.old = {
            ordinal: pod
            for ordinal, pod in self.active.items()
            if ordinal in self.updating and _revision(pod) != self.latest.metadata.name
        }

    def decide(self) -> Plan:
        if not self._clear_failures():
            self._create_missing()
        # With OrderedReady, no pod is deleted while another that should be available is not.
        all_up = sum(map(self._is_up, filter(self.wanted.__contains__, self.active))) == len(self.wanted)
        condemned = sorted((ordinal for ordinal in self.owned if ordinal not in self.wanted), reverse=True)
        to_delete = condemned[: 1 if all_up else 0] if self.ordered else condemned
        if self.statefulset.spec.update_strategy.type == "RollingUpdate":
            held = self.ordered and (condemned or not all_up)
            to_delete += sorted({*self._abandoned(), *self._stuck()}) or ([] if held else self._outdated())
        pods.delete(self.plan, (self.active[ordinal] for ordinal in to_delete if ordinal in self.active))

        self._report()
        in_use = {self.current.metadata.name, *map(_revision, self.owned.values())}
        history.prune(self.plan, self.statefulset, self.earlier, lambda each: each.metadata.name in in_use)
        return self.plan

    def _is_up(self, ordinal: int) -> bool:
        return ordinal in self.active and self.active[ordinal].metadata.name in self.available

    def _clear_failures(self) -> bool:
        """Delete failed pods when it is time to try again. Returns whether new pods must wait."""
        failing = objects.condition(self.reported, _FAILING)
        failures: list[api.Pod] = []
        for pod in backoff.failed(self.owned.values()):
            # A pod that was lost with its node is no sign of a bad template, so it causes no backoff.
            disrupted = objects.condition(pod, "DisruptionTarget")
            if disrupted and disrupted.reason == "DeletionByPodGC":
                self.plan.delete.append(deletion(pod))
            else:
                failures.append(pod)
        if not failures:
            if failing and self._has_recovered():
                self.reported.status.conditions.remove(failing)
            return False
        objects.set_condition(
            self.reported, _FAILING, "True", self.now, "BackOff", "Failed pods are replaced slowly."
        )
        # A change to the set may fix the failures, so it resets the backoff.
        failing = objects.condition(self.reported, _FAILING)
        if self.statefulset.status.observed_generation < self.statefulset.metadata.generation:
            failing.last_transition_time.seconds = int(self.now)
        if not backoff.holds_back(self.plan, failures, self.now, failing.last_transition_time.seconds):
            # Delete every failed pod and not just the surplus, since the replacements need their names.
            self.plan.delete = [*map(deletion, failures[:BURST])]
        return True

    def _has_recovered(self) -> bool:
        """Whether the latest attempt has lasted longer than the longest wait."""
        if not self.active or any(pod.status.phase == "Pending" for pod in self.active.values()):
            return not self.wanted
        newest = max(pod.metadata.creation_timestamp.seconds for pod in self.active.values())
        if self.now < (proven_at := newest + backoff.LONGEST_SECONDS):
            self.plan.look_again(proven_at)
        return self.now >= proven_at and len(self.active) >= len(self.wanted)

    def _create_missing(self) -> None:
        """Make the missing claims, and the missing pods whose claims are there."""
        missing = burst(self._missing())
        self.plan.create += [each for each in missing if not isinstance(each, api.Pod)]
        pods.create(self.plan, (each for each in missing if isinstance(each, api.Pod)))

    def _missing(self) -> Iterator[api.Pod | api.PersistentVolumeClaim]:
        for ordinal in self.wanted:
            pod = self.owned.get(ordinal)
            if pod is None or not pod.spec.node_name:
                yield from (claims := identity.missing_claims(self.statefulset, ordinal, self.state))
                if pod is None and not claims and self._is_free(ordinal):
                    yield self._new_pod(ordinal)
            if self.ordered and not self._is_up(ordinal):
                return

    def _new_pod(self, ordinal: int) -> api.Pod:
        record = self.latest if ordinal in self.updating else self.current
        template = self.statefulset.spec.template if record is self.latest else revisions.template(record)
        if record is not self.latest and powers.has_more(template, self.statefulset.spec.template):
            record, template = self.latest, self.statefulset.spec.template
        return identity.new_pod(self.statefulset, ordinal, template, record.metadata.name)

    def _is_free(self, ordinal: int) -> bool:
        name = identity.pod_name(self.statefulset, ordinal)
        if self.state.named(api.Pod, self.statefulset.metadata.namespace, name):
            self.plan.warnings[:] = [("FailedCreate", f"The name {name} is taken by a pod of another owner")]
            return False
        claims = identity.claims(self.statefulset, ordinal, self.state)
        return not any(identity.is_being_deleted(claim, name) for claim in claims)

    def _abandoned(self) -> list[int]:
        """Unready pods of a revision whose rollout was superseded. Waiting for them would block an undo."""
        given_up = {each.metadata.name for each in self.earlier if each is not self.current}
        return [ordinal for ordinal, pod in self._unready().items() if _revision(pod) in given_up]

    def _stuck(self) -> list[int]:
        """Unready pods of any older template. The new one may fix them, so they go first.

        A broken template must not spread to each pod that the update itself has upset. So they wait while
        the update has a pod down, and get time to recover while no pod has shown that the template works.
        """
        replaced = [ordinal for ordinal in self.owned.keys() - self.old if ordinal in self.updating]
        if not all(map(self._is_up, replaced)):
            return []
        is_new_revision = self.statefulset.status.update_revision not in ("", self.latest.metadata.name)
        grace_seconds = 0 if is_new_revision or replaced else _RECOVERY_SECONDS
        stuck = []
        for ordinal, pod in self._unready().items():
            ready = objects.condition(pod, "Ready")
            since = ready.last_transition_time if ready else pod.metadata.creation_timestamp
            if grace_seconds and since.seconds + grace_seconds > self.now:
                self.plan.look_again(since.seconds + grace_seconds)
            # A pod on a silent node could not be stopped, and may well be healthy.
            elif pod.status.phase != "Unknown":
                stuck.append(ordinal)
        if stuck and self.ordered:
            # Only the lowest pod that is down would be made again.
            lowest = next(ordinal for ordinal in self.wanted if not self._is_up(ordinal))
            return [lowest] if lowest in stuck else []
        return stuck

    def _unready(self) -> dict[int, api.Pod]:
        return {ordinal: pod for ordinal, pod in self.old.items() if pod.metadata.name not in self.ready}

    def _outdated(self) -> list[int]:
        """The highest pods of older templates, as many as may be down beside those being replaced."""
        rolling = self.statefulset.spec.update_strategy.rolling_update
        most = max(objects.scaled_value(rolling.max_unavailable, len(self.wanted), round_up=False), 1)
        done = sum(
            self._is_up(ordinal) for ordinal in self.active.keys() - self.old if ordinal in self.updating
        )
        under_way = len(self.updating) - len(self.old) - done
        return sorted(self.old, reverse=True)[: max(most - under_way, 0)]

    def _report(self) -> None:
        status, latest = self.reported.status, self.latest.metadata.name
        in_force = [*map(_revision, self.active.values())]
        status.observed_generation = self.statefulset.metadata.generation
        status.replicas = len(self.owned)
        status.ready_replicas, status.available_replicas = len(self.ready), len(self.available)
        status.update_revision, status.updated_replicas = latest, in_force.count(latest)
        done = status.updated_replicas == status.ready_replicas == status.replicas == len(self.wanted)
        status.current_revision = latest if done else self.current.metadata.name
        status.current_replicas = in_force.count(status.current_revision)
        if status != self.statefulset.status:
            self.plan.update_status.append(self.reported)


RECONCILER = Reconciler("statefulset-controller", affected, reconcile, subjects=(api.StatefulSet,))
