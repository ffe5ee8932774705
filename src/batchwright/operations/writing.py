"""What every operation that writes goes through: a plan, a review, the lock, and a run."""

from datetime import timedelta

from batchwright.lifecycle import retention
from batchwright.model.problems import BatchwrightError
from batchwright.model.tasks import Pass
from batchwright.operations.last_look import with_a_last_look
from batchwright.operations.locking import holding_the_lock
from batchwright.runner import checksum
from batchwright.runner.results import OnEvent, Plan, Result, Review
from batchwright.runner.run import Limits, Run
from batchwright.runner.survey import Survey

_STILL_FRESH = timedelta(seconds=2)


def review_and_run(
    survey: Survey, review: Review | None, wait: timedelta, expect: str | None, on_event: OnEvent
) -> Result:
    """The lock is not held while a person reads the plan, so the plan is checked again under it."""
    aws = survey.aws
    plan, this_pass = survey.plan()
    if expect is not None and expect != plan.checksum:
        raise BatchwrightError(checksum.not_as_expected(plan, expect))
    planned_at = aws.clock.now()
    if review is not None and not review(plan):
        raise BatchwrightError("Cancelled; nothing was changed")
    if not this_pass.may_write:  # whatever has become due since was neither reviewed nor locked for
        return Run(survey, Limits(), on_event).carry_out(plan, this_pass)
    with holding_the_lock(aws, survey.stack, on_event) as lock:
        if lock or aws.clock.now() - planned_at > _STILL_FRESH:
            this_pass = _planned_again(survey, plan)
        run = Run(survey, Limits(work=wait), on_event, lock.confirm if lock else lambda: None)
        result = run.carry_out(plan, this_pass)
        return with_a_last_look(survey, result, run.unfinished, on_event)


def _planned_again(survey: Survey, reviewed: Plan) -> Pass:
    applied = retention.applied(survey.observed, survey.stack.name)
    survey.refresh()
    current, this_pass = survey.plan()
    if current.checksum != reviewed.checksum:
        raise BatchwrightError(checksum.changed_since(reviewed, current))
    # A prune chose its retention before the other run wrote, and its checksum does not cover that choice.
    if not set(retention.applied(survey.observed, survey.stack.name)) <= {*applied, survey.stack.retention}:
        cause = "AWS has changed since this plan was made: another `retention` has been applied"
        raise BatchwrightError(cause, "Nothing was changed. Run it again.")
    return this_pass
