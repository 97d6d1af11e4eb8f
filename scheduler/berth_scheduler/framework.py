"""The plugin API. It is public, and the built-in plugins use nothing else of the scheduler."""

from berth_scheduler.core.columns import ALL, ChangeLog, Clock, Column, Mask, Rows, Scores, Trait, clamp
from berth_scheduler.core.functions import NodeView, node_filter, node_score, queue_order
from berth_scheduler.core.hooks import (
    Attempt,
    Bind,
    Permit,
    PostBind,
    PostFilter,
    PreBind,
    PreEnqueue,
    QueueSort,
    Remedy,
    Reserve,
    Wait,
)
from berth_scheduler.core.nodes import Index, NodeInfo, NodeTable
from berth_scheduler.core.plugin import (
    ClusterEvent,
    Filter,
    Plugin,
    Reads,
    RelativeScorer,
    Scorer,
    Unplaceable,
)
from berth_scheduler.core.pods import PodInfo, Shape

__all__ = [
    "ALL",
    "Attempt",
    "Bind",
    "ChangeLog",
    "Clock",
    "ClusterEvent",
    "Column",
    "Filter",
    "Index",
    "Mask",
    "NodeInfo",
    "NodeTable",
    "NodeView",
    "Permit",
    "Plugin",
    "PodInfo",
    "PostBind",
    "PostFilter",
    "PreBind",
    "PreEnqueue",
    "QueueSort",
    "Reads",
    "RelativeScorer",
    "Remedy",
    "Reserve",
    "Rows",
    "Scorer",
    "Scores",
    "Shape",
    "Trait",
    "Unplaceable",
    "Wait",
    "clamp",
    "node_filter",
    "node_score",
    "queue_order",
]
