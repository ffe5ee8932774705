"""`cancel`: ends jobs, and finds out what has really become of each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError, Stopped
from batchwright.model.timing import LAG
from batchwright.model.values import Json
from batchwright.model.words import count
from batchwright.operations.jobs import blocked, finding, outcomes
from batchwright.operations.jobs.outcomes import Cancellation, CancelledJob, Outcome
from batchwright.runner.results import Event, OnEvent

_ENDS_WITHIN = timedelta(minutes=1)  # a container gets half a minute to stop
_PAUSES = (0.5, 1.5, 3.0)  # in seconds. The last is repeated.
_UNSEEN = "AWS has the request, but was not seen to end it"

JobReview = Callable[[Cancellation], bool]


def cancel(
    aws: Aws,
    stack: Stack,
    given: Collection[str],
    blocked_in: str | None,
    force: bool,
    review: JobReview | None,
    tell: OnEvent,
) -> Cancellation:
    _require_sound(given, blocked_in, force)
    if blocked_in is None:
        found = blocked.Blocked([_meant_by(aws, stack, text) for text in given], {}, [])
    else:
        found = blocked.in_queue(aws, *finding.queues_of(aws, stack, blocked_in))
    read_at, described = aws.clock.now(), {job["jobId"]: job for job in found.jobs}
    by_id = {job_id: outcomes.proposed(job, force) for job_id, job in described.items()}
    by_id |= {job_id: replace(by_id[job_id], detail=cause) for job_id, cause in found.causes.items()}
    warnings = masking.redact_problems(found.warnings, stack.secrets)
    ending = [
        described[job.id]
        for job in by_id.values()
        if job.outcome in (Outcome.TO_CANCEL, Outcome.TO_TERMINATE)
    ]
    if ending and review and not review(Cancellation(tuple(by_id.values()), warnings)):
        raise BatchwrightError("No job was ended")
    if ending and blocked_in is not None:
        # Someone may be making room for them just now, and the first reading may have been stale (QL4).
        aws.sleep((read_at + LAG - aws.clock.now()).total_seconds())
        by_id |= {job["jobId"]: outcomes.of(job, Outcome.SPARED, "it fits by now") for job in ending}
        ending = blocked.among(aws, ending).jobs
    by_id |= _ended(aws, ending, force, tell)
    return Cancellation(tuple(by_id.values()), warnings)


def _require_sound(given: Collection[str], blocked_in: str | None, force: bool) -> None:
    if isinstance(given, str):
        raise BatchwrightError("Jobs are given as a list", f"Write [{given!r}].")
    if bool(given) == (blocked_in is not None):
        raise BatchwrightError("Name either the jobs, or the queue whose blocked jobs are meant")
    if force and not given:
        raise BatchwrightError("A job that has started is not blocked", "Leave --force out.")


def _meant_by(aws: Aws, stack: Stack, text: str) -> Json:
    namesakes = finding.with_retries(aws, text, finding.required(aws, stack, text, every=True))
    job = finding.the_only([job for job in namesakes if job["status"] in jobs.UNFINISHED] or namesakes[:1])
    return finding.whole(job)


def _ended(aws: Aws, asked: Sequence[Json], force: bool, tell: OnEvent) -> dict[str, CancelledJob]:
    """From here on, whatever goes wrong is an outcome, since jobs may have been ended."""
    before = {job["jobId"]: job for job in asked}
    seen = {job_id: outcomes.of(job, Outcome.UNCONFIRMED, _UNSEEN) for job_id, job in before.items()}
    try:
        refused = jobs.end(aws, list(before), outcomes.REASON, even_if_started=force)
        seen |= {job_id: outcomes.of(before[job_id], Outcome.REFUSED, why) for job_id, why in refused.items()}
        _watch(aws, before, seen, force, tell)
    except (Stopped, KeyboardInterrupt, AwsError) as error:
        why = error.problems[0].cause if isinstance(error, AwsError) else "this run was interrupted"
        unseen = (job for job in seen.values() if job.outcome is Outcome.UNCONFIRMED)
        seen |= {job.id: replace(job, detail=f"AWS may have the request, but {why}") for job in unseen}
    return seen


def _watch(
    aws: Aws, before: dict[str, Json], seen: dict[str, CancelledJob], force: bool, tell: OnEvent
) -> None:
    """A job that was refused is looked at once too, since the reply may be all that was lost."""
    began, watched, pauses = aws.clock.now(), list(before), iter(_PAUSES)
    while watched and aws.clock.now() - began < _ENDS_WITHIN:
        aws.sleep(next(pauses, _PAUSES[-1]))
        is_certain = aws.clock.now() - began >= LAG
        for job in (dict[str, Any](one) for one in jobs.describe(aws, watched)):
            job_id = job["jobId"]
            if job["status"] in jobs.FINISHED or seen[job_id].outcome is not Outcome.REFUSED:
                found = outcomes.found_in(job, before[job_id], force, is_certain)
                seen[job_id] = found or outcomes.of(job, Outcome.UNCONFIRMED, _UNSEEN)
        watched = [job_id for job_id in watched if seen[job_id].outcome is Outcome.UNCONFIRMED]
        if watched and is_certain:
            tell(Event("waiting", "jobs", f"waiting for {count(len(watched), 'job')} to end"))
