"""Gives a ReplicaSet the ReplicaFailure condition when the API server refuses its pods.

A reconciler never learns how its writes went, so this one acts on the Event that records the refusal.
The set's own reconciler drops the condition once it has its pods.
"""

from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler
from berth_controller.reconcilers.workloads import pods
from berth_controller.state import State

# A new leader is shown every Event again. A refusal that still holds is repeated sooner than this.
_FRESH_SECONDS = 60


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.Event) and obj.reason == "FailedCreate":
        yield obj.metadata.uid


def reconcile(event: api.Event, state: State, now: float) -> Plan:
    replicaset = state.by_uid.get(event.involved_object.uid)
    if (
        not isinstance(replicaset, api.ReplicaSet)
        or replicaset.metadata.namespace != event.metadata.namespace
        or event.last_timestamp.seconds + _FRESH_SECONDS < now
        or objects.condition(replicaset, "ReplicaFailure")
        or sum(map(pods.is_active, state.controlled(api.Pod, replicaset))) >= replicaset.spec.replicas
    ):
        return Plan()
    reported = api.ReplicaSet(metadata=replicaset.metadata, status=replicaset.status)
    objects.set_condition(reported, "ReplicaFailure", "True", now, event.reason, event.message)
    return Plan(update_status=[reported])


RECONCILER = Reconciler("replica-failure-controller", affected, reconcile)
