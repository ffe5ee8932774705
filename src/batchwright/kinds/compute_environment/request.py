"""Compute environments: read-back (CE30, CE31), and which change needs what (CE7-CE22)."""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from batchwright.kinds.launch_template.uses import template_uses
from batchwright.model.compare import Difference, Table, normalise, without_empties
from batchwright.model.live import Live
from batchwright.model.values import Json, name_in

RESOURCES = "computeResources"
LONGEST_JOB_TIMEOUT_MINUTES = 7200  # (CE16)

READ_ONLY: tuple[str, ...] = ("status", "statusReason", "computeEnvironmentArn", "ecsClusterArn", "uuid")
READ_ONLY += ("containerOrchestrationType", "updatePolicy")
_SERVICE_LINKED = ":role/aws-service-role/batch.amazonaws.com/"
_ORDERED_STRATEGIES = ("BEST_FIT_PROGRESSIVE_ORDERED", "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED")
_INSTANCES = ("EC2", "SPOT")
_FARGATE = ("FARGATE", "FARGATE_SPOT")
_MANAGED_INSTANCES = "ECS_MANAGED_INSTANCES"
_NVIDIA = "_NVIDIA"
_GPU = re.compile(r"[pg]r?\d")
_ARM = re.compile(r"(a1|[a-z]+\d+g[a-z]*)(\.|$)|default_arm64")

_SCALING = {
    "state",
    "serviceRole",
    "unmanagedvCpus",
    "context",
    "ecsSettings",
    "eksConfiguration.accessEntry",
}
_SCALING |= {f"{RESOURCES}.{name}" for name in ("minvCpus", "maxvCpus", "capacityTags")}
_NETWORK = {f"{RESOURCES}.subnets", f"{RESOURCES}.securityGroupIds"}
_INFRASTRUCTURE = _NETWORK | {
    f"{RESOURCES}.{name}"
    for name in (
        *("type", "allocationStrategy", "instanceTypes", "bidPercentage", "imageId", "ec2Configuration"),
        *("launchTemplate", "ec2KeyPair", "instanceRole", "placementGroup", "tags", "scalingPolicy"),
    )
}
_PROVIDER = f"{RESOURCES}.managedInstancesProvider"
_FIXED_IN_PROVIDER = ("capacityOptionType", "fipsEnabled")  # (CE32)
# An update is a patch, so a removed field is sent as this (CE21). Any other removal replaces:
# `capacityTags`, for one, must have an entry (CE32).
_CLEARED: Json = {
    "state": "ENABLED",
    "ecsSettings": {"containerInsights": "DISABLED"},
    f"{RESOURCES}.minvCpus": 0,
    f"{RESOURCES}.securityGroupIds": [],
    f"{RESOURCES}.bidPercentage": 0,
    f"{RESOURCES}.imageId": "",
    f"{RESOURCES}.ec2KeyPair": "",
    f"{RESOURCES}.launchTemplate": {"launchTemplateId": ""},
    f"{RESOURCES}.tags": {},
    f"{RESOURCES}.scalingPolicy": {"minScaleDownDelayMinutes": 0},
}
_TABLE = Table(
    defaults={
        "state": "ENABLED",
        "minvCpus": 0,
        "allocationStrategy": "BEST_FIT",
        "bidPercentage": 0,
        "minScaleDownDelayMinutes": 0,
        "containerInsights": "DISABLED",
        "capacityOptionType": "ON_DEMAND",
        "propagateTags": "NONE",
        "userdataType": "EKS_BOOTSTRAP_SH",
        **dict.fromkeys(("imageId", "ec2KeyPair", "placementGroup", "launchTemplateId"), ""),
    },
    ignored={"desiredvCpus", "batchImageStatus", "status"},  # AWS moves these itself (CE18, CE31)
    unordered={"subnets", "securityGroupIds", "securityGroups", "targetInstanceTypes"},
    rewrites={
        "serviceRole": lambda role: None if _SERVICE_LINKED in str(role) else role,
        # The AWS provider sends it in the case in which it was written.
        "allocationStrategy": lambda strategy: strategy.upper() if isinstance(strategy, str) else strategy,
    },
)


class Impact(IntEnum):
    NONE = 0
    SCALING = 1
    INFRASTRUCTURE = 2
    REPLACEMENT = 3


