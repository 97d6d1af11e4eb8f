"""The extension points that choose among nodes: filter and score."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

import numpy as np

from berth_scheduler.framework.columns import Mask, Rows, Scores
from berth_scheduler.framework.nodes import NodeTable
from berth_scheduler.framework.pods import Shape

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
    # Any change to a node, such as to its conditions or annotations, as well as those above.
    NODE_CHANGED = enum.auto()
    # A pod began, or ceased, to hold room on a node. One whose shape changes does both.
    POD_ARRIVED = enum.auto()
    POD_LEFT = enum.auto()
    # A PersistentVolume, a claim, a StorageClass or a CSINode.
    STORAGE = enum.auto()
    # A Namespace, a PodGroup, a queue, or the selector of a Service, a ReplicaSet or a StatefulSet.
    GROUPS = enum.auto()


class Reads(enum.IntEnum):
    """What a plugin's answer for one node depends on, besides the need, and so how long it holds."""

    # That node's object alone.
    NODE = enum.auto()
    # That node's object and the pods on it.
    USAGE = enum.auto()
    # Anything in the table, its `objects` included. The plugin is asked afresh in every decision.
    CLUSTER = enum.auto()


class Unplaceable(Exception):
    """Raised by a filter's `prepare` when the pod can go nowhere. Its text is the reason."""


class Plugin:
    """A part that acts at one extension point. Parts that share a name are configured together."""

    name: str


class PluginError(Exception):
    """A plugin raised. The cause is what it raised."""

    def __init__(self, plugin: Plugin, error: BaseException) -> None:
        super().__init__(f"plugin {plugin.name} failed: {type(error).__name__}: {error}")


class Placing(Plugin, ABC, Generic[Need]):
    """Answers for many nodes in one call: index the table's columns with `rows`, and work elementwise.

    It sees a pod only through the need that it prepared. So pods with equal needs can share answers,
    and it is asked again only about the rows where what it `reads` has changed.
    """

    reads = Reads.CLUSTER
    # Set it to False if the need doesn't depend on the containers' resources: all sizes then share it.
    sees_requests = True

    @abstractmethod
    def prepare(self, pod: Shape, nodes: NodeTable) -> Need | None:
        """What this plugin must know of the pod, as a hashable value; None if it has nothing to say.

        This is pre-filter and pre-score. The need is kept until something that it was made from changes:
        reading `nodes.objects` says so by itself, and for anything else call `nodes.depend_on`.
        """


class Filter(Placing[Need]):
    """Rules nodes out."""

    # What could help a pod that this filter rejected. A new node always might.
    wakes_on = ~ClusterEvent.NONE

    @abstractmethod
    def filter(self, need: Need, nodes: NodeTable, rows: Rows) -> Mapping[str, Mask]:
        """For each reason, which of the rows it rules out."""

    def evicting_may_help(self, need: Need, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        """Where removing a node's own pods might cure the reason. One bool may stand for all rows."""
        return ClusterEvent.POD_LEFT in self.wakes_on

    def particulars(self, need: Need, reason: str, nodes: NodeTable, row: int) -> str:
        """For `berth why`: which taint, which pod, how much is short. Nodes are grouped by this text."""
        return ""


class ResourceFilter(Filter[Need]):
    """For built-in plugins: a filter that can say how much room a pod takes."""

    @abstractmethod
    def least_free(self, need: Need) -> Mapping[str, int]:
        """Amounts of resources that a node can't pass without having free."""


class Scorer(Placing[Need]):
    """Ranks nodes. One that reads CLUSTER is given just the rows where the pod fits, as an array."""

    @abstractmethod
    def score(self, need: Need, nodes: NodeTable, rows: Rows) -> Scores:
        """A whole number from 0 to 100 for each of the rows. Higher is better."""


class RelativeScorer(Scorer[Need]):
    """A scorer whose `score` is raw, on any scale, and means something only beside the other nodes'."""

    def normalize(self, need: Need, raw: Scores) -> Scores:
        """Whole numbers from 0 to 100, for the raw scores of all nodes where the pod fits.

        Equal raw scores must stay equal. By default the highest becomes 100, and 0 stays 0.
        """
        top = raw.max()
        return np.floor(raw * 100 / top) if top > 0 else np.zeros(len(raw))
