"""A state machine's definition as a document, with its `${Name}` substitutions filled in."""

import re
from typing import Any

from batchwright.model.values import Deferred, Unknown
from batchwright.parsing.json_parser import Hole
from batchwright.parsing.nodes import FAILED, Node, describe, in_a_document
from batchwright.parsing.reader import ANY, COMMENT_KEYS, Reader
from batchwright.parsing.report import suggest, with_keys
from batchwright.stackfile.expressions import Expressions

_PLACEHOLDER = re.compile(r"(\$?\$\{[^{}\s]+\})")


def read_definition(node: Node, substitutions: Node | None, reader: Reader, expressions: Expressions) -> Any:
    """If the definition was JSON text, `node` is what `Reader.container` made of it."""
    if isinstance(node.value, Unknown):
        return node.value
    if not isinstance(node.value, dict):
        cause = f"the definition must be a mapping, not {describe(node)}"
        reader.report.error(node, cause, "Give it StartAt and States, or name a file with `definitionFile`.")
        return FAILED
    entries = {key: child for key, child in node.value.items() if not key.startswith(COMMENT_KEYS)}
    filler = _Filler(substitutions, reader, expressions)
    definition = filler.value(node.holding(entries))
    filler.warn_of_unused()
    return definition


class _Filler:
    """Fills the parsed document, not its text, so that a quote in a value stays data."""

    def __init__(self, substitutions: Node | None, reader: Reader, expressions: Expressions) -> None:
        self._reader = reader
        self._report = reader.report
        self._expressions = expressions
        self._used: set[str] = set()
        self._given: dict[str, Node] = {}
        self._all_unknown: Node | None = None
        if substitutions is not None:
            node = reader.container(substitutions, ANY, "substitutions")
            if isinstance(node.value, dict):
                self._given = node.value
            elif isinstance(node.value, Unknown):
                self._all_unknown = node
            elif node.value:
                cause = f"substitutions must be a mapping, not {describe(node)}"
                self._report.error(node, cause, "Write it as {Name: value}.")
                self._all_unknown = node.holding(FAILED)

    def value(self, node: Node) -> Any:
        if isinstance(node.value, str) and "${" in node.value and not node.data:
            node = self._filled(node)
        value = node.value
        if isinstance(value, dict):
            return {
                key: self.value(child) for key, child in with_keys(value, self._key, self._report).items()
            }
        if isinstance(value, list):
            return [self.value(child) for child in value]
        if isinstance(value, Deferred):
            return Deferred(value.parts, typed=node.plain and len(value.parts) == 1)
        return in_a_document(node)

    def warn_of_unused(self) -> None:
        for name, node in self._given.items():
            if name not in self._used:
                with self._expressions.tracking():  # its mistakes count, its references do not
                    self._expressions.expand_all(node)
                remedy = f"Write ${{{name}}} in the definition, or remove it."
                self._report.warn(node, f"the substitution {name!r} is not used", remedy)

    def _key(self, key: str, at: Node) -> str:
        if "${" not in key or at.data:
            return key
        return self._expressions.as_key(self._filled(Node(key, at.file, at.line))) or key

    def _filled(self, node: Node) -> Node:
        parts: list[str | Node] = []
        for part in self._expressions.split(node):
            if isinstance(part, Node):
                parts.append(part)
            else:
                parts += [self._substitute(piece, node) for piece in _PLACEHOLDER.split(part) if piece]
        filled = self._expressions.join(parts, node)
        if isinstance(node, Hole):
            return self._as_json(filled, node)
        if isinstance(filled.value, Deferred):
            filled.plain = node.plain or node.value.startswith("${{")
        elif not node.plain and not node.value.startswith("${{"):
            filled.plain = False  # "${Name}" in quotes is text, as it is under templatefile()
        return filled

    def _substitute(self, piece: str, at: Node) -> str | Node:
        if not _PLACEHOLDER.fullmatch(piece):
            return piece
        if piece.startswith("$$"):
            return piece[1:] if self._given else piece
        name = piece[2:-1]
        if name not in self._given:
            return self._all_unknown or piece
        self._used.add(name)
        given = self._given[name]
        if given.value is None:
            self._report.error(given, f"the substitution {name!r} has no value", "Give it one.")
            return at.holding(FAILED)
        self._expressions.count_copy(given, at)
        return self._expressions.expand_all(given)

    def _as_json(self, filled: Node, hole: Node) -> Node:
        if filled.value == hole.value:
            remedy = suggest(hole.value[2:-1], self._given, "Add it under `substitutions`.")
            self._report.error(hole, f"{hole.value} has no substitution, so this is not valid JSON", remedy)
            return hole.holding(FAILED)
        if isinstance(filled.value, str) and filled.value.lstrip().startswith(("{", "[")):
            return self._reader.container(filled, ANY, "definition")
        return hole.holding(
            filled.value, plain=isinstance(filled.value, str | Deferred) and filled.value != ""
        )
