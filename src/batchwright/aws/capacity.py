"""Reads what stands behind an environment: instance types, launches, instances, routes and policies."""

import json
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.demand import Size
from batchwright.model.problems import Problem
from batchwright.model.values import Json, chunks

_PAGES_OF_ACTIVITIES = 5
_MOST_INSTANCES = 100


def instance_sizes(aws: Aws, names: Collection[str]) -> dict[str, Size]:
    """Of these types and families, as far as the region offers them. Only NVIDIA GPUs count (OP13)."""
    patterns = sorted({name if "." in name else f"{name}.*" for name in names})
    sizes = {}
    for some in chunks(patterns, 100):
        filters = [{"Name": "instance-type", "Values": some}]
        for one in aws.items("ec2", "DescribeInstanceTypes", "InstanceTypes", Filters=filters):
            gpus = one.get("GpuInfo", {}).get("Gpus", ())
            usable = sum(gpu.get("Count", 0) for gpu in gpus if gpu.get("Manufacturer") == "NVIDIA")
            vcpus, memory = one["VCpuInfo"]["DefaultVCpus"], one["MemoryInfo"]["SizeInMiB"]
            sizes[one["InstanceType"]] = Size(vcpus, memory, usable)
    return sizes


def launches(aws: Aws, environment: str, since: datetime) -> list[Json] | None:
    """Newest first (OP17). None if the region's other groups have too many since then to find them all."""
    found: list[Json] = []
    for number, page in enumerate(aws.pages("autoscaling", "DescribeScalingActivities", MaxRecords=100), 1):
        recent = [one for one in page.get("Activities", ()) if one["StartTime"] >= since]
        found += (
            one
            for one in recent
            if one["AutoScalingGroupName"].removeprefix("AWSBatch-").startswith(f"{environment}-asg-")
            and one.get("Description", "").startswith("Launching")
        )
        if len(recent) < len(page.get("Activities", ())):
            break
        if number == _PAGES_OF_ACTIVITIES and page.get("NextToken"):
            return found or None
    return found


def container_instances(aws: Aws, cluster: str) -> list[Json]:
    """The first hundred that have joined."""
    listing = aws.call("ecs", "ListContainerInstances", cluster=cluster, maxResults=_MOST_INSTANCES)
    if not (arns := listing["containerInstanceArns"]):
        return []
    reply = aws.call("ecs", "DescribeContainerInstances", cluster=cluster, containerInstances=arns)
    return list(reply["containerInstances"])


def route_tables(aws: Aws, vpc: str) -> list[Json]:
    filters = [{"Name": "vpc-id", "Values": [vpc]}]
    return list(aws.items("ec2", "DescribeRouteTables", "RouteTables", Filters=filters))


def endpoints(aws: Aws, vpc: str) -> list[Json]:
    filters = [{"Name": "vpc-id", "Values": [vpc]}]
    return list(aws.items("ec2", "DescribeVpcEndpoints", "VpcEndpoints", Filters=filters))


def attached_policies(aws: Aws, role: str) -> list[str]:
    reply = aws.call("iam", "ListAttachedRolePolicies", RoleName=role)
    return [one["PolicyArn"] for one in _iam_items(reply, "AttachedPolicies")]


def policy_documents(aws: Aws, role: str, attached: Iterable[str]) -> Iterator[Json]:
    for name in _iam_items(aws.call("iam", "ListRolePolicies", RoleName=role, MaxItems=1000), "PolicyNames"):
        yield _document(aws.call("iam", "GetRolePolicy", RoleName=role, PolicyName=name)["PolicyDocument"])
    for arn in attached:
        version = aws.call("iam", "GetPolicy", PolicyArn=arn)["Policy"]["DefaultVersionId"]
        reply = aws.call("iam", "GetPolicyVersion", PolicyArn=arn, VersionId=version)
        yield _document(reply["PolicyVersion"]["Document"])


def _iam_items(reply: Json, key: str) -> list[Any]:
    if reply.get("IsTruncated"):
        raise AwsError(Problem("IAM listed only some of the role's policies"))
    return list(reply[key])


def _document(given: Any) -> Json:
    return dict(json.loads(given) if isinstance(given, str) else given)
