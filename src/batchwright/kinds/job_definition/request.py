"""Job definitions: what changes between Register and Describe (RB1-RB12)."""

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from batchwright.model.compare import Table, normalise, without_empties
from batchwright.model.live import Live
from batchwright.model.values import Json

READ_ONLY = ("jobDefinitionArn", "revision", "status", "containerOrchestrationType")
_MEANINGFUL_WHEN_EMPTY = ("emptyDir", "host")


@lru_cache(maxsize=256)
def _plain_number(text: str) -> str:
    """EC2 refuses "1.0" (JD19)."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return f"{number.normalize():f}" if number.is_finite() and abs(number.adjusted()) <= 12 else text


def _plain_requirements(items: Any) -> Any:
    def plain(item: Any) -> Any:
        value = item.get("value") if isinstance(item, dict) else None
        return {**item, "value": _plain_number(value)} if isinstance(value, str) else item

    return list(map(plain, items)) if isinstance(items, list) else items


def _without_blank_values(items: Any) -> Any:
    if not isinstance(items, list):
        return items
    return [item for item in items if not isinstance(item, dict) or item.get("value") not in (None, "")]


_TABLE = Table(
    defaults={
        "propagateTags": False,
        "platformCapabilities": ["EC2"],
        "attempts": 1,
        "platformVersion": "LATEST",
        "assignPublicIp": "DISABLED",
        "operatingSystemFamily": "LINUX",
        "cpuArchitecture": "X86_64",
        "essential": True,
        "hostNetwork": True,
        "networkMode": "host",
        "medium": "",  # of an EKS volume. The AWS provider sends it.
    },
    unordered={"platformCapabilities"},
    rewrites={
        "action": lambda action: action.upper() if isinstance(action, str) else action,
        "resourceRequirements": _plain_requirements,
        "environment": _without_blank_values,
        "env": _without_blank_values,
    },
)


def request_of(live: Live) -> Json:
    return live.without(READ_ONLY)


def normalised(request: Json) -> Json:
    return normalise(request, _TABLE)


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    before, after = normalised(held), normalised(wanted)
    for old, new in zip(_pods(before), _pods(after), strict=False):
        # Sources disagree on the default, so either one passes for unset (RB10).
        defaults = ["ClusterFirst"] + (["ClusterFirstWithHostNet"] if "hostNetwork" not in new else [])
        if "dnsPolicy" not in new and old.get("dnsPolicy") in defaults:
            del old["dnsPolicy"]
    return before, after


def _pods(request: Json) -> Iterator[Json]:
    for holder in [request, *_at(request, "nodeProperties", "nodeRangeProperties", default=[])]:
        yield _at(holder, "eksProperties", "podProperties", default={})


def _at(value: Any, *path: str, default: Any) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, type(default)) else default


def to_send(request: Json) -> Json:
    def rewrite(value: Any, key: str = "") -> Any:
        if key == "resourceRequirements":
            return _plain_requirements(value)
        if isinstance(value, dict):
            return {name: rewrite(item, name) for name, item in value.items()}
        return [rewrite(item) for item in value] if isinstance(value, list) else value

    sendable: Json = without_empties(rewrite(request), _MEANINGFUL_WHEN_EMPTY)
    return sendable
