"""Walks nodes beside a shape, reading each value as the type that its field has."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Deferred, Json, Unknown
from batchwright.parsing.json_parser import parse_embedded_json
from batchwright.parsing.nodes import FAILED, NULLS, Node, describe, in_a_document, texts_in, typed_if_exact
from batchwright.parsing.report import Report, closest, suggest, with_keys

COMMENT_KEYS = ("_comment", "$comment", "$schema", "//", "x-")
BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

_INTEGER = re.compile(r"([-+]?[0-9]{1,18})(?:\.0*)?")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORD_LISTS = ("command", "args")  # where a comma or `~` is just text
_LARGEST_INTEGER = 2**31 - 1


@dataclass(eq=False)
class Shape:
    """`type` is one of botocore's, `document` for a JSON document, or `any`."""

    type: str
    name: str = ""
    members: dict[str, "Shape"] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    item: "Shape | None" = None  # of a list or a map
    enum: tuple[str, ...] = ()
    minimum: float | None = None  # of a number, or of a text's length
    maximum: float | None = None
    ignored: frozenset[str] = frozenset()  # lower-case keys that only Describe replies have
    ignored_if_empty: frozenset[str] = frozenset()
    empty_is_unset: bool = False  # a name or an ARN, for which templates write "" to mean none
    tidy: Callable[[Json, "Reader"], None] | None = None  # respells a structure that has been read
    documentation: dict[str, str] = field(default_factory=dict)  # by member

    def __post_init__(self) -> None:
        has_rules = self.enum or self.minimum or self.maximum or self.empty_is_unset
        self.is_free_text = self.type == "string" and not has_rules
        self.by_lower_case = {name.lower(): name for name in (*self.members, *self.enum)}


TEXT = Shape("string")
OPTIONAL_NAME = Shape("string", empty_is_unset=True)
ANY = Shape("any")


class Expander(Protocol):
    """Evaluates a stack file's expressions. Other tools' requests have none, and are read without one."""

    def expand(self, node: Node) -> Node: ...
    def key(self, key: str, at: Node) -> str | None: ...
    def derive(self, source: str, texts: list[str]) -> None: ...
    def count_copy(self, node: Node, at: Node, /) -> object: ...


