"""The default profile the slow, obvious way: one node at a time, in Python's integers, with no state."""

from collections import Counter

from berth import api, placement

CORDON = api.Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
PRESUMED = {"cpu": 100, "memory": 200 * 2**20}


def used(specs, unset=None):
    total = Counter(pods=len(specs))
    for spec in specs:
        total.update(placement.requests(spec, unset))
    return total


def reasons(spec, node, residents):
    """Why the pod can't join these others on the node. Empty if it can."""
    if node.spec.unschedulable and not placement.tolerates(spec.tolerations, CORDON):
        return {"node(s) were unschedulable"}
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not placement.tolerates(spec.tolerations, taint):
            return {"node(s) had untolerated taint(s)"}
    if not placement.matches_node(spec, node.metadata.name, node.metadata.labels):
        return {"node(s) didn't match Pod's node affinity/selector"}
    if not placement.can_run(placement.runtimes(node), spec):
        return {"node(s) had no runtime for the pod"}
    held = [port for other in residents for port in placement.host_ports(other)]
    if any(wanted.clashes(port) for wanted in placement.host_ports(spec) for port in held):
        return {"node(s) didn't have free ports for the requested pod ports"}
    has, needed = placement.amounts(node.status.allocatable), used([spec, *residents])
    return {
        "Too many pods" if name == "pods" else f"Insufficient {name}"
        for name, amount in used([spec]).items()
        if amount and needed[name] > has.get(name, 0)
    }


def total(spec, node, residents):
    has = placement.amounts(node.status.allocatable)
    offered = [name for name in ("cpu", "memory") if has.get(name)]

    presumed = used([spec, *residents], PRESUMED)
    left = [max(has[name] - presumed[name], 0) * 100 // has[name] for name in offered]
    least_allocated = sum(left) // len(left) if left else 0

    own, needed = used([spec]), used([spec, *residents])
    if not own["cpu"] and not own["memory"]:
        return least_allocated
    shares = [min(needed[name] / has[name], 1) for name in offered]
    deviation = abs(shares[0] - shares[1]) / 2 if len(shares) == 2 else 0
    return least_allocated + int((1 - deviation) * 100)
