"""DescribeJobs and ListJobs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from batchwright.sandbox.model.batch import workload
from batchwright.sandbox.model.batch.checks import invalid, one_of, require
from batchwright.sandbox.model.batch.lookup import PAGER, matches
from batchwright.sandbox.model.batch.scheduler import log_stream, milliseconds
from batchwright.sandbox.model.batch.stateful import QUEUES
from batchwright.sandbox.model.batch.submission import identity
from batchwright.sandbox.model.documents import Doc, clone, pick, present
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import FINISHED, UNFINISHED, BatchJob
from batchwright.sandbox.model.region import RegionState

_STATUS_PAGER = replace(PAGER, default_size=1000, max_size=1000)  # JQ12
_ECHOED = ("retryStrategy", "timeout", "propagateTags", "shareIdentifier", "schedulingPriority", "parameters")


@answers("batch", "DescribeJobs")
def describe_jobs(region: RegionState, request: Doc) -> Doc:
    require(len(request["jobs"]) <= 100, "jobs can have at most 100 entries.")  # JQ15
    described = []
    for reference in dict.fromkeys(request["jobs"]):
        job_id, _, node = reference.rpartition("/")[2].partition("#")
        job = _shown(region, job_id)
        if job and not node:
            described.append(describe_job(region, job))
        elif job and node.isdecimal() and int(node) in node_indexes(job):
            described.append(_describe_node(region, job, int(node)))
    return {"jobs": described}


@answers("batch", "ListJobs")
def list_jobs(region: RegionState, request: Doc) -> Doc:
    scopes = [field for field in ("jobQueue", "arrayJobId", "multiNodeJobId") if request.get(field)]
    require(len(scopes) == 1, "Exactly one of jobQueue, arrayJobId and multiNodeJobId is required.")  # JQ12
    status = one_of(request.get("jobStatus", "RUNNING"), "jobStatus", (*UNFINISHED, *FINISHED))  # JQ12
    filters = request.get("filters", [])
    require(len(filters) <= 1, "Only one filter key-value pair can be specified.")  # JQ14, ER15
    if "multiNodeJobId" in scopes:
        return _list_nodes(region, request, status)
    if "arrayJobId" in scopes:
        parent = _shown(region, request["arrayJobId"])
        jobs, with_children = parent.children if parent else [], True
    else:
        queue = QUEUES.find(region, request["jobQueue"])  # JQ12: an unknown queue is an empty one
        jobs, with_children = queue.jobs if queue else [], region.switches.queue_lists_array_children  # JQ16
        if filters:
            return _list_filtered(region, request, jobs)

    def is_wanted(job: BatchJob) -> bool:
        return job.status == status and (with_children or job.parent is None) and _is_kept(region, job)

    page, more = _STATUS_PAGER.newest_first(region, request, jobs, is_wanted)
    return {"jobSummaryList": [_summary(job) for job in page], **more}  # JQ15: no jobDefinition


@answers("batch", "GetJobQueueSnapshot")
def get_snapshot(region: RegionState, request: Doc) -> Doc:
    queue = QUEUES.must_find(region, request["jobQueue"])
    front = islice((job for job in queue.runnable if job.status == "RUNNABLE"), 100)  # OP3
    jobs = [
        {"jobArn": job.arn, "earliestTimeAtPosition": milliseconds(job.first_in_line_at or job.runnable_at)}
        for job in front
    ]
    return {"frontOfQueue": {"jobs": jobs, "lastUpdatedAt": milliseconds(region.now)}}


def _shown(region: RegionState, job_id: str) -> BatchJob | None:
    job = region.jobs.get(job_id)
    return job if job and _is_kept(region, job) else None


def _is_kept(region: RegionState, job: BatchJob) -> bool:
    """JQ14: AWS forgets a job some time after its end."""
    ended_at = (job.parent or job).stopped_at
    return ended_at is None or region.now - ended_at <= region.switches.finished_job_seconds


def describe_job(region: RegionState, job: BatchJob) -> Doc:
    described = present(
        **_progress(job),
        **pick(job.spec, *_ECHOED, "consumableResourceProperties", "nodeProperties"),
        jobQueue=job.queue.arn,
        jobDefinition=job.revision.arn,
        attempts=[] if "eksProperties" in job.spec else job.attempts,
        dependsOn=job.spec.get("dependsOn", []),
        tags=job.tags | {"resourceArn": job.arn} if region.switches.jobs_gain_a_tag else job.tags,
        platformCapabilities=job.spec.get("platformCapabilities", []),
    )
    if "eksProperties" in job.spec:
        described["eksAttempts"] = [_attempt_of_a_pod(job, attempt) for attempt in job.attempts]
    if job.parent:
        described["arrayProperties"] = {"statusSummary": {}, "index": job.index}
    elif size := job.spec.get("arrayProperties", {}).get("size"):
        counts = Counter(child.status for child in job.children)
        summary = {status: counts[status] for status in (*UNFINISHED, *FINISHED)}
        described["arrayProperties"] = {"statusSummary": summary, "size": size}
    return described | _workload(region, job, job.spec, 0)


def _attempt_of_a_pod(job: BatchJob, attempt: Doc) -> Doc:
    result = pick(attempt["container"], "exitCode", "reason")
    containers = [pick(container, "name") | result for container in workload.containers(job.spec)]
    return pick(attempt, "startedAt", "stoppedAt", "statusReason") | {"containers": containers}


def node_indexes(job: BatchJob) -> range:
    """The nodes of a multi-node job, which exist once it is placed."""
    return range(job.spec.get("nodeProperties", {}).get("numNodes", 0) if job.task_id else 0)


def task_arn(job: BatchJob, node: int) -> str:
    assert job.environment and job.environment.cluster_arn and job.task_id
    task_id = f"{job.task_id[:-4]}{node:04x}" if node else job.task_id
    return f"{job.environment.cluster_arn.replace(':cluster/', ':task/')}/{task_id}"  # JQ18


def _workload(region: RegionState, job: BatchJob, holder: Doc, node: int) -> Doc:
    """Its containers, with where they run. Nothing here names the environment (JQ17)."""
    result = present(
        exitCode=job.exit_code,
        reason=job.container_reason,
        logStreamName=log_stream(job)[1] if job.started_at else None,
    )
    place = {}
    if job.task_id and job.environment and region.switches.jobs_have_task_arns:
        place["taskArn"] = task_arn(job, node)
        if not job.environment.is_fargate:
            place["containerInstanceArn"] = place["taskArn"].replace(":task/", ":container-instance/")
    if single := holder.get("containerProperties") or holder.get("container"):
        return {"container": {**single, "networkInterfaces": [], **place, **result}}
    if "ecsProperties" in holder:
        task = holder["ecsProperties"]["taskProperties"][0]
        containers = [container | result for container in task["containers"]]
        return {"ecsProperties": {"taskProperties": [task | place | {"containers": containers}]}}
    if "eksProperties" in holder:
        pod = clone(holder["eksProperties"].get("podProperties", {}))
        for container in pod.get("containers", []) if region.switches.pods_show_exit_codes else ():  # JQ22
            container |= pick(result, "exitCode")
        if job.task_id:
            pod |= {"podName": f"aws-batch.{job.task_id}", "nodeName": "ip-10-0-0-1.ec2.internal"}
        return {"eksProperties": {"podProperties": pod}}
    return {}


def _progress(job: BatchJob) -> Doc:
    return present(
        **identity(job),
        status=job.status,
        statusReason=job.status_reason,
        createdAt=milliseconds(job.created_at),
        startedAt=milliseconds(job.started_at),
        stoppedAt=milliseconds(job.stopped_at),
        **job.flags,
    )


def _summary(job: BatchJob) -> Doc:
    summary = _progress(job) | pick(job.spec, "shareIdentifier")
    if container := present(exitCode=job.exit_code, reason=job.container_reason):
        summary["container"] = container
    if job.spec.get("arrayProperties"):
        summary["arrayProperties"] = {"index": job.index} if job.parent else job.spec["arrayProperties"]
    if "nodeProperties" in job.spec:
        summary["nodeProperties"] = {"numNodes": job.spec["nodeProperties"]["numNodes"]}
    return summary


def _node_identity(job: BatchJob, index: int) -> tuple[Doc, Doc]:
    details = {"nodeIndex": index, "isMainNode": index == job.spec["nodeProperties"]["mainNode"]}
    return {"jobId": f"{job.id}#{index}", "jobArn": f"{job.arn}#{index}"}, details


def _describe_node(region: RegionState, job: BatchJob, index: int) -> Doc:
    names, details = _node_identity(job, index)
    described = describe_job(region, job) | names | {"nodeDetails": details}
    return described | _workload(
        region, job, workload.node_range(described.pop("nodeProperties"), index), index
    )


def _list_nodes(region: RegionState, request: Doc, status: str) -> Doc:
    job = _shown(region, request["multiNodeJobId"])
    if job is None or job.status != status:
        return {"jobSummaryList": []}
    page, more = _STATUS_PAGER.by_key(region, request, node_indexes(job), lambda index: f"{index:06}")
    nodes = (_node_identity(job, index) for index in page)
    summaries = [_summary(job) | names | {"nodeProperties": details} for names, details in nodes]
    return {"jobSummaryList": summaries, **more}


def _list_filtered(region: RegionState, request: Doc, jobs: list[BatchJob]) -> Doc:
    """JQ14: every status, finished jobs too, and never array children."""
    name, values = request["filters"][0].get("name", ""), request["filters"][0].get("values", [])
    require(values, "A filter needs a value.")
    tests = [_filter(name, value) for value in values]
    status = request.get("jobStatus") if name == "SHARE_IDENTIFIER" else None
    if request.get("maxResults", 0) in range(101, 1001):
        request = request | {"maxResults": 100}

    def is_wanted(job: BatchJob) -> bool:
        is_listed = job.parent is None and status in (None, job.status)
        return is_listed and any(test(job) for test in tests) and _is_kept(region, job)

    page, more = PAGER.newest_first(region, request, jobs, is_wanted)
    return {"jobSummaryList": [_summary(job) | {"jobDefinition": job.revision.arn} for job in page], **more}


def _filter(name: str, value: str) -> Callable[[BatchJob], bool]:
    if name == "JOB_NAME":
        return lambda job: matches(value.lower(), job.name.lower())
    if name == "JOB_DEFINITION":
        return lambda job: value == job.revision.arn or matches(value, job.revision.name)
    if name == "SHARE_IDENTIFIER":
        return lambda job: job.spec.get("shareIdentifier") == value
    if name == "BEFORE_CREATED_AT" and value.isdecimal():
        return lambda job: round(job.created_at * 1000) < int(value)
    if name == "AFTER_CREATED_AT" and value.isdecimal():
        return lambda job: round(job.created_at * 1000) > int(value)
    raise invalid(f"Filter {name} with value {value} is not valid.")
