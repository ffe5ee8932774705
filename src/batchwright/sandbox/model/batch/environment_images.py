"""Which AMI an environment's instances boot. No Describe call names it (CE22, CE31)."""

import re

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.records import Environment, Image, ImageSource
from batchwright.sandbox.model.region import RegionState

_GPU = re.compile(r"[pg]r?\d")


def default_image_type(region: RegionState, resources: Doc, *, eks: bool) -> str:
    """CE31: it depends on the date and on the hardware."""
    system = "AL2" if region.switches.amazon_linux_2_is_default else "AL2023"
    has_gpus = all(_GPU.match(name) for name in resources["instanceTypes"])
    return f"{'EKS' if eks else 'ECS'}_{system}{'_NVIDIA' if has_gpus else ''}"


def choose_image(region: RegionState, environment: Environment, *, update_to_latest: bool = False) -> None:
    """At creation and at each infrastructure update, once its launch template is resolved."""
    if not environment.has_instances:
        return
    in_template = _template_image(region, environment)
    wanted = _named_image(environment.resources) or in_template or _batch_image(region, environment)
    old = environment.image
    if old and old.source is ImageSource.TEMPLATE and in_template:
        wanted = in_template  # CE22: an `imageId` added later does not displace the template's
    if old is None or update_to_latest or _changes_unasked(region, old, wanted):
        environment.image = wanted


def with_image_status(region: RegionState, environment: Environment) -> Doc:
    """Its `computeResources`. CE34: only one of Batch's own AMIs has a status, once it has been booted."""
    resources, image = environment.resources, environment.image
    has_launched = environment.has_launched or resources.get("desiredvCpus")
    if not (has_launched and image and image.source is ImageSource.BATCH):
        return resources
    status = "LATEST" if image == _batch_image(region, environment) else "UPDATE_AVAILABLE"
    first, *others = resources["ec2Configuration"]
    return resources | {"ec2Configuration": [first | {"batchImageStatus": status}, *others]}


def _changes_unasked(region: RegionState, old: Image, wanted: Image) -> bool:
    """CE22: whether an update without `updateToLatestImageVersion` moves from one image to the other."""
    if wanted.source is ImageSource.TEMPLATE:
        return old.source is ImageSource.ENVIRONMENT or not region.switches.template_image_needs_update_flag
    if old.source is ImageSource.TEMPLATE:
        return False  # it outlives its removal from the template, and the template's own
    if old.source is wanted.source is ImageSource.BATCH:
        return old.image_type != wanted.image_type
    return True


def _named_image(resources: Doc) -> Image | None:
    image_id = resources["ec2Configuration"][0].get("imageIdOverride") or resources.get("imageId")
    return Image(image_id, ImageSource.ENVIRONMENT) if image_id else None


def _template_image(region: RegionState, environment: Environment) -> Image | None:
    if environment.template_id is None or environment.template_version is None:
        return None
    data = region.templates[environment.template_id].versions[environment.template_version].data
    return Image(data["ImageId"], ImageSource.TEMPLATE) if data.get("ImageId") else None


def _batch_image(region: RegionState, environment: Environment) -> Image:
    image_type = environment.resources["ec2Configuration"][0]["imageType"]
    return Image(f"ami-{image_type}-{region.batch_image_release}", ImageSource.BATCH, image_type)
