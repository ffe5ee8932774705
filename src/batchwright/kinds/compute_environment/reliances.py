"""What an environment needs in order to run its jobs, and to be deleted afterwards (CE27)."""

from typing import TYPE_CHECKING

from batchwright.kinds.launch_template.api import versions
from batchwright.kinds.launch_template.uses import template_in, template_uses
from batchwright.model.reliance import Reliance, Support, relying_on
from batchwright.model.values import Json, is_known, values_under

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


def of(request: Json) -> set[Reliance]:
    """Without what its launch templates name in turn."""
    roles = values_under(request, "serviceRole", "spotIamFleetRole", "infrastructureRoleArn")
    return (
        relying_on(Support.TEMPLATE, map(template_in, template_uses(request)))
        | relying_on(Support.ROLE, roles)
        | relying_on(Support.PROFILE, values_under(request, "instanceRole", "ec2InstanceProfileArn"))
        | relying_on(Support.SECURITY_GROUP, values_under(request, "securityGroupIds", "securityGroups"))
    )


def in_full(aws: "Aws", request: Json, *, exists: bool = False) -> set[Reliance]:
    """Templates by name, with what the version in use names. One that is gone is left out.

    If an environment that `exists` gives no number, it may be on any version (CE19).
    """
    found = {one for one in of(request) if one.support is not Support.TEMPLATE}
    for use in (use for use in template_uses(request) if isinstance(template_in(use), str)):
        number = use.get("version") or "$Default"
        which = str(number) if is_known(number) else "$Latest"
        for version in versions(aws, template_in(use), None if exists and not which.isdecimal() else which):
            data = version.get("LaunchTemplateData", {})
            found.add(Reliance(Support.TEMPLATE, version["LaunchTemplateName"]))
            found |= relying_on(Support.PROFILE, values_under(data, "IamInstanceProfile"))
            found |= relying_on(Support.SECURITY_GROUP, values_under(data, "SecurityGroupIds", "Groups"))
    return found
