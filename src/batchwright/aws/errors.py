"""botocore's failures as problems that say what to do."""

from collections import defaultdict
from collections.abc import Mapping

from botocore import exceptions

from batchwright.model.messages import SIGN_IN
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.words import listed

_THROTTLED = {
    "TooManyRequestsException",
    "ThrottlingException",
    "Throttling",
    "ThrottledException",
    "RequestLimitExceeded",
    "SlowDown",
    "KmsThrottlingException",
}
_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError"}
_BAD_CREDENTIALS = {
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "UnrecognizedClientException",
    "SignatureDoesNotMatch",
    "AuthFailure",
}
_IAM_PREFIXES = {"stepfunctions": "states", "resourcegroupstaggingapi": "tag", "eventbridgev2": "events"}
_IAM_NAMES = {"CancelJobs": "CancelJob", "TerminateJobs": "TerminateJob"}  # (JQ23)


def iam_action(service: str, operation: str) -> str:
    return f"{_IAM_PREFIXES.get(service, service)}:{_IAM_NAMES.get(operation, operation)}"


class AwsError(BatchwrightError):
    """A call that failed. With `unsure`, a write may have been carried out all the same."""

    def __init__(
        self,
        problem: Problem,
        *,
        code: str = "",
        action: str = "",
        unsure: bool = False,
        unreachable: bool = False,
        message: str = "",
    ) -> None:
        super().__init__(problem)
        self.code = code
        self.action = action  # as IAM calls it, if AWS has refused it
        self.message = message  # in AWS's own words
        self.unsure = unsure
        self.unreachable = unreachable

    @property
    def denied(self) -> bool:
        return self.code in _DENIED

    @property
    def missing(self) -> bool:
        return any(word in self.code for word in ("NotFound", "DoesNotExist", "NoSuchKey", "Id.Malformed"))

    @property
    def is_outage(self) -> bool:
        """Then every other call to that service would fail too."""
        return not self.code and (self.unsure or self.unreachable)

    @property
    def throttled(self) -> bool:
        return self.code in _THROTTLED


class NoRegionError(AwsError):
    """Lets a command that reads no stack file give its own remedy."""


def translate(error: Exception, action: str) -> AwsError:
    if isinstance(error, exceptions.ClientError):
        return _refusal(error, action)
    if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
        return AwsError(Problem("No AWS credentials were found", SIGN_IN))
    if isinstance(error, exceptions.ProfileNotFound):
        return AwsError(Problem(str(error), "Check --profile and AWS_PROFILE against ~/.aws/config."))
    if isinstance(error, exceptions.EndpointConnectionError | exceptions.ConnectTimeoutError):
        url = "/".join(str(error.kwargs.get("endpoint_url")).split("/")[:3])
        remedy = "Check the network, the region and AWS_ENDPOINT_URL."
        return AwsError(Problem(f"Cannot reach the endpoint {url}", remedy), unreachable=True)
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return AwsError(Problem(f"{action} got no reply: {error}", "Try again."), unsure=True)
    if isinstance(error, exceptions.ParamValidationError):
        # botocore quotes the offending value, which may be a secret.
        faults = [line.partition(", value:")[0] for line in str(error).splitlines()[1:]]
        return AwsError(Problem(f"{action} is not a valid request: {'; '.join(faults)}"))
    return AwsError(Problem(f"{action} failed: {error}", "Check the AWS settings and the endpoint."))


def _refusal(error: exceptions.ClientError, action: str) -> AwsError:
    code = error.response.get("Error", {}).get("Code", "")
    message = error.response.get("Error", {}).get("Message", "") or code
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
    if status == 429:
        code = "TooManyRequestsException"
    if code in _DENIED:
        problem = Problem(f"{action} was denied: {message}", f"Allow {action} for these credentials.")
    elif code == "KmsAccessDeniedException":  # (SF18)
        needed = "kms:Decrypt" if ":Describe" in action else "kms:DescribeKey and kms:GenerateDataKey"
        problem = Problem(
            f"{action} was denied by KMS: {message}", f"Allow {needed} on the state machine's key."
        )
    elif code in _BAD_CREDENTIALS:
        problem = Problem(f"AWS does not accept these credentials: {message}", SIGN_IN)
    else:
        problem = Problem(f"{action} failed: {message}")
    return AwsError(
        problem, code=code, action=action, message=message, unsure=status >= 500 and code not in _THROTTLED
    )


def unreadable(unread: Mapping[str, Problem], noun: str, plural: str) -> list[Problem]:
    """One problem for all the things, by name, that failed in the same way."""
    by_remedy = defaultdict(list)
    for name, problem in sorted(unread.items()):
        by_remedy[problem.remedy].append(name)
    return [
        Problem(
            f"The {plural if names[1:] else noun} {listed(names)} cannot be read: {unread[names[0]].cause}",
            remedy,
        )
        for remedy, names in by_remedy.items()
    ]


def of_a_bus(error: AwsError) -> Problem:
    """AWS does not document how it refuses a bus's key, so a denial may be about either (EB9)."""
    problem = error.problems[0]
    remedy = f"{problem.remedy.removesuffix('.')}, and kms:Decrypt if the bus has its own KMS key."
    return Problem(problem.cause, remedy) if error.denied else problem
