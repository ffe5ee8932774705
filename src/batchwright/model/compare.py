"""The one normaliser, driven by each kind's table, and field-level differences."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from batchwright.model.values import Json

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
_MAPS = {"parameters", "options", "tags", "capacityTags", "labels", "annotations", "limits", "requests"}
_DOCUMENT = "definition"
DOCUMENTS = (_DOCUMENT, "Input", "EventPattern")  # JSON text on the wire, and parsed everywhere else
_NOTHING: tuple[Any, ...] = (None, {}, [])
_NAME_FIELD = re.compile(
    r"(Arn|Ids?|[Nn]ame|[Nn]amespace|Role|Groups?|KeyPair|IdOverride|[Vv]ersion|[Ii]nstanceTypes?|Zone)$"
    r"|^(subnets|context|user|valueFrom|credentialsParameter|consumableResource)$"
)


@cache
def is_name_field(key: str) -> bool:
    """Whether a field holds a name, an id or an ARN. An empty one is the same as none."""
    return _NAME_FIELD.search(key) is not None


@dataclass(frozen=True)
class Table:
    """One kind's rules, by field name at any depth."""

    defaults: Mapping[str, Any] = field(default_factory=dict)
    ignored: Collection[str] = ()
    unordered: Collection[str] = ()
    rewrites: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)


def normalise(value: Json, table: Table) -> Json:
    """Absent, null, `[]`, `{}` and a default are all absent. `false` and `0` are values."""
    result = {}
    for key, item in value.items():
        if key in table.ignored or (item == "" and is_name_field(key)):
            continue
        if key in table.rewrites and item is not None:
            item = table.rewrites[key](item)
        if isinstance(item, dict) and key not in _MAPS and key not in DOCUMENTS:
            item = normalise(item, table)
        elif isinstance(item, list) and item and key not in DOCUMENTS:
            item = [normalise(entry, table) if isinstance(entry, dict) else entry for entry in item]
            item = [entry for entry in item if entry != {} and (entry != "" or not is_name_field(key))]
            if key in LIST_KEYS or key in table.unordered:
                item.sort(key=_sort_key(LIST_KEYS.get(key)))
        if item not in _NOTHING and (key not in table.defaults or item != table.defaults[key]):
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
    if _DOCUMENT not in after and before == after:
        return []
    old, new = flatten(before), flatten(after)
    return [
        Difference(path, old.get(path), new.get(path))
        for path in {**new, **old}
        if not _same(old.get(path), new.get(path))
    ]


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


class _Null:
    """A JSON null inside a document, which differs from an absent field."""

    def __repr__(self) -> str:
        return "null"


_NULL = _Null()


def flatten(value: Json) -> dict[str, Any]:
    """Path to leaf. A list of plain values is one leaf."""
    flat: dict[str, Any] = {}

    def walk(item: Any, path: str, key: str, in_document: bool) -> None:
        if isinstance(item, dict) and item:
            for name, inner in item.items():
                walk(inner, f"{path}.{name}", name, in_document or name in DOCUMENTS)
        elif isinstance(item, list) and any(isinstance(entry, dict) for entry in item):
            for label, entry in _labelled(item, None if in_document else LIST_KEYS.get(key)):
                walk(entry, f"{path}[{label}]", "", in_document)
        else:
            flat[path] = _NULL if item is None else item

    for key, item in value.items():
        walk(item, key, key, key in DOCUMENTS)
    return flat


def _labelled(entries: list[Any], key: str | None) -> list[tuple[Any, Any]]:
    labels = [entry.get(key) if isinstance(entry, dict) else None for entry in entries]
    if None in labels or len(set(map(str, labels))) < len(entries):
        return list(enumerate(entries))
    return [
        (label, {name: item for name, item in entry.items() if name != key} or entry)
        for label, entry in zip(labels, entries, strict=True)
    ]
