"""Which resources a file declares: its entries, a stage's over them, and the copies of a `forEach`."""

from collections.abc import Iterator
from typing import NamedTuple

from batchwright.model.values import Address, Kind, Unknown
from batchwright.parsing.nodes import Node, describe, fatal, field_of, is_exact, is_typed
from batchwright.parsing.reader import ANY, COMMENT_KEYS, Reader
from batchwright.parsing.report import suggest
from batchwright.stackfile.expressions import Each, Expressions
from batchwright.stackfile.merging import merged
from batchwright.stackfile.settings import mapping_in
from batchwright.stackfile.stages import Staged

MOST_COPIES = 10_000
UNKNOWN_ITEM = "unknown"  # the one copy that stands for those of a list that cannot be looked up now

# `x-ray` is a fair name for a resource.
_COMMENTS = tuple(prefix for prefix in COMMENT_KEYS if prefix != "x-")


class Declared(NamedTuple):
    """`layers` are laid one over the other, the last on top."""

    layers: tuple[Node, ...]
    each: Each | None = None
    copy_of: Address | None = None


class Sections:
    def __init__(self, file: Staged, reader: Reader, expressions: Expressions) -> None:
        self._file = file
        self._reader = reader
        self._report = reader.report
        self._expressions = expressions
        self._copies = 0

    def templates(self) -> dict[str, Declared]:
        return self._with_the_stage_s(self._layered("templates"), "templates")

    def declare(self, into: dict[Kind, dict[str, Declared]]) -> None:
        """In place, since a `forEach` may refer to the resources that are known by then."""
        named = (name for name in {**self._file.top, **self._file.own} if name in list(Kind))
        into.update({Kind(name): self._layered(name) for name in named})
        for kind in into:
            into[kind] = self._with_the_stage_s(self._with_copies(kind, into[kind]), kind)

    def _entries(self, top: dict[str, Node], section: str) -> dict[str, Node]:
        entries = mapping_in(self._report, top.get(section), section)
        return {key: node for key, node in entries.items() if not key.startswith(_COMMENTS)}

    def _base(self, section: str) -> dict[str, Node]:
        is_removed = section in self._file.own and self._file.own[section].value is None
        return {} if is_removed else self._entries(self._file.top, section)

    def _layered(self, section: str) -> dict[str, Declared]:
        """The file's entries, and the stage's own that make copies."""
        base, own = self._base(section), self._entries(self._file.own, section)
        layers = {key: (node, own[key]) if key in own else (node,) for key, node in base.items()}
        layers |= {key: (node,) for key, node in own.items() if key not in base and field_of(node, "forEach")}
        return {
            key: Declared(found)
            for key, found in layers.items()
            if key not in own or own[key].value is not None
        }

    def _with_the_stage_s(self, declared: dict[str, Declared], section: str) -> dict[str, Declared]:
        """Adds the stage's remaining entries, each of which changes or removes one copy, or is new."""
        base = self._base(section)
        for key, node in self._entries(self._file.own, section).items():
            if key in base or field_of(node, "forEach"):
                continue
            if node.value is not None:
                known = declared.get(key, Declared(()))
                declared[key] = known._replace(layers=(*known.layers, node))
            elif declared.pop(key, None) is None and not self._expressions.may_be_a_copy(section, key):
                self._report.error(node, f"there is no {section}.{key} to remove", suggest(key, declared))
        return declared

    def _with_copies(self, kind: Kind, declared: dict[str, Declared]) -> dict[str, Declared]:
        found: dict[str, Declared] = {}
        for key, one in declared.items():
            self._report.subject = str(Address(kind, key))
            for copy_key, copy in self._copies_of(kind, key, one):
                if copy_key in found:
                    at = copy.each.key if copy.each else one.layers[0]
                    self._report.error(at, f"{kind}.{copy_key} is declared twice", "Rename or remove one.")
                found.setdefault(copy_key, copy)
        self._report.subject = ""
        return found

    def _copies_of(self, kind: Kind, key: str, one: Declared) -> Iterator[tuple[str, Declared]]:
        given = [node for layer in one.layers if (node := field_of(layer, "forEach"))]
        # A null takes away the list under it. With none under it, it is a list that was left blank.
        if not given or (given[1:] and given[-1].value is None):
            yield key, one
            return
        with self._expressions.required() as uses:
            items = self._reader.container(given[0], ANY, "forEach")
            for node in given[1:]:
                over = self._reader.container(node, ANY, "forEach")
                self._check_removals(items, over)
                items = merged(self._reader, items, over, ANY)
            pairs = self._pairs(_split(items, uses.is_from_outside))
        self._copies += len(pairs)
        if self._copies > MOST_COPIES:
            raise fatal(
                items, f"forEach makes more than the limit of {MOST_COPIES:,} resources", "Split the stack."
            )
        for name, value in pairs:
            text, copy = name.value, Declared(one.layers, Each(name, value, uses), Address(kind, key))
            if isinstance(text, Unknown):
                self._expressions.unknown_keys.add((kind, f"{key}-"))
                yield f"{key}-{UNKNOWN_ITEM}", copy
                return
            if not isinstance(text, str) or not text:
                remedy = "Each copy needs a name: write a mapping, as in `forEach: {small: ..., large: ...}`."
                self._report.error(name, f"an item of forEach is {describe(name)}", remedy)
            elif any(secret in text for secret in uses.secrets):
                self._report.error(name, "a name cannot hold a secret", "Make it the value of a mapping.")
            else:
                yield f"{key}-{text}", copy

    def _check_removals(self, items: Node, over: Node) -> None:
        if isinstance(items.value, dict) and isinstance(over.value, dict):
            for key, node in over.value.items():
                if node.value is None and key not in items.value:
                    self._report.error(node, f"forEach has no {key!r} to remove", suggest(key, items.value))

    def _pairs(self, items: Node) -> list[tuple[Node, Node]]:
        if isinstance(items.value, dict):
            kept = {key: value for key, value in items.value.items() if not key.startswith(_COMMENTS)}
            named = ((Node(key, value.file, value.line), value) for key, value in kept.items())
            return [(name if value.data else self._reader.expand(name), value) for name, value in named]
        if isinstance(items.value, list):
            return [(item, item) for item in map(self._reader.expand, items.value)]
        if not isinstance(items.value, Unknown):
            cause = f"forEach must be a list or a mapping, not {describe(items)}"
            self._report.error(
                items, cause, "Name each copy, as in [first, second] or [1, 2, 3], or write []."
            )
            return []
        return [(items, items)]


def _split(items: Node, is_from_outside: bool) -> Node:
    """Reads text with commas as a list. A count or a blank is no list: it would delete the other copies."""
    if not (isinstance(items.value, str) and items.data):
        return items
    texts = [text.strip() for text in items.value.split(",") if text.strip()]
    if not texts or ("," not in items.value and (is_typed(texts[0]) or not is_from_outside)):
        return items
    return items.holding([items.holding(text, plain=is_exact(text)) for text in texts])
