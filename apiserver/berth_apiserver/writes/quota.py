"""Admission by a namespace's LimitRanges, its quotas, and the cap on what it stores."""

from collections import Counter
from typing import NoReturn

from berth import api
from berth.conventions import volumes
from berth.errors import Forbidden
from berth.machinery import kinds
from berth.machinery.kinds import Kind, Object
from berth_apiserver.rules import limit_ranges, quota_usage
from berth_apiserver.rules.errors import MAX_ERRORS
from berth_apiserver.rules.quota_usage import BYTES, GPU_FRACTION, GPUS, OBJECTS
from berth_apiserver.store import naming
from berth_apiserver.store.cache import POD
from berth_apiserver.store.ledger import Amounts, Charge, Ledger
from berth_apiserver.store.namespaces import EVENT, POLICY_KINDS, QUOTA, Policy
from berth_apiserver.writes.step import Decision, View

_CLAIM, _CLASS = kinds.find("persistentvolumeclaims"), kinds.find("storageclasses")
# The kinds whose update can add to a quota's use.
_CAN_RISE = (POD, _CLAIM, kinds.find("services"))
# An update that adds no more than this passes until the cap is exceeded by a half, so that workloads can
# still be scaled down and claims bound. Statuses, which always pass, may have taken the namespace past it.
_SMALL_GROWTH, _LEEWAY = 1024, 1.5
_NOTHING: Amounts = {}


def fill(kind: Kind, obj: Object, view: View) -> None:
    """The defaults that a new object gets from its namespace."""
    if kind is POD:
        if ranges := view.policy(obj.metadata.namespace).ranges:
            limit_ranges.apply_defaults(obj, ranges)
    elif kind is _CLAIM and view.policy(obj.metadata.namespace).ledger:
        # The controller would give it the class later, when a refusal could not reach the user.
        classes = (entry.decode() for entry in view.cache.objects[_CLASS].values())
        if name := volumes.default_class(obj, classes):
            obj.spec.storage_class_name = name


def admit(kind: Kind, decision: Decision, old: Object, size: int, view: View) -> Decision:
    """For a create or update of a namespaced object that will have this size. Raises Forbidden."""
    obj = decision.obj
    namespace = obj.metadata.namespace
    policy, charge = view.policy(namespace), None
    if policy.ranges and (old is None if kind is POD else kind is _CLAIM and _is_resized(obj, old)):
        _check_ranges(kind, obj, policy)
    if policy.ledger and kind in policy.ledger.quotas.kinds and (old is None or kind in _CAN_RISE):
        charge = _charge(kind, obj, old, policy.ledger, view)
    if kind in POLICY_KINDS:
        return decision._replace(charge=charge, warnings=_ineffective_limits(obj) if kind is QUOTA else ())
    growth = size if old is None else size - old.ByteSize()
    if growth > 0:
        _check_caps(kind, obj, old is None, growth, policy, view)
    if charge or (old and kind in _CAN_RISE):
        return decision._replace(charge=charge, checks_namespace=True)
    return decision


def _refuse(kind: Kind, obj: Object, why: str) -> NoReturn:
    raise Forbidden(f"{naming.shown(kind, obj.metadata.name)} is forbidden: {why}")


def _is_resized(claim: api.PersistentVolumeClaim, old: api.PersistentVolumeClaim | None) -> bool:
    """A claim that is older than its LimitRange must still be bound and released."""
    return old is None or claim.spec.resources != old.spec.resources


def _check_ranges(kind: Kind, obj: Object, policy: Policy) -> None:
    if faults := [*dict.fromkeys(limit_ranges.violations(obj, policy.ranges))][:MAX_ERRORS]:
        _refuse(kind, obj, f"[{', '.join(faults)}]" if faults[1:] else faults[0])


def _charge(kind: Kind, obj: Object, old: Object, ledger: Ledger, view: View) -> Charge | None:
    quotas = ledger.quotas
    amounts, fault, _ = quotas.demand(kind, obj.SerializeToString())
    if old is not None:
        fault = _quota_evasion(obj, old, ledger)
        amounts = Counter(amounts) - Counter(quotas.demand(kind, old.SerializeToString()).amounts)
    if fault:
        _refuse(kind, obj, fault)
    used, planned = ledger.used(view.now), view.charged.get(ledger, _NOTHING)
    over = [at for at, more in amounts.items() if used[at] + planned.get(at, 0) + more > quotas.hard[at]]
    if over:
        name = min(over)[0]
        taken = {at: used[at] + planned.get(at, 0) for at in sorted(over) if at[0] == name}
        figures = (
            f"{word}: " + ",".join(f"{at[1]}={quota_usage.show(at[1], of[at])}" for at in taken)
            for word, of in (("requested", amounts), ("used", taken), ("limited", quotas.hard))
        )
        _refuse(kind, obj, f"exceeded quota: {name}, {', '.join(figures)}")
    return Charge(ledger, amounts) if amounts else None


def _quota_evasion(obj: Object, old: Object, ledger: Ledger) -> str:
    """Changing these annotations would free quota while the device or the volume is kept."""
    if isinstance(obj, api.Pod) and GPUS in ledger.quotas.resources:
        if obj.metadata.annotations.get(GPU_FRACTION) != old.metadata.annotations.get(GPU_FRACTION):
            return f"the annotation {GPU_FRACTION} cannot change under a quota on {GPUS}"
    elif isinstance(obj, api.PersistentVolumeClaim) and volumes.class_name(old) not in (
        "",
        volumes.class_name(obj),
    ):
        return "a claim's storage class cannot change under a quota"
    return ""


def _check_caps(kind: Kind, obj: Object, is_new: bool, growth: int, policy: Policy, view: View) -> None:
    """Events have a separate cap, so they cannot crowd out other objects and can report a full namespace."""
    namespace, is_event = obj.metadata.namespace, kind is EVENT
    planned = view.growth.setdefault((namespace, is_event), [0, 0])
    size, count = planned
    if contents := view.cache.namespaces.get(namespace):
        size, count = size + contents.bytes[is_event], count + contents.count[is_event]
    room = policy.caps[BYTES] // 2 if is_event else policy.caps[BYTES]
    if size + growth > (room if is_new or growth > _SMALL_GROWTH else room * _LEEWAY):
        _refuse(kind, obj, _full(namespace, is_event, BYTES, size, room))
    if is_new and count >= policy.caps[OBJECTS]:
        _refuse(kind, obj, _full(namespace, is_event, OBJECTS, count, policy.caps[OBJECTS]))
    planned[0] += growth
    planned[1] += is_new


def _full(namespace: str, is_event: bool, cap: str, used: int, most: int) -> str:
    return (
        f'the namespace "{namespace}" is full{" of Events" * is_event}: it stores {used:,} '
        f"{cap.rpartition('-')[2]}, and may store {most:,}. Delete some objects, or have {cap} raised in a "
        "ResourceQuota"
    )


def _ineffective_limits(quota: api.ResourceQuota) -> list[str]:
    ineffective = sorted(
        name
        for name in quota.spec.hard
        if not (quota_usage.kind_counted_by(name) or name in quota_usage.CAPS)
    )
    return [
        f"spec.hard[{name}] limits nothing: Berth counts no resource of that name"
        for name in ineffective[:MAX_ERRORS]
    ]
