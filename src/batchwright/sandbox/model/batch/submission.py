"""Submitting, cancelling and terminating jobs."""

import re

from batchwright.sandbox.model.batch import scheduler, workload
from batchwright.sandbox.model.batch.checks import Refusal, check_range, check_size, check_tags, require
from batchwright.sandbox.model.batch.definition_rules import check_retries_and_timeout
from batchwright.sandbox.model.batch.definitions import revision_to_submit
from batchwright.sandbox.model.batch.stateful import QUEUES
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import Handler, answers
from batchwright.sandbox.model.records import BatchJob, CasualtyCause, Queue
from batchwright.sandbox.model.region import RegionState

_JOB_ID = re.compile(r"[0-9a-f-]{36}(:[0-9]+)?")
_JOB_NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z_0-9-]{0,127}")


@answers("batch", "SubmitJob")
def submit_job(region: RegionState, request: Doc) -> Doc:
    return identity(submit(region, request))


def identity(job: BatchJob) -> Doc:
    return {"jobArn": job.arn, "jobName": job.name, "jobId": job.id}


def submit(region: RegionState, request: Doc) -> BatchJob:
    revision = revision_to_submit(region, request["jobDefinition"])  # JD6: checked before the queue
    queue = _open_queue(region, request)
    require(_JOB_NAME.fullmatch(request["jobName"]), f"Job name {request['jobName']} is not valid.")
    check_size(request, 30)
    check_retries_and_timeout(request)
    check_range(request, "schedulingPriorityOverride", 0, 9999)  # JD18
    check_range(request.get("arrayProperties", {}), "size", 2, 10000)  # JQ16
    _check_dependencies(region, request)
    tags = check_tags(request.get("tags", {}))
    given = workload.specification(revision.body, request)
    spec = workload.with_parameters_filled_in(given) if given["parameters"] else given
    if "schedulingPolicyArn" in queue.settings and "schedulingPriority" not in spec:  # JQ6
        raise Refusal(
            "Either schedulingPriority in job definition or schedulingPriorityOverride should be specified."
        )
    if "nodeProperties" in spec:
        require(not request.get("arrayProperties"), "A multi-node job cannot be an array job.")
    sizes, job_id = workload.sizes(spec), region.new_uuid()
    job = BatchJob(
        name=request["jobName"],
        arn=region.arn("batch", f"job/{job_id}"),
        id=job_id,
        queue=queue,
        revision=revision,
        spec=spec if region.switches.commands_show_parameters else given,
        command=[str(word) for word in workload.command(spec)],
        sizes=frozenset(sizes),
        vcpus=sum(size.vcpus for size in sizes) or 1.0,
        created_at=region.now,
    )
    if tags:
        region.set_tags(job, tags)
    scheduler.enqueue(region, job)
    return job


@answers("batch", "CancelJob")
def cancel(region: RegionState, request: Doc) -> None:
    job = region.jobs.get(request["jobId"])
    # A job that has started is left alone, and so is an array parent until its children end.
    for one in (job.children or [job]) if job else []:
        if one.status in ("SUBMITTED", "PENDING", "RUNNABLE"):
            region.journal.set(one, flags={"isCancelled": True}, status_reason=request["reason"])
            if not (one.was_held and one.waits_for):  # JQ23: a held job ends after its dependencies do
                scheduler.stop(region, one, request["reason"])


@answers("batch", "CancelJobs")
def cancel_many(region: RegionState, request: Doc) -> Doc:
    return _for_each(region, request, cancel)


@answers("batch", "TerminateJobs")
def terminate_many(region: RegionState, request: Doc) -> Doc:
    return _for_each(region, request, terminate)


def _for_each(region: RegionState, request: Doc, end: Handler) -> Doc:
    """JQ23: a job that is unknown counts as done, and one that is refused does not fail the call."""
    require(len(request["jobs"]) <= 50, "jobs can have at most 50 entries.")
    reply: Doc = {"successful": [], "errors": []}
    for job_id in request["jobs"]:
        if _JOB_ID.fullmatch(job_id):
            end(region, {"jobId": job_id, "reason": request["reason"]})
            reply["successful"].append(job_id)
        else:
            reply["errors"].append({"job": job_id, "code": "ValidationException", "message": "Not a job id."})
    return reply


@answers("batch", "TerminateJob")
def terminate(region: RegionState, request: Doc) -> None:
    job = region.jobs.get(request["jobId"])
    if job and not job.finished:
        region.journal.set(job, flags={"isTerminated": True})
        scheduler.stop(region, job, request["reason"])


def _open_queue(region: RegionState, request: Doc) -> Queue:
    queue = QUEUES.find(region, request["jobQueue"])
    if queue is None:  # ER13
        raise Refusal(f"JobQueue {request['jobQueue']} not found.", cause=CasualtyCause.QUEUE_MISSING)
    if queue.state != "ENABLED":  # JQ4, ER13
        raise Refusal(f"JobQueue {queue.arn} not ENABLED.", cause=CasualtyCause.QUEUE_DISABLED)
    if "schedulingPolicyArn" in queue.settings:  # JQ6
        require(request.get("shareIdentifier"), "shareIdentifier is required for a fair share job queue.")
    else:
        require(not request.get("shareIdentifier"), "shareIdentifier is not applicable for a FIFO job queue.")
    return queue


def _check_dependencies(region: RegionState, request: Doc) -> None:
    dependencies = request.get("dependsOn", [])
    size = request.get("arrayProperties", {}).get("size")
    require(len(dependencies) <= 20, "A job can depend on at most 20 jobs.")
    for dependency in dependencies:
        if "jobId" not in dependency:
            require(size and dependency.get("type") == "SEQUENTIAL", "A dependency needs a jobId.")
            continue
        require(dependency["jobId"] in region.jobs, f"Job {dependency['jobId']} does not exist.")
        if dependency.get("type") == "N_TO_N":
            other = region.jobs[dependency["jobId"]].spec.get("arrayProperties", {}).get("size")
            require(size and size == other, "N_TO_N needs two array jobs of the same size.")
