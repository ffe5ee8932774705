"""A parsed document that remembers where each value was written, and how."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Deferred, Path, Unknown

DEEPEST = 100
MOST_WRITTEN_VALUES = 1_000_000  # in one document
MOST_VALUES = 5_000_000  # with every copy counted
CHARACTERS_PER_VALUE = 32  # a long text counts as several values

# Stands in for a value whose error has been reported, so that no rule reports it again.
FAILED = Unknown("(invalid)")

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})|0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LONGEST_QUOTE = 100


@dataclass(slots=True)
class Node:
    """`value` is None, text as it was typed, a list or dict of nodes, `Deferred` or `Unknown`.

    The `line` of a mapping's value is that of its key, and 0 if there is no file.
    """

    value: Any
    file: str
    line: int
    plain: bool = False  # unquoted, so it may be a number or a boolean
    data: bool = False  # looked up or already expanded, so never expanded

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def holding(self, value: Any, plain: bool = False) -> "Node":
        """A node at this file and line, whose value is data and so is never expanded."""
        return Node(value, self.file, self.line, plain, True)


def fatal(at: Node, cause: str, remedy: str) -> BatchwrightError:
    """The error for a fault after which the rest of a document cannot be read."""
    return BatchwrightError(cause, remedy, at.place)


def too_deep(at: Node) -> BatchwrightError:
    return fatal(at, f"values are nested deeper than the limit of {DEEPEST} levels", "Flatten them.")


def too_long(at: Node) -> BatchwrightError:
    cause = f"the file holds more than the limit of {MOST_WRITTEN_VALUES:,} values"
    return fatal(at, cause, "Check that it is the right file, or split the stack.")


def too_many(at: Node) -> BatchwrightError:
    cause = f"the file expands to more than the limit of {MOST_VALUES:,} values"
    return fatal(at, cause, "Look for aliases, variables or shared files that repeat each other.")


def is_deeper_than(levels: int, value: Any) -> bool:
    """Goes layer by layer, because the value may be too deep for recursion."""
    layer = [value]
    for _ in range(levels):
        containers = (item for item in layer if isinstance(item, dict | list))
        layer = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
    return any(isinstance(item, dict | list) for item in layer)


def node_of(value: Any, at: Node, depth: int = 0) -> Node:
    """A plain Python value as data in the place of `at`."""
    if depth > DEEPEST:
        raise too_deep(at)
    if isinstance(value, dict):
        return at.holding({str(key): node_of(item, at, depth + 1) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return at.holding([node_of(item, at, depth + 1) for item in value])
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # Pulumi has no other kind of number
    if isinstance(value, bool | int | float):
        return at.holding(json.dumps(value), plain=True)
    return at.holding(value if isinstance(value, Deferred | Unknown | None) else str(value))


def typed(text: str) -> Any:
    """An unquoted scalar by YAML 1.2's core rules, except that what JSON cannot hold stays text."""
    if text in NULLS:
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


def typed_if_exact(text: str) -> Any:
    """Like `typed`, but a number that would be spelled differently, such as 1.10, stays text."""
    value = typed(text)
    return text if type(value) in (int, float) and str(value) != text else value


def is_typed(text: str) -> bool:
    """Whether, without quotes, it is a number or a boolean."""
    return isinstance(typed(text), int | float)


def is_exact(text: str) -> bool:
    """Whether it is a number or a boolean that loses nothing of its spelling."""
    return isinstance(typed_if_exact(text), int | float)


def in_a_document(node: Node) -> Any:
    """A scalar's value, or the node itself if it may be a number or a boolean: see `settle_types`."""
    text = node.value
    if not (node.plain and isinstance(text, str)):
        return text
    if text in NULLS:
        return None
    return node if text in _BOOLEANS or _FLOAT.fullmatch(text) or _INTEGER.fullmatch(text) else text


def describe(node: Node) -> str:
    """For messages. Text is never cut short, because a part of a secret could not be masked."""
    value = node.value
    if isinstance(value, str):
        return repr(value) if len(value) <= _LONGEST_QUOTE else "a long text"
    if isinstance(value, Deferred):
        return "a reference to another resource"
    return "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else "nothing"


def key_in(entries: dict[str, Node], name: str) -> str | None:
    """The key that is `name` in any letter case."""
    if name in entries:
        return name
    folded = name.lower()
    return next((key for key in entries if key.lower() == folded), None)


def field_of(node: Node, name: str) -> Node | None:
    """The value of the key that is `name` in any letter case, if `node` is a mapping and has one."""
    key = key_in(node.value, name) if isinstance(node.value, dict) else None
    return None if key is None else node.value[key]


def locate(node: Node, path: Path) -> Node:
    """The node at `path`, or the nearest one above it."""
    for step in path:
        if found := field_of(node, str(step)):
            node = found
        elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
        else:
            break
    return node


def texts_in(node: Node) -> Iterator[Node]:
    """The nodes that hold text, at any depth."""
    if isinstance(node.value, dict | list):
        for child in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from texts_in(child)
    elif isinstance(node.value, str):
        yield node
