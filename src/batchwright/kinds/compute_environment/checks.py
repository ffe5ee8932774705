"""Rules for a compute environment (CE6, unless another fact is named)."""

import re
from collections.abc import Mapping

from batchwright.model.desired import Resource
from batchwright.model.fields import Field
from batchwright.model.values import Address, Kind, name_in

_SERVICE_LINKED_ROLE = "AWSServiceRoleForBatch"
_NOT_ON_FARGATE = (
    *("allocationStrategy", "instanceTypes", "imageId", "ec2KeyPair", "instanceRole", "tags"),
    *("placementGroup", "spotIamFleetRole", "launchTemplate", "ec2Configuration"),
)
_BUNDLES = {"optimal": "x86", "default_x86_64": "x86", "default_arm64": "ARM"}
_GRAVITON = re.compile(r"a1|[a-z]+[0-9]+g[a-z]*")
_FAMILY = re.compile(r"[a-z]+[0-9]+[a-z]*(-flex)?")


def check(request: Field) -> None:
    kind, resources, role = request["type"].text, request["computeResources"], request["serviceRole"]
    if name_in(role.text) == _SERVICE_LINKED_ROLE and "aws-service-role/" not in role.text:  # (CE15)
        cause = f"{_SERVICE_LINKED_ROLE} without its path makes an environment that cannot be used or deleted"
        role.error(cause, "Remove serviceRole: AWS then uses the service-linked role.")
    if kind == "UNMANAGED":
        role.require("an UNMANAGED environment")
        request.refuse(["computeResources"], "in an UNMANAGED environment")
        request["unmanagedvCpus"].within(0)
    elif kind == "MANAGED":
        resources.require("a MANAGED environment")
        if request["unmanagedvCpus"].number:
            request.refuse(["unmanagedvCpus"], "in a MANAGED environment")
        if resources.given:
            _check_resources(resources, request["eksConfiguration"])


def architectures(resources: Field) -> set[str]:
    """Of the instance types whose architecture their name tells."""
    found = set()
    for instance_type in resources["instanceTypes"]:
        family = instance_type.text.partition(".")[0]
        if family in _BUNDLES:
            found.add(_BUNDLES[family])
        elif _FAMILY.fullmatch(family):
            found.add("ARM" if _GRAVITON.fullmatch(family) else "x86")
    return found


def _check_resources(resources: Field, eks: Field) -> None:
    kind = resources["type"].text
    _check_capacity(resources)
    if kind in ("FARGATE", "FARGATE_SPOT"):
        _check_fargate(resources)
        if eks.given:
            eks.error("EKS environments do not run on Fargate", "Use EC2 or SPOT.")
    elif kind in ("EC2", "SPOT"):
        _check_instances(resources, kind, eks)
    elif kind == "ECS_MANAGED_INSTANCES":  # (CE32)
        resources["managedInstancesProvider"].require("an ECS_MANAGED_INSTANCES environment")


def _check_capacity(resources: Field) -> None:
    for name in ("minvCpus", "maxvCpus", "desiredvCpus"):
        resources[name].within(0)
    lowest, highest = resources["minvCpus"].number or 0, resources["maxvCpus"].number
    if highest is not None and 0 <= highest < lowest:
        cause = f"minvCpus {lowest} is above maxvCpus {highest}"
        resources["minvCpus"].error(cause, "Lower it, or raise maxvCpus.")
    elif highest is not None and (resources["desiredvCpus"].number or 0) > highest >= 0:  # (CE18)
        cause = f"desiredvCpus is above maxvCpus {highest}"
        resources["desiredvCpus"].error(cause, "Remove it: AWS sets it.")
    delay = resources["scalingPolicy"]["minScaleDownDelayMinutes"]
    if delay.number:  # 0 turns it off (CE32)
        delay.within(20, 10080)


