"""Submits and ends jobs, and reads them and their logs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from batchwright.aws.api import as_lives
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, Kind, chunks, name_in

if TYPE_CHECKING:
    from types_boto3_batch.type_defs import JobDetailTypeDef

DEFAULT_LOG_GROUP = "/aws/batch/job"
LONGEST_NAME = 128
FRONT_OF_A_QUEUE = 100  # (OP3)
# In lifecycle order, so that a job that moves on between two listings is met again (JQ13).
WAITING, PLACED = ("SUBMITTED", "PENDING", "RUNNABLE"), ("STARTING", "RUNNING")
UNFINISHED, FINISHED = (*WAITING, *PLACED), ("SUCCEEDED", "FAILED")

_LOOKS_FOR_A_LOST_JOB = 4
_MOST_PAGES_BACK = 50
_MOST_ENDED_AT_ONCE = 50  # (JQ23)
_TRIES_TO_END = 4
_PASSING = ("ThrottlingException", "ServerException")


def submit(aws: Aws, request: Json, *, has_unique_name: bool) -> str:
    """The job's id. SubmitJob has no client token, so after a lost reply the job is looked for instead."""
    try:
        return str(aws.call("batch", "SubmitJob", **request)["jobId"])
    except AwsError as error:
        if not error.unsure:
            raise
        if has_unique_name and (found := _look_for(aws, request)):
            return found
        cause = f"It is not known whether the job was submitted: {error.problems[0].cause}"
        remedy = f"Look for a job named {request['jobName']} in its queue before you run it again."
        raise BatchwrightError(cause, remedy) from error


def _look_for(aws: Aws, request: Json) -> str | None:
    with aws.unstoppable():
        for look in range(_LOOKS_FOR_A_LOST_JOB):
            aws.sleep(look)
            try:
                if found := next(named(aws, request["jobQueue"], request["jobName"]), None):
                    return str(found["jobId"])
            except AwsError:
                return None
    return None


def end(aws: Aws, ids: Sequence[str], reason: str, *, even_if_started: bool) -> dict[str, str]:
    """Returns why AWS has refused, by id. The others may go on all the same (JQ23)."""

    def refusals(some: list[str]) -> list[Json]:
        try:
            if even_if_started:
                reply = aws.call("batch", "TerminateJobs", jobs=some, reason=reason)
            else:
                reply = aws.call("batch", "CancelJobs", jobs=some, reason=reason)
        except AwsError as error:
            code = _PASSING[-1] if error.unsure else error.code  # asking twice does no harm
            return [{"job": one, "code": code, "message": str(error.problems[0])} for one in some]
        return list(reply.get("errors", ()))

    refused: dict[str, str] = {}
    for number in range(_TRIES_TO_END):
        aws.sleep(number if ids else 0)
        errors = aws.gather(refusals, chunks(ids, _MOST_ENDED_AT_ONCE))
        asked = set(ids)
        refused = {job_id: why for job_id, why in refused.items() if job_id not in asked}
        refused |= {error["job"]: error.get("message") or error["code"] for error in errors}
        ids = [error["job"] for error in errors if error["code"] in _PASSING]
    return refused


def describe(aws: Aws, ids: Sequence[str]) -> list["JobDetailTypeDef"]:
    """The jobs that exist, in the order asked for."""
    parts = aws.each(lambda part: aws.call("batch", "DescribeJobs", jobs=part)["jobs"], chunks(ids, 100))
    found = {job["jobId"]: job for part in parts for job in part}
    return [found[job_id] for job_id in ids if job_id in found]


def children(aws: Aws, job_id: str, status: str) -> Iterator[Json]:
    return aws.items(
        "batch", "ListJobs", "jobSummaryList", arrayJobId=job_id, jobStatus=status, maxResults=1000
    )


