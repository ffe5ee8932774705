"""`${{ ... }}`: finds the expressions in a text and gives each its value."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from batchwright.kinds.registry import KINDS
from batchwright.model.masking import holds_secret
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Deferred, Kind, Ref, Unknown
from batchwright.parsing.json_parser import parse_embedded_json
from batchwright.parsing.nodes import (
    CHARACTERS_PER_VALUE,
    DEEPEST,
    FAILED,
    MOST_VALUES,
    Node,
    describe,
    is_exact,
    is_typed,
    node_of,
    too_deep,
    too_many,
)
from batchwright.parsing.report import Report, closest, suggest, with_keys
from batchwright.stackfile.lookups import Outside, key_for, steps_of

LONGEST_TEXT = 1024 * 1024
_LONGEST_CHAIN = 20
_BRACES = re.compile(r"\$?\$\{\{|\}\}")
_OUTSIDE_ROOTS = ("aws", "ssm", "cloudformation", "tfstate", "pulumi")
_SECTIONS = {str(kind): kind for kind in Kind}
_ROOTS = ("vars", "env", "each", *_OUTSIDE_ROOTS, *_SECTIONS)


@dataclass
class Uses:
    """What the expressions in one part of the file drew on."""

    addresses: dict[Address, Node] = field(default_factory=dict)  # each with its first mention
    secrets: set[str] = field(default_factory=set)
    missing: dict[Problem, Node] = field(default_factory=dict)  # variables without a value, likewise
    is_from_outside: bool = False  # from --var, the environment or a lookup, where a list may be only text

    def add(self, other: "Uses") -> None:
        for address, node in other.addresses.items():
            self.addresses.setdefault(address, node)
        self.secrets |= other.secrets
        self.is_from_outside |= other.is_from_outside
        for problem, node in other.missing.items():
            self.missing.setdefault(problem, node)


class Each(NamedTuple):
    """What one copy of a `forEach` is made for."""

    key: Node
    value: Node
    uses: Uses


class Expressions:
    def __init__(
        self,
        report: Report,
        outside: Outside,
        *,
        defaults: Mapping[str, Node],
        variables: Mapping[str, str],
        environ: Mapping[str, str],
        keys: Mapping[Kind, Collection[str]],
        stage: str | None,
        needs_every_value: bool,
    ) -> None:
        self.each: Each | None = None
        self.unknown_keys: set[tuple[Kind, str]] = set()  # key prefixes of each unknown `forEach`
        self._stage = stage
        self._needs_every_value = needs_every_value
        self._told: set[Problem] = set()
        self.uses = Uses()
        self.paths_used: set[tuple[str, ...]] = set()  # of variables, templates and sources
        self._report = report
        self._outside = outside
        self._defaults = defaults
        self._variables = variables
        self._environ = environ
        self._keys = keys
        self._evaluated: dict[str, tuple[Node, Uses]] = {}
        self._evaluating: list[str] = []
        self._values_copied = 0

    @contextmanager
    def tracking(self, uses: Uses | None = None) -> Iterator[Uses]:
        outer, self.uses = self.uses, uses or Uses()
        try:
            yield self.uses
        finally:
            self.uses = outer

    @contextmanager
    def required(self) -> Iterator[Uses]:
        """For what every command must know, such as a name."""
        with self.tracking() as uses:
            yield uses
        for problem, at in uses.missing.items():
            self._tell_once(problem, at)
        self.uses.add(uses)

    def lack(self, problem: Problem, at: Node) -> Node:
        """Notes a missing value, which is an error only for some commands, and returns a stand-in for it."""
        self.uses.missing.setdefault(problem, at)
        if self._needs_every_value:
            self._tell_once(problem, at)
        return at.holding(FAILED)

    def _tell_once(self, problem: Problem, at: Node) -> None:
        if problem not in self._told:
            self._told.add(problem)
            self._report.error(at, problem.cause, problem.remedy)

    def may_be_a_copy(self, section: str, key: str) -> bool:
        """Whether a `forEach` whose items cannot be looked up now may make this key."""
        return any(section == kind and key.startswith(start) for kind, start in self.unknown_keys)

    def derive(self, source: str, texts: Collection[str]) -> None:
        """Whatever is made from a secret, by splitting or decoding it, is secret too."""
        if holds_secret(source, self.uses.secrets):
            self._add_secrets(set(texts) - {""})

    def expand(self, node: Node) -> Node:
        """A scalar with its expressions evaluated. A lone expression keeps its type."""
        if node.data or not isinstance(node.value, str) or "${{" not in node.value:
            return node
        return self.join(self.split(node), node)

    def expand_all(self, node: Node) -> Node:
        if isinstance(node.value, dict):
            keyed = with_keys(node.value, self.key, self._report)
            return node.holding({key: self.expand_all(item) for key, item in keyed.items()})
        if isinstance(node.value, list):
            return node.holding([self.expand_all(item) for item in node.value])
        expanded = self.expand(node)
        return node.holding(expanded.value, expanded.plain)

    def key(self, key: str, at: Node) -> str | None:
        """A mapping's key, which may hold expressions; None if it is unknown."""
        if "${{" not in key or at.data:
            return key
        return self.as_key(self.expand(Node(key, at.file, at.line)))

    def as_key(self, node: Node) -> str | None:
        if not isinstance(node.value, str | Unknown):
            cause = f"a key must be text, not {describe(node)}"
            self._report.error(node, cause, "Use a variable or a literal.")
        return node.value if isinstance(node.value, str) else None

    def split(self, node: Node) -> list[str | Node]:
        """The text between a scalar's expressions, and their values."""
        text = node.value
        levels: list[list[str | Node]] = [[]]  # an expression may name a part of another: ssm./${{ vars.x }}
        position = 0
        for match in _BRACES.finditer(text):
            levels[-1].append(text[position : match.start()])
            position = match.end()
            if match[0] == "${{":
                levels.append([])
            elif match[0] == "}}" and len(levels) > 1:
                inner = levels.pop()
                levels[-1].append(self._evaluate(inner, node))
            else:
                levels[-1].append(match[0].replace("$$", "$"))
        if len(levels) > 1:
            self._report.error(node, "an expression is not closed", "End it with }}, or write $${{ for text.")
            return [node.holding(FAILED)]
        return [part for part in (*levels[0], text[position:]) if part != ""]

    def join(self, parts: list[str | Node], at: Node) -> Node:
        if len(parts) == 1 and isinstance(parts[0], Node):
            return at.holding(parts[0].value, parts[0].plain)
        pieces: list[str | Ref] = []
        for part in parts:
            value = part if isinstance(part, str) else part.value
            if isinstance(value, Unknown):
                return at.holding(value)
            if isinstance(part, Node) and not isinstance(value, str | Deferred):
                cause = f"{describe(part)} cannot be a part of a text"
                self._report.error(at, cause, "Use it as the whole value, or pick one item, as in [0].")
                return at.holding(FAILED)
            pieces += value.parts if isinstance(value, Deferred) else [value]
        if sum(len(str(piece)) for piece in pieces) > LONGEST_TEXT:
            self._report.error(at, "the text expands to more than the limit of 1 MiB", "Shorten it.")
            return at.holding(FAILED)
        text = text_of(pieces)
        secrets, values = self.uses.secrets, [part.value for part in parts if isinstance(part, Node)]
        if holds_secret(values, secrets) and not holds_secret(text, secrets):
            self._add_secrets([str(text)])  # the secret in it is too short to be recognised
        return at.holding(text)

    def _evaluate(self, parts: list[str | Node], at: Node) -> Node:
        expression = parts[0] if len(parts) == 1 else self.join(parts, at).value
        if isinstance(expression, Unknown):
            return at.holding(expression)
        try:
            if not isinstance(expression, str):
                raise BatchwrightError(
                    "a reference cannot be a part of another expression", "Use a variable."
                )
            return self._value(expression.strip(), at)
        except BatchwrightError as error:
            self._report.include_at(at, error)
            return at.holding(FAILED)

    def _value(self, expression: str, at: Node) -> Node:
        root, _, path = expression.partition(".")
        if expression == "stage" and self._stage is not None:
            return at.holding(self._stage)
        if root not in _ROOTS or not path:
            raise BatchwrightError(f"unknown expression ${{{{ {expression} }}}}", _root_remedy(root, path))
        if root == "vars":
            return self._variable_part(path, at)
        if root == "each":
            return self._each_part(path, at)
        self.uses.is_from_outside |= root not in _SECTIONS
        if root == "env":
            if path not in self._environ:
                cause = f"the environment variable {path} is not set"
                return self.lack(Problem(cause, "Set it, or use a variable."), at)
            return at.holding(_checked(self._environ[path], expression))
        if self.may_be_a_copy(root, path):
            return at.holding(FAILED)
        if root in _SECTIONS:
            return at.holding(Deferred((self._reference(_SECTIONS[root], path, at),)))
        found = self._outside.look_up(root, path)
        self._add_secrets(found.secrets)
        return node_of(found.value, at)

    def _add_secrets(self, secrets: Collection[str]) -> None:
        self.uses.secrets.update(secrets)
        self._report.secrets.update(secrets)

    def _reference(self, kind: Kind, path: str, at: Node) -> Ref:
        keys, info = self._keys.get(kind, ()), KINDS[kind]
        key, _, attribute = path.rpartition(".")
        if not key or (path in keys and key not in keys):
            raise BatchwrightError(
                f"{kind}.{path} names no attribute", f"Add one of: .{', .'.join(info.attributes)}."
            )
        if key not in keys:
            remedy = suggest(key, keys, f"Add it under `{kind}`, or remove the reference.")
            raise BatchwrightError(f"there is no {kind}.{key} in this stack", remedy)
        if attribute not in info.attributes:
            raise BatchwrightError(
                f"a {info.noun} has no attribute {attribute!r}", suggest(attribute, info.attributes)
            )
        address = Address(kind, key)
        self.uses.addresses.setdefault(address, at)
        return Ref(address, attribute)

    def _each_part(self, path: str, at: Node) -> Node:
        each, (name, *steps) = self.each, steps_of(path)
        if each is None:
            raise BatchwrightError(
                f"each.{path} is used outside a forEach", "Give this resource a `forEach`."
            )
        if name not in ("key", "value"):
            raise BatchwrightError(f"there is no each.{name}", "Write each.key or each.value.")
        node = each.key if name == "key" else each.value
        self.uses.add(each.uses)
        self.each = None  # an item cannot be made of itself
        try:
            for step in steps:
                node = self.expand(node)
                if not isinstance(node.value, Unknown):
                    node = node.value[key_for(node.value, step, f"each.{path}")]
            self.count_copy(node, at)
            return self.expand_all(node)
        finally:
            self.each = each

    def _variable_part(self, path: str, at: Node) -> Node:
        name, *steps = [path] if path in self._defaults or path in self._variables else steps_of(path)
        self.paths_used.add(("vars", name, *steps))
        default = self._defaults.get(name)
        if name in self._variables:
            self.uses.is_from_outside = True
            node = self._like(name, default, at.holding(_checked(self._variables[name], f"--var {name}")))
        elif default is not None and default.value is not None:
            node = self._default(name, default)
        else:
            remedy = f"Pass --var {name}=VALUE, or give it a default under `vars`."
            if default is None and (match := closest(name, [*self._defaults, *self._variables])):
                remedy = f"Did you mean {match!r}? {remedy}"
            return self.lack(Problem(f"the variable {name!r} has no value", remedy), at)
        for step in steps:
            if not isinstance(node.value, Unknown):
                node = node.value[key_for(node.value, step, f"vars.{path}")]
        if node.value is None:
            raise BatchwrightError(f"vars.{path} has no value", "Give it one under `vars`.")
        self.count_copy(node, at)
        return node

    def _like(self, name: str, default: Node | None, given: Node) -> Node:
        """Text that is given for a number, a boolean, a list or a mapping is one too, if it can be."""
        if default is None or default.value is None:
            return given
        if not isinstance(default.value, dict | list):
            given.plain = default.plain and is_typed(default.value) and is_typed(given.value)
        elif given.value.lstrip().startswith(("{", "[")):
            try:
                return parse_embedded_json(given, self._report)
            except BatchwrightError as error:
                remedy = f"""Write it as JSON, with text in double quotes: --var '{name}=["a", "b"]'."""
                raise BatchwrightError(f"--var {name}: {error.problems[0].cause}", remedy) from None
        elif isinstance(default.value, list) and is_typed(given.value):
            return given.holding([given.holding(given.value, plain=is_exact(given.value))])
        return given

    def _default(self, name: str, default: Node) -> Node:
        if name not in self._evaluated:
            self._evaluated[name] = self._evaluate_default(name, default)
        node, uses = self._evaluated[name]
        self.uses.add(uses)
        return node

    def _evaluate_default(self, name: str, default: Node) -> tuple[Node, Uses]:
        if name in self._evaluating:
            names = [*self._evaluating[self._evaluating.index(name) :], name]
            circle = " -> ".join(f"vars.{one}" for one in names)
            raise BatchwrightError(f"circular reference: {circle}", "Give one of them a value of its own.")
        if len(self._evaluating) >= _LONGEST_CHAIN:
            cause = f"variables refer to each other more than {_LONGEST_CHAIN} deep"
            raise BatchwrightError(cause, "Shorten the chain.")
        self._evaluating.append(name)
        each, self.each = self.each, None  # a variable is the same for every copy
        try:
            with self.tracking() as uses:
                return self.expand_all(default), uses
        finally:
            self._evaluating.pop()
            self.each = each

    def count_copy(self, node: Node, at: Node) -> None:
        """Variables, substitutions and shared files that repeat each other can multiply as aliases do."""
        self._values_copied += _size(node, {}, 0, at)
        if self._values_copied > MOST_VALUES:
            raise too_many(at)


