"""EC2 launch templates. Every other part of EC2 is moto's."""

import re
from base64 import b64decode
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.batch.environment_health import find_template, invalidate, users_of_template
from batchwright.sandbox.model.documents import Doc, present, tags_as_pairs, tags_from_pairs
from batchwright.sandbox.model.operations import Handler, answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import LaunchTemplate, TemplateVersion
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime

_PAGER = Pager("NextToken", "MaxResults", "InvalidParameterValue", default_size=200, max_size=200)
_TAG_PAGER = Pager("NextToken", "MaxResults", "InvalidParameterValue", default_size=1000, max_size=1000)
_NAME = re.compile(r"[a-zA-Z0-9().\-/_]{3,128}")  # LT1


def _write(name: str) -> Callable[[Handler], Handler]:
    """Registers a write that honours DryRun and ClientToken (LT3)."""

    def register(handler: Handler) -> Handler:
        @answers("ec2", name)
        def once(region: RegionState, request: Doc) -> Doc | None:
            if request.get("DryRun"):
                raise AwsError(
                    "DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412
                )
            token = request.get("ClientToken")
            if not token:
                return handler(region, request)
            if len(token) > 128 or not token.isascii():
                raise AwsError("InvalidParameterValue", "ClientToken must be at most 128 ASCII characters.")
            if (name, token) not in region.client_tokens:
                region.client_tokens[name, token] = (request, handler(region, request))
            first_request, reply = region.client_tokens[name, token]
            if first_request != request:
                raise AwsError("IdempotentParameterMismatch", f"Client token {token} was used before.")
            return reply

        return handler

    return register


@_write("CreateLaunchTemplate")
def create_template(region: RegionState, request: Doc) -> Doc:
    name = request["LaunchTemplateName"]
    if not _NAME.fullmatch(name):
        raise AwsError("InvalidLaunchTemplateName.MalformedException", f"The name {name} is not valid.")
    if find_template(region, None, name):
        raise AwsError(
            "InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use."
        )
    tags: dict[str, str] = {}
    for specification in request.get("TagSpecifications", []):  # LT5
        if (kind := specification.get("ResourceType")) != "launch-template":
            raise AwsError("InvalidParameterValue", f"'{kind}' is not a valid taggable resource type here.")
        tags |= tags_from_pairs(specification.get("Tags", []))
    _check_tags(tags)
    template_id = f"lt-0{region.new_hex(16)}"
    arn = region.arn("ec2", f"launch-template/{template_id}")
    template = LaunchTemplate(name=name, arn=arn, id=template_id, created_at=region.now)
    _add_version(region, template, request["LaunchTemplateData"], request.get("VersionDescription"))
    region.add(region.templates, template_id, template, tags)
    return {"LaunchTemplate": _describe(region, template)}


@_write("CreateLaunchTemplateVersion")
def create_version(region: RegionState, request: Doc) -> Doc:
    template = _named_template(region, request)
    data = request["LaunchTemplateData"]
    if "SourceVersion" in request:  # LT2
        data = _version(template, request["SourceVersion"]).data | data
    version = _add_version(region, template, data, request.get("VersionDescription"))
    return {"LaunchTemplateVersion": _describe_version(region, template, version)}


@_write("ModifyLaunchTemplate")
def modify_template(region: RegionState, request: Doc) -> Doc:
    template = _named_template(region, request)
    if "DefaultVersion" in request:  # LT1
        region.journal.set(template, default_version=_version(template, request["DefaultVersion"]).number)
    return {"LaunchTemplate": _describe(region, template)}


@_write("DeleteLaunchTemplate")
def delete_template(region: RegionState, request: Doc) -> Doc:
    template = _named_template(region, request)
    if not _release(region, template, None):
        raise AwsError("DependencyViolation", f"Launch template {template.id} is in use.")
    region.remove(region.templates, template.id)
    return {"LaunchTemplate": _describe(region, template)}


@_write("DeleteLaunchTemplateVersions")
def delete_versions(region: RegionState, request: Doc) -> Doc:
    template = _named_template(region, request)
    if len(request["Versions"]) > 200:  # LT4
        raise AwsError("InvalidParameterValue", "At most 200 versions can be deleted in one request.")
    if not all(text.isdecimal() for text in request["Versions"]):
        raise AwsError("InvalidParameterValue", "Versions to delete must be given as numbers.")
    deleted, failed = [], []
    for number in map(int, request["Versions"]):
        item = {"LaunchTemplateId": template.id, "LaunchTemplateName": template.name, "VersionNumber": number}
        if number not in template.versions:
            error = ("launchTemplateVersionDoesNotExist", "The launch template version does not exist.")
        elif number == template.default_version:  # LT4
            error = ("unexpectedError", "The default version of a launch template cannot be deleted.")
        elif not _release(region, template, number):
            error = ("unexpectedError", "The launch template version is in use.")
        else:
            region.journal.drop(template.versions, number)
            deleted.append(item)
            continue
        failed.append({**item, "ResponseError": {"Code": error[0], "Message": error[1]}})
    return {
        "SuccessfullyDeletedLaunchTemplateVersions": deleted,
        "UnsuccessfullyDeletedLaunchTemplateVersions": failed,
    }


