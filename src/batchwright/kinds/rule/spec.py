"""What a rule is."""

from batchwright.kinds import trigger_checks, triggers
from batchwright.kinds.rule import api, plan, request
from batchwright.kinds.spec import Importing, InFile, KindSpec, NameRule, Permissions
from batchwright.kinds.state_machine.links import arns_in, task_targets
from batchwright.lifecycle.changes import name_and_arn
from batchwright.lifecycle.removals import each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.desired import Source
from batchwright.model.fields import Field
from batchwright.model.mentions import mentions
from batchwright.model.observed import Holder
from batchwright.model.values import Json, Kind, references


def _holds(name: str, given: Json) -> Holder:
    return Holder(Source.RULES, f"{name} (as planned)", mentions(given.get("Targets")))


def _check(rule: Field) -> None:
    """(EB1, EB2)"""
    expression = rule["ScheduleExpression"]
    trigger_checks.check_expression(expression, of_a_rule=True)
    if expression.missing and rule["EventPattern"].missing:
        rule.error("a rule needs `eventPattern` or `scheduleExpression`", "Add one of them.")
    if expression.given and rule[request.BUS].text and request.bus_of(rule.value) != "default":
        expression.error("only a rule on the default bus can have a schedule", "Remove eventBusName.")
    if rule["EventPattern"].text:
        rule["EventPattern"].error(
            "eventPattern must be a mapping or JSON", "Write it as {source: [aws.batch]}."
        )
    rule["Targets"].at_most(5)
    rule["Targets"].unique("Id")
    for target in rule["Targets"]:
        arn, kinds = target["Arn"], {ref.address.kind for ref in references(target["Arn"].value)}
        if arn.text and not arn.text.startswith("arn:"):
            arn.error(f"a target's arn cannot be {arn.text!r}", "Write an ARN, or ${{ jobQueues.KEY.arn }}.")
        if ":job-queue/" in arn.text or Kind.JOB_QUEUE in kinds:
            target["BatchParameters"].require("a target that is a queue")
        if triggers.starts_work(arn.text) or kinds & {Kind.JOB_QUEUE, Kind.STATE_MACHINE}:
            target["RoleArn"].require("a target that is a queue or a state machine")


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
    holds=_holds,
    removal=Removal(each_alone, Going.AT_ONCE, triggers.OUTLOOK, protects=nothing, finish=plan.finish),
    carry_on=nothing,
    retire=nothing,
    advise=nothing,
    reader=api.Rules,
    tagging=api.RuleTagging(),
    identity_in=api.arn_in,
    neighbours=(),
    has_status=False,
    names_used=lambda given: task_targets(given.get("Targets")),
    name_changes=False,
    identities=None,
    health=triggers.health,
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
        check=_check,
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
