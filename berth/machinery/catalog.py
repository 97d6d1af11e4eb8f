"""The kinds that one cluster serves: Berth's own, and those of its CustomResourceDefinitions."""

import re
from collections.abc import Iterable, Iterator

from berth import api
from berth.errors import Invalid, UnknownKind
from berth.machinery import kinds
from berth.machinery.kinds import CustomKind, Kind, Object

_ADMISSION = "admissionregistration.k8s.io/v1"
_UNENFORCED = "Berth does not enforce admission {}, so it stores none: what this one guards would be open"


def _refused(api_version: str, name: str, plural: str, why: str, *short_names: str) -> CustomKind:
    return CustomKind(
        api.CustomResource, api_version, plural, short_names, api_version == "v1", declared=name, refusal=why
    )


# These are listed, and always empty. So a client that writes one is told why it cannot, and kubectl's
# `apply --prune` and `cluster-info dump`, which ask for ReplicationControllers, get an answer.
REFUSED = (
    _refused(
        "v1",
        "ReplicationController",
        "replicationcontrollers",
        "Berth runs no ReplicationControllers: use a Deployment",
        "rc",
    ),
    *(
        _refused(_ADMISSION, name, re.sub("y$", "ie", name.lower()) + "s", _UNENFORCED.format(what))
        for name, what in (
            ("MutatingWebhookConfiguration", "webhooks"),
            ("ValidatingWebhookConfiguration", "webhooks"),
            ("ValidatingAdmissionPolicy", "policies"),
            ("ValidatingAdmissionPolicyBinding", "policies"),
        )
    ),
)
_FIXED = {(kind.api_version, kind.plural): kind for kind in (*kinds.KINDS, *REFUSED)}


def built_in_twin(definition: api.CustomResourceDefinition) -> Kind | None:
    """Berth's own kind of that name, such as Kueue's ClusterQueue. It is served in the definition's place."""
    names = definition.spec.names
    same_group = (kind for kind in _FIXED.values() if kind.group == definition.spec.group)
    return next((kind for kind in same_group if names.plural == kind.plural or names.kind == kind.name), None)


def version_rank(version: str) -> tuple[int, int, int, str]:
    """Kubernetes' order of preference: v2, v1, v1beta2, v1beta1, v1alpha1, and then all others by name."""
    if not (found := re.fullmatch(r"v([0-9]+)(?:(beta|alpha)([0-9]+))?", version)):
        return 3, 0, 0, version
    return (None, "beta", "alpha").index(found[2]), -int(found[1]), -int(found[3] or 0), ""


class Catalog:
    def __init__(self, definitions: Iterable[api.CustomResourceDefinition] = ()) -> None:
        self.definitions: dict[str, api.CustomResourceDefinition] = {}
        # For each definition, a kind for each version. The one that clients should prefer is first.
        self._versions: dict[str, list[CustomKind]] = {}
        # Rises with each change.
        self.generation = 0
        for definition in definitions:
            self.set(definition.metadata.name, definition)

    def set(self, name: str, definition: api.CustomResourceDefinition | None) -> None:
        self.generation += 1
        self.definitions.pop(name, None)
        self._versions.pop(name, None)
        if definition and not built_in_twin(definition):
            self.definitions[name] = definition
            versions = sorted(definition.spec.versions, key=lambda it: (not it.served, version_rank(it.name)))
            self._versions[name] = [CustomKind.defined(definition, version) for version in versions]

    def served(self) -> Iterator[Kind]:
        yield from _FIXED.values()
        for name in sorted(self._versions):
            yield from (kind for kind in self._versions[name] if kind.version.served)

    def at(self, api_version: str, plural: str) -> Kind | None:
        """The kind that a path names."""
        if fixed := _FIXED.get((api_version, plural)):
            return fixed
        versions = self._versions.get(f"{plural}.{api_version.partition('/')[0]}", ())
        return next((it for it in versions if it.api_version == api_version and it.version.served), None)

    def find(self, name: str) -> Kind:
        """Like `kinds.find`."""
        if versions := self._versions.get(name):
            return versions[0]
        if built_in := kinds.known_as(name):
            return built_in
        custom = (kind for kind in self.served() if kind.is_custom)
        return next((kind for kind in custom if name.lower() in kind.spellings), None) or kinds.find(name)

    def of_manifest(self, api_version: str, name: str) -> Kind:
        """Like `kinds.of_manifest`."""
        if built_in := kinds.declared_as(api_version, name):
            return built_in
        group = api_version.rpartition("/")[0]
        alike = [it for it in self.served() if it.is_custom and (it.group, it.name) == (group, name)]
        if found := next((kind for kind in alike if kind.api_version == api_version), None):
            return found
        if alike:
            why = f'{name} is not served as "{api_version[:300]}": use "{alike[0].api_version}"'
            raise Invalid.at("apiVersion", why)
        return kinds.of_manifest(api_version, name)

    def of(self, obj: Object) -> Kind:
        """Like `kinds.of`, but with all that a custom kind's definition says."""
        if not isinstance(obj, api.CustomResource):
            return kinds.of(obj)
        return self.latest(kinds.of(obj)) if obj.plural else self.of_manifest(obj.api_version, obj.kind)

    def latest(self, kind: Kind) -> Kind:
        """A custom kind as it is defined now. A stored object may be of a version that is not served."""
        if not (versions := self._versions.get(kind.resource)):
            if kind in REFUSED:
                return REFUSED[REFUSED.index(kind)]
            raise UnknownKind(f'Berth does not serve the kind "{kind.resource[:300]}"')
        return next((each for each in versions if each.api_version == kind.api_version), versions[0])
