"""Batch's jobs as other services show them: ECS tasks and instances (JQ18), launches, and log streams."""

import re

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.batch import fit
from batchwright.sandbox.model.batch.instances import instance_id
from batchwright.sandbox.model.batch.job_views import node_indexes, task_arn
from batchwright.sandbox.model.documents import Doc, present
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import BatchJob, Environment
from batchwright.sandbox.model.region import RegionState

_PAGER = Pager("nextToken", "maxResults", "InvalidParameterException")
_ACTIVITY_PAGER = Pager("NextToken", "MaxRecords", "InvalidNextToken")
_BATCH_CLUSTER = re.compile(r"AWSBatch-|_Batch_")
_JOB_STREAM = re.compile(r".*/default/[0-9a-f]{32}")


def _names_a_batch_cluster(request: Doc) -> bool:
    return bool(_BATCH_CLUSTER.search(request.get("cluster", "")))


@answers("ecs", "ListTasks", claims=_names_a_batch_cluster)
def list_tasks(region: RegionState, request: Doc) -> Doc:
    environment = _must_find(region, request["cluster"])
    running = request.get("desiredStatus", "RUNNING") == "RUNNING"
    page, more = _PAGER.by_key(region, request, [arn for arn, _ in _tasks(environment) if running], str)
    return {"taskArns": page, **more}


@answers("ecs", "DescribeTasks", claims=_names_a_batch_cluster)
def describe_tasks(region: RegionState, request: Doc) -> Doc:
    environment = _must_find(region, request["cluster"])
    known = {arn.rpartition("/")[2]: (arn, job) for arn, job in _tasks(environment)}
    tasks, failures = [], []
    for reference in request["tasks"]:
        if found := known.get(reference.rpartition("/")[2]):
            tasks.append(_task(environment, *found))
        else:
            failures.append({"arn": reference, "reason": "MISSING"})
    return {"tasks": tasks, "failures": failures}


def _task(environment: Environment, arn: str, job: BatchJob) -> Doc:
    status = "RUNNING" if job.status == "RUNNING" else "PENDING"
    told = [
        {"name": "AWS_BATCH_JOB_ID", "value": job.id},
        {"name": "AWS_BATCH_CE_NAME", "value": environment.name},
    ]
    return present(
        taskArn=arn,
        clusterArn=environment.cluster_arn,
        containerInstanceArn=_instance_arn(environment, job.task_id) if environment.has_instances else None,
        launchType="FARGATE" if environment.is_fargate else "EC2",
        lastStatus=status,
        desiredStatus="RUNNING",
        containers=[{"name": "default", "taskArn": arn, "lastStatus": status}],
        overrides={"containerOverrides": [{"name": "default", "environment": told}]},
    )


def _instance_arn(environment: Environment, name: str | None) -> str:
    return f"{str(environment.cluster_arn).replace(':cluster/', ':container-instance/')}/{name}"


@answers("ecs", "DescribeClusters", claims=lambda r: any(map(_BATCH_CLUSTER.search, r.get("clusters", []))))
def describe_clusters(region: RegionState, request: Doc) -> Doc:
    clusters, failures = [], []
    for reference in request["clusters"]:
        environment = _environment(region, reference)
        if environment is None or environment.cluster_arn is None:
            failures.append({"arn": reference, "reason": "MISSING"})
            continue
        statuses = [job.status for _, job in _tasks(environment)]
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


@answers("ecs", "ListContainerInstances", claims=_names_a_batch_cluster)
def list_container_instances(region: RegionState, request: Doc) -> Doc:
    page, more = _PAGER.by_key(region, request, _instances(region, request), str)
    return {"containerInstanceArns": page, **more}


@answers("ecs", "DescribeContainerInstances", claims=_names_a_batch_cluster)
def describe_container_instances(region: RegionState, request: Doc) -> Doc:
    known, wanted = _instances(region, request), request["containerInstances"]
    failures = [{"arn": arn, "reason": "MISSING"} for arn in wanted if arn not in known]
    return {"containerInstances": [known[arn] for arn in wanted if arn in known], "failures": failures}


