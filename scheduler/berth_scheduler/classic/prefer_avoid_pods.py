"""Shun the nodes that ask, in an annotation, not to be given the pods of some controller."""

import json

from berth import api
from berth_scheduler.framework import NodeTable, Reads, Rows, Scorer, Scores, Shape

_ANNOTATION = "scheduler.alpha.kubernetes.io/preferAvoidPods"
_AVOIDABLE = ("ReplicaSet", "ReplicationController")
# A kind and a UID, or nothing for a pod that can't be avoided.
Controller = tuple[str, ...]


def _avoided(node: api.Node) -> frozenset[Controller]:
    if _ANNOTATION not in node.metadata.annotations:
        return frozenset()
    try:
        entries = json.loads(node.metadata.annotations[_ANNOTATION])["preferAvoidPods"]
        controllers = [entry["podSignature"]["podController"] for entry in entries]
        return frozenset((each["kind"], each["uid"]) for each in controllers)
    except (ValueError, KeyError, TypeError, RecursionError):
        # One node's bad annotation must not stop every pod.
        return frozenset()


class PreferAvoidPods(Scorer[Controller]):
    name = "NodePreferAvoidPodsPriority"
    reads = Reads.NODE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Controller:
        owner = pod.controller
        return (owner.kind, owner.uid) if owner and owner.kind in _AVOIDABLE else ()

    def score(self, need: Controller, nodes: NodeTable, rows: Rows) -> Scores:
        return 10.0 * nodes.trait(_avoided).where(lambda avoided: need not in avoided, rows)