def created_since(aws: Aws, queue: str, since: datetime) -> Iterator[Json]:
    """Newest first, in any status, without array children (JQ14)."""
    filters = [{"name": "AFTER_CREATED_AT", "values": [str(max(0, round(since.timestamp() * 1000)))]}]
    return aws.items("batch", "ListJobs", "jobSummaryList", jobQueue=queue, filters=filters)


def named(aws: Aws, queue: str, pattern: str) -> Iterator[Json]:
    """In any status and in any case. The pattern may end in `*` (JQ14)."""
    filters = [{"name": "JOB_NAME", "values": [pattern]}]
    return aws.items("batch", "ListJobs", "jobSummaryList", jobQueue=queue, filters=filters)


def children_by_status(job: Mapping[str, Any]) -> dict[str, int]:
    """Empty unless it is an array."""
    summary = job.get("arrayProperties", {}).get("statusSummary") or {}
    return {status: number for status, number in summary.items() if number}


def in_status(aws: Aws, queue: str, status: str) -> Iterator[Json]:
    return aws.items("batch", "ListJobs", "jobSummaryList", jobQueue=queue, jobStatus=status, maxResults=1000)


def front_of(aws: Aws, queue: str) -> dict[str, int]:
    """The ids of its first RUNNABLE jobs, in order, each with when it came to its place, in milliseconds."""
    front = aws.call("batch", "GetJobQueueSnapshot", jobQueue=queue).get("frontOfQueue", {})
    return {name_in(job["jobArn"]): job.get("earliestTimeAtPosition", 0) for job in front.get("jobs", ())}


def queue_with_environments(aws: Aws, name: str) -> tuple[Json, list[Live]] | None:
    """Its environments are in the order in which they are tried."""
    queues = aws.call("batch", "DescribeJobQueues", jobQueues=[name])["jobQueues"]
    if not queues:
        return None
    order = sorted(queues[0].get("computeEnvironmentOrder", ()), key=lambda entry: entry["order"])
    arns = [entry["computeEnvironment"] for entry in order]
    found = (
        aws.items("batch", "DescribeComputeEnvironments", "computeEnvironments", computeEnvironments=arns)
        if arns
        else ()
    )
    lives = as_lives(Kind.COMPUTE_ENVIRONMENT, "computeEnvironmentName", "computeEnvironmentArn", found)
    return queues[0], sorted(lives, key=lambda live: list(map(name_in, arns)).index(live.name))


def consumable(aws: Aws, name: str) -> Json:
    """Empty if it does not exist."""
    try:
        return aws.call("batch", "DescribeConsumableResource", consumableResource=name)
    except AwsError as error:
        if error.code == "ClientException" and re.search("does not exist|not found", str(error)):  # (ER14)
            return {}
        raise


def last_lines(aws: Aws, group: str, stream: str, number: int) -> list[str]:
    """Reads backwards from the end. A page may be short or empty although the log holds more."""
    request: Json = {"logGroupName": group, "logStreamName": stream, "limit": number}
    lines: list[str] = []
    for _ in range(_MOST_PAGES_BACK):
        page = aws.call("logs", "GetLogEvents", **request)
        lines[:0] = (
            line for event in page.get("events", ()) for line in event.get("message", "").splitlines()
        )
        token = page.get("nextBackwardToken")
        if len(lines) >= number or token in (None, request.get("nextToken")):
            break
        request["nextToken"] = token
    return lines[-number:]


class LogStream:
    """Remembers how far it has been read."""

    def __init__(self, aws: Aws, group: str, name: str) -> None:
        self._aws = aws
        self._request: Json = {"logGroupName": group, "logStreamName": name, "startFromHead": True}

    def new_events(self) -> Iterator[Json]:
        """An empty page is not the end: only a token that comes back unchanged is."""
        while True:
            page = self._aws.call("logs", "GetLogEvents", **self._request)
            token = page.get("nextForwardToken")
            is_last = token in (None, self._request.get("nextToken"))
            if token:
                self._request["nextToken"] = token
            yield from page.get("events", ())
            if is_last:
                return
