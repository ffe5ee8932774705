"""What a job queue is."""

from collections import Counter
from collections.abc import Collection

from batchwright.aws.api import KindReader, Tagging, queues
from batchwright.kinds.job_queue import checks, links, plan, removal, request
from batchwright.kinds.spec import BATCH_NAME, Importing, InFile, KindSpec, Permissions, reply_field
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.removals import ONCE_UNNEEDED, each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.values import Json, Kind
from batchwright.model.words import listed


class _Queues(KindReader):
    lists_all = True

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        return queues(self.aws)


def _details(context: Context, queue: Live) -> list[str]:
    names = [name for _, name in queue.environment_order]
    jobs = Counter(job.has_started for job in context.scan(Need.JOBS).jobs if job.queue == queue.name)
    details = [queue.status, queue.data["state"], f"{jobs[True]} running", f"{jobs[False]} waiting"]
    return [*details, f"on {listed(names)}"] if names else details


def _shorten(entry: Json, whole: Json) -> None:
    if "serviceEnvironmentOrder" not in entry:
        entry.pop("jobQueueType", None)  # follows from its environments (JQ10)


SPEC = KindSpec(
    noun="job queue",
    service="batch",
    create_operation="CreateJobQueue",
    name_field="jobQueueName",
    arn_format="job-queue/",
    own_tags=3,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=ownership.deployed,
    plan=plan.plan,
    holds=None,
    removal=Removal(
        each_alone,
        going=Going.AFTER_GRACE,
        outlook=ONCE_UNNEEDED,
        protects=removal.warn_of_missing_successors,
        finish=removal.finish,
    ),
    carry_on=nothing,
    retire=nothing,
    advise=nothing,
    reader=_Queues,
    tagging=Tagging(),
    identity_in=reply_field("jobQueueName"),
    neighbours=(Kind.COMPUTE_ENVIRONMENT,),
    has_status=True,
    names_used=links.names_used,
    name_changes=False,
    identities=None,
    details=_details,
    document=None,
    in_file=InFile(
        reply_keys=("jobQueues",),
        parts=(),
        added={},
        refused={},
        has_rollout=False,
        complete=nothing,
        link=links.link,
        name_rule=BATCH_NAME,
        check=checks.check,
        check_among=checks.check_among,
    ),
    permissions=Permissions(
        reads=("batch:DescribeJobQueues",),
        writes=("batch:CreateJobQueue", "batch:UpdateJobQueue"),
        deletes=("batch:DeleteJobQueue",),
        other_arns=(),
    ),
    importing=Importing(
        why_not=lambda found: (
            ["it is a canary's temporary queue"] if found.live and found.live.is_temporary else []
        ),
        shorten=_shorten,
        link=links.link_imported,
        add_notes=nothing,
        arns_in=nothing,
    ),
)
