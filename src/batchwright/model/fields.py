"""A cursor into a request, so that a rule need not care whether the way to its field is known."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from batchwright.model.desired import Resource
from batchwright.model.values import Address, Deferred, Kind, Path, Unknown, references, resolve


class Objection(NamedTuple):
    """`path` leads into the request; for a missing field it is where the field belongs."""

    path: Path
    cause: str
    remedy: str
    is_warning: bool = False


class Siblings(dict[Address, Resource]):
    """The resources of one stack."""

    @staticmethod
    def of(resources: Mapping[Address, Resource]) -> "Siblings":
        """A loaded stack's resources are `Siblings` already, and keep what the load has worked out."""
        return resources if isinstance(resources, Siblings) else Siblings(resources)

    @cached_property
    def indexes(self) -> dict[object, Any]:
        """What a check works out once for them all."""
        return {}

    @cached_property
    def by_kind(self) -> dict[Kind, list[Resource]]:
        return {kind: [one for address, one in self.items() if address.kind is kind] for kind in Kind}

    def by_name(self, value: Any) -> Any:
        """With a name in the place of each reference to a name, an ARN or an id, which needs no account."""
        names = {ref.address: self[ref.address].name for ref in references(value) if ref.address in self}
        return resolve(value, {at: dict.fromkeys(("name", "arn", "id"), name) for at, name in names.items()})


class Field:
    """A field is `given`, `missing`, or neither, when it or something above it is `Unknown`."""

    __slots__ = ("_objections", "path", "value")

    def __init__(self, value: Any, path: Path, objections: list[Objection]) -> None:
        self.value = value
        self.path = path
        self._objections = objections

    def __getitem__(self, key: str) -> "Field":
        value = self.value
        inner = value.get(key) if type(value) is dict else value if type(value) is Unknown else None
        return Field(inner, (*self.path, key), self._objections)

    def __iter__(self) -> Iterator["Field"]:
        if isinstance(self.value, list):
            for index, item in enumerate(self.value):
                yield Field(item, (*self.path, index), self._objections)

    def at(self, path: Path) -> "Field":
        """For reporting on a place that was found without the cursor."""
        return Field(None, (*self.path, *path), self._objections)

    def linked(self, kind: Kind, resources: Mapping[Address, Resource]) -> "Field | None":
        """The request of the resource that this field refers to."""
        addresses = (ref.address for ref in references(self.value) if ref.address.kind is kind)
        return next((Field(resources[a].request, (), []) for a in addresses if a in resources), None)

    def among(self, *keys: str) -> list["Field"]:
        """Those of these members that are given."""
        value = self.value
        return [self[key] for key in keys if key in value and self[key].given] if type(value) is dict else []

    @property
    def name(self) -> str:
        return next((step for step in reversed(self.path) if isinstance(step, str)), "")

    @property
    def missing(self) -> bool:
        """Empty counts as absent, as it does for AWS; `false` and 0 do not."""
        return not self.value and self.value != 0

    @property
    def unknown(self) -> bool:
        return type(self.value) is Unknown

    @property
    def given(self) -> bool:
        return (bool(self.value) or self.value == 0) and type(self.value) is not Unknown

    @property
    def text(self) -> str:
        """Empty unless the value is known text."""
        return self.value if type(self.value) is str else ""

    @property
    def number(self) -> float | None:
        return self.value if type(self.value) in (int, float) else None

    @property
    def count(self) -> int:
        return len(self.value) if isinstance(self.value, list | dict) else 0

    def error(self, cause: str, remedy: str) -> None:
        self._objections.append(Objection(self.path, cause, remedy))

    def warn(self, cause: str, remedy: str) -> None:
        self._objections.append(Objection(self.path, cause, remedy, is_warning=True))

    def require(self, needed_by: str, remedy: str = "Add it.") -> None:
        if self.missing:
            self.error(f"{needed_by} needs `{self.name}`", remedy)

    def refuse(self, keys: Iterable[str], where: str, remedy: str = "Remove it.") -> None:
        for field in self.among(*keys):
            field.error(f"`{field.name}` is not allowed {where}", remedy)

    def within(self, lowest: float, highest: float | None = None) -> None:
        number = self.number
        if number is not None and (number < lowest or (highest is not None and number > highest)):
            allowed = f"at least {lowest}" if highest is None else f"from {lowest} to {highest}"
            nearest = lowest if number < lowest else highest
            self.error(
                f"{self.name} must be {allowed}, not {number}", f"The nearest valid value is {nearest}."
            )

    def at_most(self, limit: int) -> None:
        if self.count > limit:
            cause = f"{self.name} has {self.count} entries, and AWS allows {limit}"
            self.error(cause, f"Remove {self.count - limit}.")

    def repeats(self, key: str) -> Iterator["Field"]:
        """The `key` of each item of this list that an earlier item has too."""
        if self.count < 2:
            return
        seen = set()
        for index, item in enumerate(self.value):
            value = item.get(key) if type(item) is dict else None
            if isinstance(value, str | int | Deferred):
                if value in seen:
                    yield Field(value, (*self.path, index, key), self._objections)
                seen.add(value)

    def unique(self, key: str, *, or_warn: bool = False) -> None:
        for field in self.repeats(key):
            tell = field.warn if or_warn else field.error
            tell(f"{self.name} has {key} {str(field.value)!r} twice", "Remove or change one of them.")


# What is not known yet counts as nothing, so that no request is refused for a size that it may not have.
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=lambda _: "").encode


def json_size(value: Any) -> int:
    return len(_encode(value).encode(errors="replace"))
