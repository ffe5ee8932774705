"""The package's tokens, and its settings, named as those of `pulumi_aws.Provider` where it has them."""

from typing import Any

from batchwright.foreign.dialects.argument_table import (
    PULUMI_AWS_TYPES,
    PULUMI_TYPES,
    Argument,
    Nesting,
    Type,
)
from batchwright.foreign.dialects.spelling import snake

PACKAGE = "batchwright"
TOKENS = {kind: f"{PACKAGE}:index:{name}" for kind, name in PULUMI_TYPES.items()}
AWS_TOKENS = {TOKENS[kind]: token for kind, token in PULUMI_AWS_TYPES.items()}
# An input by which the Python classes say that they have dealt with the `aws:` settings. Check drops it.
AWS_SETTINGS_READ = "awsSettingsRead"


def _setting(name: str, type: Type = "string", nesting: Nesting = "one", **rest: Any) -> Argument:
    return Argument(snake(name), name, None, type, nesting, **rest)


_ROLE = (_setting("roleArn", required=True), *map(_setting, ("sessionName", "externalId", "duration")))
_RETENTION = (
    _setting("keep"),
    _setting("grace"),
    *(
        _setting(name, nesting="list")
        for name in (
            "scan",
            "ignoreMachines",
            "onlyMachines",
            "ignoreBuses",
            "ignoreFunctions",
            "ignoreWords",
        )
    ),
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
    _setting("wait"),
    _setting("whenBusy"),
    _setting("allowedAccountIds", nesting="list"),
    _setting("forbiddenAccountIds", nesting="list"),
    _setting("useFipsEndpoint", "boolean"),
    _setting("useDualstackEndpoint", "boolean"),
)
SHARED_WITH_AWS = tuple(
    s.pulumi for s in SETTINGS if s.pulumi not in ("retention", "stack", "wait", "whenBusy")
)
# Ignoring one of these would act in another account than `pulumi_aws` does. A profile can say the same.
OTHER_IDENTITIES = (
    "accessKey",
    "assumeRoleWithWebIdentity",
    "ec2MetadataServiceEndpoint",
    "endpoints",
    "sharedConfigFiles",
    "sharedCredentialsFiles",
)
# The setting of ours that stands for each `aws:` key that decides the place or the tags.
COUNTERPARTS = {
    **{f"aws:{name}": name for name in SHARED_WITH_AWS},
    "aws:assumeRole": "assumeRoles",  # pulumi-aws 6
    **{f"aws:{name}": "profile" for name in OTHER_IDENTITIES},
}
