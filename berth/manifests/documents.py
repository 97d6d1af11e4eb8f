"""From a file's bytes to its manifests: the encoding, YAML or JSON, and List wrappers."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from berth.errors import BerthError, Invalid, UnknownKind
from berth.machinery import kinds
from berth.machinery.catalog import Catalog
from berth.machinery.scalars import noun
from berth.manifests import cluster_info, json_reader, yaml_reader
from berth.manifests.syntax import Place, Unreadable, quoted

MAX_FILE_MIB = 256
MAX_FILE_BYTES = MAX_FILE_MIB * 2**20

_LIST_MEMBERS = ("apiVersion", "kind", "metadata", "items")


@dataclass(frozen=True)
class Document:
    """One manifest, and where it came from. Lines count from 1."""

    manifest: dict[str, Any]
    source: str
    # Called only for an error message, because in JSON finding a line takes a second reading.
    _place: Callable[[], Place] = field(repr=False, compare=False)

    @property
    def line(self) -> int:
        return self._place().line

    def line_of(self, field_path: str) -> int:
        """The line of a field such as `spec.containers[0].name`, or else of its nearest ancestor."""
        place, rest = self._place(), f".{field_path}"
        while step := next((step for step in _first_steps(rest) if step[0] in place.children), None):
            place, rest = place.children[step[0]], step[1]
        return place.line

    def identify(self, namespace: str, catalog: Catalog | None = None) -> tuple[kinds.Kind, str, str]:
        """Its kind, namespace and name. `namespace` is `-n`, which the manifest may not contradict."""
        api_version, name = self._text("apiVersion"), self._text("kind")
        if not (api_version and name):
            raise Invalid.at("kind" if api_version else "apiVersion", "required, as a string")
        kind, own = (catalog or kinds).of_manifest(api_version, name), self._text("metadata", "namespace")
        if kind.namespaced and own and namespace and own != namespace:
            raise Invalid.at(
                "metadata.namespace", f'"{own}" does not match the namespace "{namespace}" of -n'
            )
        namespace = (own or namespace or "default") if kind.namespaced else ""
        return kind, namespace, self._text("metadata", "name")

    def locate(self, error: BerthError) -> list[BerthError]:
        """One error for each of the manifest's faults, each naming file, line, object and field."""
        kind, name = self._text("kind") or "object", self._text("metadata", "name")
        about = f'{kind} "{name}"' if name else kind
        if isinstance(error, UnknownKind):
            return [UnknownKind(f"{self.source}:{self.line}: {about} skipped: {error}")]
        if isinstance(error, Invalid) and error.fields:
            places = ((self.line_of(each.path), each) for each in error.fields)
            return [Invalid(f"{self.source}:{line}: {about}: {each}") for line, each in places]
        return [type(error)(f"{self.source}:{self.line}: {about}: {error}")]

    def invalid(self, error: Invalid) -> Invalid:
        """`locate`, as one error."""
        return Invalid("\n".join(map(str, self.locate(error))))

    def _text(self, *path: str) -> str:
        """A string from a manifest that nothing has checked yet, or else empty."""
        value: object = self.manifest
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""


def _first_steps(path: str) -> Iterator[tuple[str | int, str]]:
    """Each way to read a path's first key, with what remains. Longest first, since keys may hold dots."""
    ends = re.finditer(r"\]" if path.startswith("[") else r"(?=[.\[])|\Z", path[1:])
    for end in reversed(list(ends)):
        key, rest = path[1 : end.start() + 1], path[end.end() + 1 :]
        yield key, rest
        if re.fullmatch(r"[0-9]{1,9}", key):
            yield int(key), rest


def parse(data: bytes, source: str, *, unique_keys: bool = False) -> list[Document]:
    """The manifests in a file's content, with Lists unwrapped. Raises Invalid, naming `source` and a line.

    A key that is given twice has its last value, as for kubectl, or with `unique_keys` is an error.
    """
    if len(data) > MAX_FILE_BYTES:
        raise Invalid(f"{source}: larger than {MAX_FILE_MIB} MiB: split it into several files")
    try:
        return [
            Document(manifest, source, where)
            for value, place in _values(_decode(cluster_info.without_logs(data)), unique_keys)
            if value is not None
            for manifest, where in _unwrap(value, partial(_descend, place))
        ]
    except Unreadable as error:
        raise Invalid(f"{source}:{error.line}: {error}") from None


def _decode(data: bytes) -> str:
    # YAML tells encodings apart as JSON does: by a byte order mark, or by the zero bytes of the first letter.
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        name = encoding.upper().removesuffix("-SIG")
        raise Unreadable(line, f"not {name} text: if this is a manifest, save it as UTF-8") from None
    if "\0" in text:
        raise Unreadable(text.count("\n", 0, text.index("\0")) + 1, "binary data, not YAML or JSON")
    # Files that were joined end to end bring their byte order marks along.
    return text.replace("\n\ufeff", "\n")


def _values(text: str, unique_keys: bool) -> list[tuple[Any, Place]]:
    if not re.match(r'\s*\{\s*"', text):
        return list(yaml_reader.read(text, unique_keys))
    try:
        return list(json_reader.read(text, unique_keys))
    except json.JSONDecodeError as error:
        as_json = Unreadable(
            error.lineno, f"not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})"
        )
    # YAML can start like JSON. If it is neither, the reader that got further knows better what is wrong.
    try:
        return list(yaml_reader.read(text, unique_keys))
    except Unreadable as as_yaml:
        raise max(as_json, as_yaml, key=lambda error: error.line) from None


def _descend(place: Place, *path: str | int) -> Place:
    return _descend(place.children[path[0]], *path[1:]) if path else place


def _unwrap(value: Any, place: Callable[..., Place]) -> Iterator[tuple[dict[str, Any], Callable[..., Place]]]:
    """The manifests in a value, which may be a List. `place` finds where a path within it was written."""
    if not isinstance(value, dict):
        hint = ': part objects with "---", or put them in a List' if isinstance(value, list) else ""
        problem = f"expected a mapping with apiVersion and kind, not {noun(value)}{hint}"
        raise Unreadable(place().line, problem)
    kind = value.get("kind")
    if not (kind == "List" or (isinstance(kind, str) and kind.endswith("List") and "items" in value)):
        yield value, place
        return
    if unknown := [key for key in value if key not in _LIST_MEMBERS]:
        problem = f'unknown field {quoted(unknown[0])}: a list holds its objects in "items"'
        raise Unreadable(place(unknown[0]).line, problem)
    items = value.get("items")
    if not isinstance(items, list | None):
        raise Unreadable(place("items").line, f"items must be a list, not {noun(items)}")
    # The items of a typed list, such as a PodList, need not repeat their type.
    item_kind = kind.removesuffix("List")
    implied = {"apiVersion": value.get("apiVersion"), "kind": item_kind} if item_kind else {}
    for index, item in enumerate(items or ()):
        yield from _unwrap(implied | item if isinstance(item, dict) else item, partial(place, "items", index))
