"""What makes `computeResources` acceptable, and how it reads back."""

import re

from batchwright.sandbox.model.batch.checks import check_range, one_of, require
from batchwright.sandbox.model.batch.environment_health import find_template
from batchwright.sandbox.model.batch.environment_images import default_image_type
from batchwright.sandbox.model.documents import Doc, clone
from batchwright.sandbox.model.region import RegionState

MANAGED_INSTANCES = "ECS_MANAGED_INSTANCES"
TYPES = ("EC2", "SPOT", "FARGATE", "FARGATE_SPOT", MANAGED_INSTANCES)
UPDATABLE_STRATEGIES = (  # CE15
    "BEST_FIT_PROGRESSIVE",
    "SPOT_CAPACITY_OPTIMIZED",
    "SPOT_PRICE_CAPACITY_OPTIMIZED",
    "BEST_FIT_PROGRESSIVE_ORDERED",
    "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED",
)
INSTANCE_FIELDS = (  # CE10, CE32
    "allocationStrategy",
    "bidPercentage",
    "ec2Configuration",
    "ec2KeyPair",
    "imageId",
    "instanceRole",
    "instanceTypes",
    "launchTemplate",
    "placementGroup",
    "scalingPolicy",
    "tags",
)
_BUNDLES = ("optimal", "default_x86_64", "default_arm64")
_ARM = re.compile(r"default_arm64|(a1|[a-z]+\d+g[a-z]*)(\..*)?")


def architectures(resources: Doc) -> set[str]:
    return {"arm64" if _ARM.fullmatch(one) else "x86_64" for one in resources.get("instanceTypes", [])}


def check_resources(region: RegionState, resources: Doc, *, eks: bool) -> None:
    """CE6, for a new environment and for the outcome of an update."""
    kind = resources["type"]
    require(resources["maxvCpus"] >= 0, "maxvCpus must not be negative.")
    require(not eks or kind in ("EC2", "SPOT"), f"{kind} is not applicable for EKS.")
    if "capacityTags" in resources:  # CE32
        require(kind == MANAGED_INSTANCES, f"capacityTags is applicable only for {MANAGED_INSTANCES}.")
        require(0 < len(resources["capacityTags"]) <= 50, "capacityTags must have between 1 and 50 entries.")
    if kind == MANAGED_INSTANCES:  # CE32
        require("managedInstancesProvider" in resources, f"managedInstancesProvider is required for {kind}.")
        return
    require(resources.get("subnets"), "Resource subnets are required.")  # ER15
    if kind in ("EC2", "SPOT"):
        _check_instances(region, resources, eks=eks)
        return
    for field in ("minvCpus", "desiredvCpus", "spotIamFleetRole", *INSTANCE_FIELDS):
        require(resources.get(field) in (None, [], {}), f"{field} is not applicable for Fargate.")  # ER10
    require(len(resources["subnets"]) <= 16, "Fargate allows at most 16 subnets.")
    require(0 < len(resources.get("securityGroupIds", [])) <= 5, "Fargate needs 1 to 5 security groups.")


def check_image_is_offered(region: RegionState, resources: Doc) -> None:
    if not region.switches.amazon_linux_2_blocked:
        return
    own_image = resources.get("imageId") or _template_data(region, resources).get("ImageId")
    for configuration in resources.get("ec2Configuration", []):  # CE31
        blocked = configuration["imageType"] in ("ECS_AL2", "ECS_AL2_NVIDIA")
        require(
            not blocked or own_image or configuration.get("imageIdOverride"),
            "New compute environments cannot use Batch-provided Amazon Linux 2 AMIs. Use ECS_AL2023.",
        )


