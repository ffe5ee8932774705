"""Rules about two resources of one stack."""

from collections.abc import Iterator, Mapping

from batchwright.kinds.compute_environment.checks import architectures
from batchwright.model.desired import Resource
from batchwright.model.fields import Field, Finding
from batchwright.model.values import Address, Kind, references

_Resources = Mapping[Address, Resource]
_MANAGED_INSTANCES = "ECS_MANAGED_INSTANCES"
_FAMILIES = {
    **dict.fromkeys(("EC2", "SPOT"), "EC2"),
    **dict.fromkeys(("FARGATE", "FARGATE_SPOT"), "Fargate"),
    _MANAGED_INSTANCES: "Managed Instances",
}


def check_together(resources: _Resources) -> Iterator[tuple[Address, Finding]]:
    for address, resource in resources.items():
        findings: list[Finding] = []
        if address.kind is Kind.JOB_QUEUE:
            _check_queue(Field(resource.request, (), findings), resources)
        elif address.kind is Kind.COMPUTE_ENVIRONMENT:
            _check_environment(Field(resource.request, (), findings)["computeResources"], resources)
        for finding in findings:
            yield address, finding


def _linked(field: Field, kind: Kind, resources: _Resources) -> Field | None:
    addresses = (ref.address for ref in references(field.value))
    return next(
        (Field(resources[a].request, (), []) for a in addresses if a.kind is kind and a in resources), None
    )


def _check_queue(queue: Field, resources: _Resources) -> None:
    """(JQ2, JQ3)"""
    order = queue["computeEnvironmentOrder"]
    families, processors = set(), set()
    for entry in order:
        if environment := _linked(entry["computeEnvironment"], Kind.COMPUTE_ENVIRONMENT, resources):
            compute, eks = environment["computeResources"], environment["eksConfiguration"]
            if not eks.unknown and (family := "EKS" if eks.given else _FAMILIES.get(compute["type"].text)):
                families.add(family)
            if len(own := architectures(compute)) == 1:
                processors |= own
    for mixed in (families, processors):
        if len(mixed) > 1:
            order.error(
                f"a queue cannot mix {' and '.join(sorted(mixed))} environments", "Use a queue for each."
            )
    _check_spot_comes_last(order, resources)


def _check_spot_comes_last(order: Field, resources: _Resources) -> None:
    """On Managed Instances, no Spot environment may come before an On-Demand one (JQ2)."""
    ranks: dict[str, list[tuple[float, Field]]] = {"SPOT": [], "ON_DEMAND": []}
    for entry in order:
        environment = _linked(entry["computeEnvironment"], Kind.COMPUTE_ENVIRONMENT, resources)
        rank = entry["order"].number
        if (
            environment
            and rank is not None
            and environment["computeResources"]["type"].text == _MANAGED_INSTANCES
        ):
            template = environment["computeResources"]["managedInstancesProvider"]["instanceLaunchTemplate"]
            option = template["capacityOptionType"]
            ranks.get("ON_DEMAND" if option.missing else option.text.upper(), []).append((rank, entry))
    last_on_demand = max((rank for rank, _ in ranks["ON_DEMAND"]), default=None)
    for rank, entry in ranks["SPOT"]:
        if last_on_demand is not None and rank < last_on_demand:
            cause = "on Managed Instances, a Spot environment cannot come before an On-Demand one"
            entry["order"].error(cause, f"Give it an order above {last_on_demand}.")


def _check_environment(compute: Field, resources: _Resources) -> None:
    block = compute["launchTemplate"]
    template = _linked(block["launchTemplateId"], Kind.LAUNCH_TEMPLATE, resources)
    if template is None or block["version"].text:  # an older version may hold anything
        return
    data = template["LaunchTemplateData"]
    images = [compute["imageId"], *(entry["imageIdOverride"] for entry in compute["ec2Configuration"])]
    for image in images:
        if image.given and data["ImageId"].given:  # (LT7)
            cause = "an AMI is set both here and in the launch template, and AWS is unclear on which wins"
            image.warn(cause, "Keep one of them.")
    groups = [compute["securityGroupIds"], data["SecurityGroupIds"], data["SecurityGroups"]]
    interfaces = data["NetworkInterfaces"]
    groups += [interface["Groups"] for interface in interfaces]
    if all(group.missing for group in groups) and not interfaces.unknown:  # (CE6)
        cause = "neither the environment nor its launch template has security groups"
        compute["securityGroupIds"].error(cause, "Add securityGroupIds to one of them.")
