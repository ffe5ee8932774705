"""A job and its retries, which are known by their names, and which of its work is still owed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from batchwright.aws import jobs
from batchwright.aws.api import queues
from batchwright.aws.client import Aws
from batchwright.aws.job_scan import is_for_services, time_in
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json
from batchwright.operations.jobs import indexes

_LEAD = "retry-of-"
# The start of the first job's id, the number of the retry, and the first job's name.
_RETRY = re.compile(rf"{_LEAD}([0-9a-f]{{8}})-([0-9]{{1,6}})-(.*)")


@dataclass(frozen=True)
class Tries:
    """Work is counted in the first job's array indexes. A job that is no array has only index 0."""

    job: Json
    whole: Json  # the array that the job is a child of, or else the job
    retries: Sequence[Json]  # of the first job, the earliest first
    owed: dict[int, datetime | None]  # what failed in the job and in each later try, and when it last did
    running: Collection[int]  # what failed in the job, and is in a retry that is not over

    @property
    def covered(self) -> list[int]:
        return covered_by(self.job)

    @property
    def array_size(self) -> int | None:
        """Of the first job."""
        chosen = indexes.chosen_in(self.job)
        size: int | None = chosen[1] if chosen else self.whole.get("arrayProperties", {}).get("size")
        return size

    @property
    def is_sequential(self) -> bool:
        return any(one.get("type") == "SEQUENTIAL" for one in self.whole.get("dependsOn", ()))

    @property
    def under_way(self) -> Json | None:
        """The latest retry that has some of the job's work and is not over."""
        covered = set(self.covered)
        others = (one for one in reversed(self.retries) if one["jobId"] != self.whole["jobId"])
        unfinished = (one for one in others if one["status"] in jobs.UNFINISHED)
        return next((one for one in unfinished if covered.intersection(covered_by(one))), None)

    def next_name(self, chosen: str | None) -> str:
        first, _, name = _parts(self.job)
        number = max(_parts(one)[1] for one in (self.job, *self.retries)) + 1
        return f"{_LEAD}{first}-{number}-{chosen or name}"[: jobs.LONGEST_NAME]


def of(aws: Aws, job: Json) -> Tries:
    retries, owed, running = retries_of(aws, job), _failed(aws, job), set[int]()
    for later in (one for one in retries if owed and _parts(one)[1] > _parts(job)[1]):
        failed = _failed(aws, later)
        taken_over = owed.keys() & set(covered_by(later)) - failed.keys()
        running |= taken_over if later["status"] in jobs.UNFINISHED else set()
        owed = {index: failed.get(index, when) for index, when in owed.items() if index not in taken_over}
    parent, _, index = job["jobId"].partition(":")
    whole = dict(next(iter(jobs.describe(aws, [parent])), job)) if index else job
    if index and whole == job:
        raise BatchwrightError(f"AWS no longer shows the array {parent}", "Submit it anew.")
    return Tries(job, whole, retries, dict(sorted(owed.items())), running)


def retries_of(aws: Aws, job: Json) -> list[Json]:
    """The earliest first. A retry may have been sent to any queue."""
    pattern = f"{_LEAD}{_parts(job)[0]}-*"
    searched = [queue for queue in queues(aws) if not is_for_services(queue)]
    listed = aws.gather(lambda queue: list(jobs.named(aws, queue.arn, pattern)), searched)
    ids = [one["jobId"] for one in listed if _RETRY.fullmatch(one["jobName"])]
    return sorted(map(dict, jobs.describe(aws, ids)), key=lambda one: _parts(one)[1])


def _parts(job: Json) -> tuple[str, int, str]:
    found = _RETRY.fullmatch(job["jobName"])
    return (found[1], int(found[2]), found[3]) if found else (job["jobId"][:8], 0, job["jobName"])


def _own_indexes(job: Json) -> Sequence[int]:
    _, _, index = job["jobId"].partition(":")
    return [int(index)] if index else range(job.get("arrayProperties", {}).get("size", 1))


def covered_by(job: Json) -> list[int]:
    own, chosen = _own_indexes(job), indexes.chosen_in(job)
    return [chosen[0][index] for index in own if index < len(chosen[0])] if chosen else list(own)


def _failed(aws: Aws, job: Json) -> dict[int, datetime | None]:
    """Only what AWS shows as FAILED, which is final. What a listing lacks is not taken to have failed."""
    covered = covered_by(job)
    if not jobs.children_by_status(job):  # It is no array, or has not come as far as to have children.
        return dict.fromkeys(covered if job["status"] == "FAILED" else (), time_in(job, "stoppedAt"))
    children = jobs.children(aws, job["jobId"], "FAILED")
    ended = {_own_indexes(child)[0]: time_in(child, "stoppedAt") for child in children}
    return {index: ended[own] for own, index in enumerate(covered) if own in ended}
