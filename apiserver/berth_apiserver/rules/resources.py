"""Quantities, and what containers and pods may ask for."""

import math
from collections.abc import Mapping
from functools import lru_cache

from berth import api
from berth.conventions import placement
from berth.errors import Invalid
from berth.machinery import quantity
from berth.util.wording import did_you_mean
from berth_apiserver.rules.errors import Errors, entry, quote
from berth_apiserver.rules.formats import qualified_name
from berth_apiserver.rules.schema import REQUIRED, Whole, checks, fields

Quantities = Mapping[str, api.Quantity]

_COMPUTE = ("cpu", "memory")
_STANDARD = (*_COMPUTE, "ephemeral-storage")
_HUGE_PAGES = "hugepages-"
# Longer than any valid quantity. Text is cut to this, so that a huge string never enters the cache.
_LONGEST = 100


@lru_cache(maxsize=4096)
def _read(text: str) -> tuple[str, int | None]:
    """The text to store and its thousandths, rounded up as in Kubernetes. None if it is no quantity."""
    try:
        exact = quantity.parse(text or "0") * 1000
    except Invalid:
        return text, None
    rounded = math.ceil(exact) if exact > 0 else math.floor(exact)
    stored = quantity.canonical(text if text and exact == rounded else f"{rounded}m")
    # A binary quantity with no fitting suffix comes out as plain digits, which may shorten once more.
    return quantity.canonical(stored), rounded


def millis(text: str) -> int | None:
    return _read(text[:_LONGEST])[1]


def amounts(quantities: Quantities) -> dict[str, int]:
    """Thousandths by resource, leaving out what isn't a quantity: that is reported once, on its own."""
    found = ((name, millis(quantities[name].string)) for name in sorted(quantities))
    return {name: amount for name, amount in found if amount is not None}


@checks(api.Quantity)
def _quantity(value: api.Quantity) -> Errors:
    text = value.string
    stored, amount = _read(text[:_LONGEST])
    if amount is None:
        yield "", f"{quote(text)} is not a quantity: write a number with a suffix such as 500m, 128Mi or 2G"
    elif amount < 0:
        yield "", f"must not be negative, but is {stored}"
    elif stored != text:
        value.string = stored


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def forbids_overcommit(name: str) -> bool:
    """Whether a request for this resource must equal its limit."""
    return _is_extended(name) or name.startswith(_HUGE_PAGES)


def _whole_units(quantities: Quantities) -> Errors:
    for name in sorted(quantities):
        if (name == "pods" or _is_extended(name)) and (millis(quantities[name].string) or 0) % 1000:
            yield entry(name), "must be a whole number"


def _container_resources(quantities: Quantities) -> Errors:
    unusual = sorted(name for name in quantities if name not in _STANDARD)
    for name in unusual:
        if why := qualified_name(name):
            yield entry(name), why
        elif name.startswith(_HUGE_PAGES):
            page = millis(name.removeprefix(_HUGE_PAGES)) or 0
            if page <= 0 or page % 1000 or (millis(quantities[name].string) or 0) % page:
                yield entry(name), "must be a whole number of pages, as in hugepages-2Mi: 100Mi"
        elif "/" not in name or (_is_extended(name) and name.startswith("requests.")):
            yield (
                entry(name),
                f"{quote(name)} is not a resource{did_you_mean(name, _STANDARD)}: write cpu, memory, "
                "ephemeral-storage, hugepages-SIZE, or a name with a domain such as nvidia.com/gpu",
            )
    if unusual:
        yield from _whole_units(quantities)


WHOLE_UNITS = Whole(_whole_units)

fields(api.ResourceRequirements, limits=Whole(_container_resources), requests=Whole(_container_resources))
fields(api.ResourceClaim, name=REQUIRED)
fields(api.PodSpec, overhead=Whole(_container_resources))
fields(api.Overhead, pod_fixed=Whole(_container_resources))


@checks(api.ResourceRequirements)
def _requests_within_limits(resources: api.ResourceRequirements) -> Errors:
    requests, limits = amounts(resources.requests), amounts(resources.limits)
    for name, asked in requests.items():
        exact = forbids_overcommit(name)
        if name not in limits:
            if exact and name not in resources.limits:
                yield "limits", f"is required for {quote(name)}: set a limit equal to the request"
        elif asked > limits[name] or (exact and asked != limits[name]):
            yield (
                "requests",
                f"the request for {quote(name)}, {resources.requests[name].string}, must be "
                f"{'equal to' if exact else 'at most'} its limit of {resources.limits[name].string}",
            )
    names = requests.keys() | limits.keys()
    if names.isdisjoint(_COMPUTE) and any(name.startswith(_HUGE_PAGES) for name in names):
        yield "", "huge pages need a request or limit for cpu or memory too"


def _containers_need(spec: api.PodSpec) -> dict[str, int]:
    """What the containers alone request at their peak, counted as `quantity.amount` does."""
    containers = (*spec.containers, *spec.init_containers)
    # A bad name is reported on its own too. It may be huge, and must not get into a cache.
    if any(qualified_name(name) for container in containers for name in container.resources.requests):
        return {}
    try:
        return placement.requests(
            api.PodSpec(containers=spec.containers, init_containers=spec.init_containers)
        )
    except Invalid:
        return {}  # The bad quantity is reported on its own.


@checks(api.PodSpec)
def _pod_level_resources(spec: api.PodSpec) -> Errors:
    if not spec.HasField("resources"):
        return
    for side in ("requests", "limits"):
        for name in sorted(getattr(spec.resources, side)):
            if name not in _COMPUTE and not name.startswith(_HUGE_PAGES):
                yield f"resources.{side}{entry(name)}", "a whole pod can only have cpu, memory and hugepages"
    needed = _containers_need(spec)
    for name in amounts(spec.resources.requests):
        if quantity.amount(name, spec.resources.requests[name].string) < needed.get(name, 0):
            total = quantity.show(name, needed[name])
            yield f"resources.requests{entry(name)}", f"must be at least the containers' total of {total}"
    limits = amounts(spec.resources.limits)
    for index, container in enumerate(spec.containers):
        for name, limit in amounts(container.resources.limits).items():
            if limit > limits.get(name, limit):
                yield f"containers[{index}].resources.limits{entry(name)}", "must be at most the pod's limit"


def fill_requests(spec: api.PodSpec, containers: list[api.Container]) -> None:
    """Default each missing request to its limit. Pods get this default, and templates do not."""
    for container in containers:
        _requests_from_limits(container.resources)
    if spec.HasField("resources") and spec.resources.limits:
        for name, count in _containers_need(spec).items():
            if name in _COMPUTE and name not in spec.resources.requests:
                spec.resources.requests[name].string = quantity.show(name, count)
        _requests_from_limits(spec.resources)


def _requests_from_limits(resources: api.ResourceRequirements) -> None:
    limits, requests = resources.limits, resources.requests
    for name in limits:
        if name not in requests:
            requests[name].string = limits[name].string


def qos_class(spec: api.PodSpec) -> str:
    if spec.HasField("resources") and (spec.resources.requests or spec.resources.limits):
        holders = [spec.resources]
    else:
        holders = [container.resources for container in spec.init_containers[:] + spec.containers[:]]
    pairs = [
        (_amount(each.requests, name), _amount(each.limits, name)) for each in holders for name in _COMPUTE
    ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def _amount(quantities: Quantities, name: str) -> int | None:
    return millis(quantities[name].string) if name in quantities else None
