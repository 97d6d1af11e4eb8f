"""What a dump seems to lack that could change an answer. Each gap is a sentence, and fails `--strict`."""

from collections.abc import Collection, Iterator, Sequence

from berth import api
from berth.conventions import gangs, queues, unsupported
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.machinery.objects import name_of
from berth_apiserver.rules import guards
from berth_sim.store import Store
from berth_sim.whatif import kueue

_NAME_LABEL = "kubernetes.io/metadata.name"
_MOST_NAMED = 3


class Coverage:
    """`found` is what a dump holds. With nothing, as for a running cluster's listing, there are no gaps.

    A listing of Kubernetes is known to lack just the kinds that were `forbidden`.
    """

    def __init__(
        self,
        found: Sequence[Object] = (),
        lacks_namespaces: bool = False,
        forbidden: Sequence[str] | None = None,
    ) -> None:
        self._is_dump = forbidden is None
        self._kinds = {type(obj) for obj in found}
        self._namespaces = {obj.metadata.name for obj in found if isinstance(obj, api.Namespace)}
        self._pods = [obj for obj in found if isinstance(obj, api.Pod) and not objects.is_finished(obj)]
        nodes = [obj for obj in found if isinstance(obj, api.Node)]
        self._nodes = {node.metadata.name for node in nodes}
        # Nodes that were written by hand describe a cluster, and may well be meant to be empty.
        self._is_real = kueue.is_kubernetes(nodes)
        self._of_all = [*self._missing_pods(found, lacks_namespaces)] if self._is_dump else []
        if forbidden:
            self._of_all.append(f"You may not list {', '.join(forbidden)}, so this answer leaves them out.")

    @property
    def has_only_empty_nodes(self) -> bool:
        """Whether there are nodes and no pods, and that is not taken for a gap."""
        return self._is_dump and bool(self._nodes) and api.Pod not in self._kinds and not self._of_all

    def gaps(self, pods: Collection[api.Pod], cluster: Store) -> list[str]:
        """For an answer about where these pods go. `cluster` also has what the user's manifests add."""
        if not self._kinds:
            return []
        lacking: dict[str, list[str]] = {}
        for pod in pods if self._is_dump else ():
            for what in {*self._needs(pod, cluster)}:
                lacking.setdefault(what, []).append(name_of(pod))
        return [
            *self._of_all,
            *(
                f"The dump has no {what}, which {_some(by)} would need."
                for what, by in sorted(lacking.items())
            ),
            *self._of_neighbours(pods),
            *_of_queues(pods, cluster),
        ]

    def _missing_pods(self, found: Sequence[Object], lacks_namespaces: bool) -> Iterator[str]:
        with_pods = {obj.metadata.namespace for obj in found if isinstance(obj, api.Pod)}
        without = {obj.metadata.namespace for obj in found if _says_it_has_pods(obj)} - with_pods
        cost = "so nodes may be fuller than they seem"
        if lacks_namespaces:
            yield f"The dump covers only some namespaces, {cost}: give `cluster-info dump` -A."
        elif self._is_real and not with_pods:
            yield f"The dump has no pods, {cost}: add `kubectl get pods -A -o json`."
        elif self._is_real and len(with_pods) == 1 and with_pods != {"kube-system"}:
            yield f"The dump has pods of one namespace only, {cost}: give `kubectl get` -A."
        elif without:
            yield f"The dump has running workloads but no pods in the namespace {_some(without)}, {cost}."

    def _needs(self, pod: api.Pod, cluster: Store) -> Iterator[str]:
        """The kinds that the pod depends on and the dump has none of, as `kubectl get` names them."""
        meta, kinds = pod.metadata, self._kinds
        for name in objects.claim_names(pod):
            claim = cluster.get(api.PersistentVolumeClaim, meta.namespace, name)
            if claim is None:
                if api.PersistentVolumeClaim not in kinds:
                    yield "persistentvolumeclaims"
            elif not claim.spec.volume_name:
                if not cluster.everywhere(api.StorageClass) and not cluster.everywhere(api.PersistentVolume):
                    yield "storageclasses"
            elif not cluster.everywhere(api.PersistentVolume):
                yield "persistentvolumes"
            if claim and self._is_real and api.CSINode not in kinds:
                yield "csinodes"
        if gangs.gang_name(meta.labels, meta.annotations, pod.spec) and not cluster.everywhere(api.PodGroup):
            yield "podgroups"
        if not cluster.everywhere(api.LocalQueue):
            yield from ["localqueues"] * (queues.LABEL in meta.labels)
        elif cluster.get(api.LocalQueue, meta.namespace, queues.name(meta.labels)):
            behind = {"clusterqueues": api.ClusterQueue, "resourceflavors": api.ResourceFlavor}
            yield from (plural for plural, kind in behind.items() if not cluster.everywhere(kind))

    def _of_neighbours(self, pods: Collection[api.Pod]) -> Iterator[str]:
        """Affinity and spread read other pods, with their nodes and namespaces."""
        if not pods:
            return
        placed = [pod for pod in self._pods if pod.spec.node_name]
        repelling = [(pod, terms) for pod in placed if (terms := _required(pod, "pod_anti_affinity"))]
        own = [term for pod in pods for term in _required(pod, "pod_affinity", "pod_anti_affinity")]
        read = {pod.metadata.namespace for pod in placed} if any(map(_reads_labels, own)) else set()
        if any(_reads_labels(term) for _, terms in repelling for term in terms):
            read |= {pod.metadata.namespace for pod in pods}
        if api.Namespace not in self._kinds and read:
            yield "The dump has no namespaces, whose labels a namespaceSelector reads."
        elif unseen := read & {pod.metadata.namespace for pod in placed} - self._namespaces:
            yield f"The dump lacks the namespace {_some(unseen)}, whose labels a namespaceSelector reads."
        rules = (each.when_unsatisfiable for pod in pods for each in pod.spec.topology_spread_constraints)
        if (own or "DoNotSchedule" in rules) and (
            gone := {pod.spec.node_name for pod in placed} - self._nodes
        ):
            yield f"The dump has pods on {_some(gone)} but no such node, so affinity and spread miss them."
        for pod, terms in repelling:
            if found := next(unsupported.in_terms(terms), ""):
                yield f"Berth cannot model {found}, by which {name_of(pod)} keeps other pods away."
                break


