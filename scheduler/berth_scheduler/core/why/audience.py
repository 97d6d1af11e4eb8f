"""Who is asking, and so which namespaces an answer may speak of."""

import re
import time
from typing import NamedTuple

from berth import api
from berth_scheduler.framework import NodeTable

_NAME = re.compile(r"(?<![\w./-])([a-z0-9-]+)/[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?(?![\w/=-])")


class Audience(NamedTuple):
    # None for all.
    namespaces: frozenset[str] | None = None

    @classmethod
    def of(cls, visibility: api.Visibility) -> "Audience":
        return cls(None if visibility.all_namespaces else frozenset(visibility.namespaces))

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def redact(self, text: str, nodes: NodeTable) -> str:
        """The text without any NAMESPACE/NAME that is not theirs to see, whichever plugin wrote it."""
        if self.namespaces is None or "/" not in text:
            return text

        def shown(name: re.Match[str]) -> str:
            # A label's key or a resource may look the same.
            namespace: api.Namespace | None = nodes.objects.get(api.Namespace, name[1])
            is_hidden = namespace is not None and not self.sees(name[1])
            return "a pod of another namespace" if is_hidden else name[0]

        return _NAME.sub(shown, text)


EVERYONE = Audience()


def stamp(seconds: float) -> str:
    """A time as answers give it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 253_402_300_799)))
