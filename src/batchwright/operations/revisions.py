"""A job definition's revisions: what changed in each, and what holds it."""

from dataclasses import dataclass

from batchwright.aws.client import Aws
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.job_definition.api import revisions
from batchwright.kinds.spec import BATCH_NAME
from batchwright.lifecycle import changes, evidence, use
from batchwright.lifecycle.options import Aim, Options
from batchwright.model import masking, tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.observed import Need
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.model.words import holder_text
from batchwright.operations.addresses import one_definition
from batchwright.runner.survey import Survey


@dataclass(frozen=True)
class Revision:
    """`differences` are from the revision before it. `marked` is when it was found unused.

    `last_use` is also among the `holders`, if there was any. It is None where it is not known.
    """

    number: int
    arn: str
    status: str
    current: bool
    owned: bool | None  # None without a stack
    marked: str | None
    differences: tuple[Difference, ...]
    holders: tuple[str, ...]
    last_use: str | None = None


@dataclass(frozen=True)
class History:
    """Newest first. With `warnings`, a read has failed, and the lists of holders may be incomplete."""

    name: str
    revisions: tuple[Revision, ...]
    warnings: tuple[Problem, ...]


def revisions_of(aws: Aws, stack: Stack, text: str) -> History:
    resource = one_definition(stack, text)
    name = resource.name if resource else text
    survey = Survey(aws, stack, Options(Aim(frozenset())))
    found = revisions(aws, jobDefinitionName=name) if BATCH_NAME.pattern.fullmatch(name) else []
    if not found and not stack.name:
        cause = f"There is no job definition {text} in {aws.region}"
        raise BatchwrightError(cause, "Give its name, without a revision, and check the region.")
    if not found and resource is None:
        keys = [address.key for address in stack.resources if address.kind is Kind.JOB_DEFINITION]
        remedy = did_you_mean(nearest(text, keys), "Give a key under jobDefinitions.")
        raise BatchwrightError(f"The stack has no job definition {text}", remedy)
    active = [live for live in found if live.status == "ACTIVE"]
    index, usages = survey.answer(
        lambda context: (
            evidence.holders(context, Need.HOLDERS),
            use.of_revisions(context, {live.arn: stack.retention.grace for live in active}),
        )
    )

    def describe(live: Live, previous: Live | None) -> Revision:
        is_current = bool(active) and live is active[0]
        holders = index.of_revision(name, live.revision, is_current)
        usage = usages.get(live.arn, use.Usage())
        return Revision(
            number=live.revision,
            arn=live.arn,
            status=live.status,
            current=is_current,
            owned=live.owner == stack.name if stack.name else None,
            marked=tags.write_time(live.retired_at) if live in active and live.retired_at else None,
            differences=between(previous, live, stack.secrets) if previous else (),
            holders=(*map(holder_text, holders), *([usage.text] if usage.holds else [])),
            last_use=usage.text or None,
        )

    described = map(describe, found, [*found[1:], None])
    return History(name, tuple(described), survey.redacted([*index.gaps, *use.gaps_in(usages.values())]))


def between(old: Live, new: Live, secrets: frozenset[str] = frozenset()) -> tuple[Difference, ...]:
    found = changes.compare(
        job_definition, job_definition.request_of(old), job_definition.request_of(new)
    ).found
    return masking.mask_differences(
        found,
        secrets,
        *(live.tags.get(tags.SENSITIVE, "") for live in (old, new)),
        requests=[old.data, new.data],
    )
