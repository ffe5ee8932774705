"""Rules for a job queue."""

from batchwright.kinds.identifiers import has_placeholder_word, has_template_syntax
from batchwright.kinds.job_queue.request import SLOTS
from batchwright.model.fields import Field


def check(request: Field) -> None:
    environments, services = request["computeEnvironmentOrder"], request["serviceEnvironmentOrder"]
    request["priority"].within(0)
    if (request["priority"].number or 0) > 1000:  # only CloudFormation is known to refuse it (JQ2)
        request["priority"].warn("priority is above the documented limit of 1000", "Use 0 to 1000.")
    if services.missing:
        environments.require("a job queue", "Add [{order: 1, computeEnvironment: NAME}].")
    elif services.given and environments.given:  # (JQ11)
        services.error("a queue cannot have both compute and service environments", "Keep one of the lists.")
    if environments.count > SLOTS:  # a quota, which AWS has raised for some accounts (JQ2)
        cause = f"the queue has {environments.count} environments, and AWS allows {SLOTS} by default"
        environments.warn(cause, f"Keep {SLOTS}, unless AWS has raised this account's quota.")
    environments.unique("order")
    environments.unique("computeEnvironment")
    for entry in environments:
        if (entry["order"].number or 0) < 0:
            entry["order"].warn("AWS may refuse a negative order", "Count from 0 or 1.")
        entry["computeEnvironment"].require("an item of computeEnvironmentOrder")
    policy = request["schedulingPolicyArn"]
    is_placeholder = has_template_syntax(policy.text) or has_placeholder_word(policy.text)  # told already
    if policy.text and not policy.text.startswith("arn:") and not is_placeholder:
        cause = f"{policy.text!r} is neither an ARN nor a scheduling policy of this stack"
        policy.error(cause, "Give the policy's ARN, or add it under `schedulingPolicies`.")
    for rule in request["jobStateTimeLimitActions"]:  # (JQ9)
        rule["maxTimeSeconds"].within(600, 86400)
        if environments.given and rule["action"].text == "TERMINATE":
            rule["action"].error("TERMINATE is only for SageMaker queues", "Use CANCEL.")
