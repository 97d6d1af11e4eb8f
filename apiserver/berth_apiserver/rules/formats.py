"""Formats of single values. A format returns why a value is wrong, or None."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from berth.conventions.services import without_leading_zeros
from berth.util.wording import did_you_mean
from berth_apiserver.rules.errors import either, quote

Format: TypeAlias = Callable[[Any], str | None]

MAX_INT32 = 2**31 - 1


def one_of(*choices: str) -> Format:
    advice = f"write {either(filter(None, choices))}"

    def check(text: str) -> str | None:
        if text in choices:
            return None
        if not text:
            return f"is required: {advice}"
        return f"{quote(text)} is not supported{did_you_mean(text, choices)}: {advice}"

    return check


def between(least: int, most: int) -> Format:
    return lambda number: None if least <= number <= most else f"must be {least} to {most}, not {number}"


def at_least(least: int) -> Format:
    return lambda number: None if number >= least else f"must be {least} or more, not {number}"


def pattern(expression: str, longest: int, what: str, advice: str) -> Format:
    matches = re.compile(expression, re.ASCII).fullmatch

    def check(text: str) -> str | None:
        if len(text) > longest:
            return f"{quote(text)} is too long for {what}: use at most {longest} characters"
        if matches(text):
            return None
        return f"{quote(text)} is not {what}: {advice}" if text else "is required"

    return check


def or_empty(format: Format) -> Format:
    return lambda text: format(text) if text else None


_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "starting and ending with a letter or digit"
_NO_LIMIT = MAX_INT32
_PLAIN_IPV4 = re.compile(r"\.".join(["(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})"] * 4))

dns_label = pattern(_LABEL, 63, "a valid name", f"use lower-case letters, digits and '-', {_ENDS}")
dns_subdomain = pattern(
    _SUBDOMAIN, 253, "a valid name", f"use lower-case letters, digits, '-' and '.', {_ENDS}"
)
service_name = pattern(
    rf"(?=[a-z]){_LABEL}",
    63,
    "a valid name",
    "use lower-case letters, digits and '-', starting with a letter and not ending with '-'",
)
path_segment = pattern(
    r"(?!\.\.?\Z)[^/%]+", _NO_LIMIT, "a valid name", "it may not be '.' or '..', or contain '/' or '%'"
)
qualified_name = pattern(
    rf"(?:(?=[^/]{{1,253}}/){_SUBDOMAIN}/)?{_WORD}",
    253 + 1 + 63,
    "a valid key",
    f"use up to 63 letters, digits, '-', '_' and '.', {_ENDS}, after an optional prefix like example.com/",
)
label_value = pattern(
    rf"(?:{_WORD})?", 63, "a valid label value", f"use letters, digits, '-', '_' and '.', {_ENDS}"
)
data_key = pattern(
    r"(?!\.\Z|\.\.)[-._a-zA-Z0-9]+",
    253,
    "a valid key",
    "use letters, digits, '-', '_' and '.', and don't start with '..'",
)
port_name = pattern(
    r"(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*",
    15,
    "a port name",
    "use lower-case letters, digits and single '-', with at least one letter; write a number without quotes",
)
driver_name = pattern(
    f"(?i){_SUBDOMAIN}", 63, "a driver's name", f"use letters, digits, '-' and '.', {_ENDS}"
)

non_negative = at_least(0)
positive = at_least(1)
port_number = between(1, 65535)
protocol = one_of("TCP", "UDP", "SCTP")
pull_policy = one_of("Always", "IfNotPresent", "Never")
preemption_policy = one_of("PreemptLowerPriority", "Never")


def caseless_key(text: str) -> str | None:
    """A qualified name whose prefix may have capitals too."""
    return qualified_name(text.lower()) and qualified_name(text)


def no_backsteps(path: str) -> str | None:
    return "must not contain '..'" if ".." in path.split("/") else None


def relative_path(path: str) -> str | None:
    return "must be a relative path: drop the leading '/'" if path.startswith("/") else no_backsteps(path)


def absolute_path(path: str) -> str | None:
    return None if path.startswith("/") else "must be an absolute path: start it with '/'"


def parse_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """As in Kubernetes, IPv4 may have leading zeros and IPv6 may have no zone."""
    try:
        return None if "%" in text else ipaddress.ip_address(without_leading_zeros(text))
    except ValueError:
        return None


def ip_address(text: str) -> str | None:
    # Every pod's status has addresses, and `ipaddress` takes many times as long as a pattern.
    if _PLAIN_IPV4.fullmatch(text) or parse_ip(text):
        return None
    return f"{quote(text)} is not an IP address such as 10.9.8.7 or 2001:db8::1"


def routable_ip(text: str) -> str | None:
    address = parse_ip(text)
    if address and (address.is_unspecified or address.is_loopback or address.is_link_local):
        return f"{quote(text)} may not be an unspecified, loopback or link-local address"
    return ip_address(text)


def cidr(text: str) -> str | None:
    host, _, bits = text.partition("/")
    address = parse_ip(host)
    if address and re.fullmatch(r"[0-9]{1,3}", bits) and int(bits) <= address.max_prefixlen:
        return None
    return f"{quote(text)} is not an address range such as 10.9.8.0/24"
