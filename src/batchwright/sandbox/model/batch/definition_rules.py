"""What RegisterJobDefinition refuses."""

import math

from batchwright.sandbox.model.batch.checks import (
    check_name,
    check_range,
    check_size,
    invalid,
    one_of,
    require,
)
from batchwright.sandbox.model.documents import Doc

_FARGATE_MEMORY: dict[float, range | tuple[int, ...]] = {  # FG1
    0.25: (512, 1024, 2048),
    0.5: range(1024, 4097, 1024),
    1: range(2048, 8193, 1024),
    2: range(4096, 16385, 1024),
    4: range(8192, 30721, 1024),
    8: range(16384, 61441, 4096),
    16: range(32768, 122881, 8192),
    32: (61440, 122880, 249856),
}
_NOT_ON_FARGATE = ("vcpus", "memory", "privileged", "instanceType", "ipcMode", "networkMode")  # FG3
_LINUX_NOT_ON_FARGATE = ("devices", "sharedMemorySize", "tmpfs", "maxSwap", "swappiness")  # FG3
_FARGATE_ONLY = ("networkConfiguration", "fargatePlatformConfiguration", "ephemeralStorage")  # FG4
_NOT_ON_WINDOWS = ("linuxParameters", "privileged", "user", "ulimits", "readonlyRootFilesystem")  # FG4
_PLATFORMS = ("EC2", "FARGATE", "MANAGED_INSTANCES")


def check_definition(request: Doc) -> None:
    check_name(request["jobDefinitionName"])
    check_size(request, 24)
    check_retries_and_timeout(request)
    check_range(request, "schedulingPriority", 0, 9999)  # JD18
    platforms = [
        one_of(p, "platformCapabilities", _PLATFORMS) for p in request.get("platformCapabilities", [])
    ]
    platform = next((p for p in platforms if p != "EC2"), "EC2")
    blocks = [key for key in ("containerProperties", "ecsProperties", "eksProperties") if key in request]
    if one_of(request["type"], "type", ("CONTAINER", "MULTINODE")) == "MULTINODE":  # JD17
        require("nodeProperties" in request, "nodeProperties is required when using type multinode.")
        require(not blocks, f"{', '.join(blocks)} cannot be used with type multinode.")
        require(platform == "EC2", f"Multi-node parallel jobs do not run on {platform}.")
        _check_nodes(request["nodeProperties"])
        return
    require(  # ER15
        blocks,
        "ECS ContainerProperties, ecsProperties, or eksProperties is required when using type container.",
    )
    require(len(blocks) == 1, f"Only one of {', '.join(blocks)} can be specified.")
    require("nodeProperties" not in request, "nodeProperties cannot be used with type container.")
    if "eksProperties" in request:
        require(not platforms, "platformCapabilities is not applicable for EKS jobs.")
        require(not request.get("propagateTags"), "propagateTags is not applicable for EKS jobs.")
    if platform == "MANAGED_INSTANCES":
        require("ecsProperties" in request, "ecsProperties is required for MANAGED_INSTANCES.")
    if "containerProperties" in request:
        require(request["containerProperties"].get("image"), "image is required.")
    _check_workload(request.get("containerProperties"), request, platform)


def check_retries_and_timeout(request: Doc) -> None:
    strategy = request.get("retryStrategy", {})  # JD18
    check_range(strategy, "attempts", 1, 10)
    rules = strategy.get("evaluateOnExit", [])
    require(len(rules) <= 5, "evaluateOnExit can have at most 5 conditions.")
    require(not rules or "attempts" in strategy, "attempts is required with evaluateOnExit.")
    for rule in rules:
        one_of(rule["action"], "action", ("RETRY", "EXIT"))
    seconds = request.get("timeout", {}).get("attemptDurationSeconds", 60)
    require(seconds >= 60, "attemptDurationSeconds must be at least 60 seconds.")


def node_numbers(target_nodes: str, count: int) -> range:
    """The nodes that `0:3`, `:3`, `2:` or `2` stands for (RB11)."""
    first, colon, last = target_nodes.partition(":")
    if not (first + last).isdecimal() and target_nodes != ":":
        raise invalid(f"targetNodes {target_nodes} is not a valid range.")
    return range(int(first or 0), int((last or count - 1) if colon else first) + 1)


def requirement(container: Doc, kind: str) -> float | None:
    for entry in container.get("resourceRequirements", []):
        if entry["type"] == kind:
            try:
                value = float(entry["value"])
            except ValueError:
                raise _not_numeric(entry) from None
            if not math.isfinite(value) or value < 0:
                raise _not_numeric(entry)
            return value
    return None


