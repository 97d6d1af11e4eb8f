"""The documents from which a client learns what is served. No I/O."""

import importlib.metadata
import platform
from collections.abc import Iterator
from functools import cache

from berth.machinery import kinds
from berth.machinery.codec import Json
from berth.machinery.kinds import IN_ALL, Kind
from berth_apiserver.gateway import routes

_OF_PART = {
    "scale": {"group": "autoscaling", "version": "v1", "kind": "Scale"},
    "eviction": {"group": "policy", "version": "v1", "kind": "Eviction"},
    "binding": {"kind": "Binding"},
}


@cache
def version() -> Json:
    """That of the Kubernetes whose API this follows, since clients and charts go by it."""
    return {
        "major": "1",
        "minor": "34",
        "gitVersion": f"v1.34.0+berth.{importlib.metadata.version('berth-cluster').partition('+')[0]}",
        **dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler"), ""),
        "platform": f"{platform.system().lower()}/{platform.machine()}",
    }


@cache
def documents() -> dict[str, Json]:
    """By path."""
    served: dict[str, list[Json]] = {"v1": [_resource("bindings", "Binding", True, ("create",))]}
    for kind in kinds.KINDS:
        served.setdefault(kind.api_version, []).extend(_resources(kind))
    for plural, (api_version, name) in routes.REVIEWS.items():
        served.setdefault(api_version, []).append(_resource(plural, name, False, ("create",)))
    groups = [_group(each) for each in served if each != "v1"]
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


def _group(api_version: str) -> Json:
    name, _, number = api_version.partition("/")
    only = {"groupVersion": api_version, "version": number}
    return {"name": name, "versions": [only], "preferredVersion": only}


def _resource(name: str, kind: str, namespaced: bool, verbs: tuple[str, ...]) -> Json:
    names = {"name": name, "singularName": "" if "/" in name else kind.lower()}
    return names | {"namespaced": namespaced, "kind": kind, "verbs": sorted(verbs)}


def _resources(kind: Kind) -> Iterator[Json]:
    extras = {"shortNames": [*kind.short_names], "categories": ["all"] * (kind.message in IN_ALL)}
    for part, verbs in routes.verbs(kind).items():
        resource = _resource(f"{kind.plural}/{part}".rstrip("/"), kind.name, kind.namespaced, verbs)
        yield resource | (_OF_PART.get(part, {}) if part else {k: v for k, v in extras.items() if v})