def read_back(region: RegionState, given: Doc, *, eks: bool) -> Doc:
    resources = clone(given)  # CE30
    resources.setdefault("tags", {})
    resources.setdefault("instanceTypes", [])
    for field in ("subnets", "securityGroupIds"):
        region.random.shuffle(resources.setdefault(field, []))
    if resources["type"] not in ("EC2", "SPOT"):
        resources["ec2Configuration"] = []
        return resources
    resources["desiredvCpus"] = max(resources.get("desiredvCpus", 0), resources["minvCpus"])
    if not resources.get("ec2Configuration"):  # CE31
        resources["ec2Configuration"] = [{"imageType": default_image_type(region, resources, eks=eks)}]
    if "launchTemplate" in resources:
        resources["launchTemplate"].setdefault("overrides", [])
    return resources


def _check_instances(region: RegionState, resources: Doc, *, eks: bool) -> None:
    for field in ("instanceRole", "instanceTypes"):
        require(resources.get(field), f"Resource {field} is required.")
    require("minvCpus" in resources, "Resource minvCpus is required.")
    for name in resources["instanceTypes"] if region.switches.burstable_types_refused else ():  # CE33
        is_burstable = name.partition(".")[0] in ("t3", "t3a")
        require(not is_burstable, f"Instance type can only be one of those that Batch supports, not {name}.")
    check_range(resources, "minvCpus", 0, resources["maxvCpus"])
    check_range(resources, "desiredvCpus", resources["minvCpus"], resources["maxvCpus"])
    check_range(resources, "bidPercentage", 0, 100)
    require(len(architectures(resources)) == 1, "Instance types must all have the same architecture.")
    strategy = resources.get("allocationStrategy", "BEST_FIT")  # CE15
    strategy = one_of(strategy, "allocationStrategy", ("BEST_FIT", *UPDATABLE_STRATEGIES))
    require(not eks or "allocationStrategy" in resources, "allocationStrategy is required for EKS.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT":
        require(resources.get("spotIamFleetRole"), "Resource spotIamFleetRole is required.")
    delay = resources.get("scalingPolicy", {}).get("minScaleDownDelayMinutes", 0)  # CE32
    require(delay == 0 or 20 <= delay <= 10080, "minScaleDownDelayMinutes must be 0, or 20 to 10080.")
    _check_template_block(resources)
    if not resources.get("securityGroupIds"):
        require("launchTemplate" in resources, "Resource securityGroupIds are required.")
        data = _template_data(region, resources)
        in_template = data.get("SecurityGroupIds") or data.get("SecurityGroups")
        in_interface = any(interface.get("Groups") for interface in data.get("NetworkInterfaces", []))
        # A template that does not exist shows later, as INVALID.
        require(not data or in_template or in_interface, "Resource securityGroupIds are required.")


def _check_template_block(resources: Doc) -> None:
    main = resources.get("launchTemplate", {})  # CE20
    overrides = main.get("overrides", [])
    require(len(overrides) <= 10, "launchTemplate can have at most 10 overrides.")
    for block in (main, *overrides):
        both = block.get("launchTemplateId") and block.get("launchTemplateName")
        require(not both, "Specify either launchTemplateId or launchTemplateName, not both.")
    offered = resources["instanceTypes"]
    seen: list[str] = []
    for override in overrides:
        require(override.get("targetInstanceTypes"), "targetInstanceTypes is required in an override.")
        for target in override["targetInstanceTypes"]:
            require(target not in _BUNDLES, f"{target} is not valid in targetInstanceTypes.")
            within = any(_overlap(target, one) or one in _BUNDLES for one in offered)
            require(within, f"Target instance type {target} is not among instanceTypes.")
            require(not any(_overlap(target, one) for one in seen), f"Overrides overlap on {target}.")
        seen += override["targetInstanceTypes"]


def _overlap(first: str, second: str) -> bool:
    """Whether two instance types or families have a type in common."""
    return first == second or first.startswith(f"{second}.") or second.startswith(f"{first}.")


def _template_data(region: RegionState, resources: Doc) -> Doc:
    block = resources.get("launchTemplate", {})
    template = find_template(region, block.get("launchTemplateId"), block.get("launchTemplateName"))
    version = template.resolve(block.get("version") or "$Default") if template else None
    return version.data if version else {}
