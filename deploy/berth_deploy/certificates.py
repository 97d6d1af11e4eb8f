"""A certificate authority in a folder, and the certificates that it signs."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path

from berth import certificates, files
from berth.certificates import Identity, Pair


class Authority:
    """The CA in `NAME.crt` and `NAME.key`, made if it is missing, damaged or near its end."""

    def __init__(self, folder: Path, name: str, now: datetime | None = None) -> None:
        self._folder = folder
        self._now = now or datetime.now(UTC)
        self._pair = self._load(name) or self._save(
            name, certificates.new_authority(f"berth-{name}", self._now)
        )

    def issue(self, name: str, identity: Identity) -> None:
        """See to it that `NAME.crt` and `NAME.key` are this CA's, and good for months to come."""
        if (present := self._load(name)) and self._pair.has_signed(present.certificate):
            return
        key = certificates.new_key()
        self._save(name, Pair(certificates.sign(self._pair, identity, key.public_key(), self._now), key))

    def _load(self, name: str) -> Pair | None:
        """The stored pair, unless it needs replacing."""
        try:
            pair = Pair.parse(*((self._folder / f"{name}.{part}").read_bytes() for part in ("crt", "key")))
        except (FileNotFoundError, ValueError):
            return None
        start, end = pair.certificate.not_valid_before_utc, pair.certificate.not_valid_after_utc
        return pair if start < self._now < end - certificates.CERTIFICATE_LIFE / 4 else None

    def _save(self, name: str, pair: Pair) -> Pair:
        files.write(self._folder / f"{name}.key", certificates.key_pem(pair.key))
        files.write(self._folder / f"{name}.crt", certificates.pem(pair.certificate))
        return pair