def request_of(live: Live) -> Json:
    return live.without(READ_ONLY)


def resources_of(request: Json) -> Json:
    found = request.get(RESOURCES)
    return found if isinstance(found, dict) else {}


def has_gpus(instance_type: str) -> bool:
    """NVIDIA's. A `g4ad` has AMD's, for which Batch has no image."""
    return _GPU.match(instance_type) is not None and not instance_type.startswith("g4ad")


def normalised(request: Json) -> Json:
    result = normalise(request, _TABLE)
    resources = resources_of(result)
    ordered = resources.get("allocationStrategy") in _ORDERED_STRATEGIES
    if isinstance(resources.get("instanceTypes"), list) and not ordered:
        resources["instanceTypes"].sort(key=str)
    return result


def comparable(held: Json, wanted: Json) -> tuple[Json, Json]:
    before, after = normalised(held), normalised(wanted)
    old, new = resources_of(before), resources_of(after)
    _equate_name_and_arn(before, after, "serviceRole")
    _equate_name_and_arn(old, new, "instanceRole")
    _equate_name_and_arn(old, new, "spotIamFleetRole")
    # AWS fills in the image type, and may repeat `imageId`, but picks no other image (CE31).
    images = {entry.get("imageIdOverride") for entry in old.get("ec2Configuration", ())}
    chosen = images - {None, old.get("imageId")}
    if "ec2Configuration" not in new and not chosen and not _has_chosen_nvidia(old, new):
        old.pop("ec2Configuration", None)
    elif isinstance(entries := new.get("ec2Configuration"), list):
        overridden = {e.get("imageType") for e in entries if isinstance(e, dict) and "imageIdOverride" in e}
        for entry in old.get("ec2Configuration", ()):
            repeats_image_id = entry.get("imageIdOverride") == old.get("imageId")
            if repeats_image_id and entry.get("imageType") not in overridden:
                entry.pop("imageIdOverride", None)
    if isinstance(eks := after.get("eksConfiguration"), dict) and "accessEntry" not in eks:
        before.get("eksConfiguration", {}).pop("accessEntry", None)
    return before, after


def _has_chosen_nvidia(old: Json, new: Json) -> bool:
    """AWS fills that image type in only for instances with GPUs (CE31)."""
    image_types = (str(entry.get("imageType")) for entry in old.get("ec2Configuration", ()))
    return any(name.endswith(_NVIDIA) for name in image_types) and not _may_be_all_gpus(new)


def _may_be_all_gpus(resources: Json) -> bool:
    names = resources.get("instanceTypes")
    return not isinstance(names, list) or all(not isinstance(n, str) or _GPU.match(n) for n in names)


def has_instances(request: Json) -> bool:
    return resources_of(request).get("type") in _INSTANCES


def _equate_name_and_arn(old: Json, new: Json, key: str) -> None:
    one, other = old.get(key), new.get(key)
    if isinstance(one, str) and isinstance(other, str) and (name_in(one) == other or name_in(other) == one):
        old[key] = other


def to_send(request: Json) -> Json:
    sendable: Json = without_empties(request)
    if resources_of(sendable).get("type") in _INSTANCES:
        sendable[RESOURCES].setdefault("minvCpus", 0)  # (CE6)
    return sendable


def field_of(difference: Difference) -> str:
    """The field of the update request that carries this difference."""
    parts = re.split(r"[.\[]", difference.path)
    return ".".join(parts[:2]) if parts[0] in (RESOURCES, "eksConfiguration") else parts[0]


def _value(request: Json, field: str) -> Any:
    block, _, name = field.rpartition(".")
    holder = request.get(block) if block else request
    return holder.get(name) if isinstance(holder, dict) else None


def _spoken(field: str) -> str:
    return "launch template" if field.endswith("launchTemplate") else field.removeprefix(f"{RESOURCES}.")


def impact(before: Json, after: Json, found: Iterable[Difference]) -> tuple[Impact, list[str]]:
    """The least that these differences need, and why. Both sides are normalised."""
    verdicts = [_impact_of(before, after, difference) for difference in found]
    worst = max((level for level, _ in verdicts), default=Impact.NONE)
    return worst, list(dict.fromkeys(why for level, why in verdicts if level == worst))


