"""What Scheduler refuses, in the order in which AWS was seen to check it (EB11, EB12)."""

import json
from functools import cache
from zoneinfo import available_timezones

from batchwright.sandbox.errors import validation_error
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.triggers.expressions import At, Cron, parse
from batchwright.sandbox.model.triggers.ticking import first_due

_REQUIRED = {
    "batch:submitJob": ("JobName", "JobQueue", "JobDefinition"),
    "batch:updateComputeEnvironment": ("ComputeEnvironment",),
    "sfn:startExecution": ("StateMachineArn",),
    "sqs:sendMessage": ("QueueUrl", "MessageBody"),
}
_BAD_REQUEST = "Invalid RequestJson provided. Reason"
_zones = cache(available_timezones)


def check(body: Doc, now: float) -> None:
    if cause := _of_the_window(body) or _of_the_times(body, now) or _of_the_target(body["Target"]):
        raise validation_error(cause)


def _of_the_window(body: Doc) -> str | None:
    window = body["FlexibleTimeWindow"]
    is_flexible = window["Mode"] == "FLEXIBLE"
    if is_flexible == ("MaximumWindowInMinutes" in window):
        return None
    must = "must" if is_flexible else "must not"
    return (
        f"MaximumWindowInMinutes {must} be provided when FlexibleTimeWindowMode is set to {window['Mode']}."
    )


def _of_the_times(body: Doc, now: float) -> str | None:
    text, zone = body["ScheduleExpression"], body["ScheduleExpressionTimezone"]
    if zone != "UTC" and zone not in _zones():
        return f"Invalid timezone {zone}."
    try:
        expression = parse(text)
    except ValueError:
        return f"Invalid Schedule Expression {text}."
    start = body["StartDate"].timestamp() if "StartDate" in body else now
    if isinstance(expression, At):
        return None
    if "EndDate" in body and body["EndDate"].timestamp() <= max(start, now):
        return "The StartDate you specify must come before the EndDate."
    if start < now - 300 and body["State"] == "ENABLED":  # EB8
        return "The StartDate you specify cannot be earlier than 5 minutes ago."
    if isinstance(expression, Cron) and first_due(body, now, now) is None:
        return f"The schedule expression {text} is invalid because it will never schedule an invocation."
    return None


def _of_the_target(target: Doc) -> str | None:
    call = target["Arn"].partition(":aws-sdk:")[2]
    service, _, action = call.partition(":")
    if action[:1].isupper():
        return f"{_BAD_REQUEST} The api {action} is not valid for the service aws-sdk:{service}."
    try:
        given = json.loads(target.get("Input", "{}")) if call else {}
    except ValueError:
        return f"{_BAD_REQUEST} The input is not JSON."
    if lacking := [
        name for name in _REQUIRED.get(call, ()) if not isinstance(given, dict) or name not in given
    ]:
        return f"{_BAD_REQUEST} Request payload is missing the following field(s): {', '.join(lacking)}."
    return None
