"""Scheduling policies (JQ7, JQ8)."""

from batchwright.model.compare import Table, normalise
from batchwright.model.live import Live
from batchwright.model.values import Json

READ_ONLY = ("arn",)

_UNSET: Json = {"shareDecaySeconds": 0, "computeReservation": 0, "shareDistribution": []}
_TABLE = Table(
    defaults={**_UNSET, "weightFactor": 1.0},
    # AWS keeps a 32-bit float, and allows four decimals.
    rewrites={"weightFactor": lambda weight: round(weight, 4) if isinstance(weight, float) else weight},
)


def request_of(live: Live) -> Json:
    return live.without(READ_ONLY)


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    return normalised(held), normalised(wanted)


def to_send(request: Json) -> Json:
    return {key: value for key, value in request.items() if value or key == "fairsharePolicy"}


def update_request(wanted: Json) -> Json:
    """Every field, because an update may merge or replace."""
    if wanted.get("quotaSharePolicy"):
        return {"quotaSharePolicy": wanted["quotaSharePolicy"]}
    policy = wanted.get("fairsharePolicy") or {}
    return {"fairsharePolicy": {**_UNSET, **policy} if isinstance(policy, dict) else policy}
