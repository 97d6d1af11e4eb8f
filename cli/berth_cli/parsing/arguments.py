"""Rewrites what kubectl accepts and Typer does not, such as `-n x get`, `-o=wide` and `--wait=false`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from berth.errors import Invalid

_TRUTH = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
# Flags whose value can only follow an `=`, with what they mean without one.
_BARE = {"--dry-run": "client", "--cascade": "background"}
_LEFT_TO_KUBECTL = ("annotate", "api-resources", "create", "edit", "expose", "patch", "replace", "run")


class Flags(NamedTuple):
    """A command's flags: those that take a value, and the switches, each with its opposite if it has one."""

    valued: set[str]
    switches: dict[str, list[str]]


def normalize(words: Sequence[str], commands: Mapping[str, Flags]) -> list[str]:
    """Put the command first, and respell `help`, `-o=wide`, `--wait=false` and a bare `--dry-run`."""
    if not words or words[0] == "help":
        return [*words[1:2], "--help"]
    if words[0] == "--version":
        return ["version"]
    at = _command_position(words, commands)
    if at is None:
        return [*words]
    if words[at] in _LEFT_TO_KUBECTL:
        raise Invalid(f"berth has no command {words[at]}, but kubectl's works: see `berth help kubeconfig`")
    flags = commands.get(words[at], Flags(set(), {}))
    result = [words[at]]
    rest = iter([*words[:at], *words[at + 1 :]])
    for word in rest:
        flag, equals, value = word.partition("=")
        if word == "--":
            result += [word, *rest]
        elif equals and flag in flags.switches:
            if value.lower() not in _TRUTH:
                raise Invalid(f'{flag} takes true or false, not "{value}"')
            result += [flag] if _TRUTH[value.lower()] else flags.switches[flag]
        elif flag not in flags.valued:
            result.append(word)
        elif equals or flag in _BARE:
            result += [flag, value if equals else _BARE[flag]]
        else:
            following = next(rest, None)
            result += [flag] if following is None else [flag, following]
    return result


def _command_position(words: Sequence[str], commands: Mapping[str, Flags]) -> int | None:
    valued = {flag for flags in commands.values() for flag in flags.valued} - _BARE.keys()
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in valued else 1
    return at if at < len(words) else None
