"""Schedules (EB4, OP27, OP28)."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from batchwright.kinds import documents
from batchwright.model.compare import Table, normalise
from batchwright.model.live import Live
from batchwright.model.values import Json

READ_ONLY = ("Arn", "CreationDate", "LastModificationDate", "GroupName")
DATES = ("StartDate", "EndDate")


def moment(value: Any) -> datetime | None:
    """In UTC unless it says otherwise. None if it is no time."""
    with suppress(ValueError, OverflowError):
        found = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).astimezone(UTC)
    return None


def spelled(value: Any) -> Any:
    return f"{found:%Y-%m-%dT%H:%M:%SZ}" if (found := moment(value)) else value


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
    rewrites=dict.fromkeys(DATES, spelled),
)


def request_of(live: Live) -> Json:
    request = documents.parsed(live.without(READ_ONLY))
    return {key: spelled(value) if key in DATES else value for key, value in request.items()}


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    return normalised(held), normalised(wanted)


def to_send(request: Json) -> Json:
    dates = {key: spelled(request[key]) for key in DATES if key in request}
    return documents.sendable({"FlexibleTimeWindow": {"Mode": "OFF"}, **request, **dates})
