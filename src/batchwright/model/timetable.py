"""When a schedule or a scheduled rule is due (EB8, EB11, EB13)."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from batchwright.model.values import Json

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from aws_croniter import AwsCroniter

_DELIVERED_WITHIN = timedelta(minutes=1)
_MINUTE = timedelta(minutes=1)
_MINUTES_IN = {"day": 1440, "hour": 60, "minute": 1}
_RATE = re.compile(r"rate\(([0-9]{1,6}) +(minute|hour|day)s?\)", re.IGNORECASE)
_AT = re.compile(r"at\((\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d)?)\)")
_CRON = re.compile(r"cron\((.*)\)", re.DOTALL)


def moment(value: Any) -> datetime | None:
    """In UTC unless it says otherwise, and in whole seconds. None if it is no time."""
    with suppress(ValueError, OverflowError):
        found = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
        if 1 < found.year < 9999:  # beyond these, a change of zone overflows
            return found.replace(tzinfo=found.tzinfo or UTC, microsecond=0).astimezone(UTC)
    return None


def spelled(value: Any) -> Any:
    return f"{found:%Y-%m-%dT%H:%M:%SZ}" if (found := moment(value)) else value


def period_of(expression: str) -> timedelta | None:
    found = _RATE.fullmatch(expression)
    return _MINUTE * int(found[1]) * _MINUTES_IN[found[2].lower()] if found else None


def wall_time_of(expression: str) -> datetime | None:
    return moment(found[1]) if (found := _AT.fullmatch(expression)) else None


def cron_fields(expression: str) -> list[str] | None:
    return found[1].upper().split() if (found := _CRON.fullmatch(expression)) else None


def zone_named(name: str) -> "ZoneInfo | None":
    from zoneinfo import ZoneInfo  # Only schedules need it.

    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    return None


def canonical(expression: Any) -> Any:
    """One spelling for each meaning, so that `rate(24 hours)` is `rate(1 day)`."""
    text = str(expression)
    if period := period_of(text):
        unit = next(unit for unit, minutes in _MINUTES_IN.items() if not period % (_MINUTE * minutes))
        number = period // (_MINUTE * _MINUTES_IN[unit])
        return f"rate({number} {unit}{'s' * (number > 1)})"
    if once := wall_time_of(text):
        return f"at({once:%Y-%m-%dT%H:%M:%S})"
    return f"cron({' '.join(fields)})" if (fields := cron_fields(text)) else expression


class Timetable(NamedTuple):
    expression: str
    zone: str
    start: datetime | None
    end: datetime | None
    beat: datetime | None  # a time that a rate counts from, forwards and backwards
    lag: timedelta  # for how long after it is due a firing may still be on its way

    @staticmethod
    def of(request: Json) -> "Timetable":
        """Of a request, or of what AWS holds. A rate with no StartDate counts from its last write."""
        start = moment(request.get("StartDate"))
        window = request.get("FlexibleTimeWindow", {}).get("MaximumWindowInMinutes") or 0
        return Timetable(
            str(canonical(request.get("ScheduleExpression"))),
            str(request.get("ScheduleExpressionTimezone") or "UTC"),
            start,
            moment(request.get("EndDate")),
            start or moment(request.get("LastModificationDate")),
            _DELIVERED_WITHIN + _MINUTE * window,
        )

    @property
    def period(self) -> timedelta | None:
        return period_of(self.expression)

    @property
    def pattern(self) -> object:
        """Equal for two that are due at the same times, dates and beat aside."""
        return self.period or (self.expression, self.zone)

    @property
    def is_understood(self) -> bool:
        return bool(self.period or wall_time_of(self.expression) or _parsed(self.expression))

    def next_after(self, now: datetime) -> datetime | None:
        """What cannot be read is taken to be due every minute, so it is never thought quiet or spent."""
        zone = zone_named(self.zone)
        if zone and (once := wall_time_of(self.expression)):  # its dates do not count
            return once if (once := once.replace(tzinfo=zone).astimezone(UTC)) > now else None
        after = max(now, self.start - timedelta(seconds=1)) if self.start else now
        due: datetime | None
        if period := self.period:
            due = self.beat + period * ((after - self.beat) // period + 1) if self.beat else after
        elif zone and (cron := _parsed(self.expression)):
            due = _next_of_cron(cron, zone, after)
        else:
            due = after.replace(second=0, microsecond=0) + _MINUTE
        return None if due is None or (self.end and due >= self.end) else due

    def is_spent(self, now: datetime) -> bool:
        """Whether its last firing has been delivered."""
        return self.next_after(now - self.lag) is None


def is_spent(trigger: Json, now: datetime) -> bool:
    """Such a schedule needs nothing. But enabling a one-time schedule runs it, however late (EB12)."""
    expression = str(trigger.get("ScheduleExpression", ""))
    is_waiting = expression.startswith("at(") and trigger.get("State") == "DISABLED"
    is_a_schedule = bool(expression) and "Target" in trigger
    return is_a_schedule and not is_waiting and Timetable.of(trigger).is_spent(now)


def quiet_moment(
    tables: Sequence[Timetable], now: datetime, lasting: timedelta, by: datetime
) -> datetime | None:
    """The first at which no firing is on its way, and none is due for that long."""
    while now <= by:
        dues = ((table.next_after(now - table.lag), table.lag) for table in tables)
        busy_until = [due + lag for due, lag in dues if due and due <= now + lasting]
        if not busy_until:
            return now
        now = max(*busy_until, now + timedelta(seconds=1))
    return None


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> "AwsCroniter | None":
    """None for the few forms that AWS accepts and the library does not, such as `5/0` and `LW`."""
    from aws_croniter import AwsCroniter
    from aws_croniter.exceptions import AwsCroniterExpressionError

    fields = cron_fields(expression) or []
    with suppress(AwsCroniterExpressionError, ValueError):
        # The library reads a lone `L` as no weekday at all, where AWS means Saturday.
        return AwsCroniter(" ".join("7" if (n, one) == (4, "L") else one for n, one in enumerate(fields)))
    return None


def _next_of_cron(cron: "AwsCroniter", zone: "ZoneInfo", after: datetime) -> datetime | None:
    """The library knows only UTC, so it is given the zone's wall time under that name."""
    wall = after.astimezone(zone).replace(tzinfo=UTC)
    while wall.year <= max(cron.years):
        found: datetime | None = cron.get_next(wall)[0]
        if found is None:  # it gives up after some months with no match
            wall += timedelta(days=120)
            continue
        wall, due = found, found.replace(tzinfo=zone).astimezone(UTC)
        if due > after and due.astimezone(zone).hour == wall.hour:  # the clocks may skip that time
            return due
    return None
