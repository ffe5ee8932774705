"""Indents and aligns HCL as `terraform fmt` does. An edit may move the `=` of the lines around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

_WHOLE = ("string_lit", "quoted_template", "heredoc_template", "comment")
_BRACKETS = {b"{": 1, b"[": 1, b"(": 1, b"}": -1, b"]": -1, b")": -1}


@dataclass
class _Line:
    """`fmt` sees up to three cells in a line: a name, the `=` with a value that ends there, and a comment."""

    before: bytes  # the line ends above it
    opens: int  # the brackets that it opens, less those that it closes
    text: str
    assignment: str
    comment: str


def laid_out(text: bytes, root: Node) -> bytes:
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
        width = max(len(line.text) for line in column)
        for line in column:
            line.text = f"{line.text.ljust(width)} {cell(line)}"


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
        if rows and token.start_point.row == rows[-1][-1].end_point.row:
            rows[-1].append(token)
        else:
            rows.append([token])

    def spelled(tokens: list[Node]) -> str:
        return text[tokens[0].start_byte : tokens[-1].end_byte].decode().rstrip("\r") if tokens else ""

    def opens(tokens: list[Node]) -> int:
        return sum(_BRACKETS.get(token.text or b"", 0) for token in tokens)

    end = 0
    for row in rows:
        before = text[end : row[0].start_byte].translate(None, b" \t")
        end = row[0].start_byte + len(spelled(row).encode())
        comment = [row.pop()] if row[1:] and (row[-1].text or b"").startswith((b"#", b"//")) else []
        at = next((index for index, token in enumerate(row) if index and token.text == b"="), len(row))
        at = len(row) if opens(row[at:]) else at
        yield _Line(before, opens(row), spelled(row[:at]), spelled(row[at:]), spelled(comment))


def _tokens(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.children and node.type not in _WHOLE:
            pending += reversed(node.children)
        elif node.end_byte > node.start_byte and node is not root:
            yield node
