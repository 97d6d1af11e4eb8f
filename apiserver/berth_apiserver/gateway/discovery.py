"""The documents from which a client learns what is served. No I/O."""

import platform
from collections.abc import Iterator
from functools import cache, lru_cache

from berth.conventions import releases
from berth.machinery.catalog import Catalog, version_rank
from berth.machinery.codec import Json
from berth.machinery.kinds import IN_ALL, CustomKind, Kind
from berth_apiserver.gateway import routes

_OF_PART = {
    "scale": {"group": "autoscaling", "version": "v1", "kind": "Scale"},
    "eviction": {"group": "policy", "version": "v1", "kind": "Eviction"},
    "binding": {"kind": "Binding"},
    "token": {"group": "authentication.k8s.io", "version": "v1", "kind": "TokenRequest"},
    "exec": {"kind": "PodExecOptions"},
    "attach": {"kind": "PodAttachOptions"},
    "portforward": {"kind": "PodPortForwardOptions"},
}


@cache
def version() -> Json:
    """The /version document. It has the Kubernetes version that Berth follows, which clients check."""
    return {
        "major": "1",
        "minor": "34",
        "gitVersion": f"v1.34.0+berth.{releases.VERSION}",
        **dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler"), ""),
        "platform": f"{platform.system().lower()}/{platform.machine()}",
    }


def documents(catalog: Catalog) -> dict[str, Json]:
    """By path."""
    return _documents(catalog, catalog.generation)


@lru_cache(maxsize=1)
def _documents(catalog: Catalog, _generation: int) -> dict[str, Json]:
    served: dict[str, list[Json]] = {"v1": [_resource("bindings", "Binding", True, ("create",))]}
    for kind in catalog.served():
        served.setdefault(kind.api_version, []).extend(_resources(kind))
    for plural, (api_version, name) in routes.REVIEWS.items():
        served.setdefault(api_version, []).append(_resource(plural, name, False, ("create",)))
    served[routes.METRICS_VERSION] = [
        _resource(f"{name.lower()}s", f"{name}Metrics", name == "Pod", ("get", "list"))
        for name in ("Node", "Pod")
    ]
    versions: dict[str, list[str]] = {}
    for name, _, number in (each.partition("/") for each in served if each != "v1"):
        versions.setdefault(name, []).append(number)
    groups = [_group(*each) for each in versions.items()]
    return {
        "/api": {"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []},
        "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": groups},
        **{f"/apis/{each['name']}": {"kind": "APIGroup", "apiVersion": "v1", **each} for each in groups},
        **{
            "/api/v1" if at == "v1" else f"/apis/{at}": {
                "kind": "APIResourceList",
                "apiVersion": "v1",
                "groupVersion": at,
                "resources": resources,
            }
            for at, resources in served.items()
        },
    }


def _group(name: str, numbers: list[str]) -> Json:
    versions = [
        {"groupVersion": f"{name}/{each}", "version": each} for each in sorted(numbers, key=version_rank)
    ]
    return {"name": name, "versions": versions, "preferredVersion": versions[0]}


def _resource(name: str, kind: str, namespaced: bool, verbs: tuple[str, ...]) -> Json:
    names = {"name": name, "singularName": "" if "/" in name else kind.lower()}
    return names | {"namespaced": namespaced, "kind": kind, "verbs": sorted(verbs)}


def _resources(kind: Kind) -> Iterator[Json]:
    categories = (
        kind.definition.spec.names.categories
        if isinstance(kind, CustomKind)
        else ["all"] * (kind.message in IN_ALL)
    )
    extras = {"singularName": kind.singular, "shortNames": [*kind.short_names], "categories": [*categories]}
    for part, verbs in routes.verbs(kind).items():
        resource = _resource(f"{kind.plural}/{part}".rstrip("/"), kind.name, kind.namespaced, verbs)
        yield resource | (_OF_PART.get(part, {}) if part else {k: v for k, v in extras.items() if v})
