"""What a method and a path ask for. No I/O."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from berth import api
from berth.errors import Invalid, NotFound, UnknownKind
from berth.machinery import kinds
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Kind
from berth_apiserver.gateway.status import Unsupported

READING = ("get", "list", "watch")
# The review resources, which can only be created, each with its group version and kind.
REVIEWS = {
    "selfsubjectaccessreviews": ("authorization.k8s.io/v1", "SelfSubjectAccessReview"),
    "selfsubjectrulesreviews": ("authorization.k8s.io/v1", "SelfSubjectRulesReview"),
    "selfsubjectreviews": ("authentication.k8s.io/v1", "SelfSubjectReview"),
    "subjectaccessreviews": ("authorization.k8s.io/v1", "SubjectAccessReview"),
    "tokenreviews": ("authentication.k8s.io/v1", "TokenReview"),
}
# A pod's subresources that are WebSockets.
STREAMS = ("exec", "attach", "portforward")
METRICS_VERSION = "metrics.k8s.io/v1beta1"
_POD = kinds.find("pods")
_ON_OBJECT = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_ON_COLLECTION = {"GET": "list", "POST": "create", "DELETE": "deletecollection"}
_UNSERVED = {
    "proxy": "use `kubectl port-forward`",
    "ephemeralcontainers": "use `kubectl exec`",
    "resize": "a pod's resources cannot change",
}


class Route(NamedTuple):
    verb: str
    # The subresource. A review has its plural here, and no kind. The metrics API has `metrics`.
    subresource: str = ""
    kind: Kind | None = None
    namespace: str = ""
    name: str = ""


def verbs(kind: Kind) -> dict[str, tuple[str, ...]]:
    """What is served for a kind ("") and for each of its subresources."""
    if kind.read_only:
        return {"": (*READING, "delete") if kind.message is api.Credential else READING}
    # As in Kubernetes, Namespaces have no deletecollection.
    sweep = () if kind.message is api.Namespace else ("deletecollection",)
    served: dict[str, tuple[str, ...]] = {"": (*READING, "create", "update", "patch", "delete", *sweep)}
    parts = ("status",) * kind.has_status + ("scale",) * kind.has_scale
    served |= dict.fromkeys(parts, ("get", "update", "patch"))
    if kind is _POD:
        served |= {"log": ("get",), "binding": ("create",), "eviction": ("create",)}
        served |= dict.fromkeys(STREAMS, ("create", "get"))
    elif kind.message is api.ServiceAccount:
        served["token"] = ("create",)
    return served


def split(segments: Sequence[str]) -> tuple[str, Sequence[str]]:
    """A path's group version, and what follows it. The first is empty if it has none."""
    length = {"api": 2, "apis": 3}.get(segments[0], 0) if segments else 0
    return ("/".join(segments[1:length]), segments[length:]) if 0 < length <= len(segments) else ("", ())


def parse(method: str, segments: Sequence[str], query: Mapping[str, str], catalog: Catalog) -> Route:
    """Raises UnknownKind if a CRD that this server has not seen yet could make the path valid."""
    version, rest = split(segments)
    if len(rest) == 1 and REVIEWS.get(rest[0], ("",))[0] == version:
        if method != "POST":
            raise Unsupported(f"{rest[0]} can only be created")
        return Route("create", rest[0])
    namespace = ""
    if (
        len(rest) > 2
        and rest[0] == "namespaces"
        and (version != "v1" or rest[2] not in ("status", "finalize"))
    ):
        namespace, rest = rest[1], rest[2:]
    if (version, *rest) == ("v1", "bindings") and namespace and method == "POST":
        return Route("create", "binding", _POD, namespace)
    plural, name, part, *_ = (*rest, "", "", "")
    is_measured = {"nodes": not namespace, "pods": bool(namespace or not name)}.get(plural) and not part
    if (version, method) == (METRICS_VERSION, "GET") and is_measured and not is_true(query, "watch"):
        return Route("get" if name else "list", "metrics", kinds.find(plural), namespace, name)
    if (kind := catalog.at(version, plural)) is None:
        what = f'"{plural[:63]}" in "{version[:253]}"' if plural else f'"/{"/".join(segments)[:253]}"'
        raise UnknownKind(f"Berth does not serve {what}: see `kubectl api-resources`")
    if part in _UNSERVED:
        raise Unsupported(f"Berth's gateway does not serve {kind.plural}/{part}: {_UNSERVED[part]}")
    is_misplaced = bool(name and not namespace) if kind.namespaced else bool(namespace)
    if part not in verbs(kind):
        raise NotFound(f'{kind.plural} have no subresource "{part[:63]}"')
    if is_misplaced or len(rest) > 3:
        raise NotFound("the server could not find the requested resource")
    verb = (_ON_OBJECT if name else _ON_COLLECTION).get(method, method)
    if verb in READING and not part and is_true(query, "watch"):
        verb = "watch"
    is_nowhere = verb not in READING and kind.namespaced and not namespace
    if verb not in verbs(kind)[part] or is_nowhere or (verb == "create" and name and not part):
        raise Unsupported(f"the server does not allow {method[:20]} on this path of {kind.plural}")
    return Route(verb, part, kind, namespace, name)


def is_true(query: Mapping[str, str], name: str) -> bool:
    """As in Kubernetes, a flag that is there is true unless it says otherwise."""
    return query.get(name, "0").lower() not in ("0", "false")


def number(query: Mapping[str, str], name: str, limit: int = 2**31) -> int | None:
    if not (text := query.get(name)):
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 20 and int(text) < limit):
        raise Invalid(f'the parameter {name} must be a number from 0 to {limit - 1}, not "{text[:40]}"')
    return int(text)
