"""Indents and aligns HCL as `terraform fmt` does. An edit may move the `=` of the lines around it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile

from tree_sitter import Node

_BRACKETS = {b"{": 1, b"[": 1, b"(": 1, b"${": 1, b"%{": 1, b"}": -1, b"]": -1, b")": -1}
_BEFORE_TEXT = ("template_literal", "template_interpolation_end", "template_directive_end")
# What follows a joiner, a skin tone, and the second half of a flag all belong to the character before.
_JOINED = re.compile("\u200d.|[\U0001f3fb-\U0001f3ff]|[\U0001f1e6-\U0001f1ff]([\U0001f1e6-\U0001f1ff])")


@dataclass
class _Line:
    """`fmt` sees up to three cells in a line: a name, the `=` with a value that ends there, and a comment."""

    before: bytes  # the line ends above it
    opens: int  # the brackets that it opens, less those that it closes
    text: str
    assignment: str
    comment: str


def laid_out(text: bytes, root: Node, but: Collection[int] = ()) -> bytes:
    """The groups of lines that hold one of the rows in `but` stay as they are."""
    given, wanted = text.split(b"\n"), _wholly_laid_out(text, root).split(b"\n")
    groups: list[list[int]] = [[]]
    for row, line in enumerate(given):
        groups[-1].append(row)
        if line.rstrip() in (b"", b"}"):
            groups.append([])
    kept = {row for group in groups if any(row in but for row in group) for row in group}
    return b"\n".join((given if row in kept else wanted)[row] for row in range(len(given)))


def rows_out_of_place(text: bytes, root: Node) -> list[int]:
    pairs = zip(text.split(b"\n"), _wholly_laid_out(text, root).split(b"\n"), strict=True)
    return [row for row, (given, wanted) in enumerate(pairs) if given != wanted]


def _wholly_laid_out(text: bytes, root: Node) -> bytes:
    lines = list(_lines(text, root))
    _indent(lines)
    _align(lines, lambda line: line.assignment)
    _align(lines, lambda line: line.comment)
    ending = text[len(text.rstrip()) :]
    return b"".join(line.before + line.text.encode() for line in lines) + ending


def _align(lines: list[_Line], cell: Callable[[_Line], str]) -> None:
    """Adds the cell to each line's text. A column ends at a blank line, and at one without that cell."""
    columns: list[list[_Line]] = [[]]
    for line in lines:
        if line.before.count(b"\n") > 1 or not cell(line):
            columns.append([])
        if cell(line):
            columns[-1].append(line)
    for column in filter(None, columns):
        width = max(_width(line.text) for line in column)
        for line in column:
            line.text = line.text + " " * (width - _width(line.text) + 1) + cell(line)


def _width(text: str) -> int:
    """`fmt` counts what a reader takes for one character as one."""
    return sum(not unicodedata.category(one).startswith("M") for one in _JOINED.sub(r"\1", text))


def _indent(lines: list[_Line]) -> None:
    """Each line that opens brackets adds one level, however many it opens."""
    levels: list[int] = []
    for line in lines:
        for _ in range(-line.opens):
            levels[-1:] = [left - 1 for left in levels[-1:] if left > 1]
        line.text = "  " * len(levels) + line.text
        levels += [line.opens] if line.opens > 0 else []


def _lines(text: bytes, root: Node) -> Iterator[_Line]:
    rows: list[list[Node]] = []
    for token in _tokens(root):
        if rows and (token.start_point.row == rows[-1][-1].end_point.row or _text_follows(rows[-1][-1])):
            rows[-1].append(token)
        else:
            rows.append([token])

    def spelled(tokens: list[Node]) -> str:
        return text[tokens[0].start_byte : tokens[-1].end_byte].decode().rstrip("\r") if tokens else ""

    def opens(tokens: list[Node]) -> int:
        return sum(_BRACKETS.get(_as_code(token), 0) for token in tokens)

    end = 0
    for row in rows:
        before = text[end : row[0].start_byte].translate(None, b" \t")
        end = row[0].start_byte + len(spelled(row).encode())
        comment = [row.pop()] if row[1:] and _as_code(row[-1]).startswith((b"#", b"//")) else []
        at = next((index for index, token in enumerate(row) if index and _as_code(token) == b"="), len(row))
        at = len(row) if opens(row[at:]) else at
        # `fmt` does not indent for the brackets in a heredoc whose `${` goes on in the next line.
        first_cell = list(takewhile(lambda token: token.type not in ("<<", "<<-"), row[:at]))
        yield _Line(before, opens(first_cell), spelled(row[:at]), spelled(row[at:]), spelled(comment))


def _text_follows(token: Node) -> bool:
    """A line end in a template's text ends no line for `fmt`, while one inside `${}` does."""
    if token.type == "heredoc_identifier":
        return token.next_sibling is not None
    return token.type in _BEFORE_TEXT


def _as_code(token: Node) -> bytes:
    return b"" if token.type == "template_literal" else (token.text or b"").strip()


def _tokens(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.children and node.type != "comment":
            pending += reversed(node.children)
        elif node.end_byte > node.start_byte and node is not root:
            yield node
