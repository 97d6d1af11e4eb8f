"""What the shell offers on Tab, beyond the commands, flags and choices that Typer knows of."""

import re

import typer

import berth
from berth.machinery import kinds

# Only names like this are suggested: the shell inserts them unquoted, and a role's name can have any
# characters.
_PLAIN = re.compile(r"[\w.-]+", re.ASCII)


def resources(ctx: typer.Context, incomplete: str) -> list[str]:
    """A type, and after `TYPE ` or `TYPE/` the names of that type."""
    kind, slash, _ = incomplete.partition("/")
    if slash:
        return [f"{kind}/{name}" for name in _names(ctx, kind)]
    if (earlier := ctx.params.get("resources")) and "/" not in earlier[0]:
        return _names(ctx, earlier[0])
    return [kind.plural for kind in kinds.KINDS]


def pods(ctx: typer.Context, incomplete: str) -> list[str]:
    return resources(ctx, incomplete) if "/" in incomplete else _names(ctx, "pods")


def nodes(ctx: typer.Context) -> list[str]:
    return _names(ctx, "nodes")


def namespaces(ctx: typer.Context) -> list[str]:
    return _names(ctx, "namespaces")


def _names(ctx: typer.Context, kind: str) -> list[str]:
    try:
        namespace = (ctx.params.get("namespace") or "default") if kinds.find(kind).namespaced else None
        with berth.Client(timeout=2, retry_for=0) as client:
            names = [each.metadata.name for each in client.list(kind, namespace)]
    except berth.BerthError:
        return []
    return [*filter(_PLAIN.fullmatch, names)]
