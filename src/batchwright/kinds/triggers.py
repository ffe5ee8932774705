"""What schedules and rules have in common."""

import re

from batchwright.kinds.state_machine.links import linked
from batchwright.lifecycle.context import Context
from batchwright.model.fields import Field
from batchwright.model.found import Catalogue, Found
from batchwright.model.live import Live
from batchwright.model.values import Json

NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
NAME_IN_WORDS = "1 to 64 letters, digits, dots, hyphens and underscores"
OUTLOOK = "it fires no more"

_STARTS_WORK = re.compile(r":job-queue/|:batch:submitJob|:stateMachine:|:sfn:start")
_CRON = re.compile(r"cron\((.*)\)")


def starts_work(target_arn: str) -> bool:
    return _STARTS_WORK.search(target_arn) is not None


def health(context: Context, live: Live) -> tuple[bool, list[str]]:
    return True, [live.data.get("State", "ENABLED"), *filter(None, [live.data.get("ScheduleExpression")])]


def link_imported(found: Found, entry: Json, catalogue: Catalogue) -> None:
    for key in entry.keys() & {"Target", "Targets", "EventPattern"}:
        entry[key] = linked(catalogue, found, entry[key], "")


def check_expression(field: Field, forms: tuple[str, ...]) -> None:
    if field.text and not (
        field.text.startswith(tuple(f"{form}(" for form in forms)) and field.text.endswith(")")
    ):
        field.error(
            f"{field.text!r} is no schedule expression", "Write it as cron(0 2 * * ? *) or rate(6 hours)."
        )
    elif re.match(r"rate\(\s*0+\s", field.text):
        field.error("a rate cannot be 0", "To stop it, set `state: DISABLED`.")
    elif cron := _CRON.fullmatch(field.text):
        parts = cron[1].split()
        if len(parts) != 6:
            remedy = "AWS takes minute, hour, day, month, weekday and year, as in cron(0 2 * * ? *)."
            field.error(f"the cron expression has {len(parts)} fields, not 6", remedy)
        elif "?" not in (parts[2], parts[4]):
            field.warn(
                "AWS takes either a day or a weekday", "Write ? for the other, as in cron(0 2 * * ? *)."
            )
