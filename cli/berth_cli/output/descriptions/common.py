"""The parts that descriptions of different kinds share."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Mapping

from berth import api
from berth.columns import cluster
from berth.columns.table import pairs, since
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth.machinery.objects import LAST_APPLIED
from berth_cli.output.descriptions.layout import Block, Section, grid

_LONGEST_ANNOTATION = 140


def heading(obj: Object) -> Section:
    meta, owner = obj.metadata, objects.controller_of(obj)
    return {
        "Name": meta.name,
        "Namespace": meta.namespace or None,
        "Labels": pairs(meta.labels),
        "Annotations": annotation_lines(meta),
        "CreationTimestamp": moment(meta.creation_timestamp),
        "DeletionTimestamp": moment(meta.deletion_timestamp),
        "Finalizers": [*meta.finalizers] or None,
        "Controlled By": f"{owner.kind}/{owner.name}" if owner else None,
    }


def annotation_lines(meta: api.ObjectMeta) -> list[str]:
    """Without the last-applied annotation, which repeats the whole manifest, and so a Secret's values."""
    return [
        f"{key}: {value[:_LONGEST_ANNOTATION]}{'...' if len(value) > _LONGEST_ANNOTATION else ''}".replace(
            "\n", "\\n"
        )
        for key, value in sorted(meta.annotations.items())
        if key != LAST_APPLIED
    ]


def moment(stored: api.Time) -> str | None:
    return (
        time.strftime("%a, %d %b %Y %H:%M:%S %z", time.localtime(stored.seconds)) if stored.seconds else None
    )


def quantities(amounts: Mapping[str, api.Quantity]) -> Section:
    return {name: amounts[name].string for name in sorted(amounts)}


def conditions(obj: Object) -> Block:
    rows = [(each.type, each.status, each.reason, each.message) for each in obj.status.conditions]
    return grid(("Type", "Status", "Reason", "Message"), rows)


def phases(pods: Iterable[api.Pod]) -> str:
    count = Counter(pod.status.phase for pod in pods)
    return (
        f"{count['Running']} Running / {count['Pending']} Waiting / "
        f"{count['Succeeded']} Succeeded / {count['Failed']} Failed"
    )


def events(found: list[api.Event], now: float) -> Block:
    def when(event: api.Event) -> str:
        last, times = since(cluster.last_seen(event), now), cluster.times_seen(event)
        return f"{last} (x{times} over {since(cluster.first_seen(event), now)})" if times > 1 else last

    # Times have whole seconds, so the order of writing breaks ties.
    ordered = sorted(
        found, key=lambda event: (cluster.last_seen(event), int(event.metadata.resource_version or 0))
    )
    rows = [
        (each.type, each.reason, when(each), cluster.reporter(each), each.message.strip()) for each in ordered
    ]
    return grid(("Type", "Reason", "Age", "From", "Message"), rows)
