"""Log lines: one JSON object each, so that no text in a message can forge another line.

`extra={"pod": pod}` adds the pod's name, and the ids of its trace if it has one.
"""

import json
import logging
import sys
from datetime import UTC, datetime

from berth.telemetry import traces

_LONGEST_TEXT = 8000


class _Formatter(logging.Formatter):
    def __init__(self, for_people: bool) -> None:
        super().__init__()
        self._for_people = for_people

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage()[:_LONGEST_TEXT],
        }
        if pod := getattr(record, "pod", None):
            meta = pod.metadata
            fields["pod"] = f"{meta.namespace}/{meta.name}"
            fields |= traces.ids(meta.annotations.get(traces.ANNOTATION, ""))
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)[-_LONGEST_TEXT:]
        line = json.dumps(fields)
        return readable(line) if self._for_people else line


def start() -> None:
    """Send the log to standard error. A terminal gets the readable form."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(for_people=sys.stderr.isatty()))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)


def readable(line: str) -> str:
    """One of our lines as text for a person, with all but its first line indented. Others stay as is."""
    try:
        fields = json.loads(line)
        text = f"{fields['time']} {fields['level'].upper()} {fields['logger']}: {fields['message']}"
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return line
    if "trace_id" in fields:
        text += f" (trace {fields['trace_id']})"
    if "exception" in fields:
        text += f"\n{fields['exception']}"
    shown = (each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
    return "".join(shown).replace("\n", "\n    ")
