"""What a plugin is. The built-in plugins use nothing but the names exported here."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from berth_scheduler.core.columns import Mask, Rows, Scores, Trait, clamp
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.pods import Shape

__all__ = [
    "ClusterEvent",
    "Filter",
    "Mask",
    "NodeTable",
    "Plugin",
    "Profile",
    "Reads",
    "Rows",
    "Scorer",
    "Scores",
    "Shape",
    "Trait",
    "Unplaceable",
    "clamp",
]

Need = TypeVar("Need", bound=Hashable)


class ClusterEvent(enum.Flag):
    """The changes after which a pod that fitted nowhere might fit."""

    NONE = 0
    NODE_ADDED = enum.auto()
    NODE_REMOVED = enum.auto()
    NODE_LABELS = enum.auto()
    # Its taints, or whether it is cordoned.
    NODE_TAINTS = enum.auto()
    NODE_ALLOCATABLE = enum.auto()
    NODE_RUNTIMES = enum.auto()
    # A pod began, or ceased, to hold room on a node. One whose labels or spec change does both.
    POD_ARRIVED = enum.auto()
    POD_LEFT = enum.auto()


class Reads(enum.Enum):
    """What a plugin's answer for one node depends on, and so how long that answer holds."""

    # That node's object alone.
    NODE = enum.auto()
    # That node's object and the pods on it.
    USAGE = enum.auto()
    # Anything in the table. The plugin is asked about all rows in every decision.
    CLUSTER = enum.auto()


class Unplaceable(Exception):
    """Raised by `prepare` when the pod can go nowhere, whatever the nodes. Its text is the reason."""


class Plugin(ABC, Generic[Need]):
    """Answers for many nodes in one call: index the table's columns with `rows`, and work elementwise.

    A plugin sees a pod only through the need that it prepared. So pods with equal needs can share
    answers, and it is asked again only about the rows where what it `reads` has changed.
    """

    name: str
    reads = Reads.CLUSTER

    @abstractmethod
    def prepare(self, pod: Shape) -> Need | None:
        """What this plugin must know of the pod, as a hashable value. None if it has nothing to say."""


class Filter(Plugin[Need]):
    """Rules nodes out."""

    # What could help a pod that this filter rejected. A new node always might.
    wakes_on = ~ClusterEvent.NONE

    @abstractmethod
    def filter(self, need: Need, nodes: NodeTable, rows: Rows) -> Mapping[str, Mask]:
        """For each reason, which of the rows it rules out."""


class Scorer(Plugin[Need]):
    """Ranks nodes."""

    @abstractmethod
    def score(self, need: Need, nodes: NodeTable, rows: Rows) -> Scores:
        """A whole number from 0 to 100 for each of the rows. Higher is better."""


@dataclass(frozen=True)
class Profile:
    """The plugins that place the pods of one `schedulerName`."""

    scheduler_name: str
    # A node is reported under the first of these that rules it out.
    filters: Sequence[Filter[Any]]
    weights: Mapping[Scorer[Any], int]
