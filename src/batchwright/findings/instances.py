"""Instances that will not work as their environment means them to (CE31, CE33)."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from batchwright.findings.capacity import about, is_on_its_way_out
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.kinds.compute_environment.images import has_an_update
from batchwright.kinds.compute_environment.request import RESOURCES, has_gpus, resources_of
from batchwright.kinds.launch_template.uses import template_in, template_uses, version_in
from batchwright.model.live import Live
from batchwright.model.tags import PROVIDER_STACK_PREFIX
from batchwright.model.values import Json, as_list, mappings_in, values_under
from batchwright.model.words import listed
from batchwright.region.region import Region

_BURSTABLE = re.compile(r"t3a?(\.|$)")
_IMAGE_TYPE = re.compile(r"E[CK]S_\w+")
_OUTDATED = "Batch has a newer AMI than its instances boot, and never takes one by itself."
_OLD_DISK = "/dev/xvdcz"


def findings(region: Region) -> Iterator[Finding]:
    for live in filterfalse(is_on_its_way_out, region.capacity.environments.values()):
        resources = resources_of(live.data)
        names = [name for name in as_list(resources.get("instanceTypes")) if isinstance(name, str)]
        if refused := list(filter(_BURSTABLE.match, names)):
            cause = f"Batch refuses burstable instances, such as {listed(refused)}."
            remedy = "Use a family such as m6i or c6i."
            yield about(
                live, Level.HAZARD, Rule.INSTANCE_TYPE_REFUSED, cause, remedy, (RESOURCES, "instanceTypes")
            )
        if has_an_update(live):
            yield about(live, Level.NOTE, Rule.IMAGE_OUTDATED, _OUTDATED, _how_to_refresh(live), (RESOURCES,))
        versions = [
            region.templates.get((template_in(use), version_in(use))) for use in template_uses(live.data)
        ]
        blocks = [
            resources.get("launchTemplate"),
            *(v.get("LaunchTemplateData") for v in versions if v),
        ]
        own_images = [resources.get("imageId"), *values_under(versions, "ImageId", "imageId")]
        # Nothing is known of an AMI of one's own, and a block that is not known may name one.
        if not any(own_images) and all(isinstance(block, dict | None) for block in blocks):
            yield from _of_batch_s_images(live, names, versions)


def _how_to_refresh(live: Live) -> str:
    if live.owner is None:
        return "When it is idle, update it with updateToLatestImageVersion."
    if live.owner.startswith(PROVIDER_STACK_PREFIX):
        return "Give it a new name: a new environment boots the newest AMI, and takes over its queues."
    return (
        "`batchwright apply --refresh-images` rolls it without ending a job, unless its rollout is in-place."
    )


def _of_batch_s_images(live: Live, names: list[str], versions: list[Json | None]) -> Iterator[Finding]:
    path = (RESOURCES, "ec2Configuration")
    entries = [entry for _, entry in mappings_in(resources_of(live.data).get(path[1]))]
    types = [str(entry.get("imageType")) for entry in entries]
    if any(entry.get("imageIdOverride") for entry in entries) or not all(map(_IMAGE_TYPE.fullmatch, types)):
        return
    if types and not any("NVIDIA" in kind for kind in types) and (gpus := list(filter(has_gpus, names))):
        cause = f"The image {types[0]} has no NVIDIA drivers, so no job can use the GPUs of {listed(gpus)}."
        level = hazard_if(gpus == names and None not in versions)
        yield about(live, level, Rule.NO_GPU_DRIVERS, cause, f"Use the image type {types[0]}_NVIDIA.", path)
    if old := next((kind for kind in types if "AL2" in kind.split("_")), None):
        cause = f"It runs Amazon Linux 2, and AWS no longer creates environments on Batch's {old} image."
        yield about(
            live, Level.NOTE, Rule.AMAZON_LINUX_2, cause, f"Use {old.replace('AL2', 'AL2023')}.", path
        )
    disks = set(map(str, values_under(versions, "DeviceName", "deviceName")))
    if _OLD_DISK in disks and "/dev/xvda" not in disks and "ECS_AL1" not in types:
        cause = (
            f"Its launch template sizes {_OLD_DISK}, which jobs do not use unless its user data mounts it."
        )
        remedy = "Containers now have their disk on /dev/xvda: size that."
        yield about(live, Level.NOTE, Rule.UNUSED_DISK, cause, remedy, (RESOURCES, "launchTemplate"))
