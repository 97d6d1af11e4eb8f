"""Handing each change to just the watchers that may want it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from berth.machinery.kinds import ANY_CUSTOM
from berth_apiserver.store.cache import Transition
from berth_apiserver.store.matching import Topic


class Watcher:
    """One reader's queue. It shares its transitions with the history, so it costs little."""

    def __init__(self) -> None:
        self.pending: deque[Transition] = deque()
        self.woken = asyncio.Event()
        self.cut_off = False
        # Whether to send the cache's version even if there are no events.
        self.needs_bookmark = True

    def cut(self) -> None:
        self.cut_off = True
        self.pending.clear()
        self.woken.set()


class Watchers:
    def __init__(self) -> None:
        self._all: set[Watcher] = set()
        self._by_topic: dict[Topic, set[Watcher]] = {}

    @contextlib.contextmanager
    def open(self, topics: Collection[Topic]) -> Iterator[Watcher]:
        watcher = Watcher()
        self._all.add(watcher)
        for topic in topics:
            self._by_topic.setdefault(topic, set()).add(watcher)
        try:
            yield watcher
        finally:
            self._all.remove(watcher)
            for topic in topics:
                self._by_topic[topic].remove(watcher)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]

    def deliver(self, transitions: Iterable[Transition], floor: int) -> None:
        """Queue transitions, and cut off whoever still waits for one that the history has dropped."""
        reached, by_topic = set(), self._by_topic
        for transition in transitions:
            _, kind, _, old, new = transition
            topics = {(kind, None), (kind, old and old.tag), (kind, new and new.tag)}
            for topic in (*topics, (ANY_CUSTOM, None)) if kind.is_custom else topics:
                for watcher in by_topic.get(topic, ()):
                    if not (pending := watcher.pending) or pending[-1] is not transition:
                        pending.append(transition)
                        reached.add(watcher)
        for watcher in reached:
            if watcher.cut_off or watcher.pending[0].version <= floor:
                watcher.cut()
            watcher.woken.set()

    def wake_all(self) -> None:
        """Have every watcher tell its client how far the cache has got."""
        for watcher in self._all:
            watcher.needs_bookmark = True
            watcher.woken.set()

    def cut_behind(self, floor: int) -> None:
        """Cut off watchers that lag behind the history. `deliver` does so only when their topics change."""
        for watcher in self._all:
            if watcher.pending and watcher.pending[0].version <= floor:
                watcher.cut()

    def cut_all(self) -> None:
        for watcher in self._all:
            watcher.cut()
