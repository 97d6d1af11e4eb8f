"""Users' plugins: finding them in files and installed packages, and making their parts."""

import contextlib
import inspect
import sys
import traceback
import types
import zlib
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from inspect import Parameter
from pathlib import Path
from typing import Any, TypeAlias

from berth.errors import Invalid
from berth_scheduler.config.schema import did_you_mean
from berth_scheduler.framework import Plugin, Reads
from berth_scheduler.framework.functions import FunctionPart

ENTRY_POINTS = "berth.plugins"

Classes: TypeAlias = list[type[Plugin]]


def in_file(path: Path, source: bytes) -> dict[str, Classes]:
    """Run a file, and return the classes of each plugin in it, by name."""
    filename = str(path.absolute())
    module = types.ModuleType(f"berth_plugin_{zlib.crc32(bytes(path.absolute())):08x}")
    module.__file__ = filename
    # Dataclasses and pickle look a class's module up by name.
    sys.modules[module.__name__] = module
    with _blaming(f"cannot import {path}", filename):
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    if not (found := _in_module(module)):
        raise Invalid(
            f"{path} defines no plugin: decorate a function with @node_filter, @node_score or @queue_order, "
            "or subclass a class of berth_scheduler.framework"
        )
    return found


def installed() -> dict[str, metadata.EntryPoint]:
    """Finding them imports nothing."""
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def in_package(entry: metadata.EntryPoint) -> Classes:
    """An entry point leads to one part, to a list of them, or to a module that has parts of its name."""
    with _blaming(f"cannot import {entry.value}"):
        target = entry.load()
    if isinstance(target, types.ModuleType):
        found = _in_module(target)
        if entry.name not in found:
            raise Invalid(f'{entry.value} has no plugin "{entry.name}"{did_you_mean(entry.name, found)}')
        return found[entry.name]
    classes = [_class_of(each) for each in (target if isinstance(target, list | tuple) else [target])]
    if not classes or not all(classes):
        raise Invalid(f"{entry.value} is neither a plugin's class nor a decorated function")
    return list(filter(None, classes))


def make(name: str, classes: Sequence[type[Plugin]], args: Mapping[str, Any]) -> list[Plugin]:
    """Each part gets the args that it has parameters for. Faults' paths start from the args."""
    known = {key for each in classes for key in _parameters(each)}
    for key in args:
        if key not in known and "**" not in known:
            raise Invalid.at(key, f"{name} takes no such argument{did_you_mean(key, sorted(known))}")
    parts = []
    for each in classes:
        wanted = _parameters(each)
        own = {key: value for key, value in args.items() if key in wanted or "**" in wanted}
        with _blaming(f"cannot set up {name}"):
            if issubclass(each, FunctionPart):
                _check_call(each, own)
            part = each(**own)
            if not isinstance(getattr(part, "reads", Reads.CLUSTER), Reads):
                raise TypeError("`reads` must be Reads.NODE, Reads.USAGE or Reads.CLUSTER")
        # This way it works for a frozen dataclass too.
        object.__setattr__(part, "name", name)
        parts.append(part)
    return parts


def _in_module(module: types.ModuleType) -> dict[str, Classes]:
    public = (value for key, value in vars(module).items() if not key.startswith("_"))
    found: dict[str, Classes] = {}
    for each in dict.fromkeys(filter(None, map(_class_of, public))):
        is_base = inspect.isabstract(each) and each.__subclasses__()
        if not is_base and not each.__module__.startswith("berth_scheduler."):
            name = getattr(each, "name", None)
            found.setdefault(name if isinstance(name, str) else each.__name__, []).append(each)
    return found


def _class_of(value: object) -> type[Plugin] | None:
    value = inspect.getattr_static(value, "berth_part", value)
    return value if isinstance(value, type) and issubclass(value, Plugin) else None


def _parameters(part: type[Plugin]) -> set[str]:
    """The keywords that a part takes, with "**" if it takes any."""
    function, skipped = (part.function, len(part.given)) if issubclass(part, FunctionPart) else (part, 0)
    parameters = list(inspect.signature(function).parameters.values())[skipped:]
    return {"**" if each.kind is Parameter.VAR_KEYWORD else each.name for each in parameters}


def _check_call(part: type[FunctionPart], args: Mapping[str, Any]) -> None:
    try:
        inspect.signature(part.function).bind(*part.given, **args)
    except TypeError as error:
        call = f"{part.__name__}({', '.join([*part.given, *(f'{key}=...' for key in args)])})"
        raise TypeError(f"it is called as {call}: {error}") from None


@contextlib.contextmanager
def _blaming(what: str, filename: str = "") -> Iterator[None]:
    """Turn whatever a user's code raises into one line, with its line number in the file if it has one."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == filename]
        place = f", line {lines[-1]}" if lines else ""
        raise Invalid(f"{what}{place}: {type(error).__name__}: {error}") from error
