"""The built-in canary. It needs nothing of the user's, because it only has to get a host (OP31)."""

from dataclasses import replace

from batchwright.kinds.compute_environment.request import RESOURCES, family, resources_of
from batchwright.model.desired import Resource
from batchwright.model.values import Json, is_known

# No registry can have this name, so nothing of anyone else's ever runs with the instance's role.
_IMAGE = "batchwright.invalid/probe"
_ROOM_FOR_ANY_INSTANCE = 1024  # vCPUs


def obstacle(request: Json) -> str:
    """Why no probe is possible on this environment, if none is."""
    resources, platform = resources_of(request), family(request)
    if not is_known(resources.get("type")) or not isinstance(request.get(RESOURCES, {}), dict):
        return ""
    return "" if platform == "EC2" else f"on {platform or 'an unmanaged environment'}"


def has_several_images(request: Json) -> bool:
    """Then AWS chooses which of them the probe's one instance boots."""
    entries = resources_of(request).get("ec2Configuration")
    template = resources_of(request).get("launchTemplate")
    has_overrides = isinstance(template, dict) and bool(template.get("overrides"))
    return has_overrides or (isinstance(entries, list) and len(entries) > 1)


def definition(name: str) -> Json:
    sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "128"}]
    container = {"image": _IMAGE, "command": ["true"], "resourceRequirements": sizes}
    return {"jobDefinitionName": name, "type": "container", "containerProperties": container}


def while_unproved(resource: Resource, is_trial: bool) -> Resource:
    """One that is scaled to nothing needs room for the job. A trial is thrown away, so it keeps none warm."""
    resources = dict(resources_of(resource.request))
    if resources.get("maxvCpus") == 0:
        resources["maxvCpus"] = _ROOM_FOR_ANY_INSTANCE
    for name in ("minvCpus", "desiredvCpus") if is_trial else ():
        resources.pop(name, None)
    return replace(resource, request={**resource.request, RESOURCES: resources}) if resources else resource
