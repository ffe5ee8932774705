"""What a CloudFormation stack manages, with its nested stacks (CF16, CF17, CF28)."""

import re
from dataclasses import dataclass, field

from batchwright.aws import cloudformation
from batchwright.aws.client import Aws
from batchwright.foreign.dialects.cloudformation_types import TYPES, name_of
from batchwright.model.problems import Problem
from batchwright.model.values import Kind
from batchwright.model.words import listed

_REVISION = re.compile(r":job-definition/.+:(\d+)$")
_KINDS = {name: kind for kind, name in TYPES.items()}
# CDK makes these inside a construct, and deletes them with it.
_SUPPORTS = (
    *("AWS::IAM::Role", "AWS::IAM::Policy", "AWS::IAM::InstanceProfile"),
    *("AWS::EC2::SecurityGroup", "AWS::Logs::LogGroup"),
)


@dataclass
class Members:
    """By logical id. In a nested stack, that follows the stack's own and a dot."""

    stack: str
    ours: dict[str, tuple[Kind, str]] = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    supports: list[str] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)


def members_of(aws: Aws, name: str) -> Members:
    stack = cloudformation.stack(aws, name)
    members = Members(stack["StackName"])
    values = {one["ParameterKey"]: one.get("ParameterValue") for one in stack.get("Parameters", ())}
    if hidden := [key for key, value in values.items() if value == cloudformation.HIDDEN]:
        cause = (
            f"The file may hold the values of NoEcho parameters, which cannot be recognised: {listed(hidden)}"
        )
        members.notes.append(Problem(cause, "Read it before you commit it."))
    pending = [("", stack["StackId"])]
    for path, stack_id in pending:
        for resource in cloudformation.resources(aws, stack_id):
            origin, type_name = path + resource["LogicalResourceId"], resource["ResourceType"]
            if type_name == cloudformation.NESTED_STACK:
                pending.append((f"{origin}.", resource["PhysicalResourceId"]))
            elif type_name in _KINDS:
                members.ours[origin] = _KINDS[type_name], name_of(resource["PhysicalResourceId"])
                if found := _REVISION.search(resource["PhysicalResourceId"]):
                    members.revisions[origin] = int(found[1])
            elif type_name in _SUPPORTS:
                members.supports.append(origin)
    return members
