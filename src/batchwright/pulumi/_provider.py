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

from batchwright.foreign.dialects.pulumi_package import (
    COUNTERPARTS,
    OTHER_IDENTITIES,
    PACKAGE,
    SETTINGS,
    SHARED_WITH_AWS,
)
from batchwright.foreign.dialects.spelling import snake
from batchwright.pulumi._aws_provider import settings_of

# Part of a URN in users' state: never rename it.
_SHARED_NAME = "batchwright-stack-config"

# By root resource: the Automation API runs many programs in one process.
_shared: WeakKeyDictionary[pulumi.Resource, "Provider | None"] = WeakKeyDictionary()
_twins: WeakKeyDictionary[pulumi.Resource, "Provider"] = WeakKeyDictionary()  # by `aws.Provider`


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
        wait: Input[str] | None = None,
        when_busy: Input[str] | None = None,
        allowed_account_ids: Input[Sequence[Input[str]]] | None = None,
        forbidden_account_ids: Input[Sequence[Input[str]]] | None = None,
        use_fips_endpoint: Input[bool] | None = None,
        use_dualstack_endpoint: Input[bool] | None = None,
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
    # A parent's twin is only its `aws.Provider` again, and the resource may have another.
    if PACKAGE in by_package and by_package[PACKAGE] not in list(_twins.values()):
        return by_package[PACKAGE]
    if "aws" in by_package:  # the SDK would drop it without a word
        return _twin_of(by_package["aws"], resource_name)
    root = pulumi.runtime.get_root_resource()
    if root is None:
        return _from_stack_config()
    if root not in _shared:
        _shared[root] = _from_stack_config()
    return _shared[root]


def _twin_of(aws: pulumi.ProviderResource, resource_name: str) -> Provider:
    """Its name and its parent are part of a URN in users' state."""
    if aws not in _twins:
        settings = {snake(key): value for key, value in settings_of(aws, resource_name).items()}
        _twins[aws] = Provider(aws._name, ResourceOptions(parent=aws), **settings)
    return _twins[aws]


def _from_stack_config() -> Provider | None:
    for key in OTHER_IDENTITIES:
        if get_config(f"aws:{key}") and not get_config(f"{PACKAGE}:profile"):
            raise pulumi.RunError(
                f"Batchwright does not read aws:{key}, so it might act in another account than pulumi_aws. "
                f"Set {PACKAGE}:profile, or pass a batchwright.pulumi.Provider."
            )
    return (
        Provider(_SHARED_NAME) if any(get_config(k) for s in SHARED_WITH_AWS for k in _aws_keys(s)) else None
    )


def _aws_keys(setting: str) -> list[str]:
    passed_on = (key for key, ours in COUNTERPARTS.items() if ours == setting)
    return [key for key in passed_on if key.removeprefix("aws:") not in OTHER_IDENTITIES]


def _configured(setting: str) -> Input[str] | None:
    for key in (f"{PACKAGE}:{setting}", *_aws_keys(setting)):
        if value := get_config(key):
            return Output.secret(value) if is_config_secret(key) else str(value)
    return None
