"""The one normaliser, driven by each kind's table, and field-level differences."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from batchwright.model.values import Json, Path

# Lists whose order means nothing, and the field that names each item (RB7, RB12).
LIST_KEYS = {
    "environment": "name",
    "env": "name",
    "secrets": "name",
    "secretOptions": "name",
    "resourceRequirements": "type",
    "volumes": "name",
    "mountPoints": "containerPath",
    "volumeMounts": "mountPath",
    "ulimits": "name",
    "containers": "name",
    "consumableResourceList": "consumableResource",
    "computeEnvironmentOrder": "computeEnvironment",
    "serviceEnvironmentOrder": "serviceEnvironment",
    "jobStateTimeLimitActions": "reason",
    "shareDistribution": "shareIdentifier",
    "ec2Configuration": "imageType",
    "BlockDeviceMappings": "DeviceName",
    "TagSpecifications": "ResourceType",
    "Tags": "Key",
    "Targets": "Id",
}
# Their keys are the user's own, so no rule applies inside.
MAPS = {
    *("parameters", "options", "tags", "capacityTags", "labels", "annotations", "limits", "requests"),
    *("InputPathsMap", "HeaderParameters", "QueryStringParameters"),
}
DOCUMENTS = ("definition", "Input", "EventPattern")  # JSON text on the wire, and parsed everywhere else
_WITH_DOCUMENTS = {*DOCUMENTS, "Target", "Targets"}
_NOTHING: tuple[Any, ...] = (None, {}, [])
_NAME_FIELD = re.compile(
    r"(Arn|Ids?|[Nn]ame|[Nn]amespace|Role|Groups?|KeyPair|IdOverride|[Vv]ersion|[Ii]nstanceTypes?|Zone)$"
    r"|^(subnets|context|user|valueFrom|credentialsParameter|consumableResource)$"
)


@cache
def is_name_field(key: str) -> bool:
    """Whether a field holds a name, an id or an ARN. An empty one is the same as none."""
    return _NAME_FIELD.search(key) is not None


class Table(NamedTuple):
    """One kind's rules, by field name at any depth."""

    defaults: Mapping[str, Any] = {}
    ignored: Collection[str] = ()
    unordered: Collection[str] = ()
    rewrites: Mapping[str, Callable[[Any], Any]] = {}


def normalise(value: Json, table: Table) -> Json:
    """Absent, null, `[]`, `{}` and a default are all absent. `false` and `0` are values."""
    result = {}
    for key, item in value.items():
        if key in table.ignored or (item == "" and (is_name_field(key) or key in DOCUMENTS)):
            continue
        if key in table.rewrites and item is not None:
            item = table.rewrites[key](item)
        if isinstance(item, dict) and key not in MAPS and key not in DOCUMENTS:
            item = normalise(item, table)
        elif isinstance(item, list) and item and key not in DOCUMENTS:
            item = [normalise(entry, table) if isinstance(entry, dict) else entry for entry in item]
            item = [entry for entry in item if entry != {} and (entry != "" or not is_name_field(key))]
            if key in LIST_KEYS or key in table.unordered:
                item.sort(key=_sort_key(LIST_KEYS.get(key)))
        # A target with an empty input gets that, and one without an input gets the event.
        is_given = item is not None if key == "Input" else item not in _NOTHING
        if is_given and (key not in table.defaults or item != table.defaults[key]):
            result[key] = item
    return result


def _sort_key(name: str | None) -> Callable[[Any], str]:
    return lambda entry: str(entry.get(name) if isinstance(entry, dict) else entry)


def without_empties(value: Any, keep: Collection[str] = ()) -> Any:
    """For sending: an empty block is refused by some calls and echoed by others (RB3, JD12)."""
    if isinstance(value, list):
        return [item for item in (without_empties(item, keep) for item in value) if item != {}]
    if not isinstance(value, dict):
        return value
    items = ((key, without_empties(item, keep)) for key, item in value.items())
    return {key: item for key, item in items if item not in _NOTHING or (key in keep and item is not None)}


@dataclass(frozen=True)
class Difference:
    """One field that changes. None means that the field is absent on that side."""

    path: str
    before: Any
    after: Any


def top_field(item: Difference) -> str:
    return item.path.partition(".")[0].partition("[")[0]


def differences(before: Json, after: Json) -> list[Difference]:
    """Between two normalised values."""
    if _WITH_DOCUMENTS.isdisjoint(after) and before == after:
        return []
    old, new = _leaves(before, after), _leaves(after, before)
    return [
        Difference(place.path, old.get(place), new.get(place))
        for place in {**new, **old}
        if not (same_json if place.in_document else _same)(old.get(place), new.get(place))
    ]


def same_json(one: Any, other: Any) -> bool:
    """Python takes 1, 1.0 and true for equal, and a program that is given them does not."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return _same(one, other) and isinstance(one, float) == isinstance(other, float)


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


class _Null:
    """A JSON null inside a document, which differs from an absent field."""

    def __repr__(self) -> str:
        return "null"


_NULL = _Null()


class _Place(NamedTuple):
    """A document's keys may hold dots and brackets, so there two places may have one path."""

    path: str
    in_document: Path


def flatten(value: Json) -> dict[str, Any]:
    """Path to leaf. A list of plain values is one leaf."""
    return {place.path: leaf for place, leaf in _leaves(value, {}).items()}


def _leaves(value: Json, counterpart: Json) -> dict[_Place, Any]:
    """Leaves out the members that `counterpart` has too, since they hold no difference."""
    found: dict[_Place, Any] = {}

    def members(block: Json, other: Any, prefix: str, steps: Path) -> None:
        shared = other if isinstance(other, dict) else {}
        for name, item in block.items():
            if name not in shared or not same_json(item, shared[name]):
                in_document = (*steps, name) if steps or name in DOCUMENTS else ()
                walk(item, shared.get(name), f"{prefix}{name}", name, in_document)

    def walk(item: Any, other: Any, path: str, key: str, steps: Path) -> None:
        if isinstance(item, dict) and item:
            members(item, other, f"{path}.", steps)
        elif isinstance(item, list) and any(isinstance(entry, dict) for entry in item):
            for label, entry in _labelled(item, None if steps else LIST_KEYS.get(key)):
                walk(entry, None, f"{path}[{label}]", "", steps and (*steps, label))
        else:
            found[_Place(path, steps)] = _NULL if item is None else item

    members(value, counterpart, "", ())
    return found


def _labelled(entries: list[Any], key: str | None) -> list[tuple[Any, Any]]:
    labels = [entry.get(key) if isinstance(entry, dict) else None for entry in entries]
    if None in labels or len(set(map(str, labels))) < len(entries):
        return list(enumerate(entries))
    return [
        (label, {name: item for name, item in entry.items() if name != key} or entry)
        for label, entry in zip(labels, entries, strict=True)
    ]
