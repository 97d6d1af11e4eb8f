"""Describes ClusterQueues, LocalQueues and Cohorts."""

from collections.abc import Iterable, Iterator

from berth import api
from berth.machinery import selectors
from berth_cli.output.descriptions import common
from berth_cli.output.descriptions.layout import Section, grid

_QUOTA = ("Flavor", "Resource", "Nominal", "Borrowing Limit", "Lending Limit")


def cluster_queue(queue: api.ClusterQueue) -> Section:
    spec, preemption = queue.spec, queue.spec.preemption
    used = {
        (flavor.name, each.name): (each.total.string, each.borrowed.string)
        for flavor in queue.status.flavors_usage
        for each in flavor.resources
    }
    rows = [(*row, *used.get((row[0], row[1]), ("0", "0"))) for row in _quotas(spec.resource_groups)]
    picked = selectors.show(selectors.from_message(spec.namespace_selector)) or "<all>"
    borrowing = preemption.borrow_within_cohort
    most = f", up to {borrowing.max_priority_threshold}" * borrowing.HasField("max_priority_threshold")
    return {
        "Cohort": spec.cohort_name,
        "Namespaces": picked if spec.HasField("namespace_selector") else "",
        "Strategy": spec.queueing_strategy,
        "Weight": spec.fair_sharing.weight.string or "1",
        "When Can Borrow": spec.flavor_fungibility.when_can_borrow,
        "Preemption": {
            "Within ClusterQueue": preemption.within_cluster_queue,
            "Reclaim Within Cohort": preemption.reclaim_within_cohort,
            "Borrow Within Cohort": borrowing.policy + most,
        },
        "Quota": grid((*_QUOTA, "Used", "Borrowed"), rows),
        **_state(queue),
    }


def local_queue(queue: api.LocalQueue) -> Section:
    rows = [
        (flavor.name, each.name, each.total.string)
        for flavor in queue.status.flavors_usage
        for each in flavor.resources
    ]
    usage = grid(("Flavor", "Resource", "Used"), rows)
    return {"ClusterQueue": queue.spec.cluster_queue, "Usage": usage, **_state(queue)}


def cohort(obj: api.Cohort) -> Section:
    return {
        "Parent": obj.spec.parent_name,
        "Weight": obj.spec.fair_sharing.weight.string or "1",
        "Quota": grid(_QUOTA, [*_quotas(obj.spec.resource_groups)]),
    }


def _quotas(groups: Iterable[api.ResourceGroup]) -> Iterator[tuple[str, ...]]:
    for flavor in (each for group in groups for each in group.flavors):
        for each in flavor.resources:
            amounts = each.nominal_quota, each.borrowing_limit, each.lending_limit
            yield flavor.name, each.name, *(amount.string or "-" for amount in amounts)


def _state(queue: api.ClusterQueue | api.LocalQueue) -> Section:
    return {
        "Stop Policy": queue.spec.stop_policy,
        "Workloads": f"{queue.status.pending_workloads} pending, {queue.status.admitted_workloads} admitted",
        "Conditions": common.conditions(queue),
    }
