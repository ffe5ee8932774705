"""Consumable resources (OP22)."""

from batchwright.kinds.consumable_resource.ledger import ledger_of
from batchwright.model.compare import Table, normalise
from batchwright.model.live import Live
from batchwright.model.values import Json

READ_ONLY = ("consumableResourceArn", "inUseQuantity", "availableQuantity", "createdAt")
QUANTITY = "totalQuantity"

_TABLE = Table(defaults={"resourceType": "REPLENISHABLE"})


def is_spent_for_good(request: Json) -> bool:
    return request.get("resourceType") == "NON_REPLENISHABLE"


def request_of(live: Live) -> Json:
    """Spending may lower the total (OP23), so there the quantity is the one that a file last gave."""
    request, ledger = live.without(READ_ONLY), ledger_of(live)
    return {**request, QUANTITY: ledger.settled.in_file} if ledger and is_spent_for_good(request) else request


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    """Without a quantity in the file, it is someone else's to set."""
    ours = {key: item for key, item in held.items() if key != QUANTITY or key in wanted}
    return normalised(ours), normalised(wanted)


def to_send(request: Json) -> Json:
    return request
