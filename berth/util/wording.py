"""Small pieces of the messages that people read."""

import difflib
import json
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """` (did you mean "X"?)` for a near miss in any case, or nothing."""
    spellings = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word[:100].lower(), spellings, n=1, cutoff=cutoff)
    return f" (did you mean {json.dumps(spellings[close[0]])}?)" if close else ""
