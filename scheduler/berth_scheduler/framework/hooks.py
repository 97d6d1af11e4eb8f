"""The extension points that deal with one pod: before, between and after filter and score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from berth import api
from berth_scheduler.framework.columns import Mask
from berth_scheduler.framework.nodes import NodeTable
from berth_scheduler.framework.plugin import Filter, Plugin
from berth_scheduler.framework.pods import PodInfo, Shape
from berth_scheduler.framework.steps import Steps, finish

if TYPE_CHECKING:
    from berth import AsyncClient


class PreEnqueue(Plugin, ABC):
    @abstractmethod
    def hold(self, pod: api.Pod) -> str | None:
        """A reason to keep the pod out of the queue, or None. Asked again whenever the pod changes."""


class QueueSort(Plugin, ABC):
    @abstractmethod
    def rank(self, pod: api.Pod) -> tuple[float, ...]:
        """Lowest goes first, and among equals the oldest."""


class Grouping(Plugin, ABC):
    """Makes gangs: a namespace's pods with one value of `label` get nodes together or not at all."""

    label: str

    def gang_name(self, labels: Mapping[str, str], annotations: Mapping[str, str], spec: api.PodSpec) -> str:
        """Which gang a pod with these is in, or "" for none. It must change nothing, and never raise."""
        return labels.get(self.label, "")

    @abstractmethod
    def minimum(self, name: str, namespace: str, nodes: NodeTable) -> int:
        """How many of the gang's pods must get a node if any does. Raise Unplaceable to have them wait."""


class Attempt(Protocol):
    """A pod that has just fitted nowhere."""

    @property
    def pod(self) -> PodInfo: ...

    @property
    def nodes(self) -> NodeTable: ...

    @property
    def filters(self) -> Sequence[tuple[Filter[Any], Hashable]]:
        """The filters with something to say about this pod, in order, each with its need."""

    def evicting_may_help(self) -> Mask:
        """The rows that were ruled out only for reasons that removing their pods might cure."""

    def objections(self, row: int) -> Sequence[str]:
        """Why the pod doesn't fit this row now, if it doesn't. Ask it inside `nodes.trial`."""


class Remedy(NamedTuple):
    """What a post-filter makes of a failed attempt."""

    # The node to nominate the pod to, where its room is then held. "" drops a nomination, None keeps it.
    node: str | None = None
    # Pods to delete, once the nomination is stored.
    victims: Sequence[api.Pod] = ()
    # Added to the pod's message.
    remark: str = ""


class PostFilter(Plugin, ABC):
    @abstractmethod
    def remedy(self, attempt: Attempt) -> Remedy:
        """Leave the table as it was found. The first post-filter that names a node is the last asked."""


class NeedsOnlyPostFilter(PostFilter):
    """A built-in post-filter that reads only a pod's needs, priority, preemptionPolicy and nomination."""

    @abstractmethod
    def search(self, attempt: Attempt) -> Steps[Remedy]:
        """`remedy`, in steps. The node and the victims hold as of the last step."""

    def remedy(self, attempt: Attempt) -> Remedy:
        return finish(self.search(attempt))


class Annotate(Plugin, ABC):
    @abstractmethod
    def annotations(self, pod: Shape, node: str, nodes: NodeTable) -> Mapping[str, str]:
        """Asked once the node is chosen. The pod holds its room with these, and its bind stores them."""


class Reserve(Plugin, ABC):
    """Tracks state of its own. That is lost with the process, so rebuild it from stored objects too."""

    def concerns(self, pod: Shape) -> bool:
        """False spares this pod the call to `reserve`, and the copy that is made for it."""
        return True

    @abstractmethod
    def reserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> str | None:
        """Called once the pod holds its room. Return a reason to refuse."""

    @abstractmethod
    def unreserve(self, pod: api.Pod, node: str, nodes: NodeTable) -> None:
        """Called if the pod is not bound after all, even if `reserve` refused or was never reached."""


class Wait(NamedTuple):
    """Keep the room, but don't bind yet. Past `seconds` from the first asking, the attempt fails."""

    seconds: float


class Permit(Plugin, ABC):
    @abstractmethod
    def permit(self, pod: api.Pod, node: str, nodes: NodeTable) -> str | Wait | None:
        """None to bind, a reason to refuse, or Wait to be asked again whenever the table changes."""


class Binding(Plugin):
    """A hook that runs in the background and may do I/O. Put the fence on every write to the cluster."""

    # A call that takes longer is cancelled, and counts as having raised TimeoutError.
    timeout_seconds: float = 30

    def wants(self, pod: api.Pod) -> bool:
        return True


class PreBind(Binding, ABC):
    @abstractmethod
    async def pre_bind(self, pod: api.Pod, node: str, client: AsyncClient, fence: api.Fence) -> None:
        """Raise to fail the attempt."""


class Bind(Binding, ABC):
    @abstractmethod
    async def bind(self, pod: api.Pod, node: str, client: AsyncClient, fence: api.Fence) -> bool:
        """True if it has bound the pod; False to leave it to the next, and in the end to the batch."""


class PostBind(Binding, ABC):
    @abstractmethod
    async def post_bind(self, pod: api.Pod, node: str, client: AsyncClient, fence: api.Fence) -> None:
        """Told of a bind that succeeded."""


class Monitor(Plugin, ABC):
    """Gathers data that is not in objects. It runs on every replica, once some pod names the profile."""

    period_seconds: float = 10

    @abstractmethod
    async def look(self, nodes: NodeTable, client: AsyncClient, now: float) -> None:
        """Keep the findings in an `Index`. The table may change at each `await`. `now` is `time.time()`."""
