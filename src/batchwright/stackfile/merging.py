"""Lays one part of a stack file over another."""

from dataclasses import replace

from batchwright.model.compare import LIST_KEYS
from batchwright.model.values import Unknown
from batchwright.parsing.nodes import Node, field_of, key_in
from batchwright.parsing.reader import ANY, Reader, Shape

# The field by which a list's items are matched. It differs from a comparison's in two ways: a queue's
# environments are matched by their order, not their name, and `ec2Configuration` is replaced whole.
_KEYS = {name: key for name, key in LIST_KEYS.items() if name != "ec2Configuration"} | {
    "computeEnvironmentOrder": "order",
    "serviceEnvironmentOrder": "order",
    "nodeRangeProperties": "targetNodes",
    "initContainers": "name",
}
_ONE_OF_SEVERAL_FORMS = ("volumes",)  # so an item is replaced whole
_NULL_HAS_A_MEANING = ("InputPath", "ResultPath", "OutputPath")  # in the States Language
# Under these keys a document holds the user's own data, where a null that has nothing to remove is a value.
_DATA_KEYS = (
    "Input",
    "Result",
    "Parameters",
    "Arguments",
    "Output",
    "Assign",
    "ItemSelector",
    "ResultSelector",
)
_DATA = Shape("any")
_CONTAINERS = ("structure", "map", "list", "document")


def over_a_file(base: dict[str, Node], over: dict[str, Node], shape: Shape) -> dict[str, Node]:
    """For `from`. Mappings are merged key by key. Anything else, null included, replaces what was there."""
    keys = dict(base)
    by_lower_case = {key.lower(): key for key in reversed(keys)} if shape.type == "structure" else {}
    for key, node in over.items():
        old = key if key in base else by_lower_case.get(key.lower())
        if old in keys:
            below = keys.pop(old).value
            member = shape.item or shape.members.get(shape.by_lower_case.get(key.lower(), ""), ANY)
            are_mappings = isinstance(below, dict) and isinstance(node.value, dict)
            if are_mappings and member.type in ("structure", "map"):
                node = node.holding(over_a_file(below, node.value, member))
        keys[key] = node
    return keys


def merged(reader: Reader, base: Node, over: Node, shape: Shape, name: str = "") -> Node:
    """For `extends` and stages. Lists that have a key are merged by it too, and null removes."""
    if over.value is None or base.value is None:
        return over
    if shape.type in _CONTAINERS and (shape.type != "list" or name in _KEYS):
        base, over = (
            reader.container(node, shape, name, holes=name == "definition") for node in (base, over)
        )
        if isinstance(base.value, Unknown):
            return base
    if isinstance(base.value, dict) and isinstance(over.value, dict):
        is_data = name in _DATA_KEYS and shape.type in ("any", "document")
        return replace(over, value=merged_keys(reader, base.value, over.value, _DATA if is_data else shape))
    if isinstance(base.value, list) and isinstance(over.value, list) and shape.item and over.value:
        if name in _KEYS:
            return over.holding(_merged_items(reader, base.value, over.value, shape.item, name))
        if name == "taskProperties" and len(base.value) == len(over.value) == 1:  # there is only ever one
            return over.holding([merged(reader, base.value[0], over.value[0], shape.item)])
    return over


def merged_keys(
    reader: Reader, base: dict[str, Node], over: dict[str, Node], shape: Shape
) -> dict[str, Node]:
    keys = dict(base)
    for key, node in over.items():
        old = key_in(base, key) if shape.type == "structure" else key
        member = shape.by_lower_case.get(key.lower(), key)
        if old is not None and old in keys:
            inner = _DATA if shape is _DATA else shape.item or shape.members.get(member, ANY)
            node = merged(reader, keys[old] if old == key else keys.pop(old), node, inner, member)
        keys[key] = node
        removes = key in base if shape is _DATA else key not in _NULL_HAS_A_MEANING
        if node.value is None and shape.type in ("any", "document") and removes:
            del keys[key]
    return keys


def _merged_items(reader: Reader, base: list[Node], over: list[Node], shape: Shape, name: str) -> list[Node]:
    field = _KEYS[name]

    def label(item: Node) -> object:
        given = field_of(item, field)
        text = reader.expand(given).value if given else None
        if not isinstance(text, str):
            return object()
        return text.lower() if shape.members[field].enum else text

    items: list[Node | None] = list(base)
    places = {label(item): index for index, item in enumerate(base)}
    for item in over:
        index = places.pop(label(item), None)
        fields = item.value.items() if isinstance(item.value, dict) else ()
        others = [node.value for key, node in fields if key.lower() != field.lower()]
        removes = bool(others) and all(value is None for value in others)
        if index is None:
            items += [] if removes else [item]
        elif removes or name in _ONE_OF_SEVERAL_FORMS:
            items[index] = None if removes else item
        else:
            items[index] = merged(reader, base[index], item, shape)
    return [item for item in items if item is not None]
