"""Finds when revisions, queues and machines were last used, by anyone (JQ14, SF4).

Old work is listed newest first, so the cost does not depend on how much of it there is.
"""

import threading
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from batchwright.aws import api
from batchwright.aws.client import Aws
from batchwright.aws.job_scan import is_for_services, time_in
from batchwright.aws.meter import Meter
from batchwright.model.live import Live
from batchwright.model.observed import Use
from batchwright.model.timing import LAG, USE_HOLDS_FOR
from batchwright.model.values import Json

# Far back, because a job that was submitted weeks ago may have ended today.
_LISTED_FROM = timedelta(days=366)
_COUNTED_OVER = timedelta(minutes=10)  # a week of these fits in one reply
_LONG = timedelta(hours=1)
# For a thousand revisions or more, a tenth as many pages of a queue's jobs are tried first.
_QUESTIONS_FOR_A_PAGE, _LEAST_PAGES = 10, 100


class _Usage(NamedTuple):
    """A job or an execution. `ended` is None until it has."""

    began: datetime
    name: str
    ended: datetime | None


def of_queue(aws: Aws, queue: Live, now: datetime) -> Use | None:
    return _last(map(_job, _newest_jobs(aws, queue).get("jobSummaryList", ())), now)


def of_standard_machine(aws: Aws, machine: str, version: int | None, now: datetime) -> Use | None:
    arn = f"{machine}:{version}" if version else machine

    def newest() -> list[Json]:
        page = aws.call("stepfunctions", "ListExecutions", stateMachineArn=arn, maxResults=100)
        return list(page["executions"])

    return _last(
        (_Usage(e["startDate"], e["name"], e.get("stopDate")) for e in aws.unless_missing(newest)), now
    )


def of_express_machine(aws: Aws, arn: str, version: int | None, now: datetime) -> Use | None:
    """Its executions cannot be listed (SF7), but CloudWatch counts them (SF19)."""
    dimensions = {"StateMachineArn": arn, **({"Version": str(version)} if version else {})}
    counted = aws.call(
        "cloudwatch",
        "GetMetricStatistics",
        Namespace="AWS/States",
        MetricName="ExecutionsStarted",
        Dimensions=[{"Name": name, "Value": value} for name, value in dimensions.items()],
        StartTime=now - USE_HOLDS_FOR - _COUNTED_OVER,
        EndTime=aws.clock.now(),
        Period=round(_COUNTED_OVER.total_seconds()),
        Statistics=["Sum"],
    )
    starts = [point["Timestamp"] for point in counted.get("Datapoints", ()) if point.get("Sum")]
    return _last((_Usage(start, "", min(now, start + _COUNTED_OVER)) for start in starts), now)


@dataclass
class _Queue:
    """What is known of one queue's jobs, as of `read_at`."""

    read_at: datetime
    is_whole: bool  # every job that AWS still lists has been seen
    work: dict[str, list[_Usage]] = field(default_factory=dict)  # by revision; empty where it has none


