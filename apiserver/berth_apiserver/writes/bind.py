"""Bind: the one write that gives a pod its node."""

from berth import api
from berth.errors import Conflict, Forbidden, Invalid
from berth.machinery import encoded, objects
from berth.machinery.kinds import Object
from berth_apiserver import rules
from berth_apiserver.store import naming
from berth_apiserver.store.cache import POD, Entry
from berth_apiserver.writes import queues
from berth_apiserver.writes.step import CHANGED, UNCHANGED, Decision, Step, View


class Bind(Step):
    verbs, subresource = ("create", "create"), "binding"

    def __init__(self, binding: api.PodBinding, may_bind_queued: bool = True) -> None:
        super().__init__(POD, binding.namespace, binding.name)
        self.needs_synced_cache = self._refuses_queued = not may_bind_queued
        self._uid, self._node, self._version = binding.uid, binding.node, binding.version
        self._annotations = binding.annotations or None
        if not naming.is_valid(self._node):
            raise Invalid.at("node", f'"{self._node[:253]}" is not the name of a node')

    def decide_unparsed(self, stored: Entry, view: View) -> Decision | None:
        """Most binds are a scheduler's, of a pod that nothing has happened to yet."""
        if (
            stored.tag
            or self._annotations
            or self._refuses_queued
            or self._version not in (0, stored.version)
        ):
            return None
        if not (uid := encoded.uid_if_untouched(stored.data)) or self._uid not in ("", uid):
            return None
        binding = encoded.binding(self._node, int(view.now))
        return Decision(CHANGED, encoded.without_version(stored.data) + binding)

    def decide(self, old: Object, view: View) -> Decision:
        self.require(old, self._uid, str(self._version or ""))
        spec = old.spec
        if spec.node_name == self._node:
            return Decision(UNCHANGED, old, writes=False)
        if spec.node_name:
            raise Conflict(f'{self} is already assigned to the node "{spec.node_name}"')
        if objects.is_deleting(old):
            raise Conflict(f"{self} is being deleted")
        if spec.scheduling_gates:
            raise Conflict(f"{self} still has scheduling gates")
        if self._refuses_queued and queues.is_queued(old, view):
            raise Forbidden(
                f"{self} is in a queue, so only Berth's scheduler, which keeps its quota, may bind it"
            )
        if self._annotations:
            old.metadata.annotations.update(self._annotations)
            rules.check_metadata(old)
        spec.node_name, old.status.nominated_node_name = self._node, ""
        objects.set_condition(old, "PodScheduled", "True", view.now, reason="Scheduled")
        return Decision(CHANGED, old)
