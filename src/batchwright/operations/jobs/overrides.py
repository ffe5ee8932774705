"""What a person asks one job to change about its definition."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from batchwright.model.compare import without_empties
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json
from batchwright.operations.jobs import containers
from batchwright.operations.jobs.containers import Changes, Form, Place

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

    @property
    def changes_anything(self) -> bool:
        return any(vars(self).values())


def fields_of(definition: Json, overrides: Overrides) -> Json:
    """The fields of SubmitJob that apply to the job as a whole."""
    fields: Json = without_empties(
        {
            "parameters": dict(overrides.parameters),
            "arrayProperties": {"size": overrides.array_size},
            "shareIdentifier": overrides.share_identifier,
        }
    )
    if overrides.share_identifier and "schedulingPriority" not in definition:
        fields["schedulingPriorityOverride"] = _LOWEST_PRIORITY  # a fair-share queue demands one (JQ6)
    return fields


def changes_of(definition: Json, overrides: Overrides) -> Changes:
    """The changes to one container, or to one in each node range."""
    _require_sound(definition, overrides)
    if not (overrides.command or overrides.environment or overrides.vcpus or overrides.memory):
        return {}
    everywhere, changes = containers.by_place(definition), {}
    for node_range in containers.holders_of(definition):
        here = {at: one for at, one in everywhere.items() if at.node_range == node_range}
        place = _chosen({at: one for at, one in here.items() if at.form is not Form.POD_INIT}, overrides)
        changes[place] = (_for_eks if place.is_of_a_pod else _for_ecs)(here[place], overrides)
    return changes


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


def _chosen(here: Mapping[Place, Json], overrides: Overrides) -> Place:
    if overrides.container is None:
        fitting = [place for place, container in here.items() if container.get("essential", True)]
    else:
        fitting = [place for place, container in here.items() if container.get("name") == overrides.container]
    if len(fitting) == 1:
        return fitting[0]
    names = ", ".join(container["name"] for container in here.values() if container.get("name"))
    cause = f"no container {overrides.container!r}" if overrides.container else "several containers"
    remedy = f"Name the one to change with --container: {names}." if names else "Leave --container out."
    raise BatchwrightError(f"The job definition has {cause}", remedy)


def _pairs(overrides: Overrides) -> list[Json]:
    return [{"name": name, "value": value} for name, value in overrides.environment.items()]


def _for_ecs(container: Json, overrides: Overrides) -> Json:
    changed: Json = {"command": list(overrides.command), "environment": _pairs(overrides)}
    sizes = {"VCPU": overrides.vcpus, "MEMORY": overrides.memory}
    changed |= containers.sized(container, {kind: amount for kind, amount in sizes.items() if amount})
    return {key: value for key, value in changed.items() if value}


def _for_eks(container: Json, overrides: Overrides) -> Json:
    changed: Json = {"env": _pairs(overrides)} if overrides.environment else {}
    words = list(overrides.command)
    if words:  # Kubernetes would append the definition's own args
        changed |= {"command": words[:1], "args": words[1:]} if container.get("args") else {"command": words}
    sizes = {"cpu": containers.number(overrides.vcpus)} if overrides.vcpus else {}
    if overrides.memory:
        sizes["memory"] = f"{overrides.memory}Mi"
    if sizes:
        held = container.get("resources", {})
        changed["resources"] = {side: held.get(side, {}) | sizes for side in ("limits", "requests")}
    return changed
