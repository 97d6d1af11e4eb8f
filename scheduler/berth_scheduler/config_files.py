"""The files that make up a configuration: read from the disk, or from one saved copy of them all.

It lies outside `config` so that the launcher can use it without importing the plugins, and NumPy.
"""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path

from berth.errors import Invalid

FORMAT = 1
MAX_FILE_MIB = 16

_MAX_BYTES = MAX_FILE_MIB * 2**20
_KIND = "SavedSchedulerConfiguration"
_SIGNATURE = json.dumps({"kind": _KIND})[:-1].encode()


@dataclass
class ConfigFiles:
    # The configuration itself, or None for the default one.
    path: Path | None = None
    # All that has been read so far, by absolute path.
    contents: dict[Path, bytes] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path) -> ConfigFiles:
        """Start from a configuration, or from what `saved` made of one."""
        data = _read(path)
        if not data.startswith(_SIGNATURE):
            return cls(path, {path.absolute(): data})
        try:
            saved = json.loads(data)
            if saved["format"] > FORMAT:
                raise Invalid(
                    f"{path} was written by a newer Berth (format {saved['format']}; "
                    f"this one reads {FORMAT}): upgrade this one"
                )
            contents = {Path(name): base64.b64decode(text) for name, text in saved["files"].items()}
            return cls(Path(saved["path"]) if saved["path"] else None, contents)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Invalid(f"{path} is damaged ({error!r}): replace it with `berth up --config`") from error

    def saved(self) -> bytes:
        files = {str(path): base64.b64encode(data).decode() for path, data in self.contents.items()}
        path = str(self.path.absolute()) if self.path else None
        data = json.dumps({"kind": _KIND, "format": FORMAT, "path": path, "files": files}).encode()
        if len(data) > _MAX_BYTES:
            raise Invalid(f"{path} and the files that it names take over {MAX_FILE_MIB} MiB to save")
        return data

    def locate(self, name: str) -> Path:
        """Where a file that the configuration names is: beside it, unless the name says otherwise."""
        assert self.path
        return self.path.parent / name

    def read(self, path: Path) -> bytes:
        if path.absolute() not in self.contents:
            self.contents[path.absolute()] = _read(path)
        return self.contents[path.absolute()]

    def outdated(self) -> list[Path]:
        """The files that are gone from the disk, or no longer as they were read."""

        def differs(path: Path) -> bool:
            try:
                return not path.is_file() or _read(path) != self.contents[path]
            except (Invalid, OSError):
                return True

        return list(filter(differs, self.contents))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise Invalid(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(data) > _MAX_BYTES:
        raise Invalid(f"cannot read {path}: it is larger than {MAX_FILE_MIB} MiB")
    return data
