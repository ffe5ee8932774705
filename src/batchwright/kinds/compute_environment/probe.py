"""The built-in canary. It needs nothing of the user's, because it only has to get a host (OP31)."""

from dataclasses import replace

from batchwright.kinds.compute_environment.request import RESOURCES, family, resources_of
from batchwright.model.desired import Resource
from batchwright.model.values import Json, is_known

# No registry can have this name, so nothing of anyone else's ever runs with the instance's role.
_IMAGE = "batchwright.invalid/probe"


def obstacle(request: Json) -> str:
    """Why no probe is possible on this environment, if none is."""
    resources, platform = resources_of(request), family(request)
    if not is_known(resources.get("type")) or not isinstance(request.get(RESOURCES, {}), dict):
        return ""
    if platform != "EC2":
        return f"on {platform or 'an unmanaged environment'}"
    return "with a maxvCpus of 0" if resources.get("maxvCpus") == 0 else ""


def definition(name: str) -> Json:
    sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "128"}]
    container = {"image": _IMAGE, "command": ["true"], "resourceRequirements": sizes}
    return {"jobDefinitionName": name, "type": "container", "containerProperties": container}


def as_a_trial(resource: Resource) -> Resource:
    """A trial is thrown away, so it keeps no instances warm."""
    resources = {
        k: v for k, v in resources_of(resource.request).items() if k not in ("minvCpus", "desiredvCpus")
    }
    return replace(resource, request={**resource.request, RESOURCES: resources})
