"""One unbroken log, made from streams that break. No I/O."""

import time

from berth import api

RETRY_PAUSE = 0.2


class LogCursor:
    """`request` is what to ask for next."""

    def __init__(
        self,
        pod: str,
        namespace: str,
        container: str,
        follow: bool,
        tail: int | None,
        previous: bool,
        since: float,
        timestamps: bool,
    ) -> None:
        self.request = api.LogsRequest(
            namespace=namespace,
            pod=pod,
            container=container,
            follow=follow,
            tail_lines=tail,
            previous=previous,
            since=int(min(max(since, 0), 2**33) * 1e9),
            timestamps=timestamps,
        )
        self._can_resume = False
        self._broke_at: float | None = None
        # A chunk has a time only if it ends where one of the container's writes does.
        self._untimed = 0
        self._repeated = 0

    def take(self, chunk: api.Chunk) -> bytes:
        """The chunk's data, without any bytes already returned before the stream broke."""
        new = chunk.data[self._repeated :]
        self._repeated, self._broke_at = max(self._repeated - len(chunk.data), 0), None
        if chunk.time:
            self.request.since, self._can_resume, self._untimed = chunk.time, self.request.follow, 0
            self.request.ClearField("tail_lines")
        else:
            self._untimed += len(chunk.data)
        return new

    def may_resume(self, retry_for: float | None) -> bool:
        """Call this when a stream has broken, or could not be opened."""
        self._broke_at = self._broke_at or time.monotonic()
        self._repeated, self._untimed = self._repeated + self._untimed, 0
        return self._can_resume and (retry_for is None or time.monotonic() - self._broke_at < retry_for)
