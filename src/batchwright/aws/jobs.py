"""Submits one job, and reads jobs and their logs."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, chunks

if TYPE_CHECKING:
    from types_boto3_batch.type_defs import JobDetailTypeDef

_LOOKS_FOR_A_LOST_JOB = 4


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
        raise BatchwrightError(Problem(cause, remedy)) from error


def _look_for(aws: Aws, request: Json) -> str | None:
    filters = [{"name": "JOB_NAME", "values": [request["jobName"]]}]  # finds it in any status (JQ14)
    with aws.unstoppable():
        for look in range(_LOOKS_FOR_A_LOST_JOB):
            aws.sleep(look)
            try:
                reply = aws.call("batch", "ListJobs", jobQueue=request["jobQueue"], filters=filters)
            except AwsError:
                return None
            if reply.get("jobSummaryList"):
                return str(reply["jobSummaryList"][0]["jobId"])
    return None


def describe(aws: Aws, ids: Sequence[str]) -> list["JobDetailTypeDef"]:
    """Those that exist, in the order asked for."""
    parts = aws.each(lambda part: aws.call("batch", "DescribeJobs", jobs=part)["jobs"], chunks(ids, 100))
    found = {job["jobId"]: job for part in parts for job in part}
    return [found[job_id] for job_id in ids if job_id in found]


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
