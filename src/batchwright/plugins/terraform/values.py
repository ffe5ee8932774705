"""Values on the wire, and the private state that goes with each resource."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import msgpack

from batchwright.foreign.dialects.argument_table import Argument
from batchwright.foreign.dialects.arguments import TERRAFORM
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import UNKNOWN, Json, Unknown, map_leaves
from batchwright.plugins.terraform.protocol import pb


class _Decimal(float):
    """A number that a float cannot hold arrives as text, and must go back as that very text."""

    text: str

    def __new__(cls, text: str) -> "_Decimal":
        number = super().__new__(cls, text)
        number.text = text
        return number


def decode(table: Sequence[Argument], value: Any) -> Json | None:
    """Every extension type is an unknown: 0 is a plain one, and 12 a refined one."""
    if value.msgpack:
        found = msgpack.unpackb(value.msgpack, ext_hook=lambda code, data: UNKNOWN)
    else:
        found = json.loads(value.json or "null")
    return None if found is None else conformed(table, found)


def encode(table: Sequence[Argument], values: Json | None) -> Any:
    def on_the_wire(leaf: Any) -> Any:
        if isinstance(leaf, Unknown):
            return msgpack.ExtType(0, b"\0")
        return leaf.text if isinstance(leaf, _Decimal) else repr(leaf) if isinstance(leaf, float) else leaf

    whole = None if values is None else conformed(table, values)
    return pb.DynamicValue(msgpack=msgpack.packb(map_leaves(whole, on_the_wire)))


def conformed(table: Sequence[Argument], values: Mapping[str, Any]) -> Json:
    """With every argument of the table and no other. An absent list of blocks is empty, never null."""
    return {argument.terraform: _conformed(argument, values.get(argument.terraform)) for argument in table}


def _conformed(argument: Argument, value: Any) -> Any:
    if argument.type in ("integer", "float") and isinstance(value, str):
        return _Decimal(value)
    if argument.type != "block" or isinstance(value, Unknown):
        return value
    if not TERRAFORM.is_list(argument):
        return None if value is None else conformed(argument.members, value)
    return [
        item if isinstance(item, Unknown) else conformed(argument.members, item or {}) for item in value or ()
    ]


@dataclass(frozen=True)
class Private:
    """A stored format: it sits in users' state files, so a new field needs a default."""

    instance: str | None = None  # see `Instance`
    follows_provider_region: bool = False
    moved: bool = False  # from the AWS provider
    import_id: str | None = None  # see `ResourceSpec`
    # Only in a plan. Terraform passes these on to a delete, but never to a create.
    creating: bool = False
    plan_id: str | None = None  # names the plan's note
    claims: Json | None = None  # what the plan had found of this name so far, in case its note is missing
    is_building: bool = False
    is_destroy: bool = False  # the command is known to be `destroy`

    @property
    def stored(self) -> "Private":
        return Private(self.instance, self.follows_provider_region, self.moved, self.import_id)

    @classmethod
    def decode(cls, data: bytes) -> "Private":
        try:
            found = json.loads(data or "{}") or {}
            return cls(**{field.name: found[field.name] for field in fields(cls) if field.name in found})
        except (ValueError, TypeError):
            remedy = "Remove the resource from the state, and import it again."
            raise BatchwrightError("The resource's private state is damaged", remedy) from None

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()
