"""Reads what a stack names in other services. None means that it is missing. No secret's value is read."""

from collections.abc import Callable, Iterable

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.values import Json

_ALSO_MISSING = ("NoSuchEntity", ".Malformed", "AMIID.Unavailable")


def _first(read: Callable[[], Iterable[Json]]) -> Json | None:
    try:
        return next(iter(read()), None)
    except AwsError as error:
        if error.missing or error.code.endswith(_ALSO_MISSING):
            return None
        raise


def role(aws: Aws, name: str) -> Json | None:
    return _first(lambda: [aws.call("iam", "GetRole", RoleName=name)["Role"]])


def instance_profile(aws: Aws, name: str) -> Json | None:
    reply = _first(lambda: [aws.call("iam", "GetInstanceProfile", InstanceProfileName=name)])
    return reply and reply["InstanceProfile"]


def image(aws: Aws, registry: str, repository: str, image_id: Json) -> Json | None:
    which: Json = {"registryId": registry, "repositoryName": repository, "imageIds": [image_id]}
    return _first(lambda: aws.call("ecr", "DescribeImages", **which)["imageDetails"])


def secret(aws: Aws, name_or_arn: str) -> Json | None:
    return _first(lambda: [aws.call("secretsmanager", "DescribeSecret", SecretId=name_or_arn)])


def parameter(aws: Aws, spellings: list[str]) -> Json | None:
    filters = [{"Key": "Name", "Option": "Equals", "Values": spellings}]
    return _first(lambda: aws.items("ssm", "DescribeParameters", "Parameters", ParameterFilters=filters))


def log_group(aws: Aws, name: str) -> Json | None:
    groups = aws.items("logs", "DescribeLogGroups", "logGroups", logGroupNamePrefix=name)
    return next((group for group in groups if group["logGroupName"] == name), None)


def subnet(aws: Aws, subnet_id: str) -> Json | None:
    return _first(lambda: aws.call("ec2", "DescribeSubnets", SubnetIds=[subnet_id])["Subnets"])


def security_group(aws: Aws, group_id: str) -> Json | None:
    return _first(lambda: aws.call("ec2", "DescribeSecurityGroups", GroupIds=[group_id])["SecurityGroups"])


def ami(aws: Aws, image_id: str) -> Json | None:
    return _first(lambda: aws.call("ec2", "DescribeImages", ImageIds=[image_id])["Images"])


def key_pair(aws: Aws, name: str) -> Json | None:
    return _first(lambda: aws.call("ec2", "DescribeKeyPairs", KeyNames=[name])["KeyPairs"])


def image_manifest(aws: Aws, registry: str, repository: str, image_id: Json) -> Json | None:
    which: Json = {"registryId": registry, "repositoryName": repository, "imageIds": [image_id]}
    return _first(lambda: aws.call("ecr", "BatchGetImage", **which)["images"])
