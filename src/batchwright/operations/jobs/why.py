"""`why`: for a job, or for the job at the head of a queue."""

import re

from batchwright.aws import jobs
from batchwright.aws.api import queues
from batchwright.aws.client import Aws
from batchwright.diagnosis import job as diagnosis
from batchwright.diagnosis.report import Code, Diagnosis, masked
from batchwright.model.desired import Stack
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Kind, name_in
from batchwright.operations.jobs.secrets import secrets_of

_JOB_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}([:#][0-9]+)?")


def why(aws: Aws, stack: Stack, given: str) -> Diagnosis:
    """`stack` gives the keys of queues, and the secrets to mask. It may be empty."""
    name = name_in(given.strip())
    if _JOB_ID.fullmatch(name) and (found := jobs.describe(aws, [name])):
        return masked(diagnosis.diagnose(aws, dict(found[0])), secrets_of(aws, stack, found))
    in_file = stack.resources.get(Address(Kind.JOB_QUEUE, name.removeprefix(f"{Kind.JOB_QUEUE}.")))
    name = in_file.name if in_file else name
    known = [queue.name for queue in queues(aws)]
    if name in known:
        idle = Diagnosis("", "", name, "", Code.NOT_STUCK.value, f"No job is RUNNABLE in {name}")
        head = diagnosis.of_queue(aws, name)
        found = jobs.describe(aws, [head.job_id] if head else [])
        return masked(head or idle, secrets_of(aws, stack, found))
    remedy = "Give a job's id or a queue's name, and check the region. Batch forgets a job after a week."
    raise BatchwrightError(
        Problem(
            f"There is no job or queue {given} in {aws.region}", did_you_mean(nearest(name, known), remedy)
        )
    )
