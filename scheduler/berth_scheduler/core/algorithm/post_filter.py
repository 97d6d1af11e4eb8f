"""Asks the post-filters what to do about a pod that fits nowhere."""

from collections.abc import Sequence
from dataclasses import dataclass

from berth import api
from berth_scheduler.core.algorithm.plans import Filtering
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework
from berth_scheduler.framework import Mask, NodeTable, PodInfo, Remedy, Shape
from berth_scheduler.framework.hooks import NeedsOnlyPostFilter
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import Steps
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.preemption import DefaultPreemption


@dataclass
class _Attempt:
    """See `hooks.Attempt`, and `QueuedAttempt` among the plugins of queues."""

    pod: PodInfo
    nodes: NodeTable
    rest_of_gang: Sequence[Shape] | None
    _framework: Framework
    _uid: str
    _external: ExtenderResult

    @property
    def filters(self) -> Sequence[Filtering]:
        return self._framework.plan(self.pod.shape).filters

    def evicting_may_help(self) -> Mask:
        return self._framework.diagnose(self.pod.shape, self._uid, self._external)[1].copy()

    def objections(self, row: int) -> Sequence[str]:
        return [each.reason for each in self._framework.run_filters(self.pod.shape, self._uid, row)]

    @property
    def preempts_by_priority(self) -> bool:
        return any(isinstance(each, DefaultPreemption) for each in self._framework.profile.post_filters)

    def possible(self, more: Sequence[Filtering]) -> Mask:
        return self._framework.diagnose(self.pod.shape, self._uid, self._with(more))[1]

    def best_row(self, more: Sequence[Filtering]) -> int | None:
        choice = self._framework.choose(self.pod.shape, self._uid, self._with(more))
        return self.nodes.row_of(choice) if isinstance(choice, str) else None

    def fits(self, row: int, more: Sequence[Filtering] = ()) -> bool:
        return self._framework.fits(self.pod.shape, self._uid, row, self._with(more))

    def _with(self, more: Sequence[Filtering]) -> ExtenderResult:
        return self._external._replace(filters=[*more, *self._external.filters])


def applies(framework: Framework, pod: Shape) -> bool:
    """Whether there is any post-filter to ask."""
    return bool(framework.profile.post_filters) or queues.is_governed(pod, framework.nodes)


def search(
    framework: Framework,
    pod: PodInfo,
    external: ExtenderResult = NO_EXTENDERS,
    rest: Sequence[Shape] | None = None,
) -> Steps[Remedy]:
    """The post-filters' answer, with all their remarks. Changes nothing. Raises PluginError.

    In a gang's trial, `rest` are the pods that the gang lacks besides this one.
    """
    attempt = _Attempt(pod, framework.nodes, rest, framework, pod.pod.metadata.uid, external)
    found, remarks, plugins = Remedy(), [], framework.profile.post_filters
    if queues.is_governed(pod.shape, framework.nodes):
        # Priority alone would get round the queues' policies.
        plugins = [queues.PREEMPTION, *(each for each in plugins if not isinstance(each, DefaultPreemption))]
    for plugin in plugins:
        try:
            remedy = (
                (yield from plugin.search(attempt))
                if isinstance(plugin, NeedsOnlyPostFilter)
                else plugin.remedy(attempt)
            )
            remedy = _checked(remedy, framework.nodes)
            remarks.append(remedy.remark)
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(plugin, error) from error
        if remedy.node is not None:
            found = remedy
        if remedy.node:
            break
    return found._replace(remark=" ".join(filter(None, remarks)))


def _checked(remedy: object, nodes: NodeTable) -> Remedy:
    if not isinstance(remedy, Remedy) or not isinstance(remedy.remark, str):
        raise TypeError(f"it returned {remedy!r:.100}, not a Remedy with text for a remark")
    if remedy.node not in (None, "") and nodes.row_of(remedy.node or "") is None:
        raise ValueError(f"it nominated {remedy.node!r:.100}, which is not a node")
    victims = [*remedy.victims]
    if not all(isinstance(victim, api.Pod) for victim in victims):
        raise TypeError("its victims are not all of the type api.Pod")
    return remedy._replace(victims=victims)
