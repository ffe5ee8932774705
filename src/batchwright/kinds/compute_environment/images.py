"""Which AMI an environment's instances boot after a change. AWS never picks a new one unasked (CE22)."""

from batchwright.kinds.compute_environment.request import has_instances, resources_of
from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.launch_template.uses import template_in, template_uses
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Refused
from batchwright.model.values import Json, Kind, mappings_in, references

_UNKNOWN = "unknown"
_SYSTEMS = {"AL1": "Amazon Linux 1", "AL2": "Amazon Linux 2"}


def has_an_update(member: Live) -> bool:
    """AWS says so only of its own AMIs, and only once instances have launched (CE34)."""
    return any(entry.get("batchImageStatus") == "UPDATE_AVAILABLE" for entry in _entries(member.data))


def why_not_refreshed(resource: Resource, member: Live) -> tuple[str, str] | None:
    """The cause and the remedy, where no new environment can take its place."""
    if resource.lifecycle.rollout == "in-place":
        return "its lifecycle.rollout is in-place", "Set that to auto."
    if any(_SYSTEMS.keys() & str(entry.get("imageType")).split("_") for entry in _entries(member.data)):
        return "AWS makes no new environment on its image", "Move it to Amazon Linux 2023."
    return None


def changes_in_place(context: Context, before: Json, after: Json) -> bool:
    """Whether an update must ask AWS to choose the AMI again. Templates are by id, as they are compared."""
    old, new = _from_templates(context, before), _from_templates(context, after)
    uses = [template_uses(side) for side in (before, after)]
    template_may_differ = old != new or (_UNKNOWN in old | new and uses[0] != uses[1])
    return template_may_differ or bool(_named(before) and not _named(after))


def why_not_in_place(context: Context, before: Json, after: Json) -> str:
    """Where an update would not boot the AMI that a new environment does."""
    old, new = (_from_templates(context, side) - {_UNKNOWN} for side in (before, after))
    if old and not template_uses(after) and not _named(after):
        return "an update cannot remove the AMI that its launch template gave it"
    if old and new and _named(after) and (old, _named(before)) != (new, _named(after)):
        return "both it and its launch template name an AMI, and an update may keep the template's"
    return ""


def require_a_named_system(context: Context, member: Live, wanted: Json) -> None:
    """A new environment that names no image type gets today's default, whatever the old one had (CE31)."""
    if resources_of(wanted).get("ec2Configuration") or _named(wanted):
        return
    if _from_templates(context, wanted) - {_UNKNOWN} or not has_instances(wanted):
        return
    for entry in _entries(member.data):
        old = str(entry.get("imageType", ""))
        if version := next((part for part in old.split("_") if part in _SYSTEMS), None):
            raise Refused(
                f"{member.name} runs {_SYSTEMS[version]}, and a new environment that names no image would"
                " boot Amazon Linux 2023",
                f"Say which image it is to have: in ec2Configuration, set imageType to"
                f" {old.replace(version, 'AL2023')}, or to {old} to stay. AWS makes no new environment on"
                f" its own {old} image, so staying takes an update in place with the canary turned off.",
            )


def _entries(request: Json) -> list[Json]:
    return [entry for _, entry in mappings_in(resources_of(request).get("ec2Configuration"))]


def _named(request: Json) -> set[str]:
    overrides = [entry.get("imageIdOverride") for entry in _entries(request)]
    return {str(image) for image in (resources_of(request).get("imageId"), *overrides) if image}


def _from_templates(context: Context, request: Json) -> set[str]:
    found = (_image_of(context, use) for use in template_uses(request))
    return {image for image in found if image}


def _image_of(context: Context, use: Json) -> str | None:
    given, version = template_in(use), use.get("version")
    for ref in references(version):  # a version that this plan makes
        if ref.address.kind is Kind.LAUNCH_TEMPLATE and ref.address in context.requests:
            return _image_in(context.requests[ref.address])
    for template in context.observed.all(Kind.LAUNCH_TEMPLATE):
        if given in (template.name, template.data["LaunchTemplateId"]) and str(version).isdecimal():
            held = launch_template.versions(template).get(int(str(version)))
            return _UNKNOWN if held is None else _image_in(held)
    return _UNKNOWN


def _image_in(version: Json) -> str | None:
    image = version.get("LaunchTemplateData", {}).get("ImageId")
    return str(image) if image else None
