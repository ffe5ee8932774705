"""Keeps one scan within its budget of calls, and says how far a slow one has come."""

import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple, Self, TypeVar

from batchwright.aws.client import Aws
from batchwright.model.durations import format_duration

_T = TypeVar("_T")
_R = TypeVar("_R")

_SILENT_FOR = timedelta(seconds=2)
_LONGEST_SILENCE = timedelta(seconds=30)


class TooCostly(Exception):
    """The scan would take more than its budget. It is no gap: nothing has failed."""


class Budget(NamedTuple):
    expected_calls: int  # by what the first listings show
    calls: int  # for what no listing tells in advance, such as jobs and versions
    definition_pages: int = 0
    time: timedelta | None = None  # for the calls that AWS allows only slowly (SF16)


class Meter:
    """A scan makes its calls through `aws`. Without a budget it may make any number."""

    def __init__(self, aws: Aws, budget: Budget | None = None) -> None:
        self.aws = aws.watched(self._count)
        self.budget = budget
        self._lock = threading.Lock()
        self._expected = self._calls = self._done = self._total = 0
        self._what = "listing what is in the region"
        self._told = ""
        self.began = self._told_at = aws.clock.now()
        self._pace_from = self.began, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._told:
            self.aws.on_scan(self._told, True)

    def expect(self, calls: int) -> None:
        with self._lock:
            self._expected += calls
        if self.budget and self._expected > self.budget.expected_calls:
            raise TooCostly

    def begin(self, what: str, total: int = 0) -> None:
        with self._lock:
            self._what, self._done, self._total = what, 0, total
            self._pace_from = self.aws.clock.now(), 0

    def gather(self, what: str, read: Callable[[_T], list[_R]], items: Sequence[_T]) -> list[_R]:
        """As `Aws.gather`, counting the items."""

        def counted(item: _T) -> list[_R]:
            try:
                return read(item)
            finally:
                with self._lock:
                    self._done += 1

        self.begin(f"reading {what}", len(items))
        return self.aws.gather(counted, items)

    def _count(self) -> None:
        with self._lock:
            self._calls += 1
            if self.budget and self._calls > self.budget.calls + self.budget.definition_pages:
                raise TooCostly
            now = self.aws.clock.now()
            if self.budget and self.budget.time and now - self.began > self.budget.time:
                raise TooCostly
            # Often at first, and then seldom enough for a log.
            if now - self._told_at >= max(_SILENT_FOR, min(_LONGEST_SILENCE, (now - self.began) / 3)):
                self._told, self._told_at = self._outlook(), now
                self.aws.on_scan(self._told, False)

    def _outlook(self) -> str:
        if not self._total:
            return f"{self._what}: {self._calls:,} calls so far"
        now, (since, done_then) = self.aws.clock.now(), self._pace_from
        text = f"{self._what}: {self._done:,} of {self._total:,}"
        if self._done == done_then or done_then == 0:  # AWS allows a burst at first, which tells no pace
            self._pace_from = self._pace_from if self._done == done_then else (now, self._done)
            return f"{text}, {self._calls:,} calls so far"
        left = (now - since) / (self._done - done_then) * (self._total - self._done)
        self._pace_from = now, self._done
        return f"{text}, about {format_duration(left)} more for these"
