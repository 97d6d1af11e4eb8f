"""The record that `drain --surge` keeps on a Deployment while it is enlarged.

It is written together with the replica count. So whoever finds it lapsed can undo just what it tells of.
It is a label because a Deployment's annotations pass to its ReplicaSet, and come back in an undo.
"""

import re
from typing import NamedTuple

from berth import api

LABEL = "berth.dev/surge"
_TEXT = "by-{}.from-{}.to-{}.until-{}"
_RECORD = re.compile(_TEXT.format("([0-9a-z]+)", *["([0-9]{1,10})"] * 3))


class Surge(NamedTuple):
    # Tells one run of `drain` from another.
    holder: str
    replicas: int
    enlarged: int
    # It lapses at this time, unless its holder renews it.
    until: int


def of(deployment: api.Deployment) -> Surge | None:
    found = _RECORD.fullmatch(deployment.metadata.labels.get(LABEL, ""))
    record = Surge(found[1], *map(int, found.groups()[1:])) if found else None
    return record if record and record.replicas < record.enlarged else None


def own_replicas(deployment: api.Deployment) -> int:
    """The replica count without the surge. If someone has scaled it during the surge, their count."""
    surge = of(deployment)
    return (
        surge.replicas if surge and surge.enlarged == deployment.spec.replicas else deployment.spec.replicas
    )


def begin(deployment: api.Deployment, holder: str, extra: int, until: int) -> None:
    """Enlarge the Deployment, in place of any earlier surge."""
    own = own_replicas(deployment)
    deployment.spec.replicas = own + extra
    deployment.metadata.labels[LABEL] = _TEXT.format(*Surge(holder, own, own + extra, until))


def end(deployment: api.Deployment) -> None:
    deployment.spec.replicas = own_replicas(deployment)
    deployment.metadata.labels.pop(LABEL, None)
