"""The keys that Secrets are stored with. The first key of a file encrypts, and any of them decrypts."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import os
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from berth.errors import Invalid
from berth_apiserver.store import layout

FORMAT = 1
_MAX_FILE_BYTES = 64 << 10
_KEY_BYTES, _ID_BYTES, _NONCE_BYTES = 32, 8, 12


def new_keys() -> str:
    """The text of a key file."""
    return Keys([os.urandom(_KEY_BYTES)]).dumps()


class Keys:
    def __init__(
        self, keys: Sequence[bytes], source: str = "the key file", restored: bool = False, step: int = 0
    ) -> None:
        self.source = source
        # Whether they come from a backup. Their cluster then exists already, even while etcd is empty.
        self.restored = restored
        # How many of a rotation's three steps have been taken, or 0.
        self.step = step
        self._keys = keys
        self._ciphers = {hashlib.sha256(key).digest()[:_ID_BYTES]: AESGCM(key) for key in keys}
        self._first = next(iter(self._ciphers), b"")

    @classmethod
    def load(cls, path: Path) -> Keys:
        try:
            with path.open("rb") as file:
                return cls.parse(file.read(_MAX_FILE_BYTES), str(path))
        except OSError as error:
            raise Invalid(f"cannot read the encryption keys in {path}: {error.strerror}") from error

    @classmethod
    def parse(cls, text: bytes, source: str) -> Keys:
        try:
            saved = json.loads(text)
            if saved["format"] > FORMAT:
                raise Invalid(f"{source} was written by a newer Berth: upgrade this one")
            step = (0, 1, 2).index(saved.get("step", 0))
            keys = [base64.b64decode(key, validate=True) for key in saved["keys"]]
        except (ValueError, KeyError, TypeError, RecursionError):
            keys = []
        if {len(key) for key in keys} != {_KEY_BYTES}:
            raise Invalid(
                f"{source} is damaged, or holds no encryption keys. "
                f'It must be {{"format": {FORMAT}, "keys": [KEY, ...]}}, each {_KEY_BYTES} bytes in base64'
            )
        return cls(keys, source, bool(saved.get("restored")), step)

    def dumps(self) -> str:
        saved = {"format": FORMAT, "keys": [base64.b64encode(key).decode() for key in self._keys]}
        optional = {"restored": self.restored, "step": self.step}
        return json.dumps(saved | {name: value for name, value in optional.items() if value}) + "\n"

    def after_step(self) -> Keys:
        """A rotation adds a key at the end, then moves it to the front, then drops all others."""
        *others, last = self._keys
        keys = [[*self._keys, os.urandom(_KEY_BYTES)], [last, *others], self._keys[:1]][self.step]
        return Keys(keys, self.source, self.restored, (self.step + 1) % 3)

    def derived(self, purpose: bytes) -> list[bytes]:
        """Keys for another use, in the same order. They tell nothing of these."""
        return [hmac.digest(key, purpose, "sha256") for key in self._keys]

    def encode(self, key: bytes, position: int, message: bytes, term: int = 0, mark: bytes = b"") -> bytes:
        """The value to store under an etcd key. If encrypted, it decrypts under no other etcd key."""
        if not layout.is_secret(key):
            return layout.value(position, message, term, mark)
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._first + nonce + self._ciphers[self._first].encrypt(nonce, message, key)
        return layout.value(position, sealed, term, mark, layout.ENCRYPTED)

    def decode(self, key: bytes, value: bytes) -> layout.Value:
        """Raises Invalid rather than lose what it cannot read."""
        found = layout.split_value(value)
        if found.encoding == layout.PLAIN:
            return found
        if found.encoding != layout.ENCRYPTED:
            raise Invalid(f"etcd's key {layout.shown(key)} is damaged, or was written by a newer Berth")
        sealed, start = found.message, _ID_BYTES + _NONCE_BYTES
        if (cipher := self._ciphers.get(sealed[:_ID_BYTES])) is None:
            what = "this cluster's Secrets are" if key == layout.KEY_CHECK else f"{layout.shown(key)} is"
            raise Invalid(
                f"{self.source} lacks the key that {what} encrypted with: "
                "copy the file from another API server, or put back a key that was removed"
            )
        try:
            return found._replace(message=cipher.decrypt(sealed[_ID_BYTES:start], sealed[start:], key))
        except (InvalidTag, ValueError):
            raise Invalid(
                f"etcd's key {layout.shown(key)} cannot be decrypted, so it is damaged or was tampered with: "
                "delete it with etcdctl, or restore a backup"
            ) from None

    def is_outdated(self, key: bytes, value: bytes) -> bool:
        """Whether this is a secret that is stored in the clear, or under a key that is not the first."""
        if not layout.is_secret(key):
            return False
        found = layout.split_value(value)
        return found.encoding == layout.PLAIN or not found.message.startswith(self._first)


# For those who store no Secrets: it can neither write nor read one.
NO_KEYS = Keys([])
