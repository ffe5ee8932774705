"""Refusals of a write that are not about the caller's right to make that write (IA2, IA4)."""

import re
from datetime import timedelta

from batchwright.aws.errors import AwsError
from batchwright.model.compare import flatten
from batchwright.model.problems import Problem
from batchwright.model.values import Json, values_under

IAM_PROPAGATES_WITHIN = timedelta(minutes=2)

_TRUST = "Check that {{role}} exists, and that its trust policy allows {}.amazonaws.com."
# What a service says of a role that it is given, and what the role then needs (IA2, EB14).
_ROLE_NEEDS = {
    "authorized to create managed-rule": (
        "Allow {role} events:PutRule, events:PutTargets and events:DescribeRule on the rule that each "
        ".sync task uses, which for Batch is StepFunctionsGetEventsForBatchJobsRule."
    ),
    "authorized to access the log destination": (
        "Allow {role} logs:CreateLogDelivery, GetLogDelivery, UpdateLogDelivery, DeleteLogDelivery, "
        "ListLogDeliveries, PutResourcePolicy, DescribeResourcePolicies and DescribeLogGroups on every "
        "resource. If it has them, the account's CloudWatch Logs resource policies may be full."
    ),
    "authorized to assume the provided role": _TRUST.format("states"),
    "allow aws eventbridge scheduler to assume the role": _TRUST.format("scheduler"),
    "cannot be assumed by principal": _TRUST.format("events"),
}
_IAM_DENIAL = re.compile(
    r"(?:User: (?P<who>\S+) is )?not authorized to perform:? (?P<action>[\w-]+:\w+)"
    r"(?: on resource: (?P<resource>[^\s,]*[^\s,.]))?",
    re.IGNORECASE,
)
_SESSION_OF_ROLE = re.compile(r":assumed-role/([^/]+)/")


class RoleNotReady(AwsError):
    """A role that the request names lacks something. If it was just made or changed, that passes."""

    @property
    def denied(self) -> bool:
        return False  # the caller was not


def with_true_cause(error: AwsError, action: str, request: Json) -> AwsError:
    """The same error, unless it is about a role in `request`, or about an action other than `action`."""
    message = error.message
    denial = _IAM_DENIAL.search(message)
    if denial and denial["action"].lower() == action.lower():
        return error
    if remedy := _remedy_for_given_role(message, request) or _remedy_for_passed_role(denial, request):
        cause = f"{action} was refused because of a role that it names: {message}"
        return RoleNotReady(Problem(cause, remedy), code=error.code)
    if denial:
        remedy = f"Allow {_permission(denial)} for these credentials."
        return AwsError(Problem(error.problems[0].cause, remedy), code=error.code)
    return error


def _remedy_for_given_role(message: str, request: Json) -> str | None:
    # An update sends the role only if it changes.
    quoted = re.search(r"arn:[\w-]+:iam::\d+:role/[\w+=,.@/-]*\w", message)
    arn = request.get("roleArn") or (quoted and quoted[0]) or next(values_under(request, "RoleArn"), None)
    role = f"the role {arn}" if arn else "the role in the state machine's roleArn"
    needs = (remedy for words, remedy in _ROLE_NEEDS.items() if words in message.lower())
    return next((remedy.format(role=role) for remedy in needs), None)


def _remedy_for_passed_role(denial: re.Match[str] | None, request: Json) -> str | None:
    if denial is None:
        return None
    if denial["action"].lower() == "sts:assumerole":  # no write has the caller assume a role
        role = f"the role {denial['resource']}" if denial["resource"] else "the role"
        return f"Check that {role} exists, and that its trust policy allows {denial['who'] or 'the service'}."
    session = _SESSION_OF_ROLE.search(denial["who"] or "")
    if session is None or denial["action"].lower() == "iam:passrole":  # passing is always the caller's
        return None
    for path, role in flatten(request).items():
        if path.endswith(("Role", "RoleArn", "roleArn")) and _name(role) == session[1]:
            return f"Allow the role {role} {_permission(denial)}."
    return None


def _name(role: object) -> str:
    return str(role).rpartition("/")[2]


def _permission(denial: re.Match[str]) -> str:
    return f"{denial['action']} on {denial['resource']}" if denial["resource"] else denial["action"]
