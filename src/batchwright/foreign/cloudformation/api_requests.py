"""A Batch resource's properties as its API request, which is how the rules read them."""

from functools import cache
from typing import Any

from batchwright.kinds.compute_environment.request import resources_of
from batchwright.kinds.registry import KINDS
from batchwright.model.service_models import loader
from batchwright.model.values import UNKNOWN, Json, Kind

_ENUMS = ("type", "state", "allocationStrategy")  # CDK writes `managed` (CF26)


@cache
def _model() -> Json:
    found: Json = loader().load_service_model("batch", "service-2")
    return found


def request_of(kind: Kind, properties: Json) -> Json:
    shape = _model()["operations"][KINDS[kind].create_operation]["input"]["shape"]
    request: Json = _converted(properties, shape)
    if kind is Kind.COMPUTE_ENVIRONMENT:
        request["updatePolicy"] = _converted(properties.get("UpdatePolicy", {}), "UpdatePolicy")
    if kind is not Kind.JOB_DEFINITION:
        for block in (request, resources_of(request)):
            block.update({key: block[key].upper() for key in _ENUMS if isinstance(block.get(key), str)})
    return request


def _converted(value: Any, shape_name: str) -> Any:
    """What has another shape than the API's is a value that could not be worked out."""
    shape = _model()["shapes"][shape_name]
    match shape["type"], value:
        case "structure", dict():
            members = {name.lower(): (name, member["shape"]) for name, member in shape["members"].items()}
            known = ((members[key.lower()], item) for key, item in value.items() if key.lower() in members)
            return {name: _converted(item, inner) for (name, inner), item in known}
        case "list", list():
            return [_converted(item, shape["member"]["shape"]) for item in value]
        case "list", str():
            return [value]
        case "integer" | "long", str() if value.isascii() and value.isdecimal() and len(value) < 20:
            return int(value)
        case "boolean", "true" | "false":
            return value == "true"
        case ("map", dict()) | ("string" | "float" | "double", str()):
            return value
    return UNKNOWN
