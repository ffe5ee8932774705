"""Whether an environment could ever run a job (OP5, OP13, OP16)."""

import math
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from batchwright.sandbox.model.batch import workload
from batchwright.sandbox.model.batch.environment_rules import architectures
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.records import BatchJob, Environment, NodeSize

TOO_MANY_VCPUS = (  # OP1
    "MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE - CE(s) associated with the job queue cannot meet the "
    "CPU requirement of the job."
)
DOES_NOT_FIT = (
    "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT - The job resource requirement (vCPU/memory/GPU) is higher "
    "than that can be met by the CE(s) attached to the job queue."
)
_X86_DEFAULT = ("m6i", "c6i", "r6i", "c7i")  # OP16
_BUNDLES = {
    "optimal": _X86_DEFAULT,
    "default_x86_64": _X86_DEFAULT,
    "default_arm64": ("m6g", "c6g", "r6g", "c7g"),
}
_IMAGE_ARCHITECTURES = {"arm64": re.compile("arm64|aarch64"), "x86_64": re.compile("amd64|x86_64")}


class InstanceType(NamedTuple):
    name: str
    vcpus: int
    memory: int
    gpus: int = 0

    @property
    def offered_memory(self) -> int:
        return self.memory * 7985 // 8192 - 32  # OP16


@cache
def _families() -> dict[str, list[InstanceType]]:
    lines = Path(__file__).with_name("instance_types.txt").read_text().splitlines()[1:]
    return {
        family: [
            InstanceType(f"{family}.{name}", *map(int, numbers))
            for name, *numbers in (s.split(":") for s in sizes)
        ]
        for family, *sizes in map(str.split, lines)
    }


@cache
def _smallest(names: tuple[str, ...], size: NodeSize) -> InstanceType | None:
    found = []
    for name in (one for given in names for one in _BUNDLES.get(given, (given,))):
        known = [
            one
            for one in _families().get(name.partition(".")[0], ())
            if name in (one.name, one.name.partition(".")[0])
        ]
        # An instance type that the table lacks is taken to be large enough.
        found += known or [
            InstanceType(name, math.ceil(size.vcpus), math.ceil(size.memory * 2 + 64), int(size.gpus))
        ]
    fitting = (
        t for t in found if t.vcpus >= size.vcpus and t.offered_memory >= size.memory and t.gpus >= size.gpus
    )
    return min(fitting, key=lambda one: (one.vcpus, one.memory), default=None)


def instance_for(environment: Environment, size: NodeSize) -> InstanceType | None:
    return _smallest(tuple(environment.resources["instanceTypes"]), size)


def obstacle(environment: Environment, job: BatchJob) -> str | None:
    """Why the environment could never run the job, in AWS's words, or None if it could."""
    kind, spec = environment.resources.get("type", ""), job.spec
    runtime = _runtime(spec)
    is_windows = runtime.get("operatingSystemFamily", "").upper().startswith("WINDOWS")
    is_wrong_for_spot = ("nodeProperties" in spec and kind == "SPOT") or (
        is_windows and kind == "FARGATE_SPOT"
    )
    if environment.platform not in _platforms(spec) or is_wrong_for_spot:
        return DOES_NOT_FIT
    if job.vcpus > environment.resources.get("maxvCpus", math.inf):
        return TOO_MANY_VCPUS
    if environment.has_instances and not all(instance_for(environment, size) for size in job.sizes):
        return DOES_NOT_FIT
    return None


def is_of_another_architecture(environment: Environment, job: BatchJob) -> bool:
    """Batch places such a job anyway (OP8). The sandbox reads an image's architecture from its name."""
    image = workload.main_container(job.spec).get("image", "")
    built_for = {name for name, words in _IMAGE_ARCHITECTURES.items() if words.search(image)}
    asked = {_runtime(job.spec).get("cpuArchitecture", "X86_64").lower()}
    offered = architectures(environment.resources) if environment.has_instances else asked
    return bool(built_for and environment.resources) and not built_for & offered


def _runtime(spec: Doc) -> Doc:
    task = spec.get("containerProperties") or spec.get("ecsProperties", {}).get("taskProperties", [{}])[0]
    return dict(task.get("runtimePlatform", {}))


def _platforms(spec: Doc) -> list[str]:
    if spec["containerOrchestrationType"] == "EKS":
        return ["EKS"]
    return [name.upper() for name in spec.get("platformCapabilities") or ["EC2"]]
