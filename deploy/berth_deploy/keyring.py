"""The keys that all of a control plane shares, and the steps by which each is replaced.

A rotation has three steps: trust the new key, use it, and drop the old one. Servers that are one step apart
work together, so they can take each step one at a time.
"""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, TypeAlias

from cryptography import x509

from berth.client.connection import ID_LINE, cluster_id
from berth.util import files
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Pair
from berth_apiserver.pki.tls import RETIRED
from berth_apiserver.store.encryption import Keys
from berth_deploy.home import AUTHORITIES, Home

# The text of each file, by its name in the `pki` folder.
Keyring: TypeAlias = dict[str, str]
REQUIRED = ("encryption.json", "ca.key", "ca.crt", "etcd-ca.key", "etcd-ca.crt")
NAMES = (*REQUIRED, RETIRED)
LAST_STEP = 2
# A client that has missed more rotations than this needs a new credential.
_MOST_RETIRED = 4


class Rotation(NamedTuple):
    # How many steps have been taken, or 0 if none is under way.
    steps_taken: Callable[[Keyring], int]
    after_step: Callable[[Keyring, datetime], Keyring]


def read(home: Home) -> Keyring:
    """As the files were at one moment, though a rotation may be writing them."""
    paths, before = [home.pki / name for name in NAMES], None
    while True:
        found = {
            it.name: it.read_bytes().decode(errors="replace")
            for it in paths
            if it.name in REQUIRED or it.exists()
        }
        if found == before:
            return found
        before = found


def write(home: Home, keyring: Keyring) -> None:
    """In an order that leaves a sound set of files wherever it is cut short."""

    def is_late(name: str) -> bool:
        # A key comes before its certificate, and goes after it.
        return name.endswith(".key") and keyring[name].count("BEGIN") == 1

    for name in sorted(keyring, key=lambda name: (is_late(name), name != RETIRED, name.endswith(".crt"))):
        files.write(home.pki / name, keyring[name])


def is_rotating(keyring: Keyring) -> bool:
    return any(each.steps_taken(keyring) for each in (CA, SECRETS_KEY))


def encryption_keys(keyring: Keyring) -> Keys:
    return Keys.parse(keyring["encryption.json"].encode(), "encryption.json")


def _authorities(keyring: Keyring, name: str) -> list[Pair]:
    """The one that signs comes first."""
    listed = x509.load_pem_x509_certificates(keyring[f"{name}.crt"].encode())
    return [Pair.parse(certificates.pem(each), keyring[f"{name}.key"].encode()) for each in listed]


def _generation(authority: Pair) -> int:
    number = certificates.Identity.of(authority.certificate).user.rpartition("-")[2]
    return int(number) if number.isdecimal() else 1


def _steps_of(keyring: Keyring, name: str) -> int:
    signer, *others = _authorities(keyring, name)
    return 0 if not others else 1 if _generation(signer) < _generation(others[-1]) else 2


def _after_ca_step(keyring: Keyring, now: datetime) -> Keyring:
    """A step that was cut short can leave one CA behind the other. It then catches up by itself."""
    after = dict(keyring)
    for name in [name for name in AUTHORITIES if _steps_of(keyring, name)] or AUTHORITIES:
        pairs, step = _authorities(keyring, name), _steps_of(keyring, name)
        if step == 0:
            pairs.append(certificates.new_authority(f"berth-{name}-{_generation(pairs[0]) + 1}", now))
        elif step == 1:
            pairs.reverse()
        else:
            del pairs[1:]
        after[f"{name}.key"] = b"".join(certificates.key_pem(each.key) for each in pairs).decode()
        after[f"{name}.crt"] = certificates.pem(*(each.certificate for each in pairs)).decode()
        if name == "ca":
            after["ca.crt"] += f"{ID_LINE}{cluster_id(keyring['ca.crt'].encode())}\n"
            if step == 1:
                after[RETIRED] = _with_retired(keyring.get(RETIRED, ""), pairs[-1], pairs[0], now)
    return after


def _with_retired(text: str, old: Pair, new: Pair, now: datetime) -> str:
    earlier = x509.load_pem_x509_certificates(text.encode()) if text else []
    link = certificates.cross_sign(old, new.certificate, now)
    return certificates.pem(*[old.certificate, link, *earlier][: 2 * _MOST_RETIRED]).decode()


CA = Rotation(lambda keyring: max(_steps_of(keyring, name) for name in AUTHORITIES), _after_ca_step)
SECRETS_KEY = Rotation(
    lambda keyring: encryption_keys(keyring).step,
    lambda keyring, _: keyring | {"encryption.json": encryption_keys(keyring).after_step().dumps()},
)
