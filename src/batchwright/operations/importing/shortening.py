"""A request without what AWS fills in by itself, in the order in which it was written."""

from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model.compare import DOCUMENTS
from batchwright.model.values import Json, Kind

_MEANINGFUL_WHEN_EMPTY = ("emptyDir", "host", "fairsharePolicy")
_VARIABLES = ("environment", "env")


def shortened(kind: Kind, request: Json) -> Json:
    short = _fields(kind, request)
    short.pop(KINDS[kind].name_field, None)
    KINDS[kind].importing.shorten(short, request)
    return short


def _fields(kind: Kind, given: Json) -> Json:
    """The normaliser's rules go by field name, so it can be asked about one field at a time."""
    short: Json = {}
    for key, value in given.items():
        normal = KINDS[kind].request.normalised({key: value}).get(key)
        if key in DOCUMENTS and normal is not None:
            short[key] = value
        elif isinstance(value, dict) and normal != value:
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
    kept = [item for item in items if KINDS[kind].request.normalised({key: [item]})]
    if key in _VARIABLES:
        kept.sort(key=_variable_order)
    return [_fields(kind, item) if isinstance(item, dict) else item for item in kept]


def _variable_order(variable: Any) -> tuple[bool, str]:
    """AWS shuffles them (RB7). Kubernetes expands `$(NAME)` only from those before, so such ones go last."""
    fields = variable if isinstance(variable, dict) else {}
    return (True, "") if "$(" in str(fields.get("value")) else (False, str(fields.get("name")))
