"""The consumable resources that a job definition names."""

from collections.abc import Iterator

from batchwright.kinds.spec import Linker
from batchwright.model.mentions import consumables_in
from batchwright.model.values import Json, Kind

_FIELD = "consumableResource"


def names_used(request: Json) -> Iterator[tuple[Kind, str]]:
    names = (entry.get(_FIELD) for entry in consumables_in(request))
    return ((Kind.CONSUMABLE_RESOURCE, name) for name in names if isinstance(name, str))


def link(request: Json, linker: Linker) -> None:
    """A key becomes the name. An ARN stays as it is, since another spelling would make a revision."""
    for entry in consumables_in(request):
        given = entry.get(_FIELD)
        is_plain = isinstance(given, str) and not given.startswith("arn:")
        if is_plain and (target := linker.target(given, Kind.CONSUMABLE_RESOURCE)):
            entry[_FIELD] = linker.refer(target, "name", ("consumableResourceProperties",))
