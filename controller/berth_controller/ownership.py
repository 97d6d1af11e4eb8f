"""How a workload comes to control objects: by making them, or by adopting what its selector picks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from berth import api
from berth.client.watching import Change
from berth.machinery import kinds, objects, selectors
from berth.machinery.kinds import Object
from berth_controller.plan import BURST, Affected, Lookup
from berth_controller.state import State


def reference(owner: Object) -> api.OwnerReference:
    kind = kinds.of(owner)
    return api.OwnerReference(
        api_version=kind.api_version,
        kind=kind.name,
        name=owner.metadata.name,
        uid=owner.metadata.uid,
        controller=True,
        block_owner_deletion=True,
    )


def new_pod(owner: Object, template: api.PodTemplateSpec) -> api.Pod:
    metadata = api.ObjectMeta(
        generate_name=f"{owner.metadata.name[:252]}-",
        namespace=owner.metadata.namespace,
        labels=template.metadata.labels,
        annotations=template.metadata.annotations,
        finalizers=template.metadata.finalizers,
        owner_references=[reference(owner)],
    )
    return api.Pod(metadata=metadata, spec=template.spec)


def with_owners(obj: Object, owners: Iterable[api.OwnerReference]) -> Object:
    changed = objects.copy(obj)
    changed.metadata.ClearField("owner_references")
    changed.metadata.owner_references.extend(owners)
    return changed


def claims(
    owner: Object, kind: type[Object], state: State, eligible: Callable[[Object], bool] | None = None
) -> list[Object]:
    """The updates that adopt the eligible orphans which the owner's selector picks, and release all else."""
    if objects.is_deleting(owner):
        return []
    selector = selectors.from_message(owner.spec.selector)

    def belongs(obj: Object) -> bool:
        return selectors.matches(selector, obj.metadata.labels) and (not eligible or eligible(obj))

    def others(obj: Object) -> list[api.OwnerReference]:
        return [each for each in obj.metadata.owner_references if each.uid != owner.metadata.uid]

    # Matching each of a large owner's pods, at every reconcile, would be most of its cost.
    is_simple = kind is api.Pod and not eligible and not owner.spec.selector.match_expressions
    all_belong = is_simple and state.all_have_labels(owner, owner.spec.selector.match_labels)
    doubtful = () if all_belong else state.controlled(kind, owner)
    released = (with_owners(obj, others(obj)) for obj in doubtful if not belongs(obj))
    adopted = (
        with_owners(obj, [*others(obj), reference(owner)])
        for obj in _orphans(owner, kind, state)
        if belongs(obj) and not _is_over(obj)
    )
    return [*islice(chain(released, adopted), BURST)]


def _orphans(owner: Object, kind: type[Object], state: State) -> Iterable[Object]:
    """The orphans that the owner's selector may match.

    Pods come from the smallest index, so that many owners do not each scan many bare pods.
    """
    namespace = owner.metadata.namespace
    orphans = state.orphans(kind, namespace)
    if kind is not api.Pod or not orphans:
        return orphans
    labelled = (state.labelled(namespace, *label) for label in owner.spec.selector.match_labels.items())
    fewest = min((orphans, *labelled), key=len)
    return orphans if fewest is orphans else (pod for pod in fewest if not objects.controller_of(pod))


def _is_over(obj: Object) -> bool:
    return objects.is_deleting(obj) or (isinstance(obj, api.Pod) and objects.is_finished(obj))


def affected(owner_kind: type[Object], *owned: type[Object]) -> Callable[[Change, State], Iterator[Affected]]:
    """For a reconciler of `owner_kind`: the owner itself, and those who control or may adopt an `owned`."""

    def find(change: Change, state: State) -> Iterator[Affected]:
        obj = change.object
        if isinstance(obj, owner_kind):
            yield obj.metadata.uid
        elif isinstance(obj, owned):
            for version in filter(None, (obj, change.previous)):
                controller = objects.controller_of(version)
                if controller and isinstance(state.by_uid.get(controller.uid), owner_kind):
                    yield controller.uid
            if state.of_kind(owner_kind, obj.metadata.namespace) and _newly_adoptable(change):
                yield selecting(owner_kind, obj)

    return find


def selecting(kind: type[Object], obj: Object) -> Lookup:
    """The workloads, budgets or Services whose selector picks the object."""
    return Lookup(_selecting, (kind, obj.metadata.namespace, tuple(sorted(obj.metadata.labels.items()))))


def _selecting(
    state: State, kind: type[Object], namespace: str, labels: tuple[tuple[str, str], ...]
) -> Iterator[Object]:
    by_key = dict(labels)
    for each in state.selecting(kind, namespace, labels):
        spec = each.spec
        if kind is api.Service:
            if all(by_key.get(key) == value for key, value in spec.selector.items()):
                yield each
        elif spec.HasField("selector") and selectors.matches(selectors.from_message(spec.selector), by_key):
            yield each


def _newly_adoptable(change: Change) -> bool:
    """Most changes to an orphan are to its status, and need not be shown to every owner."""
    obj, before = change.object, change.previous
    if change.type == "DELETED" or objects.controller_of(obj):
        return False
    return not before or bool(objects.controller_of(before)) or before.metadata.labels != obj.metadata.labels
