"""The JSON that Kubernetes' extenders speak. A reply that makes no sense raises ValueError."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from berth import BerthError, api
from berth.machinery import codec
from berth_scheduler.core import FailedNode

_LONGEST_REASON = 200
_JSON_TYPES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


class ExtenderError(BerthError):
    """An extender gave no answer that can be used."""


def request(pod: api.Pod, nodes: Mapping[str, api.Node], names_only: bool) -> bytes:
    # Node by node, so that a thread which runs this lets the others have their turns.
    items = (json.dumps(codec.to_manifest(node)) for node in nodes.values())
    whole = "null" if names_only else f'{{"metadata": {{}}, "items": [{",".join(items)}]}}'
    names = json.dumps([*nodes] if names_only else None)
    return f'{{"Pod": {json.dumps(codec.to_manifest(pod))}, "Nodes": {whole}, "NodeNames": {names}}}'.encode()


def failed_nodes(body: bytes, asked: Collection[str], names_only: bool) -> dict[str, FailedNode]:
    """Read a filter's reply: why each node that it doesn't pass is ruled out."""
    reply = _parse(body, dict)
    if error := _field(reply, "Error", str):
        raise ValueError(error[:_LONGEST_REASON])
    if names_only and (names := _field(reply, "NodeNames", list)) is not None:
        passed = {_checked(name, "each of NodeNames", str) for name in names}
    else:
        items = _field(_field(reply, "Nodes", dict), "items", list) or ()
        passed = {_field(_field(item, "metadata", dict), "name", str) for item in items}
    if unknown := [name for name in passed if name not in asked]:
        raise ValueError(f"it passed the node {unknown[0]!r:.100}, which it was not asked about")
    found = {name: FailedNode() for name in asked if name not in passed}
    for key, resolvable in (("FailedNodes", True), ("FailedAndUnresolvableNodes", False)):
        for name, reason in (_field(reply, key, dict) or {}).items():
            if name in found:
                text = _checked(reason, f"each reason in {key}", str) or FailedNode().reason
                found[name] = FailedNode(text[:_LONGEST_REASON], resolvable)
    return found


def scores(body: bytes, asked: Collection[str]) -> dict[str, int]:
    """Read a prioritizer's reply. As in Kubernetes, a score need not lie between 0 and 10."""
    found: dict[str, int] = {}
    for item in _parse(body, list) or ():
        name, score = _field(item, "Host", str), _field(item, "Score", int) or 0
        if abs(score) >= 2**63:
            raise ValueError("a Score is too large")
        if name in asked:
            found[name] = found.get(name, 0) + score
    return found


def _parse(body: bytes, kind: type) -> Any:
    try:
        return _checked(json.loads(body), "the reply", kind)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"the reply is not JSON: {error}") from error


def _field(parent: Any, key: str, kind: type) -> Any:
    """Keys match in any case, and null is as good as absent: that is how Go reads JSON."""
    members = _checked(parent, f"what holds {key}", dict) or {}
    return _checked(
        next((value for name, value in members.items() if name.lower() == key.lower()), None), key, kind
    )


def _checked(value: Any, what: str, kind: type) -> Any:
    if value is not None and type(value) is not kind:
        raise ValueError(f"{what} must be {_JSON_TYPES[kind]}")
    return value
