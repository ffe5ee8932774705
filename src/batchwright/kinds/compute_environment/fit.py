"""Whether an environment could ever run a job (OP5, OP13, OP16). In doubt, it could."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from batchwright.kinds.compute_environment.request import family, resources_of
from batchwright.model.demand import Demand, Size
from batchwright.model.values import Json, is_known
from batchwright.model.words import listed

Sizes = Mapping[str, Size]  # of instance types, by name

_X86_DEFAULT = ("m6i", "c6i", "r6i", "c7i")  # today's (OP16)
_BUNDLES = {
    "optimal": _X86_DEFAULT,
    "default_x86_64": _X86_DEFAULT,
    "default_arm64": ("m6g", "c6g", "r6g", "c7g"),
}
# From the fifth generation on, the name of one of these says how large it is.
_REGULAR = re.compile(r"(?!c5n)([cmr])[5-8][a-z-]*\.(?:large|([0-9]{0,2})(x)large)")
_MIB_PER_VCPU = {"c": 2048, "m": 4096, "r": 8192}
_WITHOUT_GPUS = re.compile(r"[acimrtxz][0-9]|optimal$|default_")
_CAPABILITIES = {"Fargate": "FARGATE", "Managed Instances": "MANAGED_INSTANCES"}
_ANY = float("inf")
_LARGE_INSTANCE = 192  # vCPUs, which is taken to be the most that a family has


class Misfit(NamedTuple):
    cause: str  # follows the environment's name
    remedy: str
    is_of_platform: bool = False
    is_estimate: bool = False  # it rests on how much memory the system keeps (OP16)


def instance_types(request: Json) -> list[str]:
    """Types and families. Empty if they are not known."""
    given = resources_of(request).get("instanceTypes")
    if not isinstance(given, list) or not all(isinstance(name, str) for name in given):
        return []
    return [one for name in given for one in _BUNDLES.get(name, (name,))]


def size_by_name(name: str) -> Size:
    """As much as a type, or the largest of a family, could have."""
    if match := _REGULAR.fullmatch(name):
        vcpus = 4 * int(match[2] or 1) if match[3] else 2
        return Size(vcpus, vcpus * _MIB_PER_VCPU[match[1]])
    return Size(_ANY, _ANY, 0 if _WITHOUT_GPUS.match(name) else _ANY)


def offered(instance: Size) -> Size:
    """Less the memory that the system and the agent keep (OP16)."""
    return instance._replace(memory=instance.memory * 7985 / 8192 - 32)


def surely_fits(task: Size, names: Sequence[str]) -> bool:
    """Whether the names alone show that the task fits, so that EC2 need not be asked."""
    sizes = [offered(size_by_name(name)) for name in names if _REGULAR.fullmatch(name)]
    return not names or any(_holds(size, task) for size in sizes)


def misfit(demand: Demand, request: Json, known: Sizes | None = None) -> Misfit | None:
    """`request` is the environment's. `known` is what EC2 says of its instance types."""
    resources, platform = resources_of(request), family(request)
    is_certain = is_known(request.get("eksConfiguration"))
    if platform and demand.platforms and platform not in demand.platforms and is_certain:
        wanted = " or ".join(sorted(demand.platforms))
        remedy = f"Use a queue of {wanted} environments."
        # A definition that names no platform is for EC2, which is seldom meant where there is none.
        if wanted == "EC2" and (other := _CAPABILITIES.get(platform)):
            remedy = f"Give its definition `platformCapabilities: [{other}]`, or use a queue of EC2."
        return Misfit(f"is {platform}, and the job is for {wanted}", remedy, is_of_platform=True)
    if demand.is_multinode and resources.get("type") == "SPOT":
        return Misfit("is Spot, which runs no multi-node job", "Give the queue an On-Demand environment.")
    if demand.is_windows and resources.get("type") == "FARGATE_SPOT":
        return Misfit("is Fargate Spot, which runs no Windows job", "Give the queue a FARGATE environment.")
    if isinstance(most := resources.get("maxvCpus"), int) and demand.vcpus > most:
        cause = f"has maxvCpus {most}, and the job needs {demand.vcpus:g}"
        return Misfit(cause, f"Raise maxvCpus to {demand.vcpus:g} or more, or ask for fewer vCPUs.")
    names = instance_types(request)
    instances = [size for name in names for size in _sizes(name, known or {})]
    misfits = (_too_large(size, instances, names) for size in demand.sizes if instances)
    return next(filter(None, misfits), None)


def nearest_misfit(
    demand: Demand, environments: Sequence[tuple[str, Json]], known: Sizes | None = None
) -> Misfit | None:
    """If none of these named environments can run it: why not, of the one that comes nearest."""
    found = []
    for name, request in environments:
        if (why := misfit(demand, request, known)) is None:
            return None
        found.append(why._replace(cause=f"{name} {why.cause}"))
    return min(found, key=lambda why: why.is_of_platform, default=None)


def covers(one: Json, other: Json) -> bool:
    """Whether the first environment could take the largest jobs of the second. In doubt, it could not."""
    kinds = [resources_of(request).get("type") for request in (one, other)]
    if kinds[0] in ("SPOT", "FARGATE_SPOT") and kinds[0] != kinds[1]:  # multi-node and Windows jobs
        return False
    most, needed = (min(resources_of(r).get("maxvCpus", _ANY), _LARGE_INSTANCE) for r in (one, other))
    offered_types, needed_types = instance_types(one), instance_types(other)
    # Of a type whose name does not give its size, nothing is known but that it is like itself.
    known = [size_by_name(name) for name in offered_types if _REGULAR.fullmatch(name) or "." not in name]

    def is_covered(name: str) -> bool:
        size = size_by_name(name)
        size = size._replace(vcpus=min(size.vcpus, needed))
        is_offered = name in offered_types or any(_holds(instance, size) for instance in known)
        return is_offered and size.vcpus <= most

    return all(map(is_covered, needed_types)) if needed_types else needed <= most


def _sizes(name: str, known: Sizes) -> list[Size]:
    found = [size for one, size in known.items() if name in (one, one.partition(".")[0])]
    return found or [size_by_name(name)]


def _holds(instance: Size, task: Size) -> bool:
    return all(has >= needs for has, needs in zip(instance, task, strict=True))


def _too_large(task: Size, instances: list[Size], names: list[str]) -> Misfit | None:
    if any(_holds(offered(instance), task) for instance in instances):
        return None
    start = f"has only {listed(names)}"
    if task.gpus and not any(instance.gpus for instance in instances):
        cause = f"{start}, without NVIDIA GPUs, and the job needs {task.gpus:g}"
        return Misfit(cause, "Add a GPU family, such as g5.")
    if nearly := [offered(instance).memory for instance in instances if _holds(instance, task)]:
        cause = f"{start}, which leaves a job about {max(nearly):,.0f} MiB; it asks for {task.memory:,.0f}"
        remedy = "The system keeps some of an instance's memory: ask for less, or add a larger type."
        is_estimate = any(_holds(instance, task) and instance.memory > task.memory for instance in instances)
        return Misfit(cause, remedy, is_estimate=is_estimate)
    return Misfit(f"{start}, too small for {task}", "Add a larger instance type, or ask for less.")
