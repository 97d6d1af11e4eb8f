"""The pod that a file of manifests asks about: a Pod, or the next one that a workload would make."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from berth import api
from berth.conventions import revisions
from berth.conventions.revisions import HASH_LABEL
from berth.errors import Invalid, UnknownKind
from berth.machinery import codec, kinds, objects
from berth.machinery.kinds import Object
from berth.manifests import Document
from berth_apiserver import rules
from berth_apiserver.writes import queues
from berth_controller import ownership
from berth_controller.reconcilers import storage
from berth_controller.reconcilers.storage import ephemeral
from berth_controller.reconcilers.workloads import daemon_nodes, identity
from berth_controller.state import State
from berth_sim.agents import Agents
from berth_sim.controllers import Controllers
from berth_sim.store import Store
from berth_sim.whatif import dumps
from berth_sim.whatif.dumps import KINDS, identified

# The cluster's objects of one kind in one namespace.
Lookup: TypeAlias = Callable[[type[Object], str], Sequence[Object]]

_WITH_PODS = (api.Pod, *kinds.WORKLOADS)
# In place of the hash of a template that the cluster has not seen.
_NEW = "new"
# A file's objects of these kinds take the place of the cluster's.
_POLICIES = (api.RuntimeClass, api.LimitRange, api.ResourceQuota, *kinds.QUEUES)
UID = "made-up-subject"


class Subject(NamedTuple):
    document: Document
    pod: api.Pod
    # What the cluster would have along with the pod: its controller, claims, policies, Services and so on.
    companions: list[Object]


def of(documents: Sequence[Document], name: str, namespace: str, lookup: Lookup) -> Subject:
    """`name` picks one of several pods and workloads. Raises Invalid."""
    read = []
    for document in documents:
        try:
            with contextlib.suppress(UnknownKind):
                obj = codec.from_manifest(document.manifest)
                if not obj.metadata.generate_name:
                    document.identify(namespace)
                read.append((document, identified(obj, namespace or "default")))
        except Invalid as error:
            raise document.invalid(error) from None
    document, chosen = _pick([each for each in read if isinstance(each[1], _WITH_PODS)], name)
    try:
        pod, made = (chosen, []) if isinstance(chosen, api.Pod) else _next_pod(chosen, lookup)
    except Invalid as error:
        raise document.invalid(error) from None
    pod.ClearField("status")
    pod.metadata.ClearField("deletion_timestamp")
    # Even a copy of one of the cluster's pods is a new pod beside it.
    pod.metadata.uid = UID
    others = [obj for _, obj in read if isinstance(obj, KINDS) and not isinstance(obj, _WITH_PODS)]
    new = [obj for obj in others + made if isinstance(obj, _POLICIES) or _existing(obj, lookup) is None]
    return Subject(document, pod, new + ephemeral.reconcile(pod, State(()), 0).create)


def admitted(cluster: Store, name: str, namespace: str, documents: Sequence[Document]) -> api.Pod:
    """The pod as it would be stored. Its companions are added to the cluster. Quotas are not asked."""
    document, pod, companions = of(documents, name, namespace, cluster.list)
    claims = [obj for obj in companions if isinstance(obj, api.PersistentVolumeClaim)]
    with _binding_claims(cluster) if claims else contextlib.nullcontext():
        dumps.add(cluster, (obj for obj in companions if not isinstance(obj, api.PersistentVolumeClaim)))
        try:
            for claim in claims:
                dumps.provide_namespace(cluster, claim.metadata.namespace)
                if old := cluster.get(type(claim), claim.metadata.namespace, claim.metadata.name):
                    cluster.remove(old)
                cluster.create(claim)
        except Invalid as fault:
            raise document.invalid(fault) from None
    try:
        cluster.fill(pod)
    except Invalid as fault:
        raise document.invalid(fault) from None
    if refusal := dumps.complete(cluster, pod):
        raise document.invalid(refusal)
    return pod


@contextlib.contextmanager
def _binding_claims(cluster: Store) -> Iterator[None]:
    """Let the controller and the provisioners act on the claims and volumes that are added meanwhile."""
    settled = {obj.metadata.uid for obj in cluster}
    controllers = Controllers(cluster, storage.ALL, lambda obj: obj.metadata.uid not in settled)
    agents = Agents(cluster)
    yield
    while controllers.run() | agents.run():
        pass


def needs_copy(asked: Subject) -> bool:
    """Whether to answer from a local copy: the scheduler cannot see companions that do not exist yet."""
    return any(not isinstance(obj, (api.Service, *kinds.WORKLOADS)) for obj in asked.companions)


def title(companion: Object) -> str:
    """A companion's display name. A Deployment's future ReplicaSet has no real name, so describe it."""
    if isinstance(companion, api.ReplicaSet) and companion.spec.selector.match_labels.get(HASH_LABEL) == _NEW:
        return "the Deployment's ReplicaSet, whose pods would be spread"
    return f"{kinds.of(companion).qualified}/{companion.metadata.name}"


def _pick(found: list[tuple[Document, Object]], name: str) -> tuple[Document, Object]:
    if not found:
        raise Invalid("-f holds no Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet or Job")
    prefix, _, bare = name.rpartition("/")
    wanted = kinds.find(prefix).message if prefix else _WITH_PODS
    chosen = [each for each in found if isinstance(each[1], wanted) and bare in ("", each[1].metadata.name)]
    if len(chosen) == 1:
        return chosen[0]
    names = [f"{kinds.of(obj).name.lower()}/{obj.metadata.name}" for _, obj in chosen or found]
    listed = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
    problem = "several pods or workloads" if chosen else f'no "{name}"'
    raise Invalid(f"-f holds {problem}: name one of {listed}, as in `berth why {names[0]} -f FILE`")


def _existing(obj: Object, lookup: Lookup) -> Object | None:
    meta = obj.metadata
    return next((each for each in lookup(type(obj), meta.namespace) if each.metadata.name == meta.name), None)


def _next_pod(workload: Object, lookup: Lookup) -> tuple[api.Pod, list[Object]]:
    """The pod, and the objects that would be made for it."""
    workload.metadata.uid = "made-up-workload"
    queues.copy_label_to_template(workload, None)
    rules.prepare_create(workload, list)
    owner: Object = _replica_set(workload, lookup) if isinstance(workload, api.Deployment) else workload
    template, made = owner.spec.template, list[Object]()
    if isinstance(owner, api.ReplicaSet | api.StatefulSet):
        made.append(owner)
        owner = _existing(owner, lookup) or owner
    if isinstance(workload, api.StatefulSet):
        taken = {identity.ordinal_of(workload, pod) for pod in lookup(api.Pod, workload.metadata.namespace)}
        first = workload.spec.ordinals.start + owner.status.replicas
        ordinal = next(each for each in itertools.count(first) if each not in taken)
        workload.metadata.uid = owner.metadata.uid
        made += identity.new_claims(workload, ordinal)
        return identity.new_pod(workload, ordinal, template, _NEW), made
    pod = ownership.new_pod(owner, template)
    pod.metadata.name, pod.metadata.generate_name = workload.metadata.name, ""
    if isinstance(workload, api.DaemonSet):
        pod.spec.CopyFrom(daemon_nodes.pod_spec(workload))
    return pod, made


def _replica_set(deployment: api.Deployment, lookup: Lookup) -> api.ReplicaSet:
    """The Deployment's ReplicaSet for this template, or else a new one."""
    meta, spec = deployment.metadata, deployment.spec
    for existing in lookup(api.ReplicaSet, meta.namespace):
        owner, template = objects.controller_of(existing), revisions.template(existing)
        template.metadata.ClearField("creation_timestamp")
        if owner and (owner.kind, owner.name) == ("Deployment", meta.name) and template == spec.template:
            found: api.ReplicaSet = existing
            return found
    new = api.ReplicaSet(
        metadata=api.ObjectMeta(name=f"{meta.name}-new", namespace=meta.namespace, uid=meta.uid),
        spec=api.ReplicaSetSpec(selector=spec.selector, template=spec.template),
    )
    new.spec.selector.match_labels[HASH_LABEL] = new.spec.template.metadata.labels[HASH_LABEL] = _NEW
    return new
