"""`berth apply`."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from typer import Option

import berth
from berth import api
from berth.errors import BerthError, Invalid, UnknownKind
from berth.machinery import codec, kinds
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.output.formats import Format
from berth_cli.parsing import options
from berth_cli.parsing.options import DryRun
from berth_cli.resources import custom_kinds, session, targets
from berth_cli.resources.targets import Target

if TYPE_CHECKING:
    from berth.manifests import Document

_WORDS = {"created": "created", "changed": "configured", "unchanged": "unchanged"}
_MOST_SETTINGS = _MOST_WARNINGS = 20


@dataclass
class Item:
    """One manifest and its result. `word`, such as "created", is set once it has been applied."""

    document: Document
    error: BerthError | None = None
    word: str = ""
    object: Object = None
    inert_fields: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def is_faulty(self) -> bool:
        return self.error is not None and not isinstance(self.error, UnknownKind)


def apply(
    files: options.Files = None,
    recursive: options.Recursive = False,
    namespace: options.Namespace = "",
    dry_run: options.DryRunFlag = DryRun.NONE,
    output: Annotated[
        str, Option("-o", "--output", metavar="FORMAT", help="json, yaml, name or jsonpath=TEMPLATE.")
    ] = "",
) -> None:
    """Create or update objects from manifests.

    If any manifest is invalid, nothing is written.
    """
    if not files:
        raise Invalid("you must specify -f with a file, a folder, or - for stdin")
    whole = Format(output) if output else None
    items = [Item(document) for document in targets.load(files, recursive)]
    sendable = _in_sending_order(items, namespace, dry_run is DryRun.CLIENT)
    if dry_run is DryRun.CLIENT:
        _decode(sendable, namespace)
    else:
        with session.connect() as client:
            _apply(
                client, sendable, namespace, dry_run is DryRun.SERVER, any(item.is_faulty for item in items)
            )
            if (
                any(isinstance(item.object, api.CustomResourceDefinition) for item in items)
                and dry_run is DryRun.NONE
            ):
                _apply_newly_defined(client, items, namespace)

    applied = [item for item in items if item.word]
    if not whole:
        terminal.echo(f"{Target.of(item.object)} {item.word}{dry_run.suffix}" for item in applied)
    elif applied:
        whole.print([item.object for item in applied], as_list=len(items) > 1)
    warnings = [f"Warning: {Target.of(item.object)}: {text}" for item in applied for text in item.warnings]
    for warning in warnings[:_MOST_WARNINGS]:
        terminal.note(warning)
    if len(warnings) > _MOST_WARNINGS:
        terminal.note(f"Warning: {len(warnings) - _MOST_WARNINGS:,} more warnings are not shown")
    if warning := inert_warning([(Target.of(item.object).kind.name, item.inert_fields) for item in applied]):
        terminal.note(warning)
    with session.Failures() as failures:
        # List real errors first, so that many skipped kinds cannot push them past the display limit.
        for item in sorted(items, key=lambda item: not item.is_faulty):
            failures.add(item.document.locate(item.error) if item.error else [])
        if failures.count and not applied and dry_run is DryRun.NONE:
            terminal.note("Nothing was applied.")


def _apply_newly_defined(client: berth.Client, items: list[Item], namespace: str) -> None:
    """Custom resources can be checked only once the definitions that came with them are stored."""
    custom_kinds.catalog.cache_clear()
    skipped = [item for item in items if isinstance(item.error, UnknownKind)]
    sendable = _in_sending_order(skipped, namespace)
    _apply(client, sendable, namespace, False, any(item.is_faulty for item in skipped))


def _in_sending_order(items: list[Item], namespace: str, is_offline: bool = False) -> list[Item]:
    """The items whose kind and name are valid, with the kinds that others depend on first."""
    valid = []
    for item in items:
        try:
            custom_kinds.identify(item.document, namespace, is_offline)
            valid.append(item)
        except Invalid as error:
            item.error = error
    return sorted(valid, key=lambda item: kinds.apply_order(item.document.manifest["kind"]))


def _decode(items: list[Item], namespace: str) -> None:
    for item in items:
        try:
            item.object = codec.from_manifest(item.document.manifest)
            item.object.metadata.namespace = item.document.identify(namespace)[1]
            item.word = "created"
        except Invalid as error:
            item.error = error


def _apply(client: berth.Client, items: list[Item], namespace: str, dry_run: bool, has_errors: bool) -> None:
    """Send the manifests. If the input already `has_errors`, do only a dry run to find any others."""

    def send(dry_run: bool) -> list[berth.Result]:
        manifests = [item.document.manifest for item in items]
        results = client.apply(manifests, namespace or "default", dry_run=dry_run, check=False)
        for item, result in zip(items, results, strict=True):
            item.error = result.error
        return results

    # The server rejects only the batch that has the error, so input of several batches gets a dry run first.
    dry_run_first = has_errors or _needs_batches(items)
    results = send(dry_run or dry_run_first)
    if dry_run_first and (has_errors or any(item.is_faulty for item in items)):
        return
    if dry_run_first and not dry_run:
        results = send(dry_run=False)
    for item, result in zip(items, results, strict=True):
        item.word, item.object = _WORDS.get(result.outcome, ""), result.object
        item.inert_fields, item.warnings = result.inert_fields, result.warnings


def _needs_batches(items: list[Item]) -> bool:
    from berth.client.operations import BATCH_BYTES, BATCH_ITEMS

    return (
        len(items) > BATCH_ITEMS
        or sum(len(json.dumps(item.document.manifest)) for item in items) >= BATCH_BYTES
    )


def inert_warning(reports: list[tuple[str, list[str]]]) -> str:
    """One warning that lists the settings which Berth stores but ignores. Empty if there are none."""
    by_kind: dict[str, set[str]] = defaultdict(set)
    for kind, fields in reports:
        if fields:
            by_kind[kind].update(fields)
    whole_kinds = sorted(kind for kind, paths in by_kind.items() if "*" in paths)
    lines = [f"everything in: {', '.join(whole_kinds)}"] if whole_kinds else []
    for kind in sorted(by_kind.keys() - whole_kinds):
        lines.append(f"{kind}: {terminal.some(sorted(by_kind[kind]), _MOST_SETTINGS)}")
    return "\n".join(["Warning: these settings are stored but not acted on:", *lines]) if lines else ""
