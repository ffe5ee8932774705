"""JSON to nodes. YAML parsers refuse some JSON (tabs, surrogate pairs), and `json` keeps no lines."""

import json
import re
from dataclasses import dataclass

from batchwright.model.problems import BatchwrightError
from batchwright.parsing.nodes import DEEPEST, MOST_WRITTEN_VALUES, Node, fatal, too_deep, too_long
from batchwright.parsing.report import Report

_TOKEN = re.compile(
    r"""([ \t\r\n]*)(?:
        (?P<string>"[^"\\\x00-\x1f]*+(?:\\.[^"\\\x00-\x1f]*+)*+")
      | (?P<mark>[{}\[\]:,])
      | (?P<word>(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)(?![\w.]))
      | (?P<hole>\$\{\{[^{}\n]*\}\}|\$\{[^{}\n]*\})
      | (?P<end>\Z)
      | (?P<other>\w{1,30}|.)
    )""",
    re.VERBOSE,
)


@dataclass(slots=True)
class Hole(Node):
    """An unquoted `${Name}`, which makes the file JSON only once it is filled."""


def opens_as_json(text: str) -> bool:
    """YAML's flow style also begins with a brace, but as a rule its first key has no quotes.

    Text that begins with a comment in JavaScript's style is meant as JSON, whose parser names that fault.
    """
    return re.match(r'\s*(\{\s*"|//|/\*)', text) is not None


def parse_json(
    text: str, file: str, report: Report, *, holes: bool = False, is_template: bool = False
) -> Node:
    """In a CloudFormation template, the last of a repeated key wins."""
    return _Parser(text, Node(None, file, 1), 1, report, holes, is_template).document()


def parse_embedded_json(node: Node, report: Report, *, holes: bool = False) -> Node:
    """JSON that is the text of a value. A YAML block begins on the line after its key."""
    step = int("\n" in node.value and not node.data and not node.file.lower().endswith(".json"))
    start = Node(None, node.file, node.line + step, data=node.data)
    return _Parser(node.value, start, step, report, holes and not node.data).document()


class _Parser:
    def __init__(
        self, text: str, start: Node, line_step: int, report: Report, holes: bool, is_template: bool = False
    ) -> None:
        self._is_template = is_template
        self._tokens = _TOKEN.finditer(text.rstrip())
        self._file, self._line, self._data = start.file, start.line, start.data
        self._line_step = line_step
        self._report = report
        self._holes = holes
        self._kind: str | None = None
        self._token = ""
        self._written = 0

    def document(self) -> Node:
        self._advance()
        root = self._value(0)
        if self._kind != "end":
            raise self._unexpected("the end of the document")
        return root

    def _advance(self) -> None:
        match = next(self._tokens)
        self._line += match[1].count("\n") * self._line_step
        self._kind = match.lastgroup
        self._token = match[match.lastindex or 0]

    def _here(self) -> Node:
        return Node(None, self._file, self._line, False, self._data)

    def _value(self, depth: int) -> Node:
        node, token = self._here(), self._token
        self._written += 1
        if self._written > MOST_WRITTEN_VALUES:
            raise too_long(node)
        if self._kind == "string":
            node.value = self._string()
        elif self._kind == "word":
            node.value, node.plain = None if token == "null" else token, True
        elif token in ("{", "["):
            if depth >= DEEPEST:
                raise too_deep(node)
            node.value = self._object(depth + 1) if token == "{" else self._array(depth + 1)
        elif self._kind == "hole" and self._holes:
            node = Hole(token, node.file, node.line, plain=True)
        else:
            raise self._unexpected("a value")
        self._advance()
        return node

    def _object(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        self._advance()
        while self._token != "}":
            if self._kind != "string":
                raise self._unexpected("a key in double quotes")
            key, line = self._string(), self._line
            self._advance()
            if self._token != ":":
                raise self._unexpected("a colon")
            self._advance()
            node = self._value(depth)
            node.line = line
            if key not in entries or self._is_template:
                entries[key] = node
            elif not key.startswith(("//", "_comment")):
                cause = f"duplicate key {key!r}, first given on line {entries[key].line}"
                self._report.error(node, cause, "Remove or rename one of them.")
            self._separator("}")
        return entries

    def _array(self, depth: int) -> list[Node]:
        items = []
        self._advance()
        while self._token != "]":
            items.append(self._value(depth))
            self._separator("]")
        return items

    def _separator(self, closer: str) -> None:
        if self._token == ",":
            line = self._line
            self._advance()
            if self._token == closer:
                at = Node(None, self._file, line)
                raise fatal(at, f"not valid JSON: a trailing comma before {closer}", "Remove the comma.")
        elif self._token != closer:
            raise self._unexpected(f"a comma or {closer}")

    def _string(self) -> str:
        if "\\" not in self._token:
            return self._token[1:-1]
        try:
            text: str = json.loads(self._token)
            text.encode()
        except UnicodeEncodeError:
            cause = "not valid JSON: a \\u escape is half of a surrogate pair"
            raise fatal(self._here(), cause, "Write both halves, or the character itself.") from None
        except ValueError:
            cause = "not valid JSON: a string has an unknown escape"
            raise fatal(self._here(), cause, "Write a backslash as \\\\.") from None
        return text

    def _unexpected(self, expected: str) -> BatchwrightError:
        found, remedy = repr(self._token), "Check the commas, quotes and brackets here and just above."
        if self._kind == "end":
            found, remedy = "the end of the text", "Close every bracket, and check that nothing was cut off."
        elif self._data:
            found = "something else"  # it may be a part of a secret
        elif self._kind == "hole":
            found = f"the unquoted placeholder {self._token}"
            remedy = 'Fill it in, or write "${{ vars.NAME }}".'
        elif self._kind == "string":
            found = "a string"
        elif self._token == '"':
            found = "an unfinished string"
            remedy = "Close it, and write a line break as \\n and a tab as \\t."
        elif self._token == "`":
            remedy = "Remove the Markdown fences around the text."
        elif self._token in ("/", "#"):
            found, remedy = "a comment", 'JSON has no comments: use a "_comment" key, or YAML.'
        elif self._token in "'\u2018\u2019\u201c\u201d":
            remedy = 'Use straight double quotes (").'
        return fatal(self._here(), f"not valid JSON: expected {expected}, found {found}", remedy)
