"""What a launch template is."""

import re

from batchwright.kinds.launch_template import api, checks, importing, plan, request, retention
from batchwright.kinds.spec import Importing, InFile, KindSpec, NameRule, Permissions
from batchwright.lifecycle import ownership
from batchwright.lifecycle.removals import ONCE_UNNEEDED, each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.values import Kind

_ONE_CALL = "It belongs to one call, not to the template: remove it."


SPEC = KindSpec(
    noun="launch template",
    service="ec2",
    create_operation="CreateLaunchTemplate",
    name_field="LaunchTemplateName",
    arn_format="launch-template/",
    own_tags=3,
    request=request,
    attributes=("name", "arn", "id", "version"),
    attributes_of=plan.attributes_of,
    deployed=ownership.deployed,
    plan=plan.plan,
    holds=None,
    removal=Removal(
        each_alone, going=Going.AFTER_GRACE, outlook=ONCE_UNNEEDED, protects=nothing, finish=retention.finish
    ),
    carry_on=nothing,
    retire=retention.plan,
    advise=nothing,
    reader=api.Templates,
    tagging=api.Ec2Tagging(),
    identity_in=api.version_in,
    neighbours=(Kind.COMPUTE_ENVIRONMENT,),
    has_status=False,
    names_used=nothing,
    name_changes=False,
    identities=plan.identities,
    details=lambda context, live: [f"version {request.latest(live)}"],
    document=None,
    in_file=InFile(
        reply_keys=("LaunchTemplateVersions", "LaunchTemplateVersion"),
        parts=("LaunchTemplateData",),
        added={},
        refused={"ClientToken": _ONE_CALL, "DryRun": _ONE_CALL},
        has_rollout=False,
        complete=nothing,
        link=nothing,
        name_rule=NameRule(
            re.compile(r"[A-Za-z0-9().\-/_]{3,128}"), "3 to 128 letters, digits and ( ) . - / _"
        ),
        check=checks.check,
        check_among=nothing,
    ),
    permissions=Permissions(
        reads=("ec2:DescribeLaunchTemplates", "ec2:DescribeLaunchTemplateVersions"),
        writes=("ec2:CreateLaunchTemplate", "ec2:CreateLaunchTemplateVersion", "ec2:ModifyLaunchTemplate"),
        deletes=("ec2:DeleteLaunchTemplate", "ec2:DeleteLaunchTemplateVersions"),
        other_arns=(),
    ),
    importing=Importing(
        importing.why_not, importing.shorten, link=nothing, add_notes=importing.add_notes, arns_in=nothing
    ),
)
