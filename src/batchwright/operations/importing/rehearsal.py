"""Loads and plans the new file, to say before anyone acts where adoption does more than add tags."""

from collections.abc import Mapping
from dataclasses import replace

from batchwright.aws.client import Aws
from batchwright.aws.lookups import AwsLookups
from batchwright.lifecycle.changes import ADOPTED
from batchwright.lifecycle.options import Options, Takeover
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.tasks import Action, Task
from batchwright.model.words import listed
from batchwright.runner.survey import Survey
from batchwright.stackfile.load import load_stack_text


class _AsIfStored(AwsLookups):
    """Answers for the parameters that the user has yet to store."""

    def __init__(self, aws: Aws, parameters: Mapping[str, str | None]) -> None:
        super().__init__(aws)
        self._parameters = parameters

    def parameter(self, name: str) -> tuple[str, bool]:
        return self._parameters[name] or "", True


def rehearse(text: str, aws: Aws | None, parameters: Mapping[str, str | None]) -> list[Problem]:
    """Without `aws`, the file is only validated."""
    lookups = _AsIfStored(aws, parameters) if aws and None not in parameters.values() else None
    try:
        stack = load_stack_text(text, connect=(lambda _: lookups) if lookups else None)
    except BatchwrightError as error:
        return [_to_correct(problem) for problem in error.problems]
    return _surprises(aws, stack) if aws and lookups else []


def _surprises(aws: Aws, stack: Stack) -> list[Problem]:
    try:
        tasks = Survey(aws, stack, Options(takeover=Takeover.ADOPT).retiring(False)).plan()[1].changes
    except BatchwrightError as error:
        return [
            replace(p, cause=f"`apply --adopt` would stop here: {p.cause}", place=p.subject or p.place)
            for p in error.problems
        ]
    return [_surprise(task) for task in tasks if task.change.action not in (Action.ADOPT, Action.CREATE)]


def _surprise(task: Task) -> Problem:
    change = task.change
    if change.action is Action.DELETE:
        cause = "The stack owns it and this file lacks it, so an apply of this file would remove it"
        return Problem(cause, "Import it too, or merge this file into the stack's own.", change.address)
    reasons = task.causes or [reason for reason in change.reasons if reason != ADOPTED]
    fields = f" ({listed(item.path for item in change.differences)})" if change.differences else ""
    cause = f"`apply --adopt` would {change.action} it{fields}: {'; '.join(reasons)}"
    return Problem(cause, "See `batchwright plan --adopt`.", change.address)


def _to_correct(problem: Problem) -> Problem:
    """Places it at its resource and not at its line, because adding the notes will move the lines."""
    cause = problem.cause.removeprefix(f"{problem.subject}: ")
    return Problem(f"Correct this before adopting: {cause}", problem.remedy, problem.subject)
