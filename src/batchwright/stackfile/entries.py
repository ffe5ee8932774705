"""One entry of a section, read as a create request but not yet linked to the others."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model.desired import Lifecycle
from batchwright.model.values import Address, Json, Kind, Unknown
from batchwright.stackfile import pasted
from batchwright.stackfile.definitions import read_definition
from batchwright.stackfile.documents import Files
from batchwright.stackfile.expressions import Expressions, Uses
from batchwright.stackfile.nodes import FAILED, Node, describe, key_in
from batchwright.stackfile.reader import ANY, OPTIONAL_NAME, TEXT, Reader, Shape
from batchwright.stackfile.settings import LIFECYCLE, read_lifecycle, read_setting
from batchwright.stackfile.shapes import TAGS, request_shape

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

    @property
    def name(self) -> Any:
        return self.request.get(KINDS[self.address.kind].name_field, FAILED)


@cache
def entry_shape(kind: Kind) -> Shape:
    """The create request, and the keys that a stack file adds to it."""
    shape = request_shape(kind)
    members = {name: member for name, member in shape.members.items() if name not in refused_keys(kind)}
    members["from"] = TEXT
    notes = {"from": "A JSON or YAML file with the request. Keys beside this one are merged over it."}
    if KINDS[kind].in_file.has_lifecycle:
        members["lifecycle"] = LIFECYCLE
    if KINDS[kind].document:
        members |= {"definitionFile": TEXT, "substitutions": Shape("map", item=ANY)}
        notes["definitionFile"] = "A JSON or YAML file with the definition."
        notes["substitutions"] = "Values for each ${Name} in the definition."
    ignored = frozenset(name.lower() for name in refused_keys(kind))  # they get a message of their own
    return replace(shape, members=members, ignored=ignored, documentation=shape.documentation | notes)


def refused_keys(kind: Kind) -> dict[str, str]:
    """Each with the remedy."""
    rules, remedy = KINDS[kind].in_file, "Only compute environments have lifecycle settings: remove it."
    return {**({} if rules.has_lifecycle else {"lifecycle": remedy}), **rules.refused}


class EntryReader:
    def __init__(self, reader: Reader, expressions: Expressions, files: Files) -> None:
        self._reader = reader
        self._report = reader.report
        self._expressions = expressions
        self._files = files

    def read(self, address: Address, node: Node) -> Entry:
        entry = Entry(address, node, node)
        with self._expressions.tracking() as entry.uses:
            keys = self._keys(address, node)
            if keys is not None:
                entry.body = node.holding(keys)
                entry.is_readable = True
                self._read_request(entry, keys)
        return entry

    def read_tags(self, node: Node) -> Json:
        """A map, or the list of keys and values that Step Functions and CloudFormation use."""
        node = self._reader.container(node, TAGS, "tags")
        tags = self._reader.read(node, TAG_LIST if isinstance(node.value, list) else TAGS, "tags")
        if isinstance(tags, list):
            return self._tags_of_pairs(tags, "key", "value", node)
        return tags if isinstance(tags, dict) else {}

    def _keys(self, address: Address, node: Node) -> dict[str, Node] | None:
        shape = entry_shape(address.kind)
        own = node.holding({}) if node.value is None else self._reader.container(node, shape, "")
        own_keys = self._request_in(own, address, address.key, node, is_file=False)
        if own_keys is None or "from" not in own_keys:
            return own_keys
        at = own_keys.pop("from")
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
        if "definitionFile" in own_keys:
            base.pop("definition", None)
        merged: dict[str, Node] = _merged(at.holding(base), at.holding(own_keys), shape).value
        return merged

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
            for refused, remedy in refused_keys(kind).items():
                if (key := key_in(node.value, refused)) and node.value[key].value is not None:
                    self._report.error(node.value[key], f"a {noun} cannot have `{key}`", remedy)
        return self._reader.entries(node, shape, f"the {noun}")

    def _read_request(self, entry: Entry, keys: dict[str, Node]) -> None:
        kind, request = entry.address.kind, entry.request
        shape, info = entry_shape(kind), KINDS[kind]
        request[info.name_field] = entry.address.key
        for name, node in keys.items():
            if node.value is None or name in ("definition", "definitionFile", "substitutions"):
                continue
            if name == "tags":
                entry.tags |= self.read_tags(node)
            elif name == info.name_field:
                request[name] = self._read_name(node, name) or entry.address.key
            elif name == "lifecycle":
                entry.lifecycle = read_lifecycle(self._reader, node)
            elif (value := self._reader.read(node, shape.members[name], name)) is not None:
                request[name] = value
        info.in_file.complete(request)
        if "TagSpecifications" in request:  # EC2's spelling of `tags`
            self._take_template_tags(entry, keys["TagSpecifications"])
        if info.document:
            self._read_definition(entry, keys)
        self._reader.require(request, shape.required, entry.at, f"the {info.noun}")

    def _read_name(self, node: Node, field: str) -> Any:
        with self._expressions.tracking() as uses:
            name = self._reader.read(node, OPTIONAL_NAME, field)
        self._expressions.uses.add(uses)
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


def _merged(base: Node, over: Node, shape: Shape) -> Node:
    """Mappings are merged key by key. Anything else, null included, replaces what was there."""
    if not (isinstance(base.value, dict) and isinstance(over.value, dict)):
        return over
    if shape.type not in ("structure", "map"):
        return over
    keys = dict(base.value)
    by_lower_case = {key.lower(): key for key in reversed(keys)} if shape.type == "structure" else {}
    for key, node in over.value.items():
        old = key if key in base.value else by_lower_case.get(key.lower())
        if old in keys:
            member = shape.item or shape.members.get(shape.by_lower_case.get(key.lower(), ""), ANY)
            node = _merged(keys.pop(old), node, member)
        keys[key] = node
    return over.holding(keys)
