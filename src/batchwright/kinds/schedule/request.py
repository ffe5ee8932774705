"""Schedules (EB4, OP27, OP28). The signature at the end of a description is a stored format."""

import hashlib
import re
from datetime import datetime

from batchwright.kinds import documents
from batchwright.model.compare import Table, normalise
from batchwright.model.live import Live
from batchwright.model.timetable import Timetable, canonical, spelled
from batchwright.model.values import Json

READ_ONLY = ("Arn", "CreationDate", "LastModificationDate", "GroupName")
DATES = ("StartDate", "EndDate")
LONGEST_DESCRIPTION = 512 - len(" [batchwright 01234567 stopped]")
_SIGNATURE = re.compile(r" ?\[batchwright [0-9a-f]{8}( stopped)?\]$")

_TABLE = Table(
    defaults={
        "State": "ENABLED",
        "Description": "",
        "ScheduleExpressionTimezone": "UTC",
        "ActionAfterCompletion": "NONE",
        "Mode": "OFF",
        "MaximumEventAgeInSeconds": 86400,  # (EB6)
        "MaximumRetryAttempts": 185,
    },
    rewrites={**dict.fromkeys(DATES, spelled), "ScheduleExpression": canonical},
)


def request_of(live: Live) -> Json:
    request = unsigned(documents.parsed(live.without(READ_ONLY)))
    return {key: spelled(value) if key in DATES else value for key, value in request.items() if value}


def unsigned(request: Json) -> Json:
    """A description in the file may have been pasted from AWS, with its signature."""
    text = request.get("Description")
    return {**request, "Description": _SIGNATURE.sub("", text)} if isinstance(text, str) else request


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    return normalised(held), normalised(wanted)


def to_send(request: Json, is_stopped: bool = False) -> Json:
    """Signed, and without its StartDate, which depends on the time."""
    text = str(request.get("Description") or "")[:LONGEST_DESCRIPTION]
    signed = f"{text} {_signature(request, is_stopped)}" if text else _signature(request, is_stopped)
    own = {"StartDate": None, "EndDate": spelled(request.get("EndDate")), "Description": signed}
    return documents.sendable({"FlexibleTimeWindow": {"Mode": "OFF"}, **request, **own})


def timed(times: Timetable, now: datetime) -> Json:
    """AWS refuses a past StartDate, and a rate without one may start anew. So a rate gets its next firing."""
    start = times.next_after(now) if times.period and times.beat else times.start
    return {"StartDate": spelled(start)} if start and start > now else {}


def _signature(request: Json, is_stopped: bool) -> str:
    """It has a digest of the name, because people copy a schedule to make another."""
    digest = hashlib.sha256(str(request["Name"]).encode()).hexdigest()[:8]
    return f"[batchwright {digest}{' stopped' * is_stopped}]"


def is_signed(data: Json) -> bool:
    return _signature(data, False)[:-1] in (data.get("Description") or "")


def is_stopped(data: Json) -> bool:
    """Whether Batchwright has disabled it, and not a person."""
    return data.get("State") == "DISABLED" and _signature(data, True) in (data.get("Description") or "")
