"""Requests and replies as plain dictionaries."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Doc = dict[str, Any]
T = TypeVar("T")
_SCALARS = frozenset({str, int, float, bool})


def clone(value: T) -> T:
    """A deep copy of JSON-like data, several times faster than `copy.deepcopy`."""
    copied: Any = value
    if isinstance(value, dict):
        copied = {key: item if type(item) in _SCALARS else clone(item) for key, item in value.items()}
    elif isinstance(value, (list, tuple)):
        copied = [item if type(item) in _SCALARS else clone(item) for item in value]
    return copied  # type: ignore[no-any-return]


def present(**fields: Any) -> Doc:
    """AWS leaves out what has no value."""
    return {key: value for key, value in fields.items() if value is not None}


def pick(document: Doc, *keys: str) -> Doc:
    return {key: document[key] for key in keys if key in document}


def omit(document: Doc, *keys: str) -> Doc:
    return {key: value for key, value in document.items() if key not in keys}


def tags_from_pairs(pairs: Iterable[Doc], key: str = "Key", value: str = "Value") -> dict[str, str]:
    return {pair.get(key, ""): pair.get(value, "") for pair in pairs}


def tags_as_pairs(tags: dict[str, str], key: str = "Key", value: str = "Value") -> list[Doc]:
    return [{key: name, value: text} for name, text in tags.items()]


def lower_camel(value: Any) -> Any:
    """A Batch request as Step Functions and Scheduler spell it (SF9), in Batch's own spelling."""
    return _recased(value, str.lower, ("Parameters", "Tags"))


def upper_camel(value: Any) -> Any:
    """A Batch reply as Step Functions spells it."""
    return _recased(value, str.upper, ("parameters", "tags"))


def _recased(value: Any, case: Callable[[str], str], kept: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_recased(item, case, kept) for item in value]
    if not isinstance(value, dict):
        return value
    return {case(k[:1]) + k[1:]: v if k in kept else _recased(v, case, kept) for k, v in value.items()}
