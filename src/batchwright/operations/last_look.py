"""After its writes a run compares once more, since another run may have written in between.

A run leaves a resource alone once that is done, so without this two runs could both succeed on a mixture.
"""

from collections.abc import Collection
from dataclasses import replace

from batchwright.lifecycle.options import Reporting
from batchwright.model.memory import Memory
from batchwright.model.observed import Motion
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Action, Change
from batchwright.model.timing import LAG, READ_BACK_WITHIN
from batchwright.model.values import Address
from batchwright.runner import planner
from batchwright.runner.checksum import outline
from batchwright.runner.results import Event, OnEvent, Result
from batchwright.runner.survey import Survey

# A read may be stale, so a difference counts only once any write of this run must have shown.
_PAUSES = (LAG, READ_BACK_WITHIN - LAG)
_MAKING_SURE = "AWS seems to differ from what this run wrote; making sure"


def with_a_last_look(
    survey: Survey, result: Result, unfinished: Collection[Address], tell: OnEvent
) -> Result:
    """`unfinished` are the changes that the result already reports as pending."""
    if not (result.ok and result.done and result.plan.changes):
        return result
    try:
        left = _lasting_differences(survey, unfinished, tell)
    except (Stopped, KeyboardInterrupt):
        return replace(result, interrupted=True)
    except BatchwrightError as error:
        cause = f"AWS was not compared with the file once more at the end: {error.problems[0].cause}"
        warning = Problem(cause, "`batchwright plan` compares them.")
        return replace(result, warnings=(*result.warnings, *survey.redacted([warning])))
    if not left:
        return result
    cause = f"AWS does not hold what this run planned. Another run of it would {outline(left)}"
    remedy = "Someone else has probably changed the stack meanwhile: agree on which file is right first."
    remedy += "" if survey.stack.lock else " With `lock` in the stack file, two runs never write at once."
    return replace(result, failures=survey.redacted([Problem(cause, remedy)]))


def _lasting_differences(survey: Survey, unfinished: Collection[Address], tell: OnEvent) -> list[Change]:
    if not survey.has_just_read(everything := _all_that_the_stack_has(survey)):
        survey.refresh(everything)
    if not (left := _differences(survey, unfinished)):
        return []
    tell(Event("waiting", "stack", _MAKING_SURE))
    for pause in _PAUSES:
        survey.aws.sleep(pause.total_seconds())
        survey.refresh()
        if not (left := _differences(survey, unfinished)):
            break
    tell(Event("resumed", "stack", _MAKING_SURE))
    return left


def _all_that_the_stack_has(survey: Survey) -> Motion:
    """This leaves out tags that need a call of their own, because AWS allows few such calls (SF16)."""
    named = {(live.kind, live.name) for live in survey.observed.owned_by(survey.stack.name)}
    named |= {(address.kind, resource.name) for address, resource in survey.stack.resources.items()}
    return Motion(frozenset(kind for kind, _ in named), frozenset(named), frozenset())


def _differences(survey: Survey, unfinished: Collection[Address]) -> list[Change]:
    """Scans decide how a change is made and not whether there is one, so none is made."""
    options = survey.options._replace(aim=survey.options.aim._replace(replace={}), reporting=Reporting())
    this_pass = planner.plan(
        survey.stack, survey.observed, options.retiring(False), Memory(), survey.observed_at
    )
    changes = (task.change for task in this_pass.changes if task.address not in unfinished)
    return [change for change in changes if not _has_only_gained_tags(change)]


def _has_only_gained_tags(change: Change) -> bool:
    """Many accounts tag whatever is created, within seconds. The file's own values are all there."""
    gained = [item.path.startswith("tags.") and item.after is None for item in change.differences]
    return change.action is Action.UPDATE and bool(gained) and all(gained)