def _not_numeric(entry: Doc) -> Exception:
    return invalid(  # JD19
        f"Value {entry['value']} for type {entry['type']} in resourceRequirement is not valid. "
        "Please provide a numeric value."
    )


def _check_nodes(nodes: Doc) -> None:
    count = nodes["numNodes"]
    require(0 <= nodes["mainNode"] < count, "Main node index is out of range, must be less than numNodes.")
    ranges = [node_numbers(one["targetNodes"], count) for one in nodes["nodeRangeProperties"]]
    covered = 0
    for numbers in sorted(ranges, key=lambda numbers: numbers.start):
        if numbers.start <= covered:
            covered = max(covered, numbers.stop)
    require(covered >= count, "Node ranges must cover every node.")  # JD17
    for one in nodes["nodeRangeProperties"]:
        _check_workload(one.get("container"), one, "EC2")


def _check_workload(container: Doc | None, holder: Doc, platform: str) -> None:
    if container is not None:
        _check_task(container, [container], platform)
    if "ecsProperties" in holder:
        tasks = holder["ecsProperties"]["taskProperties"]
        require(len(tasks) == 1, "taskProperties must have exactly one element.")  # JD18
        require(0 < len(tasks[0]["containers"]) <= 10, "A task must have between 1 and 10 containers.")
        _check_task(tasks[0], tasks[0]["containers"], platform)
    pod = holder.get("eksProperties", {}).get("podProperties", {})
    for field in ("containers", "initContainers"):
        require(len(pod.get(field, [])) <= 10, f"A pod can have at most 10 {field}.")  # JD18


def _check_task(task: Doc, containers: list[Doc], platform: str) -> None:
    for container in containers:
        for entry in container.get("resourceRequirements", []):
            require(
                entry["type"] in ("VCPU", "MEMORY", "GPU"), f"Resource type {entry['type']} is not valid."
            )
            requirement(container, entry["type"])
            may_be_fractional = entry["type"] == "VCPU" and platform != "EC2"
            if not may_be_fractional and not entry["value"].isdecimal():
                raise _not_numeric(entry)
        memory = container.get("memory", requirement(container, "MEMORY"))
        require(memory is None or memory >= 4, "Memory must be at least 4 MiB.")  # JD18
    if platform == "FARGATE":
        _check_fargate(task, containers)
        return
    also_refused = ("platformVersion", "runtimePlatform") if platform == "EC2" else ()
    for field in (*_FARGATE_ONLY, *also_refused):
        require(not task.get(field), f"{field} is not applicable for {platform}.")


def _check_fargate(task: Doc, containers: list[Doc]) -> None:
    require(task.get("executionRoleArn"), "executionRoleArn is required for Fargate jobs.")  # FG2, ER15
    for part in (task, *containers):
        for field in _NOT_ON_FARGATE:
            require(not part.get(field), f"{field} is not applicable for Fargate.")
        for field in _LINUX_NOT_ON_FARGATE:
            value = part.get("linuxParameters", {}).get(field)
            require(value in (None, []), f"linuxParameters.{field} is not applicable for Fargate.")
        require(requirement(part, "GPU") is None, "GPU is not applicable for Fargate.")
    vcpus = sum(requirement(container, "VCPU") or 0 for container in containers)
    memory = sum(requirement(container, "MEMORY") or 0 for container in containers)
    require(vcpus and memory, "VCPU and MEMORY resourceRequirements are required for Fargate jobs.")  # FG2
    require(
        int(memory) in _FARGATE_MEMORY.get(round(vcpus, 6), ()),
        f"Fargate resource requirements ({vcpus:.2f} vCPU, {memory:.0f} MiB) not valid.",
    )
    check_range(task.get("ephemeralStorage", {}), "sizeInGiB", 21, 200)  # FG4
    runtime = task.get("runtimePlatform", {})
    if runtime.get("operatingSystemFamily", "").upper().startswith("WINDOWS"):  # FG4
        require(runtime.get("cpuArchitecture", "X86_64") == "X86_64", "Windows needs X86_64.")
        for field in _NOT_ON_WINDOWS:
            require(not any(c.get(field) for c in containers), f"{field} is not applicable for Windows.")
        efs = any("efsVolumeConfiguration" in volume for volume in task.get("volumes", []))
        require(not efs, "efsVolumeConfiguration is not applicable for Windows.")
