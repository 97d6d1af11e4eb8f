"""What all kinds share: metadata, label selectors, times and numbers that may be percentages."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from berth import api
from berth.conventions import finalizers
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, quote
from berth_apiserver.rules.formats import Format, between, non_negative, one_of, qualified_name
from berth_apiserver.rules.schema import REQUIRED, Whole, checks, fields, unique

MAX_ANNOTATION_BYTES = 256 * 1024
_STANDARD_FINALIZERS = ("kubernetes", *finalizers.COLLECTORS, finalizers.INSTANCES)


def check_identity(obj: Object, name: Format) -> Errors:
    meta = obj.metadata
    if why := name(meta.name):
        yield "metadata.name", why if meta.name else "is required: give a name or a generateName"
    if not kinds.of(obj).namespaced:
        meta.ClearField("namespace")
    elif why := formats.dns_label(meta.namespace):
        yield "metadata.namespace", why


def check_finalizers_kept(meta: api.ObjectMeta, old: api.ObjectMeta) -> Errors:
    if old.HasField("deletion_timestamp"):
        for added in sorted(set(meta.finalizers) - set(old.finalizers)):
            yield "metadata.finalizers", f"{quote(added)} cannot be added while the object is being deleted"


def _labels(labels: Mapping[str, str]) -> Errors:
    for key in sorted(labels):
        value = labels[key]
        if why := (_cached_label if len(key) + len(value) < 400 else _label)(key, value):
            yield "", why


def _label(key: str, value: str) -> str | None:
    if why := qualified_name(key):
        return why if key else "has an empty key"
    return (why := formats.label_value(value)) and f"under {quote(key)}, {why}"


# Cached, since replicas share labels. Labels too long to be valid bypass the cache, to bound its memory.
_cached_label = lru_cache(4096)(_label)


def _annotations(annotations: Mapping[str, str]) -> Errors:
    size = 0
    for key in sorted(annotations):
        size += len(key.encode()) + len(annotations[key].encode())
        if why := formats.caseless_key(key):
            yield "", why if key else "has an empty key"
    if size > MAX_ANNOTATION_BYTES:
        yield "", f"may have at most {MAX_ANNOTATION_BYTES} bytes in all, not {size}"


def _owners(owners: Sequence[api.OwnerReference]) -> Errors:
    if len(owners) > 1 and len({owner.uid for owner in owners if owner.controller}) > 1:
        yield "", "only one owner may have controller: true"


def finalizer(name: str) -> str | None:
    if "/" in name or name in _STANDARD_FINALIZERS:
        return qualified_name(name)
    return f"{quote(name)} needs a domain, as in example.com/cleanup"


def _finalizers(names: Sequence[str]) -> Errors:
    if finalizers.ORPHAN in names and finalizers.FOREGROUND in names:
        yield "", "orphan and foregroundDeletion exclude each other"


LABELS = Whole(_labels)
_api_version = formats.pattern(r"(?:[^/]*/)?[^/]+", 317, "an API version", "write it like v1 or apps/v1")
# The years 1 to 9999, which is all that a manifest can spell.
_seconds = between(-62_135_596_800, 253_402_300_799)

fields(
    api.ObjectMeta,
    generation=non_negative,
    labels=LABELS,
    annotations=Whole(_annotations),
    owner_references=Whole(_owners),
    finalizers=(finalizer, Whole(_finalizers)),
)
fields(api.OwnerReference, api_version=(REQUIRED, _api_version), kind=REQUIRED, name=REQUIRED, uid=REQUIRED)
fields(api.Time, api.MicroTime, seconds=_seconds, nanos=between(0, 999_999_999))
fields(api.IntOrString, type=between(0, 1))
fields(api.LabelSelector, match_labels=LABELS)
fields(
    api.LabelSelectorRequirement,
    key=(REQUIRED, qualified_name),
    operator=(REQUIRED, one_of("In", "NotIn", "Exists", "DoesNotExist")),
    values=formats.label_value,
)
fields(
    api.Condition,
    type=(REQUIRED, qualified_name),
    status=(REQUIRED, one_of("True", "False", "Unknown")),
    observed_generation=non_negative,
)
fields(api.ServiceStatus, api.PodDisruptionBudgetStatus, conditions=unique("type"))


@checks(api.FieldsV1)
def _managed_fields(managed: api.FieldsV1) -> Errors:
    try:
        json.loads(managed.raw or b"{}")
    except (ValueError, RecursionError):
        yield "", "is not JSON"


@checks(api.LabelSelectorRequirement, api.NodeSelectorRequirement)
def _values_suit_operator(requirement: api.LabelSelectorRequirement) -> Errors:
    operator, count = requirement.operator, len(requirement.values)
    if operator in ("In", "NotIn") and not count:
        yield "values", f"is required: {operator} needs at least one value"
    elif operator in ("Exists", "DoesNotExist") and count:
        yield "values", f"must be empty with {operator}: use In or NotIn to compare values"
    elif operator in ("Gt", "Lt") and count != 1:
        yield "values", f"must have exactly one value with {operator}, not {count}"


def number(value: api.IntOrString) -> int | None:
    """The count or the percentage, or None if it is neither."""
    if not value.type:
        return value.int_val
    return int(value.str_val[:-1]) if re.fullmatch(r"[0-9]{1,18}%", value.str_val) else None


def _count_or_percent(value: api.IntOrString) -> Errors:
    amount = number(value)
    if amount is None:
        yield "", f"{quote(value.str_val)} must be a number without quotes, or a percentage such as 25%"
    else:
        yield from at("", non_negative(amount))


def _share(value: api.IntOrString) -> Errors:
    yield from _count_or_percent(value)
    if value.type and (number(value) or 0) > 100:
        yield "", "must not be more than 100%"


def _port(value: api.IntOrString) -> Errors:
    return at("", formats.port_name(value.str_val) if value.type else formats.port_number(value.int_val))


COUNT_OR_PERCENT = Whole(_count_or_percent)
SHARE = Whole(_share)
PORT_OR_NAME = Whole(_port)


def counts(*statuses: type[Any]) -> None:
    """Declare that no number in these messages is negative."""
    for status in statuses:
        for member in status.DESCRIPTOR.fields:
            if member.type in (member.TYPE_INT32, member.TYPE_INT64):
                fields(status, **{member.name: non_negative})
