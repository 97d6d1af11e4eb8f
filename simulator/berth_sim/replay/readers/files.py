"""From a path to a trace: compression, the encoding, and which format it is."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Sequence

from berth import manifests
from berth.errors import Invalid
from berth.manifests.documents import MAX_FILE_BYTES, MAX_FILE_MIB
from berth_sim.replay.readers import columns, dump, swf, table
from berth_sim.replay.trace import Trace

MAX_LINES = 2_000_000

_DUMP = re.compile(r"""\A\s*\{|^(apiVersion|kind|items) ?:\s|^ *"apiVersion" ?:""", re.MULTILINE)
# A format shows itself within this many characters, after any comments or title.
_HEAD = 100_000


def read(path: str, named: Sequence[str] = (), time_unit: str = "") -> Trace:
    """The trace in a file, a dump's folder, or "-". `named` are the values of `--column`. Raises Invalid."""
    if os.path.isdir(path):
        _refuse_options(path, named, time_unit)
        return dump.read(manifests.load([path], recursive=True), path)
    try:
        # One byte past the limit is enough to refuse a file, even an endless one.
        if path == "-":
            return parse(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>", named, time_unit)
        with open(path, "rb") as file:
            return parse(file.read(MAX_FILE_BYTES + 1), path, named, time_unit)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from error


def parse(data: bytes, source: str, named: Sequence[str] = (), time_unit: str = "") -> Trace:
    """`read`, for a file's content."""
    choices = columns.choices(named, time_unit)
    data = _unpacked(data, source)
    text = _decoded(data, source)
    head = text[:_HEAD]
    if not text.strip():
        raise Invalid(f"{source} is empty")
    if _DUMP.search(head):
        _refuse_options(source, named, time_unit)
        return dump.read(manifests.parse(data, source), source)
    if text.count("\n") > MAX_LINES:
        raise Invalid(f"{source}: more than {MAX_LINES:,} lines: replay a shorter period")
    header = table.find_header(head, choices)
    # An SWF comment that lists the fields can look like a CSV header.
    has_header = "submit" in header.columns and not swf.is_comment(head, header.line)
    if not has_header and swf.resembles(head, source):
        _refuse_options(source, named, time_unit)
        return swf.read(text, source)
    return table.read(text, source, header, choices)


def _unpacked(data: bytes, source: str) -> bytes:
    if data.startswith(b"\x1f\x8b") and len(data) <= MAX_FILE_BYTES:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Invalid(f"{source}: a damaged gzip file: {error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise Invalid(f"{source}: larger than {MAX_FILE_MIB} MiB: replay a shorter period")
    return data


def _decoded(data: bytes, source: str) -> str:
    """With every kind of line end as a newline."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f'{source}:{line}: not UTF-8 text: save it as UTF-8, or as "CSV UTF-8"') from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _refuse_options(source: str, named: Sequence[str], time_unit: str) -> None:
    if named or time_unit:
        raise Invalid(f"{source} is not CSV or sacct's output, so --column and --time-unit do not apply")
