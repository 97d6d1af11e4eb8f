"""A container's variables, and the expansion of `$(VAR)`. No I/O."""

from __future__ import annotations

import contextlib
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence

from berth import api
from berth_agent.runtime import CannotStart
from berth_agent.volumes import downward
from berth_agent.volumes.object_cache import LookUp, NotReady, SetupError

# Variables can double each other, so what they expand to needs a bound. Linux allows about twice this.
MAX_EXPANSION = 1 << 20
# What Linux counts for a variable besides its name and value: a pointer, `=` and the end mark.
_VARIABLE_BYTES = 10
# An unclosed reference takes the rest of the text, or a text full of them would take quadratic time.
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*+)\)|\$\([^)]*+")


class Expander:
    """Its methods raise CannotStart once they have produced too much between them."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._budget = MAX_EXPANSION

    def expand(self, text: str) -> str:
        """As in Kubernetes, `$$` is a `$`, references don't nest, and one to nothing stays as it is."""
        return _REFERENCE.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0].replace("$$", "$")
        return self.spend(self._variables.get(match[1], match[0]))

    def unset(self, text: str) -> list[str]:
        """The names in the text that stand for nothing, or for the empty string."""
        return [name for name in _REFERENCE.findall(text) if name and not self._variables.get(name)]

    def spend(self, value: str, extra: int = 0) -> str:
        self._budget -= len(value) + extra
        if self._budget < 0:
            raise CannotStart(f"the container's variables expand to more than {MAX_EXPANSION} characters")
        return value


def expand_literals(container: api.Container, command: Sequence[str]) -> list[str]:
    """For a probe. As in Kubernetes only plain values count, so no Secret gets into its Events this way."""
    expander = Expander({each.name: each.value for each in container.env if not each.HasField("value_from")})
    return [expander.expand(word) for word in command]


def prefetch(container: api.Container, look_up: LookUp) -> None:
    """Start the watches for all of a container's ConfigMaps and Secrets at once, to save round trips."""
    for each in container.env_from:
        for kind, ref in (("ConfigMap", each.config_map_ref), ("Secret", each.secret_ref)):
            with contextlib.suppress(NotReady, SetupError):
                look_up(kind, ref.local_object_reference.name)
    for source in (each.value_from for each in container.env):
        for kind, key in (("ConfigMap", source.config_map_key_ref), ("Secret", source.secret_key_ref)):
            with contextlib.suppress(NotReady, SetupError):
                look_up(kind, key.local_object_reference.name)


def resolve(
    pod: api.Pod,
    container: api.Container,
    node: api.Node,
    pod_ip: str,
    from_node: Mapping[str, str],
    look_up: LookUp,
) -> dict[str, str]:
    """The container's variables. `env` overrides `envFrom`, and both override those `from_node`.

    Raises NotReady, SetupError or CannotStart.
    """
    declared: dict[str, str] = {}
    expander = Expander(ChainMap(declared, dict(from_node)))
    for each in container.env_from:
        is_secret = each.HasField("secret_ref")
        kind, ref = ("Secret", each.secret_ref) if is_secret else ("ConfigMap", each.config_map_ref)
        for key, data in sorted(_data(kind, ref.local_object_reference.name, ref.optional, look_up).items()):
            # Names count too, or prefixes could multiply many empty values without bound.
            name = expander.spend(each.prefix + key, _VARIABLE_BYTES)
            declared[name] = expander.spend(_text(name, data))

    for variable in container.env:
        name, source = variable.name, variable.value_from
        if not variable.HasField("value_from"):
            declared[name] = expander.expand(variable.value)
        elif source.HasField("field_ref"):
            declared[name] = expander.spend(downward.field(pod, source.field_ref.field_path, node, pod_ip))
        elif source.HasField("resource_field_ref"):
            declared[name] = downward.resource(pod, source.resource_field_ref, node, container)
        elif source.HasField("file_key_ref"):
            if not source.file_key_ref.optional:
                raise SetupError(f"env {name}: fileKeyRef is not supported")
        elif (value := _key(source, pod.metadata.namespace, look_up)) is not None:
            declared[name] = expander.spend(_text(name, value))
    return {**from_node, **declared}


def _key(source: api.EnvVarSource, namespace: str, look_up: LookUp) -> str | bytes | None:
    is_secret = source.HasField("secret_key_ref")
    kind, ref = ("Secret", source.secret_key_ref) if is_secret else ("ConfigMap", source.config_map_key_ref)
    name = ref.local_object_reference.name
    value = _data(kind, name, ref.optional, look_up).get(ref.key)
    if value is None and not ref.optional:
        raise SetupError(f"couldn't find key {ref.key} in {kind} {namespace}/{name}")
    return value


def _data(kind: str, name: str, optional: bool, look_up: LookUp) -> Mapping[str, str | bytes]:
    found = look_up(kind, name)
    if found is None and not optional:
        raise SetupError(f'{kind.lower()} "{name}" not found')
    return {} if found is None else found.data


def _text(name: str, value: str | bytes) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        text = value.decode() if isinstance(value, bytes) else value
        if "\0" not in text:
            return text
    raise SetupError(f"env {name}: its value is not text, so mount it as a file instead")
