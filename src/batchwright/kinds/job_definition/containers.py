"""Rules for the containers of a job definition, on ECS and on EKS (JD18)."""

import math
import re

from batchwright.model.fields import Field

_LEGACY = {"vcpus": "VCPU", "memory": "MEMORY"}
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]*)?|\.[0-9]+")
_WITH_UNIT = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([MG])i?B?", re.IGNORECASE)


def amount(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def requirements(container: Field) -> dict[str, Field] | None:
    """The `value` fields by type; None if the types are not all known."""
    listed = container["resourceRequirements"]
    found = {item["type"].text: item["value"] for item in listed}
    return None if listed.unknown or "" in found else found


def check_is_sized(container: Field, platform: str) -> None:
    found = requirements(container)
    if platform == "EC2" and found is not None:
        for legacy, kind in _LEGACY.items():
            if kind not in found and container[legacy].missing:
                remedy = f"AWS may refuse it: add {{type: {kind}, value: ...}} to resourceRequirements."
                container["resourceRequirements"].warn(f"the container has no {kind} requirement", remedy)


def check_container(container: Field, volumes: Field, platform: str) -> None:
    _check_sizes(container, platform)
    _check_environment(container["environment"])
    container["secrets"].unique("name", or_warn=True)
    _check_mounts(container["mountPoints"], "sourceVolume", volumes)
    container["linuxParameters"]["swappiness"].within(0, 100)
    container["linuxParameters"]["maxSwap"].within(0)
    if volumes.given and container.path == volumes.path[:-1]:
        _check_volumes(volumes)


def check_task(task: Field, platform: str) -> None:
    listed = task["containers"]
    listed.require("a task")
    listed.at_most(10)
    listed.unique("name")
    _check_volumes(task["volumes"])
    if listed.given and all(container["essential"].value is False for container in listed):
        listed.error("no container is essential", "Set `essential: true` on at least one.")
    names = _names(listed)
    for container in listed:
        container["image"].require("a container")
        check_container(container, task["volumes"], platform)
        for dependency in container["dependsOn"]:
            name = dependency["containerName"]
            if names is not None and name.text and name.text not in names:
                name.error(f"there is no container {name.text!r} to depend on", "Name one of this task.")


def check_pod(pod: Field) -> None:
    pod["containers"].require("an EKS pod")
    pod["volumes"].unique("name", or_warn=True)
    for listed in pod.among("containers", "initContainers"):
        listed.at_most(10)
        listed.unique("name")
        for container in listed:
            container["image"].require("a container")
            _check_environment(container["env"])
            _check_mounts(container["volumeMounts"], "name", pod["volumes"])
            _check_pod_resources(container["resources"])


def _check_sizes(container: Field, platform: str) -> None:
    container["resourceRequirements"].unique("type")
    found = requirements(container) or {}
    for kind, value in found.items():
        if isinstance(value.value, str):
            _check_amount(kind, value, platform)
    if platform == "FARGATE":
        return
    for legacy in container.among(*_LEGACY):
        legacy.within(4 if legacy.name == "memory" else 1)
        if "VCPU" in found or "MEMORY" in found:  # (RB8)
            cause = f"legacy `{legacy.name}` is mixed with resourceRequirements, so overrides may be ignored"
            legacy.warn(cause, f"Use only resourceRequirements, with type {_LEGACY[legacy.name]}.")


def _check_amount(kind: str, value: Field, platform: str) -> None:
    number = amount(value.text)
    if number is None:
        remedy = "Write a number without a unit; memory is in MiB."
        if kind == "MEMORY" and (match := _WITH_UNIT.fullmatch(value.text)):
            remedy = f"Write it in MiB: {round(float(match[1]) * (1024 if match[2] in 'gG' else 1))}."
        value.error(f"{kind} must be a number, not {value.text!r}", remedy)
    elif platform == "EC2" or (platform != "FARGATE" and kind != "VCPU"):
        lowest = {"MEMORY": 4, "GPU": 0}.get(kind, 1)
        if number < lowest or not number.is_integer():
            cause = f"{kind} must be a whole number from {lowest} outside Fargate, not {value.text}"
            value.error(cause, f"The nearest valid value is {max(lowest, math.ceil(number))}.")


def _check_environment(variables: Field) -> None:
    for variable in variables:
        name = variable["name"]
        name.require("an environment variable")
        if name.text.startswith("AWS_BATCH"):  # the model says "cannot", but such definitions exist (JD18)
            cause = f"the variable {name.text!r} has the reserved prefix AWS_BATCH, so the job may not see it"
            name.warn(cause, "Rename it.")
        elif name.text and variable["value"].missing:  # (RB7)
            cause = f"the variable {name.text!r} is empty, and AWS drops empty variables"
            variable.warn(cause, "Give it a value, or remove it.")
    for name in variables.repeats("name"):
        name.warn(f"the variable {str(name.value)!r} is set twice", "Remove one of them.")


def _check_volumes(volumes: Field) -> None:
    volumes.unique("name", or_warn=True)
    for volume in volumes:
        efs = volume["efsVolumeConfiguration"]
        access, encryption = efs["authorizationConfig"], efs["transitEncryption"]
        efs["transitEncryptionPort"].within(0, 65535)
        needs_encryption = access["accessPointId"].given or access["iam"].text == "ENABLED"
        if needs_encryption and (encryption.missing or encryption.text == "DISABLED"):
            cause = "an EFS access point or IAM access needs transitEncryption"
            encryption.error(cause, "Set it to ENABLED.")
        if access["accessPointId"].given and efs["rootDirectory"].text not in ("", "/"):
            efs["rootDirectory"].error("an EFS access point sets its own root", "Remove rootDirectory.")


def _check_mounts(mounts: Field, key: str, volumes: Field) -> None:
    names = _names(volumes)
    for mount in mounts:
        source = mount[key]
        if names is not None and source.text and source.text not in names:
            tell = source.error if mounts.name == "volumeMounts" else source.warn  # only EKS documents it
            tell(f"there is no volume {source.text!r} to mount", "Add it under `volumes`.")


def _check_pod_resources(resources: Field) -> None:
    limits, requests = resources["limits"], resources["requests"]
    for memory in (limits["memory"], requests["memory"]):
        if memory.text and not re.fullmatch(r"[0-9]+Mi", memory.text):
            memory.warn(f"Batch documents EKS memory only in Mi, not {memory.text!r}", "Write it as 2048Mi.")
    limit, request = amount(limits["cpu"].text), amount(requests["cpu"].text)
    if limit is not None and request is not None and limit < request:
        limits["cpu"].error("the cpu limit is below the request", "Raise the limit, or lower the request.")


def _names(listed: Field) -> set[str] | None:
    """None if they are not all known."""
    names = [item["name"] for item in listed]
    if listed.unknown or any(not name.text and not name.missing for name in names):
        return None
    return {name.text for name in names}