def _impact_of(before: Json, after: Json, difference: Difference) -> tuple[Impact, str]:
    field = field_of(difference)
    name = _spoken(field)
    types = [resources_of(side).get("type") for side in (before, after)]
    removed = _value(after, field) is None
    if field == "serviceRole" and ("serviceRole" in before) != ("serviceRole" in after):
        return Impact.REPLACEMENT, "an environment cannot move to or from the service-linked role"
    if removed and field not in _CLEARED and name not in ("ec2Configuration", "allocationStrategy"):
        return Impact.REPLACEMENT, f"an update cannot remove {name}"
    if field in _SCALING or (field in _NETWORK and types[0] in _FARGATE):
        return Impact.SCALING, f"{name} changes without touching instances"
    is_fixed = difference.path.endswith(_FIXED_IN_PROVIDER)
    if field == _PROVIDER and difference.after is not None and not is_fixed:
        return Impact.INFRASTRUCTURE, "the managed instances change"
    if field not in _INFRASTRUCTURE or not all(kind in _INSTANCES for kind in types):
        return Impact.REPLACEMENT, f"{name} cannot change in place"
    if "allocationStrategy" not in resources_of(before):
        return Impact.REPLACEMENT, f"BEST_FIT environments cannot change their {name}"
    if "allocationStrategy" not in resources_of(after):
        return Impact.REPLACEMENT, "an environment cannot change to BEST_FIT, the default strategy"
    if "serviceRole" in before:
        return Impact.REPLACEMENT, f"environments with a custom service role cannot change their {name}"
    return Impact.INFRASTRUCTURE, f"a new {name} replaces its instances"


def update_request(before: Json, wanted: Json, fields: set[str], level: Impact) -> Json:
    """Only what changed: a field's mere presence can be refused (CE21)."""
    sendable = without_empties(wanted)
    request: Json = {}
    if level is Impact.INFRASTRUCTURE and resources_of(wanted).get("type") in _INSTANCES:
        timeout = {"jobExecutionTimeoutMinutes": LONGEST_JOB_TIMEOUT_MINUTES}
        request["updatePolicy"] = {"terminateJobsOnUpdate": False, **timeout}  # (CE16, CE17)
        if template_uses(wanted):
            fields = fields | {f"{RESOURCES}.launchTemplate"}  # (CE20)
    for field in sorted(fields):
        value = _value(sendable, field)
        if value is None and field.endswith("ec2Configuration"):
            unwanted = "" if _may_be_all_gpus(resources_of(wanted)) else _NVIDIA
            types = (entry["imageType"].removesuffix(unwanted) for entry in _value(before, field))
            value = [{"imageType": name} for name in dict.fromkeys(types)]
        if field == _PROVIDER:
            for name in _FIXED_IN_PROVIDER:
                value["instanceLaunchTemplate"].pop(name, None)
        block, _, name = field.rpartition(".")
        holder = request.setdefault(block, {}) if block else request
        holder[name] = _CLEARED[field] if value is None else value
    return request


def family(request: Json) -> str | None:
    """Environments of different families cannot share a queue (JQ2, JQ3). None where it cannot be told."""
    kind = resources_of(request).get("type")
    if request.get("eksConfiguration"):
        return "EKS"
    if kind in _FARGATE:
        return "Fargate"
    return "EC2" if kind in _INSTANCES else "Managed Instances" if kind == _MANAGED_INSTANCES else None


def managed_capacity(request: Json) -> str | None:
    """ON_DEMAND or SPOT, of Managed Instances only. A queue lists the first kind before the second."""
    if resources_of(request).get("type") != _MANAGED_INSTANCES:
        return None
    template = (_value(request, _PROVIDER) or {}).get("instanceLaunchTemplate", {})
    return str(template.get("capacityOptionType", "ON_DEMAND"))


def architecture(request: Json) -> str | None:
    names = resources_of(request).get("instanceTypes")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return None
    found = {"arm64" if _ARM.match(name) else "x86_64" for name in names}
    return found.pop() if len(found) == 1 else None


def tag_instances(request: Json, tags: Json) -> None:
    """Those that it sets itself win. Fargate has no instances."""
    resources = resources_of(request)
    by_type = {"EC2": "tags", "SPOT": "tags", _MANAGED_INSTANCES: "capacityTags"}
    field = by_type.get(str(resources.get("type")))
    if field and tags and isinstance(own := resources.get(field, {}), dict):
        resources[field] = {**tags, **own}
