"""What each of apply, prune and destroy looks at, and by which options it plans."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from batchwright.aws.client import Aws
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import retention
from batchwright.lifecycle.options import Options, Reporting, RetentionFrom, Takeover, Teardown, Tidying
from batchwright.model import tags
from batchwright.model.desired import Retention, Source, Stack
from batchwright.model.durations import LONGEST, format_duration
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.observed import Need
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.operations.running_work import running_work
from batchwright.operations.targets import aimed_survey
from batchwright.runner import planner
from batchwright.runner.survey import Survey

Prune = bool | Literal["always"]


def survey_for_apply(
    aws: Aws, stack: Stack, targets: Collection[str], replacing: Collection[str], adopt: bool, prune: Prune
) -> Survey:
    if isinstance(prune, str) and prune != "always":
        raise BatchwrightError(f"prune cannot be {prune!r}", 'Give True, False or "always".')
    options = Options(
        takeover=Takeover.ADOPT if adopt else Takeover.NONE,
        tidying=Tidying(retire=bool(prune), is_thrifty=prune != "always"),
        reporting=Reporting(names_stale_callers=True),
    )
    survey = aimed_survey(aws, stack, options, targets, replacing)
    if adopt:
        from batchwright.operations.adoption import managed_by_cloudformation

        survey.obstacles = lambda: managed_by_cloudformation(survey)
    return survey


def lacks_values(survey: Survey) -> bool:
    """Whether any resource that the survey is aimed at lacks a value."""
    context = survey.context()
    return any(
        one.lacks_values for address, one in survey.stack.resources.items() if context.in_scope(address)
    )


def with_grace(stack: Stack, grace: timedelta | None) -> Stack:
    require_duration(grace)
    if grace is None:
        return stack
    warnings = list(stack.warnings)
    if grace > stack.retention.grace:
        in_file = format_duration(stack.retention.grace)
        cause = f"--grace is for this run alone: the next goes by the file's {in_file}"
        warnings.append(Problem(cause, "To keep things for longer, set retention.grace."))
    return _going_by(stack, replace(stack.retention, grace=grace))._replace(warnings=tuple(warnings))


def _going_by(stack: Stack, for_this_run: Retention) -> Stack:
    return stack._replace(
        retention=for_this_run, lasting_retention=stack.lasting_retention or stack.retention
    )


def require_duration(given: timedelta | None, name: str = "grace") -> None:
    if given is not None and not (isinstance(given, timedelta) and timedelta() <= given <= LONGEST):
        raise BatchwrightError(
            f"{name} cannot be {given!r}", f"Give a timedelta of 0 to {LONGEST.days} days."
        )


def survey_for_prune(aws: Aws, stack: Stack, grace: timedelta | None) -> Survey:
    """Nobody reviews a scheduled prune, so it goes by the safer of the file and what was applied."""
    require_duration(grace)
    survey = Survey(aws, stack, Options(tidying=Tidying(is_the_task=True)).only(()))
    # A tag may have lacked room for some names. If it is what this file would write, it counts as the file's.
    as_recorded = tags.read_retention(retention.record_of(stack))
    others = [one for one in retention.applied(survey.observed, stack.name) if one != as_recorded]
    if (safer := retention.safest([stack.retention, *others])) != stack.retention:
        cause = (
            "The file's `retention` keeps less than the one that was applied, so this goes by that one too"
        )
        warning = Problem(cause, "If the change is meant, apply the file.")
        stack = stack._replace(retention=safer, warnings=(*stack.warnings, warning))
    survey.stack = with_grace(stack, grace)
    return survey


def survey_for_prune_by_name(aws: Aws, name: str, grace: timedelta | None) -> Survey:
    """Without the file: by the marks and the retention that a provider left on the resources."""
    require_duration(grace)
    tidying = Tidying(is_the_task=True, retention_from=RetentionFrom.TAGS, grace=grace)
    survey = Survey(aws, Stack(name), Options(tidying=tidying).only(()))
    if not survey.observed.owned_by(survey.stack.name):
        close = nearest(name, _stack_names(aws))
        remedy = did_you_mean(close, "Check the name, the region and the account.")
        cause = f"No such stack: nothing in account {aws.account}, {aws.region} belongs to {name}"
        raise BatchwrightError(cause, remedy)
    return survey


def survey_for_destroy(aws: Aws, stack: Stack, force: bool) -> Survey:
    scan = stack.retention.scan | {Source.JOBS, Source.STATE_MACHINES, Source.VERSIONS, Source.EXECUTIONS}
    at_once = _going_by(stack, replace(stack.retention, grace=timedelta(), scan=scan))
    survey = Survey(
        aws,
        at_once._replace(resources={}, outputs={}, warnings=()),
        Options(teardown=Teardown.FORCED if force else Teardown.IF_IDLE, tidying=Tidying(is_the_task=True)),
        planner.reads(stack, None),
    )
    if survey.observed.owned_by(survey.stack.name) and not force:
        needs = (Need.CALLERS, Need.FAR_JOBS, Need.JOBS)
        gaps = [gap for need in needs for gap in survey.scan(need).gaps]
        if work := running_work(survey.fleet()):
            cause = f"The stack has running work: {' and '.join(work)}"
            raise BatchwrightError(cause, "Wait for it to end, or pass --force to end it.")
        if gaps:
            unsure = Problem(
                "It is not certain that the stack is idle", "Correct the above, or pass --force."
            )
            raise BatchwrightError([*dict.fromkeys(gaps), unsure])
    return survey


def provider_stacks(aws: Aws) -> list[str]:
    """The stacks that the Terraform and Pulumi providers have resources in."""
    return sorted(name for name in _stack_names(aws) if name.startswith(tags.PROVIDER_STACK_PREFIX))


def _stack_names(aws: Aws) -> set[str]:
    """The stacks that own a resource of a kind that the providers manage."""
    kinds = (Kind.COMPUTE_ENVIRONMENT, Kind.SCHEDULING_POLICY, Kind.JOB_QUEUE, Kind.JOB_DEFINITION)
    lives = (live for kind in kinds for live in KINDS[kind].reader(aws).find())
    return {live.owner for live in lives if live.owner}
