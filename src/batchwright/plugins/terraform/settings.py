"""The provider block."""

from datetime import timedelta
from typing import Any

from batchwright.model.durations import parse_duration
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import UNKNOWN, Json, is_known
from batchwright.plugins.connections import AssumedRole, ProviderSettings, read_ignored_tags, read_retention
from batchwright.plugins.when_busy import WhenBusy


def read_settings(config: Json) -> ProviderSettings | None:
    """None while anything but the default tags depends on a resource that is yet to be applied."""
    if not is_known({key: value for key, value in config.items() if key != "default_tags"}):
        return None
    roles = tuple(
        AssumedRole(
            role["role_arn"],
            role["session_name"],
            role["external_id"],
            read_duration(role["duration"], "assume_role"),
        )
        for role in config["assume_role"]
        if role["role_arn"]
    )
    ignored: Json = next(iter(config.get("ignore_tags") or ()), {})
    return ProviderSettings(
        region=config["region"] or None,
        profile=config["profile"] or None,
        roles=roles,
        default_tags=_default_tags(config["default_tags"]),
        retention=read_retention(_retention(config["retention"])),
        stack=config["stack"] or None,
        ignored_tags=read_ignored_tags(ignored.get("keys"), ignored.get("key_prefixes")),
        when_busy=WhenBusy.read(config["when_busy"], "when_busy"),
        allowed_accounts=tuple(filter(None, config["allowed_account_ids"] or ())),
    )


def read_duration(text: Any, place: str) -> timedelta | None:
    """None if it is unset or not known yet."""
    try:
        return parse_duration(text) if text and isinstance(text, str) else None
    except ValueError:
        remedy = "Write a number and a unit, such as 90s, 30m or 1h30m."
        raise BatchwrightError(
            Problem(f"{place} holds something that is not a duration", remedy, place)
        ) from None


def _retention(blocks: list[Json]) -> Json:
    """In the stack file's spelling."""
    spelled = {
        "ignore_machines": "ignoreMachines",
        "only_machines": "onlyMachines",
        "ignore_words": "ignoreWords",
    }
    return {spelled.get(key, key): value for block in blocks[:1] for key, value in block.items()}


def _default_tags(blocks: Any) -> Any:
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return UNKNOWN
    tags = (blocks[0]["tags"] if blocks else None) or {}
    return (
        {key: value for key, value in tags.items() if value is not None} if isinstance(tags, dict) else tags
    )
