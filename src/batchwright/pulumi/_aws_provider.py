"""The settings of an `aws.Provider`, for a provider of ours that acts in the same account and region."""

from typing import Any

import pulumi
from pulumi import Output

from batchwright.dialects.spelling import snake

# Ignoring one of these would act in another account than `pulumi_aws` does.
OTHER_IDENTITIES = (
    "accessKey",
    "assumeRoleWithWebIdentity",
    "endpoints",
    "sharedConfigFiles",
    "sharedCredentialsFiles",
)
_WHO_AM_I = "aws:index/getCallerIdentity:getCallerIdentity"


def settings_of(provider: pulumi.ProviderResource, resource_name: str) -> dict[str, Any]:
    """Each is an Output. One of them fails the program if the account cannot be known."""
    given = vars(provider)  # the SDK leaves an Output there for every argument, given or not

    def refusal(why: str) -> pulumi.RunError:
        return pulumi.RunError(
            f"{resource_name}: this pulumi_aws provider cannot set the region or account of a Batchwright "
            f"resource, because {why}. Pass a batchwright.pulumi.Provider with the same settings, in "
            "`provider` or in the parent's `providers`."
        )

    async def is_set(name: str) -> bool:
        """In a preview, an argument that was left out looks unknown too, but has no value at all."""
        return name in given and await given[name].future(with_unknowns=True) not in (None, "", "[]", "{}")

    async def first_of(*names: str) -> Any:
        for name in names:
            if await is_set(name):
                return given[name]
        return None

    async def accounts() -> Any:
        for key in OTHER_IDENTITIES:
            if await is_set(snake(key)):
                raise refusal(f"it sets {snake(key)}")
        if not await is_set("region") and not await is_set("profile"):
            raise refusal("it has no region")
        return await _account_of(provider) or await first_of("allowed_account_ids")

    if not all(isinstance(given.get(name), Output) for name in ("region", "profile", "access_key")):
        raise refusal("its settings cannot be read")
    return {
        "region": Output.from_input(first_of("region")),
        "profile": Output.from_input(first_of("profile")),
        "assumeRoles": Output.from_input(first_of("assume_roles", "assume_role")),
        "defaultTags": Output.from_input(first_of("default_tags")),
        "ignoreTags": Output.from_input(first_of("ignore_tags")),
        "allowedAccountIds": Output.from_input(accounts()),
    }


async def _account_of(provider: pulumi.ProviderResource) -> list[str] | None:
    """Its settings do not tell all: `env_var_mappings` can give it other credentials."""
    if isinstance(pulumi.runtime.settings.get_monitor(), pulumi.runtime.mocks.MockMonitor):
        return None  # a user's mocks do not expect the question
    reply = await pulumi.runtime.invoke_async(_WHO_AM_I, {}, pulumi.InvokeOptions(provider=provider))
    return [reply["accountId"]] if reply and reply.get("accountId") else None
