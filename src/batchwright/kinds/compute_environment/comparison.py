"""How an environment differs from the file, with its launch template versions as numbers."""

import copy

from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.launch_template import request as launch_template
from batchwright.lifecycle import changes, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Comparison, Lacking
from batchwright.model.values import Json, Kind


def pin_templates(context: Context, request: Json, *, strict: bool = False) -> Json:
    """Templates by id, and with `strict` their versions by number: AWS resolves `$Latest` once (CE19)."""
    request = copy.deepcopy(request)
    for use in compute_environment.template_uses(request):
        given = compute_environment.template_in(use)
        templates = context.observed.all(Kind.LAUNCH_TEMPLATE)
        live = next((t for t in templates if given in (t.name, t.data["LaunchTemplateId"])), None)
        if live is None:
            if strict and isinstance(given, str):
                raise Lacking(f"launch template {given}")
            continue
        use.pop("launchTemplateName", None)
        use["launchTemplateId"] = live.data["LaunchTemplateId"]
        version, latest = use.get("version") or "$Default", launch_template.latest(live)
        # What a live `$Latest` stands for is unknown, unless there has only ever been one version.
        if version in ("$Latest", "$Default") and (strict or latest == 1):
            use["version"] = str(latest if version == "$Latest" else live.data["DefaultVersionNumber"])
    return request


def compare(context: Context, resource: Resource, member: Live) -> Comparison:
    held = pin_templates(context, compute_environment.request_of(member))
    compared = changes.compare(
        compute_environment, {**held, "computeEnvironmentName": resource.name}, resource.request
    )
    return read_back.without_known_echoes(member, compared)
