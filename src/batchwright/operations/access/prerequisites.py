"""What a stack names but does not create: roles, images, secrets, log groups and its network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model.compare import DOCUMENTS
from batchwright.model.desired import Resource
from batchwright.model.values import Json


class Category(StrEnum):
    ROLE = "role"
    INSTANCE_PROFILE = "instance profile"
    IMAGE = "image"
    SECRET = "secret"
    PARAMETER = "parameter"
    LOG_GROUP = "log group"
    AMI = "AMI"
    KEY_PAIR = "key pair"
    SUBNET = "subnet"
    SECURITY_GROUP = "security group"


@dataclass(frozen=True)
class Prerequisite:
    """`service` is what a role must trust. `region` is set where the name does not tell it."""

    category: Category
    name: str
    service: str = ""
    region: str = ""


RESERVED_LOGS = "aws/"  # no log group can be created under it
_ITS_OWN = "its own"
_TRUSTED = {
    "serviceRole": "batch",
    "spotIamFleetRole": "spotfleet",
    "infrastructureRoleArn": "ecs",
    **dict.fromkeys(("roleArn", "RoleArn"), _ITS_OWN),
    **dict.fromkeys(("jobRoleArn", "executionRoleArn", "taskRoleArn"), "ecs-tasks"),
}
_CATEGORIES = {
    "image": Category.IMAGE,
    **dict.fromkeys(("imageId", "imageIdOverride", "ImageId"), Category.AMI),
    **dict.fromkeys(("ec2KeyPair", "KeyName"), Category.KEY_PAIR),
    "subnets": Category.SUBNET,
    "logGroupArn": Category.LOG_GROUP,
    "credentialsParameter": Category.SECRET,
    **dict.fromkeys(("instanceRole", "ec2InstanceProfileArn"), Category.INSTANCE_PROFILE),
    **dict.fromkeys(
        ("securityGroupIds", "securityGroups", "SecurityGroupIds", "Groups"), Category.SECURITY_GROUP
    ),
}
# Their keys are the user's own, and mean nothing to AWS.
_FREE_FORM = {*DOCUMENTS, "parameters", "options", "tags", "capacityTags", "labels", "annotations"}


def prerequisites(resource: Resource) -> list[Prerequisite]:
    """A role that is not given to a job or an instance is assumed by the resource's own service."""
    own = KINDS[resource.address.kind].service_in_arn
    found = _walk(resource.request, "")
    return list(dict.fromkeys(replace(one, service=own) if one.service == _ITS_OWN else one for one in found))


def _walk(value: Any, field: str) -> Iterator[Prerequisite]:
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, field)
    elif isinstance(value, dict):
        if field == "logConfiguration":
            yield from _log_group(value)
        for key, item in value.items():
            if key not in _FREE_FORM:
                yield from _walk(item, key)
    elif not isinstance(value, str) or not value:
        return
    elif field in _TRUSTED:
        yield Prerequisite(Category.ROLE, value, _TRUSTED[field])
    elif field == "valueFrom":
        yield Prerequisite(Category.SECRET if ":secretsmanager:" in value else Category.PARAMETER, value)
    elif field in _CATEGORIES:
        yield Prerequisite(_CATEGORIES[field], value)


def _log_group(configuration: Json) -> Iterator[Prerequisite]:
    options = configuration.get("options")
    if configuration.get("logDriver") != "awslogs" or not isinstance(options, dict):
        return
    name = options.get("awslogs-group")
    if isinstance(name, str) and (
        options.get("awslogs-create-group") != "true" or name.startswith(RESERVED_LOGS)
    ):
        yield Prerequisite(Category.LOG_GROUP, name, region=str(options.get("awslogs-region", "")))
