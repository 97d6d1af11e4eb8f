"""Rules by message class, and the one walk that applies them.

A rule is declared once for a message, and holds wherever that message appears: `fields` for what
concerns one field, `@defaults` for defaults that depend on other fields, `@checks` for the rest. `validate`
fills in defaults on its way down and checks on its way up, so a check sees defaulted values. They may
still be invalid, and a check must not trip over them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

from google.protobuf.message import Message

from berth import api
from berth.machinery.kinds import Object
from berth_apiserver.rules.errors import MAX_ERRORS, Errors, either, entry, join, quote, step, under
from berth_apiserver.rules.formats import Format, dns_subdomain

Check: TypeAlias = Callable[[Any], Errors]
Fill: TypeAlias = Callable[[Any], None]
PriorityClasses: TypeAlias = Callable[[], Iterable[api.PriorityClass]]
_Rule = TypeVar("_Rule", bound=Check | Fill)

# Messages that are often identical across objects, so that validating them is worth caching.
_COMMON = {each.DESCRIPTOR for each in (api.PodSpec, api.PodCondition, api.JobCondition, api.ContainerState)}
# Larger messages are rare, and would swell the cache.
_CACHE_ENTRIES, _MAX_CACHED_BYTES = 1024, 16 << 10


class Default(NamedTuple):
    """The value of a field that isn't set."""

    value: str | int | Message | None


class Required(NamedTuple):
    """The field must be set."""

    advice: str = ""


class Whole(NamedTuple):
    """A check of a whole list, map or message. A bare format applies to a scalar, or to each in a list."""

    check: Check


Rule: TypeAlias = Format | Default | Required | Whole

REQUIRED = Required()
# For a message that Kubernetes holds by value: leaving it out is the same as writing `{}`.
ALWAYS = Default(None)


@dataclass(slots=True)
class _MessageRules:
    defaults: list[tuple[str, bool, Any]] = field(default_factory=list)  # name, has presence, value
    fills: list[Fill] = field(default_factory=list)
    required: list[tuple[str, bool, str, str]] = field(default_factory=list)  # name, has presence, path, why
    formats: dict[Any, Format] = field(default_factory=dict)  # by field descriptor
    visits: dict[Any, list[Check]] = field(default_factory=dict)  # by field descriptor
    checks: list[Check] = field(default_factory=list)


@cache
def _rules_of(message: Any) -> _MessageRules:
    declared = _MessageRules()
    for member in message.DESCRIPTOR.fields:
        if not (inner := member.message_type):
            continue
        if not inner.GetOptions().map_entry:
            visit = _validate_common if inner in _COMMON else validate
            declared.visits[member] = [partial(_validate_items, visit) if member.is_repeated else visit]
        elif inner.fields_by_name["value"].message_type:
            declared.visits[member] = [_validate_entries]
        if not step(member):
            declared.defaults.append((member.name, True, None))
    return declared


def fields(*messages: Any, **rules: Rule | tuple[Rule, ...]) -> None:
    """Declare one rule, or a tuple of them, for each named field of these messages."""
    for message in messages:
        for name, given in rules.items():
            listed: Any = given if type(given) is tuple else (given,)
            # Required comes last, because it borrows the words of the field's format.
            for rule in sorted(listed, key=lambda rule: isinstance(rule, Required)):
                _declare(_rules_of(message), message.DESCRIPTOR.fields_by_name[name], rule)


def _declare(declared: _MessageRules, member: Any, rule: Rule) -> None:
    if isinstance(rule, Default):
        declared.defaults.append((member.name, member.has_presence, rule.value))
    elif isinstance(rule, Required):
        format = declared.formats.get(member)
        why = f"is required: {rule.advice}" if rule.advice else format and format(member.default_value)
        declared.required.append((member.name, member.has_presence, step(member), why or "is required"))
    elif isinstance(rule, Whole):
        declared.visits.setdefault(member, []).append(rule.check)
    elif member.is_repeated:
        declared.visits.setdefault(member, []).append(partial(_format_items, rule))
    else:
        declared.formats[member] = rule


def defaults(*messages: Any) -> Callable[[_Rule], _Rule]:
    return partial(_append, [_rules_of(message).fills for message in messages])


def checks(*messages: Any) -> Callable[[_Rule], _Rule]:
    return partial(_append, [_rules_of(message).checks for message in messages])


def _append(lists: list[list[Any]], rule: _Rule) -> _Rule:
    for each in lists:
        each.append(rule)
    return rule