class RevisionUses:
    """Reads a page of each queue, and asks about a revision only in queues that have more than that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listed: tuple[datetime, list[Live]] | None = None
        self._queues: dict[str, _Queue] = {}

    def read(
        self, meter: Meter, arns: Collection[str], read_after: datetime, now: datetime
    ) -> dict[str, Use]:
        """What was read before `read_after` is brought up to date."""
        aws = meter.aws

        def turn_a_page(queue: Live) -> list[None]:
            self._queues[queue.arn] = _with_newest_jobs(aws, queue, self._queues.get(queue.arn))
            return []

        def unknown_in(queue: Live) -> list[str]:
            known = self._queues[queue.arn]
            return [] if known.is_whole else sorted(arn for arn in arns if arn not in known.work)

        def read_further(queue: Live) -> list[None]:
            _read_further(aws, queue, self._queues[queue.arn], pages[queue.arn])
            return []

        def ask(pair: tuple[Live, str]) -> list[None]:
            queue, arn = pair
            filters = [{"name": "JOB_DEFINITION", "values": [arn]}]
            page = aws.call("batch", "ListJobs", jobQueue=queue.arn, filters=filters)
            self._queues[queue.arn].work[arn] = _that_may_count(map(_job, page.get("jobSummaryList", ())))
            return []

        with self._lock:
            if self._listed is None or self._listed[0] < read_after:
                self._listed = aws.clock.now(), [q for q in api.queues(aws) if not is_for_services(q)]
            queues, known = self._listed[1], self._queues
            stale = [q for q in queues if q.arn not in known or known[q.arn].read_at < read_after]
            meter.expect(len(stale))
            meter.gather("queues' newest jobs", turn_a_page, stale)
            queues = [queue for queue in queues if queue.arn in known]
            pages = {queue.arn: len(unknown_in(queue)) // _QUESTIONS_FOR_A_PAGE for queue in queues}
            worth_paging = [queue for queue in queues if pages[queue.arn] >= _LEAST_PAGES]
            meter.expect(sum(pages[queue.arn] for queue in worth_paging))
            meter.gather("queues' older jobs", read_further, worth_paging)
            unknown = [(queue, arn) for queue in queues for arn in unknown_in(queue)]
            meter.expect(len(unknown))
            meter.gather("revisions' last jobs", ask, unknown)
            work = {arn: [one for q in queues for one in known[q.arn].work.get(arn, ())] for arn in arns}
        return {arn: use for arn, found in work.items() if (use := _last(found, now))}


def _with_newest_jobs(aws: Aws, queue: Live, earlier: _Queue | None) -> _Queue:
    read_at = aws.clock.now()
    page = _newest_jobs(aws, queue)
    jobs = page.get("jobSummaryList", [])
    if not all("jobDefinition" in job for job in jobs):  # (JQ15)
        return _Queue(read_at, is_whole=False)
    found = _Queue(read_at, is_whole=not page.get("nextToken"))
    # A page that reaches back to the last reading shows all that is new, so the earlier answers stand.
    if earlier and not found.is_whole and jobs and _job(jobs[-1]).began < earlier.read_at - LAG:
        found = _Queue(read_at, earlier.is_whole, dict(earlier.work))
    for arn in {job["jobDefinition"] for job in jobs}:
        found.work[arn] = _that_may_count(_job(job) for job in jobs if job["jobDefinition"] == arn)
    return found


def _read_further(aws: Aws, queue: Live, known: _Queue, most_pages: int) -> None:
    for page in islice(aws.pages("batch", "ListJobs", **_from_the_newest(aws, queue)), most_pages):
        for job in page.get("jobSummaryList", ()):
            if "jobDefinition" not in job:  # (JQ15)
                return
            work = known.work.get(job["jobDefinition"], ())
            known.work[job["jobDefinition"]] = _that_may_count([*work, _job(job)])
        known.is_whole = not page.get("nextToken")


def _from_the_newest(aws: Aws, queue: Live) -> Json:
    since = round((aws.clock.now() - _LISTED_FROM).timestamp() * 1000)
    return {"jobQueue": queue.arn, "filters": [{"name": "AFTER_CREATED_AT", "values": [str(since)]}]}


def _newest_jobs(aws: Aws, queue: Live) -> Json:
    query = _from_the_newest(aws, queue)
    if is_for_services(queue):
        return aws.call("batch", "ListServiceJobs", **query)
    return aws.call("batch", "ListJobs", **query)


def _job(summary: Json) -> _Usage:
    began = time_in(summary, "createdAt")
    assert began
    has_ended = summary.get("status") in ("SUCCEEDED", "FAILED")
    return _Usage(began, summary["jobName"], (time_in(summary, "stoppedAt") or began) if has_ended else None)


def _that_may_count(jobs: Iterable[_Usage]) -> list[_Usage]:
    """The last to begin and the last to end, so that memory does not grow with the number of jobs."""
    work = list(jobs)
    last_to_end = max(work, key=lambda one: (one.ended is None, one.ended or one.began), default=None)
    return [max(work, key=lambda one: one.began), last_to_end] if last_to_end else []


def _last(work: Iterable[_Usage], now: datetime) -> Use | None:
    """It counts until a week after its end. Only of short work is the age given from its start."""

    def uses() -> Iterator[Use]:
        for began, name, ended in work:
            is_long = ended is not None and ended - began > _LONG
            for moment in (ended or now,) if is_long else (began, ended or now):
                if now - moment < USE_HOLDS_FOR:
                    yield Use(name, now - moment)
                    break

    return min(uses(), key=lambda use: use.age, default=None)
