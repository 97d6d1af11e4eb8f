"""`berth auth can-i` and `berth auth whoami`."""

from collections.abc import Iterable
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from berth import api
from berth.errors import Invalid, UnknownKind
from berth.machinery import kinds
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.resources import session

_VERBS = (
    *("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
    *("use", "bind", "escalate", "impersonate", "*"),
)
# Resources that RBAC rules can name but that are not kinds, with their API groups.
_OTHERS = {"*": "*", "users": "", "groups": "", "hostpowers": "berth.dev"}


def auth(
    task: Annotated[Literal["can-i", "whoami"], Argument(metavar="(can-i | whoami)", help="What to ask.")],
    words: Annotated[
        list[str] | None, Argument(metavar="[VERB TYPE[/NAME]]", help="As in: create deployments.")
    ] = None,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    subresource: Annotated[str, Option(metavar="NAME", help="Such as log, exec or status.")] = "",
    everything: Annotated[bool, Option("--list", help="Show all that is allowed in the namespace.")] = False,
    user: Annotated[str, Option("--as", metavar="USER", help="Ask about this user instead.")] = "",
    groups: Annotated[
        list[str] | None, Option("--as-group", metavar="NAME", help="One of that user's groups. Repeatable.")
    ] = None,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Print nothing: the exit status tells.")] = False,
) -> None:
    """Ask who you are, or whether you may do something. `can-i` exits with 1 if the answer is no."""
    asks_one = task == "can-i" and not everything
    if len(words or ()) != 2 * asks_one:
        raise Invalid("expected `berth auth can-i VERB TYPE[/NAME]`, `can-i --list` or `whoami`")
    where = "" if all_namespaces else namespace or "default"
    action = parse(words[0], words[1], subresource, where) if words else api.Action(namespace=where)
    with session.start() as cluster:
        answer = cluster.client.review(action, user=user, groups=groups or ())
    if task == "whoami":
        rows = [("ATTRIBUTE", "VALUE"), ("Username", answer.user), ("Groups", _bracketed(answer.groups))]
        terminal.echo(terminal.TabWriter().lines(rows))
    elif everything:
        terminal.echo(terminal.TabWriter().lines(_rule_rows(answer.rules)))
    else:
        terminal.echo([] if quiet else ["yes" if answer.allowed else "no"])
        raise typer.Exit(not answer.allowed)


def parse(verb: str, what: str, subresource: str, namespace: str) -> api.Action:
    resource, _, name = what.partition("/")
    if not (verb and resource):
        raise Invalid("can-i takes a verb and a type, as in `berth auth can-i get pods`")
    if verb not in _VERBS:
        terminal.note(f'Warning: "{verb}" is not one of the verbs {", ".join(_VERBS)}')
    try:
        kind = kinds.find(resource)
        resource, group = kind.plural, kind.group
        if not kind.namespaced:
            namespace = name if kind.message is api.Namespace else ""
    except UnknownKind as error:
        resource, dot, group = resource.partition(".")
        group = group if dot else _OTHERS.get(resource, "")
        if resource in ("users", "groups"):
            namespace = ""
        elif not dot and resource not in _OTHERS:
            terminal.note(f"Warning: {error}")
    resource = f"{resource}/{subresource}" if subresource else resource
    return api.Action(verb=verb, group=group, resource=resource, namespace=namespace, name=name)


def _rule_rows(rules: Iterable[api.PolicyRule]) -> list[tuple[str, ...]]:
    verbs: dict[tuple[str, str, str], set[str]] = {}
    for rule in rules:
        names = _bracketed(rule.resource_names)
        for url in rule.non_resource_urls:
            verbs.setdefault(("", f"[{url}]", names), set()).update(rule.verbs)
        for group in rule.api_groups:
            for plural, slash, part in (resource.partition("/") for resource in rule.resources):
                shown = f"{plural}.{group}".rstrip(".") + slash + part
                verbs.setdefault((shown, "[]", names), set()).update(rule.verbs)
    rows = [(*what, _bracketed(sorted(allowed))) for what, allowed in sorted(verbs.items())]
    return [("Resources", "Non-Resource URLs", "Resource Names", "Verbs"), *rows]


def _bracketed(words: Iterable[str]) -> str:
    return f"[{' '.join(words)}]"
