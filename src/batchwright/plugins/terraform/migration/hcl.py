"""An HCL file as tree-sitter parses it, and edits that leave every other byte alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser

from batchwright.model.problems import BatchwrightError
from batchwright.plugins.terraform.migration.layout import laid_out, rows_out_of_place

LARGEST_FILE = 2 * 2**20
_BOM = b"\xef\xbb\xbf"
_WHOLE_NUMBER_WITH_EXPONENT = re.compile(rb"(?<![\w.])\d+[eE][+-]?\d+")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_hcl.language()))


def _parse(text: bytes) -> Node:
    """The grammar lacks numbers like `1e3`, so it is shown zeros. The nodes then read the true text."""
    source = bytearray(_WHOLE_NUMBER_WITH_EXPONENT.sub(lambda found: b"0" * len(found[0]), text))
    root = _parser().parse(source).root_node
    source[:] = text
    return root


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def descendants(node: Node) -> Iterator[Node]:
    """In the order of the text. Without recursion, since expressions can be nested deeply."""
    pending = [node]
    while pending:
        yield (found := pending.pop())
        pending += reversed(found.children)


def steps_after(variable: Node) -> list[Node]:
    """The names that follow it: in `a.b["k"].c` and `a.b[*].c`, those of `b` and `c`."""
    names, node = [], variable.next_sibling
    while node and node.type in ("get_attr", "index", "splat", "comment"):
        if node.type in ("get_attr", "splat"):
            found = [part for part in descendants(node) if part.type == "get_attr"]
            names += [part.named_children[-1] for part in found]
        node = node.next_sibling
    return names


def _child(node: Node, *types: str) -> Node | None:
    return next((child for child in node.children if child.type in types), None)


@dataclass(frozen=True)
class _Part:
    file: "File"
    node: Node

    @property
    def place(self) -> str:
        return self.file.place(self.node)


class Attribute(_Part):
    """`key = value`, in a block or in an object."""

    @property
    def key(self) -> Node:
        return self.node.named_children[0]

    @property
    def value(self) -> Node:
        return self.node.named_children[-1]

    @property
    def name(self) -> str:
        return text_of(self.key).strip('"')

    @property
    def literal(self) -> str | None:
        """Its value, if that is a plain string."""
        text = text_of(self.value)
        return text[1:-1] if text.startswith('"') and text.count('"') == 2 and "${" not in text else None

    @property
    def entries(self) -> list["Attribute"]:
        """Those of its value, if that is an object."""
        return [Attribute(self.file, pair) for pair in self._parts("object", "object_elem")]

    @property
    def items(self) -> list[Node]:
        """Those of its value, if that is a list."""
        return self._parts("tuple", "expression")

    def _parts(self, collection: str, type: str) -> list[Node]:
        found = _child(_child(self.value, "collection_value") or self.value, collection)
        return [child for child in found.children if child.type == type] if found else []


class Block(_Part):
    @property
    def words(self) -> list[Node]:
        """Its type, and then its labels."""
        return [child for child in self.node.children if child.type in ("identifier", "string_lit")]

    @property
    def type(self) -> str:
        return text_of(self.words[0])

    @property
    def labels(self) -> list[str]:
        return [text_of(word).strip('"') for word in self.words[1:]]

    @property
    def name(self) -> str:
        """Its type; or of a `dynamic` block, the type that it makes."""
        return self.labels[0] if self.type == "dynamic" and self.labels else self.type

    @property
    def blocks(self) -> list["Block"]:
        return [Block(self.file, node) for node in _contents(self.node, "block")]

    @property
    def attributes(self) -> dict[str, Attribute]:
        found = (Attribute(self.file, node) for node in _contents(self.node, "attribute"))
        return {attribute.name: attribute for attribute in found}


def _contents(node: Node, type: str) -> list[Node]:
    body = _child(node, "body")
    return [child for child in body.children if child.type == type] if body else []


class File:
    """New text is given with `\\n`, and written with the file's own line ends."""

    def __init__(self, path: Path, shown_as: str, original: bytes) -> None:
        self.path, self.shown_as, self.original = path, shown_as, original
        self._bom = _BOM if self.original.startswith(_BOM) else b""
        self.text = self.original.removeprefix(_BOM)
        self._line_end = "\r\n" if b"\r\n" in self.text else "\n"
        self._edits: dict[tuple[int, int, str], None] = {}  # in the order in which they were made
        self.root = parsed(self.text, shown_as)
        self.blocks = [Block(self, node) for node in _contents(self.root, "block")]

    @property
    def is_override(self) -> bool:
        return self.path.stem == "override" or self.path.stem.endswith("_override")

    def place(self, node: Node) -> str:
        return f"{self.shown_as}:{node.start_point.row + 1}"

    def indent_of(self, node: Node) -> str:
        line = self.text[node.start_byte - node.start_point.column : node.start_byte].decode()
        return line[: len(line) - len(line.lstrip())]

    def begins_a_line(self, node: Node) -> bool:
        return len(self.indent_of(node)) == node.start_point.column

    def replace(self, node: Node, text: str, at: int = 0, length: int | None = None) -> None:
        """The whole node, or `length` bytes of it from `at` on."""
        start = node.start_byte + at
        self._edits[start, node.end_byte if length is None else start + length, text] = None

    def insert(self, at: int, text: str) -> None:
        self._edits[at, at, text] = None

    def insert_before(self, node: Node, text: str) -> None:
        """And before the comment that stands right above it."""
        first = node
        while (above := first.prev_sibling or _last_before(first)) and above.type == "comment":
            if above.end_point.row < first.start_point.row - 1:
                break
            first = above
        self.insert(first.start_byte, text)

    def insert_after(self, node: Node, text: str) -> None:
        """On a new line, so that a comment at the end of the node's last line stays with it."""
        last = node
        while (following := last.next_sibling or _first_after(last)) and following.type == "comment":
            if following.start_point.row != last.end_point.row:
                break
            last = following
        self.insert(last.end_byte - self.text[: last.end_byte].endswith(b"\r"), f"\n{text}")

    def edited(self) -> bytes:
        """A group of lines that was laid out as `fmt` wants is still so afterwards. No other is moved."""
        if not self._edits:
            return self.original
        parts, position = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            new = text.replace("\r\n", "\n").replace("\n", self._line_end)
            parts += [self.text[position:start], new.encode()]
            position = max(position, end)
        result = b"".join([*parts, self.text[position:]])
        if (root := _parse(result)).has_error:
            cause = "Batchwright cannot edit this file without breaking it, so nothing was changed"
            raise BatchwrightError(cause, "Format it with `terraform fmt` first.", self.shown_as)
        return self._bom + laid_out(result, root, self._shifted(rows_out_of_place(self.text, self.root)))

    def _shifted(self, rows: list[int]) -> set[int]:
        """Where those rows are after the edits."""
        edits = sorted(self._edits)
        starts = [0, *(found.end() for found in re.finditer(b"\n", self.text))]
        added = [0, *accumulate(text.count("\n") - self.text.count(b"\n", a, b) for a, b, text in edits)]
        return {row + added[bisect_right(edits, starts[row], key=lambda edit: edit[0])] for row in rows}


def _last_before(node: Node) -> Node | None:
    return node.parent.prev_sibling if node.parent else None


def _first_after(node: Node) -> Node | None:
    return node.parent.next_sibling if node.parent else None


def read(path: Path, place: str) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BatchwrightError(f"it cannot be read: {error.strerror}", place=place) from None
    if len(data) > LARGEST_FILE:
        raise BatchwrightError(f"it is over {LARGEST_FILE // 2**20} MiB", "Split it.", place)
    try:
        is_text = "\0" not in data.decode()
    except UnicodeDecodeError:
        is_text = False
    if not is_text:
        raise BatchwrightError("it is not UTF-8, which Terraform needs", "Save it as UTF-8.", place)
    return data


def parsed(text: bytes, place: str) -> Node:
    root = _parse(text)
    if root.has_error:
        fault = next((node for node in descendants(root) if node.is_error or node.is_missing), root)
        remedy = "Correct it: `terraform validate` says how."
        line = fault.start_point.row + 1
        raise BatchwrightError("this cannot be read as HCL", remedy, f"{place}:{line}")
    return root
