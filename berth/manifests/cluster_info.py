"""What `kubectl cluster-info dump` writes: lists with logs between them, or a folder for each namespace."""

import json
import re
from pathlib import Path

from berth.manifests.syntax import Unreadable

_START = re.compile(rb"^==== START (logs for [^\r\n]{1,800} ====)", re.MULTILINE)
_SIGN_OFF = re.compile(rb"\nCluster info dumped to [^\n]*\s*\Z")
# Each namespace gets one of these lists, even if it is empty.
_NAMESPACE = re.compile(rb'^ {0,4}"?kind"?: ?"?ReplicationControllerList\b', re.MULTILINE)
_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def without_logs(data: bytes) -> bytes:
    """Logs may hold any bytes. They become empty lines, so that an error has the file's line number."""
    text = _as_utf8(data)
    parts, at = [], 0
    while b"==== START logs" in text and (start := _START.search(text, at)):
        # A log's last line may be unfinished, so the mark need not start a line.
        end = text.find(mark := b"==== END " + start[1], start.end())
        if end < 0:
            raise Unreadable(text.count(b"\n", 0, start.start()) + 1, "the dump is cut short in this log")
        parts += [text[at : start.start()], b"\n" * text.count(b"\n", start.start(), end)]
        at = end + len(mark)
    rest = _SIGN_OFF.sub(b"\n", text[at:])
    return b"".join([*parts, rest]) if parts or len(rest) < len(text) else data


def stream_is_partial(data: bytes) -> bool:
    """Whether this is such a dump, with fewer namespaces than every cluster has."""
    return 0 < len(_NAMESPACE.findall(_as_utf8(data))) < len(_BUILT_IN_NAMESPACES)


def folder_is_partial(folder: Path) -> bool:
    """Whether this is such a dump, without a namespace that every cluster has."""
    is_dump = any(folder.glob("nodes.*")) and any(folder.glob("*/pods.*"))
    return is_dump and not all((folder / name).is_dir() for name in _BUILT_IN_NAMESPACES)


def _as_utf8(data: bytes) -> bytes:
    """PowerShell's `>` writes UTF-16."""
    encoding = json.detect_encoding(data)
    return data if encoding.startswith("utf-8") else data.decode(encoding, "replace").encode()
