"""Begins a pod's trace. Its annotation is the server's own: no write can set, copy, change or remove it."""

import logging
import time
from contextvars import ContextVar
from typing import Any

from berth import api
from berth.machinery.kinds import Object
from berth.telemetry import traces

log = logging.getLogger(__name__)

# While tracing is on: the running call's `traceparent` header, and when the call arrived.
call: ContextVar[tuple[str, float]] = ContextVar("call")


def remove_annotation(obj: Object) -> None:
    if isinstance(obj, api.Pod) and traces.ANNOTATION in (annotations := obj.metadata.annotations):
        del annotations[traces.ANNOTATION]


def keep_annotation(obj: Object, old: Object) -> None:
    if isinstance(old, api.Pod) and (mark := old.metadata.annotations.get(traces.ANNOTATION)):
        obj.metadata.annotations[traces.ANNOTATION] = mark


class CreateSpans:
    """The spans of the pods that one commit is to create."""

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}

    def begin(self, obj: Object) -> None:
        """Marks a pod that is sampled."""
        tracer = traces.tracer
        if tracer and isinstance(obj, api.Pod) and tracer.may_begin():
            parent, arrived = call.get(("", time.monotonic()))
            if span := tracer.begin("create", parent, obj, arrived, {}):
                obj.metadata.annotations[traces.ANNOTATION] = span.traceparent
                self._open[obj.metadata.uid] = span

    def committed(self, obj: Object) -> None:
        if self._open and (span := self._open.pop(obj.metadata.uid, None)):
            span.end(time.monotonic())
            log.info("created pod %s/%s", obj.metadata.namespace, obj.metadata.name, extra={"pod": obj})

    def in_doubt(self, error: BaseException) -> None:
        """The commit may have happened. Spans of writes that surely didn't are never ended, so never sent."""
        for span in self._open.values():
            span.end(time.monotonic(), type(error).__name__)
