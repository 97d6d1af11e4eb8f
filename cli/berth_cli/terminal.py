"""Terminal output, with control characters escaped. Rich is not used: importing it takes 0.15 s."""

import sys
import time
from collections.abc import Iterable, Sequence
from itertools import repeat

_GAP = "   "
# Wider than any object name. A longer cell overflows its column instead of widening every row.
WIDEST_COLUMN = 320


def visible(text: str) -> str:
    """The text on one line, with control, escape and direction characters spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def write(text: str) -> None:
    """Put text that is already safe on stdout, at once."""
    sys.stdout.write(text)
    sys.stdout.flush()


def echo(lines: Iterable[str]) -> None:
    texts = [*lines]
    write("\n".join([*(texts if "".join(texts).isprintable() else map(visible, texts)), ""]))


def note(message: str) -> None:
    """Print to stderr. Continuation lines are indented, so they cannot pass for separate messages."""
    print(*map(visible, message.split("\n")), sep="\n  ", file=sys.stderr, flush=True)


class Progress:
    """Reports the progress of long work on stderr: at most once a period, and never for quick work."""

    def __init__(self, period: float = 1) -> None:
        self._period, self._due = period, time.monotonic() + period / 2

    def __call__(self, message: str) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + self._period
            note(f"... {message}")


class TabWriter:
    """Lines up rows in columns. It remembers their widths, so that a watch's later rows line up too."""

    def __init__(self) -> None:
        self._widths: dict[int, int] = {}

    def lines(self, rows: Iterable[Sequence[object]]) -> list[str]:
        # Work a column at a time, so that the per-cell loops run in C.
        padded = []
        for index, column in enumerate(zip(*rows, strict=True)):
            texts = [*map(str, column)]
            if not "".join(texts).isprintable():
                texts = [*map(visible, texts)]
            fitting = (width for width in {*map(len, texts)} if width <= WIDEST_COLUMN)
            width = self._widths[index] = max([self._widths.get(index, 0), *fitting])
            padded.append(map(str.ljust, texts, repeat(width)))
        return [line.rstrip(" ") for line in map(_GAP.join, zip(*padded, strict=True))]


def table(heading: Sequence[str], rows: Sequence[Sequence[object]], most: int | None) -> list[str]:
    """Indented, and cut short after `most` rows."""
    lines = TabWriter().lines([heading, *rows[:most]])
    if left := len(rows) - len(lines) + 1:
        lines.append(f"... and {left:,} more, which -o wide lists")
    return [f"  {line}" for line in lines]


def some(names: Sequence[str], most: int | None, count: int | None = None) -> str:
    """As in "a, b and 3 more". `count` is the total, if `names` are only the first of them."""
    left = (count or len(names)) - len(shown := names[:most])
    return ", ".join(shown) + (f" and {left:,} more" if left > 0 else "")
