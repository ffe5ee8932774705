"""What a consumable resource is."""

from collections.abc import Collection

from batchwright.aws.api import PAGE, KindReader, Tagging, as_lives
from batchwright.kinds.consumable_resource import plan, request
from batchwright.kinds.spec import BATCH_NAME, PLAINLY, InFile, KindSpec, Permissions, reply_field
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.removals import ONCE_UNNEEDED, each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.fields import Field
from batchwright.model.live import Live
from batchwright.model.observed import Motion
from batchwright.model.values import Json, Kind, name_in

_NAME, _ARN = "consumableResourceName", "consumableResourceArn"
_TYPES = ("REPLENISHABLE", "NON_REPLENISHABLE")


class _Consumables(KindReader):
    """Listed first, since Batch has no error code for one that is missing."""

    tagging_type = "batch:consumable-resource"

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        def named(name: str) -> list[Json]:
            found = self._listed(filters=[{"name": "CONSUMABLE_RESOURCE_NAME", "values": [name]}])
            return [one for one in found if one[_NAME] == name]

        def describe(one: Json) -> list[Json]:
            return [self.aws.call("batch", "DescribeConsumableResource", consumableResource=one[_ARN])]

        listed = self._listed() if names is None else self.aws.gather(named, sorted(names))
        return as_lives(Kind.CONSUMABLE_RESOURCE, _NAME, _ARN, self.aws.gather(describe, listed))

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        owned = self.tagged() if self.tagged else []
        return self.find(names | {name_in(arn) for arn in owned if ":consumable-resource/" in arn})

    def _listed(self, **selection: object) -> list[Json]:
        key = "consumableResources"
        return list(self.aws.items("batch", "ListConsumableResources", key, maxResults=PAGE, **selection))


def _details(context: Context, live: Live) -> list[str]:
    return [f"{live.data.get('availableQuantity', 0)} of {live.data.get(request.QUANTITY, 0)} available"]


def _complete(given: Json) -> None:
    if isinstance(given.get("resourceType"), str):
        given["resourceType"] = given["resourceType"].upper()


def _check(given: Field) -> None:
    given[request.QUANTITY].within(0)
    kind = given["resourceType"]
    if kind.text not in ("", *_TYPES):
        kind.error(f"resourceType cannot be {kind.text!r}", f"Use {' or '.join(_TYPES)}.")


SPEC = KindSpec(
    noun="consumable resource",
    service="batch",
    create_operation="CreateConsumableResource",
    name_field=_NAME,
    arn_format="consumable-resource/",
    own_tags=5,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=ownership.deployed,
    plan=plan.plan,
    holds=None,
    removal=Removal(each_alone, Going.AFTER_GRACE, ONCE_UNNEEDED, protects=nothing, finish=plan.finish),
    carry_on=nothing,
    retire=nothing,
    advise=nothing,
    reader=_Consumables,
    tagging=Tagging(),
    identity_in=reply_field(_ARN),
    neighbours=(),
    has_status=False,
    names_used=nothing,
    name_changes=False,
    identities=None,
    details=_details,
    document=None,
    in_file=InFile(
        reply_keys=("consumableResources",),
        parts=(),
        added={},
        refused={},
        has_rollout=False,
        complete=_complete,
        link=nothing,
        name_rule=BATCH_NAME,
        check=_check,
        check_among=nothing,
    ),
    permissions=Permissions(
        reads=("batch:ListConsumableResources", "batch:DescribeConsumableResource"),
        writes=("batch:CreateConsumableResource", "batch:UpdateConsumableResource"),
        deletes=("batch:DeleteConsumableResource",),
        other_arns=(),
    ),
    importing=PLAINLY,
)
