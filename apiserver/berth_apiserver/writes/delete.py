"""Delete: at once, or by marking the object for those who must first let go of it."""

from __future__ import annotations

from berth import api, kinds, objects
from berth.errors import Forbidden
from berth.kinds import Object
from berth_apiserver import builtin
from berth_apiserver.writes.step import CHANGED, DELETED, UNCHANGED, Decision, Step, View

# Longer than anyone means, and short enough that the deadline is a date that can be printed.
_MAX_GRACE_SECONDS = 2**31


def may_go(obj: Object) -> bool:
    """Whether no agent and no finalizer has to be waited for."""
    held = obj.metadata.finalizers or (isinstance(obj, api.Namespace) and obj.spec.finalizers)
    return not held and not obj.metadata.deletion_grace_period_seconds


class Delete(Step):
    def __init__(self, deletion: api.Deletion) -> None:
        super().__init__(kinds.find(deletion.kind), deletion.namespace, deletion.name)
        self._deletion = deletion

    def decide(self, old: Object, view: View) -> Decision:
        if old is None and view.is_repeat and self._deletion.uid:
            # A delete leaves no mark. The object is gone, which is what the earlier attempt was for.
            gone = api.ObjectMeta(namespace=self.name[0], name=self.name[1], uid=self._deletion.uid)
            gone.resource_version = str(view.cache.version)
            return Decision(DELETED, self.kind.message(metadata=gone), writes=False)
        self.require(old, self._deletion.uid, str(self._deletion.version or ""))
        if builtin.includes(old):
            raise Forbidden(f"{self} is part of the cluster, and cannot be deleted")
        meta, grace = old.metadata, self._grace(old)
        if not objects.is_deleting(old):
            meta.deletion_timestamp.seconds = int(view.now) + grace
            if meta.generation:
                meta.generation += 1
        elif grace < meta.deletion_grace_period_seconds:
            meta.deletion_timestamp.seconds -= meta.deletion_grace_period_seconds - grace
        else:
            return Decision(UNCHANGED, old, writes=False)
        meta.deletion_grace_period_seconds = grace
        if isinstance(old, api.Namespace):
            old.status.phase = "Terminating"
        return Decision(DELETED if may_go(old) else CHANGED, old)

    def _grace(self, obj: Object) -> int:
        """Only a pod that may be running has anything to stop."""
        if not isinstance(obj, api.Pod) or not obj.spec.node_name or objects.is_finished(obj):
            return 0
        asked = self._deletion.HasField("grace_period_seconds")
        seconds = self._deletion.grace_period_seconds if asked else obj.spec.termination_grace_period_seconds
        return 1 if seconds < 0 else min(seconds, _MAX_GRACE_SECONDS)
