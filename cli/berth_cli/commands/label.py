"""`berth label`."""

from collections.abc import MutableMapping
from typing import Annotated

from typer import Argument, Option

from berth.errors import Invalid
from berth_cli.parsing import options
from berth_cli.resources import session, targets


def label(
    words: Annotated[
        list[str],
        Argument(
            metavar="TYPE [NAME...] KEY=VALUE...", help="Objects, then labels: KEY=VALUE sets, KEY- removes."
        ),
    ],
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    everything: options.Everything = False,
    selector: options.Selector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Allow a label's value to change.")] = False,
) -> None:
    """Set or remove labels."""
    resources, changes = split(words)
    asked = targets.parse(
        resources,
        namespace,
        all_namespaces=all_namespaces,
        labels=selector,
        files=files,
        recursive=recursive,
        everything=everything,
    )
    with session.start() as cluster:
        found = cluster.find_some(asked)
        cluster.edit(found, lambda obj: relabel(obj.metadata.labels, changes, overwrite))


def split(words: list[str]) -> tuple[list[str], dict[str, str | None]]:
    """The words that name objects, and each label's new value: None to remove it."""
    resources = []
    changes: dict[str, str | None] = {}
    for word in words:
        if "=" not in word and not word.endswith("-"):
            if changes:
                raise Invalid(f'"{word}" is neither KEY=VALUE nor KEY-, and objects come before labels')
            resources.append(word)
            continue
        key, value = word.split("=", 1) if "=" in word else (word[:-1], None)
        if not key:
            raise Invalid(f'the label "{word}" has no key')
        if key in changes and (changes[key] is None) != (value is None):
            raise Invalid(f'cannot both set and remove the label "{key}"')
        changes[key] = value
    if not changes:
        raise Invalid("at least one label update is required: KEY=VALUE sets one, and KEY- removes one")
    return resources, changes


def relabel(labels: MutableMapping[str, str], changes: dict[str, str | None], overwrite: bool) -> str:
    """Apply the changes. Returns what kubectl would print, such as "labeled"."""
    before = dict(labels)
    for key, value in changes.items():
        if value is None:
            labels.pop(key, None)
        elif overwrite or before.get(key, value) == value:
            labels[key] = value
        else:
            raise Invalid(f"'{key}' already has a value ({before[key]}), and --overwrite is false")
    if dict(labels) == before:
        return "not labeled"
    return "unlabeled" if dict(labels).items() < before.items() else "labeled"
