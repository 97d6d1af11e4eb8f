"""LimitRanges: which are valid, and what Kubernetes' LimitRanger makes of them for pods and claims."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from berth import api
from berth.conventions import placement
from berth.machinery import limits, quantity
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, entry, quote
from berth_apiserver.rules.resources import Quantities, amounts, forbids_overcommit, millis
from berth_apiserver.rules.schema import ALWAYS, REQUIRED, checks, defaults, fields, kind_rules, unique

ANNOTATION = "kubernetes.io/limit-ranger"
_CLAIM = "PersistentVolumeClaim"
_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_standard_type = formats.one_of("Container", "Pod", _CLAIM)


def _type(text: str) -> str | None:
    return formats.qualified_name(text) if "/" in text else _standard_type(text)


fields(api.LimitRange, spec=ALWAYS)
fields(api.LimitRangeSpec, limits=unique("type"))
fields(api.LimitRangeItem, type=(REQUIRED, _type))
kind_rules(api.LimitRange)


@defaults(api.LimitRangeItem)
def _container_defaults(item: api.LimitRangeItem) -> None:
    if item.type == "Container":
        _fill(item.default, item.max)
        _fill(item.default_request, item.default)
        _fill(item.default_request, item.min)


def _fill(target: Quantities, source: Quantities, but: Iterable[str] = ()) -> list[str]:
    """Add the entries that `target` lacks, and return their names."""
    names = sorted({*source}.difference(target, but))
    for name in names:
        target[name].string = source[name].string
    return names


@checks(api.LimitRangeItem)
def _item(item: api.LimitRangeItem) -> Errors:
    rising = {
        "min": item.min,
        "defaultRequest": item.default_request,
        "default": item.default,
        "max": item.max,
    }
    for path, given in (*rising.items(), ("maxLimitRequestRatio", item.max_limit_request_ratio)):
        if item.type == "Pod" and given and path.startswith("default"):
            yield path, "may not be set when type is Pod: defaults are for containers"
        known = _RESOURCES if item.type in ("Container", "Pod") else (*_RESOURCES, "storage")
        for name in sorted(given):
            is_free = "/" in name or name.startswith("hugepages-")
            yield from at(
                f"{path}{entry(name)}", (formats.qualified_name if is_free else formats.one_of(*known))(name)
            )
    if item.type == _CLAIM and "storage" not in item.min and "storage" not in item.max:
        yield "", "needs a min or a max for storage"
    found = {path: amounts(given) for path, given in rising.items()}
    for lower, upper in combinations(rising, 2):
        for name, amount in found[lower].items():
            if amount > found[upper].get(name, amount):
                yield (
                    f"{lower}{entry(name)}",
                    f"must be at most {upper}, which is {rising[upper][name].string}",
                )
    for name, ratio in amounts(item.max_limit_request_ratio).items():
        least, most = found["min"].get(name, 0), found["max"].get(name)
        if ratio < 1000 or (most is not None and ratio * least > most * 1000):
            yield f"maxLimitRequestRatio{entry(name)}", "must be at least 1, and at most max divided by min"
    for name, amount in found["default"].items():
        if forbids_overcommit(name) and found["defaultRequest"].get(name, amount) != amount:
            yield (
                f"defaultRequest{entry(name)}",
                f"must equal default, as {quote(name)} can't be overcommitted",
            )


def apply_defaults(pod: api.Pod, ranges: Iterable[api.LimitRange]) -> None:
    """For a new pod, before it is validated. Of several LimitRanges the first to give a default wins."""
    told = []
    for item in (item for each in ranges for item in each.spec.limits if item.type == "Container"):
        for what, group in (("container", pod.spec.containers), ("init container", pod.spec.init_containers)):
            # Validation will refuse a pod with more.
            for container in group[: limits.FIELDS["PodSpec.containers"]]:
                asked = container.resources
                # A limit of the container's own will be its request too.
                if names := _fill(asked.requests, item.default_request, but=asked.limits):
                    told.append(f"{', '.join(names)} request for {what} {container.name}")
                if names := _fill(asked.limits, item.default):
                    told.append(f"{', '.join(names)} limit for {what} {container.name}")
    if told:
        pod.metadata.annotations[ANNOTATION] = f"LimitRanger plugin set: {'; '.join(told)}"


def violations(obj: api.Pod | api.PersistentVolumeClaim, ranges: Iterable[api.LimitRange]) -> Iterator[str]:
    """How a valid object is out of range, in Kubernetes' words."""
    for item in (item for each in ranges for item in each.spec.limits):
        if isinstance(obj, api.PersistentVolumeClaim):
            if item.type == _CLAIM:
                yield from _out_of_range(item, _texts(obj.spec.resources.requests), {})
        elif item.type == "Container":
            for container in obj.spec.containers[:] + obj.spec.init_containers[:]:
                asked = container.resources
                yield from _out_of_range(item, _texts(asked.requests), _texts(asked.limits))
        elif item.type == "Pod":
            totals = (
                {name: quantity.show(name, count) for name, count in side(obj.spec).items()}
                for side in (placement.requests, placement.limits)
            )
            yield from _out_of_range(item, *totals)


def _texts(quantities: Quantities) -> dict[str, str]:
    return {name: quantities[name].string for name in quantities}


def _out_of_range(
    item: api.LimitRangeItem, requests: Mapping[str, str], limits: Mapping[str, str]
) -> Iterator[str]:
    sides = {"request": requests, "limit": limits}
    for word, bounds, sign, order in (
        ("minimum", item.min, -1, ("request", "limit")),
        ("maximum", item.max, 1, ("request",) if item.type == _CLAIM else ("limit", "request")),
    ):
        for name, bound in sorted(_texts(bounds).items()):
            rule = f"{word} {name} usage per {item.type} is {bound}"
            if name not in sides[order[0]]:
                yield f"{rule}.  No {order[0]} is specified"
                continue
            for side in order:
                if sign * (_amount(given := sides[side].get(name, bound)) - _amount(bound)) > 0:
                    yield f"{rule}, but {side} is {given}"
                    break
    for name, ratio in sorted(_texts(item.max_limit_request_ratio).items()) if item.type != _CLAIM else ():
        rule = f"{name} max limit to request ratio per {item.type} is {ratio}"
        request, limit = (_amount(each.get(name, "0")) for each in (requests, limits))
        if not (request and limit):
            side = "limit" if request else "request"
            yield f"{rule}, but no {side} is specified or {side} is 0"
        elif limit * 1000 > request * _amount(ratio):
            yield f"{rule}, but provided ratio is {limit / request:f}"


def _amount(text: str) -> int:
    return millis(text) or 0
