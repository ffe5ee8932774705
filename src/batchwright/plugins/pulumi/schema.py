"""The package schema, from which Pulumi generates SDKs for other languages."""

from collections.abc import Sequence

from batchwright._version import __version__
from batchwright.foreign.dialects import descriptions
from batchwright.foreign.dialects.argument_table import ARGUMENTS, PULUMI_TYPES, TERRAFORM_TYPES, Argument
from batchwright.foreign.dialects.pulumi_package import PACKAGE, SETTINGS, TOKENS
from batchwright.kinds.registry import KINDS
from batchwright.model.values import Json, Kind

_SCALARS = {"float": "number", "json": "string"}
_ALWAYS_SET = ("name", "region")
# `pulumi package add` writes an SDK into the project, so none of these names is looked up in a registry.
_LANGUAGES: Json = {
    # As in pulumi-aws, `tfbridge20` leaves `Args` off the names of TypeScript's nested types.
    "nodejs": {"packageName": f"@pulumi/{PACKAGE}", "compatibility": "tfbridge20"},
    "python": {"packageName": f"pulumi_{PACKAGE}", "pyproject": {"enabled": True}},
    "go": {"importBasePath": f"{PACKAGE}.local/sdk/go/{PACKAGE}", "generateResourceContainerTypes": True},
    "csharp": {"rootNamespace": "Pulumi"},
    "java": {"basePackage": "com.pulumi"},
}


def package_schema() -> Json:
    types: Json = {}
    settings = _properties("Provider", "provider", SETTINGS, types)
    return {
        "name": PACKAGE,
        "displayName": "Batchwright",
        "version": __version__,
        "description": "AWS Batch resources that change without breaking running work.",
        "license": "Apache-2.0",
        "config": {"variables": settings},
        "provider": {"type": "object", "inputProperties": settings},
        "resources": {token: _resource(kind, types) for kind, token in TOKENS.items()},
        "types": types,
        "language": {name: {**options, "respectSchemaVersion": True} for name, options in _LANGUAGES.items()},
    }


def _resource(kind: Kind, types: Json) -> Json:
    table, name = ARGUMENTS[kind], PULUMI_TYPES[kind]
    inputs = _properties(name, TERRAFORM_TYPES[kind], [item for item in table if not item.output], types)
    for key in _ALWAYS_SET:
        inputs[key]["willReplaceOnChanges"] = True
    return {
        "description": f"An AWS Batch {KINDS[kind].noun}, with the arguments of `aws.batch.{name}`. "
        "Its id is its name.",
        "type": "object",
        "inputProperties": inputs,
        "requiredInputs": [item.pulumi for item in table if item.required and item.pulumi != "name"],
        "properties": _properties(name, TERRAFORM_TYPES[kind], table, types),
        "required": [
            item.pulumi for item in table if item.required or item.output or item.pulumi in _ALWAYS_SET
        ],
    }


def _properties(owner: str, block: str, table: Sequence[Argument], types: Json) -> Json:
    """`owner` is the type's name, and `block` Terraform's for it. Adds the types of blocks to `types`."""
    return {
        item.pulumi: {**_type(owner, item, types), "description": descriptions.of(block, item.terraform)}
        for item in table
    }


def _type(owner: str, argument: Argument, types: Json) -> Json:
    item: Json = {"type": _SCALARS.get(argument.type, argument.type)}
    if argument.type == "block":
        name = argument.pulumi_type(owner)
        token = f"{PACKAGE}:index:{name}"
        types[token] = {
            "type": "object",
            "properties": _properties(name, argument.terraform, argument.members, types),
            "required": [member.pulumi for member in argument.members if member.required],
        }
        item = {"$ref": f"#/types/{token}"}
    if argument.nesting == "map":
        return {"type": "object", "additionalProperties": item}
    return item if argument.nesting == "one" else {"type": "array", "items": item}
