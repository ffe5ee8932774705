"""The package's tokens, and its settings, named as those of `pulumi_aws.Provider` where it has them."""

from dataclasses import replace

from batchwright.foreign.dialects.argument_table import PULUMI_AWS_TYPES, PULUMI_TYPES
from batchwright.foreign.dialects.common_settings import COMMON_SETTINGS, setting, strings

PACKAGE = "batchwright"
TOKENS = {kind: f"{PACKAGE}:index:{name}" for kind, name in PULUMI_TYPES.items()}
AWS_TOKENS = {TOKENS[kind]: token for kind, token in PULUMI_AWS_TYPES.items()}
# An input by which the Python classes say that they have dealt with the `aws:` settings. Check drops it.
AWS_SETTINGS_READ = "awsSettingsRead"

_ROLE = (replace(setting("role_arn"), required=True), *strings("session_name", "external_id", "duration"))
SETTINGS = (*strings("region", "profile"), setting("assume_roles", "block", "list", *_ROLE), *COMMON_SETTINGS)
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