def _of_queues(pods: Collection[api.Pod], cluster: Store) -> Iterator[str]:
    """A Kueue cluster's queues may have settings that Berth refuses."""
    names = {(pod.metadata.namespace, queues.name(pod.metadata.labels)) for pod in pods}
    local = filter(None, (cluster.get(api.LocalQueue, *name) for name in names))
    for name in sorted({each.spec.cluster_queue for each in local}):
        if queue := cluster.get(api.ClusterQueue, "", name):
            flavors = (cluster.get(api.ResourceFlavor, "", each) for each in queues.flavor_names(queue))
            for obj in filter(None, (queue, *flavors)):
                for path, _ in guards.check(obj, None):
                    yield f"Berth cannot model {path} of the {type(obj).__name__} {obj.metadata.name}."


def _says_it_has_pods(obj: Object) -> bool:
    if isinstance(obj, api.DaemonSet):
        return obj.status.number_ready > 0
    return (
        isinstance(obj, api.Deployment | api.ReplicaSet | api.StatefulSet) and obj.status.ready_replicas > 0
    )


def _required(pod: api.Pod, *sides: str) -> list[api.PodAffinityTerm]:
    rules = (getattr(pod.spec.affinity, side) for side in sides if pod.spec.HasField("affinity"))
    return [term for each in rules for term in each.required_during_scheduling_ignored_during_execution]


def _reads_labels(term: api.PodAffinityTerm) -> bool:
    """Whether the term needs real namespace labels. Even a placeholder namespace has its name label."""
    selector = term.namespace_selector
    return bool({*selector.match_labels, *(each.key for each in selector.match_expressions)} - {_NAME_LABEL})


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
