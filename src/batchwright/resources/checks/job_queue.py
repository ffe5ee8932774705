"""Rules for a job queue."""

from batchwright.resources.checks.common import has_placeholder
from batchwright.resources.checks.fields import Field


def check(request: Field) -> None:
    environments, services = request["computeEnvironmentOrder"], request["serviceEnvironmentOrder"]
    request["priority"].within(0)
    if (request["priority"].number or 0) > 1000:  # only CloudFormation is known to refuse it (JQ2)
        request["priority"].warn("priority is above the documented limit of 1000", "Use 0 to 1000.")
    if services.missing:
        environments.require("a job queue", "Add [{order: 1, computeEnvironment: NAME}].")
    elif services.given and environments.given:  # (JQ11)
        services.error("a queue cannot have both compute and service environments", "Keep one of the lists.")
    environments.at_most(3)  # (JQ2)
    environments.unique("order")
    environments.unique("computeEnvironment")
    for entry in environments:
        entry["order"].within(0)
        entry["computeEnvironment"].require("an item of computeEnvironmentOrder")
    policy = request["schedulingPolicyArn"]
    if policy.text and not policy.text.startswith("arn:") and not has_placeholder(policy.text):
        cause = f"{policy.text!r} is neither an ARN nor a scheduling policy of this stack"
        policy.error(cause, "Give the policy's ARN, or add it under `schedulingPolicies`.")
    for rule in request["jobStateTimeLimitActions"]:  # (JQ9)
        rule["maxTimeSeconds"].within(600, 86400)
        if environments.given and rule["action"].text == "TERMINATE":
            rule["action"].error("TERMINATE is only for SageMaker queues", "Use CANCEL.")
