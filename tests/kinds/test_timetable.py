"""The engine's cron library and the sandbox's own reading of an expression must agree."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from batchwright.model.timetable import Timetable
from batchwright.sandbox.model.triggers.ticking import first_due

MINUTES = ("0", "30", "0/15", "5,35", "10-12", "*", "*/20", "50-10")
HOURS = ("2", "1", "0/6", "9-17", "22-2", "*", "1,13", "8-18/2")
DAYS = ("*", "1", "31", "L", "1,15", "2/7", "10-12", "15W", "1W", "L-3", "28-3")
WEEKDAYS = ("*", "MON", "mon-fri", "SAT,SUN", "FRI-MON", "2#1", "6L", "1#5", "L", "1-7/2")
MONTHS = ("*", "*", "*", "3", "MAR,NOV", "1/3", "NOV-FEB")
ZONES = ("UTC", "Europe/Paris", "US/Eastern", "Asia/Kolkata", "Australia/Lord_Howe")
# Around these, the clocks change in one of the zones.
DAYS_OF_NOTE = (
    "2027-01-01",
    "2027-03-13",
    "2027-03-27",
    "2027-04-03",
    "2027-10-30",
    "2027-11-06",
    "2028-02-28",
)


@pytest.mark.parametrize("seed", range(4))
def test_no_firing_is_overlooked(seed):
    """The engine may expect a firing too many, which only makes it wait. It must not miss one."""
    random, exact = Random(seed), 0
    for _ in range(250):
        days = random.choice([(random.choice(DAYS), "?"), ("?", random.choice(WEEKDAYS))])
        fields = [random.choice(MINUTES), random.choice(HOURS), days[0], random.choice(MONTHS), days[1], "*"]
        request = {"ScheduleExpression": f"cron({' '.join(fields)})"}
        request["ScheduleExpressionTimezone"] = random.choice(ZONES)
        now = datetime.fromisoformat(random.choice(DAYS_OF_NOTE)).replace(tzinfo=UTC)
        now += timedelta(seconds=random.randrange(2 * 86400))
        real, expected = first_due(request, now.timestamp(), 0), Timetable.of(request).next_after(now)
        assert real is None or now.timestamp() < expected.timestamp() <= real, (request, now)
        exact += real == (expected and expected.timestamp())
    assert exact > 200