def text_of(pieces: list[str | Ref]) -> str | Deferred:
    """Neighbouring literals are joined, so that equal texts compare equal."""
    joined: list[str | Ref] = []
    for piece in pieces:
        if isinstance(piece, str) and joined and isinstance(joined[-1], str):
            joined[-1] += piece
        elif piece != "":
            joined.append(piece)
    if any(isinstance(piece, Ref) for piece in joined):
        return Deferred(tuple(joined))
    return "".join(map(str, joined))


def _size(node: Node, sizes: dict[tuple[int, int], int], depth: int, at: Node) -> int:
    if not isinstance(node.value, dict | list):
        return 1 + (len(node.value) // CHARACTERS_PER_VALUE if isinstance(node.value, str) else 0)
    if depth > DEEPEST:
        raise too_deep(at)
    key = id(node.value), depth
    if key not in sizes:
        items = node.value.values() if isinstance(node.value, dict) else node.value
        sizes[key] = 1 + sum(_size(item, sizes, depth + 1, at) for item in items)
    return sizes[key]


def _checked(text: str, source: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BatchwrightError(
            f"the value of {source} is not valid UTF-8", "Check the shell's encoding."
        ) from None
    return text


def _root_remedy(root: str, path: str) -> str:
    if root == "stage" and not path:
        return "Give the file `stages`, or write ${{ vars.stage }} for a variable."
    if root in _ROOTS:
        return f"Name a value after `{root}.`."
    if not path and root.isidentifier():
        return f"Write ${{{{ vars.{root} }}}} for a variable, or $${{{{ for the text itself."
    return suggest(root, _ROOTS) + " Write $${{ for the text itself."
