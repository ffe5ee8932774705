"""Performs one step, and tells a refusal that will pass from one that will not."""

from dataclasses import replace
from datetime import timedelta
from itertools import islice

from batchwright.aws.api import Tagging
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError, iam_action
from batchwright.aws.role_refusals import IAM_PROPAGATES_WITHIN, RoleNotReady, with_true_cause
from batchwright.model.live import Live
from batchwright.model.memory import Verb
from batchwright.model.tags import stamped
from batchwright.model.tasks import Step
from batchwright.model.values import Json

# Nearly every Batch refusal is a ClientException, so only the text tells them apart (ER3-ER14).
_BUSY = (
    "being modified",
    "existing jobqueue relationship",
    "must be valid",
    "statemachinedeleting",
    "conflict",
    "concurrentmodification",  # (EB14)
    "since it has targets",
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
_OVER_QUOTA = ("maximum number of", "limit exceeded", "limitexceeded", "quota")  # (QL7)


def perform(aws: Aws, service: str, tagging: Tagging, step: Step) -> Json:
    """Returns the reply."""
    if step.verb is Verb.TAG:
        tagging.add(aws, step.target, lambda: stamped(step.tags, aws.clock.now()))
        return {}
    if step.verb is Verb.UNTAG:
        tagging.remove(aws, step.target, list(step.tags))
        return {}
    request = dict(step.params)
    params = tagging.on_create(request, step.tags) if step.tags else request
    try:
        return aws.call(service, step.operation, **params)
    except AwsError as error:
        raise with_true_cause(error, iam_action(service, step.operation), request) from error.__cause__


def has_running_execution(aws: Aws, machine_arn: str) -> bool:
    def running() -> list[Json]:
        query: Json = {"stateMachineArn": machine_arn, "statusFilter": "RUNNING"}
        return list(islice(aws.items("stepfunctions", "ListExecutions", "executions", **query), 1))

    return bool(aws.unless_missing(running))


def has_another_list(aws: Aws, queue: Live) -> bool:
    """A list is written whole (JQ3), so it would detach whatever someone has attached during a scan."""
    found = aws.call("batch", "DescribeJobQueues", jobQueues=[queue.arn])["jobQueues"]
    return [replace(queue, data=data).environment_order for data in found] != [queue.environment_order]


def patience(error: AwsError) -> timedelta:
    """For how long a step that was refused like this is worth planning again."""
    text = f"{error.code} {error}".lower()
    if isinstance(error, RoleNotReady):
        return IAM_PROPAGATES_WITHIN
    if error.denied:
        return timedelta()
    if error.unsure or error.throttled or any(words in text for words in _BUSY):
        return timedelta(minutes=15)
    if error.missing or is_about_a_quota(error) or any(words in text for words in _SAW_STALE_STATE):
        return timedelta(seconds=15)
    return timedelta()


def passing_cause(error: AwsError) -> str:
    if "existing jobqueue relationship" in str(error).lower():
        return "AWS still sees a queue attached"  # (CE24)
    return error.problems[0].cause.rstrip(".")


def is_about_a_member(error: AwsError) -> bool:
    """Whether a queue's list was refused for the state of an environment in it (ER12)."""
    return "must be valid" in str(error).lower()


def is_about_a_quota(error: AwsError) -> bool:
    """Whether Batch says that the account has no room for one more. A denial may quote any words."""
    text = f"{error.code} {error}".lower()
    return not (error.denied or error.throttled) and any(words in text for words in _OVER_QUOTA)
