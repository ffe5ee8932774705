"""What a compute environment is."""

from collections.abc import Collection

from batchwright.aws.api import PAGE, KindReader, Tagging, as_lives
from batchwright.kinds.compute_environment import checks, drains, links, plan, request
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.spec import BATCH_NAME, Importing, InFile, KindSpec, Permissions, reply_field
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.removals import ONCE_UNNEEDED
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.live import Live
from batchwright.model.values import Json, Kind
from batchwright.model.words import count

_DEFAULT_IMAGES = ([{"imageType": "ECS_AL2023"}], [{"imageType": "EKS_AL2023"}])  # (CE31)


class _Environments(KindReader):
    lists_all = True

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        found = self.aws.items("batch", "DescribeComputeEnvironments", "computeEnvironments", maxResults=PAGE)
        return as_lives(Kind.COMPUTE_ENVIRONMENT, "computeEnvironmentName", "computeEnvironmentArn", found)


def _details(context: Context, live: Live) -> list[str]:
    return [live.status, live.data["state"], count(len(Fleet.of(context).jobs_on(live)), "running job")]


def _complete(given: Json) -> None:
    if request.RESOURCES in given:
        given.setdefault("type", "MANAGED")


def _shorten(entry: Json, whole: Json) -> None:
    if entry.get("type") == "MANAGED":
        del entry["type"]
    if request.resources_of(entry).get("ec2Configuration") in _DEFAULT_IMAGES:
        del entry[request.RESOURCES]["ec2Configuration"]


SPEC = KindSpec(
    noun="compute environment",
    service="batch",
    create_operation="CreateComputeEnvironment",
    name_field="computeEnvironmentName",
    arn_format="compute-environment/",
    own_tags=7,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=plan.deployed,
    plan=plan.plan,
    holds=None,
    removal=Removal(
        drains.members_by_name,
        going=Going.ONCE_MARKED,
        outlook=ONCE_UNNEEDED,
        protects=drains.protects,
        finish=None,
    ),
    carry_on=drains.plan,
    retire=nothing,
    advise=nothing,
    reader=_Environments,
    tagging=Tagging(),
    identity_in=reply_field("computeEnvironmentName"),
    neighbours=(Kind.JOB_QUEUE, Kind.LAUNCH_TEMPLATE),
    has_status=True,
    names_used=links.names_used,
    name_changes=True,
    identities=plan.identities,
    details=_details,
    document=None,
    in_file=InFile(
        reply_keys=("computeEnvironments",),
        parts=(request.RESOURCES,),
        added={},
        refused={
            "updatePolicy": "Batchwright sends the policy that spares running jobs: use `lifecycle.rollout`."
        },
        has_rollout=True,
        complete=_complete,
        link=links.link,
        name_rule=BATCH_NAME,
        check=checks.check,
        check_among=checks.check_among,
    ),
    permissions=Permissions(
        reads=("batch:DescribeComputeEnvironments",),
        writes=("batch:CreateComputeEnvironment", "batch:UpdateComputeEnvironment"),
        deletes=("batch:DeleteComputeEnvironment",),
        other_arns=(),
    ),
    importing=Importing(
        why_not=nothing, shorten=_shorten, link=links.link_imported, add_notes=nothing, arns_in=nothing
    ),
)
