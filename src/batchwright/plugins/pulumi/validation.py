"""Whether properties have the schema's shape. Terraform checks that itself; Pulumi leaves it to us."""

from collections.abc import Iterator, Sequence
from typing import Any

from batchwright.foreign.dialects.argument_table import Argument
from batchwright.model.messages import did_you_mean, nearest
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Path, Unknown
from batchwright.plugins.pulumi import paths

_EXPECTED: dict[str, tuple[type | tuple[type, ...], str]] = {
    "string": ((str, int, float), "text"),
    "json": (str, "a JSON document in a string"),
    "integer": ((int, str), "a whole number"),
    "float": ((int, float, str), "a number"),
    "boolean": ((bool, str), "true or false"),
    "block": (dict, "an object"),
}


def misshapen(table: Sequence[Argument], given: Json, at: Path = ()) -> Iterator[Problem]:
    """`given` has no secret wrappers. No problem quotes a value."""
    known = {item.pulumi: item for item in table if not item.output}
    for key, value in given.items():
        if key in known:
            yield from _argument(known[key], value, (*at, key))
        else:
            remedy = did_you_mean(nearest(key, known), f"The arguments are {', '.join(sorted(known))}.")
            yield Problem("There is no such argument", remedy, paths.spell((*at, key)))
    for key, item in known.items():
        if item.required and given.get(key) is None:
            yield Problem("This argument is required", "", paths.spell((*at, key)))


def _argument(argument: Argument, value: Any, at: Path) -> Iterator[Problem]:
    if argument.nesting == "one" or isinstance(value, Unknown | None):
        yield from _item(argument, value, at)
    elif argument.nesting == "map" and isinstance(value, dict):
        for key, item in value.items():
            yield from _item(argument, item, (*at, key))
    elif argument.nesting != "map" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _item(argument, item, (*at, index))
    else:
        yield Problem(f"This must be a {'map' if argument.nesting == 'map' else 'list'}", "", paths.spell(at))


def _item(argument: Argument, value: Any, at: Path) -> Iterator[Problem]:
    types, words = _EXPECTED[argument.type]
    if isinstance(value, Unknown | None):
        return
    if not isinstance(value, types):
        yield Problem(f"This must be {words}", "", paths.spell(at))
    elif isinstance(value, dict) and value:  # an empty block is an absent one
        yield from misshapen(argument.members, value, at)


def as_text(value: Any) -> Any:
    """A number or a boolean in a tag or a name is its text, as in `pulumi_aws`."""
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    return str(value).lower() if isinstance(value, int | float) else value
