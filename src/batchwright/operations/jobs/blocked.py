"""Finds a queue's jobs that can never start, because none of its environments is able to run them.

A job that waits for an environment to be repaired or enabled is not among them.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.diagnosis.job import diagnose, of_queue
from batchwright.diagnosis.report import Code
from batchwright.model.demand import demand_of
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json
from batchwright.operations.jobs.finding import MOST_LOOKED_AT

_AWS_AGREES = "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT"  # (OP1)


class Blocked(NamedTuple):
    jobs: list[Json]
    causes: dict[str, str]  # by id
    warnings: list[Problem]


def in_queue(aws: Aws, queue: Live) -> Blocked:
    listings = [jobs.in_status(aws, queue.arn, status) for status in ("PENDING", "RUNNABLE")]
    ids = dict.fromkeys(job["jobId"] for listing in listings for job in islice(listing, MOST_LOOKED_AT))
    described = jobs.describe(aws, [job_id for job_id in ids if ":" not in job_id])
    found = among(aws, [dict(job) for job in described])
    if any(next(listing, None) for listing in listings):
        cause = f"Only the newest {MOST_LOOKED_AT:,} waiting jobs were looked at"
        found.warnings.append(Problem(cause, f"`batchwright why {queue.name}` names the one at its head."))
    if not (found.jobs or found.warnings) and (head := of_queue(aws, queue.name)) and head.blocked:
        cause = f"{queue.name} is blocked, but cancelling a job would not free it. {head.cause}"
        found.warnings.append(Problem(cause, head.fix))
    return found


def among(aws: Aws, described: Sequence[Json]) -> Blocked:
    found, groups = Blocked([], {}, []), _alike(described)
    for group, one in zip(groups, aws.each(lambda group: diagnose(aws, group[0]), groups), strict=True):
        if one.code == Code.UNKNOWN and one.unchecked:
            raise BatchwrightError(f"It is not known which jobs are blocked: {one.unchecked[0]}")
        if one.code != Code.DOES_NOT_FIT:
            continue
        if one.is_estimate and not any(job.get("statusReason", "").startswith(_AWS_AGREES) for job in group):
            cause = f"{one.job_name} is left, because AWS has not confirmed this estimate. {one.cause}"
            found.warnings.append(Problem(cause, one.fix))
        else:
            found.jobs.extend(group)
            found.causes.update((job["jobId"], one.cause) for job in group)
    return found


def _alike(described: Sequence[Json]) -> list[list[Json]]:
    """Jobs that ask for the same fit the same environments, so one diagnosis serves for them all."""
    groups = defaultdict(list)
    for job in described:
        if "RUNNABLE" in (job["status"], *jobs.children_by_status(job)):
            groups[demand_of(job), job["status"]].append(job)
    return list(groups.values())
