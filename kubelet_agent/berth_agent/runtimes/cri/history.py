"""The last two runs of each of a pod's containers, on disk beside their logs.

The runtime has only what is alive: a container is removed from it once its end is written here.
"""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterator
from pathlib import Path

from berth.util import files
from berth_agent.host import state
from berth_agent.runtime import Attempt, Exit

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Record:
    name: str
    attempt: Attempt
    id: str
    sandbox: str
    started: float
    exit: Exit | None = None
    # Set when the node is shut down, so that the exit does not count as the container's own.
    interrupted: bool = False


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Oldest first, by container.
        self.records: dict[str, list[Record]] = {}
        # By container id, the records that could not be written, as on a full disk.
        self.unsaved: dict[str, Record] = {}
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
            oldest = records.pop(0)
            self.unsaved.pop(oldest.id, None)
            old = self.log_path(record.name, oldest.attempt.number)
            with contextlib.suppress(OSError):
                for path in old.parent.glob(f"{old.stem}.*"):
                    path.unlink()

    def save(self, record: Record) -> None:
        """On a full disk the pod goes on from memory, and the record joins `unsaved`."""
        path = self.log_path(record.name, record.attempt.number).with_suffix(".json")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # A lost record of a start is made again from the runtime, so that needs no wait for the disk.
            files.write(path, json.dumps(vars(record)), durable=bool(record.exit or record.interrupted))
            self.unsaved.pop(record.id, None)
        except OSError as error:
            if record.id not in self.unsaved:
                log.warning("cannot write %s: %s", path, error)
            self.unsaved[record.id] = record
