"""What `cancel` would do to a job, and what has become of it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from batchwright.aws import jobs
from batchwright.model.problems import Problem
from batchwright.model.values import Json, name_in

REASON = "Ended with batchwright cancel"


class Outcome(StrEnum):
    # Only in a review:
    TO_CANCEL = "to-cancel"
    TO_TERMINATE = "to-terminate"
    # As it should be:
    CANCELLED = "cancelled"
    TERMINATED = "terminated"
    SPARED = "spared"  # it has turned out not to be blocked
    FINISHED = "finished"  # by itself
    ACCEPTED = "accepted"  # AWS ends it once the jobs that it depends on have finished
    # It goes on, or may:
    STARTED = "started"
    REFUSED = "refused"
    UNCONFIRMED = "unconfirmed"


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


def of(job: Json, outcome: Outcome, detail: str = "") -> CancelledJob:
    return CancelledJob(
        job["jobId"], job["jobName"], name_in(job["jobQueue"]), job["status"], outcome, detail
    )


def proposed(job: Json, force: bool) -> CancelledJob:
    if job["status"] in jobs.FINISHED:
        return of(job, Outcome.FINISHED, f"it had {job['status']} already")
    waiting, started = _children(job, jobs.WAITING), _children(job, jobs.PLACED)
    if force and _has(job, jobs.PLACED):
        return of(job, Outcome.TO_TERMINATE, f"{started:,} of its children have started" if started else "")
    if not _has(job, jobs.WAITING):
        return _left_running(job, job)
    return of(
        job,
        Outcome.TO_CANCEL,
        f"only its {waiting:,} waiting children: {started:,} have started" if started else "",
    )


def found_in(job: Json, before: Json, force: bool, is_certain: bool) -> CancelledJob | None:
    """None while it may yet end. With `is_certain`, AWS has described it after the request (QL4)."""
    if job["status"] in jobs.FINISHED:
        return _ended(job, before)
    if not is_certain or _has(job, ("SUBMITTED", "RUNNABLE")):
        return None
    if _has(job, jobs.PLACED):
        return None if force else _left_running(job, before)
    detail = "AWS ends it once the jobs that it depends on have finished"  # (JQ23)
    return of(job, Outcome.ACCEPTED, detail) if job.get("dependsOn") else None


def _ended(job: Json, before: Json) -> CancelledJob:
    is_marked = job.get("isCancelled") or job.get("isTerminated") or job.get("statusReason") == REASON
    # An array's own record may say no more than that a child has failed.
    if job["status"] == "SUCCEEDED" or not (is_marked or job.get("arrayProperties", {}).get("size")):
        return of(job, Outcome.FINISHED, f"it {job['status']} by itself first")
    has_run = job.get("isTerminated") and (job.get("startedAt") or _has(before, jobs.PLACED))
    return of(job, Outcome.TERMINATED if has_run else Outcome.CANCELLED)


def _left_running(job: Json, before: Json) -> CancelledJob:
    started, ended = _children(job, jobs.PLACED), _children(job, ["FAILED"]) - _children(before, ["FAILED"])
    what = f"{started:,} of its children have" if started else "it has"
    others = f". {ended:,} others have ended" if ended > 0 else ""
    return of(job, Outcome.STARTED, f"{what} started, and only --force ends that{others}")


def _children(job: Json, statuses: Collection[str]) -> int:
    return sum(number for status, number in jobs.children_by_status(job).items() if status in statuses)


def _has(job: Json, statuses: Collection[str]) -> bool:
    """An array is PENDING for as long as any child is unfinished (JQ16), so it goes by its children."""
    return bool(_children(job, statuses)) if _children(job, jobs.UNFINISHED) else job["status"] in statuses
