"""What Fargate requires of a job definition, what it refuses, and what only it takes."""

from collections.abc import Sequence

from batchwright.kinds.job_definition.containers import amount, requirements
from batchwright.model.fields import Field

# MiB by vCPU (FG1).
_MEMORY: dict[float, Sequence[int]] = {
    0.25: (512, 1024, 2048),
    0.5: range(1024, 4096 + 1, 1024),
    1: range(2048, 8192 + 1, 1024),
    2: range(4096, 16384 + 1, 1024),
    4: range(8192, 30720 + 1, 1024),
    8: range(16384, 61440 + 1, 4096),
    16: range(32768, 122880 + 1, 8192),
    32: (61440, 122880, 249856),
}
_FARGATE_ONLY = (
    "networkConfiguration",
    "fargatePlatformConfiguration",
    "ephemeralStorage",
    "runtimePlatform",
)
_NOT_LINUX_PARAMETERS = ("devices", "sharedMemorySize", "tmpfs", "maxSwap", "swappiness")


def check_task(task: Field, containers: list[Field], platform: str) -> None:
    """`containerProperties` is both the task and its only container."""
    if platform == "EC2":  # (FG4)
        task.refuse(_FARGATE_ONLY, "on EC2", "Remove it, or set `platformCapabilities: [FARGATE]`.")
    if platform != "FARGATE":
        return
    task["executionRoleArn"].require("a Fargate job", "Add the role with which ECS pulls the image.")  # (FG2)
    task.refuse(("instanceType", "ipcMode", "networkMode"), "on Fargate")
    task["ephemeralStorage"]["sizeInGiB"].within(21, 200)
    for container in containers:
        _check_container(container)
    if len(containers) == 1:  # how several containers share a size is not documented
        _check_size(containers[0])
    if task["runtimePlatform"]["operatingSystemFamily"].text.upper().startswith("WINDOWS"):
        _check_windows(task, containers)


def _check_container(container: Field) -> None:
    """(FG3)"""
    container.refuse(("vcpus", "memory"), "on Fargate", "Use resourceRequirements, with VCPU and MEMORY.")
    container["linuxParameters"].refuse(_NOT_LINUX_PARAMETERS, "on Fargate")
    if container["privileged"].value is True:
        container.refuse(["privileged"], "on Fargate")
    if gpu := (requirements(container) or {}).get("GPU"):
        gpu.error("Fargate has no GPUs", "Remove the requirement, or use EC2.")
    if container["ulimits"].given:
        container["ulimits"].warn("ulimits do not apply on Fargate", "Remove them.")
    driver = container["logConfiguration"]["logDriver"]
    if driver.text not in ("", "awslogs", "splunk", "awsfirelens"):
        driver.warn(f"Fargate may refuse the log driver {driver.text}", "Use awslogs or splunk.")


def _check_size(container: Field) -> None:
    found = requirements(container)
    if found is None:
        return
    if absent := [kind for kind in ("VCPU", "MEMORY") if kind not in found]:
        if not container.among("vcpus", "memory"):
            cause = f"a Fargate job needs {' and '.join(absent)} in resourceRequirements"
            container["resourceRequirements"].error(cause, "The smallest size is VCPU 0.25 with MEMORY 512.")
        return
    vcpu, memory = found["VCPU"], found["MEMORY"]
    cpus, mib = amount(vcpu.text), amount(memory.text)
    if cpus is None:
        return
    if cpus not in _MEMORY:
        sizes = ", ".join(map(str, _MEMORY))
        remedy = f"The nearest valid value is {_nearest(cpus, list(_MEMORY))}; the sizes are {sizes}."
        vcpu.error(f"Fargate has no size with {vcpu.text} vCPU", remedy)
    elif mib is not None and not (mib.is_integer() and int(mib) in _MEMORY[cpus]):
        allowed = _MEMORY[cpus]
        remedy = f"The nearest valid value is {_nearest(mib, allowed)}; it takes {_spelled(allowed)}."
        if mib > allowed[-1] and (larger := next((c for c in _MEMORY if _MEMORY[c][-1] >= mib), None)):
            remedy += f" More memory needs {larger} vCPU."
        memory.error(f"Fargate has no size with {vcpu.text} vCPU and {memory.text} MiB", remedy)


def _check_windows(task: Field, containers: list[Field]) -> None:
    """(FG4)"""
    architecture = task["runtimePlatform"]["cpuArchitecture"]
    if architecture.text.upper() not in ("", "X86_64"):
        architecture.error(f"Windows does not run on {architecture.text}", "Use X86_64.")
    for container in containers:
        container.refuse(("linuxParameters", "user", "ulimits"), "on Windows")
        if container["readonlyRootFilesystem"].value is True:
            container.refuse(["readonlyRootFilesystem"], "on Windows")
    for volume in task["volumes"]:
        volume.refuse(["efsVolumeConfiguration"], "on Windows")


def _nearest(wanted: float, allowed: Sequence[float]) -> float:
    return min(allowed, key=lambda choice: (abs(choice - wanted), -choice))


def _spelled(allowed: Sequence[int]) -> str:
    if isinstance(allowed, range):
        return f"{allowed[0]} to {allowed[-1]} in steps of {allowed.step}"
    return ", ".join(map(str, allowed))
