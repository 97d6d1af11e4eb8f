"""Names, numbers and prunes a workload's revisions ("records"): ReplicaSets or ControllerRevisions."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from berth import api
from berth.conventions import revisions
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, deletion
from berth_controller.state import State

R = TypeVar("R", api.ReplicaSet, api.ControllerRevision)

HASH_LABEL = "controller-revision-hash"
# With a dash and the digest it fits in a label's value, where a StatefulSet puts its revision's name.
_LONGEST_PREFIX = {api.Deployment: 241, api.DaemonSet: 241, api.StatefulSet: 52}
_LAST_NUMBER = 2**63 - 1


def records(owner: Object, kind: type[R], state: State) -> list[R]:
    """The owner's records, oldest first."""
    found = (each for each in state.controlled(kind, owner) if not objects.is_deleting(each))
    return sorted(found, key=lambda each: (revisions.number(each), each.metadata.name))


def next_number(earlier: Iterable[revisions.Record]) -> int:
    return min(max(map(revisions.number, earlier), default=0) + 1, _LAST_NUMBER)


def new_metadata(owner: Object, hash_label: str) -> api.ObjectMeta:
    """Metadata for a record of the current template. The name is a hash, so a retry makes no duplicate."""
    template = owner.spec.template
    content = template.SerializeToString(deterministic=True) + b"%d" % owner.status.collision_count
    digest = base64.b32hexencode(hashlib.sha256(content).digest())[:10].decode().lower()
    return api.ObjectMeta(
        name=f"{owner.metadata.name[: _LONGEST_PREFIX[type(owner)]].rstrip('.')}-{digest}",
        namespace=owner.metadata.namespace,
        labels={**template.metadata.labels, hash_label: digest},
        annotations=revisions.copied_annotations(owner),
        owner_references=[ownership.reference(owner)],
    )


def avoid_collision(owner: Object, record: revisions.Record, state: State) -> Plan | None:
    """If a new record's name is taken, a plan that raises collisionCount, which changes the hash."""
    if not state.named(type(record), record.metadata.namespace, record.metadata.name):
        return None
    reported = type(owner)(metadata=owner.metadata, status=owner.status)
    reported.status.collision_count += 1
    return Plan(update_status=[reported])


def prune(plan: Plan, owner: Object, earlier: Sequence[R], in_use: Callable[[R], bool]) -> None:
    """Delete the oldest of the earlier records that pass the limit. A negative limit is none."""
    if 0 <= (limit := owner.spec.revision_history_limit) < len(earlier):
        surplus = earlier[: len(earlier) - limit]
        plan.delete += [deletion(each, if_unchanged=True) for each in surplus if not in_use(each)][:BURST]


def record(owner: api.DaemonSet | api.StatefulSet, state: State) -> Plan | None:
    """The next step in making the owner's template its latest ControllerRevision, or None if it is."""
    if claims := ownership.claims(owner, api.ControllerRevision, state):
        return Plan(update=claims)
    known, data = records(owner, api.ControllerRevision, state), revisions.as_data(owner.spec.template)
    same = next((each for each in reversed(known) if each.data == data), None)
    if same is None:
        metadata = new_metadata(owner, HASH_LABEL)
        new = api.ControllerRevision(metadata=metadata, data=data, revision=next_number(known))
        return avoid_collision(owner, new, state) or Plan(create=[new])
    if same is known[-1]:
        return None
    renumbered = objects.copy(same)
    renumbered.revision = next_number(known)
    return Plan(update=[renumbered])
