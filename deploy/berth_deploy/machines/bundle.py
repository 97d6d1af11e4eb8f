"""The bundle: one file with the list of control-plane machines and the keys that they share."""

from __future__ import annotations

import json
import sys
from collections.abc import Container
from dataclasses import asdict, dataclass, field
from pathlib import Path

from berth.errors import Invalid
from berth.util import files
from berth_apiserver.pki.certificates import Pair
from berth_apiserver.store.encryption import Keys
from berth_deploy import keyring
from berth_deploy.home import AUTHORITIES, Home
from berth_deploy.machines import machine
from berth_deploy.machines.machine import ControlPlane

# For an external etcd: its CA, and the API servers' certificate and key. The user may replace these.
EXTERNAL = ("external/ca.crt", "external/client.crt", "external/client.key")
_MOST_BYTES = 1 << 20


@dataclass(frozen=True)
class Bundle:
    control_plane: ControlPlane
    files: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, source: Path) -> Bundle:
        with machine.reading(source, read_small("--from", source)) as saved:
            plane = ControlPlane.of(saved["control_plane"])
            texts = {name: saved["files"][name] for name in _names(plane, saved["files"])}
            encoded = {name: text.encode() for name, text in texts.items()}
            for ca in AUTHORITIES:
                Pair.parse(encoded[f"{ca}.crt"], encoded[f"{ca}.key"])
            Keys.parse(encoded["encryption.json"], str(source))
            return cls(plane, texts)

    def unpack(self, home: Home) -> None:
        """Refuses to replace any of the cluster's keys with another."""
        for name in self.files.keys() & keyring.REQUIRED:
            if (held := home.pki / name).exists() and held.read_bytes() != self.files[name].encode():
                raise Invalid(
                    f"{held} is not the bundle's: this folder is another cluster's, or that file is damaged"
                )
        for name, text in self.files.items():
            (home.pki / name).parent.mkdir(mode=0o700, exist_ok=True)
            files.write(home.pki / name, text)


def path(home: Home) -> Path:
    return home.pki / "bundle.json"


def pack(home: Home, plane: ControlPlane) -> None:
    present = [each.name for each in home.pki.iterdir()]
    texts = {name: (home.pki / name).read_text(errors="replace") for name in _names(plane, present)}
    files.write(path(home), json.dumps({"format": machine.FORMAT, **asdict(Bundle(plane, texts))}) + "\n")


def read_small(flag: str, source: Path) -> bytes:
    """A file, or for `-` the standard input."""
    try:
        with sys.stdin.buffer if str(source) == "-" else source.open("rb") as file:
            text = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{flag}: cannot read {source}: {error.strerror}") from error
    if not 0 < len(text) <= _MOST_BYTES:
        raise Invalid(f"{flag}: {source} is {'over 1 MiB' if text else 'empty'}")
    return text


def _names(plane: ControlPlane, present: Container[str]) -> list[str]:
    shared = [name for name in keyring.NAMES if name in keyring.REQUIRED or name in present]
    return [*shared, *EXTERNAL] if plane.etcd_servers else shared
