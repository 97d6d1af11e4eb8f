"""What a drain was asked for."""

from __future__ import annotations

import math
from typing import NamedTuple

from berth_cli.parsing.options import DryRun


class Settings(NamedTuple):
    pod_selector: str = ""
    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    surge: bool = False
    # None for each pod's own.
    grace_period: int | None = None
    # When to give up, as `time.monotonic()`.
    deadline: float = math.inf
    dry_run: DryRun = DryRun.NONE
