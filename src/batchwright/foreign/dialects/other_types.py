"""Requests from the recorded attributes of `aws_launch_template` and `aws_sfn_state_machine`.

Terraform and Pulumi name these as the API does, but for letter case and a few exceptions, so the API's own
shape leads the way. Any value may be `Unknown`.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

from batchwright.foreign.dialects.arguments import Translation
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, Kind, Unknown
from batchwright.parsing.reader import Shape
from batchwright.parsing.shapes import read_request, request_shape

OTHER_TYPES = {
    "aws_launch_template": Kind.LAUNCH_TEMPLATE,
    "aws:ec2/launchTemplate:LaunchTemplate": Kind.LAUNCH_TEMPLATE,
    "aws_sfn_state_machine": Kind.STATE_MACHINE,
    "aws:sfn/stateMachine:StateMachine": Kind.STATE_MACHINE,
}

_RENAMED = {
    "vpcsecuritygroupids": "securitygroupids",
    "securitygroupnames": "securitygroups",
    "securitygroups": "groups",
    "ipv4addresses": "privateipaddresses",
    "ipv4addresscount": "secondaryprivateipaddresscount",
    "logdestination": "destinations",
}
_NOT_SENT = {
    *("id", "arn", "name", "nameprefix", "region", "tags", "tagsall", "timeouts", "description"),
    *("defaultversion", "latestversion", "updatedefaultversion"),
    *("creationdate", "revisionid", "statemachineversionarn", "status"),
}
_ZERO_IS_A_VALUE = ("DeviceIndex",)
_HOLDS_THE_SCALAR = {"PrivateIpAddressSpecification": "PrivateIpAddress"}  # else it is the first member


def read(kind: Kind, attributes: Mapping[str, Any]) -> Translation:
    """Never raises. A state holds `false`, 0 and `""` for what is unset, so those are left out."""
    given = {key: value for key, value in attributes.items() if _folded(key) not in _NOT_SENT}
    unknown: list[str] = []
    shape, name = request_shape(kind), attributes.get("name")
    errors: tuple[Problem, ...] = ()
    if kind is Kind.LAUNCH_TEMPLATE:
        data = _converted(given, shape.members["LaunchTemplateData"], unknown) or {}
        readable, request = {"UserData": data.pop("UserData", None)}, {"LaunchTemplateData": data}
    else:
        readable = {"definition": given.pop("definition", None)}
        request = _converted(given, shape, unknown) or {}
    try:
        request = read_request(kind, request, "attributes")[0]
    except BatchwrightError as error:
        errors = error.problems
    try:  # even after an error, because the caller needs to know which fields are secret
        request.get("LaunchTemplateData", request).update(_decoded(readable))
    except (ValueError, RecursionError):
        errors = (Problem(f"its {next(iter(readable))} cannot be decoded"),)
    warnings = tuple(Problem(f"the attribute {key} is not known here, and is left out") for key in unknown)
    return Translation(name, request, attributes.get("tags") or {}, errors=errors, warnings=warnings)


def _decoded(fields: Json) -> Json:
    def decode(field: str, text: str) -> Any:
        return json.loads(text) if field == "definition" else base64.b64decode(text).decode(errors="replace")

    return {key: decode(key, text) if isinstance(text, str) else text for key, text in fields.items() if text}


def _folded(key: str) -> str:
    return key.replace("_", "").lower()


def _converted(value: Any, shape: Shape, unknown: list[str]) -> Any:
    if isinstance(value, Unknown) or value in (None, "", [], {}):
        return value or None
    if shape.type == "list" and shape.item:
        if shape.item.name == "Tag" and isinstance(value, dict):
            return [{"Key": key, "Value": text} for key, text in value.items()]
        items = (
            _converted(item, shape.item, unknown) for item in (value if isinstance(value, list) else [value])
        )
        return [item for item in items if item is not None] or None
    if shape.type != "structure":
        return value
    if isinstance(value, list):  # a block
        return _converted(value[0], shape, unknown)
    if not isinstance(value, dict):  # a list of addresses, where the API has a list of structures
        only = _HOLDS_THE_SCALAR.get(shape.name, next(iter(shape.members)))
        return {only: _converted(value, shape.members[only], unknown)}
    fields = {}
    for key, item in value.items():
        spellings = (_folded(key), _RENAMED.get(_folded(key), ""), _folded(key) + "s")
        member = next(filter(None, map(shape.by_lower_case.get, spellings)), None)
        if member is None:
            unknown += [key] if item else []
        elif item or (item == 0 and member in _ZERO_IS_A_VALUE):
            fields[member] = _converted(item, shape.members[member], unknown)
    return {key: item for key, item in fields.items() if item is not None} or None