@answers(
    "autoscaling",
    "DescribeScalingActivities",
    claims=lambda r: "-asg-" in r.get("AutoScalingGroupName", "-asg-"),
)
def describe_scaling_activities(region: RegionState, request: Doc) -> Doc:
    found = (one for environment in region.environments.values() for one in environment.activities)
    activities = sorted(found, key=lambda one: one["StartTime"])
    group = request.get("AutoScalingGroupName")
    page, more = _ACTIVITY_PAGER.newest_first(
        region, request, activities, lambda one: group in (None, one["AutoScalingGroupName"])
    )
    return {"Activities": page, **more}


def _instances(region: RegionState, request: Doc) -> dict[str, Doc]:
    """A cluster has one instance for each task, of the smallest type that fits the task."""
    environment = _must_find(region, request["cluster"])
    found: dict[str, list[Doc]] = (
        {_instance_arn(environment, "own"): []} if environment.has_own_instances else {}
    )
    for job in environment.jobs.values() if environment.has_instances and not environment.is_eks else ():
        instance = fit.instance_for(environment, max(job.sizes))
        amounts = {"CPU": instance.vcpus * 1024, "MEMORY": instance.offered_memory} if instance else {}
        resources = [
            {"name": name, "type": "INTEGER", "integerValue": value} for name, value in amounts.items()
        ]
        found[_instance_arn(environment, job.task_id)] = resources
    return {
        arn: {
            "containerInstanceArn": arn,
            "ec2InstanceId": instance_id(arn),
            "registeredResources": resources,
            "status": "ACTIVE",
            "agentConnected": True,
        }
        for arn, resources in found.items()
    }


@answers("logs", "GetLogEvents", claims=lambda r: bool(_JOB_STREAM.fullmatch(r.get("logStreamName", ""))))
def get_log_events(region: RegionState, request: Doc) -> Doc:
    group = request.get("logGroupName") or request.get("logGroupIdentifier", "").rpartition("log-group:")[2]
    events = region.log_streams.get((group, request["logStreamName"]))
    if events is None:
        raise AwsError("ResourceNotFoundException", "The specified log stream does not exist.")
    first = "f/0" if request.get("startFromHead") else f"b/{len(events)}"
    token = request.get("nextToken", first)
    direction, _, digits = token.partition("/")
    if direction not in ("f", "b") or not digits.isdecimal():
        raise AwsError("InvalidParameterException", "The specified nextToken is invalid.")
    position, limit = int(digits), request.get("limit", len(events))
    if direction == "b" and "nextToken" not in request and region.switches.log_pages_may_be_empty:
        limit = 0
    if direction == "f":
        start, end = position, max(position, min(position + limit, len(events)))
    else:
        start, end = max(0, position - limit), position
    # At either end of a stream, the caller gets back the token that it sent.
    return {"events": events[start:end], "nextForwardToken": f"f/{end}", "nextBackwardToken": f"b/{start}"}


def _environment(region: RegionState, cluster: str) -> Environment | None:
    for environment in region.environments.values():
        arn = environment.cluster_arn
        if arn and environment.status != "DELETED" and cluster in (arn, arn.rpartition("/")[2]):
            return environment
    return None


def _must_find(region: RegionState, cluster: str) -> Environment:
    if environment := _environment(region, cluster):
        return environment
    raise AwsError("ClusterNotFoundException", "Cluster not found.")


def _tasks(environment: Environment) -> list[tuple[str, BatchJob]]:
    if environment.is_eks:  # JQ17: pods are not ECS tasks
        return []
    jobs = environment.jobs.values()
    return [(task_arn(job, node), job) for job in jobs for node in node_indexes(job) or range(1)]
