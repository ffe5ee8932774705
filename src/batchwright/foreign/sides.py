"""One resource's values, in either tool's spelling, as the neutral `Side` and what follows from it."""

import re
from collections.abc import Iterable
from typing import Any

from batchwright.foreign.dialects.argument_table import ARGUMENTS, PULUMI_AWS_TYPES, TERRAFORM_TYPES
from batchwright.foreign.dialects.arguments import Dialect
from batchwright.foreign.dialects.pulumi_package import TOKENS
from batchwright.foreign.dialects.spelling import camel
from batchwright.foreign.planned import Location, Role, Side
from batchwright.model.mentions import REVISION_ARN
from batchwright.model.values import Json, Kind, leaves, name_in

BATCH_KINDS = {
    Role.JOB_DEFINITION: Kind.JOB_DEFINITION,
    Role.ENVIRONMENT: Kind.COMPUTE_ENVIRONMENT,
    Role.QUEUE: Kind.JOB_QUEUE,
}
# The types that the rules know, each as Terraform and as Pulumi names it.
_TYPES = (
    *((role, f"aws_batch_{TERRAFORM_TYPES[k]}", PULUMI_AWS_TYPES[k]) for role, k in BATCH_KINDS.items()),
    *((role, f"batchwright_{TERRAFORM_TYPES[k]}", TOKENS[k]) for role, k in BATCH_KINDS.items()),
    (Role.TEMPLATE, "aws_launch_template", "aws:ec2/launchTemplate:LaunchTemplate"),
    (Role.MACHINE, "aws_sfn_state_machine", "aws:sfn/stateMachine:StateMachine"),
    (Role.RULE, "aws_cloudwatch_event_rule", "aws:cloudwatch/eventRule:EventRule"),
    (Role.RULE_TARGET, "aws_cloudwatch_event_target", "aws:cloudwatch/eventTarget:EventTarget"),
    (Role.SCHEDULE, "aws_scheduler_schedule", "aws:scheduler/schedule:Schedule"),
    (Role.PIPE, "aws_pipes_pipe", "aws:pipes/pipe:Pipe"),
    (Role.FUNCTION, "aws_lambda_function", "aws:lambda/function:Function"),
    (Role.IAM_ROLE, "aws_iam_role", "aws:iam/role:Role"),
    (Role.POLICY, "aws_iam_role_policy", "aws:iam/rolePolicy:RolePolicy"),
    (Role.POLICY, "aws_iam_role_policy_attachment", "aws:iam/rolePolicyAttachment:RolePolicyAttachment"),
    (Role.POLICY, "aws_iam_policy_attachment", "aws:iam/policyAttachment:PolicyAttachment"),
    (Role.INSTANCE_PROFILE, "aws_iam_instance_profile", "aws:iam/instanceProfile:InstanceProfile"),
    (Role.SECURITY_GROUP, "aws_security_group", "aws:ec2/securityGroup:SecurityGroup"),
    (Role.LOG_GROUP, "aws_cloudwatch_log_group", "aws:cloudwatch/logGroup:LogGroup"),
)
_ROLES = {name: role for role, *names in _TYPES for name in names}
# A change of these alone makes no revision and no template version.
_NOT_CONTENT = {"id", "arn", "arnPrefix", "revision", "latestVersion", "region", "tags", "tagsAll"}
_PROSE = {"description", "name", "tags", "tagsAll"}
_ARN = re.compile(r"arn:[\w-]+:[\w-]+:([\w-]*):(\d*):")


def role_of(type_name: str, values: Any) -> Role | None:
    """None for a resource that no rule looks at."""
    if type_name in _ROLES:
        return _ROLES[type_name]
    return Role.OTHER if type_name.startswith("aws") and names_a_revision(values) else None


def side(dialect: Dialect, role: Role, arguments: Json, outputs: Json | None = None) -> Side:
    attributes = {camel(key): value for key, value in {**arguments, **(outputs or {})}.items()}
    name = attributes.get("name")
    if role in BATCH_KINDS:
        given = dialect.read(BATCH_KINDS[role], arguments)
        name = name or given.name or attributes.get("computeEnvironmentName")
        request = given.request
        if policy := _block(arguments.get("update_policy") or arguments.get("updatePolicy")):
            request = {**request, "updatePolicy": policy}
        compute = _block((outputs or {}).get("computeResources") or attributes.get("computeResources"))
        attributes["desiredVcpus"] = compute.get("desiredVcpus") if isinstance(compute, dict) else None
    elif role is Role.MACHINE:
        request = {"definition": attributes.get("definition")}
    else:
        request = {key: value for key, value in _camel_keys(arguments).items() if key not in _PROSE}
    if not name and role in BATCH_KINDS and isinstance(arn := attributes.get("arn"), str):
        name = name_in(arn).partition(":")[0]
    if role is Role.RULE_TARGET:
        name = qualified(attributes.get("eventBusName"), attributes.get("rule"))
    elif role is Role.SCHEDULE:
        name = qualified(attributes.get("groupName"), name)
    elif role is Role.FUNCTION:
        name = attributes.get("functionName", name)
    return Side(name if isinstance(name, str) and name else None, request, attributes)


def qualified(group: Any, name: Any) -> Any:
    """The name with its bus or schedule group before it, as a scan gives it."""
    group = group.rpartition("event-bus/")[2] if isinstance(group, str) else ""
    return f"{group}/{name}" if group not in ("", "default") and isinstance(name, str) else name


def _block(value: Any) -> Any:
    return _camel_keys(next(iter(value), None) if isinstance(value, list) else value)


def _camel_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {camel(key): _camel_keys(item) for key, item in value.items()}
    return [_camel_keys(item) for item in value] if isinstance(value, list) else value


def names_a_revision(values: Any) -> bool:
    return any(isinstance(leaf, str) and REVISION_ARN.search(leaf) for leaf in leaves(values))


def content(arguments: Iterable[str]) -> frozenset[str]:
    return frozenset(map(camel, arguments)) - _NOT_CONTENT


def differing(before: Json, after: Json) -> list[str]:
    return [key for key in {**before, **after} if _set_only(before.get(key)) != _set_only(after.get(key))]


def _set_only(value: Any) -> Any:
    """The provider stores "", 0, false or [] for what is unset. An empty block is still a block."""
    if isinstance(value, dict):
        return {key: found for key, item in value.items() if (found := _set_only(item)) is not None} or None
    return ([_set_only(item) for item in value] if isinstance(value, list) else value) or None


def empty_blocks(dialect: Dialect, arguments: Json) -> tuple[str, ...]:
    """The blocks of a job definition that are written, and hold no value."""
    names = (dialect.name_of(item) for item in ARGUMENTS[Kind.JOB_DEFINITION] if item.type == "block")
    given = ((name, arguments.get(name)) for name in names)
    return tuple(name for name, block in given if block not in (None, []) and not any(leaves(block)))


def location(role: Role, resource: Side | None, region: str | None) -> Location:
    """`region` is the provider's."""
    attributes = resource.attributes if resource else {}
    if isinstance(own := attributes.get("region"), str) and own:
        region = own
    arns = (attributes.get(key) for key in ("arn", "id"))
    found = next((match for arn in arns if isinstance(arn, str) and (match := _ARN.match(arn))), None)
    if found is None:
        return Location(None, region)
    if role is Role.RULE_TARGET:  # its `arn` is that of what it starts, which may be elsewhere
        return Location(None, region or found[1] or None)
    return Location(found[2] or None, found[1] or region)
