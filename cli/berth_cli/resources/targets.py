"""Which objects a command line means: `pods`, `pod a b`, `pod/a svc/b`, `pv,pvc`, `all`, `-f FILE`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from berth.errors import BerthError, Invalid, UnknownKind
from berth.machinery import kinds
from berth.machinery.kinds import Kind, Object
from berth_cli.resources import custom_kinds

if TYPE_CHECKING:
    from berth.manifests import Document

_ALL = [message.DESCRIPTOR.name for message in kinds.IN_ALL]


class Target(NamedTuple):
    """One object or, with no name, those that match the selectors. No namespace means all of them."""

    kind: Kind
    namespace: str
    name: str = ""
    labels: str = ""
    fields: str = ""

    @classmethod
    def of(cls, obj: Object) -> Target:
        return cls(kinds.of(obj), obj.metadata.namespace, obj.metadata.name)

    def __str__(self) -> str:
        return f"{self.kind.qualified}/{self.name}"


@dataclass
class Targets:
    """What was asked for, and the manifests' kinds that had to be left out."""

    wanted: list[Target]
    skipped: list[BerthError] = field(default_factory=list)

    @property
    def kinds(self) -> list[Kind]:
        return [*dict.fromkeys(target.kind for target in self.wanted)]

    @property
    def none_found(self) -> str:
        namespace = next((target.namespace for target in self.wanted if target.namespace), "")
        return f"No resources found in {namespace} namespace." if namespace else "No resources found"


def parse(
    words: Sequence[str] | None,
    namespace: str,
    *,
    all_namespaces: bool = False,
    labels: str = "",
    fields: str = "",
    files: Sequence[str] | None = None,
    recursive: bool = False,
    everything: bool | None = None,
) -> Targets:
    """Parse a command's arguments. `everything` is `--all`, or None if a bare type already means all."""
    labels, fields = labels.strip(), fields.strip()
    selecting = bool(labels or fields)
    if everything and selecting:
        raise Invalid("--all and a selector cannot be used together")
    if files:
        if words or selecting or everything:
            raise Invalid("-f names the objects, so it takes no type, name, selector or --all")
        return _from_documents(load(files, recursive), namespace)
    if not words:
        raise Invalid("you must specify the type of resource, as in `pods`, `pod NAME` or `pod/NAME`")

    wanted = []
    for kind, name in dict.fromkeys(_kinds_and_names(words)):
        if name and (selecting or everything):
            raise Invalid("a name cannot be given together with a selector or --all")
        if name and all_namespaces and kind.namespaced:
            raise Invalid("a resource cannot be retrieved by name across all namespaces")
        if not name and everything is False and not selecting:
            raise Invalid("resource(s) were provided, but no name was specified: give names, -l or --all")
        scope = (namespace or "default") if kind.namespaced and not all_namespaces else ""
        wanted.append(Target(kind, scope, name, labels, fields))
    return Targets(wanted)


def _kinds_and_names(words: Sequence[str]) -> list[tuple[Kind, str]]:
    if not any("/" in word for word in words):
        types = [each for word in words[0].split(",") for each in (_ALL if word == "all" else [word])]
        if "" in words[1:]:
            raise Invalid("resource name may not be empty")
        return [(custom_kinds.find(type), name) for type in types for name in words[1:] or [""]]
    parts = [word.split("/") for word in words]
    for word, part in zip(words, parts, strict=True):
        if len(part) != 2 or not all(part):
            raise Invalid(f'"{word}" is not TYPE/NAME: write every argument that way, or none')
    return [(custom_kinds.find(type), name) for type, name in parts]


def load(files: Sequence[str], recursive: bool) -> list[Document]:
    from berth import manifests
    from berth.conventions import pod_groups

    if documents := manifests.load(files, recursive=recursive):
        return pod_groups.translated(documents)
    raise Invalid(f"no objects found in {', '.join(files)}")


def _from_documents(documents: list[Document], namespace: str) -> Targets:
    wanted, skipped = [], []
    for document in documents:
        try:
            wanted.append(Target(*custom_kinds.identify(document, namespace)))
            if not wanted[-1].name:
                raise Invalid.at("metadata.name", "required, as a string")
        except UnknownKind as error:
            skipped += document.locate(error)
        except Invalid as error:
            raise document.locate(error)[0] from error
    return Targets([*dict.fromkeys(wanted)], skipped)
