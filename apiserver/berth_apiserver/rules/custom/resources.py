"""Prunes, defaults and validates a custom resource by its definition."""

import json
import time
from functools import partial
from typing import Any

from berth import api
from berth.errors import FieldError, Invalid
from berth.machinery import codec, scalars
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind
from berth_apiserver.rules.custom import cel_rules, json_schema, structural
from berth_apiserver.rules.custom.cel_rules import ABSENT
from berth_apiserver.rules.custom.structural import Node
from berth_apiserver.rules.errors import Errors, entry, join, under
from berth_apiserver.rules.schema import KindRules, validate

# The CPU time that all the CEL rules of one object may take. They block the event loop meanwhile.
MAX_RULE_SECONDS = 0.5


def rules_of(kind: CustomKind) -> KindRules:
    return KindRules(
        create=partial(_prepare, kind, False),
        update=partial(_prepare, kind, False),
        status=partial(_prepare, kind, True),
        generation=("content",),
    )


def _prepare(
    kind: CustomKind, of_status: bool, obj: api.CustomResource, old: api.CustomResource | None = None
) -> Errors:
    yield from under("metadata", validate(obj.metadata))
    root = structural.of(kind)
    try:
        given, stored = _parsed(obj), _parsed(old) if old else {}
        if kind.has_status:
            rest, status = (stored, given) if of_status else (given, stored)
            given = {name: value for name, value in rest.items() if name != "status"}
            given |= {"status": status["status"]} if "status" in status else {}
        value, before = (_whole(kind, obj.metadata, each, root) for each in (given, stored))
        content = {
            name: item for name, item in value.items() if name not in ("apiVersion", "kind", "metadata")
        }
        # Defaults that the schema has gained since are no change by this writer.
        if old is None or value != before:
            obj.content.raw = scalars.FORMS["RawExtension"].read(content)["raw"]
        else:
            obj.content.CopyFrom(old.content)
    except Invalid as error:
        yield from error.fields or [FieldError("", str(error))]
        return
    storage = next(each.name for each in kind.definition.spec.versions if each.storage)
    obj.api_version, obj.kind, obj.plural = f"{kind.group}/{storage}", kind.name, kind.plural
    yield from faults(value, before if old else ABSENT, root)
    if kind.has_scale:
        yield from _replicas(value, kind.version.subresources.scale)


def _parsed(obj: api.CustomResource) -> Json:
    try:
        content = json.loads(obj.content.raw or b"{}")
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise Invalid.at("content", "must be a JSON object")
    return content


def _whole(kind: CustomKind, meta: api.ObjectMeta, content: Json, root: Node) -> Json:
    """The pruned and defaulted object to validate. Its metadata has only the names, as in Kubernetes."""
    names = {key: name for key, name in (("name", meta.name), ("generateName", meta.generate_name)) if name}
    header = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": names}
    return dict(structural.Pruner().value(content | header, root))


def faults(value: Any, old: Any, node: Node) -> Errors:
    """Validate with ratcheting, as Kubernetes does: an unchanged value passes even if now invalid."""
    is_sound = True
    try:
        for steps, missing, why in json_schema.faults(json_schema.validator(node), value):
            if at_path(value, steps) != at_path(old, steps):
                is_sound = False
                yield shown([*steps, missing] if missing else steps), why
    except ValueError:
        yield "", "holds a number that is too large"
        return
    if is_sound:
        yield from _extension_errors(value, old, node, time.thread_time() + MAX_RULE_SECONDS)


def shown(steps: list[str | int]) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{entry(step)[1:-1]}" for step in steps)
    return path.removeprefix(".")


def at_path(value: Any, steps: list[str | int] | list[str]) -> Any:
    for step in steps:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value


def _extension_errors(value: Any, old: Any, node: Node | None, deadline: float) -> Errors:
    """Check the CEL rules, and that the items of `set` and `map` lists are unique."""
    if node is None or value is None or not node.has_extension_checks:
        return
    yield from _rules(value, ABSENT if old is None else old, node, deadline)
    if isinstance(value, dict):
        for name, item in value.items():
            for path, why in _extension_errors(item, at_path(old, [name]), node.member(name), deadline):
                yield join(shown([name]), path), why
    elif isinstance(value, list):
        is_unchanged, seen = value == old, set()
        # Only in a list of type `map` can an item be matched with its old value.
        is_map = node.list_type == "map" and isinstance(old, list)
        earlier = {node.identity(item): item for item in old} if is_map else {}
        for index, item in enumerate(value):
            identity = node.identity(item) if node.list_type != "atomic" else str(index)
            if identity in seen and not is_unchanged:
                yield f"[{index}]", "is a duplicate of an earlier item"
            seen.add(identity)
            was = item if is_unchanged else earlier.get(identity, ABSENT)
            yield from under(f"[{index}]", _extension_errors(item, was, node.items, deadline))


def _rules(value: Any, old: Any, node: Node, deadline: float) -> Errors:
    due = [rule for rule in node.rules if cel_rules.is_transition(rule) or value != old]
    seen = (cel_rules.typed(value, node), cel_rules.typed(old, node)) if due else ()
    for rule in due:
        if time.thread_time() > deadline:
            yield "", f"is too much to check: an object's rules may take {MAX_RULE_SECONDS} s in all"
        elif why := cel_rules.violation(rule, *seen):
            yield rule.get("fieldPath", "").removeprefix("."), why


def _replicas(value: Json, scale: api.CustomResourceSubresourceScale) -> Errors:
    for path in (scale.spec_replicas_path, scale.status_replicas_path):
        count = at_path(value, path.split(".")[1:])
        if count is not ABSENT and not (type(count) is int and 0 <= count < 2**31):
            yield path.removeprefix("."), "must be a whole number from 0 to 2147483647"


def field_value(obj: api.CustomResource, path: str) -> Any:
    """For a field selector. What is missing is empty."""
    found = at_path(codec.to_json(obj.content), path.split("."))
    return "" if found is ABSENT else found
