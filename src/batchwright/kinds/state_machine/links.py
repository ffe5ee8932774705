"""What a state machine names: in a stack file, and on the way into one."""

import re
from collections.abc import Iterator
from typing import Any

from batchwright.model.found import Catalogue, Expression, Found, escaped, is_local
from batchwright.model.mentions import mentions
from batchwright.model.values import Json, Kind, Ref, leaves, name_in

_TASK_FIELDS = {"JobDefinition": Kind.JOB_DEFINITION, "JobQueue": Kind.JOB_QUEUE}
_KINDS_IN_ARNS = {
    "job-definition": Kind.JOB_DEFINITION,
    "job-queue": Kind.JOB_QUEUE,
    "stateMachine": Kind.STATE_MACHINE,
}
_SHORT_PIN = re.compile(r"([\w-]+)(?::(\d+))?")
# After a `$`, a reference would read as the escape `$${{`.
_ARN = re.compile(
    r"(?<![\w$])arn:[a-z-]+:(?:batch|states):[a-z0-9-]+:\d{12}:"
    r"(?:job-definition/[\w-]+(?::\d+)?|job-queue/[\w-]+|stateMachine:[\w.+=@-]+)"
)


def task_targets(value: object) -> Iterator[tuple[Kind, str]]:
    """The literal definitions and queues that a state machine's tasks submit to."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key in _TASK_FIELDS and isinstance(item, str) and "{%" not in item:
                yield _TASK_FIELDS[str(key)], item
            else:
                yield from task_targets(item)


def arns_in(document: object) -> list[str]:
    return [arn for leaf in leaves(document) if isinstance(leaf, str) for arn in _ARN.findall(leaf)]


def add_notes(found: Found, catalogue: Catalogue) -> None:
    if isinstance(found.request.get("definition"), dict):
        named = mentions(found.request["definition"])
        if not (named.queues or named.computes_queue or named.machines):
            found.note("It submits no Batch job", "Take it out before adopting if it is not Batch's.")


def link_imported(found: Found, entry: Json, catalogue: Catalogue) -> None:
    if "definition" in entry:
        entry["definition"] = linked(catalogue, found, entry["definition"], "")


def linked(catalogue: Catalogue, found: Found, value: Any, field: str) -> Any:
    if isinstance(value, dict):
        return {key: linked(catalogue, found, item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [linked(catalogue, found, item, "") for item in value]
    if not isinstance(value, str) or isinstance(value, Expression):
        return value
    if _TASK_FIELDS.get(field) is Kind.JOB_DEFINITION and (pin := _SHORT_PIN.fullmatch(value)):
        target = catalogue.chosen.get((Kind.JOB_DEFINITION, pin[1]))
        if target and _is_current(found, target, pin[2] or ""):
            return Expression(f"{pin[1]}:{Ref(target.address, 'revision')}")
        return value
    return Expression(_ARN.sub(lambda match: _reference(catalogue, found, match[0]), escaped(value)))


def _reference(catalogue: Catalogue, found: Found, arn: str) -> str:
    section, name = re.split("[/:]", arn)[5:7]
    target = catalogue.chosen.get((_KINDS_IN_ARNS[section], name)) if is_local(arn, found.arn) else None
    if target is None:
        return arn
    if target.kind is Kind.JOB_DEFINITION:
        revision = name_in(arn).partition(":")[2]
        if not _is_current(found, target, revision):
            return arn if revision else str(Ref(target.address, "arnPrefix"))
    elif target.kind is Kind.STATE_MACHINE:
        if _leads_to(catalogue, target, found):  # references cannot form a circle
            return arn
        catalogue.users[target].add(found)
    return str(Ref(target.address, "arn"))


def _is_current(machine: Found, definition: Found, revision: str) -> bool:
    remedy = f"Write {Ref(definition.address, 'arn')} to pin each revision as it is deployed."
    if not revision:
        machine.note(f"It names {definition.name} without a revision, and goes on doing so", remedy)
    elif revision != str(definition.number):
        cause = f"It stays on {definition.name}:{revision}, and the current revision is {definition.number}"
        machine.note(cause, remedy)
    return revision == str(definition.number)


def _leads_to(catalogue: Catalogue, start: Found, goal: Found) -> bool:
    seen, pending = {goal}, [goal]
    while pending:
        fresh = catalogue.users[pending.pop()] - seen
        seen |= fresh
        pending += fresh
    return start in seen
