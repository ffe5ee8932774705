"""Finds the job that a person means: by its id, a start of its id, or its name."""

import re
from collections.abc import Sequence
from itertools import islice

from batchwright.aws import jobs
from batchwright.aws.api import queues
from batchwright.aws.client import Aws
from batchwright.aws.job_scan import is_for_services
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Address, Json, Kind, name_in
from batchwright.model.words import listed
from batchwright.operations.jobs import tries

MOST_LOOKED_AT = 20_000  # in one listing of one queue
FORGETS = "Batch forgets a job about a week after it ends."

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_START_OF_AN_ID = re.compile(r"[0-9a-f]{4,8}|[0-9a-f]{8}-[0-9a-f-]{0,26}")
_NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_-]{0,127}")
_WITH_A_PART = re.compile(r"(.*?)([:#][0-9]+)?", re.DOTALL)  # an array's child, or a node
_UNIQUE_BY_ITSELF = 8  # characters of an id, for which a search need not be complete


def queues_of(aws: Aws, stack: Stack, given: str | None = None) -> list[Live]:
    """The one that is given, or else the stack's. A stack with none submits to others', so then all."""
    in_region = queues(aws)
    if given is None:
        return [one for one in in_region if one.owner == stack.name] or in_region
    name = queue_name(stack, given)
    if found := [one for one in in_region if one.name == name]:
        return found
    remedy = did_you_mean(nearest(name, [one.name for one in in_region]), "Check the name and the region.")
    raise BatchwrightError(f"There is no queue {given} in {aws.region}", remedy)


def queue_name(stack: Stack, given: str) -> str:
    """`given` is a key of the file, an address, a name or an ARN."""
    in_file = stack.resources.get(Address(Kind.JOB_QUEUE, given.removeprefix(f"{Kind.JOB_QUEUE}.")))
    return in_file.name if in_file else name_in(given)


def has_an_id(given: str) -> bool:
    return bool(_ID.match(name_in(given.strip())))


def meant_by(aws: Aws, stack: Stack, given: str, *, every: bool = False) -> list[Json]:
    """The jobs that it may stand for, described, newest first. Several are all of one name.

    Each queue gives its newest of that name. With `every`, it also gives those that have not succeeded.
    """
    match = _WITH_A_PART.fullmatch(name_in(given.strip()) if given.startswith("arn:") else given.strip())
    assert match
    text, part = match[1], match[2] or ""
    ids = [text.lower()]
    if not _ID.fullmatch(text.lower()):
        searched = [queue for queue in queues_of(aws, stack) if not is_for_services(queue)]
        by_name, by_id = _named(aws, searched, text, every), _starting_with(aws, searched, text)
        ids = list(dict.fromkeys([*by_id, *by_name]))
        if by_id and ids[1:]:
            cause = f"{text} stands for {len(ids)} jobs: {listed(ids)}"
            raise BatchwrightError(cause, "Give more of the id.")
    found = jobs.describe(aws, [job_id + part for job_id in ids])
    return sorted(map(dict, found), key=lambda job: -job["createdAt"])


def required(aws: Aws, stack: Stack, given: str, *, every: bool = False) -> list[Json]:
    if found := meant_by(aws, stack, given, every=every):
        return found
    where = f"the queues of {stack.name}" if stack.name and not has_an_id(given) else aws.region
    remedy = f"Give its id, 4 or more characters of that, or its name, and check the region. {FORGETS}"
    raise BatchwrightError(f"There is no job {given} in {where}", remedy)


def with_retries(aws: Aws, given: str, found: list[Json]) -> list[Json]:
    """A name also stands for the retries of its newest job. An id stands for that job alone."""
    if not found or found[0]["jobName"] != given.strip() or found[0]["status"] != "FAILED":
        return found
    return [*reversed(tries.retries_of(aws, found[0])), *found]


def the_only(namesakes: Sequence[Json]) -> Json:
    """What writes never chooses among namesakes."""
    if namesakes[1:]:
        each = listed(f"{job['jobId']} ({job['status']})" for job in namesakes)
        cause = f"Several jobs are named {namesakes[-1]['jobName']}. The newest first: {each}"
        raise BatchwrightError(cause, "Give an id, or a start of one.")
    return namesakes[0]


def whole(job: Json) -> Json:
    """A node is neither ended nor run again by itself."""
    job_id, _, node = job["jobId"].partition("#")
    if node:
        raise BatchwrightError(f"{job['jobId']} is one node of a job", f"Give the job: {job_id}.")
    return job


def _named(aws: Aws, searched: Sequence[Live], name: str, every: bool) -> list[str]:
    def read(queue: Live) -> list[str]:
        exact = (job for job in jobs.named(aws, queue.arn, name) if job["jobName"] == name)
        found = list(islice(exact, MOST_LOOKED_AT if every else 1))
        if every and next(exact, None):
            cause = f"{queue.name} has too many jobs named {name} to look through"
            raise BatchwrightError(cause, "Give the job's id.")
        return [job["jobId"] for job in found if job is found[0] or job["status"] != "SUCCEEDED"]

    return aws.gather(read, searched) if _NAME.fullmatch(name) else []


def _starting_with(aws: Aws, searched: Sequence[Live], start: str) -> list[str]:
    cut_short = []

    def read(queue: Live) -> list[str]:
        ids: list[str] = []
        for status in (*jobs.UNFINISHED, *jobs.FINISHED):
            listing = jobs.in_status(aws, queue.arn, status)
            ids += (job["jobId"] for job in islice(listing, MOST_LOOKED_AT))
            if next(listing, None):
                cut_short.append(queue.name)
        return [job_id for job_id in ids if job_id.startswith(start) and _ID.fullmatch(job_id)]

    found = aws.gather(read, searched) if _START_OF_AN_ID.fullmatch(start) else []
    if found and cut_short and len(start) < _UNIQUE_BY_ITSELF:
        cause = f"{cut_short[0]} has too many jobs to be sure that only {found[0]} starts with {start}"
        raise BatchwrightError(cause, f"Give {_UNIQUE_BY_ITSELF} characters of the id, or more.")
    return found
