"""What one job changes about its definition, in the spelling that each flavour of definition needs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from batchwright.model.compare import without_empties
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json

_ARRAY_SIZES = range(2, 10_001)  # (JQ16)
_LOWEST_PRIORITY = 0


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """`memory` is in MiB. `container` names the one to change, where a definition has several."""

    command: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    vcpus: float | None = None
    memory: int | None = None
    container: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    array_size: int | None = None
    share_identifier: str | None = None
    job_name: str | None = None


def submit_fields(definition: Json, overrides: Overrides) -> Json:
    """The optional part of a SubmitJob request."""
    _require_sound(definition, overrides)
    fields: Json = without_empties(
        {
            "parameters": dict(overrides.parameters),
            "arrayProperties": {"size": overrides.array_size},
            "shareIdentifier": overrides.share_identifier,
        }
    )
    if overrides.share_identifier and "schedulingPriority" not in definition:
        fields["schedulingPriorityOverride"] = _LOWEST_PRIORITY  # a fair-share queue demands one (JQ6)
    if not (overrides.command or overrides.environment or overrides.vcpus or overrides.memory):
        return fields
    if "nodeProperties" not in definition:
        return fields | _for_holder(definition, overrides)
    ranges = definition["nodeProperties"]["nodeRangeProperties"]
    each = [{"targetNodes": nodes["targetNodes"], **_for_holder(nodes, overrides)} for nodes in ranges]
    return fields | {"nodeOverrides": {"nodePropertyOverrides": each}}


def _require_sound(definition: Json, overrides: Overrides) -> None:
    problems = []
    if isinstance(overrides.command, str):
        problems.append(Problem("The command is one text", "Give it as a list of words."))
    if overrides.array_size is not None and "nodeProperties" in definition:
        problems.append(Problem("A multi-node job cannot be an array job", "Leave the array size out."))
    elif overrides.array_size is not None and overrides.array_size not in _ARRAY_SIZES:
        problems.append(Problem(f"An array cannot have {overrides.array_size} jobs", "Use 2 to 10000."))
    for noun, amount in (("vCPUs", overrides.vcpus), ("MiB of memory", overrides.memory)):
        if amount is not None and not (math.isfinite(amount) and amount > 0):
            problems.append(Problem(f"A job cannot have {amount} {noun}", "Give a number above 0."))
    if problems:
        raise BatchwrightError(problems)


def _for_holder(holder: Json, overrides: Overrides) -> Json:
    """`holder` is a definition or a node range."""
    if "ecsProperties" in holder:
        container = _chosen(holder["ecsProperties"]["taskProperties"][0]["containers"], overrides)
        changed = {**_name_of(container), **_for_ecs(container, overrides)}
        return {"ecsPropertiesOverride": {"taskProperties": [{"containers": [changed]}]}}
    if "eksProperties" in holder:
        container = _chosen(holder["eksProperties"]["podProperties"]["containers"], overrides)
        changed = {**_name_of(container), **_for_eks(container, overrides)}
        return {"eksPropertiesOverride": {"podProperties": {"containers": [changed]}}}
    container = _chosen([holder.get("containerProperties") or holder.get("container", {})], overrides)
    return {"containerOverrides": _for_ecs(container, overrides)}


def _name_of(container: Json) -> Json:
    return {"name": container["name"]} if container.get("name") else {}


def _chosen(containers: list[Json], overrides: Overrides) -> Json:
    if overrides.container is None:
        fitting = [container for container in containers if container.get("essential", True)]
    else:
        fitting = [container for container in containers if container.get("name") == overrides.container]
    if len(fitting) == 1:
        return fitting[0]
    names = ", ".join(container["name"] for container in containers if container.get("name"))
    cause = f"no container {overrides.container!r}" if overrides.container else "several containers"
    remedy = f"Name the one to change with --container: {names}." if names else "Leave --container out."
    raise BatchwrightError(Problem(f"The job definition has {cause}", remedy))


def _pairs(overrides: Overrides) -> list[Json]:
    return [{"name": name, "value": value} for name, value in overrides.environment.items()]


def _for_ecs(container: Json, overrides: Overrides) -> Json:
    changed: Json = {"command": list(overrides.command), "environment": _pairs(overrides)}
    for legacy, kind, amount in (("vcpus", "VCPU", overrides.vcpus), ("memory", "MEMORY", overrides.memory)):
        if amount is None:
            continue
        if not container.get(legacy):
            requirement = {"type": kind, "value": _number(amount)}
            changed.setdefault("resourceRequirements", []).append(requirement)
        elif amount == int(amount):  # the two styles do not override each other (RB8)
            changed[legacy] = int(amount)
        else:
            raise BatchwrightError(Problem(f"This definition takes a whole number for {legacy}"))
    return {key: value for key, value in changed.items() if value}


def _for_eks(container: Json, overrides: Overrides) -> Json:
    changed: Json = {"env": _pairs(overrides)} if overrides.environment else {}
    words = list(overrides.command)
    if words:  # Kubernetes would append the definition's own args
        changed |= {"command": words[:1], "args": words[1:]} if container.get("args") else {"command": words}
    sizes = {"cpu": _number(overrides.vcpus)} if overrides.vcpus else {}
    if overrides.memory:
        sizes["memory"] = f"{overrides.memory}Mi"
    if sizes:
        held = container.get("resources", {})
        changed["resources"] = {side: held.get(side, {}) | sizes for side in ("limits", "requests")}
    return changed


def _number(amount: float) -> str:
    """EC2 refuses "1.0" (JD19)."""
    return str(int(amount)) if amount == int(amount) else str(amount)
