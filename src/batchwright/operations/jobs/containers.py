"""A job's containers, wherever its flavour of definition keeps them, and how SubmitJob changes each."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json

_LEGACY = {"VCPU": "vcpus", "MEMORY": "memory"}


class Form(Enum):
    SINGLE = auto()
    ECS = auto()
    POD = auto()
    POD_INIT = auto()


class Place(NamedTuple):
    """Where a container is. One that is alone there goes without its name, which AWS may have made up."""

    node_range: int | None
    form: Form
    name: str | None = None

    @property
    def is_of_a_pod(self) -> bool:
        return self.form in (Form.POD, Form.POD_INIT)

    @property
    def variables(self) -> str:
        return "env" if self.is_of_a_pod else "environment"


Changes = dict[Place, Json]


def holders_of(described: Json) -> dict[int | None, Json]:
    """What holds containers: a definition or a job itself, or else each of its node ranges."""
    ranges = described.get("nodeProperties", {}).get("nodeRangeProperties", [])
    return dict(enumerate(ranges)) if ranges else {None: described}


def pod_of(holder: Json) -> Json:
    return dict(holder.get("eksProperties", {}).get("podProperties", {}))


def by_place(described: Json) -> dict[Place, Json]:
    return {
        Place(node_range, form, container.get("name") if containers[1:] else None): container
        for node_range, holder in holders_of(described).items()
        for form, containers in _groups(holder)
        for container in containers
    }


def _groups(holder: Json) -> Iterator[tuple[Form, list[Json]]]:
    if "ecsProperties" in holder:
        yield Form.ECS, holder["ecsProperties"]["taskProperties"][0]["containers"]
    elif pod := pod_of(holder):
        yield Form.POD, pod.get("containers", [])
        yield Form.POD_INIT, pod.get("initContainers", [])
    else:
        yield Form.SINGLE, [holder.get("containerProperties") or holder.get("container", {})]


def sizes_of(container: Json) -> dict[str, float]:
    """By the type of resource. A requirement counts before the older field for the same (RB8)."""
    legacy = {kind: container[field] for kind, field in _LEGACY.items() if container.get(field)}
    return legacy | {one["type"]: float(one["value"]) for one in container.get("resourceRequirements", ())}


def sized(container: Json, sizes: Mapping[str, float]) -> Json:
    """In the style of the definition's container, because the two do not override each other (RB8)."""
    changed: Json = {}
    for kind, amount in sizes.items():
        legacy = _LEGACY.get(kind, "")
        if not container.get(legacy):
            changed.setdefault("resourceRequirements", []).append({"type": kind, "value": number(amount)})
        elif amount == int(amount):
            changed[legacy] = int(amount)
        else:
            raise BatchwrightError(f"This definition takes a whole number for {legacy}")
    return changed


def number(amount: float) -> str:
    """EC2 refuses "1.0" (JD19)."""
    return str(int(amount)) if amount == int(amount) else str(amount)


def merged(change: Json, later: Json) -> Json:
    """Variables and sizes are replaced one by one, and any other field whole."""
    both = change | later
    for field, key in (("environment", "name"), ("env", "name"), ("resourceRequirements", "type")):
        if field in change and field in later:
            both[field] = list({entry[key]: entry for entry in (*change[field], *later[field])}.values())
    if "resources" in change and "resources" in later:
        sides = change["resources"] | later["resources"]
        both["resources"] = {s: change["resources"].get(s, {}) | later["resources"].get(s, {}) for s in sides}
    return both


def spelled(definition: Json, changes: Changes, fields: Mapping[int | None, Json]) -> Json:
    """As a part of a SubmitJob request. `fields` are more overrides, for the job or for a node range."""
    containers, parts = by_place(definition), {key: dict(part) for key, part in fields.items() if part}
    for place, change in changes.items():
        if change:
            name = containers[place].get("name")
            _add(parts.setdefault(place.node_range, {}), place.form, change, {"name": name} if name else {})
    request, holders = parts.pop(None, {}), holders_of(definition)
    each = [{"targetNodes": holders[key]["targetNodes"], **parts[key]} for key in holders if key in parts]
    if each:
        request["nodeOverrides"] = {**request.get("nodeOverrides", {}), "nodePropertyOverrides": each}
    return request


def _add(part: Json, form: Form, change: Json, name: Json) -> None:
    if form is Form.SINGLE:
        part["containerOverrides"] = change
    elif form is Form.ECS:
        task = part.setdefault("ecsPropertiesOverride", {"taskProperties": [{"containers": []}]})
        task["taskProperties"][0]["containers"].append(name | change)
    else:
        pod = part.setdefault("eksPropertiesOverride", {}).setdefault("podProperties", {})
        pod.setdefault("containers" if form is Form.POD else "initContainers", []).append(name | change)
