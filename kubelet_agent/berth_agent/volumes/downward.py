"""The downward API: what a pod may be told about itself. No I/O."""

import json
import re
from itertools import chain

from berth import api
from berth.machinery import objects, quantity
from berth_agent.volumes.object_cache import SetupError

_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")


def field(pod: api.Pod, path: str, node: api.Node, pod_ip: str = "") -> str:
    meta = pod.metadata
    if subscript := _SUBSCRIPT.fullmatch(path):
        return str(getattr(meta, subscript[1]).get(subscript[2], ""))
    if path in ("metadata.labels", "metadata.annotations"):
        pairs = sorted(getattr(meta, path.removeprefix("metadata.")).items())
        return "\n".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in pairs)
    host_ip = next((each.address for each in node.status.addresses if each.type == "InternalIP"), "")
    fields = {
        "metadata.name": meta.name,
        "metadata.namespace": meta.namespace,
        "metadata.uid": meta.uid,
        "spec.nodeName": pod.spec.node_name,
        "spec.serviceAccountName": objects.account_of(pod),
        **dict.fromkeys(("status.hostIP", "status.hostIPs"), host_ip),
        **dict.fromkeys(("status.podIP", "status.podIPs"), pod_ip),
    }
    if path not in fields:
        raise SetupError(f'there is no field "{path}" to refer to')
    return fields[path]


def resource(
    pod: api.Pod, selector: api.ResourceFieldSelector, node: api.Node, own: api.Container | None = None
) -> str:
    """Rounded up to whole divisors. A limit that isn't set is the pod's, or else all that the node has."""
    name, spec, container = selector.container_name, pod.spec, own
    if name and not (own and own.name == name):
        container = next(
            (each for each in chain(spec.containers, spec.init_containers) if each.name == name), None
        )
    if container is None:
        raise SetupError(f'there is no container "{name}" to refer to')
    side, _, kind = selector.resource.partition(".")
    places = [container.resources.requests]
    if side == "limits":
        places = [container.resources.limits]
        if not kind.startswith("hugepages-"):
            places += [spec.resources.limits, node.status.allocatable]
    amounts = (quantity.amount(kind, place[kind].string) for place in places if kind in place)
    divisor = quantity.amount(kind, selector.divisor.string) or quantity.amount(kind, "1")
    return str(-(-next(filter(None, amounts), 0) // divisor))
