"""YAML output. PyYAML's own leaves strings such as `y` and `1e3` unquoted, which kubectl then misreads.

libyaml is given events directly: PyYAML's way to them, through a graph of nodes, takes ten times as long.
"""

import re
from functools import lru_cache
from typing import Any

import yaml

from berth_cli.terminal import visible

# Plain words that PyYAML leaves as strings, but Kubernetes or YAML 1.2 takes for a boolean or a number.
_AMBIGUOUS = re.compile(
    r"[yYnN]|[-+]?(?:[0-9.][0-9_]*+\.?[0-9_]*+(?:[eE][-+]?[0-9_]+)?|0[xXoObB][0-9a-fA-F_]+)"
)
_STRING = "tag:yaml.org,2002:str"
_RESOLVER, _REPRESENTER = yaml.resolver.Resolver(), yaml.representer.SafeRepresenter()
_MAPPING, _MAPPING_END = yaml.MappingStartEvent(None, None, True, flow_style=False), yaml.MappingEndEvent()
_LIST, _LIST_END = yaml.SequenceStartEvent(None, None, True, flow_style=False), yaml.SequenceEndEvent()


def dumps(data: Any) -> str:
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add(data, events, {})
    events += yaml.DocumentEndEvent(), yaml.StreamEndEvent()
    text: str = yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=-1)
    # What libyaml leaves unescaped is inside double quotes by now, where Python's escapes are YAML's too.
    return text if text.replace("\n", "").isprintable() else "\n".join(map(visible, text.split("\n")))


def _add(data: Any, events: list[yaml.Event], seen: dict[int, slice]) -> None:
    """Append the events for `data`. `seen` locates those of earlier list items, to reuse shared ones."""
    if isinstance(data, dict):
        events.append(_MAPPING)
        for key in sorted(data):
            if type(value := data[key]) is str:
                events += _scalar(key), _scalar(value)
            else:
                events.append(_scalar(key))
                _add(value, events, seen)
        events.append(_MAPPING_END)
    elif isinstance(data, (list, tuple)):
        events.append(_LIST)
        for item in data:
            if earlier := seen.get(id(item)):
                events += events[earlier]
            else:
                start = len(events)
                _add(item, events, seen)
                seen[id(item)] = slice(start, len(events))
        events.append(_LIST_END)
    else:
        events.append(_scalar(data))


@lru_cache(4096, typed=True)
def _scalar(value: Any) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, False), _REPRESENTER.represent_data(value).value)
    retyped = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False)) != _STRING  # type: ignore[no-untyped-call]
    if retyped or _AMBIGUOUS.fullmatch(value) or not value.replace("\n", "").isprintable():
        return yaml.ScalarEvent(None, None, (False, True), value, style='"')
    return yaml.ScalarEvent(None, None, (True, True), value, style="|" if "\n" in value else None)
