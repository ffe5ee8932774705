"""The provider's schema. The resources' part comes from the table of argument names."""

import json
from collections.abc import Sequence
from typing import Any

from batchwright.dialects import descriptions
from batchwright.dialects.argument_table import ARGUMENTS, TERRAFORM_TYPES, Argument, Nesting, Type
from batchwright.dialects.arguments import TERRAFORM
from batchwright.plugins.terraform.protocol import pb

KINDS_BY_TYPE = {f"batchwright_{name}": kind for kind, name in TERRAFORM_TYPES.items()}
TABLES = {
    kind: (Argument("id", "id", None, computed=True, output=True), *arguments)
    for kind, arguments in ARGUMENTS.items()
}


def _setting(name: str, type: Type = "string", nesting: Nesting = "one", *members: Argument) -> Argument:
    return Argument(name, name, None, type, nesting, members)


# Where the AWS provider has the setting, it is spelled the same.
SETTINGS = (
    _setting("region"),
    _setting("profile"),
    _setting("stack"),
    _setting("when_busy"),
    _setting("allowed_account_ids", "string", "set"),
    _setting(
        "assume_role",
        "block",
        "list",
        *map(_setting, ("role_arn", "session_name", "external_id", "duration")),
    ),
    _setting("default_tags", "block", "one", _setting("tags", "string", "map")),
    _setting(
        "ignore_tags", "block", "one", *(_setting(name, "string", "set") for name in ("keys", "key_prefixes"))
    ),
    _setting(
        "retention",
        "block",
        "one",
        _setting("keep"),
        _setting("grace"),
        *(
            _setting(name, "string", "set")
            for name in ("scan", "ignore_machines", "only_machines", "ignore_words")
        ),
    ),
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
