"""What a scheduling policy is."""

from collections.abc import Collection

from batchwright.aws.api import PAGE, KindReader, Tagging, as_lives
from batchwright.kinds.scheduling_policy import checks, plan, request
from batchwright.kinds.spec import BATCH_NAME, PLAINLY, InFile, KindSpec, Permissions, by_status, reply_field
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.removals import ONCE_UNNEEDED, each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.live import Live
from batchwright.model.values import Kind, chunks


class _Policies(KindReader):
    lists_all = True

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        listing = self.aws.items("batch", "ListSchedulingPolicies", "schedulingPolicies", maxResults=PAGE)
        found = (
            data
            for arns in chunks([entry["arn"] for entry in listing], PAGE)
            for data in self.aws.items("batch", "DescribeSchedulingPolicies", "schedulingPolicies", arns=arns)
        )
        return as_lives(Kind.SCHEDULING_POLICY, "name", "arn", found)


SPEC = KindSpec(
    noun="scheduling policy",
    service="batch",
    create_operation="CreateSchedulingPolicy",
    name_field="name",
    arn_format="scheduling-policy/",
    own_tags=3,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=ownership.deployed,
    plan=plan.plan,
    holds=None,
    removal=Removal(
        each_alone, going=Going.ONCE_MARKED, outlook=ONCE_UNNEEDED, protects=nothing, finish=plan.finish
    ),
    carry_on=nothing,
    retire=nothing,
    advise=nothing,
    reader=_Policies,
    tagging=Tagging(),
    identity_in=reply_field("arn"),
    neighbours=(Kind.JOB_QUEUE,),
    has_status=False,
    names_used=nothing,
    name_changes=False,
    identities=None,
    details=by_status,
    document=None,
    in_file=InFile(
        reply_keys=("schedulingPolicies",),
        parts=("fairsharePolicy",),
        added={},
        refused={},
        has_rollout=False,
        complete=nothing,
        link=nothing,
        name_rule=BATCH_NAME,
        check=checks.check,
        check_among=nothing,
    ),
    permissions=Permissions(
        reads=("batch:ListSchedulingPolicies", "batch:DescribeSchedulingPolicies"),
        writes=("batch:CreateSchedulingPolicy", "batch:UpdateSchedulingPolicy"),
        deletes=("batch:DeleteSchedulingPolicy",),
        other_arns=(),
    ),
    importing=PLAINLY,
)
