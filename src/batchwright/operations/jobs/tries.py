"""A job and its retries, which are known by their names, and which of its work is still owed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.model.live import Live
from batchwright.model.values import Json
from batchwright.operations.jobs import indexes

# The start of the first job's id, the number of the retry, and the first job's name.
_RETRY = re.compile(r"retry-([0-9a-f]{8})-([0-9]{1,6})-(.*)")


@dataclass(frozen=True)
class Tries:
    """Work is counted in the first job's array indexes. A job that is no array has only index 0."""

    job: Json
    retries: Sequence[Json]  # of the first job, the earliest first
    covered: Sequence[int]  # what the job itself has run
    owed: Sequence[int]  # what has failed there, and has not succeeded since and is not running again
    array_size: int | None

    @property
    def under_way(self) -> Json | None:
        """The latest retry that has some of the job's work and is not over."""
        own = (one for one in self.retries if one["jobId"] != self.job["jobId"].partition(":")[0])
        unfinished = (one for one in own if one["status"] in jobs.UNFINISHED)
        return next((one for one in reversed(list(unfinished)) if {*_covered(one)} & {*self.covered}), None)

    def next_name(self, chosen: str | None) -> str:
        first, _, name = _parts(self.job)
        number = max((_parts(one)[1] for one in (self.job, *self.retries)), default=0) + 1
        return f"retry-{first}-{number}-{chosen or name}"[: jobs.LONGEST_NAME]


def of(aws: Aws, queues: Sequence[Live], job: Json) -> Tries:
    first, number, _ = _parts(job)
    listed = aws.gather(lambda queue: list(jobs.named(aws, queue.arn, f"retry-{first}-*")), queues)
    ids = [one["jobId"] for one in listed if _RETRY.fullmatch(one["jobName"])]
    retries = sorted(map(dict, jobs.describe(aws, ids)), key=lambda one: _parts(one)[1])
    owed = _failed(aws, job)
    for later in (one for one in retries if owed and _parts(one)[1] > number):
        owed -= set(_covered(later)) - _failed(aws, later)
    return Tries(job, retries, _covered(job), sorted(owed), _array_size(aws, job))


def _parts(job: Json) -> tuple[str, int, str]:
    found = _RETRY.fullmatch(job["jobName"])
    return (found[1], int(found[2]), found[3]) if found else (job["jobId"][:8], 0, job["jobName"])


def _own_indexes(job: Json) -> Sequence[int]:
    _, _, index = job["jobId"].partition(":")
    return [int(index)] if index else range(job.get("arrayProperties", {}).get("size", 1))


def _as_the_first_job_s(job: Json, own: Sequence[int]) -> list[int]:
    chosen = indexes.chosen_in(job)
    return [chosen[0][index] for index in own if index < len(chosen[0])] if chosen else list(own)


def _covered(job: Json) -> list[int]:
    return _as_the_first_job_s(job, _own_indexes(job))


def _failed(aws: Aws, job: Json) -> set[int]:
    """Only what AWS shows as FAILED, which is final. What a listing lacks is not taken to have failed."""
    if ":" in job["jobId"] or not job.get("arrayProperties", {}).get("size"):
        return set(_covered(job) if job["status"] == "FAILED" else ())
    if job["status"] == "FAILED" and not jobs.children_by_status(job):  # it ended before it had children
        return set(_covered(job))
    children = jobs.children(aws, job["jobId"], "FAILED")
    return set(_as_the_first_job_s(job, [index for child in children for index in _own_indexes(child)]))


def _array_size(aws: Aws, job: Json) -> int | None:
    if chosen := indexes.chosen_in(job):
        return chosen[1]
    parent, _, index = job["jobId"].partition(":")
    described: list[Json] = list(map(dict, jobs.describe(aws, [parent]))) if index else [job]
    size: int | None = next(iter(described), job).get("arrayProperties", {}).get("size")
    return size or (int(index) + 1 if index else None)
