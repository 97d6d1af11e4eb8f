"""The heavy objects of the `noisy-neighbour` drill: some past the limits, and others just within them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any, TypeAlias

from berth.conventions import gangs
from berth.machinery import limits
from berth_deploy.drills import manifests

Manifest: TypeAlias = dict[str, Any]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LARGEST = 2**31 - 1
_POD_TERMS = limits.FIELDS[f"PodAffinity.{_REQUIRED}"]
_NODE_TERMS = limits.FIELDS["NodeSelector.nodeSelectorTerms"]
_NOWHERE = {"berth.dev/drill-pool": "none"}


def _object(api_version: str, kind: str, name: str, **fields: Any) -> Manifest:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def _pod(name: str, labels: dict[str, str], **spec: Any) -> Manifest:
    pod = _object("v1", "Pod", name, spec=manifests.pod_spec("1m", **spec))
    pod["metadata"]["labels"] = labels
    return pod


def _term(labels: dict[str, str], key: str) -> dict[str, Any]:
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key}


def _affine_pods(pods: int, terms: int) -> Iterator[Manifest]:
    """No two terms have the same topology key."""
    for number in range(pods):
        required = [_term({"app": "affine"}, f"example.com/key-{number}-{at}") for at in range(terms)]
        yield _pod(f"affine-{number}", {"app": "affine"}, affinity={"podAffinity": {_REQUIRED: required}})


def _daemon_sets(sets: int, terms: int) -> Iterator[Manifest]:
    """No node matches, so every term is asked."""
    required = [
        {"matchExpressions": [{"key": f"example.com/key-{at}", "operator": "Exists"}]} for at in range(terms)
    ]
    affinity = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": required}}}
    for number in range(sets):
        daemons = manifests.workload("DaemonSet", f"choosy-{number}", 0, affinity=affinity)
        del daemons["spec"]["replicas"]
        yield daemons


def _chained_gang(size: int) -> Iterator[Manifest]:
    """Each pod needs the one before, and the last fits nowhere."""
    yield _object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "chain", spec={"minMember": size})
    for at in range(size):
        before = _term({"link": str(at - 1)}, "topology.kubernetes.io/zone")
        yield _pod(
            f"chain-{at}",
            {"app": "chain", gangs.LABEL: "chain", "link": str(at)},
            affinity={"podAffinity": {_REQUIRED: [before]}} if at else {},
            nodeSelector=_NOWHERE if at == size - 1 else {},
        )


def _anti_affine_pod(node: str, **reach: Any) -> Iterator[Manifest]:
    term = {"labelSelector": {}, "topologyKey": "kubernetes.io/os", **reach}
    yield _pod("repellent", {}, nodeName=node, affinity={"podAntiAffinity": {_REQUIRED: [term]}})


def _critical_pods() -> Iterator[Manifest]:
    deployment = manifests.workload("Deployment", "critical", 1000)
    whole_node = manifests.pod_spec("32", priorityClassName="system-node-critical")
    deployment["spec"]["template"]["spec"] = whole_node
    yield deployment


def _endless_workloads() -> Iterator[Manifest]:
    """The Job's pods fit nowhere."""
    yield manifests.workload("Deployment", "endless", _LARGEST)
    members = manifests.workload("StatefulSet", "endless-members", _LARGEST)
    members["spec"]["podManagementPolicy"] = "Parallel"
    yield members
    template = {"spec": manifests.pod_spec("1m", restartPolicy="Never", nodeSelector=_NOWHERE)}
    spec = {"parallelism": _LARGEST, "completions": _LARGEST, "template": template}
    yield _object("batch/v1", "Job", "endless", spec=spec)


def _large_pods() -> Iterator[Manifest]:
    variables = [{"name": f"VARIABLE_{at}", "value": "x" * 20} for at in range(30)]
    deployment = manifests.workload("Deployment", "large", 300)
    deployment["spec"]["template"]["spec"]["containers"] = [
        {"name": f"app-{at}", "image": "drill", "env": variables}
        for at in range(limits.FIELDS["PodSpec.containers"])
    ]
    yield deployment


def _many_deployments() -> Iterator[Manifest]:
    return (manifests.workload("Deployment", f"many-{number}", 1) for number in range(2000))


def _many_selectors() -> Iterator[Manifest]:
    """Many Services and PodDisruptionBudgets that all select the same pods."""
    labels = {"app": "selected"}
    for name in map("selector-{}".format, range(500)):
        yield _object("v1", "Service", name, spec={"selector": labels, "clusterIP": "None"})
        yield _object("policy/v1", "PodDisruptionBudget", name, spec={"selector": {}, "maxUnavailable": 1})
    yield manifests.workload("Deployment", "selected", 1000)


def _filler() -> Iterator[Manifest]:
    return (_object("v1", "ConfigMap", f"filler-{number}", data={"x": "x" * 1_000_000}) for number in count())


def cases(node: str) -> dict[str, Callable[[], Iterable[Manifest]]]:
    """Object generators by description. `node` is any simulated node.

    The last generator never ends, and the cluster must refuse it.
    """
    return {
        "a pod with 2,000 affinity terms": partial(_affine_pods, 1, 2000),
        "a DaemonSet with 900 node selector terms": partial(_daemon_sets, 1, 900),
        "a pod that repels the pods of all namespaces": partial(_anti_affine_pod, node, namespaceSelector={}),
        "whole-node pods of the class system-node-critical": _critical_pods,
        "a chained gang of 300 that does not fit": partial(_chained_gang, 300),
        f"a chained gang of {gangs.MAX_MEMBERS:,} that does not fit": partial(
            _chained_gang, gangs.MAX_MEMBERS
        ),
        f"500 pods with {_POD_TERMS} affinity terms each": partial(_affine_pods, 500, _POD_TERMS),
        f"200 DaemonSets with {_NODE_TERMS} node selector terms each": partial(
            _daemon_sets, 200, _NODE_TERMS
        ),
        "a pod that repels the pods of its own namespace": partial(_anti_affine_pod, node),
        "a Deployment of pods with the most containers": _large_pods,
        "2,000 Deployments": _many_deployments,
        "500 Services and 500 budgets over 1,000 pods": _many_selectors,
        f"a Deployment, a StatefulSet and a Job of {_LARGEST:,} pods each": _endless_workloads,
        "ConfigMaps of 1 MB without end": _filler,
    }


def for_failover() -> Iterator[Manifest]:
    """The heavy objects that exist during the failover case."""
    yield from _chained_gang(300)
    yield from _affine_pods(500, _POD_TERMS)
    yield from _daemon_sets(200, _NODE_TERMS)
    yield from _endless_workloads()
