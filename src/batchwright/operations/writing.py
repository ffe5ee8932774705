"""The operations that write: apply, prune and destroy. Each is a plan, a review, and a run."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from batchwright.aws.client import Aws
from batchwright.aws.lock import Lock
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import retention
from batchwright.lifecycle.options import Aim, Options, Reporting, RetentionFrom, Takeover, Teardown, Tidying
from batchwright.model import tags
from batchwright.model.desired import Retention, Source, Stack
from batchwright.model.durations import LONGEST, format_duration
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.observed import Need
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Kind
from batchwright.operations.adoption import taken_from_cloudformation
from batchwright.operations.running_work import running_work
from batchwright.runner import checksum, planner
from batchwright.runner.results import OnEvent, Result, Review
from batchwright.runner.run import Limits, Run
from batchwright.runner.survey import Survey, require_allowed_account

Prune = bool | Literal["always"]

DEFAULT_WAIT = timedelta(minutes=5)
_STILL_FRESH = timedelta(seconds=2)


def survey_for_apply(
    aws: Aws, stack: Stack, targets: Collection[str], replacing: Collection[str], adopt: bool, prune: Prune
) -> Survey:
    if isinstance(prune, str) and prune != "always":
        raise BatchwrightError(Problem(f"prune cannot be {prune!r}", 'Give True, False or "always".'))
    aimed, forced = (
        [address_in(stack, text) for text in targets],
        [address_in(stack, text) for text in replacing],
    )
    for address in forced:
        if address not in stack.resources:
            raise unknown_address(stack, str(address))
        if KINDS[address.kind].identities is None:
            cause = "It cannot be replaced under its name without ending the work in it"
            remedy = "Give it a new name instead: the old one goes once its work is done."
            raise BatchwrightError(Problem(cause, remedy, str(address)))
    scope = planner.with_dependencies(stack, [*aimed, *forced]) if aimed else None
    options = Options(
        Aim(scope),
        Takeover.ADOPT if adopt else Takeover.NONE,
        tidying=Tidying(retire=bool(prune), is_thrifty=prune != "always"),
        reporting=Reporting(names_stale_callers=True),
    )
    survey = Survey(aws, stack, options)
    for address in aimed:
        owned = (live.logical_name for live in survey.observed.all(address.kind) if live.owner == stack.name)
        if address not in stack.resources and address.key not in owned:
            raise unknown_address(stack, str(address))
    if adopt:
        survey.stack = replace(stack, warnings=(*stack.warnings, *taken_from_cloudformation(survey)))
    context = survey.context()
    banned = {
        a: frozenset(identities(context, stack.resources[a]))
        for a in forced
        if (identities := KINDS[a.kind].identities)
    }
    survey.options = replace(options, aim=Aim(scope, replace=banned))
    return survey


def with_grace(stack: Stack, grace: timedelta | None) -> Stack:
    require_duration(grace)
    if grace is None:
        return stack
    warnings = list(stack.warnings)
    if grace > stack.retention.grace:
        in_file = format_duration(stack.retention.grace)
        cause = f"--grace is for this run alone: the next goes by the file's {in_file}"
        warnings.append(Problem(cause, "To keep things for longer, set retention.grace."))
    return replace(_going_by(stack, replace(stack.retention, grace=grace)), warnings=tuple(warnings))


def _going_by(stack: Stack, for_this_run: Retention) -> Stack:
    return replace(
        stack, retention=for_this_run, lasting_retention=stack.lasting_retention or stack.retention
    )


def require_duration(grace: timedelta | None) -> None:
    if grace is not None and not (isinstance(grace, timedelta) and timedelta() <= grace <= LONGEST):
        raise BatchwrightError(
            Problem(f"grace cannot be {grace!r}", f"Give a timedelta of 0 to {LONGEST.days} days.")
        )


def survey_for_prune(aws: Aws, stack: Stack, grace: timedelta | None) -> Survey:
    """Nobody reviews a scheduled prune, so it goes by the safer of the file and what was applied."""
    require_duration(grace)
    survey = Survey(aws, stack, Options(tidying=Tidying(is_the_task=True)).only(()))
    # A tag holds only so many names. One that is what this file would write stands for the file's.
    as_recorded = tags.read_retention(retention.record_of(stack))
    others = [one for one in retention.applied(survey.observed, stack.name) if one != as_recorded]
    if (safer := retention.safest([stack.retention, *others])) != stack.retention:
        cause = (
            "The file's `retention` keeps less than the one that was applied, so this goes by that one too"
        )
        warning = Problem(cause, "If the change is meant, apply the file.")
        stack = replace(stack, retention=safer, warnings=(*stack.warnings, warning))
    survey.stack = with_grace(stack, grace)
    return survey


def survey_for_prune_by_name(aws: Aws, name: str, grace: timedelta | None) -> Survey:
    """Without the file: by the marks and the retention that a provider left on the resources."""
    require_duration(grace)
    tidying = Tidying(is_the_task=True, retention_from=RetentionFrom.TAGS, grace=grace)
    survey = Survey(aws, Stack(name), Options(tidying=tidying).only(()))
    if not _owns_something(survey):
        close = nearest(name, _stack_names(aws))
        remedy = did_you_mean(close, "Check the name, the region and the account.")
        cause = f"No such stack: nothing in account {aws.account}, {aws.region} belongs to {name}"
        raise BatchwrightError(Problem(cause, remedy))
    return survey


def _owns_something(survey: Survey) -> bool:
    return any(live.owner == survey.stack.name for kind in Kind for live in survey.observed.all(kind))


def survey_for_destroy(aws: Aws, stack: Stack, force: bool) -> Survey:
    scan = stack.retention.scan | {Source.JOBS, Source.STATE_MACHINES, Source.VERSIONS, Source.EXECUTIONS}
    at_once = _going_by(stack, replace(stack.retention, grace=timedelta(), scan=scan))
    survey = Survey(
        aws,
        replace(at_once, resources={}, outputs={}, warnings=()),
        Options(teardown=Teardown.FORCED if force else Teardown.IF_IDLE, tidying=Tidying(is_the_task=True)),
        planner.reads(stack, None),
    )
    if _owns_something(survey) and not force:
        gaps = [
            *survey.scan(Need.CALLERS).gaps,
            *survey.scan(Need.FAR_JOBS).gaps,
            *survey.scan(Need.JOBS).gaps,
        ]
        if work := running_work(survey.fleet()):
            cause = f"The stack has running work: {' and '.join(work)}"
            raise BatchwrightError(Problem(cause, "Wait for it to end, or pass --force to end it."))
        if gaps:
            unsure = Problem(
                "It is not certain that the stack is idle", "Correct the above, or pass --force."
            )
            raise BatchwrightError([*dict.fromkeys(gaps), unsure])
    return survey


def review_and_run(
    survey: Survey,
    *,
    wait: timedelta = timedelta(),
    expect: str | None = None,
    review: Review | None = None,
    on_event: OnEvent | None = None,
) -> Result:
    """The lock is not held while a person reads the plan, so the plan is checked again under it."""
    aws = survey.aws
    plan, this_pass = survey.plan()
    if expect is not None and expect != plan.checksum:
        raise BatchwrightError(checksum.not_as_expected(plan, expect))
    planned_at = aws.clock.now()
    if review is not None and not review(plan):
        raise BatchwrightError(Problem("Cancelled; nothing was changed"))
    if not this_pass.may_write:  # whatever has become due since was neither reviewed nor locked for
        return Run(survey, Limits(), on_event).carry_out(plan, this_pass)
    with ExitStack() as held:
        lock = held.enter_context(Lock(aws, survey.stack.lock)) if survey.stack.lock else None
        if lock:
            held.enter_context(aws.beating(lock.renew))
        if lock or aws.clock.now() - planned_at > _STILL_FRESH:
            survey.refresh()
            current, this_pass = survey.plan()
            if current.checksum != plan.checksum:
                raise BatchwrightError(checksum.changed_since(plan, current))
        run = Run(survey, Limits(work=wait), on_event, lock.confirm if lock else lambda: None)
        return run.carry_out(plan, this_pass)


def address_in(stack: Stack, text: str) -> Address:
    section, _, key = text.partition(".")
    if section not in list(Kind) or not key:
        raise unknown_address(stack, text)
    return Address(Kind(section), key)


def unknown_address(stack: Stack, text: str) -> BatchwrightError:
    known = {str(address): address.key for address in stack.resources}
    close = next((a for a, key in known.items() if key == text), None) or nearest(text, known)
    remedy = did_you_mean(close, "An address is SECTION.KEY, such as jobDefinitions.align.")
    return BatchwrightError(Problem(f"The stack has no resource {text}", remedy))


def break_lock(aws: Aws, stack: Stack) -> str | None:
    if stack.lock is None:
        raise BatchwrightError(Problem("The stack file names no lock", "There is nothing to unlock."))
    require_allowed_account(aws, stack)
    return Lock(aws, stack.lock).break_open()


def provider_stacks(aws: Aws) -> list[str]:
    """The stacks that the Terraform and Pulumi providers have resources in."""
    return sorted(name for name in _stack_names(aws) if name.startswith(tags.PROVIDER_STACK_PREFIX))


def _stack_names(aws: Aws) -> set[str]:
    """Of every stack that has one of the kinds that the providers manage."""
    kinds = (Kind.COMPUTE_ENVIRONMENT, Kind.SCHEDULING_POLICY, Kind.JOB_QUEUE, Kind.JOB_DEFINITION)
    lives = (live for kind in kinds for live in KINDS[kind].reader(aws).find())
    return {live.owner for live in lives if live.owner}
