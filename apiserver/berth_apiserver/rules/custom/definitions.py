"""CustomResourceDefinitions. A CRD is served as soon as it is stored, so it is fully validated first."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from berth import api
from berth.errors import Invalid
from berth.machinery import catalog, objects
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind
from berth.manifests.syntax import TOO_DEEP, is_too_deep
from berth_apiserver.rules import formats
from berth_apiserver.rules.custom import cel_rules, json_schema, resources, structural
from berth_apiserver.rules.custom.structural import Node
from berth_apiserver.rules.errors import Errors, at, join, quote, under
from berth_apiserver.rules.formats import one_of, service_name
from berth_apiserver.rules.immutability import immutable
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    at_most,
    checks,
    defaults,
    fields,
    kind_rules,
    unique,
    validate,
)

_APPROVAL = "api-approved.kubernetes.io"
_NOT_STRUCTURAL = (
    "$ref",
    "additionalItems",
    "definitions",
    "dependencies",
    "patternProperties",
    "uniqueItems",
)
_kind_name = formats.pattern(
    r"[A-Za-z](?:[-A-Za-z0-9]*[A-Za-z0-9])?", 63, "a kind's name", "use letters and digits, as in Widget"
)


def _path_under(*roots: str) -> formats.Format:
    example = f"write it like .{roots[0]}.replicas"
    return formats.pattern(rf"\.(?:{'|'.join(roots)})(?:\.[^.\[\]]+)+", 300, "a field's path", example)


fields(api.CustomResourceDefinition, spec=ALWAYS)
fields(
    api.CustomResourceDefinitionSpec,
    group=(REQUIRED, formats.dns_subdomain),
    names=ALWAYS,
    scope=(REQUIRED, one_of("Namespaced", "Cluster")),
    versions=(REQUIRED, unique("name"), at_most(32)),
    conversion=ALWAYS,
)
fields(
    api.CustomResourceDefinitionNames,
    plural=(REQUIRED, service_name),
    singular=service_name,
    short_names=service_name,
    kind=(REQUIRED, _kind_name),
    list_kind=_kind_name,
    categories=service_name,
)
fields(
    api.CustomResourceDefinitionVersion,
    name=(REQUIRED, service_name),
    schema=ALWAYS,
    additional_printer_columns=at_most(64),
    selectable_fields=at_most(8),
)
fields(api.CustomResourceValidation, open_api_v3_schema=REQUIRED)
fields(api.CustomResourceConversion, strategy=(Default("None"), one_of("None", "Webhook")))
fields(
    api.CustomResourceSubresourceScale,
    spec_replicas_path=(REQUIRED, _path_under("spec")),
    status_replicas_path=(REQUIRED, _path_under("status")),
    label_selector_path=formats.or_empty(_path_under("status", "spec")),
)
fields(
    api.CustomResourceColumnDefinition,
    name=REQUIRED,
    type=(REQUIRED, one_of("integer", "number", "string", "boolean", "date")),
    json_path=(REQUIRED, formats.pattern(r"\..*", 1000, "a JSONPath", "start it with a dot")),
)
fields(api.SelectableField, json_path=(REQUIRED, _path_under("spec", r"(?!metadata\.)\w+")))


@defaults(api.CustomResourceDefinitionNames)
def _derived_names(names: api.CustomResourceDefinitionNames) -> None:
    names.singular = names.singular or names.kind.lower()
    names.list_kind = names.list_kind or f"{names.kind}List"


@checks(api.CustomResourceDefinition)
def _definition(definition: api.CustomResourceDefinition) -> Errors:
    spec = definition.spec
    if definition.metadata.name != (name := f"{spec.names.plural}.{spec.group}"):
        yield "metadata.name", f"must be the plural and the group: {quote(name)}"
    if "." not in spec.group:
        yield "spec.group", "must be a domain with a dot, such as example.com"
    if f".{spec.group}".endswith(".berth.dev"):
        yield "spec.group", "is Berth's own"
    is_protected = f".{spec.group}".endswith((".k8s.io", ".kubernetes.io"))
    if is_protected and not definition.metadata.annotations.get(_APPROVAL):
        yield f"metadata.annotations[{_APPROVAL}]", "is required in a group of the Kubernetes project"
    if sum(each.storage for each in spec.versions) != 1:
        yield "spec.versions", "must have exactly one version with storage: true"
    if spec.preserve_unknown_fields:
        yield "spec.preserveUnknownFields", "must be false: use x-kubernetes-preserve-unknown-fields"
    if spec.conversion.strategy == "Webhook" or spec.conversion.HasField("webhook"):
        yield "spec.conversion", "Berth calls no conversion webhooks: use the strategy None"


@cache
def _keywords() -> Any:
    """Checks that each keyword of a schema has the right type."""
    schema, names = {"$ref": "#"}, {"type": "array", "items": {"type": "string"}}
    text, flag = {"type": "string"}, {"type": "boolean"}
    rule = {
        "type": "object",
        "required": ["rule"],
        "properties": dict.fromkeys(("rule", "message", "messageExpression", "fieldPath"), text),
    }
    keywords = {
        "type": {"enum": ["object", "array", "string", "integer", "number", "boolean", ""]},
        "properties": {"type": "object", "additionalProperties": schema},
        "additionalProperties": {"if": flag, "else": schema},
        **dict.fromkeys(("items", "not"), schema),
        **dict.fromkeys(("allOf", "anyOf", "oneOf"), {"type": "array", "items": schema}),  # noqa: RUF024
        **dict.fromkeys(("required", "x-kubernetes-list-map-keys"), names),
        **dict.fromkeys(("pattern", "format"), text),
        "x-kubernetes-list-type": {"enum": ["atomic", "set", "map"]},
        "x-kubernetes-map-type": {"enum": ["atomic", "granular"]},
        "x-kubernetes-validations": {"type": "array", "items": rule},
    }
    return json_schema.compiled({"type": "object", "properties": keywords})


@checks(api.CustomResourceValidation)
def _validation(validation: api.CustomResourceValidation) -> Errors:
    if validation.HasField("open_api_v3_schema"):
        yield from under("openAPIV3Schema", _schema(validation.open_api_v3_schema.raw))


def _schema(raw: bytes) -> Errors:
    try:
        if is_too_deep(schema := json.loads(raw)):
            raise ValueError(TOO_DEEP)
        # Raises for a lone surrogate anywhere in the schema: JSON allows one, but CEL and RE2 do not.
        json.dumps(schema, ensure_ascii=False).encode()
        if faults := [*json_schema.faults(_keywords(), schema)]:
            yield from (
                (resources.shown([*at, missing] if missing else at), why) for at, missing, why in faults
            )
            return
        root = Node(schema, is_root=True)
        json_schema.validator(root)
    except (ValueError, RecursionError) as error:
        yield "", f"is not a schema: {str(error).partition(chr(10))[0][:300]}"
        return
    if schema.get("type") != "object":
        yield "type", "must be object at the root"
    for path, node in _nodes(root):
        yield from under(path, _structural(node))
        yield from under(path, _default(node))


def _nodes(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    yield path, node
    for step, child in node.children():
        yield from _nodes(child, join(path, step))


def _structural(node: Node) -> Errors:
    schema = node.schema
    if not (schema.get("type") or node.keeps_unknown or schema.get("x-kubernetes-int-or-string")):
        yield "type", "is required, unless x-kubernetes-preserve-unknown-fields or -int-or-string is true"
    if schema.get("type") == "array" and not node.items:
        yield "items", "is required in an array"
    if node.properties and schema.get("additionalProperties", True) is not True:
        yield "additionalProperties", "may not be set together with properties"
    for name in filter(schema.get, _NOT_STRUCTURAL):
        yield name, "is not allowed in a structural schema"
    if node.list_type == "map" and not (
        node.keys and node.items and {*node.keys} <= {*node.items.properties}
    ):
        yield "x-kubernetes-list-map-keys", "must name properties of the items, in a list of the type map"
    for index, rule in enumerate(node.rules):
        for name in ("rule", "messageExpression"):
            why = name in rule and cel_rules.syntax_error(rule[name])
            yield from at(f"x-kubernetes-validations[{index}].{name}", (why and f"is not CEL: {why}") or None)


def _default(node: Node) -> Errors:
    if (default := node.schema.get("default")) is None:
        return
    pruner = structural.Pruner()
    try:
        value = pruner.value(default, node)
    except Invalid as error:
        yield "default", str(error)
        return
    for path in pruner.unknown:
        yield join("default", quote(path)[1:-1]), "is not in the schema"
    for steps, missing, why in json_schema.faults(json_schema.validator(node), value):
        yield join("default", resources.shown([*steps, missing] if missing else steps)), why


def _accept(definition: api.CustomResourceDefinition, old: Any = None) -> Errors:
    yield from validate(definition)
    spec, status = definition.spec, definition.status
    if old:
        yield from under("spec", immutable(spec, old.spec, "group", "scope"))
        yield from under("spec.names", immutable(spec.names, old.spec.names, "plural", "kind"))
    for version in spec.versions:
        if version.storage and version.name not in status.stored_versions:
            status.stored_versions.append(version.name)
    for dropped in sorted({*status.stored_versions} - {each.name for each in spec.versions}):
        yield "spec.versions", f"must keep {quote(dropped)} while that is in status.storedVersions"
    status.accepted_names.CopyFrom(spec.names)
    for type, reason in (("NamesAccepted", "NoConflicts"), ("Established", "InitialNamesAccepted")):
        objects.set_condition(
            definition, type, "True", definition.metadata.creation_timestamp.seconds, reason
        )


def clashes(
    definition: api.CustomResourceDefinition, others: Iterable[api.CustomResourceDefinition]
) -> Errors:
    def spellings(of: api.CustomResourceDefinition) -> set[str]:
        names = of.spec.names
        return {names.plural, names.singular, names.kind, *names.short_names}

    for other in others:
        is_sibling = (
            other.spec.group == definition.spec.group and other.metadata.name != definition.metadata.name
        )
        if is_sibling and (shared := spellings(definition) & spellings(other)):
            yield "spec.names", f"{quote(min(shared))} is already a name of {other.metadata.name}"


def warnings(definition: api.CustomResourceDefinition) -> list[str]:
    if twin := catalog.built_in_twin(definition):
        return [f"Berth serves {twin.plural} itself, as {twin.api_version}: this definition changes nothing"]
    versions = (structural.of(CustomKind.defined(definition, each)) for each in definition.spec.versions)
    rules: Iterator[Json] = (rule for root in versions for _, node in _nodes(root) for rule in node.rules)
    unsupported = dict.fromkeys(filter(None, (cel_rules.compile_error(rule["rule"]) for rule in rules)))
    return [
        f"Berth cannot run a rule, and refuses any object that it applies to: {why}" for why in unsupported
    ][:10]


kind_rules(api.CustomResourceDefinition, create=_accept, update=_accept, generation=("spec",))