class Reader:
    """Bad values are reported and read as FAILED, so that one pass finds every mistake."""

    def __init__(self, report: Report, expressions: Expander | None = None) -> None:
        self.report = report
        self._expressions = expressions
        self._advice: dict[tuple[Shape, str], tuple[str, str | None]] = {}  # by unknown key

    def expand(self, node: Node) -> Node:
        return self._expressions.expand(node) if self._expressions else node

    def derive(self, source: str, texts: list[str]) -> None:
        if self._expressions:
            self._expressions.derive(source, texts)

    def read(self, node: Node, shape: Shape, name: str) -> Any:
        """`name` is the field's, for messages. Null is None."""
        value, kind = node.value, shape.type
        if type(value) is str:
            if shape.is_free_text and "${{" not in value:
                return value
            if kind in ("structure", "map", "list", "document"):
                node = self.container(node, shape, name)
            else:
                node = self.expand(node)
            value = node.value
        if type(value) is dict and kind == "structure":
            return self._structure(node, shape, name)
        if type(value) is list and kind == "list":
            return self._list(node, shape.item or ANY, name)
        if value is None or isinstance(value, Unknown):
            return value
        if kind == "any":
            return self._untyped(node, _spelling_kept)
        if kind == "document":
            return None if value == "" else self._untyped(node, in_a_document)
        if kind in ("structure", "map", "list"):
            if type(value) is dict and kind == "map":
                return self._map(node, shape.item or ANY, name)
            if value in ([], {}):  # some tools write one empty value for the other
                return [] if kind == "list" else {}
        elif isinstance(value, str):
            return self._scalar(node, shape, name)
        elif isinstance(value, Deferred) and kind == "string" and not shape.enum:
            return value
        return self._mismatch(node, shape, name)

    def container(self, node: Node, shape: Shape, name: str, *, holes: bool = False) -> Node:
        """Text in the place of a list or a mapping: an expression, JSON, or a looked-up comma list."""
        if isinstance(node.value, str) and not _looks_like_json(node.value):
            node = self.expand(node)
        text = node.value
        if not isinstance(text, str):
            return node
        if _looks_like_json(text):
            try:
                node = parse_embedded_json(node, self.report, holes=holes)
            except BatchwrightError as error:
                self.report.include(error)
                return node.holding(FAILED)
            if self._expressions:
                self._expressions.count_copy(node, node)
            if node.data:
                self.derive(text, [leaf.value for leaf in texts_in(node)])
        elif node.data and self._expressions and _is_list_of_text(shape) and name not in _WORD_LISTS:
            items = [item.strip() for item in text.split(",") if item.strip()]
            self.derive(text, items)
            node = node.holding([node.holding(item) for item in items])
        return node

    def entries(self, written: dict[str, Node], shape: Shape, name: str) -> dict[str, Node]:
        """A structure's values, unread, under the shape's own spelling of their keys."""
        found: dict[str, Node] = {}
        guessed: dict[str, Node] = {}
        for key, child in written.items():
            member = key if key in shape.members else shape.by_lower_case.get(key.lower())
            if member in found:
                cause = f"duplicate key {key!r}, given in another letter case on line {found[member].line}"
                self.report.error(child, cause, "Remove one of them.")
            elif member:
                found[member] = child
            elif not _is_ignored(key, child, shape) and (guess := self._unknown_key(key, child, shape, name)):
                guessed[guess] = child.holding(FAILED)  # so that it is not also reported as missing
        return guessed | found if guessed else found

    def require(self, value: Json, names: tuple[str, ...], at: Node, name: str) -> None:
        for member in names:
            if member not in value:
                self.report.error(at, f"{name} has no `{member}`", "Add it: it is required.")
                value[member] = FAILED

    def _structure(self, node: Node, shape: Shape, name: str) -> Json:
        members, entries = shape.members, node.value
        if not entries.keys() <= members.keys():
            entries = self.entries(entries, shape, name)
        result = {}
        for key, child in entries.items():
            value = self.read(child, members[key], key)
            if value is not None:
                result[key] = value
        if shape.required:
            self.require(result, shape.required, node, name)
        if shape.tidy:
            shape.tidy(result, self)
        return result

    def _unknown_key(self, key: str, at: Node, shape: Shape, name: str) -> str | None:
        """Returns the member that was probably meant. An anchor can bring one key here many times."""
        if (shape, key) not in self._advice:
            self._advice[shape, key] = _advice_on(key, shape)
        remedy, meant = self._advice[shape, key]
        self.report.error(at, f"unknown key {key!r} in {name}", remedy)
        return meant

    def _list(self, node: Node, item: Shape, name: str) -> list[Any]:
        result, item_name = [], f"an item of {name}"
        for child in node.value:
            if child.plain and child.value in NULLS and not (child.value and name in _WORD_LISTS):
                continue
            value = self.read(child, item, item_name)
            if value is not None:
                result.append(value)
        return result

    def _map(self, node: Node, item: Shape, name: str) -> Json:
        result = {}
        for key, child in node.value.items():
            value = self.read(child, item, f"{name}.{key}")
            if value is not None and (text := self.key(key, child)) is not None:
                result[text] = value
        return result

    def key(self, key: str, at: Node) -> str | None:
        return self._expressions.key(key, at) if self._expressions else key

    def _untyped(self, node: Node, scalar: Callable[[Node], Any]) -> Any:
        node = self.expand(node)
        value = node.value
        if isinstance(value, dict):
            keyed = with_keys(value, self.key, self.report)
            return {key: self._untyped(child, scalar) for key, child in keyed.items()}
        if isinstance(value, list):
            return [self._untyped(child, scalar) for child in value]
        if isinstance(value, Deferred):
            return Deferred(value.parts, typed=len(value.parts) == 1)
        return scalar(node)

    def _scalar(self, node: Node, shape: Shape, name: str) -> Any:
        text = node.value
        if shape.empty_is_unset and not text.strip():
            return None
        if shape.enum:
            if choice := shape.by_lower_case.get(text.strip().lower()):
                return choice
            remedy = suggest(text, shape.enum, "See the AWS API reference for its values.")
            return self._refuse(node, f"{name} cannot be {describe(node)}", remedy)
        if shape.type in ("integer", "long"):
            if match := _INTEGER.fullmatch(text.strip()):
                return self._within(int(match[1]), node, shape, name)
        elif shape.type in ("float", "double"):
            if _NUMBER.fullmatch(text.strip()) and math.isfinite(float(text)):
                return self._within(float(text), node, shape, name)
        elif shape.type == "boolean":
            if text.strip().lower() in BOOLEAN_WORDS:
                return BOOLEAN_WORDS[text.strip().lower()]
        elif len(text) < (shape.minimum or 0):
            return self._refuse(
                node, f"{name} is {'too short' if text else 'empty'}", "Fill it in or remove it."
            )
        elif shape.maximum and len(text) > shape.maximum:
            return self._refuse(node, f"{name} is longer than {shape.maximum} characters", "Shorten it.")
        else:
            return text
        return self._mismatch(node, shape, name)

    def _within(self, number: float, node: Node, shape: Shape, name: str) -> Any:
        maximum = shape.maximum or (_LARGEST_INTEGER if shape.type == "integer" else None)
        if shape.minimum is not None and number < shape.minimum:
            return self._refuse(node, f"{name} is too small: {number}", f"Use at least {shape.minimum}.")
        if maximum is not None and number > maximum:
            return self._refuse(node, f"{name} is too large: {number}", f"Use at most {maximum}.")
        return number

    def _mismatch(self, node: Node, shape: Shape, name: str) -> Unknown:
        expected, remedy = _EXPECTED.get(shape.type, _EXPECTED["string"])
        item = shape.item
        if shape.type == "list" and item and item.members:
            remedy = "Write it as [{" + ", ".join(f"{m}: ..." for m in list(item.members)[:3]) + "}]."
        elif shape.type == "structure":
            remedy = f"Give it keys such as {', '.join(list(shape.members)[:4])}."
        elif shape.enum:
            remedy = suggest("", shape.enum, remedy)
        return self._refuse(node, f"{name} must be {expected}, not {describe(node)}", remedy)

    def _refuse(self, at: Node, cause: str, remedy: str) -> Unknown:
        self.report.error(at, cause, remedy)
        return FAILED


