"""The provider block."""

from datetime import timedelta
from typing import Any

from batchwright.foreign.dialects.spelling import camel
from batchwright.model.durations import parse_duration
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import UNKNOWN, Json, is_known
from batchwright.operations.single.when_busy import WhenBusy
from batchwright.plugins.connections import (
    Keys,
    ProviderSettings,
    read_ignored_tags,
    read_retention,
    read_wait,
)
from batchwright.plugins.roles import AssumedRole
from batchwright.plugins.terraform.schema import ENDPOINTS


def read_settings(config: Json) -> ProviderSettings | None:
    """None while anything but the default tags depends on a resource that is yet to be applied."""
    if not is_known({key: value for key, value in config.items() if key != "default_tags"}):
        return None
    roles = (
        *map(_web_identity, config["assume_role_with_web_identity"]),
        *(_role(role, "assume_role") for role in config["assume_role"] if role["role_arn"]),
    )
    ignored: Json = next(iter(config.get("ignore_tags") or ()), {})
    retention: Json = next(iter(config["retention"]), {})
    return ProviderSettings(
        region=config["region"] or None,
        profile=config["profile"] or None,
        roles=roles,
        default_tags=_default_tags(config["default_tags"]),
        retention=read_retention({camel(key): value for key, value in retention.items()}),
        stack=config["stack"] or None,
        ignored_tags=read_ignored_tags(ignored.get("keys"), ignored.get("key_prefixes")),
        when_busy=WhenBusy.read(config["when_busy"], "when_busy"),
        wait=read_wait(config["wait"]),
        allowed_accounts=_texts(config["allowed_account_ids"]),
        forbidden_accounts=_texts(config["forbidden_account_ids"]),
        keys=_keys(config),
        config_file=_one_file(config, "shared_config_files"),
        credentials_file=_one_file(config, "shared_credentials_files"),
        endpoints={ENDPOINTS[name]: url for one in config["endpoints"] for name, url in one.items() if url},
        sts_region=config["sts_region"] or None,
        ca_bundle=config["custom_ca_bundle"] or None,
        fips=bool(config["use_fips_endpoint"]),
        dual_stack=bool(config["use_dualstack_endpoint"]),
    )


def _texts(given: list[str | None] | None) -> tuple[str, ...]:
    return tuple(filter(None, given or ()))


def _keys(config: Json) -> Keys | None:
    if config["access_key"] and config["secret_key"]:
        return Keys(config["access_key"], config["secret_key"], config["token"] or None)
    if given := next((name for name in ("access_key", "secret_key", "token") if config[name]), None):
        raise BatchwrightError("The keys are incomplete", "Set access_key and secret_key.", given)
    return None


def _one_file(config: Json, name: str) -> str | None:
    files = _texts(config[name])
    if len(files) > 1:
        cause = f"Batchwright reads one file in {name}, and this lists several"
        raise BatchwrightError(cause, "List only the one that holds the profile.", name)
    return next(iter(files), None)


def _role(given: Json, place: str) -> AssumedRole:
    tags = given.get("tags") or {}
    options = {
        "RoleSessionName": given["session_name"],
        "ExternalId": given.get("external_id"),
        "Policy": given["policy"],
        "PolicyArns": [{"arn": arn} for arn in _texts(given["policy_arns"])],
        "SourceIdentity": given.get("source_identity"),
        "Tags": [{"Key": key, "Value": value} for key, value in tags.items() if value is not None],
        "TransitiveTagKeys": list(_texts(given.get("transitive_tag_keys"))),
    }
    token, token_file = given.get("web_identity_token"), given.get("web_identity_token_file")
    return AssumedRole(given["role_arn"], read_duration(given["duration"], place), options, token, token_file)


def _web_identity(given: Json) -> AssumedRole:
    place = "assume_role_with_web_identity"
    role = _role(given, place)
    if not role.arn or not (role.token or role.token_file):
        remedy = "Set role_arn, and web_identity_token or web_identity_token_file."
        raise BatchwrightError(f"{place} is incomplete", remedy, place)
    return role


def read_duration(text: Any, place: str) -> timedelta | None:
    """None if it is unset or not known yet."""
    try:
        return parse_duration(text) if text and isinstance(text, str) else None
    except ValueError:
        remedy = "Write a number and a unit, such as 90s, 30m or 1h30m."
        raise BatchwrightError(f"{place} holds something that is not a duration", remedy, place) from None


def _default_tags(blocks: Any) -> Any:
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return UNKNOWN
    tags = (blocks[0]["tags"] if blocks else None) or {}
    return (
        {key: value for key, value in tags.items() if value is not None} if isinstance(tags, dict) else tags
    )
