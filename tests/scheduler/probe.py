"""Put questions to one plugin, and check on the way that it answers alike for any form of `rows`."""

import numpy as np

from berth_scheduler.framework import ALL, Reads, Unplaceable
from berth_scheduler.framework.pods import Shapes
from tests.scheduler.builders import framework_of, profile_of, scheduler_of


def table_of(*existing):
    return scheduler_of(*existing).cache.nodes


def for_all_rows(ask, nodes, arrays=True):
    """What `ask(ALL)` gives, which each lone row and an array of rows must agree with."""
    rows = nodes.by_name()
    lone = [ask(row) for row in rows.tolist()]
    whole = ask(ALL)
    assert whole.shape == nodes.present.shape
    assert whole[rows].tolist() == lone
    if arrays:
        assert ask(rows[::-1]).tolist() == lone[::-1]
    return whole


def objections(plugin, pod, nodes):
    """The particulars of each reason of each node that is ruled out; or the text that refuses the pod."""
    try:
        need = plugin.prepare(Shapes().of(pod), nodes)
    except Unplaceable as refusal:
        return str(refusal)
    found = {}
    for reason in () if need is None else plugin.filter(need, nodes, ALL):
        mask = for_all_rows(
            lambda rows, reason=reason: plugin.filter(need, nodes, rows)[reason],
            nodes,
            arrays=plugin.reads is not Reads.CLUSTER,
        )
        for row in np.flatnonzero(mask & nodes.present).tolist():
            found.setdefault(nodes.infos[row].name, {})[reason] = plugin.particulars(need, reason, nodes, row)
    return found


def passing(plugin, pod, nodes):
    """The names of the nodes that the filter lets through, joined by spaces."""
    out = objections(plugin, pod, nodes)
    assert isinstance(out, dict), out
    return " ".join(name for row in nodes.by_name() if (name := nodes.infos[row].name) not in out)


def potential(plugin, pod, reason, nodes):
    """The names of the nodes where evicting might cure the reason, joined by spaces."""
    need = plugin.prepare(Shapes().of(pod), nodes)
    mask = nodes.present & plugin.evicting_may_help(need, reason, nodes, ALL)
    return " ".join(nodes.infos[row].name for row in nodes.by_name() if mask[row])


def scores(plugin, pod, *existing):
    """Each node's normalized score, in order of name; None if the scorer has nothing to say."""
    framework = framework_of(scheduler_of(*existing, profile=profile_of(weights={plugin: 1})))
    shape, nodes = Shapes().of(pod), framework.nodes
    if (need := plugin.prepare(shape, nodes)) is None:
        return None
    for_all_rows(lambda rows: plugin.score(need, nodes, rows), nodes)
    rows = nodes.by_name()
    return framework.scores(shape, np.sort(rows), rows)[plugin.name].tolist()
