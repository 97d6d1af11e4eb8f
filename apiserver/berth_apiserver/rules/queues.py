"""Kueue's kinds: defaults and validation, as its CRDs and webhooks have them."""

from collections.abc import Iterable, Mapping

from berth import api
from berth_apiserver.rules import cluster, meta
from berth_apiserver.rules.errors import MAX_ERRORS, Errors, at, entry, quote, step, under
from berth_apiserver.rules.formats import dns_subdomain, label_value, one_of, qualified_name
from berth_apiserver.rules.immutability import immutable
from berth_apiserver.rules.resources import millis
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Required,
    Whole,
    checks,
    fields,
    kind_rules,
    unique,
    validate,
)

# `berth.machinery.limits` has the other bounds.
_MOST_QUOTAS_IN_GROUP = 512
_STOP_POLICY = Default("None"), one_of("None", "Hold", "HoldAndDrain")
_SEARCH = one_of("MayStopSearch", "TryNextFlavor")


def _node_labels(labels: Mapping[str, str]) -> Errors:
    for key in sorted(labels):
        yield from at(entry(key), qualified_name(key) or label_value(labels[key]))


fields(api.ResourceFlavor, api.Cohort, api.ClusterQueue, api.LocalQueue, spec=ALWAYS)
fields(api.ResourceFlavorSpec, node_labels=Whole(_node_labels), node_taints=Whole(cluster.check_taints))
fields(api.CohortSpec, parent_name=dns_subdomain)
fields(
    api.ClusterQueueSpec,
    cohort_name=dns_subdomain,
    queueing_strategy=(Default("BestEffortFIFO"), one_of("StrictFIFO", "BestEffortFIFO")),
    flavor_fungibility=ALWAYS,
    preemption=ALWAYS,
    stop_policy=_STOP_POLICY,
)
fields(
    api.LocalQueueSpec,
    cluster_queue=(Required("name the ClusterQueue whose quota it uses"), dns_subdomain),
    stop_policy=_STOP_POLICY,
)
fields(api.ResourceGroup, covered_resources=(REQUIRED, qualified_name), flavors=REQUIRED)
fields(api.FlavorQuotas, name=(REQUIRED, dns_subdomain), resources=(REQUIRED, unique("name")))
fields(api.FlavorResourceQuota, nominal_quota=REQUIRED)
fields(
    api.FlavorFungibility,
    when_can_borrow=(Default("MayStopSearch"), _SEARCH),
    when_can_preempt=(Default("TryNextFlavor"), _SEARCH),
    preference=one_of("BorrowingOverPreemption", "PreemptionOverBorrowing"),
)
fields(
    api.ClusterQueuePreemption,
    reclaim_within_cohort=(Default("Never"), one_of("Never", "LowerPriority", "Any")),
    borrow_within_cohort=ALWAYS,
    within_cluster_queue=(Default("Never"), one_of("Never", "LowerPriority", "LowerOrNewerEqualPriority")),
)
fields(api.BorrowWithinCohort, policy=(Default("Never"), one_of("Never", "LowerPriority")))
fields(api.FairSharing, weight=Default(api.Quantity(string="1")))
fields(
    api.AdmissionScope,
    admission_mode=(REQUIRED, one_of("UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing")),
)
fields(api.ClusterQueueStatus, api.LocalQueueStatus, conditions=unique("type"))
meta.counts(api.ClusterQueueStatus, api.LocalQueueStatus)


@checks(api.FlavorFungibility)
def _preference(choice: api.FlavorFungibility) -> Errors:
    if choice.HasField("preference") and "MayStopSearch" in (choice.when_can_borrow, choice.when_can_preempt):
        yield "preference", "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor"


@checks(api.ClusterQueuePreemption)
def _borrowing_needs_reclaiming(preemption: api.ClusterQueuePreemption) -> Errors:
    if preemption.reclaim_within_cohort == "Never" and preemption.borrow_within_cohort.policy != "Never":
        yield "borrowWithinCohort.policy", "must be Never while reclaimWithinCohort is Never"


@checks(api.ResourceGroup)
def _covers_its_resources(group: api.ResourceGroup) -> Errors:
    covered = group.covered_resources[:]
    if len(covered) * len(group.flavors) > _MOST_QUOTAS_IN_GROUP:
        yield "", f"may have at most {_MOST_QUOTAS_IN_GROUP} pairs of a flavor and a resource"
    for index, flavor in enumerate(group.flavors):
        for position, quota in enumerate(flavor.resources):
            if quota.name not in covered:
                path = f"flavors[{index}].resources[{position}].name"
                yield path, f"{quote(quota.name)} must be one of coveredResources"


def unstated_quotas(spec: api.ClusterQueueSpec | api.CohortSpec) -> list[str]:
    """Warn of flavors that omit a covered resource. Kueue's schema refuses that, but its docs show it."""
    return [
        f"the flavor {quote(flavor.name)} states no quota for {', '.join(sorted(missing))}, so that is 0"
        for group in spec.resource_groups
        for flavor in group.flavors
        if (missing := {*group.covered_resources} - {each.name for each in flavor.resources})
    ][:MAX_ERRORS]


@checks(api.ClusterQueueSpec, api.CohortSpec)
def _groups(spec: api.ClusterQueueSpec | api.CohortSpec) -> Errors:
    groups = [(f"resourceGroups[{index}]", group) for index, group in enumerate(spec.resource_groups)]
    flavors = {f"{path}.flavors[{i}]": each for path, group in groups for i, each in enumerate(group.flavors)}
    yield from _once((f"{path}.name", each.name) for path, each in flavors.items())
    yield from _once(
        (f"{path}.coveredResources[{index}]", name)
        for path, group in groups
        for index, name in enumerate(group.covered_resources)
    )
    for path, flavor in flavors.items():
        for index, quota in enumerate(flavor.resources):
            yield from under(f"{path}.resources[{index}]", _limits(quota, spec))


def _once(names: Iterable[tuple[str, str]]) -> Errors:
    seen = set()
    for path, name in names:
        if name in seen:
            yield path, f"{quote(name)} is used twice: it can be only once, in one resource group"
        seen.add(name)


def _limits(quota: api.FlavorResourceQuota, spec: api.ClusterQueueSpec | api.CohortSpec) -> Errors:
    if isinstance(spec, api.CohortSpec):
        # It may lend more than its own quota, since its members have theirs too.
        lacks = "" if spec.parent_name else "parentName"
    else:
        lacks = "" if spec.cohort_name else "cohortName"
        if (millis(quota.lending_limit.string) or 0) > (millis(quota.nominal_quota.string) or 0):
            yield "lendingLimit", "must be at most nominalQuota"
    for member, _ in quota.ListFields() if lacks else ():
        if member.name.endswith("_limit"):
            yield step(member), f"needs spec.{lacks}: without it there is nobody to borrow from or lend to"


def _update_local_queue(queue: api.LocalQueue, old: api.LocalQueue) -> Errors:
    yield from validate(queue)
    yield from under("spec", immutable(queue.spec, old.spec, "cluster_queue"))


kind_rules(api.ResourceFlavor, api.ClusterQueue, api.Cohort, generation=("spec",))
kind_rules(api.LocalQueue, update=_update_local_queue, generation=("spec",))
