"""The nodes that a plan adds, with all that a node has before any workload comes to it."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from berth import api
from berth.conventions import placement
from berth.conventions.volumes import HOSTNAME
from berth.errors import Invalid
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.manifests import Document
from berth_controller.reconcilers.workloads import pods
from berth_sim.store import Store
from berth_sim.whatif import dumps, owners

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_CONTROL_PLANE = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
# Every kubelet sets these, and DaemonSets select by them.
_KUBELET_LABELS = ("kubernetes.io/os", "kubernetes.io/arch")
# Key prefixes of taints that describe one node's current state, which a new node would not have.
_TRANSIENT_TAINTS = (
    *("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/"),
    *("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"),
)


class Spare(NamedTuple):
    node: api.Node
    limits: api.CSINode | None
    # Static pods, and the pods of DaemonSets that the cluster lacks, each under a name without its node's.
    daemon_pods: Sequence[api.Pod]
    notes: Sequence[str]


def read(documents: Sequence[Document], cluster: Store) -> list[Spare]:
    nodes, limits, scratch = [], {}, dumps.store_of([])
    for document in documents:
        found = dumps.read([document], [api.Node, api.CSINode])[0]
        if not found:
            raise document.invalid(Invalid("--add-nodes takes only Nodes and their CSINodes"))
        obj = found[0]
        is_node = isinstance(obj, api.Node)
        says_allocatable = is_node and bool(obj.status.allocatable)
        fault = dumps.complete(scratch, obj)
        if is_node and not fault and not obj.status.allocatable.get("pods"):
            fault = Invalid.at(
                "status.capacity", "must say what the node has, as in {cpu: 8, memory: 32Gi, pods: 110}"
            )
        if fault:
            raise document.invalid(fault)
        if is_node:
            nodes.append((obj, says_allocatable))
        else:
            limits[obj.metadata.name] = document, obj
    for name in limits.keys() - {node.metadata.name for node, _ in nodes}:
        raise limits[name][0].invalid(Invalid.at("metadata.name", "must be that of a Node in the file"))
    given = {name: obj for name, (_, obj) in limits.items()}
    return [_spare(node, says, given.get(node.metadata.name), cluster) for node, says in nodes]


def copies(spares: Sequence[Spare], count: int, cluster: Store) -> Iterator[Object]:
    """That many nodes, of each spare in turn, and the objects that come with them."""
    numbers = itertools.count(1)
    for spare in itertools.islice(itertools.cycle(spares), count):
        names = (f"{spare.node.metadata.name[:50]}-{number}" for number in numbers)
        name = next(each for each in names if not cluster.get(api.Node, "", each))
        for obj in map(objects.copy, filter(None, (spare.node, spare.limits, *spare.daemon_pods))):
            meta = obj.metadata
            if isinstance(obj, api.Pod):
                meta.name, obj.spec.node_name = f"{meta.name}-{name}", name
            else:
                meta.name = name
            if isinstance(obj, api.Node):
                meta.labels[HOSTNAME] = name
            meta.uid = f"added-{type(obj).__name__}-{objects.name_of(obj)}"
            meta.creation_timestamp.seconds = int(cluster.now)
            yield obj


def _spare(node: api.Node, says_allocatable: bool, limits: api.CSINode | None, cluster: Store) -> Spare:
    name, peers, notes = node.metadata.name, _peers(node, cluster), []
    taints = [each for each in node.spec.taints if not each.key.startswith(_TRANSIENT_TAINTS)]
    node.spec.CopyFrom(api.NodeSpec(taints=taints))
    node.metadata.ClearField("deletion_timestamp")
    for past in ("conditions", "images"):
        node.status.ClearField(past)
    for label in _KUBELET_LABELS:
        values = Counter(filter(None, (peer.metadata.labels.get(label) for peer in peers)))
        if values and label not in node.metadata.labels:
            node.metadata.labels[label] = values.most_common(1)[0][0]
    reserving = [peer for peer in peers if peer.status.allocatable != peer.status.capacity]
    if reserving and not says_allocatable:
        notes.append(_reserve(node, reserving))
    if limits is None and (limits := _lowest_limits(peers, cluster)):
        notes.append(f"{name} comes with no CSINode, so it attaches as few volumes as the nodes like it.")
    return Spare(node, limits, [*_daemon_pods(node, peers, cluster)], notes)


def _peers(spare: api.Node, cluster: Store) -> list[api.Node]:
    """The nodes that a new one would be most like."""
    if same := cluster.get(api.Node, "", spare.metadata.name):
        return [same]
    labels = spare.metadata.labels
    is_worker = _CONTROL_PLANE.isdisjoint(labels)
    nodes = [
        each
        for each in cluster.everywhere(api.Node)
        if _CONTROL_PLANE.isdisjoint(each.metadata.labels) == is_worker
    ]
    kind = labels.get(_INSTANCE_TYPE)
    return [each for each in nodes if kind and each.metadata.labels.get(_INSTANCE_TYPE) == kind] or nodes


def _reserve(spare: api.Node, peers: Sequence[api.Node]) -> str:
    """Copy `allocatable` from a peer of the same capacity, if there is one. Returns a note."""
    size, start = placement.amounts(spare.status.capacity), f"{spare.metadata.name} gives no allocatable"
    for peer in peers:
        has = placement.amounts(peer.status.capacity)
        if all(has.get(resource) == size.get(resource) for resource in ("cpu", "memory")):
            for resource in size.keys() & peer.status.allocatable:
                if has.get(resource) == size[resource]:
                    spare.status.allocatable[resource].CopyFrom(peer.status.allocatable[resource])
            return f"{start}, so it keeps back for the system what {peer.metadata.name} does."
    return f"{start}, so pods get all of its capacity, though other nodes keep some back for the system."


def _lowest_limits(peers: Sequence[api.Node], cluster: Store) -> api.CSINode | None:
    found = filter(None, (cluster.get(api.CSINode, "", peer.metadata.name) for peer in peers))
    limited = [
        driver for each in found for driver in each.spec.drivers if driver.allocatable.HasField("count")
    ]
    lowest = {driver.name: driver for driver in sorted(limited, key=lambda each: -each.allocatable.count)}
    return api.CSINode(spec=api.CSINodeSpec(drivers=lowest.values())) if lowest else None


def _daemon_pods(spare: api.Node, peers: Sequence[api.Node], cluster: Store) -> Iterator[api.Pod]:
    names = {peer.metadata.name for peer in peers}
    models: dict[tuple[str, str, str], api.Pod] = {}
    counts: Counter[tuple[str, str, str]] = Counter()
    for pod in cluster.everywhere(api.Pod):
        if pod.spec.node_name in names and pods.is_active(pod) and (owner := daemon_owner(pod)):
            key = pod.metadata.namespace, *owner
            models[key] = pod
            counts[key] += 1
    repelling = [each for each in spare.spec.taints if each.effect != "PreferNoSchedule"]
    for (namespace, kind, name), pod in models.items():
        template = owners.template_of(pod)
        template.spec.affinity.ClearField("node_affinity")
        if kind == "Node":
            # A static pod of just some nodes was put there by hand.
            belongs = counts[namespace, kind, name] >= len(names)
        else:
            belongs = (
                not cluster.get(api.DaemonSet, namespace, name)
                and placement.matches_node(template.spec, "", spare.metadata.labels)
                and all(placement.tolerates(pod.spec.tolerations, taint) for taint in repelling)
            )
        if belongs:
            made = api.Pod(
                metadata=template.metadata, spec=template.spec, status=api.PodStatus(phase="Pending")
            )
            made.metadata.name, made.metadata.namespace, made.spec.priority = (
                name,
                namespace,
                pod.spec.priority,
            )
            made.metadata.owner_references.add(kind=kind, name=name, uid=f"made-up-{name}", controller=True)
            yield made


def daemon_owner(pod: api.Pod) -> tuple[str, str] | None:
    """For a pod that belongs to its node: `DaemonSet` and its name, or `Node` and the static pod's name."""
    owner = objects.controller_of(pod)
    if owner and owner.kind == "DaemonSet":
        return owner.kind, owner.name
    if (owner and owner.kind == "Node") or "kubernetes.io/config.mirror" in pod.metadata.annotations:
        return "Node", pod.metadata.name.removesuffix(f"-{pod.spec.node_name}")
    return None
