"""`why`: for a job, or for the job at the head of a queue."""

from dataclasses import replace

from batchwright.aws import jobs
from batchwright.aws.api import queues
from batchwright.aws.client import Aws
from batchwright.diagnosis import job as diagnosis
from batchwright.diagnosis.report import Code, Diagnosis, masked
from batchwright.model.desired import Stack
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import BatchwrightError
from batchwright.operations.jobs import finding
from batchwright.operations.jobs.secrets import secrets_of


def why(aws: Aws, stack: Stack, given: str) -> Diagnosis:
    """`stack` gives the keys of queues, and the secrets to mask. It may be empty."""
    name = finding.queue_name(stack, given.strip())
    known = [] if finding.has_an_id(given) else [queue.name for queue in queues(aws)]
    if name in known:
        idle = Diagnosis("", "", name, "", Code.NOT_STUCK.value, f"No job is RUNNABLE in {name}")
        head = diagnosis.of_queue(aws, name)
        described = jobs.describe(aws, [head.job_id] if head else [])
        return masked(head or idle, secrets_of(aws, stack, described))
    if found := finding.with_retries(aws, given, finding.meant_by(aws, stack, given))[:1]:
        return masked(_with_the_retry(aws, diagnosis.diagnose(aws, found[0])), secrets_of(aws, stack, found))
    remedy = f"Give a job's id or name, or a queue's name, and check the region. {finding.FORGETS}"
    raise BatchwrightError(
        f"There is no job or queue {given} in {aws.region}", did_you_mean(nearest(name, known), remedy)
    )


def _with_the_retry(aws: Aws, found: Diagnosis) -> Diagnosis:
    """Only where nothing else has to change first."""
    options = {Code.OUT_OF_MEMORY.value: " --memory MIB", Code.HOST_LOST.value: ""}.get(found.code)
    if options is None or found.status != "FAILED":
        return found
    command = f"batchwright retry {found.job_id.partition('#')[0]} --region {aws.region}{options}"
    return replace(found, fix=f"{found.fix} To run this job again: `{command}`.")
