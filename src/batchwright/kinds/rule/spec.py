"""What a rule is."""

from functools import partial

from batchwright.kinds import triggers
from batchwright.kinds.rule import api, checks, plan, request
from batchwright.kinds.spec import Importing, InFile, KindSpec, NameRule, Permissions
from batchwright.kinds.state_machine.links import arns_in, task_targets
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.removals import each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.desired import Source

SPEC = KindSpec(
    noun="rule",
    service="events",
    create_operation="PutRule",
    name_field="Name",
    arn_format="rule/",
    own_tags=3,
    request=request,
    attributes=("name", "arn"),
    attributes_of=name_and_arn,
    deployed=plan.deployed,
    plan=plan.plan,
    holds=partial(triggers.holds, Source.RULES, "Targets"),
    removal=Removal(each_alone, Going.AT_ONCE, triggers.OUTLOOK, protects=nothing, finish=plan.finish),
    carry_on=nothing,
    retire=nothing,
    advise=nothing,
    reader=api.RuleReader,
    tagging=api.RuleTagging(),
    identity_in=api.arn_in,
    neighbours=(),
    has_status=False,
    names_used=lambda given: task_targets(given.get("Targets")),
    name_changes=False,
    identities=None,
    details=triggers.details,
    document=None,
    in_file=InFile(
        reply_keys=("Rules",),
        parts=(),
        added={"Targets": "PutTargets"},
        refused={},
        has_rollout=False,
        complete=nothing,
        link=nothing,
        name_rule=NameRule(triggers.NAME, triggers.NAME_IN_WORDS),
        check=checks.check,
        check_among=nothing,
    ),
    permissions=Permissions(
        reads=(
            "events:ListEventBuses",
            "events:ListRules",
            "events:ListTargetsByRule",
            "events:ListTagsForResource",
        ),
        writes=("events:PutRule", "events:PutTargets", "events:RemoveTargets"),
        deletes=("events:DeleteRule",),
        other_arns=(),
    ),
    importing=Importing(
        why_not=nothing, shorten=nothing, link=triggers.link_imported, add_notes=nothing, arns_in=arns_in
    ),
)
