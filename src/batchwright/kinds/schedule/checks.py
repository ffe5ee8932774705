"""What Scheduler refuses, found without an account (EB11)."""

import re
from datetime import UTC, datetime

from batchwright.kinds.schedule.request import LONGEST_DESCRIPTION
from batchwright.kinds.schedule_expressions import check_expression
from batchwright.model import timetable
from batchwright.model.fields import Field, Siblings
from batchwright.model.service_models import required_members
from batchwright.model.timetable import Timetable
from batchwright.model.values import Kind, references
from batchwright.model.words import listed

_SDK_NAMES = {"sfn": "stepfunctions", "eventbridge": "events"}
_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)


def check(schedule: Field) -> None:
    _check_times(schedule)
    if len(schedule["Description"].text) > LONGEST_DESCRIPTION:
        cause = f"a description can have {LONGEST_DESCRIPTION} characters, beside the stack's signature"
        schedule["Description"].error(cause, "Shorten it.")
    action = schedule["ActionAfterCompletion"]
    if action.text == "DELETE":  # (OP27)
        action.error("a schedule that deletes itself would come back with each apply", "Remove it.")
    arn, given = schedule["Target"]["Arn"], schedule["Target"]["Input"]
    kinds = {ref.address.kind for ref in references(arn.value)}
    if ":job-queue/" in arn.text or Kind.JOB_QUEUE in kinds:  # (OP28)
        arn.error(
            "a schedule cannot have a queue as its target",
            "Use arn:aws:scheduler:::aws-sdk:batch:submitJob, with JobQueue in `input`.",
        )
    elif arn.text and not arn.text.startswith("arn:"):
        arn.error(f"a target's arn cannot be {arn.text!r}", "Write an ARN, or ${{ stateMachines.KEY.arn }}.")
    _check_sdk_call(arn, given)


def check_group_tags(schedule: Field, siblings: Siblings) -> None:
    """Every schedule has the stack's tags, so only the first reports on them (EB11)."""
    first = siblings.by_kind[Kind.SCHEDULE][0]
    if schedule.value is first.request and (empty := [key for key, text in first.tags.items() if text == ""]):
        cause = f"the stack's tags go on its schedules' group, where none can be empty: {listed(empty)}"
        schedule.error(cause, "Give it a value.")


def _check_times(schedule: Field) -> None:
    expression, zone = schedule["ScheduleExpression"], schedule["ScheduleExpressionTimezone"]
    is_valid = check_expression(expression, of_a_rule=False)
    # Whether AWS takes an offset for a zone is not known, so that is left to it.
    if zone.text and not timetable.zone_named(zone.text) and not re.match(r"(UTC|GMT)?[+-]\d", zone.text):
        zone.error(f"there is no time zone {zone.text!r}", "Use an IANA name, such as Europe/Paris.")
    window = schedule["FlexibleTimeWindow"]
    if window["Mode"].text == "FLEXIBLE":
        window["MaximumWindowInMinutes"].require("a flexible window")
    elif window["Mode"].text == "OFF":
        window.refuse(["MaximumWindowInMinutes"], "while the mode is OFF")
    for date in schedule.among("StartDate", "EndDate"):
        if date.text and timetable.moment(date.text) is None:
            date.error(f"{date.name} cannot be {date.text!r}", "Write it as 2027-01-31T02:00:00Z.")
    known = ("ScheduleExpression", "ScheduleExpressionTimezone", "StartDate", "EndDate")
    times = Timetable.of({key: schedule[key].text for key in known})
    if times.start and times.end and times.end <= times.start:
        schedule["EndDate"].error("endDate must come after startDate", "Correct one of them.")
    elif is_valid and not zone.unknown and times.next_after(_LONG_AGO) is None:
        expression.error("this schedule would never fire", "Correct the expression, or its dates.")


def _check_sdk_call(arn: Field, given: Field) -> None:
    """Scheduler holds the input of `aws-sdk:SERVICE:action` to that API, with a capital to each field."""
    service, _, action = arn.text.partition(":aws-sdk:")[2].partition(":")
    if action[:1].isupper():
        arn.error("an action begins with a small letter", f"Write {action[0].lower()}{action[1:]}.")
    elif action and (given.missing or isinstance(given.value, dict)):
        filled = (key for key, value in (given.value or {}).items() if value not in (None, ""))
        keys = {key.lower() for key in filled if key[:1].isupper()}
        for name in required_members(_SDK_NAMES.get(service, service), action[0].upper() + action[1:]):
            if name.lower() not in keys:
                name = name[0].upper() + name[1:]
                given[name].error(f"the input has no {name}", "Add it, in that letter case.")
