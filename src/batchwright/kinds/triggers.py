"""What schedules and rules have in common."""

import json
import re
from dataclasses import replace

from batchwright.kinds.state_machine.links import linked
from batchwright.lifecycle import changes, others
from batchwright.lifecycle.context import Context
from batchwright.model.compare import Table, normalise
from batchwright.model.desired import Resource, Source
from batchwright.model.found import Catalogue, Found
from batchwright.model.live import Live
from batchwright.model.mentions import mentions
from batchwright.model.observed import Holder
from batchwright.model.values import Json, Kind, resolve

NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
NAME_IN_WORDS = "1 to 64 letters, digits, dots, hyphens and underscores"
OUTLOOK = "it fires no more"

_STARTS_WORK = re.compile(r":job-queue/|:batch:submitJob|:stateMachine:|:sfn:start")
_REVISION = re.compile(r'((?:job-definition/|:stateMachine:|"JobDefinition": ")[\w.-]+):\d+(?![\w-])')
_HOW_IT_IS_SENT = ("Id", "RoleArn", "RetryPolicy", "DeadLetterConfig")


def starts_work(target_arn: str) -> bool:
    return _STARTS_WORK.search(target_arn) is not None


def holds(source: Source, targets: str, name: str, given: Json) -> Holder:
    return Holder(source, f"{name} (as planned)", mentions(given.get(targets)))


def details(context: Context, live: Live) -> list[str]:
    return [live.data.get("State", "ENABLED"), *filter(None, [live.data.get("ScheduleExpression")])]


def link_imported(found: Found, entry: Json, catalogue: Catalogue) -> None:
    for key in entry.keys() & {"Target", "Targets", "EventPattern"}:
        entry[key] = linked(catalogue, found, entry[key], "")


def is_enabled(request: Json) -> bool:
    return request.get("State") != "DISABLED"


def work_of(context: Context, target: Json) -> str:
    """Equal for two targets that send the same input to the same place, revisions aside."""
    sent = {key: value for key, value in target.items() if key not in _HOW_IT_IS_SENT}
    text = _REVISION.sub(r"\1", json.dumps(normalise(sent, Table()), sort_keys=True, default=str))
    for kind in (Kind.JOB_DEFINITION, Kind.JOB_QUEUE):  # a name means the same as its ARN in this region
        text = text.replace(context.arn(kind, ""), "")
    return text


def in_full(context: Context, resource: Resource) -> Resource:
    """With what is deployed in the place of each reference, so that it can be compared before any write."""
    attributes = {}
    for address in resource.depends_on:
        other = context.stack.resources[address]
        expected = {"name": other.name, "arn": context.arn(address.kind, other.name), "revision": 1}
        attributes[address] = expected | changes.as_deployed(context, other)
    return replace(resource, request=resolve(resource.request, attributes))


def as_wanted(context: Context, resource: Resource) -> Json:
    """As `in_full`, with the values that others control. It does not depend on what has been planned."""
    return others.with_their_values(context, in_full(context, resource)).request
