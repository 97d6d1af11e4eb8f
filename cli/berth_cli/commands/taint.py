"""`berth taint`."""

import re
from typing import Annotated, NamedTuple

from typer import Argument, Option

from berth import api
from berth.errors import Invalid, NotFound
from berth_cli.parsing import options
from berth_cli.parsing.options import DryRun
from berth_cli.resources import nodes, session, targets

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_TAINT = re.compile(r"(?P<key>[^=:]+)(?:(?:=(?P<value>[^=:]*))?:(?P<effect>[^=:]+))?")


class Changes(NamedTuple):
    add: list[api.Taint]
    # A taint here with an empty `effect` matches every taint with its key.
    remove: list[api.Taint]


def taint(
    words: Annotated[
        list[str],
        Argument(
            metavar="nodes [NAME...] KEY[=VALUE]:EFFECT...",
            help="Nodes, then taints: KEY=VALUE:EFFECT adds one, and KEY:EFFECT- or KEY- removes.",
        ),
    ],
    everything: Annotated[bool, Option("--all", help="Every node.")] = False,
    selector: options.Selector = "",
    overwrite: Annotated[bool, Option("--overwrite", help="Allow a taint's value to change.")] = False,
    dry_run: options.DryRunFlag = DryRun.NONE,
) -> None:
    """Add taints to nodes, or remove them."""
    resources, changes = split(words)
    if not resources:
        raise Invalid("you must say which nodes, as in `berth taint nodes NAME KEY=VALUE:EFFECT`")
    asked = nodes.only_nodes(targets.parse(resources, "", labels=selector, everything=everything))
    with session.start() as cluster:
        cluster.edit(cluster.find_some(asked), lambda node: retaint(node, changes, overwrite), dry_run)


def split(words: list[str]) -> tuple[list[str], Changes]:
    """Split the arguments into those that name nodes, and the taints to add and remove."""
    resources, changes = [], Changes([], [])
    for word in words:
        if word.endswith("-"):
            changes.remove.append(_parse(word[:-1]))
        elif "=" in word or ":" in word:
            changes.add.append(_parse(word))
        elif any(changes):
            raise Invalid(
                f'"{word}" is neither KEY[=VALUE]:EFFECT nor a removal, and nodes come before taints'
            )
        else:
            resources.append(word)
    if not any(changes):
        raise Invalid("at least one taint update is required: KEY=VALUE:EFFECT adds one, and KEY- removes")
    for place, added in enumerate(changes.add):
        if any(_picks(other, added) for other in changes.add[:place]):
            raise Invalid(f"duplicated taints with the same key and effect: {_shown(added)}")
        if any(_picks(other, added) for other in changes.remove):
            raise Invalid(f"cannot both add and remove the taint {_shown(added)}")
    return resources, changes


def retaint(node: api.Node, changes: Changes, overwrite: bool) -> str:
    """Apply the changes. Returns what kubectl would print, such as "tainted"."""
    taints = [*node.spec.taints]
    if not overwrite and (
        taken := [new.key for new in changes.add if any(_picks(new, old) for old in taints)]
    ):
        raise Invalid(f"already has {','.join(taken)} taint(s) with same effect(s) and --overwrite is false")
    for unwanted in changes.remove:
        if not any(_picks(unwanted, old) for old in taints):
            raise NotFound(f'taint "{_shown(unwanted)}" not found')
    kept = [old for old in taints if not any(_picks(each, old) for each in changes.add + changes.remove)]
    node.spec.ClearField("taints")
    node.spec.taints.extend(changes.add + kept)
    if overwrite or all(changes):
        return "modified"
    return "tainted" if changes.add else "untainted"


def _parse(text: str) -> api.Taint:
    parts = _TAINT.fullmatch(text)
    if not parts:
        raise Invalid(
            f'invalid taint spec: "{text}": write KEY=VALUE:EFFECT, KEY:EFFECT, KEY:EFFECT- or KEY-'
        )
    if parts["effect"] and parts["effect"] not in _EFFECTS:
        raise Invalid(f'invalid taint effect: "{parts["effect"]}": it must be one of {", ".join(_EFFECTS)}')
    return api.Taint(key=parts["key"], value=parts["value"], effect=parts["effect"])


def _picks(pattern: api.Taint, other: api.Taint) -> bool:
    return pattern.key == other.key and pattern.effect in ("", other.effect)


def _shown(taint: api.Taint) -> str:
    return f"{taint.key}:{taint.effect}" if taint.effect else taint.key
