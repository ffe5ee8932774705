"""The settings of an `aws.Provider`, for a provider of ours that acts in the same account and region."""

from operator import methodcaller
from typing import Any

import pulumi
from pulumi import Output

from batchwright.foreign.dialects.pulumi_package import OTHER_IDENTITIES, SHARED_WITH_AWS
from batchwright.foreign.dialects.spelling import snake
from batchwright.pulumi._mocks import is_mocked

_WHO_AM_I = "aws:index/getCallerIdentity:getCallerIdentity"
_AS_REGISTERED = "pulumi:pulumi:getResource"  # the engine's own function, behind resource references


def settings_of(provider: pulumi.ProviderResource, resource_name: str) -> dict[str, Output[Any]]:
    """They fail the program if the account cannot be known.

    The engine is asked, because the SDK's object holds only some of them: it loses `assume_roles`.
    """

    def refusal(why: str) -> pulumi.RunError:
        return pulumi.RunError(
            f"{resource_name}: this pulumi_aws provider cannot set the region or account of a Batchwright "
            f"resource, because {why}. Pass a batchwright.pulumi.Provider with the same settings, in "
            "`provider` or in the parent's `providers`."
        )

    async def carried_over(registered: Any) -> dict[str, Any]:
        state = registered.get("state", {}) if isinstance(registered, dict) else {}
        given = {key: value for key, value in state.items() if value not in (None, "", "[]", "{}")}
        if other := next((key for key in OTHER_IDENTITIES if key in given), None):
            raise refusal(f"it sets {snake(other)}")
        # Mocks may drop the region, and a unit test may lack the variable that `pulumi_aws` takes it from.
        may_have_one = is_mocked() and hasattr(provider, "region")
        if "region" not in given and "profile" not in given and not may_have_one:
            raise refusal("it has no region")
        given.setdefault("assumeRoles", given.get("assumeRole"))  # version 6
        return {**given, "allowedAccountIds": await _account_of(provider) or given.get("allowedAccountIds")}

    def ask(urn: str) -> Output[Any]:
        """Its id is unknown in a first preview, which must not hide the settings."""
        return pulumi.runtime.invoke_output(_AS_REGISTERED, {"urn": urn}).apply(
            carried_over, run_with_unknowns=True
        )

    found: Output[Any] = provider.urn.apply(ask)
    return {key: found.apply(methodcaller("get", key)) for key in SHARED_WITH_AWS}


async def _account_of(provider: pulumi.ProviderResource) -> list[str] | None:
    """Its settings do not tell all: `env_var_mappings` can give it other credentials."""
    if is_mocked():
        return None  # a user's mocks do not expect the question
    reply = await pulumi.runtime.invoke_async(_WHO_AM_I, {}, pulumi.InvokeOptions(provider=provider))
    return [reply["accountId"]] if reply and reply.get("accountId") else None
