"""What Scheduler and EventBridge refuse, found without an account (EB11)."""

import re
from datetime import UTC, datetime

from batchwright.kinds import triggers
from batchwright.kinds.rule.request import BUS, bus_of
from batchwright.kinds.schedule.request import LONGEST_DESCRIPTION
from batchwright.model import timetable
from batchwright.model.fields import Field, Siblings
from batchwright.model.service_models import required_members
from batchwright.model.timetable import Timetable
from batchwright.model.values import Kind, references
from batchwright.model.words import listed

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# Each field's lowest and highest number, and its words.
_CRON_FIELDS = {
    "minute": (0, 59, ()),
    "hour": (0, 23, ()),
    "day": (1, 31, ()),
    "month": (1, 12, _MONTHS),
    "weekday": (1, 7, _WEEKDAYS),
    "year": (1970, 2199, ()),
}
_TERM = re.compile(r"(\*|[A-Z0-9]{1,4})(?:-([A-Z0-9]{1,4}))?(?:/[0-9]+)?")
# These stand alone: `#2` is for the second of a month, and `L` and `W` for the last and the nearest.
_SPECIAL = {"day": re.compile(r"\?|LW?|L-(\d+)|(\d+)W"), "weekday": re.compile(r"\?|L|(\w+)(?:L|#[1-5])")}
_AS_IN = "as in cron(0 2 * * ? *)"
_SDK_NAMES = {"sfn": "stepfunctions", "eventbridge": "events"}
_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)


def check_schedule(schedule: Field) -> None:
    _check_times(schedule)
    if len(schedule["Description"].text) > LONGEST_DESCRIPTION:
        cause = f"a description can have {LONGEST_DESCRIPTION} characters, beside the stack's signature"
        schedule["Description"].error(cause, "Shorten it.")
    if schedule["ActionAfterCompletion"].text == "DELETE":  # (OP27)
        schedule["ActionAfterCompletion"].error(
            "a schedule that deletes itself would come back with each apply", "Remove it."
        )
    arn, given = schedule["Target"]["Arn"], schedule["Target"]["Input"]
    if ":job-queue/" in arn.text or any(
        ref.address.kind is Kind.JOB_QUEUE for ref in references(arn.value)
    ):  # (OP28)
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


def check_rule(rule: Field) -> None:
    """(EB1, EB2)"""
    expression = rule["ScheduleExpression"]
    _check_expression(expression, of_a_rule=True)
    if expression.missing and rule["EventPattern"].missing:
        rule.error("a rule needs `eventPattern` or `scheduleExpression`", "Add one of them.")
    if expression.given and rule[BUS].text and bus_of(rule.value) != "default":
        expression.error("only a rule on the default bus can have a schedule", "Remove eventBusName.")
    if rule["EventPattern"].text:
        rule["EventPattern"].error(
            "eventPattern must be a mapping or JSON", "Write it as {source: [aws.batch]}."
        )
    rule["Targets"].at_most(5)
    rule["Targets"].unique("Id")
    for target in rule["Targets"]:
        arn, kinds = target["Arn"], {ref.address.kind for ref in references(target["Arn"].value)}
        if arn.text and not arn.text.startswith("arn:"):
            arn.error(f"a target's arn cannot be {arn.text!r}", "Write an ARN, or ${{ jobQueues.KEY.arn }}.")
        if ":job-queue/" in arn.text or Kind.JOB_QUEUE in kinds:
            target["BatchParameters"].require("a target that is a queue")
        if triggers.starts_work(arn.text) or kinds & {Kind.JOB_QUEUE, Kind.STATE_MACHINE}:
            target["RoleArn"].require("a target that is a queue or a state machine")


def _check_expression(field: Field, *, of_a_rule: bool) -> bool:
    """Returns whether it is given, and valid."""
    if field.text and (fault := _fault(field.text) or (of_a_rule and _fault_for_a_rule(field.text))):
        field.error(*fault)
        return False
    return bool(field.text)


def _fault(text: str) -> tuple[str, str] | None:
    if (fields := timetable.cron_fields(text)) is not None:
        return _fault_of_cron(fields)
    if timetable.period_of(text) or timetable.wall_time_of(text):
        return None
    if timetable.period_of(text) is not None:
        return "a rate cannot be 0", "To stop it, set `state: DISABLED`."
    remedies = {
        "rate": "Give a whole number of minutes, hours or days, as in rate(6 hours).",
        "at": "Write it as at(2027-01-31T02:00:00). Its zone goes in scheduleExpressionTimezone.",
    }
    remedy = remedies.get(text.partition("(")[0], "Write it as cron(0 2 * * ? *) or rate(6 hours).")
    return f"{text!r} is no schedule expression", remedy


def _fault_of_cron(fields: list[str]) -> tuple[str, str] | None:
    if len(fields) != len(_CRON_FIELDS):
        remedy = f"AWS takes minute, hour, day, month, weekday and year, {_AS_IN}."
        return f"the cron expression has {len(fields)} fields, not 6", remedy
    for text, (name, (lowest, highest, words)) in zip(fields, _CRON_FIELDS.items(), strict=True):
        terms = [_TERM.fullmatch(term) for term in _special(name, text).split(",")]
        values = [one for term in terms for one in (filter(None, term.groups()) if term else [""])]
        if not all(
            one in ("*", *words) or (one.isdecimal() and lowest <= int(one) <= highest) for one in values
        ):
            return f"a cron expression's {name} cannot be {text}", f"It goes from {lowest} to {highest}."
    if (fields[2] == "?") == (fields[4] == "?"):
        return "a cron expression takes either a day or a weekday", f"Write ? for the other, {_AS_IN}."
    return None


def _special(name: str, text: str) -> str:
    """The plain value in a special form, or `*` if it has none. Any other text stays as it is."""
    found = _SPECIAL[name].fullmatch(text) if name in _SPECIAL else None
    return next(filter(None, found.groups()), "*") if found else text


def _fault_for_a_rule(text: str) -> tuple[str, str] | None:
    if text.startswith("at("):
        return "a rule cannot fire just once", "Use a schedule."
    number, _, unit = text.removeprefix("rate(").removesuffix(")").partition(" ")
    is_loose_rate = text.startswith("rate(") and unit.endswith("s") == (int(number) == 1)
    if is_loose_rate or text != " ".join(text.split()) or (text.startswith("rate(") and not text.islower()):
        return f"a rule does not accept {text!r}", f"Write it as {timetable.canonical(text)}."
    return None


def _check_times(schedule: Field) -> None:
    expression, zone = schedule["ScheduleExpression"], schedule["ScheduleExpressionTimezone"]
    is_valid = _check_expression(expression, of_a_rule=False)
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
        keys = {key.lower() for key in given.value or () if key[:1].isupper()}
        for name in required_members(_SDK_NAMES.get(service, service), action[0].upper() + action[1:]):
            if name.lower() not in keys:
                name = name[0].upper() + name[1:]
                given[name].error(f"the input has no {name}", "Add it, in that letter case.")
