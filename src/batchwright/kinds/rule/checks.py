"""What EventBridge refuses, found without an account (EB11)."""

from batchwright.kinds import triggers
from batchwright.kinds.rule.request import BUS, bus_of
from batchwright.kinds.schedule_expressions import check_expression
from batchwright.model.fields import Field
from batchwright.model.values import Kind, references


def check(rule: Field) -> None:
    """(EB1, EB2)"""
    expression, pattern = rule["ScheduleExpression"], rule["EventPattern"]
    check_expression(expression, of_a_rule=True)
    if expression.missing and pattern.missing:
        rule.error("a rule needs `eventPattern` or `scheduleExpression`", "Add one of them.")
    if expression.given and rule[BUS].text and bus_of(rule.value) != "default":
        expression.error("only a rule on the default bus can have a schedule", "Remove eventBusName.")
    if pattern.text:
        pattern.error("eventPattern must be a mapping or JSON", "Write it as {source: [aws.batch]}.")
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
