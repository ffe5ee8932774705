"""When a schedule next fires, so that writing it neither repeats a firing nor skips one (EB8)."""

import re
from datetime import datetime, timedelta

from batchwright.kinds.schedule.request import moment, spelled
from batchwright.model.live import Live
from batchwright.model.values import Json

_FIRES_WITHIN = timedelta(minutes=1)  # a firing comes within the minute that it is due in
_RATE = re.compile(r"rate\(\s*([1-9][0-9]{0,5})\s*(minute|hour|day)s?\s*\)")
_HANDED_OVER_WITHIN = timedelta(minutes=3)


def period(request: Json) -> timedelta | None:
    found = _RATE.fullmatch(str(request.get("ScheduleExpression")))
    return timedelta(**{f"{found[2]}s": int(found[1])}) if found else None


def fire_alike(one: Json, other: Json) -> bool:
    zones = {side.get("ScheduleExpressionTimezone") or "UTC" for side in (one, other)}
    return one.get("ScheduleExpression") == other.get("ScheduleExpression") and len(zones) == 1


def next_due(began: datetime, every: timedelta, now: datetime) -> datetime:
    """A rate counts from its start date, or else from when it was written."""
    return began if began > now else began + every * ((now - began) // every + 1)


def handover_time(now: datetime) -> datetime:
    """Far enough ahead for two writes, and between two minutes, so that no firing is on it."""
    return (now + timedelta(seconds=90)).replace(second=30, microsecond=0)


def is_being_handed_over(ends: datetime, now: datetime) -> bool:
    return ends - _HANDED_OVER_WITHIN < now < ends + _FIRES_WITHIN


def start_of(wanted: Json, before: Live | None, now: datetime) -> Json:
    """The StartDate, if any, that keeps the beat of what was there `before`. AWS refuses a past one."""
    given, every = moment(wanted.get("StartDate")), period(wanted)
    held = before.data if before and fire_alike(before.data, wanted) else {}
    start = None if _is_postponed(held, now) else moment(held.get("StartDate"))
    if given and given > now:
        start = given
    elif every and (began := given or start or moment(held.get("CreationDate"))):
        start = next_due(began, every, now)
    return {"StartDate": spelled(start)} if start and start > now else {}


def comparable_starts(held: Json, wanted: Json, now: datetime) -> tuple[Json, Json]:
    """A StartDate counts only while it keeps the schedule from firing, or sets the beat of a rate."""
    given = moment(wanted.get("StartDate"))
    if given and given > now:
        return held, wanted
    before, after = (
        {key: value for key, value in side.items() if key != "StartDate"} for side in (held, wanted)
    )
    every, began = period(wanted), moment(held.get("StartDate"))
    if (
        given
        and every
        and began
        and fire_alike(held, wanted)
        and (began - given.replace(microsecond=0)) % every
    ):
        return held, wanted  # it sets another beat
    return held if _is_postponed(held, now) else before, after


def _is_postponed(held: Json, now: datetime) -> bool:
    start = moment(held.get("StartDate"))
    return start is not None and start > now + (period(held) or timedelta()) + _HANDED_OVER_WITHIN
