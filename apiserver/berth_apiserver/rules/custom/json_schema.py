"""Checks a value against the JSON Schema in a structural schema.

The libraries are loaded on first use, so a cluster with no custom kinds does not pay for them.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from berth.machinery.codec import Json
from berth_apiserver.rules.custom.structural import Node
from berth_apiserver.rules.errors import quote

_SCHEMAS = ("items", "additionalProperties", "not")
_LISTS = ("allOf", "anyOf", "oneOf")
_PLAIN = (
    *("type", "enum", "required", "multipleOf", "minimum", "maximum", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
)
# As in Kubernetes, a format that is not known is no constraint.
_FORMATS = ("date", "date-time", "email", "hostname", "ipv4", "ipv6", "uuid")
_INTEGERS = {"int32": 2**31, "int64": 2**63}


@lru_cache(maxsize=4096)
def expression(pattern: str) -> Any:
    """Go's syntax, as in Kubernetes, and time that is linear in the text. Raises ValueError."""
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, 1 << 20
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"{quote(pattern)} is not a regular expression in RE2's syntax") from error


class _Pattern:
    def __init__(self, _parent: Json, pattern: str, _path: object) -> None:
        self._pattern, self._expression = pattern, expression(pattern)

    def validate(self, value: Any) -> None:
        if isinstance(value, str) and not self._expression.search(value):
            raise ValueError(f"must match {quote(self._pattern)}")


def _translated(schema: Json) -> Json:
    plain = {name: schema[name] for name in _PLAIN if schema.get(name) not in (None, [], "")}
    plain |= {name: _translated(schema[name]) for name in _SCHEMAS if isinstance(schema.get(name), dict)}
    plain |= {name: [*map(_translated, schema[name])] for name in _LISTS if schema.get(name)}
    plain["properties"] = {name: _translated(each) for name, each in schema.get("properties", {}).items()}
    if "required" in plain:
        plain["required"] = [*dict.fromkeys(plain["required"])]
    if schema.get("x-kubernetes-int-or-string"):
        plain["type"] = ["integer", "string"]
    if "pattern" in schema:
        plain["re2"] = schema["pattern"]
    if schema.get("format") in _FORMATS:
        plain["format"] = schema["format"]
    if end := _INTEGERS.get(schema.get("format", "")):
        plain = {"minimum": -end, "maximum": end - 1} | plain
    for side in ("minimum", "maximum"):
        if side in plain and schema.get(exclusive := f"exclusive{side.title()}"):
            plain[exclusive] = plain.pop(side)
    return {"if": {"type": "null"}, "else": plain} if schema.get("nullable") else plain


def compiled(schema: Json) -> Any:
    """Raises ValueError if that is no JSON Schema."""
    import jsonschema_rs

    # Only the keywords above get here, so there is no reference for the library to fetch.
    return jsonschema_rs.Draft202012Validator(
        schema, validate_formats=True, keywords={"re2": _Pattern}, mask="the value"
    )


@lru_cache(maxsize=1024)
def validator(node: Node) -> Any:
    return compiled(_translated(node.schema))


def faults(checker: Any, value: Any) -> Iterator[tuple[list[str | int], str, str]]:
    """For each fault: the steps to the value that has it, the member that it lacks if any, and why."""
    for error in checker.iter_errors(value):
        missing = getattr(error.kind, "property", "") if error.kind.name == "required" else ""
        yield error.instance_path, missing, "is required" if missing else error.message[:300]
