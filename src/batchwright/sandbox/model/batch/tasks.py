"""Batch's jobs as other services show them: ECS tasks (JQ18) and CloudWatch log streams."""

import re

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.batch.job_views import node_indexes, task_arn
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Environment
from batchwright.sandbox.model.region import Region

_PAGER = Pager("nextToken", "maxResults", "InvalidParameterException")
_BATCH_CLUSTER = re.compile(r"AWSBatch-|_Batch_")
_JOB_STREAM = re.compile(r".*/default/[0-9a-f]{32}")


@answers(
    "ecs", "ListTasks", may_be_stale=True, claims=lambda r: bool(_BATCH_CLUSTER.search(r.get("cluster", "")))
)
def list_tasks(region: Region, request: Doc) -> Doc:
    environment = _environment(region, request["cluster"])
    if environment is None:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    running = request.get("desiredStatus", "RUNNING") == "RUNNING"
    page, more = _PAGER.by_key(region, request, [arn for arn, _ in _tasks(environment) if running], str)
    return {"taskArns": page, **more}


@answers(
    "ecs",
    "DescribeClusters",
    may_be_stale=True,
    claims=lambda request: any(map(_BATCH_CLUSTER.search, request.get("clusters", []))),
)
def describe_clusters(region: Region, request: Doc) -> Doc:
    clusters, failures = [], []
    for reference in request["clusters"]:
        environment = _environment(region, reference)
        if environment is None or environment.cluster_arn is None:
            failures.append({"arn": reference, "reason": "MISSING"})
            continue
        statuses = [status for _, status in _tasks(environment)]
        clusters.append(
            {
                "clusterArn": environment.cluster_arn,
                "clusterName": environment.cluster_arn.rpartition("/")[2],
                "status": "ACTIVE",
                "runningTasksCount": statuses.count("RUNNING"),
                "pendingTasksCount": statuses.count("STARTING"),
                "activeServicesCount": 0,
            }
        )
    return {"clusters": clusters, "failures": failures}


@answers("logs", "GetLogEvents", claims=lambda r: bool(_JOB_STREAM.fullmatch(r.get("logStreamName", ""))))
def get_log_events(region: Region, request: Doc) -> Doc:
    group = request.get("logGroupName") or request.get("logGroupIdentifier", "").rpartition("log-group:")[2]
    events = region.log_streams.get((group, request["logStreamName"]))
    if events is None:
        raise AwsError("ResourceNotFoundException", "The specified log stream does not exist.")
    direction, _, position = request.get("nextToken", "f/0").partition("/")
    if direction not in ("f", "b") or not position.isdecimal():
        raise AwsError("InvalidParameterException", "The specified nextToken is invalid.")
    start = int(position)
    page = events[start : start + request.get("limit", len(events))] if direction == "f" else []
    # At the end of a stream, the caller gets back the token that it sent.
    return {"events": page, "nextForwardToken": f"f/{start + len(page)}", "nextBackwardToken": "b/0"}


def _environment(region: Region, cluster: str) -> Environment | None:
    for environment in region.environments.values():
        arn = environment.cluster_arn
        if arn and environment.status != "DELETED" and cluster in (arn, arn.rpartition("/")[2]):
            return environment
    return None


def _tasks(environment: Environment) -> list[tuple[str, str]]:
    if environment.is_eks:  # JQ17: pods are not ECS tasks
        return []
    jobs = environment.jobs.values()
    return [(task_arn(job, node), job.status) for job in jobs for node in node_indexes(job) or range(1)]
