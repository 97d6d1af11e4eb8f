"""What one drill found."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from berth_deploy.drills.history import Violation

# One fault can violate an invariant for thousands of pods.
_MOST_VIOLATIONS = 20


@dataclass
class Round:
    """One fault and its healing. Times are in seconds."""

    # From the fault to the first bind that shows scheduling going on; where there is none, the longest gap.
    pause: float | None = None
    # From the fault to the first write of the next leader, if one was deposed.
    takeover: float | None = None
    # The longest time without a bind, from the fault until all was healed.
    longest_gap: float | None = None


@dataclass
class Report:
    name: str
    # Called with each entry of the timeline as it is added.
    on_note: Callable[[float, str], None]
    began: float = field(default_factory=time.monotonic)
    timeline: list[tuple[float, str]] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=dict)
    # Where the processes' logs were kept, after a failure.
    logs: str | None = None

    def note(self, text: str) -> None:
        self.timeline.append((time.monotonic() - self.began, text))
        self.on_note(*self.timeline[-1])

    def document(self) -> dict[str, Any]:
        """As `berth drill -o json` prints it."""
        pauses = [each.pause for each in self.rounds if each.pause is not None]
        return {
            "name": self.name,
            "passed": not self.violations,
            "medianPauseSeconds": _rounded(statistics.median(pauses) if pauses else None),
            "rounds": [
                {
                    "pauseSeconds": _rounded(each.pause),
                    "takeoverSeconds": _rounded(each.takeover),
                    "longestGapSeconds": _rounded(each.longest_gap),
                }
                for each in self.rounds
            ],
            "violations": [each._asdict() for each in self.violations[:_MOST_VIOLATIONS]],
            "checked": self.checked,
            "timeline": [{"atSeconds": _rounded(at), "text": text} for at, text in self.timeline],
            "logs": self.logs,
        }


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)
