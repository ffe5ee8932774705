"""What a job asks for, from its definition and the submitter's overrides."""

import re

from batchwright.sandbox.model.batch.checks import require
from batchwright.sandbox.model.batch.definition_rules import node_numbers, requirement
from batchwright.sandbox.model.documents import Doc, clone, pick
from batchwright.sandbox.model.records import NodeSize


def specification(body: Doc, request: Doc) -> Doc:
    spec = clone(body) | pick(request, "retryStrategy", "timeout", "propagateTags", "shareIdentifier")
    spec |= pick(request, "dependsOn", "arrayProperties")
    spec["parameters"] |= request.get("parameters", {})
    if "schedulingPriorityOverride" in request:
        spec["schedulingPriority"] = request["schedulingPriorityOverride"]
    if "eksProperties" in spec:  # JQ21
        require(
            not request.get("containerOverrides") and not request.get("nodeOverrides"),
            "Container overrides or node overrides should not be set for Batch on EKS jobs.",
        )
    _override_holder(spec, spec.get("containerProperties"), request)
    if request.get("nodeOverrides"):
        require("nodeProperties" in spec, "nodeOverrides is applicable only for multi-node jobs.")
        _override_nodes(spec["nodeProperties"], request["nodeOverrides"])
    return spec


def with_parameters_filled_in(given: Doc) -> Doc:
    spec = clone(given)
    for holder in (spec, *spec.get("nodeProperties", {}).get("nodeRangeProperties", [])):
        for container in containers(holder):
            if "command" in container:
                container["command"] = [
                    _substituted(word, spec["parameters"]) for word in container["command"]
                ]
    return spec


def containers(holder: Doc) -> list[Doc]:
    """The containers of a definition or of a node range, whichever way they are written."""
    if single := holder.get("containerProperties") or holder.get("container"):
        return [single]
    if "ecsProperties" in holder:
        return list(holder["ecsProperties"]["taskProperties"][0]["containers"])
    return list(holder.get("eksProperties", {}).get("podProperties", {}).get("containers", []))


def node_range(nodes: Doc, index: int) -> Doc:
    """Where ranges are nested, the narrowest one wins."""
    covering = [(len(numbers), one) for numbers, one in _ranges(nodes) if index in numbers]
    require(covering, f"No node range covers node {index}.")
    return min(covering, key=lambda pair: pair[0])[1]


def _ranges(nodes: Doc) -> list[tuple[range, Doc]]:
    return [
        (node_numbers(one["targetNodes"], nodes["numNodes"]), one) for one in nodes["nodeRangeProperties"]
    ]


def main_container(spec: Doc) -> Doc:
    nodes = spec.get("nodeProperties")
    found = containers(node_range(nodes, nodes["mainNode"]) if nodes else spec)
    return next((container for container in found if container.get("essential", True)), {})


def command(spec: Doc) -> list[str]:
    container = main_container(spec)
    return [*container.get("command", []), *container.get("args", [])]


def sizes(spec: Doc) -> list[NodeSize]:
    """What it needs of each instance: one, or one for each node."""
    nodes = spec.get("nodeProperties")
    require(not nodes or nodes["numNodes"] <= 1000, "The sandbox runs a job on at most 1000 nodes.")
    holders = [node_range(nodes, index) for index in range(nodes["numNodes"])] if nodes else [spec]
    return [
        NodeSize(*map(sum, zip(NodeSize(), *map(_container_size, containers(holder)), strict=True)))
        for holder in holders
    ]


def _substituted(word: str, parameters: dict[str, str]) -> str:
    return parameters.get(word.removeprefix("Ref::"), word) if word.startswith("Ref::") else word


def _container_size(container: Doc) -> NodeSize:
    resources = container.get("resources", {})
    asked = resources.get("limits", {}) | resources.get("requests", {})

    def of_a_pod(name: str) -> float:
        amount = re.fullmatch(r"(\d+(?:\.\d+)?)(m?)(Mi)?", asked.get(name, ""))
        return float(amount[1]) / (1000 if amount[2] else 1) if amount else 0

    return NodeSize(
        of_a_pod("cpu") or requirement(container, "VCPU") or float(container.get("vcpus", 0)),
        of_a_pod("memory") or requirement(container, "MEMORY") or float(container.get("memory", 0)),
        of_a_pod("nvidia.com/gpu") or requirement(container, "GPU") or 0,
    )


def _override_nodes(nodes: Doc, overrides: Doc) -> None:
    nodes["numNodes"] = overrides.get("numNodes", nodes["numNodes"])
    require(
        nodes["mainNode"] < nodes["numNodes"], "Main node index is out of range, must be less than numNodes."
    )
    for override in overrides.get("nodePropertyOverrides", []):
        targets = node_numbers(override["targetNodes"], nodes["numNodes"])
        covered = [one for numbers, one in _ranges(nodes) if _is_within(numbers, targets)]
        require(covered, "NodeOverride targets should match job definition.")  # JQ20
        for one in covered:
            one |= pick(override, "instanceTypes")
            _override_holder(one, one.get("container"), override)


def _is_within(inner: range, outer: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def _override_holder(holder: Doc, single: Doc | None, request: Doc) -> None:
    if "consumableResourcePropertiesOverride" in request:
        holder["consumableResourceProperties"] = request["consumableResourcePropertiesOverride"]
    if single is not None:
        _override_container(single, request.get("containerOverrides", {}))
        return
    tasks = request.get("ecsPropertiesOverride", {}).get("taskProperties", [])
    pod = request.get("eksPropertiesOverride", {}).get("podProperties", {})
    for group in (*tasks, pod):
        _override_by_name(containers(holder), group.get("containers", []))
    if pod and "eksProperties" in holder:
        _override_pod(holder["eksProperties"]["podProperties"], pod)


def _override_pod(pod: Doc, overrides: Doc) -> None:
    _override_by_name(pod.get("initContainers", []), overrides.get("initContainers", []))
    for field, value in overrides.get("metadata", {}).items():
        metadata = pod.setdefault("metadata", {})
        metadata[field] = metadata.get(field, {}) | value if isinstance(value, dict) else value


def _override_by_name(defined: list[Doc], overrides: list[Doc]) -> None:
    for override in overrides:
        named = [one for one in defined if override.get("name") in (None, one.get("name"))]
        require(named, f"Container {override.get('name')} is not in the job definition.")
        _override_container(named[0], override)


def _override_container(container: Doc, overrides: Doc) -> None:
    for field, value in overrides.items():
        if key := {"environment": "name", "env": "name", "resourceRequirements": "type"}.get(field):
            merged = {entry.get(key): entry for entry in (*container.get(field, []), *value)}
            container[field] = list(merged.values())
        elif field in ("vcpus", "memory"):  # RB8: these cannot override resourceRequirements
            if requirement(container, "VCPU" if field == "vcpus" else "MEMORY") is None:
                container[field] = value
        elif value:
            container[field] = value
