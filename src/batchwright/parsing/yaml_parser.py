"""YAML to nodes.

Nodes are built from libyaml's events, not by its composer: that one recurses in C and crashes the process
on deep nesting. Events also let aliases be measured without expanding them.
"""

from typing import Any

import yaml

from batchwright.model.problems import BatchwrightError
from batchwright.parsing.nodes import (
    CHARACTERS_PER_VALUE,
    DEEPEST,
    FAILED,
    MOST_VALUES,
    MOST_WRITTEN_VALUES,
    NULLS,
    Node,
    fatal,
    too_deep,
    too_long,
    too_many,
)
from batchwright.parsing.report import Report

_CORE_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_CORE_TAG + name for name in ("int", "float", "bool", "null", "merge")}
_UNTYPED_TAGS = {"!", *(_CORE_TAG + name for name in ("str", "map", "seq", "timestamp"))}


def parse_yaml(text: str, file: str, report: Report, *, is_template: bool = False) -> Node:
    """In a CloudFormation template, `!Sub x` is `{Fn::Sub: x}`, and the last of a repeated key wins."""
    if not yaml.__with_libyaml__:
        remedy = "Install PyYAML from a wheel, or build it where libyaml's headers are installed."
        raise fatal(Node(None, file, 0), "this PyYAML was built without libyaml", remedy)
    try:
        return _Builder(text, file, report, is_template).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise fatal(
            Node(None, file, line), f"not valid YAML: {error.reason}", "Remove the character."
        ) from None
    except UnicodeError:
        raise fatal(Node(None, file, 0), "the text is not valid Unicode", "Save it as UTF-8.") from None


class _Builder:
    def __init__(self, text: str, file: str, report: Report, is_template: bool) -> None:
        self._is_template = is_template
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._file = file
        self._report = report
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # the node, its size and its height
        self._size = 0  # values so far, with aliases counted as what they stand for
        self._written = 0
        self._deepest = 0

    def document(self) -> Node:
        root = Node(None, self._file, 1)
        while type(event := self._next()) is not yaml.StreamEndEvent:
            if type(event) is yaml.DocumentStartEvent:
                node = self._node(self._next(), 0)
                if node.plain and node.value in NULLS:
                    continue
                if root.value is not None:
                    raise fatal(node, "the file holds more than one YAML document", "Keep one in each file.")
                root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        kind = type(event)
        node = Node(None, self._file, event.start_mark.line + 1)
        self._written += 1
        if self._written > MOST_WRITTEN_VALUES:
            raise too_long(node)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, node, depth)
        size_before, deepest_before = self._size, self._deepest
        self._size += 1
        self._deepest = depth
        if kind is yaml.ScalarEvent:
            node.value, node.plain = event.value, not event.style
            self._size += len(event.value) // CHARACTERS_PER_VALUE
        elif depth >= DEEPEST:
            raise too_deep(node)
        elif kind is yaml.MappingStartEvent:
            node.value = self._mapping(depth + 1)
        else:
            node.value = self._sequence(depth + 1)
        if event.tag is not None:
            self._apply_tag(event.tag, node)
        if event.anchor is not None:
            self._anchors[event.anchor] = node, self._size - size_before, self._deepest - depth
        if deepest_before > self._deepest:
            self._deepest = deepest_before
        return node

    def _sequence(self, depth: int) -> list[Node]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            is_simple = type(event) is yaml.ScalarEvent and event.anchor is None
            key = event.value if is_simple else self._node(event, depth).value
            node = self._node(self._next(), depth)
            node.line = event.start_mark.line + 1
            if node.plain and node.value in NULLS:
                node.value = None
            if type(key) is not str:
                remedy = "Quote a value that begins with { or [. An expression is written ${{ vars.NAME }}."
                self._report.error(node, "a key must be text, not a list or a mapping", remedy)
            elif key == "<<" and is_simple and not event.style:
                self._merge(node, merged)
            elif key in entries and not self._is_template:
                cause = f"duplicate key {key!r}, first given on line {entries[key].line}"
                self._report.error(node, cause, "Remove or rename one of them.")
            else:
                entries[key] = node
        return merged | entries if merged else entries

    def _merge(self, source: Node, merged: dict[str, Node]) -> None:
        for part in source.value if isinstance(source.value, list) else [source]:
            if isinstance(part.value, dict):
                for key, node in part.value.items():
                    merged.setdefault(key, node)
            elif part.value is not FAILED:
                self._report.error(
                    source, "`<<` merges only mappings", "Write `<<: *anchor` or a list of them."
                )

    def _alias(self, anchor: str, node: Node, depth: int) -> Node:
        if anchor not in self._anchors:
            cause = f"alias *{anchor} has no complete anchor before it"
            self._report.error(node, cause, f"Define &{anchor} above, or quote the text if it is no alias.")
            return node.holding(FAILED)
        target, size, height = self._anchors[anchor]
        self._size += size
        self._deepest = max(self._deepest, depth + height)
        if self._size > MOST_VALUES:
            raise too_many(node)
        if self._deepest > DEEPEST:
            raise too_deep(node)
        node.value, node.plain = target.value, target.plain
        return node

    def _apply_tag(self, tag: str, node: Node) -> None:
        if self._is_template and tag.startswith("!") and tag != "!":
            name = tag[1:] if tag in ("!Ref", "!Condition") else f"Fn::{tag[1:]}"
            node.value, node.plain = {name: node.holding(node.value)}, False
            return
        node.plain = tag in _TYPED_TAGS and isinstance(node.value, str)
        if not node.plain and tag not in _UNTYPED_TAGS:
            cause = f"the YAML tag {tag.replace(_CORE_TAG, '!!')} is not supported"
            self._report.error(node, cause, "Use a ${{ ... }} expression, or quote text that begins with !.")
            node.value = FAILED


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> BatchwrightError:
    lines = text.rstrip("\n").split("\n")
    mark, context = error.problem_mark, error.context_mark
    number = min(mark.line + 1 if mark else 1, len(lines))
    if "nesting depth" in (error.problem or ""):  # a newer libyaml looks ahead and meets its own limit first
        return too_deep(Node(None, file, number))
    cause = f"not valid YAML: {error.problem}"
    if context and error.context and context.line + 1 != number:
        cause += f" ({error.context} that begins on line {context.line + 1})"
    remedy = _remedy(lines[number - 1], error.problem or "", error.context or "")
    if "\u00a0" in "".join(lines[max(0, number - 2) : number]):
        remedy = "Replace the no-break space on this line or the one above with an ordinary space."
    return fatal(Node(None, file, number), cause, remedy)


def _remedy(line: str, problem: str, context: str) -> str:
    """`problem` and `context` are in libyaml's words."""
    indent = line[: len(line) - len(line.lstrip())]
    if indent.strip(" "):
        return "Indent with ordinary spaces, not tabs."
    if "${" in line and "flow" in context:
        return 'Inside [...] or {...}, put an expression in quotes: "${{ vars.NAME }}".'
    if line.startswith("```"):
        return "Remove the Markdown fences around the text."
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "Resolve the merge conflict."
    if "escape" in problem:
        return "Use single quotes around text with backslashes, and write characters as themselves."
    if "mapping values are not allowed" in problem:
        return "Check the indentation, and quote a value that contains a colon and a space."
    return "Check the indentation, quotes and brackets here and just above."
