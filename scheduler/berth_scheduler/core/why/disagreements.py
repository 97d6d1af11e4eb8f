"""Compares another scheduler's decision with the one that a profile would make."""

import math

from berth import api
from berth_scheduler.core.algorithm.runtime import NO_EXTENDERS
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.why.question import Question
from berth_scheduler.core.why.verdicts import evaluate
from berth_scheduler.framework.plugin import PluginError
from berth_scheduler.framework.steps import finish


def disagreement(scheduler: SchedulingCycle, pod: api.Pod, node: str, profile: str) -> str | None:
    """None if the node is among the best, or if neither finds one. Ask before the cache has the bind."""
    framework, nodes, info = scheduler.frameworks[profile], scheduler.cache.nodes, scheduler.shapes.info(pod)
    try:
        if reason := framework.plan(info.shape).unsupported:
            return reason if node else None
        totals = framework.totals(info.shape, pod.metadata.uid)
        top = totals.max(initial=-math.inf)
        best = nodes.infos[int(totals.argmax())].node.metadata.name if top > -math.inf else ""
        if not node:
            return f"Berth would choose {best}" if best else None
        if (row := nodes.row_of(node)) is None:
            return "Berth has not seen that node"
        if totals[row] > -math.inf:
            lead = top - totals[row]
            return f"Berth would choose {best}, which scores {lead:g} more" if lead else None
        verdicts = finish(finish(evaluate(Question(framework, info, NO_EXTENDERS, ""))).verdicts())
    except PluginError as error:
        return str(error)
    reasons = ", ".join(reason for each in verdicts if each["name"] == node for reason in each["reasons"])
    return f"Berth rules that node out ({reasons}), and would choose {best or 'none'}"
