"""What changes between RegisterJobDefinition and DescribeJobDefinitions."""

from random import Random

from batchwright.sandbox.model.documents import Doc, clone, omit
from batchwright.sandbox.model.region import RegionState

_CONTAINER_LISTS = ("command", "volumes", "mountPoints", "ulimits", "resourceRequirements", "secrets")  # RB4
_TASK_CONTAINER_LISTS = ("command", "dependsOn", "mountPoints", "secrets", "ulimits")  # RB9


def read_back(region: RegionState, request: Doc) -> Doc:
    body = clone(omit(request, "jobDefinitionName", "tags"))  # JD3: nothing is inherited
    body.setdefault("parameters", {})  # RB1
    for block in ("retryStrategy", "timeout"):  # RB3
        if body.get(block) == {} and not region.switches.empty_blocks_read_back:
            del body[block]
    if "retryStrategy" in body:
        for rule in body["retryStrategy"].setdefault("evaluateOnExit", []):
            rule["action"] = rule["action"].lower()
    fargate = "FARGATE" in body.get("platformCapabilities", [])
    _fill_workload(region.random, body.get("containerProperties"), body, fargate=fargate)
    ranges = body.get("nodeProperties", {}).get("nodeRangeProperties", [])
    for node_range in ranges:  # RB11
        node_range.setdefault("instanceTypes", [])
        _fill_workload(region.random, node_range.get("container"), node_range, fargate=False)
    on_eks = any("eksProperties" in holder for holder in (body, *ranges))
    body["containerOrchestrationType"] = "EKS" if on_eks else "ECS"  # RB1
    return body


def _fill_workload(random: Random, container: Doc | None, holder: Doc, *, fargate: bool) -> None:
    if container is not None:
        _fill_container(random, container, _CONTAINER_LISTS)
        if fargate:  # RB6
            container.setdefault("fargatePlatformConfiguration", {}).setdefault("platformVersion", "LATEST")
    for task in holder.get("ecsProperties", {}).get("taskProperties", []):  # RB9
        task.setdefault("volumes", [])
        if fargate:
            task.setdefault("platformVersion", "LATEST")
        for one in task["containers"]:
            _fill_container(random, one, _TASK_CONTAINER_LISTS)
            one.setdefault("essential", True)
    if "podProperties" in holder.get("eksProperties", {}):
        _fill_pod(random, holder["eksProperties"]["podProperties"])


def _fill_container(random: Random, container: Doc, lists: tuple[str, ...]) -> None:
    _add_lists(container, *lists)
    container["environment"] = _variables(random, container.get("environment", []))
    if "logConfiguration" in container:  # RB5
        _add_lists(container["logConfiguration"], "secretOptions")
        container["logConfiguration"].setdefault("options", {})
    if "linuxParameters" in container:  # RB5
        linux = container["linuxParameters"]
        _add_lists(linux, "devices", "tmpfs")
        for device in linux["devices"]:
            _add_lists(device, "permissions")
        for mount in linux["tmpfs"]:
            _add_lists(mount, "mountOptions")


def _fill_pod(random: Random, pod: Doc) -> None:
    _add_lists(pod, "containers", "initContainers", "volumes", "imagePullSecrets")  # RB10
    pod.setdefault("hostNetwork", True)
    for container in (*pod["containers"], *pod["initContainers"]):
        _add_lists(container, "args", "command", "volumeMounts")
        container["env"] = _variables(random, container.get("env", []))


def _variables(random: Random, variables: list[Doc]) -> list[Doc]:
    kept = [variable for variable in variables if variable.get("value")]  # RB7
    random.shuffle(kept)
    return kept


def _add_lists(document: Doc, *fields: str) -> None:
    for field in fields:
        document.setdefault(field, [])
