"""`berth wait`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from berth.client.watching import Change
from berth.errors import BerthError, Invalid, NotFound
from berth.machinery import codec, jsonpath
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.resources import session, targets, watching
from berth_cli.resources.targets import Target

_FORMS = "create, delete, condition=NAME[=VALUE] or jsonpath={PATH}[=VALUE]"


def wait(
    goal: Annotated[str, Option("--for", metavar="GOAL", help=f"{_FORMS}.")],
    resources: options.Resources = None,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="How long to wait: 0 looks once, and -1s waits for ever.")
    ] = "30s",
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    everything: options.Everything = False,
    selector: options.Selector = "",
    field_selector: options.FieldSelector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
) -> None:
    """Wait until objects exist, are gone, or meet a condition."""
    seconds = options.seconds(timeout)
    limit = seconds if seconds >= 0 else None
    event = goal.lower() if goal.lower() in ("create", "delete") else ""
    holds = (lambda _: True) if event else parse_goal(goal)
    asked = targets.parse(
        resources,
        namespace,
        all_namespaces=all_namespaces,
        labels=selector,
        fields=field_selector,
        files=files,
        recursive=recursive,
        everything=everything,
    )
    with session.start() as cluster:
        uids = {Target.of(obj): obj.metadata.uid for obj in cluster.find(asked, missing_ok=bool(event))}
        if not (uids or event or cluster.failures.count):
            raise NotFound("no matching resources found")
        awaited = [*uids]
        if event == "create":
            awaited = [target for target in asked.wanted if target.name] or awaited
            if asked.wanted and not awaited:
                _wait_for_any(asked.wanted, limit)

        def met(target: Target, obj: Object) -> bool:
            if event == "delete":
                done = obj is None or obj.metadata.uid != uids[target]
            else:
                done = obj is not None and holds(codec.to_manifest(obj))
            if done:
                _report(target)
            return done

        cluster.failures.add(
            BerthError(f"timed out waiting for the condition on {target.kind.plural}/{target.name}")
            for target in watching.until(awaited, met, limit)
        )


def _report(target: Target) -> None:
    terminal.echo([f"{target} condition met"])


def _wait_for_any(wanted: list[Target], limit: float | None) -> None:
    def step(changes: list[Change]) -> bool:
        for target in dict.fromkeys(Target.of(change.object) for change in changes):
            _report(target)
        return bool(changes)

    if not watching.follow(wanted, step, limit):
        raise BerthError("timed out waiting for a matching resource to be created")


def parse_goal(goal: str) -> Callable[[dict[str, Any]], bool]:
    """The test of a manifest that `condition=...` or `jsonpath=...` stands for."""
    form, _, rest = goal.partition("=")
    if form.lower() == "condition":
        name, equals, status = rest.partition("=")
        if name and (status or not equals):
            return lambda manifest: _has_condition(manifest, name, status or "True")
    elif form.lower() == "jsonpath":
        braced = jsonpath.ACTION.match(rest)
        text = braced[0] if braced else rest.partition("=")[0]
        tail = rest.removeprefix(text)
        if text and (not tail or (tail.startswith("=") and tail.lstrip("="))):
            path, value = jsonpath.Path(text), tail.lstrip("=").strip("'\"") if tail else None
            return lambda manifest: _has_value(manifest, path, value)
    raise Invalid(f'cannot wait for "{goal}": use {_FORMS}')


def _has_condition(manifest: dict[str, Any], name: str, wanted: str) -> bool:
    """A condition counts only once it describes the object's present spec."""
    status, generation = manifest.get("status", {}), manifest["metadata"].get("generation", 0)
    for condition in status.get("conditions", []):
        if condition.get("type", "").lower() == name.lower():
            observed = condition.get("observedGeneration") or status.get("observedGeneration") or generation
            return bool(observed >= generation and condition.get("status", "").lower() == wanted.lower())
    return False


def _has_value(manifest: dict[str, Any], path: jsonpath.Path, wanted: str | None) -> bool:
    try:
        found = path.find(manifest)
    except jsonpath.OutOfBounds:
        return False
    if wanted is None or not found:
        return bool(found)
    if len(found) > 1 or isinstance(found[0], dict | list):
        raise Invalid("the JSONPath must lead to a single string, number or boolean")
    return jsonpath.show(found[0]) == wanted
