"""What the commands for nodes share."""

from berth import api
from berth.errors import Invalid
from berth_cli.resources import targets
from berth_cli.resources.targets import Targets


def parse(names: list[str] | None, selector: str) -> Targets:
    if not names and not selector.strip():
        raise Invalid("you must name a node, or give a selector with -l")
    words = [name if "/" in name else f"node/{name}" for name in names or ()]
    return only_nodes(targets.parse(words or ["nodes"], "", labels=selector))


def only_nodes(asked: Targets) -> Targets:
    for kind in asked.kinds:
        if kind.message is not api.Node:
            raise Invalid(f"this command is for nodes, not {kind.plural}")
    return asked


def cordon(node: api.Node) -> str:
    was_cordoned, node.spec.unschedulable = node.spec.unschedulable, True
    return "already cordoned" if was_cordoned else "cordoned"


def uncordon(node: api.Node) -> str:
    was_cordoned, node.spec.unschedulable = node.spec.unschedulable, False
    return "uncordoned" if was_cordoned else "already uncordoned"
