"""CloudFormation's name for each kind, and the ids that it knows a resource by (CF3)."""

from batchwright.model.live import Live
from batchwright.model.values import Kind, name_in

TYPES = {
    Kind.LAUNCH_TEMPLATE: "AWS::EC2::LaunchTemplate",
    Kind.COMPUTE_ENVIRONMENT: "AWS::Batch::ComputeEnvironment",
    Kind.SCHEDULING_POLICY: "AWS::Batch::SchedulingPolicy",
    Kind.JOB_QUEUE: "AWS::Batch::JobQueue",
    Kind.CONSUMABLE_RESOURCE: "AWS::Batch::ConsumableResource",
    Kind.JOB_DEFINITION: "AWS::Batch::JobDefinition",
    Kind.STATE_MACHINE: "AWS::StepFunctions::StateMachine",
    Kind.SCHEDULE: "AWS::Scheduler::Schedule",
    Kind.RULE: "AWS::Events::Rule",
}


def physical_ids(live: Live) -> list[str]:
    if live.kind is Kind.LAUNCH_TEMPLATE:
        return [name_in(live.arn)]
    if live.kind is Kind.RULE:  # `BUS|NAME` on any bus but the default
        return [live.arn.partition(":rule/")[2].replace("/", "|")]
    if live.kind is Kind.SCHEDULE:
        return [live.name]
    return [live.arn, live.name] if live.kind is Kind.JOB_DEFINITION else [live.arn]


def name_of(physical_id: str) -> str:
    """Of a launch template, its id."""
    last = name_in(physical_id).rpartition(":stateMachine:")[2].rpartition("|")[2]
    return last.partition(":")[0]
