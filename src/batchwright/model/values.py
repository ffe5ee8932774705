"""Addresses, and the values in a request that are not known yet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

Json = dict[str, Any]
Path = tuple[str | int, ...]


class Kind(StrEnum):
    """A kind of resource, named as its section of the stack file. Each comes after those that it may use.

    A line here registers the folder of that name in `kinds/`.
    """

    LAUNCH_TEMPLATE = "launchTemplates"
    COMPUTE_ENVIRONMENT = "computeEnvironments"
    SCHEDULING_POLICY = "schedulingPolicies"
    JOB_QUEUE = "jobQueues"
    CONSUMABLE_RESOURCE = "consumableResources"
    JOB_DEFINITION = "jobDefinitions"
    STATE_MACHINE = "stateMachines"
    SCHEDULE = "schedules"
    RULE = "rules"


# After the name of what has left the file, where that name is now the key of something else.
FORMER = " (old)"


class Address(NamedTuple):
    kind: Kind
    key: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.key}"


@dataclass(frozen=True)
class Ref:
    """An attribute of another resource of the stack."""

    address: Address
    attribute: str

    def __str__(self) -> str:
        return "${{ " + f"{self.address}.{self.attribute}" + " }}"


@dataclass(frozen=True)
class Deferred:
    """Text made of literals and references. With `typed`, a lone reference keeps its own type."""

    parts: tuple[str | Ref, ...]
    typed: bool = False

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


@dataclass(frozen=True)
class Unknown:
    """A value of any type that cannot be had now: a lookup while offline, or a provider's unknown."""

    label: str = "(known after apply)"

    def __str__(self) -> str:
        return self.label


UNKNOWN = Unknown()


def values_under(value: Any, *keys: str) -> Iterator[Any]:
    """The leaves under any of these keys, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item) if key in keys else values_under(item, *keys)
    elif isinstance(value, list):
        for item in value:
            yield from values_under(item, *keys)


_NESTED = (dict, list)


def mappings_in(items: Any) -> list[tuple[int, Json]]:
    """With their positions, of what should be a list of them."""
    return [
        (i, item) for i, item in enumerate(items if isinstance(items, list) else ()) if isinstance(item, dict)
    ]


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
        if isinstance(item, _NESTED):
            found += leaves(item)
        else:
            found.append(item)
    return found


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def is_known(value: Any) -> bool:
    return not any(isinstance(leaf, Deferred | Unknown) for leaf in leaves(value))


def references(value: Any) -> list[Ref]:
    deferred = (leaf for leaf in leaves(value) if isinstance(leaf, Deferred))
    return [part for leaf in deferred for part in leaf.parts if isinstance(part, Ref)]


def resolve(value: Any, attributes: Mapping[Address, Mapping[str, Any]]) -> Any:
    """Fill in the references that `attributes` answers, and leave the others deferred."""

    def look_up(part: str | Ref) -> Any:
        return attributes.get(part.address, {}).get(part.attribute, part) if isinstance(part, Ref) else part

    def fill(leaf: Any) -> Any:
        if not isinstance(leaf, Deferred):
            return leaf
        parts = [look_up(part) for part in leaf.parts]
        if any(isinstance(part, Ref) for part in parts):
            return Deferred(tuple(p if isinstance(p, Ref) else str(p) for p in parts), leaf.typed)
        return parts[0] if leaf.typed and len(parts) == 1 else "".join(map(str, parts))

    return map_leaves(value, fill)


def name_in(name_or_arn: str) -> str:
    """The name in a Batch ARN or instance profile ARN; a name is returned as it is."""
    return name_or_arn.rpartition("/")[2]


def chunks(items: Sequence[Any], size: int) -> list[list[Any]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
