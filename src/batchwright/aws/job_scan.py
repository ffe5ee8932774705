"""Finds every unfinished job in the region, and where it runs (JQ12-JQ18)."""

from datetime import UTC, datetime

from batchwright.aws import readers
from batchwright.aws.client import Aws, AwsError, chunks
from batchwright.planning.observed import Job
from batchwright.resources.kinds import name_in
from batchwright.resources.live import Live
from batchwright.resources.mentions import NOTHING, mentions_of_job
from batchwright.resources.problems import Problem
from batchwright.resources.values import Json

# In lifecycle order, so that a job that moves on between two calls is met again (JQ13).
_UNFINISHED = ("SUBMITTED", "PENDING", "RUNNABLE", "STARTING", "RUNNING")
_UNFINISHED_SERVICE_JOBS = ("SUBMITTED", "PENDING", "RUNNABLE", "SCHEDULED", "STARTING", "RUNNING")
_PLACED = ("STARTING", "RUNNING")


def unfinished_jobs(aws: Aws, *, with_definitions: bool) -> list[Job]:
    """A listing lacks the definition (JQ15), so `with_definitions` describes even the queued jobs."""
    parts = aws.each(lambda queue: _jobs_of(aws, queue, with_definitions), readers.queues(aws))
    return [job for part in parts for job in part]


def _jobs_of(aws: Aws, queue: Live, with_definitions: bool) -> list[Job]:
    if queue.data.get("serviceEnvironmentOrder"):
        return _service_jobs(aws, queue)
    listed = _list(aws, _UNFINISHED, jobQueue=queue.arn)
    wanted = [
        key for key, job in listed.items() if with_definitions or job["status"] in ("PENDING", *_PLACED)
    ]
    found = listed | _describe(aws, wanted)
    # An array's parent stays PENDING while its children run (JQ16).
    for parent in [key for key, job in found.items() if _is_parent(job) and job["status"] in _UNFINISHED]:
        children = _list(aws, _PLACED, arrayJobId=parent)
        found |= children | _describe(aws, list(children))
    jobs = [_job(queue, data, with_definitions) for data in found.values() if data["status"] in _UNFINISHED]
    if with_definitions and (vague := [job for job in jobs if not job.definition and not job.is_child]):
        raise AwsError(Problem(f"AWS lists the job {vague[0].id} but does not describe it yet", "Try again."))
    return jobs


def _list(aws: Aws, statuses: tuple[str, ...], **where: str) -> dict[str, Json]:
    return {
        summary["jobId"]: {"status": status, **summary}
        for status in statuses
        for summary in aws.items(
            "batch", "ListJobs", "jobSummaryList", jobStatus=status, maxResults=1000, **where
        )
    }


def _describe(aws: Aws, ids: list[str]) -> dict[str, Json]:
    parts = (aws.call("batch", "DescribeJobs", jobs=part).get("jobs", ()) for part in chunks(ids, 100))
    return {job["jobId"]: job for part in parts for job in part}


def _service_jobs(aws: Aws, queue: Live) -> list[Job]:
    return [
        Job(summary["jobId"], summary["jobName"], queue.name, running=False)
        for status in _UNFINISHED_SERVICE_JOBS
        for summary in aws.items(
            "batch", "ListServiceJobs", "jobSummaryList", jobQueue=queue.arn, jobStatus=status
        )
    ]


def _is_parent(job: Json) -> bool:
    return ":" not in job["jobId"] and bool(job.get("arrayProperties", {}).get("size"))


def _time(data: Json, field: str) -> datetime | None:
    return datetime.fromtimestamp(data[field] / 1000, UTC) if data.get(field) else None


def _job(queue: Live, data: Json, with_mentions: bool) -> Job:
    name, _, revision = name_in(data.get("jobDefinition", "")).partition(":")
    return Job(
        id=data["jobId"],
        name=data.get("jobName", ""),
        queue=queue.name,
        running=data["status"] in _PLACED and not _is_parent(data),
        created=_time(data, "createdAt"),
        cluster=_cluster(data),
        definition=(name, int(revision)) if revision.isdecimal() else None,
        is_child=":" in data["jobId"],
        is_eks=_is_eks(data) if "jobQueue" in data else None,  # a mere summary does not say
        started=_time(data, "startedAt"),
        mentions=mentions_of_job(data) if with_mentions and ":" not in data["jobId"] else NOTHING,
    )


def _is_eks(data: Json) -> bool:
    ranges = data.get("nodeProperties", {}).get("nodeRangeProperties", ())
    return any("eksProperties" in holder for holder in (data, *ranges))


def _cluster(data: Json) -> str | None:
    for task in (data.get("container", {}), *data.get("ecsProperties", {}).get("taskProperties", ())):
        for field in ("taskArn", "containerInstanceArn"):
            parts: list[str] = task.get(field, "").split("/")
            if len(parts) == 3:
                return parts[1]
    return None
