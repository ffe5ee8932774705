"""Performs one step, and tells a refusal that will pass from one that will not."""

from collections.abc import Mapping
from datetime import timedelta
from itertools import islice

from batchwright.aws.client import Aws, AwsError
from batchwright.aws.errors import iam_action
from batchwright.aws.role_refusals import IAM_PROPAGATES_WITHIN, RoleNotReady, with_true_cause
from batchwright.kinds.registry import KINDS, name_in
from batchwright.model.problems import Problem
from batchwright.model.tags import stamped
from batchwright.model.tasks import TAG, UNTAG, Step
from batchwright.model.values import Json, Kind

# Nearly every Batch refusal is a ClientException, so only the text tells them apart (ER3-ER14).
_BUSY = (
    "being modified",
    "existing jobqueue relationship",
    "must be valid",
    "statemachinedeleting",
    "conflict",
    "desiredvcpus must be between",  # it has scaled out since it was read (CE18)
)
_SAW_STALE_STATE = (
    "already exists",
    "alreadyexists",
    "does not exist",
    "not found",
    "created and valid",
    "set the state to disabled",
)


def perform(aws: Aws, kind: Kind, step: Step) -> str | None:
    """Returns what the step made, where it made something: an ARN, a name or a version number."""
    service = KINDS[kind].service
    if step.operation in (TAG, UNTAG):
        _retag(aws, service, step)
        return None
    try:
        reply = aws.call(service, step.operation, **with_tags(kind, step.params, step.tags))
    except AwsError as error:
        raise with_true_cause(error, iam_action(service, step.operation), step.params) from error.__cause__
    for failure in reply.get("UnsuccessfullyDeletedLaunchTemplateVersions", ()):  # (LT4)
        reason = failure.get("ResponseError", {})
        raise AwsError(Problem(f"EC2 kept the version: {reason.get('Message')}"), code=reason.get("Code", ""))
    if step.operation == "CreateLaunchTemplate":
        return str(reply["LaunchTemplate"]["LatestVersionNumber"])
    if step.operation == "CreateLaunchTemplateVersion":
        return str(reply["LaunchTemplateVersion"]["VersionNumber"])
    made: str | None = (
        reply.get("jobDefinitionArn")
        or reply.get("computeEnvironmentName")
        or reply.get("jobQueueName")
        or reply.get("stateMachineArn")
        or reply.get("arn")
    )
    return made


def has_running_execution(aws: Aws, machine_arn: str) -> bool:
    def running() -> list[Json]:
        query: Json = {"stateMachineArn": machine_arn, "statusFilter": "RUNNING"}
        return list(islice(aws.items("stepfunctions", "ListExecutions", "executions", **query), 1))

    return bool(aws.unless_missing(running))


def with_tags(kind: Kind, request: Json, tags: Mapping[str, str]) -> Json:
    """A create request with its tags, in that service's spelling."""
    if not tags:
        return request
    if kind is Kind.LAUNCH_TEMPLATE:
        return {
            **request,
            "TagSpecifications": [{"ResourceType": "launch-template", "Tags": _ec2_tags(tags)}],
        }
    return {**request, "tags": _machine_tags(tags) if kind is Kind.STATE_MACHINE else dict(tags)}


def patience(error: AwsError) -> timedelta:
    """For how long a step that was refused like this is worth planning again."""
    text = f"{error.code} {error}".lower()
    if isinstance(error, RoleNotReady):
        return IAM_PROPAGATES_WITHIN
    if error.denied:
        return timedelta()
    if error.unsure or error.throttled or any(words in text for words in _BUSY):
        return timedelta(minutes=15)
    if error.missing or any(words in text for words in _SAW_STALE_STATE):
        return timedelta(seconds=15)
    return timedelta()


def passing_cause(error: AwsError) -> str:
    if "existing jobqueue relationship" in str(error).lower():
        return "AWS still sees a queue attached"  # (CE24)
    return error.problems[0].cause.rstrip(".")


def is_about_a_member(error: AwsError) -> bool:
    """Whether a queue's list was refused for the state of an environment in it (ER12)."""
    return "must be valid" in str(error).lower()


def definition_faults(aws: Aws, definition: str, machine_type: str) -> list[str]:
    """What Step Functions finds wrong with a definition. The call changes nothing (SF15)."""
    try:
        reply = aws.call(
            "stepfunctions", "ValidateStateMachineDefinition", definition=definition, type=machine_type
        )
    except AwsError as error:
        if error.denied:
            return []  # the write then makes the same check
        raise
    if reply["result"] == "OK":
        return []
    errors = [item for item in reply.get("diagnostics", ()) if item["severity"] == "ERROR"]
    return [" at ".join(filter(None, (e["message"], e.get("location")))) for e in errors] or [
        "no reason given"
    ]


def _retag(aws: Aws, service: str, step: Step) -> None:
    def values() -> Mapping[str, str]:
        return stamped(step.tags, aws.clock.now())

    target, resources = {"resourceArn": step.target}, {"Resources": [name_in(step.target)]}
    if service == "ec2" and step.operation == TAG:
        aws.call_with("ec2", "CreateTags", lambda: {**resources, "Tags": _ec2_tags(values())})
    elif service == "ec2":
        aws.call("ec2", "DeleteTags", **resources, Tags=[{"Key": key} for key in step.tags])
    elif step.operation == UNTAG:
        aws.call(service, "UntagResource", **target, tagKeys=list(step.tags))
    else:
        spelled = dict if service == "batch" else _machine_tags
        aws.call_with(service, "TagResource", lambda: {**target, "tags": spelled(values())})


def _ec2_tags(tags: Mapping[str, str]) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def _machine_tags(tags: Mapping[str, str]) -> list[Json]:
    return [{"key": key, "value": value} for key, value in tags.items()]
