"""The last two runs of each of a pod's containers, on disk beside their logs.

The runtime has only what is alive: a container is removed from it once its end is written here.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from berth import api, files, placement
from berth_agent import lifecycle, state
from berth_agent.runtime import Attempt, Exit, Run

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Record:
    name: str
    attempt: Attempt
    id: str
    sandbox: str
    started: float
    exit: Exit | None = None
    # The node is being shut down, so its end will say nothing about it.
    interrupted: bool = False


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Oldest first, by container.
        self.records: dict[str, list[Record]] = {}
        for record in sorted(self._read(), key=lambda record: record.attempt):
            self.records.setdefault(record.name, []).append(record)

    def _read(self) -> Iterator[Record]:
        for path in self.folder.glob("*/*.json"):
            try:
                saved = json.loads(path.read_bytes())
                exit = saved["exit"] and Exit(*saved["exit"])
                yield Record(**saved | {"attempt": Attempt(*saved["attempt"]), "exit": exit})
            except (OSError, ValueError, KeyError, TypeError) as error:
                log.warning("passing over %s, which is damaged: %s", path, error)

    def log_path(self, name: str, number: int) -> Path:
        return self.folder / state.file_name(name) / f"{number}.log"

    def latest(self, name: str) -> Record | None:
        return self.records[name][-1] if name in self.records else None

    def alive(self) -> list[Record]:
        return [record for records in self.records.values() for record in records if record.exit is None]

    def add(self, record: Record) -> None:
        records = self.records.setdefault(record.name, [])
        records.append(record)
        self.save(record)
        while len(records) > 2:
            old = self.log_path(record.name, records.pop(0).attempt.number)
            with contextlib.suppress(OSError):
                for path in old.parent.glob(f"{old.stem}.*"):
                    path.unlink()

    def save(self, record: Record) -> None:
        """On a full disk the pod goes on from memory, and its status in the cluster stands in later."""
        path = self.log_path(record.name, record.attempt.number).with_suffix(".json")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # A lost record of a start is made again from the runtime, so that needs no wait for the disk.
            files.write(path, json.dumps(vars(record)), durable=bool(record.exit or record.interrupted))
        except OSError as error:
            log.warning("cannot write %s: %s", path, error)


def for_sandbox(spec: api.PodSpec, runs: Mapping[str, Run], elsewhere: set[str]) -> Mapping[str, Run]:
    """The runs that count, if some containers last ran in an earlier sandbox.

    Init containers may have set up its network, so they run again, in order, and the rest wait for them.
    """
    names = [each.name for each in (*spec.init_containers, *spec.containers)]
    reached = max((at for at, name in enumerate(names) if name in runs and name not in elsewhere), default=0)
    counted = {name: runs[name] for name in names[:reached] if name in runs}
    for container in spec.init_containers[reached:]:
        if not (run := runs.get(container.name)):
            return counted
        if run.exit and container.name in elsewhere:
            return counted | {container.name: run._replace(exit=run.exit._replace(interrupted=True))}
        counted[container.name] = run
        if not (run.started is not None if placement.is_sidecar(container) else lifecycle.succeeded(run)):
            return counted
    return runs
