"""What a job asks of an environment, from its definition or from DescribeJobs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from batchwright.model.values import Json, is_known, mappings_in

_AMOUNT = re.compile(r"([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)(m|Mi)?")
_NAMES = {"VCPU": ("vcpus", "cpu"), "MEMORY": ("memory", "memory"), "GPU": ("", "nvidia.com/gpu")}


class Size(NamedTuple):
    """Of a task, or of an instance. Memory is in MiB."""

    vcpus: float = 0
    memory: float = 0
    gpus: float = 0

    def __str__(self) -> str:
        gpus = f", {self.gpus:g} GPU{'' if self.gpus == 1 else 's'}" if self.gpus else ""
        return f"{self.vcpus:g} vCPU{'' if self.vcpus == 1 else 's'}, {self.memory:,.0f} MiB{gpus}"


class Demand(NamedTuple):
    """What is not known counts as nothing, so that no job is said not to fit on a guess."""

    platforms: frozenset[str]  # as `family` names them; empty if unknown
    sizes: tuple[Size, ...]  # each must fit one instance
    vcpus: float  # in all
    is_multinode: bool = False
    is_windows: bool = False
    architecture: str | None = None  # only where the job chooses it, as on Fargate
    has_public_address: bool = False


def demand_of(described: Json) -> Demand:
    nodes = _mapping(described.get("nodeProperties"))
    holders = [one for _, one in mappings_in(nodes.get("nodeRangeProperties"))] or [described]
    sizes = tuple(
        Size(*map(sum, zip(Size(), *map(_size, containers_of(one)), strict=True))) for one in holders
    )
    number = nodes.get("numNodes") if isinstance(nodes.get("numNodes"), int) else 1
    task = _task(described)
    runtime, capabilities = (
        _mapping(task.get("runtimePlatform")),
        described.get("platformCapabilities") or ["EC2"],
    )
    if any("eksProperties" in holder for holder in holders):
        platforms = ["EKS"]
    else:
        names = {"EC2": "EC2", "FARGATE": "Fargate", "MANAGED_INSTANCES": "Managed Instances"}
        platforms = (
            [names.get(str(name).upper(), "") for name in capabilities] if is_known(capabilities) else []
        )
    is_known_to_be = is_known(
        [described.get(key) for key in ("eksProperties", "nodeProperties")]
    ) or platforms == ["EKS"]
    architecture = runtime.get("cpuArchitecture", "X86_64" if platforms == ["Fargate"] else None)
    return Demand(
        platforms=frozenset(filter(None, platforms if is_known_to_be or nodes else ())),
        sizes=sizes,
        vcpus=max(max(size.vcpus for size in sizes), min(size.vcpus for size in sizes) * (number or 1)),
        is_multinode=bool(nodes),
        is_windows=str(runtime.get("operatingSystemFamily")).upper().startswith("WINDOWS"),
        architecture=architecture.lower() if isinstance(architecture, str) else None,
        has_public_address=_mapping(task.get("networkConfiguration")).get("assignPublicIp") == "ENABLED",
    )


def total_size(job: Json) -> Size:
    """Of all its nodes. Where ranges are nested, the narrowest counts."""
    sizes, nodes = demand_of(job).sizes, job.get("nodeProperties")
    if not nodes or not nodes.get("nodeRangeProperties"):
        return sizes[0]
    covered = (_node_numbers(one["targetNodes"], nodes["numNodes"]) for one in nodes["nodeRangeProperties"])
    widest_first = sorted(zip(covered, sizes, strict=True), key=lambda pair: -len(pair[0]))
    by_node = {number: size for numbers, size in widest_first for number in numbers}
    return Size(*map(sum, zip(Size(), *by_node.values(), strict=True)))


def _node_numbers(targets: str, number: int) -> range:
    first, colon, last = targets.partition(":")
    return range(int(first or 0), min(number, int((last if colon else first) or number) + 1))


def resized(demand: Demand, sizes: Sequence[tuple[str, str]] | None) -> Demand:
    """With a submission's overrides. A value that is worked out at run time counts as nothing."""
    if sizes is None or (sizes and (demand.is_multinode or len(demand.sizes) != 1)):
        return demand._replace(sizes=(), vcpus=0)
    if not sizes:
        return demand
    given = _size({"resourceRequirements": [{"type": kind, "value": value} for kind, value in sizes]})
    pairs = zip(_NAMES, given, demand.sizes[0], strict=True)
    size = Size(*(new if kind in dict(sizes) else old for kind, new, old in pairs))
    return demand._replace(sizes=(size,), vcpus=size.vcpus)


def containers_of(holder: Mapping[str, Any]) -> list[Json]:
    """Of a definition, a node range, a job or one of its attempts, whichever way they are written."""
    pod = _mapping(_mapping(holder.get("eksProperties")).get("podProperties"))
    task = _task(holder)
    return [one for _, one in mappings_in((pod or task).get("containers"))] or ([task] if task else [])


def _task(holder: Mapping[str, Any]) -> Json:
    tasks = mappings_in((_mapping(holder.get("ecsProperties")) or holder).get("taskProperties"))
    return tasks[0][1] if tasks else _mapping(holder.get("containerProperties") or holder.get("container"))


def _size(container: Json) -> Size:
    listed = {
        str(entry.get("type")): entry.get("value")
        for _, entry in mappings_in(container.get("resourceRequirements"))
    }
    resources = _mapping(container.get("resources"))
    of_pod = _mapping(resources.get("limits")) | _mapping(resources.get("requests"))
    given = (
        listed.get(kind) or container.get(legacy) or of_pod.get(pod) for kind, (legacy, pod) in _NAMES.items()
    )
    amounts = (_AMOUNT.fullmatch(str(value)) for value in given)
    return Size(*(float(found[1]) / (1000 if found[2] == "m" else 1) if found else 0 for found in amounts))


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
