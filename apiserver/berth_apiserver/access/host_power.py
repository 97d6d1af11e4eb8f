"""Each kind of access from a pod to its node (a host power) is an RBAC permission of its own."""

import contextlib

from berth import api
from berth.conventions import powers, revisions, volumes
from berth.errors import Invalid
from berth.machinery import objects
from berth.machinery.kinds import TEMPLATED, Object
from berth_apiserver.access.actions import Powers

POWERS = Powers("host power", "hostpowers", "host-access")


def asked_by_write(new: Object, old: Object) -> dict[str, str]:
    """The powers that a write needs, each with a field that asks for it.

    Any change to such an object's spec counts, since a new image or command would inherit them.
    """
    if isinstance(new, api.PersistentVolume):
        # Only its creation is checked: the source is immutable, and binding the volume adds no access.
        return {"hostPath": "spec"} if volumes.host_path(new) and not old else {}
    if not isinstance(new, (api.Pod, api.ControllerRevision, *TEMPLATED)):
        return {}
    if old and (old.data == new.data if isinstance(new, api.ControllerRevision) else old.spec == new.spec):
        return {}
    return (_of(old) if old else {}) | _of(new)


def _of(obj: Object) -> dict[str, str]:
    if isinstance(obj, api.ControllerRevision):
        with contextlib.suppress(Invalid):
            return powers.of_template(revisions.template(obj), "data")
        return {}
    if isinstance(obj, api.Pod):
        return powers.of_pod(obj.spec)
    template, path = objects.template_of(obj)
    return powers.of_template(template, f"{path}.spec")
