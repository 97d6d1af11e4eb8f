"""What the panel shows of one node, one pod, or the scheduler's answer about a pod. No I/O."""

from __future__ import annotations

import heapq
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from berth import api
from berth.columns.pod import is_simulated, summarize
from berth.conventions import placement
from berth.errors import NotFound
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.machinery.objects import LAST_APPLIED
from berth_cli.dashboard.cache import ClusterCache, state_of
from berth_cli.dashboard.failing import failing
from berth_cli.dashboard.pending import reason_of
from berth_cli.output import why_text

if TYPE_CHECKING:
    from berth_scheduler.core.why import Answer

_MOST_PODS = 250
_MOST_PAIRS = 50
_LONGEST_VALUE = 500


def node(cache: ClusterCache, name: str) -> dict[str, Any]:
    if (found := cache.nodes.get(name)) is None:
        raise NotFound(f"there is no node {name}")
    load = cache.load(name)
    requested = {**load.requested, "pods": len(load.pods)}
    offered = {"cpu": 0, "memory": 0} | dict(sorted(placement.amounts(found.status.allocatable).items()))
    return {
        "state": state_of(found),
        "resources": [
            (resource, requested.get(resource, 0), allocatable)
            for resource, allocatable in offered.items()
            if allocatable
        ],
        "taints": [
            f"{each.key}{each.value and '=' + each.value}:{each.effect}" for each in found.spec.taints
        ],
        "podCount": len(load.pods),
        "pods": [
            {"key": key, "status": _status(cache.pods[key]), "requests": {"cpu": cpu, "memory": memory}}
            for key, (cpu, memory) in heapq.nsmallest(_MOST_PODS, load.pods.items())
        ],
        **_common(found),
    }


def pod(cache: ClusterCache, key: str) -> dict[str, Any]:
    if (found := cache.pods.get(key)) is None:
        raise NotFound(f"there is no pod {key}")
    owner, requests = objects.controller_of(found), placement.requests(found.spec)
    return {
        "node": found.spec.node_name,
        "owner": owner and _cut(f"{owner.kind}/{owner.name}"),
        "simulated": is_simulated(found),
        # The page asks the scheduler again when this changes.
        "standing": [
            found.metadata.uid,
            objects.is_finished(found),
            found.spec.node_name or reason_of(found),
        ],
        "status": _status(found),
        "problem": (diagnosis := failing(found)) and diagnosis.detail,
        # The shortest names, so that CPU and memory are among them.
        "requests": {name: requests[name] for name in heapq.nsmallest(_MOST_PAIRS, requests, key=len)},
        "requestCount": len(requests),
        **_common(found),
    }


def explanation(answer: Answer) -> dict[str, Any]:
    """What `berth why` prints, in parts."""
    scores_title, best = why_text.best(answer)
    obstacles_title, obstacles, rarer = why_text.obstacles(answer)
    return {
        "headline": why_text.headline(answer),
        "state": answer["state"],
        "selected": answer["selected"],
        "gang": answer["gang"],
        "notes": why_text.notes(answer),
        "ownNode": [*why_text.own_node(answer)],
        "scoresTitle": scores_title,
        "best": [{"name": each["name"], "total": each["total"], "scores": each["scores"]} for each in best],
        "nodeCount": answer["nodeCount"],
        "obstaclesTitle": obstacles_title,
        "obstacles": [each._asdict() for each in obstacles],
        "rarer": rarer,
        "preemption": why_text.preemption(answer),
        "suggestions": [*why_text.suggestions(answer)],
    }


def _status(found: api.Pod) -> str:
    return _cut(summarize(found).status)


def _common(obj: Object) -> dict[str, Any]:
    meta = obj.metadata
    return {
        "created": meta.creation_timestamp.seconds,
        "conditions": [
            (_cut(each.type), _cut(each.status), _cut(each.message or each.reason))
            for each in obj.status.conditions[:_MOST_PAIRS]
        ],
        "conditionCount": len(obj.status.conditions),
        "labels": _pairs(meta.labels),
        # That annotation repeats the whole manifest, with the values of environment variables.
        "annotations": _pairs({key: value for key, value in meta.annotations.items() if key != LAST_APPLIED}),
    }


def _pairs(mapping: Mapping[str, str]) -> dict[str, Any]:
    return {
        "count": len(mapping),
        "pairs": [(key, _cut(mapping[key])) for key in sorted(mapping)[:_MOST_PAIRS]],
    }


def _cut(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}…"
