"""State machines and their tags."""

import json

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.documents import Doc, omit, pick, present, tags_as_pairs, tags_from_pairs
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import CasualtyCause, Machine, MachineRevision
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions.conventions import (
    PAGER,
    check_name,
    check_not_deleting,
    does_not_exist,
    find_version,
    parse_arn,
    plain_machine,
    qualified_machine,
)
from batchwright.sandbox.model.stepfunctions.interpreter import remove_if_deleted
from batchwright.sandbox.model.stepfunctions.validation import diagnose
from batchwright.sandbox.model.stepfunctions.versions import publish
from batchwright.sandbox.model.timeline import as_datetime

_DEFAULTS: Doc = {  # SF15
    "loggingConfiguration": {"level": "OFF", "includeExecutionData": False},
    "tracingConfiguration": {"enabled": False},
    "encryptionConfiguration": {"type": "AWS_OWNED_KEY"},
}


@answers("stepfunctions", "CreateStateMachine")
def create(region: RegionState, request: Doc) -> Doc:
    name, kind = request["name"], request.get("type", "STANDARD")
    check_name(name)
    if kind not in ("STANDARD", "EXPRESS"):
        raise validation_error(f"Type {kind} is not one of STANDARD and EXPRESS.")
    settings = _accepted(_DEFAULTS, request, kind)
    tags = _checked_tags(tags_from_pairs(request.get("tags", []), "key", "value"))
    if machine := region.machines.get(name):
        check_not_deleting(machine)
        # SF13: a repeat succeeds, and a different role or tags are ignored.
        if (machine.type, omit(machine.current.settings, "roleArn")) != (kind, omit(settings, "roleArn")):
            raise AwsError("StateMachineAlreadyExists", f"State Machine Already Exists: '{machine.arn}'")
    else:
        first = MachineRevision(settings, json.loads(settings["definition"]), None, region.now)  # SF2
        arn = region.arn("states", f"stateMachine:{name}")
        machine = Machine(name=name, arn=arn, type=kind, created_at=region.now, current=first)
        region.add(region.machines, name, machine, tags)
    reply = {"stateMachineArn": machine.arn, "creationDate": as_datetime(machine.created_at)}
    return reply | _publish_if_asked(region, machine, request)


@answers("stepfunctions", "UpdateStateMachine")
def update(region: RegionState, request: Doc) -> Doc:
    machine = plain_machine(region, request["stateMachineArn"])
    check_not_deleting(machine)
    if "definition" not in request and "roleArn" not in request:  # SF13
        raise AwsError("MissingRequiredParameter", "Either the definition or the role ARN must be specified")
    settings = _accepted(machine.current.settings, request, machine.type)
    if settings != machine.current.settings:
        machine.earlier.append(machine.current)
        revision = MachineRevision(
            settings, json.loads(settings["definition"]), region.new_uuid(), region.now
        )
        region.journal.set(machine, current=revision)
    reply = present(updateDate=as_datetime(region.now), revisionId=machine.current.revision_id)
    return reply | _publish_if_asked(region, machine, request)


@answers("stepfunctions", "DeleteStateMachine")
def delete(region: RegionState, request: Doc) -> None:
    if parse_arn(region, request["stateMachineArn"])[0] is None:
        return
    machine = plain_machine(region, request["stateMachineArn"])
    if machine.status != "DELETING":  # SF14
        region.journal.set(machine, status="DELETING", versions={}, aliases={})
        for execution in machine.executions:
            if execution.status == "RUNNING":  # doomed now, ended at its next transition
                region.record_casualty(
                    "execution", execution.arn, CasualtyCause.MACHINE_DELETED, machine.name
                )
        remove_if_deleted(region, machine)


