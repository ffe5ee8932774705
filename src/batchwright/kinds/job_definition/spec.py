"""What a job definition is."""

from batchwright.aws.api import Tagging
from batchwright.kinds.job_definition import checks, links, plan, request, retention, stale_callers
from batchwright.kinds.job_definition.api import Definitions
from batchwright.kinds.spec import BATCH_NAME, Importing, InFile, KindSpec, Permissions, reply_field
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.found import Found
from batchwright.model.live import Live
from batchwright.model.mentions import mentions_of_definition
from batchwright.model.observed import Holder
from batchwright.model.values import Json
from batchwright.model.words import count


def _holds(name: str, given: Json) -> Holder:
    return Holder(None, f"{name} (as planned)", mentions_of_definition(name, given))


def _details(context: Context, live: Live) -> list[str]:
    return [count(len(context.observed.named(live.kind, live.name)), "active revision")]


def _complete(given: Json) -> None:
    given.setdefault("type", "multinode" if given.get("nodeProperties") else "container")


def _shorten(entry: Json, whole: Json) -> None:
    if entry.get("type") in ("container", "multinode"):
        del entry["type"]


def _why_not(found: Found) -> list[str]:
    return ["it is a probe's temporary job definition"] if found.live and found.live.is_temporary else []


SPEC = KindSpec(
    noun="job definition",
    service="batch",
    create_operation="RegisterJobDefinition",
    name_field="jobDefinitionName",
    arn_format="job-definition/",
    own_tags=4,
    request=request,
    attributes=("name", "arn", "revision", "arnPrefix"),
    attributes_of=plan.attributes_of,
    deployed=plan.deployed,
    plan=plan.plan,
    holds=_holds,
    removal=Removal(
        plan.by_name,
        going=Going.ONCE_MARKED,
        outlook="its revisions are retired",
        protects=nothing,
        finish=None,
    ),
    carry_on=nothing,
    retire=retention.plan,
    advise=stale_callers.warn,
    reader=Definitions,
    tagging=Tagging(),
    identity_in=reply_field("jobDefinitionArn"),
    neighbours=(),
    has_status=False,
    names_used=links.names_used,
    name_changes=False,
    identities=plan.identities,
    details=_details,
    document=None,
    in_file=InFile(
        reply_keys=("jobDefinitions",),
        parts=("containerProperties", "nodeProperties", "ecsProperties", "eksProperties"),
        added={},
        refused={},
        has_rollout=False,
        complete=_complete,
        link=links.link,
        name_rule=BATCH_NAME,
        check=checks.check,
        check_among=checks.check_among,
    ),
    permissions=Permissions(
        reads=("batch:DescribeJobDefinitions",),
        writes=("batch:RegisterJobDefinition",),
        deletes=("batch:DeregisterJobDefinition",),
        other_arns=(),
    ),
    importing=Importing(why_not=_why_not, shorten=_shorten, link=nothing, add_notes=nothing, arns_in=nothing),
)