def validate(message: Any) -> Errors:
    """Default and check a message and all that it holds. A generator: nothing happens until it is read."""
    declared = _rules_of(message.__class__)
    for name, has_presence, value in declared.defaults:
        if not (message.HasField(name) if has_presence else getattr(message, name)):
            if value is None:
                getattr(message, name).SetInParent()
            elif isinstance(value, str | int):
                setattr(message, name, value)
            else:
                getattr(message, name).CopyFrom(value)
    for fill in declared.fills:
        fill(message)
    for name, has_presence, path, missing in declared.required:
        if not (message.HasField(name) if has_presence else getattr(message, name)):
            yield path, missing
    formats, visits = declared.formats, declared.visits
    for member, value in message.ListFields() if formats or visits else ():
        if member in formats:
            if why := formats[member](value):
                yield step(member), why
        elif member in visits:
            for visit in visits[member]:
                for path, why in visit(value):
                    yield join(step(member), path), why
    for check in declared.checks:
        yield from check(message)


def memoized(check: Check) -> Check:
    """The same check, but run once for messages that are equal, as those of one template are.

    It must depend on nothing but the message, whose parts the caller must not hold on to.
    """

    @lru_cache(_CACHE_ENTRIES)
    def outcome(kind: Any, given: bytes) -> tuple[bytes, tuple[tuple[str, str], ...]]:
        message = kind.FromString(given)
        errors = tuple(islice(check(message), MAX_ERRORS + 1))
        return message.SerializeToString(deterministic=True), errors

    def cached(message: Any) -> Errors:
        given = message.SerializeToString(deterministic=True)
        if len(given) > _MAX_CACHED_BYTES:
            return check(message)
        defaulted, errors = outcome(message.__class__, given)
        if defaulted != given:
            message.ParseFromString(defaulted)
        return iter(errors)

    return cached


_validate_common = memoized(validate)


def _validate_items(validate_item: Check, items: Any) -> Errors:
    # Slicing is much quicker than iterating over a protobuf list.
    for index, item in enumerate(items[:]):
        for path, why in validate_item(item):
            yield join(f"[{index}]", path), why


def _validate_entries(entries: Mapping[str, Message]) -> Errors:
    for key in sorted(entries):
        for path, why in validate(entries[key]):
            yield join(entry(key), path), why


def _format_items(format: Format, items: Iterable[Any]) -> Errors:
    for index, item in enumerate(items):
        if why := format(item):
            yield f"[{index}]", why


def unique(name: str) -> Whole:
    """No two items of a list have the same, non-empty value in this member."""

    def check(items: Any) -> Errors:
        seen = set()
        for index, item in enumerate(items[:] if len(items) > 1 else ()):
            if (value := getattr(item, name)) and value in seen:
                member = step(item.DESCRIPTOR.fields_by_name[name])
                yield f"[{index}].{member}", f"{quote(value)} is used twice: each must be different"
            seen.add(value)

    return Whole(check)


def at_most(count: int) -> Whole:
    def check(items: Any) -> Errors:
        if len(items) > count:
            yield "", f"may have at most {count} items, not {len(items)}"

    return Whole(check)


def exactly_one(message: Any, *names: str) -> Errors:
    """One of these members, or of all members if none is named, is set and the others are not."""
    members = [each for each in message.DESCRIPTOR.fields if not names or each.name in names]
    given = [step(member) for member, _ in message.ListFields() if member in members]
    if not given:
        yield "", f"needs one of {either(map(step, members))}"
    for extra in given[1:]:
        yield extra, f"may not be set together with {given[0]}: keep one of them"


@dataclass(frozen=True)
class KindRules:
    """What a kind adds to its messages' rules. `create`, `update` and `status` call `validate` themselves."""

    name: Format = dns_subdomain
    # Runs first, with the old object or None: the rules that depend on the cluster's PriorityClasses.
    admit: Callable[[Any, Any, PriorityClasses], Errors] | None = None
    create: Check = validate
    update: Callable[[Any, Any], Errors] = lambda obj, _: validate(obj)
    status: Callable[[Any, Any], Errors] = lambda obj, _: under("status", validate(obj.status))
    # The parts whose change raises the generation. A kind with none has no generation.
    generation: tuple[str, ...] = ()


KIND_RULES: dict[type[Object], KindRules] = {}


def kind_rules(*messages: type[Object], **rules: Any) -> None:
    """Declare these kinds' `KindRules`. A kind that has none is read-only."""
    KIND_RULES.update(dict.fromkeys(messages, KindRules(**rules)))