def _check_fargate(resources: Field) -> None:
    for name, limit in (("subnets", 16), ("securityGroupIds", 5)):
        resources[name].require("a Fargate environment")
        resources[name].at_most(limit)
    resources.refuse(_NOT_ON_FARGATE, "on Fargate")
    resources.refuse(("minvCpus", "desiredvCpus", "bidPercentage"), "on Fargate")


def _check_instances(resources: Field, kind: str, eks: Field) -> None:
    strategy, profile = resources["allocationStrategy"], resources["instanceRole"]
    for name in ("subnets", "instanceTypes"):
        resources[name].require(f"an environment of type {kind}")
    if eks.missing:
        profile.require(f"an environment of type {kind}", "Add the name or ARN of an instance profile.")
    if re.match(r"arn:[^:]*:iam::[^:]*:role/", profile.text):
        cause = "instanceRole takes an instance profile, not a role, so the environment may turn INVALID"
        profile.warn(cause, "Use its instance-profile/ ARN or name.")
    if resources["launchTemplate"].missing:
        remedy = "Add it, or a launch template that has security groups."
        resources["securityGroupIds"].require(f"an environment of type {kind}", remedy)
    if len(architectures(resources)) > 1:
        resources["instanceTypes"].error("instanceTypes mixes ARM with x86", "Use one environment for each.")
    if eks.given:
        strategy.require("an EKS environment", "Add BEST_FIT_PROGRESSIVE, or a SPOT strategy.")
    elif kind == "SPOT" and (strategy.missing or strategy.text == "BEST_FIT"):
        remedy = "Add it, or set `allocationStrategy: SPOT_PRICE_CAPACITY_OPTIMIZED`, which needs none."
        resources["spotIamFleetRole"].require(
            "SPOT with the BEST_FIT strategy, which is the default,", remedy
        )
    if kind == "EC2" and strategy.text.startswith("SPOT_"):
        strategy.error(f"{strategy.text} is only for SPOT environments", "Use BEST_FIT_PROGRESSIVE.")
    resources["bidPercentage"].within(0, 100)
    _check_template(resources["launchTemplate"], resources["instanceTypes"])


def _check_template(template: Field, instance_types: Field) -> None:
    """(CE20)"""
    overrides = template["overrides"]
    overrides.at_most(10)
    for block in (template, *overrides):
        is_unnamed = block["launchTemplateId"].missing and block["launchTemplateName"].missing
        if len(block.among("launchTemplateId", "launchTemplateName")) > 1:
            block.error("a launch template is named by its id or its name, never both", "Remove one of them.")
        elif is_unnamed and (block is not template or block["version"].given):
            block.error("no launch template is named", "Add launchTemplateName or launchTemplateId.")
        version = block["version"]
        if version.text and not re.fullmatch(r"[1-9][0-9]*|\$Latest|\$Default", version.text):
            version.error(f"version cannot be {version.text!r}", "Use a number from 1, $Latest or $Default.")
    offered = [instance_type.text for instance_type in instance_types]
    can_tell = bool(offered) and all(name and name not in _BUNDLES for name in offered)
    taken: list[str] = []
    for override in overrides:
        override["targetInstanceTypes"].require("a launch template override")
        targets = [target for target in override["targetInstanceTypes"] if target.text]
        for target in targets:
            if target.text in _BUNDLES:
                target.error(f"an override cannot target {target.text}", "Name instance types or families.")
            elif can_tell and not any(_overlap(target.text, name) for name in offered):
                target.error(f"{target.text} is not among instanceTypes", "Add it there, or remove it here.")
            elif any(_overlap(target.text, name) for name in taken):
                target.error(f"{target.text} is the target of two overrides", "Keep it in one of them.")
        taken += [target.text for target in targets]


def _overlap(one: str, other: str) -> bool:
    return one == other or one.startswith(other + ".") or other.startswith(one + ".")


def check_among(request: Field, resources: Mapping[Address, Resource]) -> None:
    compute = request["computeResources"]
    block = compute["launchTemplate"]
    template = block["launchTemplateId"].linked(Kind.LAUNCH_TEMPLATE, resources)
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
