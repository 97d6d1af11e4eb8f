"""YAML output. PyYAML's own leaves strings such as `y` and `1e3` unquoted, which kubectl then misreads."""

import re
from typing import Any

import yaml

from berth_cli.terminal import visible

# Plain words that PyYAML leaves as strings, but Kubernetes or YAML 1.2 takes for a boolean or a number.
_AMBIGUOUS = re.compile(
    r"[yYnN]|[-+]?(?:[0-9.][0-9_]*+\.?[0-9_]*+(?:[eE][-+]?[0-9_]+)?|0[xXoObB][0-9a-fA-F_]+)"
)
_STRING = "tag:yaml.org,2002:str"


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        retyped = self.resolve(yaml.ScalarNode, text, (True, False)) != _STRING  # type: ignore[no-untyped-call]
        if retyped or _AMBIGUOUS.fullmatch(text) or not text.replace("\n", "").isprintable():
            return self.represent_scalar(_STRING, text, '"')
        return self.represent_scalar(_STRING, text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def dumps(data: Any) -> str:
    text = yaml.dump(data, Dumper=_Dumper, allow_unicode=True, width=-1)
    # What libyaml leaves unescaped is inside double quotes by now, where Python's escapes are YAML's too.
    return "\n".join(map(visible, text.split("\n")))
