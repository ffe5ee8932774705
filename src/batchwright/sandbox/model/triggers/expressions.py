"""`cron()`, `rate()` and `at()`: which ones AWS accepts, and when they are due (EB11, EB12)."""

import re
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from functools import lru_cache

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_LAST_YEAR = 2199


@dataclass(frozen=True)
class Rate:
    seconds: int


@dataclass(frozen=True)
class At:
    wall_time: datetime


@dataclass(frozen=True)
class Cron:
    minutes: list[int]
    hours: list[int]
    day: str
    months: list[int]
    weekday: str
    years: list[int]

    def first_after(self, moment: float, zone: tzinfo) -> float | None:
        """A time that the clocks skip is skipped, and one that they repeat comes once."""
        today = datetime.fromtimestamp(moment, zone).date()
        for day in self._days_from(today):
            for hour in self.hours:
                for minute in self.minutes:
                    due = datetime.combine(day, time(hour, minute), zone).timestamp()
                    if due > moment and datetime.fromtimestamp(due, zone).hour == hour:
                        return due
        return None

    def _days_from(self, first: date) -> Iterator[date]:
        for year in (year for year in self.years if first.year <= year <= _LAST_YEAR):
            for month in (month for month in self.months if (year, month) >= (first.year, first.month)):
                days = [date(year, month, day) for day in range(1, monthrange(year, month)[1] + 1)]
                yield from (day for day in self.chosen_among(days) if day >= first)

    def chosen_among(self, month: list[date]) -> list[date]:
        if self.day == "?":
            return _by_weekday(self.weekday, month)
        if last := re.fullmatch(r"L(?:-(\d+))?", self.day):
            return [day for day in month if day.day == len(month) - int(last[1] or 0)]
        if self.day.endswith("W"):
            (wanted,) = [len(month)] if self.day == "LW" else _values(self.day[:-1], 1, 31)
            working = (day for day in month if day.weekday() < 5 and wanted <= len(month))
            return sorted(working, key=lambda day: abs(day.day - wanted))[:1]
        numbers = _values(self.day, 1, 31)
        return [day for day in month if day.day in numbers]


def _by_weekday(field: str, month: list[date]) -> list[date]:
    named, _, nth = ("7" if field == "L" else field).partition("#")
    numbers = _values(named.removesuffix("L"), 1, 7, _WEEKDAYS)
    days = [day for day in month if day.isoweekday() % 7 + 1 in numbers]
    if nth:
        (place,) = _values(nth, 1, 5)
        return days[place - 1 : place]
    return days[-1:] if named.endswith("L") else days


def _values(field: str, lowest: int, highest: int, names: tuple[str, ...] = ()) -> list[int]:
    def number(text: str) -> int:
        value = names.index(text) + 1 if text in names else int(text)
        if not lowest <= value <= highest:
            raise ValueError(text)
        return value

    found = set[int]()
    for term in field.split(","):
        span, slash, step = term.partition("/")
        first, dash, last = (f"{lowest}-{highest}" if span == "*" else span).partition("-")
        start = number(first)
        end = number(last) if dash else highest if slash and int(step) else start
        around = [*range(start, highest + 1), *range(lowest, end + 1)]
        found.update((range(start, end + 1) if start <= end else around)[:: int(step or 1) or 1])
    return sorted(found)


@lru_cache(maxsize=1024)
def parse(text: str, *, for_a_rule: bool = False) -> Rate | At | Cron:
    """Raises ValueError. A rule's grammar is the stricter."""
    form, _, rest = text.partition("(")
    inside = rest.removesuffix(")")
    if inside == rest:
        raise ValueError(text)
    if form == "rate" and (rate := re.fullmatch(r"(\d+) +(minute|hour|day)(s?)", inside.lower())):
        number = int(rate[1])
        if number and not (for_a_rule and inside != f"{number} {rate[2]}{'s' * (number > 1)}"):
            return Rate(number * _SECONDS[rate[2]])
    if form == "at" and not for_a_rule and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d)?", inside):
        return At(datetime.fromisoformat(inside))
    if form != "cron":
        raise ValueError(text)
    minute, hour, day, month, weekday, year = inside.upper().split(" " if for_a_rule else None)
    if (day == "?") == (weekday == "?"):
        raise ValueError(text)
    cron = Cron(
        _values(minute, 0, 59),
        _values(hour, 0, 23),
        day,
        _values(month, 1, 12, _MONTHS),
        weekday,
        _values(year.replace("*", "1970-2199"), 0, 9999),
    )
    cron.chosen_among([date(2027, 1, 1)])  # the days are checked as they are used
    return cron
