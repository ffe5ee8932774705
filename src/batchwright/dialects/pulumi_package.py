"""The package's tokens, and its settings, named as those of `pulumi_aws.Provider` where it has them."""

from typing import Any

from batchwright.dialects.argument_table import PULUMI_TYPES, Argument, Nesting, Type
from batchwright.dialects.spelling import snake

PACKAGE = "batchwright"
TOKENS = {kind: f"{PACKAGE}:index:{name}" for kind, name in PULUMI_TYPES.items()}


def _setting(name: str, type: Type = "string", nesting: Nesting = "one", **rest: Any) -> Argument:
    return Argument(snake(name), name, None, type, nesting, **rest)


_ROLE = (_setting("roleArn", required=True), *map(_setting, ("sessionName", "externalId", "duration")))
_RETENTION = (
    _setting("keep"),
    _setting("grace"),
    *(_setting(name, nesting="list") for name in ("scan", "ignoreMachines", "onlyMachines", "ignoreWords")),
)

SETTINGS = (
    _setting("region"),
    _setting("profile"),
    _setting("assumeRoles", "block", "list", members=_ROLE),
    _setting("defaultTags", "block", members=(_setting("tags", nesting="map"),)),
    _setting(
        "ignoreTags",
        "block",
        members=(_setting("keys", nesting="list"), _setting("keyPrefixes", nesting="list")),
    ),
    _setting("retention", "block", members=_RETENTION),
    _setting("stack"),
    _setting("whenBusy"),
    _setting("allowedAccountIds", nesting="list"),
)
SHARED_WITH_AWS = ("region", "profile", "assumeRoles", "defaultTags", "ignoreTags", "allowedAccountIds")
