"""A request without what AWS fills in by itself, in the order in which it was written."""

from typing import Any

from batchwright.kinds._old_rules import RULES
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.registry import KINDS
from batchwright.model.values import Json, Kind

_MEANINGFUL_WHEN_EMPTY = ("emptyDir", "host", "fairsharePolicy")
_DEFAULT_IMAGES = ([{"imageType": "ECS_AL2023"}], [{"imageType": "EKS_AL2023"}])  # (CE31)
_VARIABLES = ("environment", "env")
_IMPLIED_TYPES = ("container", "multinode", "MANAGED")


def shortened(kind: Kind, request: Json) -> Json:
    short = _fields(kind, request)
    short.pop(KINDS[kind].name_field, None)
    if short.get("type") in _IMPLIED_TYPES:
        del short["type"]
    if request.get("publish") is True:
        short["publish"] = True
    if kind is Kind.LAUNCH_TEMPLATE:
        short.setdefault("LaunchTemplateData", {})
    if "serviceEnvironmentOrder" not in short:
        short.pop("jobQueueType", None)  # follows from its environments (JQ10)
    resources = compute_environment.resources_of(short)
    if resources.get("ec2Configuration") in _DEFAULT_IMAGES:
        del resources["ec2Configuration"]
    return short


def _fields(kind: Kind, given: Json) -> Json:
    """The normaliser's rules go by field name, so it can be asked about one field at a time."""
    short: Json = {}
    for key, value in given.items():
        normal = RULES[kind].normalised({key: value}).get(key)
        if isinstance(value, dict) and normal != value:
            inner = _fields(kind, value)
            if key in _MEANINGFUL_WHEN_EMPTY or (inner and normal is not None):
                short[key] = inner
        elif isinstance(value, list) and normal:
            short[key] = _items(kind, key, value)
        elif normal is not None:
            short[key] = normal
    if short.get("evaluateOnExit") and "attempts" in given:  # required beside it, even at its default
        short = {"attempts": given["attempts"], **short}
    return short


def _items(kind: Kind, key: str, items: list[Any]) -> list[Any]:
    if not any(isinstance(item, dict) for item in items):
        return items
    kept = [item for item in items if RULES[kind].normalised({key: [item]})]
    if key in _VARIABLES:
        kept.sort(key=_variable_order)
    return [_fields(kind, item) if isinstance(item, dict) else item for item in kept]


def _variable_order(variable: Any) -> tuple[bool, str]:
    """AWS shuffles them (RB7). Kubernetes expands `$(NAME)` only from those before, so such ones go last."""
    fields = variable if isinstance(variable, dict) else {}
    return (True, "") if "$(" in str(fields.get("value")) else (False, str(fields.get("name")))
