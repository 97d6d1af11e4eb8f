"""What `-f` can name: files, folders and standard input."""

import os
import re
import sys
from collections.abc import Iterable, Iterator

from berth.errors import Invalid
from berth.manifests.documents import MAX_FILE_BYTES, Document, parse

SUFFIXES = (".yaml", ".yml", ".json")


def load(sources: Iterable[str], *, recursive: bool = False) -> list[Document]:
    """Every manifest in these files and folders, in order. "-" is standard input. Raises Invalid."""
    documents = []
    for source in sources:
        try:
            for name, data in _contents(source, recursive):
                documents += parse(data, name)
        except OSError as error:
            raise Invalid(f"cannot read {error.filename or source}: {error.strerror}") from error
    return documents


def _contents(source: str, recursive: bool) -> Iterator[tuple[str, bytes]]:
    # One byte past the limit is enough to refuse a file, even an endless one.
    if source == "-":
        yield "<stdin>", sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
        return
    if re.match(r"https?://", source, re.IGNORECASE):
        raise Invalid(f"cannot read {source}: Berth fetches no URLs; download it, or pipe it to `-f -`")
    paths = list(_files_in(source, recursive)) if os.path.isdir(source) else [source]
    if not paths:
        hint = "" if recursive else " (-R looks in its subfolders too)"
        raise Invalid(f"{source} holds no .yaml, .yml or .json file{hint}")
    for path in paths:
        with open(path, "rb") as file:
            yield path, file.read(MAX_FILE_BYTES + 1)


def _files_in(folder: str, recursive: bool) -> Iterator[str]:
    """In the order of their names. Links to folders are not followed, as they can form a loop."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.is_dir():
            if entry.name.lower().endswith(SUFFIXES):
                yield entry.path
        elif recursive and not entry.is_symlink():
            yield from _files_in(entry.path, recursive)