@answers("ec2", "DescribeLaunchTemplates")
def describe_templates(region: RegionState, request: Doc) -> Doc:
    asked = [{"LaunchTemplateId": text} for text in request.get("LaunchTemplateIds", [])]
    asked += [{"LaunchTemplateName": text} for text in request.get("LaunchTemplateNames", [])]
    templates = {found.id: found for found in (_named_template(region, one) for one in asked)}
    matching = [
        template
        for template in (templates or region.templates).values()
        if _passes(request, {"launch-template-name": [template.name], "tag-key": [*template.tags]}, template)
    ]
    page, more = _PAGER.by_key(region, request, matching, lambda template: template.name)
    return {"LaunchTemplates": [_describe(region, template) for template in page], **more}


@answers("ec2", "DescribeLaunchTemplateVersions")
def describe_versions(region: RegionState, request: Doc) -> Doc:
    asked = request.get("Versions", [])
    if "LaunchTemplateId" in request or "LaunchTemplateName" in request:
        templates = [_named_template(region, request)]
    elif asked and set(asked) <= {"$Latest", "$Default"}:
        templates = list(region.templates.values())
    else:
        raise AwsError("MissingParameter", "Name a launch template, or ask for $Latest or $Default versions.")
    bounds = request.get("MinVersion", "1"), request.get("MaxVersion", "999999")
    if not all(bound.isdecimal() for bound in bounds):
        raise AwsError("InvalidParameterValue", "MinVersion and MaxVersion must be numbers.")
    found = []
    for template in templates:
        for number in {_version(template, text).number for text in asked} or template.versions:
            fields = {
                "is-default-version": [str(number == template.default_version).lower()],
                "image-id": [template.versions[number].data.get("ImageId", "")],
            }
            if int(bounds[0]) <= number <= int(bounds[1]) and _passes(request, fields):
                found.append((template, template.versions[number]))
    page, more = _PAGER.by_key(region, request, found, lambda pair: f"{pair[0].id} {999999 - pair[1].number}")
    return {"LaunchTemplateVersions": [_describe_version(region, *pair) for pair in page], **more}


def _names_templates(request: Doc) -> bool:
    return any(resource.startswith("lt-") for resource in request.get("Resources", []))


def _asks_about_templates(request: Doc) -> bool:
    return any(
        (one.get("Name") == "resource-id" and value.startswith("lt-"))
        or (one.get("Name") == "resource-type" and value == "launch-template")
        for one in request.get("Filters", [])
        for value in one.get("Values", [])
    )


@answers("ec2", "CreateTags", claims=_names_templates)
def create_tags(region: RegionState, request: Doc) -> None:
    for template in [_named_template(region, {"LaunchTemplateId": text}) for text in request["Resources"]]:
        tags = template.tags | tags_from_pairs(request["Tags"])
        _check_tags(tags)
        region.set_tags(template, tags)


@answers("ec2", "DeleteTags", claims=_names_templates)
def delete_tags(region: RegionState, request: Doc) -> None:
    for template in [_named_template(region, {"LaunchTemplateId": text}) for text in request["Resources"]]:
        pairs = request.get("Tags", tags_as_pairs(template.tags))
        # A tag given with a value goes only if it has that value.
        keys = [p.get("Key") for p in pairs if p.get("Value") in (None, template.tags.get(p.get("Key")))]
        region.remove_tags(template, keys)


@answers("ec2", "DescribeTags", claims=_asks_about_templates)
def describe_tags(region: RegionState, request: Doc) -> Doc:
    found = []
    for template in region.templates.values():
        of_template = {"resource-id": [template.id], "resource-type": ["launch-template"]}
        found += [
            {"Key": key, "Value": value, "ResourceId": template.id, "ResourceType": "launch-template"}
            for key, value in template.tags.items()
            if _passes(request, of_template | {"key": [key], "value": [value]}, template)
        ]
    page, more = _TAG_PAGER.by_key(region, request, found, lambda tag: f"{tag['ResourceId']} {tag['Key']}")
    return {"Tags": page, **more}


