"""Encrypting backups to public keys, in the format of the `age` tool."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyrage

from berth.errors import Invalid

_SIGNATURE = b"age-encryption.org/"
_MOST_KEY_BYTES = 64 << 10


def recipients(flag: str, keys: Iterable[str]) -> list[Any]:
    try:
        return [pyrage.x25519.Recipient.from_str(each.strip()) for each in keys]
    except pyrage.RecipientError as error:
        # The text is left out, since it may be a private key.
        raise Invalid(f"{flag} takes a public key of age: `age-keygen` prints it, as age1...") from error


def copy(source: IO[bytes], target: IO[bytes], to: Sequence[Any]) -> None:
    """Encrypted, if there are recipients."""
    if not to:
        return shutil.copyfileobj(source, target)
    try:
        return pyrage.encrypt_io(source, target, to)  # type: ignore[no-any-return]
    except (pyrage.EncryptError, OSError) as error:
        raise OSError(0, str(error)) from error


@contextlib.contextmanager
def opened(file: IO[bytes], name: Path, identity: Path | None, scratch: Path) -> Iterator[IO[bytes]]:
    """The file itself, or if it is encrypted a copy in the clear, which has no name."""
    is_encrypted = file.seekable() and file.read(len(_SIGNATURE)) == _SIGNATURE
    if file.seekable():
        file.seek(0)
    if not is_encrypted:
        yield file
        return
    if not identity:
        raise Invalid(f"{name} is encrypted: give its private key's file as --identity")
    keys = _identities(identity)
    with tempfile.TemporaryFile(dir=scratch) as plain:
        try:
            pyrage.decrypt_io(file, plain, keys)
        # Damage past the header comes as an OSError.
        except (pyrage.DecryptError, OSError) as error:
            raise Invalid(
                f"{name} is damaged, or is not encrypted to the key in {identity}: {error}"
            ) from error
        plain.seek(0)
        yield plain


def _identities(path: Path) -> list[Any]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in file.read(_MOST_KEY_BYTES).splitlines()]
    with contextlib.suppress(pyrage.IdentityError):
        if keys := [pyrage.x25519.Identity.from_str(line) for line in lines if line and line[0] != "#"]:
            return keys
    raise Invalid(f"--identity: {path} is not a key file as `age-keygen` writes it")
