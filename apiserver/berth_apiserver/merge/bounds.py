"""How much work one patch may ask for, since it is applied on the server's event loop."""

from typing import Any

from berth.errors import Invalid

# The deepest object, a workload with a projected volume, has fewer than 20 levels.
MAX_DEPTH = 64
# Values copied plus list items visited: a few tenths of a second.
MAX_STEPS = 300_000
# Twice the largest request, so only a patch that multiplies what it holds can get there.
MAX_CHARACTERS = 6 * 2**20


class Budget:
    def __init__(self) -> None:
        self._steps = self._characters = 0

    def spend(self, steps: int, characters: int = 0) -> None:
        self._steps += steps
        self._characters += characters
        if self._steps > MAX_STEPS or self._characters > MAX_CHARACTERS:
            raise Invalid(
                f"the patch is too large: it may touch {MAX_STEPS} values and {MAX_CHARACTERS >> 20} MiB"
            )

    def copy(self, value: Any, depth: int = 0) -> Any:
        """A JSON value that shares no list or object with `value`."""
        if depth > MAX_DEPTH:
            raise Invalid(f"the patch nests more than {MAX_DEPTH} levels deep")
        if isinstance(value, dict):
            self.spend(len(value), sum(map(len, value)))
            return {key: self.copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            self.spend(len(value))
            return [self.copy(item, depth + 1) for item in value]
        if isinstance(value, str):
            self.spend(0, len(value))
        return value


def printable(name: str) -> str:
    """A name from a patch, fit for a message."""
    return repr(name[:400])[1:-1]