def _passes(request: Doc, fields: dict[str, list[str]], tagged: LaunchTemplate | None = None) -> bool:
    for one in request.get("Filters", []):
        name = one.get("Name", "")
        if tagged and name.startswith("tag:"):
            values = [tagged.tags[name[4:]]] if name[4:] in tagged.tags else []
        elif name in fields:
            values = fields[name]
        else:
            raise AwsError("InvalidParameterValue", f"The sandbox does not know the filter '{name}'.")
        patterns = [pattern.replace("[", "[[]") for pattern in one.get("Values", [])]
        if not any(fnmatchcase(value, pattern) for value in values for pattern in patterns):
            return False
    return True


def _release(region: RegionState, template: LaunchTemplate, number: int | None) -> bool:
    """Whether a version, or the whole template, may go. Environments that use it break (LT4)."""
    users = users_of_template(region, template.id, number)
    if users and not region.switches.template_in_use_can_be_deleted:
        return False
    for environment in users:
        invalidate(
            region, environment, f"CLIENT_ERROR - Launch template {template.id} version does not exist"
        )
    return True


def _add_version(
    region: RegionState, template: LaunchTemplate, data: Doc, description: str | None
) -> TemplateVersion:
    if not data:
        raise AwsError("MissingParameter", "The request must contain the parameter LaunchTemplateData.")
    if len(description or "") > 255:  # LT5
        raise AwsError("InvalidParameterValue", "VersionDescription is limited to 255 characters.")
    try:
        user_data = b64decode("".join(data.get("UserData", "").split()), validate=True)
    except ValueError:  # LT6
        raise AwsError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.") from None
    if len(user_data) > 16384:  # LT6
        raise AwsError("InvalidUserData.Malformed", "User data is limited to 16384 bytes.")
    template.versions_made += 1
    version = TemplateVersion(template.versions_made, _as_stored(data), description, region.now)
    region.journal.put(template.versions, version.number, version)
    return version


def _as_stored(value: Any) -> Any:
    """EC2's wire format cannot say "empty list" or "empty block", so they never arrive."""
    if isinstance(value, list):
        return [item for item in map(_as_stored, value) if item != {}]
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _as_stored(item)) not in ({}, [])}
    return value


def _check_tags(tags: dict[str, str]) -> None:
    if len(tags) > 50:
        raise AwsError("TagLimitExceeded", "The maximum number of tags for a resource has been reached.")
    for key, value in tags.items():
        if not 0 < len(key) <= 128 or len(value) > 256 or key.startswith("aws:"):
            raise AwsError("InvalidParameterValue", f"Tag '{key}' is not valid.")


def _named_template(region: RegionState, request: Doc) -> LaunchTemplate:
    template_id, name = request.get("LaunchTemplateId"), request.get("LaunchTemplateName")
    if template_id and name:
        raise AwsError("InvalidParameterCombination", "Give a launch template's id or its name, not both.")
    if not template_id and not name:
        raise AwsError("MissingParameter", "The request must contain a launch template's id or name.")
    if template := find_template(region, template_id, name):
        return template
    code = (
        "InvalidLaunchTemplateId.NotFound" if template_id else "InvalidLaunchTemplateName.NotFoundException"
    )
    raise AwsError(code, f"The specified launch template, {template_id or name}, does not exist.")  # LT9


def _version(template: LaunchTemplate, text: str) -> TemplateVersion:
    if version := template.resolve(text):
        return version
    raise AwsError(  # LT9
        "InvalidLaunchTemplateId.VersionNotFound",
        f"Could not find the specified version {text} for the launch template with ID {template.id}.",
    )


def _describe(region: RegionState, template: LaunchTemplate) -> Doc:
    return present(
        LaunchTemplateId=template.id,
        LaunchTemplateName=template.name,
        CreateTime=as_datetime(template.created_at),
        CreatedBy=region.iam_arn("user/sandbox"),
        DefaultVersionNumber=template.default_version,
        LatestVersionNumber=max(template.versions),
        Tags=tags_as_pairs(template.tags) or None,
    )


def _describe_version(region: RegionState, template: LaunchTemplate, version: TemplateVersion) -> Doc:
    return present(
        LaunchTemplateId=template.id,
        LaunchTemplateName=template.name,
        VersionNumber=version.number,
        VersionDescription=version.description,
        CreateTime=as_datetime(version.created_at),
        CreatedBy=region.iam_arn("user/sandbox"),
        DefaultVersion=version.number == template.default_version,
        LaunchTemplateData=version.data,
    )
