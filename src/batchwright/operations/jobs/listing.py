"""`jobs`: the stack's jobs or the region's, newest first, and the processor time that they have taken."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.aws.job_scan import is_for_services, time_in
from batchwright.diagnosis import failure
from batchwright.diagnosis.report import FailureGroup
from batchwright.model import masking
from batchwright.model.demand import total_size
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, Kind, chunks, name_in
from batchwright.model.words import listed
from batchwright.operations.jobs import finding
from batchwright.operations.jobs.secrets import secrets_of

DEFAULT_SINCE = timedelta(days=1)


@dataclass(frozen=True)
class ListedJob:
    """`revision` reads like `align:4`. `children` counts an array's by status.

    `vcpus` and `memory`, in MiB, are of all its nodes, or of one of its children. `vcpu_hours` is of
    every attempt so far.
    """

    id: str
    name: str
    queue: str
    status: str
    created: datetime
    revision: str
    reason: str
    children: Mapping[str, int] = field(default_factory=dict)
    failures: tuple[FailureGroup, ...] = ()
    started: datetime | None = None
    stopped: datetime | None = None
    vcpus: float = 0
    memory: float = 0
    vcpu_hours: float = 0


@dataclass(frozen=True)
class JobList:
    """With `truncated`, there are more. `vcpu_hours` sums up those that are listed, by job definition."""

    as_of: datetime
    jobs: tuple[ListedJob, ...]
    truncated: bool
    vcpu_hours: Mapping[str, float] = field(default_factory=dict)
    warnings: tuple[Problem, ...] = ()


def list_jobs(
    aws: Aws, stack: Stack, *, failed: bool, queue: str | None, since: timedelta | None, limit: int
) -> JobList:
    """Without `since`: the last day's, and all that are unfinished."""
    if limit < 1:
        raise BatchwrightError(f"limit cannot be {limit}", "Give a number from 1.")
    now = aws.clock.now()
    names = {one.name for one in stack.of_kind(Kind.JOB_DEFINITION)}
    cut_short: list[str] = []

    def is_wanted(job: Json) -> bool:
        is_array = job["status"] in jobs.UNFINISHED and job.get("arrayProperties", {}).get("size")
        return ":" not in job["jobId"] and (not failed or job["status"] == "FAILED" or bool(is_array))

    def read(one: Live) -> list[Json]:
        listings = [jobs.created_since(aws, one.arn, now - (DEFAULT_SINCE if since is None else since))]
        listings += [jobs.in_status(aws, one.arn, status) for status in jobs.UNFINISHED if since is None]
        is_ours = not stack.name or one.owner == stack.name
        ids: dict[str, None] = {}
        for listing in listings:
            seen = list(islice(listing, limit + 1 if is_ours and not failed else finding.MOST_LOOKED_AT))
            if next(listing, None) is not None:
                cut_short.append(one.name)
            wanted = (
                job for job in seen if is_wanted(job) and (is_ours or _definition(job) in (None, *names))
            )
            ids |= dict.fromkeys(job["jobId"] for job in islice(wanted, None if failed else limit + 1))
        # Only a description tells whether an array that is still running has failed children.
        described = (dict(job) for some in chunks(list(ids), 100) for job in jobs.describe(aws, some))
        ours = (job for job in described if is_ours or _definition(job) in names)
        return list(islice(filter(_has_failed, ours), limit + 1) if failed else ours)

    queues = finding.queues_of(aws, stack, queue)
    of_jobs = [one for one in queues if not is_for_services(one)]
    found = sorted(aws.gather(read, of_jobs), key=lambda job: -job["createdAt"])
    secrets = secrets_of(aws, stack, [job for job in found[:limit] if _has_failed(job)])
    shown = aws.each(lambda job: _listed(aws, job, secrets, now), found[:limit])
    hours: defaultdict[str, float] = defaultdict(float)
    for job in shown:
        hours[job.revision.partition(":")[0]] += job.vcpu_hours
    by_definition = {name: round(hours[name], 4) for name in sorted(hours, key=lambda name: -hours[name])}
    is_truncated = len(found) > limit or bool(cut_short)
    return JobList(now, tuple(shown), is_truncated, by_definition, _unlisted(queues))


def _unlisted(queues: Collection[Live]) -> tuple[Problem, ...]:
    if not (names := [one.name for one in queues if is_for_services(one)]):
        return ()
    remedy = "`aws batch list-service-jobs --job-queue NAME` lists them."
    return (Problem(f"The SageMaker jobs of {listed(names)} are not listed", remedy),)


def _definition(job: Json) -> str | None:
    """None for a job from a listing by status, which does not name the definition (JQ15)."""
    return name_in(job["jobDefinition"]).partition(":")[0] if "jobDefinition" in job else None


def _has_failed(job: Json) -> bool:
    return job["status"] == "FAILED" or "FAILED" in jobs.children_by_status(job)


def _listed(aws: Aws, job: Json, secrets: Collection[str], now: datetime) -> ListedJob:
    children = jobs.children_by_status(job)
    # An array has no times of its own. Its children's listings show the last attempt of each.
    have_run = [status for status in ("RUNNING", *jobs.FINISHED) if status in children]
    parts = {one["jobId"]: one for status in have_run for one in jobs.children(aws, job["jobId"], status)}
    groups = failure.grouped(one for one in parts.values() if one["status"] == "FAILED")
    spans = _spans(list(parts.values()) if children else [*failure.attempts_of(job), job], now)
    size = total_size(job)
    reason: str = "" if job["status"] == "SUCCEEDED" else job.get("statusReason", "")
    if job["status"] == "FAILED":
        reason = failure.reason_of(job)
    return ListedJob(
        job["jobId"],
        job["jobName"],
        name_in(job["jobQueue"]),
        job["status"],
        datetime.fromtimestamp(job["createdAt"] / 1000, UTC),
        name_in(job["jobDefinition"]),
        masking.redact(reason, secrets),
        children,
        tuple(replace(group, reason=masking.redact(group.reason, secrets)) for group in groups),
        started=min((start for start, _ in spans), default=None),
        stopped=time_in(job, "stoppedAt") if job["status"] in jobs.FINISHED else None,
        vcpus=size.vcpus,
        memory=size.memory,
        vcpu_hours=round(size.vcpus * sum((end - start) / timedelta(hours=1) for start, end in spans), 6),
    )


def _spans(runs: Sequence[Json], now: datetime) -> list[tuple[datetime, datetime]]:
    """From when until when each has run. A job repeats the times of its last attempt, unless it runs anew."""
    spans: dict[object, tuple[datetime, datetime]] = {}
    for run in runs:
        start, end = time_in(run, "startedAt"), time_in(run, "stoppedAt")
        if start and (end or run.get("status") == "RUNNING"):
            key = run["jobId"] if ":" in run.get("jobId", "") else start
            spans.setdefault(key, (start, max(start, now if run.get("status") == "RUNNING" else end or now)))
    return list(spans.values())
