"""Which schedule expressions Scheduler and EventBridge refuse (EB11)."""

import re

from batchwright.model import timetable
from batchwright.model.fields import Field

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


def check_expression(field: Field, *, of_a_rule: bool) -> bool:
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
