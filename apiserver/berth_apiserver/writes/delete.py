"""Delete: at once, or by setting deletionTimestamp if there is a grace period or a finalizer."""

from berth import api
from berth.conventions import finalizers
from berth.errors import Forbidden, Invalid
from berth.machinery import kinds, objects
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Object
from berth_apiserver.writes import builtin
from berth_apiserver.writes.step import CHANGED, DELETED, UNCHANGED, Decision, Step, View

# Longer than anyone means, and short enough that the deadline is a date that can be printed.
_MAX_GRACE_SECONDS = 2**31


def can_remove(obj: Object) -> bool:
    """Whether no agent and no finalizer has to be waited for."""
    held = obj.metadata.finalizers or (isinstance(obj, api.Namespace) and obj.spec.finalizers)
    return not held and not obj.metadata.deletion_grace_period_seconds


class Delete(Step):
    verbs = ("delete", "delete")

    def __init__(self, deletion: api.Deletion, catalog: Catalog | None = None) -> None:
        super().__init__((catalog or kinds).find(deletion.kind), deletion.namespace, deletion.name)
        self.deletion = deletion
        if (policy := deletion.propagation_policy) and policy not in finalizers.OF_POLICY:
            known = ", ".join(finalizers.OF_POLICY)
            raise Invalid.at("propagationPolicy", f'"{policy[:40]}" is not one of {known}')

    def decide(self, old: Object, view: View) -> Decision:
        uid = self.deletion.uid
        if view.is_retry and uid and (old is None or old.metadata.uid != uid):
            # A delete leaves no request mark to find, so a retry takes a missing object as success.
            gone = api.ObjectMeta(namespace=self.name[0], name=self.name[1], uid=uid)
            gone.resource_version = str(view.cache.version)
            return Decision(DELETED, self.kind.message(metadata=gone), writes=False)
        self.require(old, uid, str(self.deletion.version or ""))
        if builtin.includes(old):
            raise Forbidden(f"{self} is part of the cluster, and cannot be deleted")
        meta, grace = old.metadata, self._grace(old)
        has_new_policy = self._set_policy(meta)
        if not objects.is_deleting(old):
            if isinstance(old, api.CustomResourceDefinition) and finalizers.INSTANCES not in meta.finalizers:
                meta.finalizers.append(finalizers.INSTANCES)
            meta.deletion_timestamp.seconds = int(view.now) + grace
            meta.deletion_grace_period_seconds = grace
            if meta.generation:
                meta.generation += 1
        elif grace < meta.deletion_grace_period_seconds:
            meta.deletion_timestamp.seconds -= meta.deletion_grace_period_seconds - grace
            meta.deletion_grace_period_seconds = grace
        elif not has_new_policy:
            return Decision(UNCHANGED, old, writes=False)
        if isinstance(old, api.Namespace):
            old.status.phase = "Terminating"
        return Decision(DELETED if can_remove(old) else CHANGED, old)

    def _set_policy(self, meta: api.ObjectMeta) -> bool:
        """Record the propagation policy as a finalizer. Returns whether that changed anything."""
        # The collector could not take its finalizer off a kind that only Berth writes.
        if not self.deletion.propagation_policy or self.kind.read_only:
            return False
        wanted = finalizers.OF_POLICY[self.deletion.propagation_policy]
        if {name for name in meta.finalizers if name in finalizers.COLLECTORS} == {*wanted}:
            return False
        others = [name for name in meta.finalizers if name not in finalizers.COLLECTORS]
        meta.finalizers[:] = [*others, *wanted]
        return True

    def _grace(self, obj: Object) -> int:
        """Only a pod that may be running has anything to stop."""
        if not isinstance(obj, api.Pod) or not obj.spec.node_name or objects.is_finished(obj):
            return 0
        asked = self.deletion.HasField("grace_period_seconds")
        seconds = self.deletion.grace_period_seconds if asked else obj.spec.termination_grace_period_seconds
        if not (asked or seconds) and (owner := objects.controller_of(obj)) and owner.kind == "StatefulSet":
            # With 0 the pod would go at once, and its successor could start while it still runs.
            return 1
        return 1 if seconds < 0 else min(seconds, _MAX_GRACE_SECONDS)


class DeleteCollectionItem(Delete):
    """One of the objects of a collection that is being deleted."""

    verbs = ("deletecollection", "deletecollection")
