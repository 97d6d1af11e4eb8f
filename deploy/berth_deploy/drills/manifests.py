"""The objects that a drill's load is made of."""

from pathlib import Path
from typing import Any

from berth import api
from berth.machinery import codec

# A few nodes with this label are kept nearly full, so that a stale decision overbooks one.
POOL = {"berth.dev/drill-pool": "tight"}
POOL_NODES = 6


def pod_spec(cpu: str, **more: Any) -> dict[str, Any]:
    container = {"name": "app", "image": "drill", "resources": {"requests": {"cpu": cpu}}}
    return {"containers": [container], **more}


def _pod(app: str, spec: dict[str, Any]) -> api.Pod:
    metadata = {"generateName": f"{app}-", "labels": {"app": app}}
    pod: api.Pod = codec.from_manifest(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    )
    return pod


_APART = {"labelSelector": {"matchLabels": {"app": "apart"}}, "topologyKey": "kubernetes.io/hostname"}
_ANTI_AFFINITY = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_APART]}}

SMALL = _pod("small", pod_spec("1m"))
# Four fill a simulated node.
LARGE = _pod("large", pod_spec("7", nodeSelector=POOL))
APART = _pod("apart", pod_spec("1m", nodeSelector=POOL, affinity=_ANTI_AFFINITY))
COUNTER = api.ConfigMap(metadata=api.ObjectMeta(name="counter"))


def real_pod(pid_file: Path) -> api.Pod:
    """A real process, which adds its id to a file each time that it starts."""
    spec = pod_spec("1m", runtimeClassName="process")
    spec["containers"][0]["command"] = ["sh", "-c", 'echo $$$$ >> "$0"; exec sleep 1000000', str(pid_file)]
    return _pod("real", spec)


def prefers_node(node: str, seconds: int) -> dict[str, Any]:
    """Pod spec fields: prefer this node, and tolerate its NoExecute taints for only `seconds`."""
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": here}]}
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
    return {"affinity": {"nodeAffinity": preferred}, "tolerations": [toleration]}


def workload(kind: str, name: str, replicas: int, **more: Any) -> dict[str, Any]:
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec("1m", **more)}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
