"""The `...Args` and `...ArgsDict` classes of `pulumi_aws.batch`, made from the table of arguments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, make_dataclass
from inspect import isawaitable
from typing import Any, NotRequired, TypedDict

from pulumi import Output

from batchwright.foreign.dialects.argument_table import ARGUMENTS, PULUMI_TYPES, Argument
from batchwright.foreign.dialects.arguments import FORMER_ARGUMENTS

_MODULE = "batchwright.pulumi"


def _classes(name: str, table: Sequence[Argument], former: Sequence[str] = ()) -> Iterator[type]:
    """Those of a resource or a block, and of the blocks in it."""
    given = [item for item in table if not item.output]
    # Pulumi names a resource that has no name.
    required = [item.python for item in given if item.required and (item.python != "name" or item.api)]
    optional = [*(item.python for item in given if item.python not in required), *former]
    fields: list[Any] = [(key, Any) for key in required]
    fields += [(key, Any, field(default=None)) for key in optional]
    yield make_dataclass(f"{name}Args", fields, kw_only=True)
    keys = {**dict.fromkeys(required, Any), **dict.fromkeys(optional, NotRequired[Any])}
    yield TypedDict(f"{name}ArgsDict", keys)  # type: ignore[operator]
    for block in (item for item in given if item.type == "block"):
        yield from _classes(block.pulumi_type(name), block.members)
        if block.pulumi == "containers":  # a single block in version 6
            yield from _classes(f"{name}Containers", block.members)


CLASSES = {
    made.__name__: made
    for kind, name in PULUMI_TYPES.items()
    for made in _classes(name, ARGUMENTS[kind], list(FORMER_ARGUMENTS.get(kind, ())))
}
for _made in CLASSES.values():
    _made.__module__ = _MODULE


def class_names(value: object) -> set[str]:
    return {base.__name__ for base in type(value).__mro__}


def as_plain(value: Any) -> Any:
    """With a dict in place of each `...Args` object, ours or `pulumi_aws`'s."""
    if isawaitable(value) and not isinstance(value, Output):
        return Output.from_input(value).apply(as_plain)
    if class_names(value) & CLASSES.keys() and not isinstance(value, Mapping):
        value = {key: item for key, item in vars(value).items() if item is not None}
    if isinstance(value, Mapping):
        return {key: as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if isinstance(value, list | tuple) else value
