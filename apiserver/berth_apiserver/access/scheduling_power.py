"""Each way in which a pod can keep other namespaces' pods from running is an RBAC permission of its own."""

from berth import api
from berth.conventions import powers
from berth.machinery import objects
from berth.machinery.kinds import TEMPLATED, Object
from berth_apiserver.access.actions import Powers

POWERS = Powers("scheduling power", "schedulingpowers", "scheduling-access")


def asked_by_write(new: Object, old: Object) -> dict[str, str]:
    """The powers that a write needs, each with a field that asks for it.

    Removing a power from a workload needs no permission, unless the workload has an owner: that would create
    a replacement that still has the power.
    """
    asked = (_of(old) if old and old.metadata.owner_references else {}) | _of(new)
    if asked and old and new.spec == old.spec and not _may_multiply(new.metadata, old.metadata):
        return {}
    return asked


def asked_by_deletion(deletion: api.Deletion, old: Object) -> dict[str, str]:
    """The powers that a deletion needs: those of pods that keep running while an owner replaces them."""
    if isinstance(old, api.Pod):
        outstay = deletion.grace_period_seconds > old.spec.termination_grace_period_seconds
    else:
        outstay = deletion.propagation_policy == "Orphan"
    return _of(old) if outstay and old.metadata.owner_references else {}


def _may_multiply(new: api.ObjectMeta, old: api.ObjectMeta) -> bool:
    """Whether the change could make a controller replace pods that keep running, and so multiply them."""
    return (
        new.labels != old.labels
        or new.owner_references != old.owner_references
        or not {*new.finalizers} <= {*old.finalizers}
    )


def _of(obj: Object) -> dict[str, str]:
    if isinstance(obj, api.Pod):
        return powers.over_scheduling(obj.spec, obj.metadata.namespace)
    if isinstance(obj, TEMPLATED):
        template, path = objects.template_of(obj)
        return powers.over_scheduling(template.spec, obj.metadata.namespace, f"{path}.spec")
    return {}
