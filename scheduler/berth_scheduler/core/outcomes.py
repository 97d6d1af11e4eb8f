"""What a host tells the core about its actions. A bind that succeeds needs none: the watch shows it."""

from typing import NamedTuple

from berth_scheduler.core.actions import AskExtenders, Evict, Report
from berth_scheduler.core.algorithm.runtime import ExtenderResult


class BindRefused(NamedTuple):
    """The bind has certainly failed. The pod is tried again, unless it shows as bound or gone."""

    uid: str
    why: str


class BindUnconfirmed(NamedTuple):
    """The bind may still commit. The pod keeps its room, and its status says why it waits."""

    uid: str
    why: str


class VolumesBound(NamedTuple):
    uid: str


class ReportLost(NamedTuple):
    """This pod's status update may not have been stored."""

    uid: str


class RecordLost(NamedTuple):
    """This namespace's UsageRecord may not have been stored."""

    namespace: str


class PreemptionFailed(NamedTuple):
    """A status update or an eviction for this pod was refused. If it was preempting, it starts over."""

    uid: str
    why: str


class ExtendersAnswered(NamedTuple):
    request: AskExtenders
    answer: ExtenderResult | Exception


class Done(NamedTuple):
    """The host is ready for the next action of this kind."""

    action: Report | Evict


class MonitorUpdated(NamedTuple):
    """A monitor plugin has new findings, which may open a node to a pod that a filter rejected."""


class OtherKindsChanged(NamedTuple):
    """What the host knows of kinds that Berth cannot model has changed."""


Outcome = (
    BindRefused
    | BindUnconfirmed
    | VolumesBound
    | ReportLost
    | RecordLost
    | PreemptionFailed
    | ExtendersAnswered
    | Done
    | MonitorUpdated
    | OtherKindsChanged
)
