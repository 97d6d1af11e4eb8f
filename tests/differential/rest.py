"""Whether a seed's part of a cluster has anything left to do, judged from its objects alone.

A controller writes its status after it has acted. So a status that agrees with the pods shows that they have
been seen. Where a controller may be waiting on a timer, the pods that it owes are counted as well.
"""

from tests.differential.outcomes import is_running
from tests.differential.scenarios import DEFAULT_CPU, OVERHEAD, UNREACHABLE, name_of


def condition(obj, type):
    return next((each for each in obj.get("status", {}).get("conditions", ()) if each["type"] == type), {})


def is_leaving(obj):
    return "deletionTimestamp" in obj["metadata"]


def node_of(pod):
    return pod["spec"].get("nodeName", "")


def owner_kind(pod):
    return pod["metadata"]["ownerReferences"][0]["kind"]


def is_up(node):
    return condition(node, "Ready")["status"] == "True"


def unfinished(objects, used_claims):
    """Yields what is still to happen, apart from the end of deleted pods. `objects` is by kind and name."""
    yield from _nodes(objects)
    yield from _pods(objects)
    for name, volume in objects["PersistentVolume"].items():
        claim = volume["spec"].get("claimRef", {}).get("name")
        if volume.get("status", {}).get("phase") != ("Bound" if claim else "Available"):
            yield f"{name} is not ready"
        if claim and (claim not in used_claims or not _is_bound(objects["PersistentVolumeClaim"].get(claim))):
            yield f"{claim} is being bound"
    # A quota stops counting a deleted pod at some time after its grace period.
    for quota in () if any(map(is_leaving, objects["Pod"].values())) else objects["ResourceQuota"].values():
        used = quota.get("status", {}).get("used", {})
        if any(_amount(used.get(key, "-1")) != _used(key, objects) for key in quota["spec"]["hard"]):
            yield "the quota is out of date"
    for kind, check in _CONTROLLERS.items():
        for name, obj in objects[kind].items():
            status = obj.get("status", {})
            is_seen = kind == "Job" or status.get("observedGeneration") == obj["metadata"]["generation"]
            counts, lacks_pods = check(obj, objects)
            if not is_seen or any(status.get(key, 0) != count for key, count in counts.items()):
                yield f"the status of {kind} {name} does not say {counts}: {status}"
            if lacks_pods and not _is_refused(obj, objects):
                yield f"{kind} {name} lacks pods"


def _nodes(objects):
    for name, node in objects["Node"].items():
        taints = [each["key"] for each in node.get("spec", {}).get("taints", ())]
        if taints.count(UNREACHABLE) != (0 if is_up(node) else 2):
            yield f"{name} is not yet tainted"
        if "node.kubernetes.io/unschedulable" in taints and not node["spec"].get("unschedulable"):
            yield f"{name} is still tainted"


def _pods(objects):
    has_leavers = any(map(is_leaving, objects["Pod"].values()))
    for name, pod in objects["Pod"].items():
        node = objects["Node"].get(node_of(pod))
        if not node_of(pod):
            is_nominated = pod["status"].get("nominatedNodeName") and not has_leavers
            if is_nominated or is_leaving(pod) or condition(pod, "PodScheduled").get("status") != "False":
                yield f"{name} is being scheduled"
        elif not node:
            yield f"{name} is on a node that is gone"
        elif is_leaving(pod):
            continue
        elif condition(pod, "DisruptionTarget").get("status") == "True":
            yield f"{name} is about to be deleted"
        elif is_up(node) and not is_running(pod):
            yield f"{name} is starting"
        elif not is_up(node) and owner_kind(pod) != "DaemonSet":
            yield f"{name} is yet to be evicted"


def _is_bound(claim):
    return claim and claim.get("status", {}).get("phase") == "Bound"


def _owned(kind, owner, objects):
    uid = owner["metadata"]["uid"]
    return [each for each in objects[kind].values() if each["metadata"]["ownerReferences"][0]["uid"] == uid]


def _active(owner, objects):
    return [pod for pod in _owned("Pod", owner, objects) if not is_leaving(pod)]


def _ready(pods):
    return sum(condition(pod, "Ready").get("status") == "True" for pod in pods)


def _replica_set(obj, objects):
    pods = _active(obj, objects)
    return {"replicas": len(pods), "availableReplicas": _ready(pods)}, len(pods) < obj["spec"]["replicas"]


def _deployment(obj, objects):
    sets = _owned("ReplicaSet", obj, objects)
    pods = [pod for each in sets for pod in _active(each, objects)]
    is_clearing = any(is_leaving(pod) for each in sets for pod in _owned("Pod", each, objects))
    is_empty = obj["spec"]["replicas"] and not (pods or is_clearing)
    return {"replicas": len(pods), "availableReplicas": _ready(pods)}, is_empty


def _stateful_set(obj, objects):
    pods, spec = {name_of(pod): pod for pod in _owned("Pod", obj, objects)}, obj["spec"]
    lacks_pods = False
    for ordinal in range(spec["replicas"]):
        pod = pods.get(f"{name_of(obj)}-{ordinal}")
        lacks_pods |= not pod
        if spec["podManagementPolicy"] == "OrderedReady" and not (pod and is_running(pod)):
            break
    counts = {} if any(map(is_leaving, pods.values())) else {"readyReplicas": _ready(pods.values())}
    return counts | {"replicas": len(pods)}, lacks_pods


def _daemon_set(obj, objects):
    template, pods = obj["spec"]["template"]["spec"], _owned("Pod", obj, objects)
    tolerated = {each["key"] for each in template.get("tolerations", ())}
    tolerated.add("node.kubernetes.io/unschedulable")
    wanted = sum(
        template["nodeSelector"].items() <= node["metadata"]["labels"].items()
        and all(taint["key"] in tolerated for taint in node.get("spec", {}).get("taints", ()))
        for node in objects["Node"].values()
    )
    is_countable = all(map(is_up, objects["Node"].values())) and not any(map(is_leaving, pods))
    return {"numberReady": _ready(pods)} if is_countable else {}, len(pods) < wanted


def _job(obj, objects):
    active = len(_active(obj, objects))
    return {"active": active}, active < obj["spec"]["parallelism"]


def _budget(obj, objects):
    pods = [pod for pod in objects["Pod"].values() if pod["metadata"]["labels"]["app"] == name_of(obj)]
    return {"currentHealthy": _ready(pod for pod in pods if not is_leaving(pod))}, False


_CONTROLLERS = {
    "ReplicaSet": _replica_set,
    "Deployment": _deployment,
    "StatefulSet": _stateful_set,
    "DaemonSet": _daemon_set,
    "Job": _job,
    "PodDisruptionBudget": _budget,
}


def _amount(text):
    return int(text[:-1]) if text.endswith("m") else int(text) * 1000


def _cost(key, spec):
    """In thousandths."""
    if key == "pods":
        return 1000
    requests = spec["containers"][0].get("resources", {}).get("requests", {})
    return _amount(requests.get("cpu", f"{DEFAULT_CPU}m")) + OVERHEAD * ("runtimeClassName" in spec)


def _used(key, objects):
    pods = (pod for pod in objects["Pod"].values() if pod["status"]["phase"] != "Failed")
    return sum(_cost(key, pod["spec"]) for pod in pods)


def _is_refused(workload, objects):
    return any(
        _used(key, objects) + _cost(key, workload["spec"]["template"]["spec"]) > _amount(hard)
        for quota in objects["ResourceQuota"].values()
        for key, hard in quota["spec"]["hard"].items()
    )
