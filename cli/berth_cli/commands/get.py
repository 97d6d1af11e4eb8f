"""`berth get`."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Annotated

from typer import Option

from berth.client.watching import Change
from berth.errors import Invalid
from berth.machinery import codec, jsonpath, kinds, quantity
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.output.formats import Format
from berth_cli.output.tables import TableView
from berth_cli.parsing import options
from berth_cli.resources import session, targets, watching


def get(
    resources: options.Resources = None,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    selector: options.Selector = "",
    field_selector: options.FieldSelector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
    output: Annotated[
        str, Option("-o", "--output", metavar="FORMAT", help="wide, json, yaml, name or jsonpath=TEMPLATE.")
    ] = "",
    watch: Annotated[bool, Option("-w", "--watch", help="Go on to show every change.")] = False,
    show_labels: Annotated[bool, Option("--show-labels", help="Add a column of labels.")] = False,
    no_headers: Annotated[bool, Option("--no-headers", help="Leave out the headings.")] = False,
    sort_by: Annotated[str, Option(metavar="PATH", help="A JSONPath, such as .spec.nodeName.")] = "",
    ignore_not_found: options.IgnoreNotFound = False,
) -> None:
    """Show objects, as a table or in full."""
    asked = targets.parse(
        resources,
        namespace,
        all_namespaces=all_namespaces,
        labels=selector,
        fields=field_selector,
        files=files,
        recursive=recursive,
    )
    if watch and len(asked.kinds) != 1:
        raise Invalid("--watch takes a single type of resource")
    whole = None if output in ("", "wide") else Format(output, others="wide, ")
    order = jsonpath.Path(sort_by) if sort_by else None
    single = len(asked.wanted) == 1 and bool(asked.wanted[0].name)
    views = {
        kind: TableView(
            kind,
            wide=output == "wide",
            namespaces=all_namespaces,
            labels=show_labels,
            heading=not no_headers,
            qualified=len(asked.kinds) > 1,
        )
        for kind in asked.kinds
    }

    def show(found: Iterable[Object]) -> None:
        if whole:
            whole.print(found, as_list=not (single or watch))
            return
        now, lines = time.time(), list[str]()
        for obj in found:
            views[kinds.of(obj)].add(obj, now)
        for view in views.values():
            if table := view.take_lines():
                lines += ["", *table] if lines and not no_headers else table
        terminal.echo(lines)

    with session.start() as cluster:
        if watch:
            named = targets.Targets([target for target in asked.wanted if target.name], asked.skipped)
            cluster.find(named, ignore_not_found)
            if not cluster.failures.count:
                _watch(asked, order, show)
            return
        found = cluster.each(asked, ignore_not_found)
        first = [*itertools.islice(found, 1)]
        if first or not (ignore_not_found or cluster.failures.count):
            found = itertools.chain(first, found)
            show(in_order([*found], order) if order else found)
            if not first and not whole:
                terminal.note(asked.none_found)


def _watch(asked: targets.Targets, order: jsonpath.Path | None, show: Callable[[list[Object]], None]) -> None:
    first = True

    def step(changes: list[Change]) -> bool:
        nonlocal first
        found = [change.object for change in changes]
        if first:
            found = in_order(
                sorted(found, key=lambda obj: (obj.metadata.namespace, obj.metadata.name)), order
            )
        first = False
        show(found)
        return False

    watching.follow(asked.wanted, step, timeout=None)


def in_order(found: list[Object], path: jsonpath.Path | None) -> list[Object]:
    """Sorted by the value at a path: objects without one, then numbers and quantities, then text."""
    if path is None:
        return found
    keys = [_sort_key(path, obj) for obj in found]
    if keys and not any(rank for rank, _, _ in keys):
        raise Invalid("no object has the field that --sort-by names")
    return [obj for _, obj in sorted(zip(keys, found, strict=True), key=lambda pair: pair[0])]


def _sort_key(path: jsonpath.Path, obj: Object) -> tuple[int, Fraction, str]:
    with contextlib.suppress(jsonpath.OutOfBounds):
        for text in map(jsonpath.show, path.find(codec.to_manifest(obj))):
            try:
                return 1, quantity.parse(text), ""
            except Invalid:
                return 2, Fraction(), text
    return 0, Fraction(), ""
