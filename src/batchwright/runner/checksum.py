"""A plan's checksum, and what to say when the plan is not the one that was reviewed."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import fields, is_dataclass
from typing import Any

from batchwright.model.desired import Lifecycle, Stack
from batchwright.model.observed import Observed
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Change, Pass
from batchwright.model.values import Address, Kind, resolve
from batchwright.model.words import listed
from batchwright.runner.results import Plan

_WHICH_CHANGE = "which resources change, and how"
# A checksum begins with two digits for each of these, so that it can tell which has changed.
_PARTS = (
    "the stack's name, account, region, lock or retention",
    "a resource's `lifecycle`",
    _WHICH_CHANGE,
    "what AWS holds",
    "what the file asks for",
)
_DIGITS_OF_A_PART = 2
_DIGITS_OF_THE_WHOLE = 6  # workflows pick a checksum out of a plan by its 16 digits
_MOST_CHANGES_SHOWN = 8


def checksum(stack: Stack, observed: Observed, this_pass: Pass) -> str:
    """Of what would be done, and to what. Counts of jobs and housekeeping move by themselves."""
    actions, held, wanted = [], [], []
    for task in sorted(this_pass.changes, key=lambda task: task.key):
        resource = stack.resources.get(task.address)
        actions.append([task.change.address, task.change.action])
        held.append(sorted((item.path, repr(item.before)) for item in task.change.differences))
        wanted.append(
            resolve([resource.request, dict(resource.tags)], this_pass.attributes) if resource else None
        )
    touched = {task.address for task in this_pass.changes} | this_pass.involved
    place = [
        stack.name,
        observed.account,
        observed.region,
        stack.lock,
        stack.retention,
        stack.lasting_retention,
    ]
    # Even where nothing else changes, a lifecycle decides how a drain ends, or how a queue's change is made.
    lifecycles = {str(a): one.lifecycle for a, one in stack.resources.items() if one.lifecycle != Lifecycle()}
    parts = [
        place,
        lifecycles,
        [actions, sorted(this_pass.involved)],
        [held, _foreign_queues(stack, observed, touched)],
        wanted,
    ]
    return "".join(_digest(part, _DIGITS_OF_A_PART) for part in parts) + _digest(parts, _DIGITS_OF_THE_WHOLE)


def _foreign_queues(stack: Stack, observed: Observed, touched: Collection[Address]) -> list[tuple[str, str]]:
    """Others' queues on the environments that change. They are moved too, and no change lists them."""
    kind = Kind.COMPUTE_ENVIRONMENT
    names = {stack.resources[a].name if a in stack.resources else a.key for a in touched if a.kind is kind}
    members = {live.name: live.logical_name for live in observed.all(kind) if live.logical_name in names}
    queues = (queue for queue in observed.all(Kind.JOB_QUEUE) if queue.owner != stack.name)
    return sorted(
        {(q.name, members[name]) for q in queues for _, name in q.environment_order if name in members}
    )


def not_as_expected(plan: Plan, expected: str) -> Problem:
    """Only the checksum of the reviewed plan is known."""
    cause = f"The plan is not the one that was reviewed: its checksum is {plan.checksum}, not {expected}"
    pairs = zip(_PARTS, _split(plan.checksum), _split(expected), strict=False)
    differing = [part for part, ours, theirs in pairs if ours != theirs]
    if len(expected) == len(plan.checksum) and differing:
        # With other resources, the values differ as a matter of course.
        told = differing[: differing.index(_WHICH_CHANGE) + 1] if _WHICH_CHANGE in differing else differing
        cause += f". It differs in {' and in '.join(told)}"
    now = f"It would now {outline(plan.changes)}" if plan.changes else "It now has no changes"
    return Problem(f"{cause}. {now}", "Nothing was changed. Review a new plan.")


def changed_since(reviewed: Plan, current: Plan) -> Problem:
    def content(change: Change) -> tuple[str, str, str]:
        return change.address, change.action, repr(change.differences)

    before, addresses = set(map(content, reviewed.changes)), {change.address for change in current.changes}
    new = [change for change in current.changes if content(change) not in before]
    gone = [change for change in reviewed.changes if change.address not in addresses]
    found = [f"It would now {outline(new)}"] if new else []
    found += [f"It would no longer {outline(gone)}"] if gone else []
    cause = ". ".join(["AWS has changed since this plan was made", *found])
    return Problem(cause, "Nothing was changed. Run it again.")


def outline(changes: Sequence[Change]) -> str:
    def line(change: Change) -> str:
        paths = listed(item.path for item in change.differences) if change.action is not Action.CREATE else ""
        return f"{change.action} {change.address}" + (f" ({paths})" if paths else "")

    return listed(map(line, changes), most=_MOST_CHANGES_SHOWN)


def _split(text: str) -> Iterable[str]:
    return (text[start : start + _DIGITS_OF_A_PART] for start in range(0, len(text), _DIGITS_OF_A_PART))


def _digest(value: Any, digits: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()[:digits]


def _plain(value: Any) -> Any:
    """Every field of a setting counts, those added later too. A set has no order that two processes share."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return sorted(map(str, value)) if isinstance(value, Set) else str(value)
