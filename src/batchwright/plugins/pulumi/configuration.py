"""The provider's configuration as the engine's settings."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pulumi.runtime.config import get_config_env

from batchwright.foreign.dialects.argument_table import Argument
from batchwright.foreign.dialects.arguments import PULUMI
from batchwright.foreign.dialects.pulumi_package import PACKAGE, SETTINGS, SHARED_WITH_AWS
from batchwright.model.desired import Retention
from batchwright.model.durations import parse_duration
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, is_known
from batchwright.operations.single.when_busy import WhenBusy
from batchwright.plugins.connections import ProviderSettings, read_ignored_tags, read_retention, read_wait
from batchwright.plugins.pulumi import wire
from batchwright.plugins.pulumi.validation import as_text, misshapen
from batchwright.plugins.roles import AssumedRole

_PULUMIS_OWN = ("version", "pluginDownloadURL")


def gather(arguments: Json, variables: dict[str, str]) -> Json:
    """What Configure brings, over any `aws:` keys that a host other than Pulumi's CLI lets through."""
    flat = {key.replace(":config:", ":"): value for key, value in variables.items()}
    stack = {**get_config_env(), **flat}
    shared = {name: stack[f"aws:{name}"] for name in SHARED_WITH_AWS if f"aws:{name}" in stack}
    own = {key.partition(":")[2]: value for key, value in flat.items() if key.startswith(f"{PACKAGE}:")}
    return {**shared, **own, **arguments}


def _known(configuration: Json) -> Json:
    return {
        key: value
        for key, value in _structured(SETTINGS, wire.plain(configuration)).items()
        if key not in _PULUMIS_OWN and not key.startswith("__") and is_known(value)
    }


def names_set(configuration: Json) -> frozenset[str]:
    """An empty map of tags says that there are none. An empty region or list of accounts says nothing."""
    given = _known(configuration)
    return frozenset(key for key, value in given.items() if value not in ("", []) or key == "assumeRoles")


def settings_of(configuration: Json) -> ProviderSettings:
    """Raises BatchwrightError. A setting that is not known yet counts as unset."""
    given = _known(configuration)
    tags = given.get("defaultTags")
    if isinstance(tags, dict) and not isinstance(tags.get("tags"), dict):
        given["defaultTags"] = {"tags": tags}
    if isinstance(ignored := given.get("ignoreTags"), list):
        given["ignoreTags"] = {"keys": ignored}
    elif isinstance(ignored, dict):
        given["ignoreTags"] = {
            key.replace("key_prefixes", "keyPrefixes"): item for key, item in ignored.items()
        }
    if problems := list(misshapen(SETTINGS, given)):
        raise BatchwrightError(problems)
    ignored = as_text(given.get("ignoreTags") or {})
    return ProviderSettings(
        region=as_text(given.get("region")) or None,
        profile=as_text(given.get("profile")) or None,
        roles=tuple(_role(as_text(role)) for role in given.get("assumeRoles") or () if role),
        default_tags=as_text((given.get("defaultTags") or {}).get("tags") or {}),
        retention=_retention(given.get("retention") or {}),
        stack=as_text(given.get("stack")) or None,
        ignored_tags=read_ignored_tags(ignored.get("keys"), ignored.get("keyPrefixes")),
        when_busy=WhenBusy.read(given.get("whenBusy"), "whenBusy"),
        wait=read_wait(given.get("wait")),
        allowed_accounts=_accounts(given.get("allowedAccountIds")),
        forbidden_accounts=_accounts(given.get("forbiddenAccountIds")),
        fips=as_text(given.get("useFipsEndpoint")) == "true",
        dual_stack=as_text(given.get("useDualstackEndpoint")) == "true",
    )


def _accounts(given: Sequence[Any] | None) -> tuple[str, ...]:
    return tuple(str(one).zfill(12) for one in given or () if one)


def _structured(table: Sequence[Argument], given: Json) -> Json:
    """Stack configuration holds an object as JSON text, and Python spells its keys in snake_case."""
    result = {}
    for key, value in given.items():
        setting = next((item for item in table if key in (item.pulumi, item.python)), None)
        if setting and (setting.type == "block" or PULUMI.is_list(setting)):
            value = _block(setting, value)
        result[setting.pulumi if setting else key] = value
    return result


def _block(setting: Argument, value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if PULUMI.is_list(setting) and isinstance(value, dict | list):
        items = value if isinstance(value, list) else [value]
        return [_structured(setting.members, item) if isinstance(item, dict) else item for item in items]
    return value


def _role(given: Json) -> AssumedRole:
    try:
        duration = parse_duration(given["duration"]) if given.get("duration") else None
    except ValueError as error:
        raise BatchwrightError(str(error), place="assumeRoles") from error
    options = {"RoleSessionName": given.get("sessionName"), "ExternalId": given.get("externalId")}
    return AssumedRole(given["roleArn"], duration, options)


def _retention(given: Json) -> Retention:
    try:
        return read_retention(given)
    except BatchwrightError as error:
        raise BatchwrightError(replace(item, place="retention") for item in error.problems) from error
