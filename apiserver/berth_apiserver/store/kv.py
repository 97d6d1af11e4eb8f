"""etcd's keys and transactions as plain values, for the code that needs no connection."""

from typing import NamedTuple, Protocol


class KeyValue(Protocol):
    key: bytes
    value: bytes
    create_revision: int
    mod_revision: int
    lease: int


class Check(NamedTuple):
    """Holds if the key was last changed (or else created) at this revision. 0 means absent."""

    key: bytes
    revision: int
    of_creation: bool = False


class Put(NamedTuple):
    """Sets a key, or with no value deletes it."""

    key: bytes
    value: bytes | None
    lease: int = 0
