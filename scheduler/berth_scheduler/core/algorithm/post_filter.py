"""Asks the post-filters what to do about a pod that fits nowhere."""

from collections.abc import Sequence
from dataclasses import dataclass

from berth import api
from berth_scheduler.core.algorithm.plans import Filtering
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS, ExtenderResult, Framework
from berth_scheduler.framework import Mask, NodeTable, PodInfo, Remedy
from berth_scheduler.framework.hooks import NeedsOnlyPostFilter
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import Steps


@dataclass
class _Attempt:
    """See `hooks.Attempt`."""

    pod: PodInfo
    nodes: NodeTable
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


def search(framework: Framework, pod: PodInfo, external: ExtenderResult = NO_EXTENDERS) -> Steps[Remedy]:
    """The post-filters' answer, with all their remarks. Changes nothing. Raises PluginError."""
    attempt = _Attempt(pod, framework.nodes, framework, pod.pod.metadata.uid, external)
    found, remarks = Remedy(), []
    for plugin in framework.profile.post_filters:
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
