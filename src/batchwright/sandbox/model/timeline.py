"""Model time: what is due to happen, and what has just happened."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")
_ABSENT = object()


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Timeline:
    """Runs events in time order, so that one long jump equals many short steps."""

    def __init__(self, now: float) -> None:
        self.now = now
        self._events: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()

    def after(self, seconds: float, event: Callable[[], object]) -> None:
        # Rounded as a datetime is, so that sleeping exactly this long reaches the event.
        heapq.heappush(self._events, (round(self.now + seconds, 6), next(self._order), event))

    def advance_to(self, moment: float) -> None:
        while self._events and self._events[0][0] <= moment:
            self.now, _, event = heapq.heappop(self._events)
            event()
        self.now = max(self.now, moment)


class ChangeJournal:
    """Makes every change that a reader can see, and can undo the recent ones for a stale read.

    Values are replaced, never changed in place. Nothing is remembered while `memory_seconds` is 0.
    """

    def __init__(self, timeline: Timeline) -> None:
        self.memory_seconds = 0.0
        self._timeline = timeline
        self._changes: deque[tuple[float, Any, Any, Any, Any]] = deque()

    def set(self, record: object, **fields: object) -> None:
        attributes = vars(record)
        if self.memory_seconds:
            for name, value in fields.items():
                self._remember(attributes, name, attributes[name], value)
        attributes.update(fields)

    def put(self, table: dict[K, V], key: K, value: V) -> None:
        if self.memory_seconds:
            self._remember(table, key, table.get(key, _ABSENT), value)
        table[key] = value

    def drop(self, table: dict[K, V], key: K) -> None:
        old = table.pop(key, _ABSENT)
        if self.memory_seconds:
            self._remember(table, key, old, _ABSENT)

    def append(self, items: list[V], item: V) -> None:
        if self.memory_seconds:
            self._remember(items, None, _ABSENT, item)
        items.append(item)

    def forget(self) -> None:
        self._changes.clear()

    @contextmanager
    def rewound(self, seconds: float) -> Iterator[None]:
        recent = [change for change in self._changes if change[0] > self._timeline.now - seconds]
        for _, container, key, old, _ in reversed(recent):
            _restore(container, key, old)
        try:
            yield
        finally:
            for _, container, key, _, new in recent:
                _restore(container, key, new)

    def _remember(self, container: Any, key: Any, old: Any, new: Any) -> None:
        now = self._timeline.now
        while self._changes and self._changes[0][0] < now - self.memory_seconds:
            self._changes.popleft()
        self._changes.append((now, container, key, old, new))


def _restore(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, list):
        if value is _ABSENT:
            container.pop()
        else:
            container.append(value)
    elif value is _ABSENT:
        container.pop(key, None)
    else:
        container[key] = value
