"""Images' names, and which of a pod's pull secrets go with one. No I/O."""

import base64
import fnmatch
import hashlib
import json
import logging
import re
from collections.abc import Iterable, Iterator

from berth import api
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

_HUB = "docker.io"
_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_NAME = re.compile(
    rf"(?P<repository>(?:(?:[a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?/)?{_PART}(?:/{_PART})*)"
    r"(?::\w[\w.-]{0,127})?(?:@[\w+.-]+:[0-9a-fA-F]{32,})?",
    re.ASCII,
)

log = logging.getLogger(__name__)


def repository(image: str) -> tuple[str, str] | None:
    """The registry and the path in it, or None if this is not an image's name."""
    if not (match := _NAME.fullmatch(image)):
        return None
    host, _, path = match["repository"].partition("/")
    if not path or not (host == "localhost" or "." in host or ":" in host):
        host, path = _HUB, match["repository"]
    if host in (_HUB, *_HUB_ALIASES):
        return _HUB, path if "/" in path else f"library/{path}"
    return host.lower(), path


def familiar(name: str) -> str:
    """As manifests mostly spell it: `nginx:1` for `docker.io/library/nginx:1`."""
    return name.removeprefix(f"{_HUB}/library/").removeprefix(f"{_HUB}/")


def logins(image: str, secrets: Iterable[api.Secret]) -> list[pb.AuthConfig]:
    """Those that are meant for the image's registry, the most specific first."""
    if not (place := repository(image)):
        return []
    found = []
    for secret in secrets:
        try:
            found += [(key, login) for key, login in _entries(secret) if _covers(key, *place)]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            log.warning("secret %s/%s is no Docker config", secret.metadata.namespace, secret.metadata.name)
    return [login for _, login in sorted(found, key=lambda entry: -len(entry[0]))]


def credentials(image: str, login: pb.AuthConfig, secrets: Iterable[api.Secret]) -> list[str]:
    """What is recorded of a login: a hash, and the Secrets that hold it, whose passwords may be rotated."""
    holders = (secret.metadata for secret in secrets if login in logins(image, [secret]))
    digest = hashlib.sha256(login.SerializeToString(deterministic=True)).hexdigest()
    return [f"sha256:{digest}", *(f"{meta.namespace}/{meta.name}/{meta.uid}" for meta in holders)]


def _entries(secret: api.Secret) -> Iterator[tuple[str, pb.AuthConfig]]:
    if ".dockercfg" in secret.data:
        entries = json.loads(secret.data[".dockercfg"])
    else:
        entries = json.loads(secret.data.get(".dockerconfigjson", b""))["auths"]
    for key, entry in entries.items():
        login = pb.AuthConfig(
            username=entry.get("username"),
            password=entry.get("password"),
            identity_token=entry.get("identitytoken"),
            registry_token=entry.get("registrytoken"),
        )
        if entry.get("auth"):
            login.username, _, login.password = base64.b64decode(entry["auth"] + "==").decode().partition(":")
        yield key.split("://")[-1], login


def _covers(key: str, host: str, path: str) -> bool:
    """A `*` stands for part of one label of the host's name. The port has to be the same."""
    pattern, _, prefix = key.partition("/")
    prefix = re.sub(r"^v[12](/|$)", "", prefix).rstrip("/")
    pattern = _HUB if pattern in _HUB_ALIASES else pattern.lower()
    (names, _, port), (wanted, _, wanted_port) = host.partition(":"), pattern.partition(":")
    same_host = pattern == host or (
        port == wanted_port
        and names.count(".") == wanted.count(".")
        and all(map(fnmatch.fnmatchcase, names.split("."), wanted.split(".")))
    )
    return same_host and (not prefix or f"{path}/".startswith(f"{prefix}/"))
