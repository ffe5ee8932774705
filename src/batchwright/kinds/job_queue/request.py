"""Job queues (JQ1-JQ10)."""

from typing import Any

from batchwright.model.compare import Table, normalise, without_empties
from batchwright.model.live import Live
from batchwright.model.values import Json, name_in

READ_ONLY = ("status", "statusReason", "jobQueueArn")
CLEARED: Json = {"state": "ENABLED", "jobStateTimeLimitActions": [], "serviceEnvironmentOrder": []}


def _name(value: Any) -> Any:
    return name_in(value) if isinstance(value, str) else value


_TABLE = Table(
    defaults={"state": "ENABLED"},
    rewrites={"computeEnvironment": _name, "serviceEnvironment": _name, "schedulingPolicyArn": _name},
)


def request_of(live: Live) -> Json:
    return live.without(READ_ONLY)


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    before, after = normalised(held), normalised(wanted)
    if "jobQueueType" not in before or "jobQueueType" not in after:  # only some replies have it (JQ10)
        before.pop("jobQueueType", None)
        after.pop("jobQueueType", None)
    return before, after


def to_send(request: Json) -> Json:
    return {"state": "ENABLED", **without_empties(request)}


def update_request(wanted: Json, fields: set[str]) -> Json:
    sendable = (name for name in sorted(fields) if can_update(wanted, name))
    return {name: wanted.get(name) or CLEARED.get(name, wanted.get(name)) for name in sendable}


def can_update(wanted: Json, field: str) -> bool:
    """An update is a patch, so it cannot remove most fields."""
    return wanted.get(field) is not None or field in CLEARED


def why_its_policy_cannot_change(before: Json, after: Json) -> str:
    """Empty if it can. An update may swap one scheduling policy for another (JQ6)."""
    had, has = (bool(side.get("schedulingPolicyArn")) for side in (before, after))
    subject = "A fair-share queue cannot lose" if had else "A first-in, first-out queue cannot gain"
    return f"{subject} a scheduling policy" if had != has else ""
