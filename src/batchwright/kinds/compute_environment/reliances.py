"""What an environment needs in order to run its jobs, and to be deleted afterwards (CE27)."""

from typing import TYPE_CHECKING

from batchwright.kinds.compute_environment.request import template_in, template_uses
from batchwright.kinds.launch_template.api import one_version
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


def in_full(aws: "Aws", request: Json) -> set[Reliance]:
    """Templates by name, with what the version in use names. One that is gone is left out."""
    found = {one for one in of(request) if one.support is not Support.TEMPLATE}
    for use in template_uses(request):
        template, number = template_in(use), use.get("version") or "$Default"
        which = str(number) if is_known(number) else "$Latest"
        if isinstance(template, str) and (version := one_version(aws, template, which)):
            data = version.get("LaunchTemplateData", {})
            found.add(Reliance(Support.TEMPLATE, version["LaunchTemplateName"]))
            found |= relying_on(Support.PROFILE, values_under(data, "IamInstanceProfile"))
            found |= relying_on(Support.SECURITY_GROUP, values_under(data, "SecurityGroupIds", "Groups"))
    return found
