"""Runs the CEL rules of `x-kubernetes-validations`."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from berth.errors import Invalid
from berth.machinery import durations, quantity
from berth.machinery.codec import Json
from berth_apiserver.rules.custom.structural import Node
from berth_apiserver.rules.errors import quote

# Stands for the old value when there is none, as in a create.
ABSENT: Any = object()
_KEYWORDS = "true false null in as break const continue else for function if import let loop package"
_RESERVED = {*_KEYWORDS.split(), "namespace", "return", "var", "void", "while"}
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def test(text: str) -> bool:
        with contextlib.suppress(ValueError, Invalid):
            return parse(text) is not False
        return False

    return test


_TESTS = {
    "isIP": _parses(ipaddress.ip_address),
    "isCIDR": _parses(lambda text: "/" in text and ipaddress.ip_interface(text)),
    "isURL": _parses(lambda text: bool(urlsplit(text).scheme or text.startswith("/"))),
    "isQuantity": _parses(quantity.parse),
}


@cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_lists, ext_optional, ext_strings

    return cel.NewEnv(
        variables=dict.fromkeys(("self", "oldSelf"), cel.Type.DYN),
        extensions=[ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_optional.ExtOptional()],
        functions=[
            cel.FunctionDecl(name, [cel.Overload(name, cel.Type.BOOL, [cel.Type.STRING], impl=test)])
            for name, test in _TESTS.items()
        ],
    )


@lru_cache(maxsize=4096)
def _program(text: str, is_checked: bool = True) -> Any:
    """The compiled expression, or else why there is none."""
    try:
        return _environment().compile(text, disable_check=not is_checked)
    except RuntimeError as error:
        return re.sub(r"^.*?<input>:[\d:-]+ ", "", str(error).partition("\n")[0])[:200]


def syntax_error(text: str) -> str:
    return found if compile_error(text) and isinstance(found := _program(text, False), str) else ""


def compile_error(text: str) -> str:
    """Why an expression cannot be run here, such as a function that only Kubernetes has."""
    return found if isinstance(found := _program(text), str) else ""


def is_transition(rule: Json) -> bool:
    return bool(re.search(r"\boldSelf\b", rule["rule"]))


def violation(rule: Json, value: Any, old: Any) -> str:
    """Why the value breaks the rule, or "". Both values come from `typed`."""
    if old is ABSENT and is_transition(rule) and not rule.get("optionalOldSelf"):
        return ""

    def run(text: str) -> Any:
        if rule.get("optionalOldSelf"):
            # The library takes no optional as a variable, so this rebinds the name to one.
            text = f"[optional.{'none()' if old is ABSENT else 'of(oldSelf)'}].map(oldSelf, {text}\n)[0]"
        if why := compile_error(text):
            raise RuntimeError(why)
        result = _program(text).eval(data={"self": value, "oldSelf": None if old is ABSENT else old})
        if result.type().name() == "ERROR":
            raise RuntimeError(result.plain_value())
        return result.plain_value()

    try:
        if run(rule["rule"]) is True:
            return ""
    except RuntimeError as error:
        # A rule that cannot be run has not been met.
        return f"cannot be checked against the rule {quote(rule['rule'])}: {quote(str(error))}"
    message = rule.get("message") or f"failed rule: {rule['rule']}"
    with contextlib.suppress(RuntimeError):
        message = ("messageExpression" in rule and run(rule["messageExpression"])) or message
    return " ".join(str(message)[:500].split())


def typed(value: Any, node: Node | None) -> Any:
    """A value as rules see it: with the types that its schema gives, and names that CEL can spell."""
    if node is None or value is ABSENT:
        return value
    if isinstance(value, list):
        return [typed(item, node.items) for item in value]
    if isinstance(value, dict):
        members = {}
        for name, item in value.items():
            if name not in node.properties:
                members[name] = typed(item, node.rest)
            elif item is not None:
                # Since Kubernetes 1.31, a reserved word may be written with or without its escape.
                spellings = (name, f"__{name}__") if name in _RESERVED else (_escaped(name),)
                members |= dict.fromkeys(spellings, typed(item, node.properties[name]))
        return members
    with contextlib.suppress(ValueError, OverflowError, TypeError):
        return _scalar(value, node.schema.get("type"), node.schema.get("format"))
    return value


def _escaped(name: str) -> str:
    return re.sub(r"__|[./-]", lambda found: _ESCAPES[found[0]], name)


def _scalar(value: Any, type: str | None, format: str | None) -> Any:
    if type == "number":
        return float(value)
    if type == "string" and format in ("date", "date-time"):
        (moment := Timestamp()).FromJsonString(value + "T00:00:00Z" * (format == "date"))
        return moment
    if type == "string" and format == "duration" and (seconds := durations.seconds(value)) is not None:
        (length := Duration()).FromNanoseconds(round(seconds * 1e9))
        return length
    return base64.b64decode(value) if (type, format) == ("string", "byte") else value
