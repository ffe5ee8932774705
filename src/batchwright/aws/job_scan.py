"""Finds a queue's unfinished jobs: where they run, and what they hold (JQ12-JQ18)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import UTC, datetime
from itertools import islice

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.jobs import PLACED, UNFINISHED, named
from batchwright.aws.meter import Meter
from batchwright.model import tags
from batchwright.model.demand import demand_of
from batchwright.model.live import Live
from batchwright.model.mentions import among, mentions_of_job
from batchwright.model.observed import CanaryJob, UnfinishedJob
from batchwright.model.problems import Problem
from batchwright.model.values import Json, chunks, name_in

_UNFINISHED_SERVICE_JOBS = ("SUBMITTED", "PENDING", "RUNNABLE", "SCHEDULED", "STARTING", "RUNNING")
_MAY_RUN = ("PENDING", *PLACED)
_CANNOT_PULL = "CannotPull"
_MOST_NAMED = 50
_JOBS_FOR_THE_PRICE_OF_A_CALL = 10  # far fewer than a call describes, as a full page may be the first of many


def jobs_in(aws: Aws, queue: Live, plain: set[str], *, counts_waiting: bool = False) -> list[UnfinishedJob]:
    """Every running job, with where it runs. Of those that wait, a page is enough to know that some do.

    `plain` remembers the pending jobs that are no arrays.
    """
    if is_for_services(queue):
        return list(_service_jobs(aws, queue))
    listed: dict[str, Json] = {}
    for status in UNFINISHED:
        pages = _pages(aws, status, jobQueue=queue.arn)
        for page in pages if counts_waiting or status in _MAY_RUN else islice(pages, 1):
            listed |= page
    described = _describe(
        aws, [key for key, job in listed.items() if job["status"] in (PLACED if key in plain else _MAY_RUN)]
    )
    plain.update(key for key, job in described.items() if job["status"] == "PENDING" and not _is_parent(job))
    found = listed | described
    for parent in [job for job in found.values() if _is_parent(job)]:
        found |= {child["jobId"]: child for child in _placed_children(aws, parent)}
    return [_job(queue, data) for data in found.values() if data["status"] in UNFINISHED]


def canaries_in(aws: Aws, queue: str) -> list[CanaryJob]:
    listing = list(named(aws, queue, "canary-*"))
    # A probe's image cannot be pulled. Its summary may say that much, and otherwise its attempt does (OP31).
    failed = (job for job in listing if job["status"] == "FAILED")
    unexplained = [job["jobId"] for job in failed if _CANNOT_PULL not in str(job)]
    described = _describe(aws, unexplained)

    def got_a_host(job: Json) -> bool:
        has_begun = job["status"] in (*PLACED, "SUCCEEDED")
        return has_begun or _CANNOT_PULL in str(job) or bool(described.get(job["jobId"], {}).get("attempts"))

    def created(job: Json) -> datetime:
        return time_in(job, "createdAt") or aws.clock.now()

    return [
        CanaryJob(job["jobId"], job["jobName"], job["status"], created(job), got_a_host(job))
        for job in listing
    ]


def probes_named(aws: Aws, name: str) -> list[str]:
    query: Json = {"jobDefinitionName": name, "status": "ACTIVE"}
    found = aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", **query)
    return [data["jobDefinitionArn"] for data in found if tags.CANARY in data.get("tags", {})]


def places_of(aws: Aws, queue: Live) -> list[UnfinishedJob]:
    """One running job for each place where the queue has any."""
    places: dict[tuple[str | None, bool | None], UnfinishedJob] = {}
    for job in running_in(aws, queue):
        places.setdefault((job.cluster, job.is_eks), job)
    return list(places.values())


def running_in(aws: Aws, queue: Live, known: Set[str] = frozenset()) -> Iterator[UnfinishedJob]:
    """Each job that has a host, but for the `known` ones, which cost no description.

    Describing many pending jobs takes time, so the arrays among them are looked into last.
    """
    parents = []
    for status in () if is_for_services(queue) else _MAY_RUN:
        for data in _described(aws, status, known, jobQueue=queue.arn):
            if _is_parent(data):
                parents.append(data)
            elif (job := _job(queue, data)).running:
                yield job
    children = (_job(queue, data) for parent in parents for data in _placed_children(aws, parent, known))
    yield from (job for job in children if job.running)


def holding_jobs(meter: Meter, queue: Live, names: Set[str]) -> list[UnfinishedJob]:
    """Every unfinished job, with which of `names` it was given. Of many alike, one stands for the rest."""
    if is_for_services(queue):
        return _thinned(_service_jobs(meter.aws, queue))

    def holding(data: Json) -> UnfinishedJob:
        job = _job(queue, data)._replace(mentions=among(mentions_of_job(data), names))
        if job.definition is None:  # a listing lacks it (JQ15)
            raise AwsError(Problem(f"AWS lists the job {job.id} but does not describe it yet", "Try again."))
        return job

    def pages() -> Iterator[dict[str, Json]]:
        waiting: list[set[str]] = []  # the ids of the first two pages
        for status in UNFINISHED:
            for page in _pages(meter.aws, status, jobQueue=queue.arn):
                waiting += [set(page)] if status == "RUNNABLE" and len(waiting) < 2 else []
                yield page
        # A job that is retried goes back from RUNNING, and so may slip between two listings.
        for page in _pages(meter.aws, "RUNNABLE", jobQueue=queue.arn) if len(waiting) == 1 else ():
            yield {key: job for key, job in page.items() if key not in waiting[0]}

    def described() -> Iterator[Json]:
        for page in pages():
            parents = {key: job for key, job in page.items() if ":" not in key}
            meter.expect(len(page) // _JOBS_FOR_THE_PRICE_OF_A_CALL)
            yield from (parents | _describe(meter.aws, list(parents))).values()

    return _thinned(holding(data) for data in described() if data["status"] in UNFINISHED)


def _thinned(jobs: Iterable[UnfinishedJob]) -> list[UnfinishedJob]:
    """So that memory does not grow with the number of jobs."""
    shown: defaultdict[tuple[object, ...], dict[str, UnfinishedJob]] = defaultdict(dict)
    rest: Counter[tuple[object, ...]] = Counter()
    for job in jobs:
        kind: tuple[object, ...] = job.definition, job.mentions
        if job.id in shown[kind] or len(shown[kind]) < _MOST_NAMED:
            shown[kind][job.id] = job
        else:
            rest[kind] += 1
            # The one that stands for the rest is as old as their oldest, which a provider's step waits for.
            last = next(reversed(shown[kind].values()))
            if job.created and last.created and job.created < last.created:
                shown[kind][last.id] = last._replace(created=job.created)
    found = []
    for kind, by_id in shown.items():
        *firsts, last = by_id.values()
        found += [*firsts, last._replace(stands_for=1 + rest[kind])]
    return found


def _placed_children(aws: Aws, parent: Json, known: Set[str] = frozenset()) -> Iterator[Json]:
    """An array's parent stays PENDING while its children run (JQ16)."""
    for status in PLACED if parent["status"] in UNFINISHED else ():
        yield from _described(aws, status, known, arrayJobId=parent["jobId"])


