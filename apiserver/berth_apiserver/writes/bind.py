"""Bind: the one write that gives a pod its node."""

from berth import api
from berth.errors import Conflict, Invalid
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_apiserver import rules
from berth_apiserver.store import naming
from berth_apiserver.store.cache import POD
from berth_apiserver.writes.step import CHANGED, UNCHANGED, Decision, Step, View


class Bind(Step):
    verbs, subresource = ("create", "create"), "binding"

    def __init__(self, binding: api.PodBinding) -> None:
        super().__init__(POD, binding.namespace, binding.name)
        self._uid, self._node, self._version = binding.uid, binding.node, binding.version
        self._annotations = binding.annotations or None
        if not naming.is_valid(self._node):
            raise Invalid.at("node", f'"{self._node[:253]}" is not the name of a node')

    def decide(self, old: Object, view: View) -> Decision:
        # Protobuf makes a part's wrapper anew at each use, unless something holds on to it.
        _held = old and (old.metadata, old.status)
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
        if self._annotations:
            old.metadata.annotations.update(self._annotations)
            rules.check_metadata(old)
        spec.node_name = self._node
        old.status.nominated_node_name = ""
        objects.set_condition(old, "PodScheduled", "True", view.now, reason="Scheduled")
        return Decision(CHANGED, old)
