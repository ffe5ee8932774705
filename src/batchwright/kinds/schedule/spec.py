"""What a schedule is."""

from functools import partial

from batchwright.kinds import triggers
from batchwright.kinds.schedule import api, checks, groups, plan, removal, request
from batchwright.kinds.spec import Importing, InFile, KindSpec, NameRule, Permissions, reply_field
from batchwright.kinds.state_machine.links import arns_in, task_targets
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.desired import Source
from batchwright.model.found import Catalogue, Found
from batchwright.model.values import Json


def _complete(given: Json) -> None:
    given |= request.unsigned(given)
    given.setdefault("FlexibleTimeWindow", {"Mode": "OFF"})


def _why_not(found: Found) -> list[str]:
    is_fleeting = found.request.get("ActionAfterCompletion") == "DELETE"
    return ["it deletes itself once it has fired"] if is_fleeting else []


def _add_notes(found: Found, catalogue: Catalogue) -> None:
    if found.live and not found.owner:
        cause = f"It cannot be tagged, so adopting moves it out of the group {groups.group_of(found.live)}"
        found.note(cause, "If its role's trust names that group, allow the stack's group first.")


SPEC = KindSpec(
    noun="schedule",
    service="scheduler",
    create_operation="CreateSchedule",
    name_field="Name",
    arn_format="schedule/",
    own_tags=3,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=plan.deployed,
    plan=plan.plan,
    holds=partial(triggers.holds, Source.SCHEDULES, "Target"),
    removal=Removal(
        removal.by_address, Going.AT_ONCE, triggers.OUTLOOK, protects=nothing, finish=removal.finish
    ),
    carry_on=groups.carry_on,
    retire=nothing,
    advise=nothing,
    reader=api.Schedules,
    tagging=api.GroupTagging(),
    identity_in=reply_field("ScheduleArn"),
    neighbours=(),
    has_status=False,
    names_used=lambda given: task_targets(given.get("Target")),
    name_changes=False,
    identities=None,
    details=triggers.details,
    document=None,
    in_file=InFile(
        reply_keys=("Schedules",),
        parts=(),
        added={},
        refused={
            "GroupName": "Remove it: a stack keeps its schedules in a group of its own.",
            "ClientToken": "Remove it.",
            "tags": "AWS has none for a schedule. The stack's tags go on its group.",
        },
        has_rollout=False,
        complete=_complete,
        link=nothing,
        name_rule=NameRule(triggers.NAME, triggers.NAME_IN_WORDS),
        check=checks.check,
        check_among=checks.check_group_tags,
    ),
    permissions=Permissions(
        reads=(
            *("scheduler:ListSchedules", "scheduler:GetSchedule"),
            *("scheduler:GetScheduleGroup", "scheduler:ListTagsForResource"),
        ),
        # A schedule has no tag that its deletion could depend on.
        writes=(
            *("scheduler:CreateSchedule", "scheduler:UpdateSchedule"),
            *("scheduler:DeleteSchedule", "scheduler:CreateScheduleGroup"),
        ),
        deletes=("scheduler:DeleteScheduleGroup",),
        other_arns=("schedule-group/",),
    ),
    importing=Importing(
        why_not=_why_not, shorten=nothing, link=triggers.link_imported, add_notes=_add_notes, arns_in=arns_in
    ),
)