def _described(aws: Aws, status: str, known: Set[str], **where: str) -> Iterator[Json]:
    for page in _pages(aws, status, **where):
        # A known job that is starting may be on its next attempt, somewhere else.
        new = {key: summary for key, summary in page.items() if key not in known or status == "STARTING"}
        yield from (new | _describe(aws, list(new))).values()


def _pages(aws: Aws, status: str, **where: str) -> Iterator[dict[str, Json]]:
    for page in aws.pages("batch", "ListJobs", jobStatus=status, maxResults=1000, **where):
        yield {summary["jobId"]: {"status": status, **summary} for summary in page.get("jobSummaryList", ())}


def _describe(aws: Aws, ids: list[str]) -> dict[str, Json]:
    parts = (aws.call("batch", "DescribeJobs", jobs=part).get("jobs", ()) for part in chunks(ids, 100))
    return {job["jobId"]: job for part in parts for job in part}


def is_for_services(queue: Live) -> bool:
    return bool(queue.data.get("serviceEnvironmentOrder"))


def _service_jobs(aws: Aws, queue: Live) -> Iterator[UnfinishedJob]:
    return (
        UnfinishedJob(
            summary["jobId"],
            summary["jobName"],
            queue.name,
            running=False,
            runs_in_sagemaker=status in PLACED,
        )
        for status in _UNFINISHED_SERVICE_JOBS
        for summary in aws.items(
            "batch", "ListServiceJobs", "jobSummaryList", jobQueue=queue.arn, jobStatus=status
        )
    )


def _is_parent(job: Json) -> bool:
    return ":" not in job["jobId"] and bool(job.get("arrayProperties", {}).get("size"))


def time_in(data: Json, field: str) -> datetime | None:
    return datetime.fromtimestamp(data[field] / 1000, UTC) if data.get(field) else None


def _job(queue: Live, data: Json) -> UnfinishedJob:
    name, _, revision = name_in(data.get("jobDefinition", "")).partition(":")
    return UnfinishedJob(
        id=data["jobId"],
        name=data.get("jobName", ""),
        queue=queue.name,
        running=data["status"] in PLACED and not _is_parent(data),
        created=time_in(data, "createdAt"),
        cluster=_cluster(data),
        definition=(name, int(revision)) if revision.isdecimal() else None,
        is_child=":" in data["jobId"],
        is_eks=_is_eks(data) if "jobQueue" in data else None,  # a mere summary does not say
        started=time_in(data, "startedAt"),
        vcpus=demand_of(data).vcpus if data["status"] in PLACED else 0,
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
