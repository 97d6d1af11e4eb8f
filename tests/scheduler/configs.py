"""Short ways to write a configuration and load it."""

from pathlib import Path

import pytest
import yaml

from berth import Invalid
from berth_scheduler import config

EXAMPLES = Path(__file__).parents[2] / "examples" / "plugins"
HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


def load(folder, body):
    """`body` is YAML text, or what to dump as such."""
    path = folder / "config.yaml"
    path.write_text(HEADER + (body if isinstance(body, str) else yaml.safe_dump(body)))
    return config.load(path)


def refusal(call, *args, **options):
    with pytest.raises(Invalid) as caught:
        call(*args, **options)
    return str(caught.value)
