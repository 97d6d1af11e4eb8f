"""How every part of a configuration is read and checked, and how a fault gets its path."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic import model_validator as validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from berth.errors import FieldError, Invalid
from berth.machinery import durations, scalars
from berth.manifests.syntax import quoted
from berth.util import wording

T = TypeVar("T")

_NOUNS = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "float_type": "a number",
    "int_type": "an integer",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "a string",
}
_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


class Fault(ValueError):
    """Raised by a check, for something below the value that it was given."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path


class Model(BaseModel):
    """A mapping whose keys are its fields' names in camel case. A null is as good as absent."""

    model_config = ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)

    @classmethod
    def read(cls, value: object) -> Self:
        """Raises Invalid, with every fault's path."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise _invalid(map(_explained, error.errors())) from None

    def check(self) -> None:
        """Raise a Fault if the fields, each right in itself, don't go together."""

    @validator(mode="before")
    @classmethod
    def _known_fields(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = [str(field.alias) for field in cls.model_fields.values()]
        for key in value:
            if key not in known:
                raise Fault(quoted(key)[1:-1], f"unknown field{did_you_mean(key, known)}")
        return {key: item for key, item in value.items() if item is not None}

    @validator(mode="after")
    def _checked(self) -> Self:
        self.check()
        return self


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A remark to end a complaint with: the nearest known word, or else all of them if they are few."""
    words = [*dict.fromkeys(known)]
    listed = f" (known: {', '.join(words)})" if 0 < len(words) <= 8 else ""
    return wording.did_you_mean(word, words, cutoff=0.7) or listed


@contextlib.contextmanager
def under(path: str) -> Iterator[None]:
    """Faults raised inside are about the entry at this path, and their own paths start from it."""
    try:
        yield
    except Invalid as error:
        faults = error.fields or [FieldError("", str(error))]
        raise _invalid(FieldError(_join(path, at), why) for at, why in faults) from error


def _invalid(faults: Iterable[FieldError]) -> Invalid:
    found = list(faults)
    return Invalid("; ".join(map(str, found)), found)


def _join(parent: str, path: str) -> str:
    return f"{parent}.{path}" if parent and path and path[0] != "[" else parent + path


def _explained(error: ErrorDetails) -> FieldError:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])[1:]
    if cause := error.get("ctx", {}).get("error"):
        return FieldError(_join(path, getattr(cause, "path", "")), str(cause))
    if error["type"] in _NOUNS:
        return FieldError(path, str(scalars.wrong_type(_NOUNS[error["type"]], error["input"])))
    if error["type"] in ("missing", "too_short", "string_too_short"):
        return FieldError(path, "is required")
    if error["type"] == "too_long":
        return FieldError(path, f"may have at most {error['ctx']['max_length']} entries")
    return FieldError(path, error["msg"].replace("Input should", "must"))


def rule(holds: Callable[[Any], object], complaint: str) -> AfterValidator:
    def check(value: T) -> T:
        if not holds(value):
            raise ValueError(complaint)
        return value

    return AfterValidator(check)


def between(low: int, high: int) -> AfterValidator:
    return rule(lambda number: low <= number <= high, f"must be from {low} to {high}")


def unsupported(advice: str) -> AfterValidator:
    return rule(lambda value: not value, f"is not supported: {advice}")


def one_of(*words: str) -> AfterValidator:
    def check(word: str) -> str:
        if word not in words:
            raise ValueError(f"unknown value {quoted(word)}{did_you_mean(word, words)}")
        return word

    return AfterValidator(check)


def distinct(field: str, *others: str) -> AfterValidator:
    """No two items of a list may agree in all these fields."""

    def check(items: Sequence[Model]) -> Sequence[Model]:
        first: dict[Hashable, int] = {}
        for index, item in enumerate(items):
            key = tuple(getattr(item, name) for name in (field, *others))
            if first.setdefault(key, index) != index:
                complaint = f"duplicate {quoted(key[0])}: entry {first[key]} of this list has it too"
                raise Fault(f"[{index}].{to_camel(field)}", complaint)
        return items

    return AfterValidator(check)


def _seconds(value: object) -> float:
    length = durations.seconds(value) if isinstance(value, str) else None
    if length is None or length < 0:
        raise ValueError('must be a duration with its unit, such as "5s" or "500ms"')
    return length


Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, between(0, 2**31 - 1)]
Percent = Annotated[int, between(0, 100)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
QualifiedName = Annotated[
    str,
    rule(
        re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}").fullmatch,
        "must be a name such as rack or example.com/gpu",
    ),
]
