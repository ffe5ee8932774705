"""Rules for a job queue."""

from collections.abc import Mapping

from batchwright.kinds.compute_environment.checks import architectures
from batchwright.kinds.compute_environment.request import family
from batchwright.kinds.identifiers import has_placeholder_word, has_template_syntax
from batchwright.model.desired import Resource
from batchwright.model.fields import Field
from batchwright.model.live import SLOTS
from batchwright.model.values import Address, Kind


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


def check_among(queue: Field, resources: Mapping[Address, Resource]) -> None:
    """(JQ2, JQ3)"""
    order = queue["computeEnvironmentOrder"]
    families, processors = set(), set()
    for entry in order:
        if environment := entry["computeEnvironment"].linked(Kind.COMPUTE_ENVIRONMENT, resources):
            if not environment["eksConfiguration"].unknown and (name := family(environment.value)):
                families.add(name)
            if len(own := architectures(environment["computeResources"])) == 1:
                processors |= own
    for mixed in (families, processors):
        if len(mixed) > 1:
            cause = f"a queue cannot mix {' and '.join(sorted(mixed))} environments"
            order.error(cause, "Use a queue for each.")
    _check_spot_comes_last(order, resources)


def _check_spot_comes_last(order: Field, resources: Mapping[Address, Resource]) -> None:
    """On Managed Instances, no Spot environment may come before an On-Demand one (JQ2)."""
    ranks: dict[str, list[tuple[float, Field]]] = {"SPOT": [], "ON_DEMAND": []}
    for entry in order:
        environment = entry["computeEnvironment"].linked(Kind.COMPUTE_ENVIRONMENT, resources)
        rank = entry["order"].number
        compute = environment["computeResources"] if environment else None
        if compute and rank is not None and compute["type"].text == "ECS_MANAGED_INSTANCES":
            option = compute["managedInstancesProvider"]["instanceLaunchTemplate"]["capacityOptionType"]
            ranks.get("ON_DEMAND" if option.missing else option.text.upper(), []).append((rank, entry))
    last_on_demand = max((rank for rank, _ in ranks["ON_DEMAND"]), default=None)
    for rank, entry in ranks["SPOT"]:
        if last_on_demand is not None and rank < last_on_demand:
            cause = "on Managed Instances, a Spot environment cannot come before an On-Demand one"
            entry["order"].error(cause, f"Give it an order above {last_on_demand}.")
