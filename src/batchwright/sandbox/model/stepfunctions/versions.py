"""Published versions of a state machine, and the aliases that route to them (SF6)."""

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.documents import Doc, pick
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import Machine, MachineVersion
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions.conventions import (
    PAGER,
    check_name,
    check_not_deleting,
    find_version,
    parse_arn,
    plain_machine,
    qualified_machine,
)
from batchwright.sandbox.model.timeline import as_datetime


def publish(region: RegionState, machine: Machine, description: str | None) -> MachineVersion:
    for version in machine.versions.values():
        if version.revision is machine.current:
            return version
    if len(machine.versions) >= 1000:
        raise _over_quota("1000 versions")
    machine.versions_made += 1
    version = MachineVersion(
        f"{machine.arn}:{machine.versions_made}", machine.current, description, region.now
    )
    region.journal.put(machine.versions, machine.versions_made, version)
    return version


@answers("stepfunctions", "PublishStateMachineVersion")
def publish_version(region: RegionState, request: Doc) -> Doc:
    machine = plain_machine(region, request["stateMachineArn"])
    check_not_deleting(machine)
    if request.get("revisionId") not in (None, machine.current.revision_id or "INITIAL"):
        raise _conflict(f"The current revision is not {request['revisionId']}.")
    return _version_item(publish(region, machine, request.get("description")))


@answers("stepfunctions", "ListStateMachineVersions")
def list_versions(region: RegionState, request: Doc) -> Doc:
    versions = plain_machine(region, request["stateMachineArn"]).versions
    # The key sorts the newest version first.
    page, more = PAGER.by_key(region, request, versions, lambda number: f"{10**9 - number:010}")
    return {"stateMachineVersions": [_version_item(versions[number]) for number in page], **more}


@answers("stepfunctions", "DeleteStateMachineVersion")
def delete_version(region: RegionState, request: Doc) -> None:
    arn = request["stateMachineVersionArn"]
    machine, qualifier = parse_arn(region, arn)
    if not qualifier or not qualifier.isdecimal():
        raise validation_error(f"Not the ARN of a version: '{arn}'")
    if machine:
        if any(_routes_to(alias, arn) for alias in machine.aliases.values()):
            raise _conflict("Version to be deleted must not be referenced by an alias.")
        region.journal.drop(machine.versions, int(qualifier))


@answers("stepfunctions", "CreateStateMachineAlias")
def create_alias(region: RegionState, request: Doc) -> Doc:
    name = request["name"]
    check_name(name)
    if name.isdecimal():
        raise validation_error("An alias name cannot be a number.")
    machine = _routed_machine(region, request["routingConfiguration"])
    fields = pick(request, "description", "routingConfiguration")
    if name not in machine.aliases:
        if len(machine.aliases) >= 100:
            raise _over_quota("100 aliases")
        now = as_datetime(region.now)
        alias = {"stateMachineAliasArn": f"{machine.arn}:{name}", "name": name, **fields}
        region.journal.put(machine.aliases, name, alias | {"creationDate": now, "updateDate": now})
    elif pick(machine.aliases[name], "description", "routingConfiguration") != fields:
        raise _conflict(f"An alias named {name} exists with a different configuration.")
    return pick(machine.aliases[name], "stateMachineAliasArn", "creationDate")


@answers("stepfunctions", "UpdateStateMachineAlias")
def update_alias(region: RegionState, request: Doc) -> Doc:
    machine, alias = _alias(region, request["stateMachineAliasArn"])
    fields = pick(request, "description", "routingConfiguration")
    if not fields:
        raise validation_error("Either description or routingConfiguration is required.")
    if (
        "routingConfiguration" in fields
        and _routed_machine(region, fields["routingConfiguration"]) is not machine
    ):
        raise validation_error("An alias routes only to versions of its own state machine.")
    reply = {"updateDate": as_datetime(region.now)}
    region.journal.put(machine.aliases, alias["name"], alias | fields | reply)
    return reply


@answers("stepfunctions", "DeleteStateMachineAlias")
def delete_alias(region: RegionState, request: Doc) -> None:
    machine, name = parse_arn(region, request["stateMachineAliasArn"])
    if machine and name:
        region.journal.drop(machine.aliases, name)


@answers("stepfunctions", "DescribeStateMachineAlias")
def describe_alias(region: RegionState, request: Doc) -> Doc:
    return _alias(region, request["stateMachineAliasArn"])[1]


@answers("stepfunctions", "ListStateMachineAliases")
def list_aliases(region: RegionState, request: Doc) -> Doc:
    arn = request["stateMachineArn"]
    machine, qualifier = qualified_machine(region, arn)
    aliases = [alias for alias in machine.aliases.values() if not qualifier or _routes_to(alias, arn)]
    page, more = PAGER.by_key(region, request, aliases, _newest_first)
    listed = [pick(one, "stateMachineAliasArn", "creationDate") for one in page]
    return {"stateMachineAliases": listed, **more}


def _newest_first(alias: Doc) -> str:
    return f"{10**18 - round(alias['creationDate'].timestamp() * 1e6):019} {alias['name']}"


def _version_item(version: MachineVersion) -> Doc:
    return {"stateMachineVersionArn": version.arn, "creationDate": as_datetime(version.created_at)}


def _routes_to(alias: Doc, version_arn: str) -> bool:
    return any(route["stateMachineVersionArn"] == version_arn for route in alias["routingConfiguration"])


def _alias(region: RegionState, arn: str) -> tuple[Machine, Doc]:
    machine, name = parse_arn(region, arn)
    if machine is None or name is None or name not in machine.aliases:
        raise AwsError("ResourceNotFound", f"Resource not found: '{arn}'")
    return machine, machine.aliases[name]


def _routed_machine(region: RegionState, routes: list[Doc]) -> Machine:
    machines = []
    for route in routes:
        machine, qualifier = parse_arn(region, route["stateMachineVersionArn"])
        if machine is None or not find_version(machine, qualifier):
            raise AwsError("ResourceNotFound", f"Resource not found: '{route['stateMachineVersionArn']}'")
        machines.append(machine)
    if len(routes) > 2 or len(set(machines)) != 1 or sum(route["weight"] for route in routes) != 100:
        raise validation_error("Route to one or two versions of one machine, with weights of 100.")
    return machines[0]


def _conflict(message: str) -> AwsError:
    return AwsError("ConflictException", message, 409)


def _over_quota(limit: str) -> AwsError:
    return AwsError("ServiceQuotaExceededException", f"A state machine can have at most {limit}.", 402)
