"""Whether a compute environment works: its role, and the launch templates that it resolved."""

import re
from base64 import b64decode
from email.parser import BytesHeaderParser

from batchwright.sandbox.model.records import Environment, LaunchTemplate
from batchwright.sandbox.model.region import RegionState

SERVICE_LINKED_PATH = "role/aws-service-role/batch.amazonaws.com/"  # CE15
SERVICE_LINKED_NAME = "AWSServiceRoleForBatch"
HEALTHY = "ComputeEnvironment Healthy"
_ROLE_ARN = re.compile(r"arn:[\w-]+:iam::\d{12}:role/[\w+=,.@/-]+")


def is_service_linked(role: str) -> bool:
    return f":{SERVICE_LINKED_PATH}" in role


def role_arn(region: RegionState, role: str | None) -> str:
    if not role:
        return region.iam_arn(SERVICE_LINKED_PATH + SERVICE_LINKED_NAME)  # CE30
    return role if role.startswith("arn:") else region.iam_arn(f"role/{role.lstrip('/')}")


def role_fault(role: str) -> str | None:
    # CE15: the service-linked role's bare name lacks its path, so it names no role.
    if _ROLE_ARN.fullmatch(role) and not role.endswith(f":role/{SERVICE_LINKED_NAME}"):
        return None
    return f"CLIENT_ERROR - Not authorized to perform: sts:AssumeRole on resource: {role}"  # CE3


def find_template(region: RegionState, template_id: str | None, name: str | None) -> LaunchTemplate | None:
    if template_id:
        return region.templates.get(template_id)
    return next((template for template in region.templates.values() if template.name == name), None)


def resolve_templates(region: RegionState, environment: Environment) -> str | None:
    """Fixes the versions that its instances use from now on (CE19), and says what is wrong with them."""
    environment.template_id = environment.template_version = None
    environment.override_templates = []
    main = environment.resources.get("launchTemplate", {})
    fault = None
    for block in (main, *main.get("overrides", [])):
        template_id, name = block.get("launchTemplateId"), block.get("launchTemplateName")
        if not template_id and not name:
            continue
        template = find_template(region, template_id, name)
        wanted = block.get("version") or "$Default"
        version = template.resolve(wanted) if template else None
        if template is None or version is None:
            fault = f"CLIENT_ERROR - Launch template {template_id or name} version {wanted} does not exist"
            continue
        if block is main:
            environment.template_id, environment.template_version = template.id, version.number
        else:
            environment.override_templates.append((template.id, version.number))
        if version.data.get("UserData") and not _is_multipart(b64decode(version.data["UserData"])):
            fault = "CLIENT_ERROR - Launch Template UserData is not MIME multipart format"  # LT6
    return fault


def users_of_template(region: RegionState, template_id: str, number: int | None) -> list[Environment]:
    return [
        one
        for one in region.environments.values()
        if one.status not in ("DELETING", "DELETED")
        and any(
            used_id == template_id and number in (None, used_number)
            for used_id, used_number in ((one.template_id, one.template_version), *one.override_templates)
        )
    ]


def invalidate(region: RegionState, environment: Environment, reason: str) -> None:
    """Makes it INVALID (CE1). If it is in the middle of a change, that shows when the change ends."""
    environment.fault = reason
    if environment.status in ("VALID", "INVALID"):
        settle(region, environment)


def settle(region: RegionState, environment: Environment) -> None:
    if environment.fault:  # CE3
        region.journal.set(environment, status="INVALID", status_reason=environment.fault)
        return
    cluster = environment.cluster_arn
    if not cluster:
        spelling = region.random.choice(("cluster/AWSBatch-{}-{}", "cluster/{}_Batch_{}"))  # JQ18: both occur
        cluster = region.arn("ecs", spelling.format(environment.name, region.new_uuid()))
    region.journal.set(environment, status="VALID", status_reason=HEALTHY, cluster_arn=cluster)


def _is_multipart(user_data: bytes) -> bool:
    headers = BytesHeaderParser().parsebytes(user_data)
    closing = f"--{headers.get_boundary()}--"
    return headers.get_content_type() == "multipart/mixed" and closing in user_data.decode(errors="replace")
