"""What a launch template is."""

import re

from batchwright.kinds.launch_template import api, checks, plan, request, retention
from batchwright.kinds.spec import Importing, InFile, KindSpec, NameRule, Permissions
from batchwright.lifecycle import ownership
from batchwright.lifecycle.removals import ONCE_UNNEEDED, each_alone
from batchwright.lifecycle.rules import Going, Removal, nothing
from batchwright.model.found import Catalogue, Found
from batchwright.model.values import Json, Kind

_ONE_CALL = "It belongs to one call, not to the template: remove it."


def _why_not(template: Found) -> list[str]:
    operated = template.live is not None and template.live.data.get("Operator", {}).get("Managed")
    is_made_by_batch = template.name.startswith("Batch-lt-") or "AWSBatchServiceTag" in template.tags
    return ["AWS manages it"] if operated or is_made_by_batch else []  # (LT8)


def _shorten(entry: Json, whole: Json) -> None:
    entry.setdefault("LaunchTemplateData", {})


def _add_notes(found: Found, catalogue: Catalogue) -> None:
    if not catalogue.users[found]:
        found.note("No environment in this file uses it", "Take it out before adopting if it is not Batch's.")
    text = found.request.get("LaunchTemplateData", {}).get("UserData")
    if isinstance(text, str) and "\ufffd" in text:
        cause = "Its user data is not UTF-8 text, and is damaged here"
        found.note(cause, "Write it anew before you edit it.")
    elif isinstance(text, str) and text and not request.is_mime(text):
        found.note(  # (LT6)
            "Its user data is not MIME multipart, which makes an environment INVALID",
            f"Any new version is wrapped for you: apply with --replace {found.address} to make one.",
        )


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
    importing=Importing(_why_not, _shorten, link=nothing, add_notes=_add_notes, arns_in=nothing),
)
