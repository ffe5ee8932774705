"""One entry of a section, read as a create request but not yet linked to the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model.desired import Lifecycle
from batchwright.model.values import Address, Json, Kind, Unknown
from batchwright.parsing.document_types import settle_types
from batchwright.parsing.nodes import FAILED, Node, describe, key_in
from batchwright.parsing.reader import ANY, OPTIONAL_NAME, TEXT, Reader, Shape
from batchwright.parsing.report import suggest
from batchwright.parsing.shapes import TAGS, request_shape
from batchwright.stackfile import pasted, user_data
from batchwright.stackfile.definitions import read_definition
from batchwright.stackfile.documents import Files
from batchwright.stackfile.expressions import Expressions, Uses
from batchwright.stackfile.ignored import read_ignored
from batchwright.stackfile.merging import merged_keys, over_a_file
from batchwright.stackfile.sections import Declared
from batchwright.stackfile.settings import LIFECYCLE, PLAIN_LIFECYCLE, read_lifecycle, read_setting

_LONGEST_CHAIN = 20
_INSTEAD_OF = {"definition": "definitionFile", "definitionFile": "definition"}
TAG_LIST = Shape("list", item=Shape("structure", members={"key": TEXT, "value": TEXT}, required=("key",)))


@dataclass
class Entry:
    address: Address
    at: Node  # where its key is
    body: Node  # the file named by `from` with the entry merged over it: finds the line of a field
    request: Json = field(default_factory=dict)
    tags: Json = field(default_factory=dict)
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    uses: Uses = field(default_factory=Uses)
    is_readable: bool = False
    copy: str = ""  # the key of the `forEach` item that it is made for
    copy_of: Address | None = None
    names_ahead: set[Address] = field(default_factory=set)  # what it mentions, and is deployed before

    @property
    def name(self) -> Any:
        return self.request.get(KINDS[self.address.kind].name_field, FAILED)


@cache
def entry_shape(kind: Kind) -> Shape:
    """The create request, and the keys that a stack file adds to it."""
    shape, refused = request_shape(kind), KINDS[kind].in_file.refused
    members = {name: member for name, member in shape.members.items() if name not in refused}
    members |= {"from": TEXT, "extends": ANY, "forEach": ANY}
    members["lifecycle"] = LIFECYCLE if KINDS[kind].in_file.has_rollout else PLAIN_LIFECYCLE
    notes = {
        "from": "A JSON or YAML file with the request. Keys beside this one are merged over it.",
        "extends": "A key under `templates`, or a list of them. This entry is merged over them.",
        "forEach": "A list or a mapping. Each item makes a copy, KEY-ITEM, with each.key and each.value.",
    }
    if KINDS[kind].document:
        members |= {"definitionFile": TEXT, "substitutions": Shape("map", item=ANY)}
        notes["definitionFile"] = "A JSON or YAML file with the definition."
        notes["substitutions"] = "Values for each ${Name} in the definition."
    ignored = frozenset(name.lower() for name in refused)  # they get a message of their own
    shape = replace(shape, members=members, ignored=ignored, documentation=shape.documentation | notes)
    return user_data.allowing_a_file(shape) if kind is Kind.LAUNCH_TEMPLATE else shape


class EntryReader:
    def __init__(
        self, reader: Reader, expressions: Expressions, files: Files, templates: Mapping[str, Declared]
    ) -> None:
        self._reader = reader
        self._report = reader.report
        self._expressions = expressions
        self._files = files
        self._templates = templates

    def read(self, address: Address, declared: Declared, name_prefix: str) -> Entry:
        node, each = declared.layers[0], declared.each
        entry = Entry(address, node, node, copy=str(each.key.value) if each else "", copy_of=declared.copy_of)
        self._expressions.each, self._report.copy = each, entry.copy
        with self._expressions.tracking() as entry.uses:
            layers = self._layers(address, declared.layers, [], set())
            if layers is not None:
                keys = self._merged(layers, entry_shape(address.kind))
                entry.body = node.holding(keys)
                entry.is_readable = True
                self._read_request(entry, keys, name_prefix + address.key)
        self._expressions.each, self._report.copy = None, ""
        return entry

    def read_tags(self, node: Node) -> Json:
        """A map, or the list of keys and values that Step Functions and CloudFormation use."""
        node = self._reader.container(node, TAGS, "tags")
        tags = self._reader.read(node, TAG_LIST if isinstance(node.value, list) else TAGS, "tags")
        if isinstance(tags, list):
            return self._tags_of_pairs(tags, "key", "value", node)
        return tags if isinstance(tags, dict) else {}

    def _layers(
        self, address: Address, nodes: Sequence[Node], chain: list[str], used: set[str]
    ) -> list[dict[str, Node]] | None:
        """An entry's or a template's layers: what it extends, itself, its stage's. None if one is broken."""
        shape, layers = entry_shape(address.kind), []
        for node in nodes:
            own = node.holding({}) if node.value is None else self._reader.container(node, shape, "")
            if (keys := self._request_in(own, address, address.key, node, is_file=False)) is None:
                return None
            layers.append(keys)
        # A stage's `from`, `extends` or `forEach` replaces the entry's own.
        last = {
            name: keys.pop(name) for keys in layers for name in ("from", "extends", "forEach") if name in keys
        }
        if chain and "forEach" in last:
            self._report.error(
                last["forEach"], "a template cannot have `forEach`", "Move it to the resource."
            )
        first = self._over_its_file(address, layers[0], last["from"]) if "from" in last else layers[0]
        below = self._extended(address, last["extends"], chain, used) if "extends" in last else []
        return None if first is None or below is None else [*below, first, *layers[1:]]

    def _extended(
        self, address: Address, given: Node, chain: list[str], used: set[str]
    ) -> list[dict[str, Node]] | None:
        layers = []
        for at in given.value if isinstance(given.value, list) else [given]:
            with self._expressions.required():
                name = read_setting(self._reader, at, "extends")
            if isinstance(name, Unknown):
                return None
            if name is None or (name in used and name not in chain):  # a shared base lies under both, once
                continue
            if fault := self._fault_in_extending(name, chain):
                self._report.error(at, *fault)
                return None
            used.add(name)
            self._expressions.paths_used.add(("templates", name))
            for node in self._templates[name].layers:
                self._expressions.count_copy(node, at)
            if (found := self._layers(address, self._templates[name].layers, [*chain, name], used)) is None:
                return None
            layers += found
        return layers

    def _fault_in_extending(self, name: str, chain: list[str]) -> tuple[str, str] | None:
        if name not in self._templates:
            remedy = suggest(name, self._templates, "Add it under `templates`.")
            return f"there is no template {name!r}", remedy
        if name in chain:
            circle = " -> ".join([*chain[chain.index(name) :], name])
            return f"templates extend each other: {circle}", "Remove one link."
        if len(chain) >= _LONGEST_CHAIN:
            return f"templates extend each other more than {_LONGEST_CHAIN} deep", "Shorten the chain."
        return None

    def _merged(self, layers: list[dict[str, Node]], shape: Shape) -> dict[str, Node]:
        keys = layers[0]
        for over in layers[1:]:
            replaced = {other for name, other in _INSTEAD_OF.items() if name in over}
            keys = merged_keys(
                self._reader, {k: v for k, v in keys.items() if k not in replaced}, over, shape
            )
        return keys

    def _over_its_file(self, address: Address, own_keys: dict[str, Node], at: Node) -> dict[str, Node] | None:
        with self._expressions.required():
            path = read_setting(self._reader, at, "from")
        if not isinstance(path, str):
            return own_keys if path is None else None
        named = own_keys.get(KINDS[address.kind].name_field)
        name = self._reader.expand(named).value if named else None
        name = name if isinstance(name, str) and name.strip() else address.key
        base = self._request_in(self._files.document(path, at), address, name, at, is_file=True)
        if base is None:
            return None
        self._expressions.count_copy(at.holding(base), at)
        if nested := base.pop("from", None):
            self._report.error(nested, "a file named by `from` cannot have a `from`", "Merge the two files.")
        for key in ("extends", "forEach"):
            if nested := base.pop(key, None):
                self._report.error(
                    nested, f"a file named by `from` cannot have `{key}`", "Move it beside `from`."
                )
        if "definitionFile" in own_keys:
            base.pop("definition", None)
        return over_a_file(base, own_keys, entry_shape(address.kind))

    def _request_in(
        self, node: Node, address: Address, name: str, at: Node, *, is_file: bool
    ) -> dict[str, Node] | None:
        kind, noun, shape = address.kind, KINDS[address.kind].noun, entry_shape(address.kind)
        if not (isinstance(node.value, dict) and node.value.keys() <= shape.members.keys()):
            node = pasted.unwrap(node, address, name, self._report, at)
            if not isinstance(node.value, dict):
                if not isinstance(node.value, Unknown):
                    cause = f"a {noun} must be a mapping, not {describe(node)}"
                    self._report.error(node, cause, "Give its create request, or `from: FILE`.")
                return None
            node = pasted.without_read_only(node, kind)
            if is_file:
                node = pasted.with_bare_part_wrapped(node, kind, shape)
            for refused, remedy in KINDS[kind].in_file.refused.items():
                if (key := key_in(node.value, refused)) and node.value[key].value is not None:
                    self._report.error(node.value[key], f"a {noun} cannot have `{key}`", remedy)
        keys = self._reader.entries(node.value, shape, f"the {noun}")
        if kind is Kind.LAUNCH_TEMPLATE:
            return user_data.with_the_file_read(keys, self._reader, self._expressions, self._files)
        return keys

    def _read_request(self, entry: Entry, keys: dict[str, Node], usual_name: str) -> None:
        kind, request = entry.address.kind, entry.request
        shape, info = entry_shape(kind), KINDS[kind]
        request[info.name_field] = usual_name
        for name, node in keys.items():
            if node.value is None or name in ("definition", "definitionFile", "substitutions"):
                continue
            if name == "tags":
                entry.tags |= self.read_tags(node)
            elif name == info.name_field:
                request[name] = self._read_name(node, name) or usual_name
            elif name == "lifecycle":
                lifecycle = read_lifecycle(self._reader, node, shape.members[name])
                entry.lifecycle = replace(lifecycle, ignore=read_ignored(self._reader, node, kind))
            elif (value := self._reader.read(node, shape.members[name], name)) is not None:
                request[name] = value
        info.in_file.complete(request)
        if "TagSpecifications" in request:  # EC2's spelling of `tags`
            self._take_template_tags(entry, keys["TagSpecifications"])
        if info.document:
            self._read_definition(entry, keys)
        settle_types(request, self._reader)
        self._reader.require(request, shape.required, entry.at, f"the {info.noun}")

    def _read_name(self, node: Node, field: str) -> Any:
        with self._expressions.required() as uses:
            name = self._reader.read(node, OPTIONAL_NAME, field)
        if uses.secrets:
            self._report.error(node, "a name cannot hold a secret", "It is shown everywhere: use a variable.")
            return FAILED
        return name

    def _read_definition(self, entry: Entry, keys: dict[str, Node]) -> None:
        given = {name: node for name, node in keys.items() if node.value is not None}
        node, file = given.get("definition"), given.get("definitionFile")
        if file and node:
            self._report.error(file, "both `definition` and `definitionFile` are given", "Keep one of them.")
        elif file:
            with self._expressions.required():
                path = read_setting(self._reader, file, "definitionFile")
            node = (
                self._files.document(path, file, holes=True) if isinstance(path, str) else file.holding(path)
            )
            self._expressions.count_copy(node, file)
        if node is None:
            remedy = "Add `definition` or `definitionFile`."
            self._report.error(entry.at, "the state machine has no definition", remedy)
            node = entry.at.holding(FAILED)
        node = keys["definition"] = self._reader.container(node, ANY, "definition", holes=True)
        substitutions = given.get("substitutions")
        entry.request["definition"] = read_definition(node, substitutions, self._reader, self._expressions)

    def _take_template_tags(self, entry: Entry, at: Node) -> None:
        specifications = entry.request.pop("TagSpecifications")
        for specification in specifications if isinstance(specifications, list) else []:
            if not isinstance(specification, dict):
                continue
            target, pairs = specification.get("ResourceType", "launch-template"), specification.get("Tags")
            if isinstance(target, str) and target != "launch-template":  # (LT5)
                cause = f"TagSpecifications here tags the template itself, not {target!r}"
                self._report.error(at, cause, "Move it under `launchTemplateData`.")
            elif isinstance(pairs, list):
                entry.tags = self._tags_of_pairs(pairs, "Key", "Value", at) | entry.tags

    def _tags_of_pairs(self, pairs: list[Any], key: str, value: str, at: Node) -> Json:
        tags: Json = {}
        for pair in (pair for pair in pairs if isinstance(pair, dict)):
            name = pair.get(key, "")
            if name in tags:
                self._report.error(at, f"duplicate tag {name!r}", "Remove one of them.")
            elif isinstance(name, str):
                tags[name] = pair.get(value, "")
            elif not isinstance(name, Unknown):
                self._report.error(
                    at, "a tag's key cannot refer to a resource", "Use a variable or a literal."
                )
        return tags
