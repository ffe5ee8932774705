"""Pulumi's property values: secrets, unknowns, and numbers that all arrive as floats."""

from collections.abc import Iterator
from typing import Any

from google.protobuf import json_format
from google.protobuf.struct_pb2 import Struct

from batchwright.model.values import UNKNOWN, Json, Unknown, map_leaves

_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"
_UNKNOWN_TEXT = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_UNKNOWNS = {
    _UNKNOWN_TEXT,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",  # bool
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",  # number
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",  # array
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",  # object
}


def load(struct: Struct) -> Json:
    """Secrets stay wrapped. A null property is an absent one."""
    return {key: _load(item) for key, item in struct.fields.items() if not item.HasField("null_value")}


def _load(value: Any) -> Any:
    match value.WhichOneof("kind"):
        case "struct_value":
            return load(value.struct_value)
        case "list_value":
            return [_load(item) for item in value.list_value.values]
        case "number_value":
            return int(value.number_value) if value.number_value.is_integer() else value.number_value
        case "string_value":
            return UNKNOWN if value.string_value in _UNKNOWNS else value.string_value
        case "bool_value":
            return value.bool_value
    return None


def dump(properties: Json) -> Struct:
    known = map_leaves(properties, lambda leaf: _UNKNOWN_TEXT if isinstance(leaf, Unknown) else leaf)
    return json_format.ParseDict(known, Struct())


def is_secret(value: Any) -> bool:
    return isinstance(value, dict) and value.get(_SIGNATURE) == _SECRET


def secret(value: Any) -> Json:
    return {_SIGNATURE: _SECRET, "value": plain(value)}


def plain(value: Any) -> Any:
    """Without its secret wrappers."""
    if is_secret(value):
        return plain(value.get("value"))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def secret_parts(value: Any) -> Iterator[Any]:
    if is_secret(value):
        yield plain(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from secret_parts(item)


def has_secret(value: Any) -> bool:
    return any(True for _ in secret_parts(value))


def as_secret_as(value: Any, *models: Any) -> Any:
    """Wholly secret if any part of a model is: a drifted secret may have moved within it."""
    return secret(value) if any(map(has_secret, models)) else value
