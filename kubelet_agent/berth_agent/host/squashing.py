"""File access on a server that maps root to `nobody`, as NFS does by default (`root_squash`)."""

import ctypes
import os
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def as_owner(descriptor: int, act: Callable[[], T], group: int | None = None) -> T:
    """If root is denied, try again as the user who owns this open file, and in `group` or else the file's."""
    try:
        return act()
    except PermissionError:
        if os.geteuid():
            raise
    facts, libc = os.fstat(descriptor), ctypes.CDLL(None)
    # Unlike `os.seteuid`, these change only the calling thread.
    libc.setfsgid(facts.st_gid if group is None else group)
    libc.setfsuid(facts.st_uid)
    try:
        return act()
    finally:
        libc.setfsuid(0)
        libc.setfsgid(os.getegid())
