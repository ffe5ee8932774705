"""How an environment differs from the file, with its launch template versions as numbers."""

from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.launch_template.uses import template_in, template_uses
from batchwright.lifecycle import changes, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Comparison, Lacking
from batchwright.model.values import Json, Kind, is_known, map_leaves


def pin_templates(context: Context, request: Json, *, strict: bool = False) -> Json:
    """Templates by id, and with `strict` their versions by number: AWS resolves `$Latest` once (CE19)."""
    if not template_uses(request):
        return request
    request = dict(map_leaves(request, lambda leaf: leaf))  # a deep copy
    for use in template_uses(request):
        given = template_in(use)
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
    pairs = zip(*map(template_uses, (held, resource.request)), strict=False)
    for use, wanted in pairs:
        if _has_the_same_content(context, use, wanted):
            use["version"] = wanted["version"]
    held = {**held, "computeEnvironmentName": resource.name}
    compared = changes.compare(compute_environment, held, resource.request)
    return read_back.without_known_echoes(member, compared)


def impact_of(compared: Comparison) -> tuple[compute_environment.Impact, list[str]]:
    return compute_environment.impact(compared.before, compared.after, compared.found)


def _has_the_same_content(context: Context, use: Json, wanted: Json) -> bool:
    """Whether the environment is to follow the stack's template, and its version already is as the file says.

    A file that is restored makes a new version, and that is no reason to replace any instance.
    """
    version, given = str(use.get("version")), use.get("launchTemplateId")
    is_another_number = version.isdecimal() and version != str(wanted.get("version"))
    if not is_another_number or given != wanted.get("launchTemplateId"):
        return False
    templates = context.observed.all(Kind.LAUNCH_TEMPLATE)
    live = next((template for template in templates if template.data["LaunchTemplateId"] == given), None)
    if live is None or (address := context.address_of(live)) in context.options.aim.replace:
        return False
    current = context.attributes.get(address, {}).get("version")
    follows = not is_known(wanted.get("version")) or str(wanted.get("version")) == str(current)
    if not follows or address not in context.requests or int(version) not in launch_template.versions(live):
        return False
    held = launch_template.request_of(live, int(version))
    compared = changes.compare(launch_template, held, context.requests[address])
    return not read_back.without_known_echoes(live, compared).found
