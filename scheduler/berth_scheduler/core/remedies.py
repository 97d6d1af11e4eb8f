"""Asks the post-filters what to do about a pod that fits nowhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from berth import api
from berth_scheduler.core.columns import Mask
from berth_scheduler.core.hooks import Remedy
from berth_scheduler.core.nodes import NodeTable
from berth_scheduler.core.placer import NO_ADVICE, Advice, Placer
from berth_scheduler.core.plans import Filtering, PluginError
from berth_scheduler.core.pods import PodInfo


@dataclass
class _Attempt:
    """See `hooks.Attempt`."""

    pod: PodInfo
    nodes: NodeTable
    _placer: Placer
    _uid: str
    _advice: Advice

    @property
    def filters(self) -> Sequence[Filtering]:
        return self._placer.plan(self.pod.shape).filters

    def evicting_may_help(self) -> Mask:
        return self._placer.diagnose(self.pod.shape, self._uid, self._advice)[1].copy()

    def objections(self, row: int) -> Sequence[str]:
        return [each.reason for each in self._placer.objections(self.pod.shape, self._uid, row)]


def find(placer: Placer, pod: PodInfo, advice: Advice = NO_ADVICE) -> Remedy:
    """The post-filters' answer, with all their remarks. Changes nothing. Raises PluginError."""
    attempt = _Attempt(pod, placer.nodes, placer, pod.pod.metadata.uid, advice)
    found, remarks = Remedy(), []
    for plugin in placer.profile.post_filters:
        try:
            remedy = _checked(plugin.remedy(attempt), placer.nodes)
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
