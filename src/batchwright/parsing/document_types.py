"""Gives the unquoted values in a request's JSON documents their types.

The reader leaves each such value as its node, because the type depends on the place: `0.10` is a number,
except where AWS takes only text.
"""

from collections.abc import Iterable
from typing import Any

from batchwright.kinds.state_machine.typed_fields import TypedField, typed_fields, typed_fields_of_job
from batchwright.model.values import Deferred, Json, as_list, map_leaves, mappings_in
from batchwright.parsing.nodes import FAILED, Node, typed
from batchwright.parsing.reader import Reader


def settle_types(request: Json, reader: Reader) -> None:
    """Changes the request in place."""
    _settle(request, "definition", typed_fields(request.get("definition")), reader)
    _settle(request, "EventPattern", (), reader)
    for _, target in mappings_in([*as_list(request.get("Target")), *as_list(request.get("Targets"))]):
        is_a_job = "BatchParameters" in target or str(target.get("Arn")).endswith(":batch:submitJob")
        _settle(target, "Input", typed_fields_of_job(target.get("Input")) if is_a_job else (), reader)


def _settle(holder: Json, key: str, fields: Iterable[TypedField], reader: Reader) -> None:
    if key not in holder:
        return
    for found in fields:
        value = found.holder[found.key]
        found.holder[found.key] = _as_text(value) if found.type == "text" else _as_a(found.type, value)
    document = holder[key]
    if isinstance(document, dict | list):
        holder[key] = map_leaves(document, lambda leaf: _typed(leaf, reader))
    elif isinstance(document, Node) and isinstance(typed(document.value), bool):
        holder[key] = document.value.lower()
    else:  # One value alone is the text to send, which is also how AWS returns it.
        holder[key] = _as_text(document)


def _as_text(value: Any) -> Any:
    if isinstance(value, Deferred):
        return Deferred(value.parts)
    return value.value if isinstance(value, Node) else value


def _as_a(expected: str, value: Any) -> Any:
    """Reads `Seconds: "30"` and `End: "true"` as the rest of a stack file would: AWS refuses the text."""
    found = typed(value.strip()) if isinstance(value, str) else None
    return found if type(found) in ((bool,) if expected == "boolean" else (int, float)) else value


def _typed(leaf: Any, reader: Reader) -> Any:
    if not isinstance(leaf, Node):
        return leaf
    value = typed(leaf.value)
    if isinstance(value, str):
        reader.report.error(
            leaf, f"the number {value} is too large to send", "Put it in quotes if it is text."
        )
        return FAILED
    if isinstance(value, float) and _digits(leaf.value) != _digits(str(value)):
        reader.report.warn(
            leaf, f"the number {leaf.value} is rounded to {value}", "Put it in quotes to keep every digit."
        )
    if not isinstance(value, bool):
        reader.derive(leaf.value, [str(value)])
    return value


def _digits(number: str) -> str:
    """The significant ones."""
    return number.lower().partition("e")[0].replace(".", "").strip("+-0")
