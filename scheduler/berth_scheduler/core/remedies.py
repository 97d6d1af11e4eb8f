"""Asks the post-filters what to do about a pod that fits nowhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from berth_scheduler.core.columns import ALL, Mask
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
        if self._placer.plan(self.pod.shape).refusal:
            return np.zeros_like(self.nodes.present)
        hopeful = self.nodes.present.copy()
        for plugin, need, reason, rows in self._placer.rejections(self.pod.shape, self._uid, self._advice):
            hopeful &= ~rows | plugin.evicting_may_help(need, reason, self.nodes, ALL)
        return hopeful

    def objections(self, row: int) -> Sequence[str]:
        return [each.reason for each in self._placer.objections(self.pod.shape, self._uid, row)]


def find(placer: Placer, pod: PodInfo, advice: Advice = NO_ADVICE) -> Remedy:
    """The post-filters' answer, with all their remarks. Changes nothing. Raises PluginError."""
    attempt = _Attempt(pod, placer.nodes, placer, pod.pod.metadata.uid, advice)
    found, remarks = Remedy(), []
    for plugin in placer.profile.post_filters:
        try:
            remedy = plugin.remedy(attempt)
            remarks.append(remedy.remark)
        except PluginError:
            raise
        except Exception as error:
            raise PluginError(plugin, error) from error
        if remedy.node is not None:
            found = remedy
        if remedy.node:
            break
    return found._replace(remark=" ".join(filter(None, remarks)))
