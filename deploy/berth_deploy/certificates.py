"""A certificate authority in a folder, and the certificates that it signs."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from berth.errors import Invalid
from berth.util import files
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Identity, Pair

_MARGIN = certificates.CERTIFICATE_LIFE / 4


class CertificateAuthority:
    """The CA in `NAME.crt` and `NAME.key`, made if it is missing, damaged or close to expiry.

    One that `is_shared` with other machines is never made or replaced here.
    """

    def __init__(self, folder: Path, name: str, now: datetime | None = None, is_shared: bool = False) -> None:
        self._folder = folder
        self._now = now or datetime.now(UTC)
        pair = self._load(name, timedelta() if is_shared else _MARGIN)
        if is_shared and not pair:
            raise Invalid(
                f"{folder / name}.crt or its key is missing, damaged or out of date, and no new CA can "
                "stand in for it: check the clock, or copy both from another control-plane machine"
            )
        self._pair = pair or self._save(name, certificates.new_authority(f"berth-{name}", self._now))

    def issue(self, name: str, identity: Identity) -> None:
        """Write `NAME.crt` and `NAME.key`, unless this CA has signed them and they are far from expiry."""
        if (present := self._load(name, _MARGIN)) and self._pair.has_signed(present.certificate):
            return
        key = certificates.new_key()
        self._save(name, Pair(certificates.sign(self._pair, identity, key.public_key(), self._now), key))

    def _load(self, name: str, margin: timedelta) -> Pair | None:
        """The stored pair, if it is undamaged and stays valid for at least `margin`."""
        try:
            pair = Pair.parse(*((self._folder / f"{name}.{part}").read_bytes() for part in ("crt", "key")))
        except (FileNotFoundError, ValueError):
            return None
        start, end = pair.certificate.not_valid_before_utc, pair.certificate.not_valid_after_utc
        return pair if start < self._now < end - margin else None

    def _save(self, name: str, pair: Pair) -> Pair:
        files.write(self._folder / f"{name}.key", certificates.key_pem(pair.key))
        files.write(self._folder / f"{name}.crt", certificates.pem(pair.certificate))
        return pair
