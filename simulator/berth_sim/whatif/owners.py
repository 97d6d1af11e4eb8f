"""Fills in what a dump lacks of a workload that is applied: its size, its ReplicaSets, its revisions.

Without them its controller would take running pods for out of date, or would not see them at all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from berth import api
from berth.conventions import revisions
from berth.errors import Invalid
from berth.machinery import codec, objects, selectors
from berth.machinery.kinds import Object
from berth_controller import ownership
from berth_controller.reconcilers.workloads import history, identity, pods
from berth_sim.store import Store


class Owners:
    """Who controls what in a cluster, whether or not the controller is there."""

    def __init__(self, cluster: Store) -> None:
        self._cluster = cluster
        # By namespace, and then by the controller's kind and name.
        self._owned: defaultdict[str, dict[tuple[str, str], list[Object]]] = defaultdict(dict)
        for kind in (api.Pod, api.ReplicaSet, api.ControllerRevision):
            for obj in cluster.everywhere(kind):
                if owner := objects.controller_of(obj):
                    self._owned[obj.metadata.namespace].setdefault((owner.kind, owner.name), []).append(obj)

    def uid(self, namespace: str, kind: str, name: str) -> str:
        """The workload's UID according to its dependents' owner references, or "" if it has none."""
        owned = self._owned[namespace].get((kind, name))
        owner = objects.controller_of(owned[0]) if owned else None
        return owner.uid if owner else ""

    def of(self, workload: Object, kind: type[Object]) -> list[Object]:
        meta = workload.metadata
        owned = self._owned[meta.namespace].get((type(workload).__name__, meta.name), ())
        return [each for each in owned if isinstance(each, kind)]

    def size(self, workload: Object) -> int | None:
        """The `replicas` of a workload that the cluster lacks, if it has anything to tell by."""
        if isinstance(workload, api.Deployment):
            sets = [*self.of(workload, api.ReplicaSet), *self._replica_sets(workload, is_known=False)]
            active = sorted((each for each in sets if each.spec.replicas), key=revisions.number)
            noted = active[-1].metadata.annotations.get(revisions.DESIRED_REPLICAS) if active else None
            return (selectors.integer(noted) or sum(each.spec.replicas for each in sets)) if sets else None
        running = [pod for pod in self.of(workload, api.Pod) if pods.is_active(pod)]
        if running and isinstance(workload, api.StatefulSet):
            last = max(identity.ordinal_of(workload, pod) or 0 for pod in running)
            return max(last + 1 - workload.spec.ordinals.start, len(running))
        return len(running) or None

    def history(self, workload: Object, is_known: bool) -> Iterator[Object]:
        """The ReplicaSets or ControllerRevisions that the dump lacks, to store before the workload.

        `is_known` is False if the workload comes from a manifest, and so may differ from what runs.
        """
        if isinstance(workload, api.Deployment):
            yield from self._replica_sets(workload, is_known)
        elif isinstance(workload, api.DaemonSet | api.StatefulSet):
            yield from self._revisions(workload, is_known)

    def _replica_sets(self, deployment: api.Deployment, is_known: bool) -> Iterator[api.ReplicaSet]:
        meta, spec = deployment.metadata, deployment.spec
        selector, groups = selectors.from_message(spec.selector), {}
        for (kind, name), owned in self._owned[meta.namespace].items():
            if (
                kind == "ReplicaSet"
                and meta.name in (name, name.rpartition("-")[0])
                and not self._cluster.get(api.ReplicaSet, meta.namespace, name)
                and selectors.matches(selector, owned[0].metadata.labels)
                and (active := [*filter(pods.is_active, owned)])
            ):
                groups[name] = active
        latest = _latest(groups, spec.template, is_known and not self.of(deployment, api.ReplicaSet))
        for name, active in groups.items():
            template = spec.template if name == latest else template_of(active[0])
            ready = sum(map(counts_as_ready, active))
            made = api.ReplicaSet(
                metadata=_metadata(deployment, name, active[0]),
                spec=api.ReplicaSetSpec(replicas=len(active), selector=spec.selector, template=template),
                status=api.ReplicaSetStatus(
                    replicas=len(active), ready_replicas=ready, available_replicas=ready
                ),
            )
            made.metadata.uid = self.uid(meta.namespace, "ReplicaSet", name)
            if digest := active[0].metadata.labels.get(revisions.HASH_LABEL):
                for labels in (made.spec.selector.match_labels, made.spec.template.metadata.labels):
                    labels[revisions.HASH_LABEL] = digest
            yield made

    def _revisions(self, workload: Object, is_known: bool) -> Iterator[Object]:
        """Kubernetes writes and hashes a template in its own way, so its revisions are written anew."""
        name, template = workload.metadata.name, workload.spec.template
        is_set, data = isinstance(workload, api.StatefulSet), revisions.as_data(template)
        stored = {
            each.metadata.name if is_set else each.metadata.labels.get(history.HASH_LABEL, ""): each
            for each in sorted(self.of(workload, api.ControllerRevision), key=revisions.number)
        }
        if any(each.data == data for each in stored.values()):
            return
        latest = ""
        if is_known:
            latest = (workload.status.update_revision if is_set else "") or next(reversed(stored), "")
        groups = defaultdict(list)
        for pod in self.of(workload, api.Pod):
            if not pod.metadata.labels.get(history.HASH_LABEL):
                pod = objects.copy(pod)
                pod.metadata.labels[history.HASH_LABEL] = latest or f"{name[:50]}-running"
                yield pod
            groups[pod.metadata.labels[history.HASH_LABEL]].append(pod)
        latest = latest or _latest(groups, template, is_known)
        digests = [each for each in {**stored, **groups} if each != latest] + [latest] * bool(latest)
        for number, digest in enumerate(digests, 1):
            model = groups[digest][0] if groups.get(digest) else None
            own = template if digest == latest else _template_in(stored.get(digest), model)
            metadata = _metadata(workload, digest if is_set else f"{name}-{digest}", None)
            metadata.labels[history.HASH_LABEL] = digest
            if digest in stored:
                metadata = stored[digest].metadata
            yield api.ControllerRevision(metadata=metadata, data=revisions.as_data(own), revision=number)


def counts_as_ready(pod: api.Pod) -> bool:
    """An active, bound pod counts as ready unless its Ready condition says otherwise."""
    ready = objects.condition(pod, "Ready")
    return bool(pod.spec.node_name) and pods.is_active(pod) and (not ready or ready.status == "True")


def template_of(pod: api.Pod) -> api.PodTemplateSpec:
    meta = api.ObjectMeta(labels=pod.metadata.labels, annotations=pod.metadata.annotations)
    template = api.PodTemplateSpec(metadata=meta, spec=pod.spec)
    template.spec.node_name = ""
    for admitted in ("priority", "preemption_policy", "ephemeral_containers"):
        template.spec.ClearField(admitted)
    return template


def _template_in(record: api.ControllerRevision | None, pod: api.Pod | None) -> api.PodTemplateSpec:
    try:
        if record:
            return revisions.template(record)
    except Invalid:
        pass
    return template_of(pod or api.Pod())


def _metadata(workload: Object, name: str, pod: api.Pod | None) -> api.ObjectMeta:
    namespace = workload.metadata.namespace
    return api.ObjectMeta(
        name=name,
        namespace=namespace,
        uid=f"made-up-{workload.metadata.uid}-{name}",
        labels=(pod or workload.spec.template).metadata.labels,
        owner_references=[ownership.reference(workload)],
    )


def _latest(groups: dict[str, list[api.Pod]], template: api.PodTemplateSpec, is_running: bool) -> str:
    """The group of pods that was created from the template.

    If none matches but the template `is_running`, take the newest: a webhook may have changed its pods.
    """
    newest_first = sorted(groups, key=lambda each: max(map(pods.seniority, groups[each])), reverse=True)
    fallback = newest_first[0] if is_running and groups else ""
    return next((each for each in newest_first if _is_made_from(groups[each], template)), fallback)


def _is_made_from(group: Sequence[api.Pod], template: api.PodTemplateSpec) -> bool:
    wanted, owner = objects.copy(template), objects.controller_of(group[0])
    if owner and owner.kind == "DaemonSet":
        # The DaemonSet controller replaces the node affinity with one for the pod's own node.
        wanted.spec.ClearField("affinity")
    if group[0].spec.node_name:
        wanted.spec.node_name = ""
    wanted.metadata.ClearField("creation_timestamp")
    wanted.metadata.ClearField("name")
    return _is_within(codec.to_json(wanted), codec.to_json(template_of(group[-1])))


def _is_within(part: Any, whole: Any) -> bool:
    """Whether `whole` contains `part`. A pod has more than its template, since admission adds fields."""
    if isinstance(part, dict):
        return all(_is_within(value, (whole or {}).get(key)) for key, value in part.items())
    if isinstance(part, list) and part and isinstance(part[0], dict):
        return all(any(_is_within(each, other) for other in whole or ()) for each in part)
    return bool(part == whole or not (part or whole))
