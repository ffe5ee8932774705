"""`cancel`: ends jobs, and finds out what has really become of each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from itertools import islice

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.diagnosis.job import diagnose, of_queue
from batchwright.diagnosis.report import Code
from batchwright.model import masking
from batchwright.model.demand import demand_of
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, name_in
from batchwright.model.words import count
from batchwright.operations.jobs import finding
from batchwright.runner.results import Event, OnEvent

_REASON = "Ended with batchwright cancel"
_ENDS_WITHIN = timedelta(minutes=1)  # a container gets half a minute to stop
_LONGEST_PAUSE = 8.0


class Outcome(StrEnum):
    # Only in a review:
    TO_CANCEL = "to-cancel"
    TO_TERMINATE = "to-terminate"
    # It is over, or will be:
    CANCELLED = "cancelled"
    TERMINATED = "terminated"
    FINISHED = "finished"  # by itself
    ACCEPTED = "accepted"  # AWS ends it once the jobs that it depends on have finished
    # It goes on, or may:
    STARTED = "started"
    REFUSED = "refused"
    UNCONFIRMED = "unconfirmed"


_TO_END = (Outcome.TO_CANCEL, Outcome.TO_TERMINATE)
_GOES_ON = (Outcome.STARTED, Outcome.REFUSED, Outcome.UNCONFIRMED)


@dataclass(frozen=True)
class CancelledJob:
    """`status` is the last that was seen."""

    id: str
    name: str
    queue: str
    status: str
    outcome: Outcome
    detail: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome not in _GOES_ON


@dataclass(frozen=True)
class Cancellation:
    jobs: tuple[CancelledJob, ...]
    warnings: tuple[Problem, ...] = ()

    @property
    def ok(self) -> bool:
        return all(job.ok for job in self.jobs)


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
        found = {job["jobId"]: job for job in (_meant_by(aws, stack, text) for text in given)}
        proposal = Cancellation(tuple(_proposed(job, force) for job in found.values()))
    else:
        proposal, found = _never_starting(aws, stack, blocked_in)
    if not (ids := [job.id for job in proposal.jobs if job.outcome in _TO_END]):
        return proposal
    if review and not review(proposal):
        raise BatchwrightError(Problem("No job was ended"))
    refused = jobs.end(aws, ids, _REASON, even_if_started=force)
    ended = _awaited(aws, [found[job_id] for job_id in ids], refused, force, tell)
    return replace(proposal, jobs=tuple(ended.get(job.id, job) for job in proposal.jobs))


def _require_sound(given: Collection[str], blocked_in: str | None, force: bool) -> None:
    if isinstance(given, str):
        raise BatchwrightError(Problem("Jobs are given as a list", f"Write [{given!r}]."))
    if bool(given) == (blocked_in is not None):
        raise BatchwrightError(Problem("Name either the jobs, or the queue whose blocked jobs are meant"))
    if force and not given:
        raise BatchwrightError(Problem("A job that has started is not blocked", "Leave --force out."))


def _meant_by(aws: Aws, stack: Stack, text: str) -> Json:
    namesakes = finding.required(aws, stack, text)
    job = finding.the_only([job for job in namesakes if job["status"] in jobs.UNFINISHED] or namesakes[:1])
    return finding.whole(job)


def _never_starting(aws: Aws, stack: Stack, queue_name: str) -> tuple[Cancellation, dict[str, Json]]:
    """Only those that no environment is large enough for. Other jobs run once their queue is repaired."""
    (queue,) = finding.queues_of(aws, stack, queue_name)
    listings = [jobs.in_status(aws, queue.arn, status) for status in ("PENDING", "RUNNABLE")]
    ids = [job["jobId"] for listing in listings for job in islice(listing, finding.MOST_LOOKED_AT)]
    described = map(dict, jobs.describe(aws, [job_id for job_id in dict.fromkeys(ids) if ":" not in job_id]))
    waiting: list[Json] = [
        job for job in described if "RUNNABLE" in (job["status"], *jobs.children_by_status(job))
    ]
    alike = {_what_decides(job): job for job in waiting}
    diagnoses = dict(zip(alike, aws.each(lambda job: diagnose(aws, job), list(alike.values())), strict=True))
    causes = {key: found.cause for key, found in diagnoses.items() if found.code == Code.DOES_NOT_FIT}
    found = {job["jobId"]: job for job in waiting if _what_decides(job) in causes}
    proposed = (replace(_proposed(job, False), detail=causes[_what_decides(job)]) for job in found.values())

    warnings = [Problem(f"Not checked: {what}") for one in diagnoses.values() for what in one.unchecked]
    if any(next(listing, None) for listing in listings):
        cause = f"Only the newest {finding.MOST_LOOKED_AT:,} waiting jobs were looked at"
        warnings.append(Problem(cause, f"`batchwright why {queue.name}` names the one at its head."))
    if not found and (head := of_queue(aws, queue.name)) and head.blocked:
        cause = f"{queue.name} is blocked, but cancelling a job would not free it. {head.cause}"
        warnings.append(Problem(cause, head.fix))
    hidden = masking.redact_problems(dict.fromkeys(warnings), stack.secrets)
    return Cancellation(tuple(proposed), tuple(hidden)), found


def _what_decides(job: Json) -> object:
    """Jobs that have this in common fit the same environments, so one diagnosis serves for them all."""
    return demand_of(job), job["status"]


def _states(job: Json) -> Collection[str]:
    """An array is PENDING for as long as any child is unfinished (JQ16)."""
    children = jobs.children_by_status(job)
    return children.keys() if children.keys() & jobs.UNFINISHED else [job["status"]]


def _has(job: Json, statuses: Collection[str]) -> bool:
    return any(state in statuses for state in _states(job))


def _as(job: Json, outcome: Outcome, detail: str = "") -> CancelledJob:
    return CancelledJob(
        job["jobId"], job["jobName"], name_in(job["jobQueue"]), job["status"], outcome, detail
    )


def _proposed(job: Json, force: bool) -> CancelledJob:
    if job["status"] in jobs.FINISHED:
        return _as(job, Outcome.FINISHED, f"it had {job['status']} already")
    children = ", ".join(f"{n:,} {status}" for status, n in jobs.children_by_status(job).items())
    if force and _has(job, jobs.PLACED):
        return _as(job, Outcome.TO_TERMINATE, children)
    return _as(job, Outcome.TO_CANCEL, children) if _has(job, jobs.WAITING) else _left_running(job)


def _left_running(job: Json) -> CancelledJob:
    running = sum(jobs.children_by_status(job).get(status, 0) for status in jobs.PLACED)
    what = f"{running:,} of its children had" if running else "it has"
    return _as(job, Outcome.STARTED, f"{what} started, and only --force ends that")


def _awaited(
    aws: Aws, asked: Sequence[Json], refused: dict[str, str], force: bool, tell: OnEvent
) -> dict[str, CancelledJob]:
    before = {job["jobId"]: job for job in asked}
    unseen = "AWS accepted the request, but does not show it ended yet"
    outcomes = {
        job_id: _as(job, Outcome.REFUSED, refused[job_id])
        if job_id in refused
        else _as(job, Outcome.UNCONFIRMED, unseen)
        for job_id, job in before.items()
    }
    deadline, pause = aws.clock.now() + _ENDS_WITHIN, 0.5
    # A job that was refused is looked at too, since the reply may be all that was lost.
    open_ids = list(before)
    while open_ids and aws.clock.now() < deadline:
        aws.sleep(pause)
        try:
            described = jobs.describe(aws, open_ids)
        except AwsError as error:
            blind = f"AWS accepted the request, but {error.problems[0].cause}"
            return outcomes | {i: replace(outcomes[i], detail=blind) for i in open_ids if i not in refused}
        for job in map(dict, described):
            job_id = job["jobId"]
            if job["status"] in jobs.FINISHED:
                outcomes[job_id] = _ended(job, before[job_id])
            elif job_id not in refused:
                outcomes[job_id] = _unfinished(job, force) or _as(job, Outcome.UNCONFIRMED, unseen)
        open_ids = [job_id for job_id in open_ids if outcomes[job_id].outcome is Outcome.UNCONFIRMED]
        if open_ids and pause == 2:
            tell(Event("waiting", "jobs", f"waiting for {count(len(open_ids), 'job')} to end"))
        pause = min(pause * 2, _LONGEST_PAUSE)
    return outcomes


def _ended(job: Json, before: Json) -> CancelledJob:
    is_marked = job.get("isCancelled") or job.get("isTerminated") or job.get("statusReason") == _REASON
    # An array's own record may say no more than that a child has failed.
    if job["status"] == "SUCCEEDED" or not (is_marked or job.get("arrayProperties", {}).get("size")):
        return _as(job, Outcome.FINISHED, f"it {job['status']} by itself first")
    has_run = job.get("isTerminated") and (job.get("startedAt") or _has(before, jobs.PLACED))
    return _as(job, Outcome.TERMINATED if has_run else Outcome.CANCELLED)


def _unfinished(job: Json, force: bool) -> CancelledJob | None:
    """None while it may yet end."""
    if not force and _has(job, jobs.PLACED) and not _has(job, ("SUBMITTED", "RUNNABLE")):
        return _left_running(job)
    if job.get("dependsOn") and not _has(job, ("SUBMITTED", "RUNNABLE", *jobs.PLACED)):  # (JQ23)
        return _as(job, Outcome.ACCEPTED, "AWS ends it once the jobs that it depends on have finished")
    return None
