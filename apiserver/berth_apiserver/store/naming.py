"""Objects' names and UIDs."""

import hashlib
import itertools
import uuid
from collections.abc import Iterator
from functools import lru_cache

from berth.errors import NotFound
from berth.machinery.kinds import Kind
from berth_apiserver.rules import formats
from berth_apiserver.store.layout import Name

# No vowels, so no words; and none of the digits that look like them.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX = 5
# A generated name fits in a DNS label.
_MAX_PREFIX = 63 - _SUFFIX
# Every bind names a node.
_fault_of = lru_cache(8192)(formats.dns_subdomain)


def is_valid(name: str) -> bool:
    """Whether a node, a pod or an election may be called this."""
    return len(name) <= 253 and not _fault_of(name)


def name(kind: Kind, namespace: str, name: str) -> Name:
    return (namespace or "default") if kind.namespaced else "", name


def shown(kind: Kind, name: str) -> str:
    """As Kubernetes' errors name an object: `deployments.apps "web"`."""
    return f'{f"{kind.plural}.{kind.group}".rstrip(".")} "{name[:253]}"'


def not_found(kind: Kind, name: str) -> NotFound:
    return NotFound(f"{shown(kind, name)} not found")


def uid(seed: str, name: Name) -> str:
    """The same for the same seed, which is how a repeated create knows its own object."""
    return str(uuid.UUID(bytes=_digest(f"{seed}/{name[0]}/{name[1]}"), version=4))


def generated(seed: str, prefix: str) -> Iterator[str]:
    """Names to try for a `generateName`, always in the same order for the same seed."""
    for attempt in itertools.count():
        letters = (_ALPHABET[byte % len(_ALPHABET)] for byte in _digest(f"{seed}#{attempt}")[:_SUFFIX])
        yield prefix[:_MAX_PREFIX] + "".join(letters)


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
