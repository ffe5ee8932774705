"""The `Provider` resource, and how the stack's `aws:` configuration reaches the provider process.

Pulumi gives a default provider only its own package's keys, in Configure and in PULUMI_CONFIG alike.
So when the stack has `aws:` keys, resources share a `Provider` that carries them. Being in the state,
it also serves `refresh`, `destroy` and imports, where a resource's own inputs could not.
"""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import pulumi
from pulumi import Input, Output, ResourceOptions
from pulumi.runtime.config import get_config, is_config_secret

from batchwright.dialects.pulumi_package import PACKAGE, SETTINGS, SHARED_WITH_AWS

# Part of a URN in users' state: never rename it.
_SHARED_NAME = "batchwright-stack-config"
# Ignoring one of these would act in another account than `pulumi_aws` does.
_OTHER_IDENTITIES = (
    "accessKey",
    "assumeRoleWithWebIdentity",
    "endpoints",
    "sharedConfigFiles",
    "sharedCredentialsFiles",
)
_NOT_HONOURED = ("allowedAccountIds", "forbiddenAccountIds")

# By root resource: the Automation API runs many programs in one process.
_shared: WeakKeyDictionary[pulumi.Resource, "Provider | None"] = WeakKeyDictionary()


class Provider(pulumi.ProviderResource):
    """Settings for the resources that name it. One left out is the stack's `batchwright:` or `aws:` key."""

    def __init__(
        self,
        resource_name: str,
        opts: ResourceOptions | None = None,
        *,
        region: Input[str] | None = None,
        profile: Input[str] | None = None,
        assume_roles: Input[Sequence[Input[Mapping[str, Input[str]]]]] | None = None,
        default_tags: Input[Mapping[str, Any]] | None = None,
        ignore_tags: Input[Mapping[str, Any]] | None = None,
        retention: Input[Mapping[str, Any]] | None = None,
        stack: Input[str] | None = None,
    ) -> None:
        given = locals()
        inputs = {
            item.pulumi: _configured(item.pulumi) if given[item.python] is None else given[item.python]
            for item in SETTINGS
        }
        super().__init__(PACKAGE, resource_name, inputs, opts)


def provider_for(token: str, resource_name: str, opts: ResourceOptions) -> pulumi.ProviderResource | None:
    """The provider that a resource names or inherits, or else the shared one. None is Pulumi's default."""
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = [opts.parent.get_provider(t) for t in (token, "aws:index:Any")] if opts.parent else []
    by_package: dict[str, pulumi.ProviderResource] = {
        p.package: p for p in reversed([opts.provider, *listed, *inherited]) if p is not None
    }
    if PACKAGE in by_package:
        return by_package[PACKAGE]
    if "aws" in by_package:  # the SDK would drop it without a word
        raise pulumi.RunError(
            f"{resource_name}: a pulumi_aws provider cannot set the region or account of a Batchwright "
            "resource. Pass a batchwright.pulumi.Provider with the same settings, in `provider` or "
            "in the parent's `providers`."
        )
    root = pulumi.runtime.get_root_resource()
    if root is None:
        return _from_stack_config()
    if root not in _shared:
        _shared[root] = _from_stack_config()
    return _shared[root]


def _from_stack_config() -> Provider | None:
    for key in _OTHER_IDENTITIES:
        if get_config(f"aws:{key}") and not get_config(f"{PACKAGE}:profile"):
            raise pulumi.RunError(
                f"Batchwright does not read aws:{key}, so it might act in another account than pulumi_aws. "
                f"Set {PACKAGE}:profile, or pass a batchwright.pulumi.Provider."
            )
    for key in _NOT_HONOURED:
        if get_config(f"aws:{key}"):
            pulumi.warn(f"aws:{key} does not apply to Batchwright's resources.")
    return (
        Provider(_SHARED_NAME) if any(get_config(k) for s in SHARED_WITH_AWS for k in _aws_keys(s)) else None
    )


def _aws_keys(setting: str) -> list[str]:
    former = ["aws:assumeRole"] if setting == "assumeRoles" else []  # pulumi-aws 6
    return [f"aws:{setting}", *former] if setting in SHARED_WITH_AWS else []


def _configured(setting: str) -> Input[str] | None:
    for key in (f"{PACKAGE}:{setting}", *_aws_keys(setting)):
        if value := get_config(key):
            return Output.secret(value) if is_config_secret(key) else str(value)
    return None
