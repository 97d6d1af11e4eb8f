"""Order the queue by the label `tier`, and within a tier by Kubernetes' priority."""

from berth_scheduler.framework import queue_order


@queue_order(name="BusinessPriority")
def by_tier(pod, tiers):
    tier = pod.labels.get("tier")
    return tiers.index(tier) if tier in tiers else len(tiers), -pod.spec.priority
