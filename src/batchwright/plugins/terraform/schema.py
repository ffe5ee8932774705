"""The provider's schema. The resources' part comes from the table of argument names."""

import json
from collections.abc import Sequence
from typing import Any

from batchwright.foreign.dialects import descriptions
from batchwright.foreign.dialects.argument_table import ARGUMENTS, TERRAFORM_TYPES, Argument
from batchwright.foreign.dialects.arguments import TERRAFORM
from batchwright.foreign.dialects.common_settings import COMMON_SETTINGS, setting, strings
from batchwright.plugins.terraform.protocol import pb

KINDS_BY_TYPE = {f"batchwright_{name}": kind for kind, name in TERRAFORM_TYPES.items()}
TABLES = {
    kind: (Argument("id", "id", None, computed=True, output=True), *arguments)
    for kind, arguments in ARGUMENTS.items()
}

# The AWS provider's names for the endpoints of the services that Batchwright calls, and botocore's for each.
ENDPOINTS = {
    **{name: name for name in ("autoscaling", "batch", "cloudformation", "cloudwatch", "ec2", "ecr")},
    **{name: name for name in ("ecs", "eks", "eventbridgev2", "iam", "lambda", "pipes", "scheduler")},
    **{name: name for name in ("ssm", "sts")},
    **dict.fromkeys(("events", "eventbridge", "cloudwatchevents"), "events"),
    **dict.fromkeys(("logs", "cloudwatchlog", "cloudwatchlogs"), "logs"),
    **dict.fromkeys(("resourcegroupstaggingapi", "resourcegroupstagging"), "resourcegroupstaggingapi"),
    **dict.fromkeys(("s3", "s3api"), "s3"),
    "secretsmanager": "secretsmanager",
    **dict.fromkeys(("sfn", "stepfunctions"), "stepfunctions"),
}
# These are lists in the AWS provider, but botocore reads one file of each kind.
ONE_FILE = ("shared_config_files", "shared_credentials_files")
_ROLE = (*strings("role_arn", "session_name", "duration", "policy"), setting("policy_arns", nesting="set"))
_ASSUMED_ROLE = (
    *_ROLE,
    *strings("external_id", "source_identity"),
    setting("tags", nesting="map"),
    setting("transitive_tag_keys", nesting="set"),
)
_WEB_IDENTITY = (*_ROLE, *strings("web_identity_token", "web_identity_token_file"))

# Where the AWS provider has the setting, it is spelled the same.
SETTINGS = (
    *strings("region", "profile", "access_key", "secret_key", "token", "sts_region", "custom_ca_bundle"),
    *strings(*ONE_FILE, nesting="list"),
    setting("endpoints", "block", "list", *strings(*ENDPOINTS)),
    setting("assume_role", "block", "list", *_ASSUMED_ROLE),
    setting("assume_role_with_web_identity", "block", "one", *_WEB_IDENTITY),
    *COMMON_SETTINGS,
)

_WIRE_TYPES = {
    "string": "string",
    "json": "string",
    "integer": "number",
    "float": "number",
    "boolean": "bool",
}


def provider_schema() -> Any:
    return pb.Schema(block=_block(SETTINGS, "provider", descriptions.PROVIDER))


def resource_schemas() -> dict[str, Any]:
    return {
        name: pb.Schema(
            version=0, block=_block(TABLES[kind], TERRAFORM_TYPES[kind], descriptions.RESOURCES[kind])
        )
        for name, kind in KINDS_BY_TYPE.items()
    }


def _block(table: Sequence[Argument], name: str, description: str) -> Any:
    return pb.Schema.Block(
        attributes=[_attribute(argument, name) for argument in table if argument.type != "block"],
        block_types=[_nested(argument, name) for argument in table if argument.type == "block"],
        description=description,
    )


def _attribute(argument: Argument, owner: str) -> Any:
    item = _WIRE_TYPES[argument.type]
    return pb.Schema.Attribute(
        name=argument.terraform,
        type=json.dumps(item if argument.nesting == "one" else [argument.nesting, item]).encode(),
        required=argument.required,
        optional=not argument.required and not argument.output,
        computed=argument.computed,
        description=descriptions.of(owner, argument.terraform),
    )


def _nested(argument: Argument, owner: str) -> Any:
    block = _block(argument.members, argument.terraform, descriptions.of(owner, argument.terraform))
    if not TERRAFORM.is_list(argument):
        return pb.Schema.NestedBlock(type_name=argument.terraform, block=block, nesting="SINGLE")
    return pb.Schema.NestedBlock(
        type_name=argument.terraform,
        block=block,
        nesting="SET" if argument.nesting == "set" else "LIST",
        min_items=int(argument.required),
        max_items=1 if argument.nesting == "one" else argument.most,
    )
