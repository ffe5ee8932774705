"""Finds the create request in what people have at hand: Describe output, or one part of a request."""

from batchwright.kinds.registry import KINDS
from batchwright.model.values import Address, Kind
from batchwright.parsing.nodes import FAILED, Node, field_of, key_in
from batchwright.parsing.reader import Shape
from batchwright.parsing.report import Report

# People also write these by hand, expecting them to have an effect.
_NO_PROOF_OF_PASTING = {"updatepolicy", "description", "label", "groupname"}
_ENVELOPE = {"nexttoken", "responsemetadata", "status_code"}


def unwrap(node: Node, address: Address, name: str, report: Report, at: Node) -> Node:
    """The one resource in a Describe reply; anything else is returned as it is."""
    lists = {key.lower() for key in (*KINDS[address.kind].in_file.reply_keys, "data")}
    while isinstance(node.value, dict):
        keys = [key for key in node.value if key.lower() not in _ENVELOPE]
        if len(keys) != 1 or keys[0].lower() not in lists:
            return node
        node = node.value[keys[0]]
    if not isinstance(node.value, list) or not all(isinstance(item.value, dict) for item in node.value):
        return node
    info = KINDS[address.kind]
    by_name: dict[str, list[Node]] = {}
    for item in node.value:
        by_name.setdefault(_text(item, info.name_field), []).append(item)
    if len(by_name) == 1 or name in by_name:
        return max(by_name.get(name) or node.value, key=_recency)
    if by_name:
        cause = f"the pasted output holds {len(by_name)} {info.noun}s, and none is named {name!r}"
        report.error(at, cause, f"Set `{info.name_field}` to one of: {', '.join(list(by_name)[:25])}.")
    else:
        report.error(at, f"the pasted output holds no {info.noun}", "Describe one that exists.")
    return at.holding(FAILED)


def without_read_only(node: Node, kind: Kind) -> Node:
    """Describe output as a request: without AWS's own fields and tags, or Batchwright's tags."""
    read_only = {key.lower() for key in (*KINDS[kind].request.READ_ONLY, "ResponseMetadata")}
    found = {key.lower() for key in node.value} & read_only
    if not found - _NO_PROOF_OF_PASTING or _text(node, "status").upper() in ("ENABLED", "DISABLED"):
        return node
    kept = {key: child for key, child in node.value.items() if key.lower() not in read_only}
    kept.pop(key_in(kept, "Operator") or "", None)  # EC2 describes it, and takes another shape of it
    if (key := key_in(kept, "tags")) and isinstance(kept[key].value, dict):
        tags = kept[key].value.items()
        own = {tag: value for tag, value in tags if not tag.lower().startswith(("aws:", "batchwright:"))}
        kept[key] = kept[key].holding(own)
    return node.holding(kept)


def with_bare_part_wrapped(node: Node, kind: Kind, shape: Shape) -> Node:
    """A file that holds only, say, the `containerProperties` object."""
    if KINDS[kind].document and "States" in node.value:
        return node.holding({"definition": node})
    keys, own = {key.lower() for key in node.value}, shape.by_lower_case.keys()
    for part in KINDS[kind].in_file.parts:
        inner = shape.members[part].by_lower_case.keys()
        if keys & (inner - own) and not keys & (own - inner - {"parameters"}):
            return node.holding({part: node})
    return node


def _text(node: Node, name: str) -> str:
    found = field_of(node, name)
    return found.value if found and isinstance(found.value, str) else ""


def _recency(node: Node) -> tuple[bool, int, str]:
    number = _text(node, "revision") or _text(node, "VersionNumber")
    return _text(node, "status") != "INACTIVE", len(number), number