@answers("stepfunctions", "DescribeStateMachine")
def describe(region: RegionState, request: Doc) -> Doc:
    arn = request["stateMachineArn"]
    machine, qualifier = qualified_machine(region, arn)
    version = find_version(machine, qualifier)  # SF6
    if qualifier and not version:
        raise does_not_exist(arn)
    revision = version.revision if version else machine.current
    return present(
        stateMachineArn=arn,
        name=machine.name,
        status=machine.status,
        type=machine.type,
        creationDate=as_datetime(version.created_at if version else machine.created_at),
        description=version.description if version else None,
        **revision_fields(revision, request),
    )


def revision_fields(revision: MachineRevision, request: Doc) -> Doc:
    hidden = {"definition": "{}"} if request.get("includedData") == "METADATA_ONLY" else {}
    return revision.settings | hidden | present(revisionId=revision.revision_id)


@answers("stepfunctions", "ListStateMachines")
def list_machines(region: RegionState, request: Doc) -> Doc:
    page, more = PAGER.by_key(region, request, region.machines.values(), lambda machine: machine.name)
    listed = [
        {
            "stateMachineArn": one.arn,
            "name": one.name,
            "type": one.type,
            "creationDate": as_datetime(one.created_at),
        }
        for one in page
    ]
    return {"stateMachines": listed, **more}


@answers("stepfunctions", "ValidateStateMachineDefinition", always_fresh=True)
def validate(_region: RegionState, request: Doc) -> Doc:
    found = diagnose(request["definition"], request.get("type", "STANDARD"))  # SF15
    most = request.get("maxResults") or 100
    return {"result": "FAIL" if found else "OK", "diagnostics": found[:most], "truncated": len(found) > most}


@answers("stepfunctions", "TagResource")
def tag(region: RegionState, request: Doc) -> None:
    machine = _tagged(region, request["resourceArn"])
    region.set_tags(machine, _checked_tags(machine.tags | tags_from_pairs(request["tags"], "key", "value")))


@answers("stepfunctions", "UntagResource")
def untag(region: RegionState, request: Doc) -> None:
    region.remove_tags(_tagged(region, request["resourceArn"]), request["tagKeys"])


@answers("stepfunctions", "ListTagsForResource")
def list_tags(region: RegionState, request: Doc) -> Doc:
    return {"tags": tags_as_pairs(_tagged(region, request["resourceArn"]).tags, "key", "value")}


def _tagged(region: RegionState, arn: str) -> Machine:
    machine, qualifier = parse_arn(region, arn)
    if machine is None or qualifier:
        raise AwsError("ResourceNotFound", f"Resource not found: '{arn}'")
    return machine


def _checked_tags(tags: dict[str, str]) -> dict[str, str]:
    if len(tags) > 50:
        raise AwsError("TooManyTags", "A resource can have at most 50 tags.")
    for key, value in tags.items():
        if not 0 < len(key) <= 128 or len(value) > 256 or key.startswith("aws:"):
            raise validation_error(f"Tag '{key}' is not valid.")
    return tags


def _accepted(old: Doc, request: Doc, machine_type: str) -> Doc:
    settings = old | pick(request, "definition", "roleArn")
    settings |= {block: _DEFAULTS[block] | fields for block, fields in pick(request, *_DEFAULTS).items()}
    if not settings["roleArn"].startswith("arn:"):
        raise AwsError("InvalidArn", f"Invalid Role Arn: '{settings['roleArn']}'")
    if "versionDescription" in request and not request.get("publish"):
        raise validation_error("Version description can only be set when publish is true")
    if found := diagnose(settings["definition"], machine_type):
        details = ", ".join(f"{one['code']}: {one['message']} at {one['location']}" for one in found)
        raise AwsError("InvalidDefinition", f"Invalid State Machine Definition: '{details}'")
    return settings


def _publish_if_asked(region: RegionState, machine: Machine, request: Doc) -> Doc:
    if not request.get("publish"):
        return {}
    return {"stateMachineVersionArn": publish(region, machine, request.get("versionDescription")).arn}
