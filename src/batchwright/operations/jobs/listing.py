"""`jobs`: the stack's jobs, newest first."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from batchwright.aws import jobs
from batchwright.aws.api import queues
from batchwright.aws.client import Aws
from batchwright.diagnosis import failure
from batchwright.diagnosis.report import FailureGroup
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Json, Kind, chunks, name_in
from batchwright.operations.jobs.secrets import secrets_of
from batchwright.runner.survey import require_allowed_account

DEFAULT_SINCE = timedelta(days=1)

_UNFINISHED = ("SUBMITTED", "PENDING", "RUNNABLE", "STARTING", "RUNNING")
_MOST_LOOKED_AT = 20_000  # in one queue


@dataclass(frozen=True)
class ListedJob:
    """`revision` reads like `align:4`. `children` counts an array's by status."""

    id: str
    name: str
    queue: str
    status: str
    created: datetime
    revision: str
    reason: str
    children: Mapping[str, int] = field(default_factory=dict)
    failures: tuple[FailureGroup, ...] = ()


@dataclass(frozen=True)
class JobList:
    """With `truncated`, there are more."""

    as_of: datetime
    jobs: tuple[ListedJob, ...]
    truncated: bool


def list_jobs(
    aws: Aws, stack: Stack, *, failed: bool, queue: str | None, since: timedelta | None, limit: int
) -> JobList:
    """Without `since`: the last day's, and all that are unfinished."""
    if limit < 1:
        raise BatchwrightError(Problem(f"limit cannot be {limit}", "Give a number from 1."))
    require_allowed_account(aws, stack)
    now = aws.clock.now()
    names = {one.name for one in stack.resources.values() if one.address.kind is Kind.JOB_DEFINITION}
    cut_short: list[str] = []

    def is_wanted(job: Json) -> bool:
        is_array = job["status"] in _UNFINISHED and job.get("arrayProperties", {}).get("size")
        return ":" not in job["jobId"] and (not failed or job["status"] == "FAILED" or bool(is_array))

    def read(one: Live) -> list[Json]:
        listings = [jobs.created_since(aws, one.arn, now - (DEFAULT_SINCE if since is None else since))]
        listings += [jobs.in_status(aws, one.arn, status) for status in _UNFINISHED if since is None]
        is_ours = one.owner == stack.name
        ids: dict[str, None] = {}
        for listing in listings:
            seen = list(islice(listing, limit + 1 if is_ours and not failed else _MOST_LOOKED_AT))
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

    found = sorted(aws.gather(read, _queues(aws, stack, queue)), key=lambda job: -job["createdAt"])
    secrets = secrets_of(aws, stack, [job for job in found[:limit] if _has_failed(job)])
    listed = aws.each(lambda job: _listed(aws, job, secrets), found[:limit])
    return JobList(now, tuple(listed), truncated=len(found) > limit or bool(cut_short))


def _queues(aws: Aws, stack: Stack, given: str | None) -> list[Live]:
    """A stack with no queue of its own submits to other people's, so then all of them are read."""
    in_region = queues(aws)
    if given is None:
        return [one for one in in_region if one.owner == stack.name] or in_region
    in_file = stack.resources.get(Address(Kind.JOB_QUEUE, given.removeprefix(f"{Kind.JOB_QUEUE}.")))
    name = in_file.name if in_file else name_in(given)
    if found := [one for one in in_region if one.name == name]:
        return found
    remedy = did_you_mean(nearest(name, [one.name for one in in_region]), "Check the name and the region.")
    raise BatchwrightError(Problem(f"There is no queue {given} in {aws.region}", remedy))


def _definition(job: Json) -> str | None:
    """None for a job from a listing by status, which does not name the definition (JQ15)."""
    return name_in(job["jobDefinition"]).partition(":")[0] if "jobDefinition" in job else None


def _children(job: Json) -> dict[str, int]:
    return {
        status: n for status, n in (job.get("arrayProperties", {}).get("statusSummary") or {}).items() if n
    }


def _has_failed(job: Json) -> bool:
    return job["status"] == "FAILED" or "FAILED" in _children(job)


def _listed(aws: Aws, job: Json, secrets: Collection[str]) -> ListedJob:
    groups = failure.grouped(jobs.children(aws, job["jobId"], "FAILED")) if "FAILED" in _children(job) else ()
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
        _children(job),
        tuple(replace(group, reason=masking.redact(group.reason, secrets)) for group in groups),
    )
