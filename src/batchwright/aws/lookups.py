"""What a stack file's expressions ask of AWS."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from botocore.exceptions import BotoCoreError

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.images import EcrImage
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json

_NOT_FOUND = {"ParameterNotFound", "ParameterVersionNotFound", "NoSuchKey", "NoSuchBucket"}
_NOT_FOUND |= {"ImageNotFoundException", "RepositoryNotFoundException"}
_BAD_REQUEST = (
    "Validation",
    "InvalidKeyId",
    "InvalidParameter",
    "InvalidBucketName",
    "InvalidObjectState",
    "KMS",
)


class AwsLookups:
    def __init__(self, aws: Aws, in_region: Callable[[str], Aws] | None = None) -> None:
        """`in_region` is for the images of another region."""
        self._aws = aws
        self._in_region = in_region
        self._outage: AwsError | None = None

    def account(self) -> str:
        with self._reading("the account", "Allow sts:GetCallerIdentity."):
            return self._aws.account

    def region(self) -> str:
        return self._aws.region

    def partition(self) -> str:
        with self._reading("the account", "Allow sts:GetCallerIdentity."):
            return self._aws.partition

    def parameter(self, name: str) -> tuple[str, bool]:
        found = self._parameter(name)
        return found["Value"], found["Type"] == "SecureString"

    def parameter_at(self, name: str, moment: datetime) -> tuple[str, bool]:
        """Its value at that time. SSM keeps 100 versions, and an older one is said not to exist."""
        found = self._parameter(name)
        while found["LastModifiedDate"] > moment and found["Version"] > 1:
            found = self._parameter(f"{name}:{found['Version'] - 1}")
        if found["LastModifiedDate"] > moment:
            cause = f"the SSM parameter {name} has been created anew since the last deploy"
            raise BatchwrightError(cause, "Compare two templates, with --before.")
        return found["Value"], found["Type"] == "SecureString"

    def _parameter(self, name: str) -> Json:
        remedy = "Allow ssm:GetParameter on it, and kms:Decrypt if it is a SecureString."
        with self._reading(f"the SSM parameter {name}", remedy):
            found: Json = self._aws.call("ssm", "GetParameter", Name=name, WithDecryption=True)["Parameter"]
        return found

    def stack_outputs(self, name: str) -> dict[str, str]:
        with self._reading(f"the CloudFormation stack {name}", "Allow cloudformation:DescribeStacks on it."):
            stacks = self._aws.call("cloudformation", "DescribeStacks", StackName=name)["Stacks"]
        return {
            item["OutputKey"]: item["OutputValue"] for stack in stacks for item in stack.get("Outputs", ())
        }

    def read_object(self, s3_url: str) -> bytes:
        bucket, _, key = s3_url.removeprefix("s3://").partition("/")
        if not bucket or not key:
            raise BatchwrightError(f"{s3_url} names no object", "Write it as s3://BUCKET/KEY.")
        remedy = "Allow s3:GetObject on it. Without s3:ListBucket, S3 also denies a key that does not exist."
        with self._reading(f"the object {s3_url}", remedy):
            body = self._aws.call("s3", "GetObject", Bucket=bucket, Key=key)["Body"]
        try:
            return bytes(body.read())
        except BotoCoreError as error:
            raise BatchwrightError(f"reading {s3_url} broke off: {error}", "Try again.") from error

    def digest(self, name: str, image: EcrImage) -> str:
        aws = (
            self._in_region(image.region)
            if self._in_region and image.region != self._aws.region
            else self._aws
        )
        which: Json = {"registryId": image.registry, "repositoryName": image.repository}
        with self._reading(f"the image {name}", "Allow ecr:DescribeImages on its repository."):
            found = aws.call("ecr", "DescribeImages", imageIds=[image.which], **which)["imageDetails"]
        return str(found[0]["imageDigest"])

    @contextmanager
    def _reading(self, thing: str, if_denied: str) -> Iterator[None]:
        """A failure that is not about `thing` is the same for every lookup, so it is met only once."""
        if self._outage:
            raise self._outage
        try:
            yield
        except AwsError as error:
            # CloudFormation has no code of its own for a missing stack.
            if error.code in _NOT_FOUND or (error.code == "ValidationError" and "not exist" in str(error)):
                problem = Problem(f"{thing} does not exist", "Check its name, the region and the account.")
            elif error.denied:
                problem = Problem(f"reading {thing} was denied", if_denied)
            elif error.code.startswith(_BAD_REQUEST):
                problem = Problem(
                    f"{thing} cannot be read: {error.problems[0].cause}", "Check its name and key."
                )
            else:
                self._outage = error
                raise
            raise BatchwrightError(problem) from error
