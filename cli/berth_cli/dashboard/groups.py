"""Pending or failing pods, grouped by reason. No I/O."""

import heapq
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from berth import api

_MOST_GROUPS = 8
_EXAMPLES = 3
_MOST_LISTED = 200


class Diagnosis(NamedTuple):
    reason: str
    # Specific to this pod, and not used for grouping.
    detail: str = ""


class PodsByReason:
    def __init__(self, diagnose: Callable[[api.Pod], Diagnosis | None]) -> None:
        self._diagnose = diagnose
        self._reasons: dict[str, str] = {}
        # For each reason its pods, with when they were made and their details.
        self._groups: dict[str, dict[str, tuple[int, str]]] = {}

    def set(self, key: str, pod: api.Pod | None) -> None:
        reason = ""
        if pod is not None and (diagnosis := self._diagnose(pod)):
            reason, created = diagnosis.reason, pod.metadata.creation_timestamp.seconds
            self._groups.setdefault(reason, {})[key] = created, diagnosis.detail
        if (old := self._reasons.pop(key, reason)) != reason:
            del self._groups[old][key]
            if not self._groups[old]:
                del self._groups[old]
        if reason:
            self._reasons[key] = reason

    def group(self, reason: str, most: int = _MOST_LISTED) -> dict[str, Any]:
        pods = self._groups.get(reason, {})
        listed = [(key, *facts) for key, facts in itertools.islice(pods.items(), most)]
        return {"reason": reason, "count": len(pods), "pods": listed}

    def summary(self) -> dict[str, Any]:
        largest = heapq.nsmallest(_MOST_GROUPS, self._groups, key=lambda r: (-len(self._groups[r]), r))
        return {
            "count": len(self._reasons),
            "reasons": len(self._groups),
            "groups": [self.group(reason, _EXAMPLES) for reason in largest],
        }