_EXPECTED = {
    "string": ("text", "Give one value, in quotes if it holds brackets or a colon."),
    "integer": ("a whole number", "Write digits only, without a unit or separators."),
    "long": ("a whole number", "Write digits only, without a unit or separators."),
    "float": ("a number", "Write it as 1 or 0.5."),
    "double": ("a number", "Write it as 1 or 0.5."),
    "boolean": ("true or false", "Write true or false."),
    "list": ("a list", "Write it as [first, second]."),
    "map": ("a mapping", "Write it as {key: value}."),
    "structure": ("a mapping", ""),
}


def _spelling_kept(node: Node) -> Any:
    return typed_if_exact(node.value) if node.plain and isinstance(node.value, str) else node.value


def _advice_on(unknown_key: str, shape: Shape) -> tuple[str, str | None]:
    for member, inner in shape.members.items():
        if inner.members and unknown_key.lower() in inner.by_lower_case:
            return f"Move it under `{member}`.", member
    otherwise = "Remove it, or upgrade botocore if AWS has just added it."
    return suggest(unknown_key, shape.members, otherwise), closest(unknown_key, shape.members)


def _is_ignored(key: str, node: Node, shape: Shape) -> bool:
    folded = key.lower()
    is_empty_extra = folded in shape.ignored_if_empty and not node.value
    return folded.startswith(COMMENT_KEYS) or folded in shape.ignored or is_empty_extra


def _is_list_of_text(shape: Shape) -> bool:
    return shape.type == "list" and shape.item is not None and shape.item.type == "string"


def _looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))
