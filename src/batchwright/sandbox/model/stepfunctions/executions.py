"""Starting, reading, stopping and redriving executions."""

import json

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.documents import Doc, pick, present
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import Execution, Machine, MachineRevision
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions import interpreter
from batchwright.sandbox.model.stepfunctions.conventions import (
    PAGER,
    check_name,
    check_not_deleting,
    does_not_exist,
    find_version,
    qualified_machine,
)
from batchwright.sandbox.model.stepfunctions.machines import revision_fields
from batchwright.sandbox.model.timeline import as_datetime

_DAY = 86400
_NOT_FOR_EXPRESS = "This operation is not supported by this type of state machine"  # SF7
_STATUSES = ("RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "ABORTED")


@answers("stepfunctions", "StartExecution")
def start(region: RegionState, request: Doc) -> Doc:
    machine, qualifier = qualified_machine(region, request["stateMachineArn"])
    check_not_deleting(machine)
    revision, started_through = _revision_to_start(region, machine, qualifier)
    text = request.get("input", "{}")
    try:
        data = json.loads(text)
    except ValueError as error:
        raise AwsError("InvalidExecutionInput", f"Invalid State Machine Execution Input: '{error}'") from None
    name = request.get("name") or region.new_uuid()
    check_name(name)
    if machine.type == "EXPRESS":
        arn = region.arn("states", f"express:{machine.name}:{name}:{region.new_uuid()}")
    else:
        arn = region.arn("states", f"execution:{machine.name}:{name}")
    execution = region.executions.get(arn)
    if execution is None or execution.machine is not machine:
        execution = Execution(
            name=name,
            arn=arn,
            machine=machine,
            revision=revision,
            input=text,
            started_through=started_through,
            started_at=region.now,
            state=revision.program["StartAt"],
            state_input=data,
        )
        region.journal.put(region.executions, arn, execution)
        region.journal.append(machine.executions, execution)
        interpreter.run(region, execution)
    elif (execution.status, execution.input) != ("RUNNING", text):
        raise AwsError("ExecutionAlreadyExists", f"Execution Already Exists: '{arn}'")
    return {"executionArn": arn, "startDate": as_datetime(execution.started_at)}


@answers("stepfunctions", "StopExecution")
def stop(region: RegionState, request: Doc) -> Doc:
    execution = _execution(region, request["executionArn"])
    if execution.status == "RUNNING":
        interpreter.end(region, execution, "ABORTED", pick(request, "error", "cause"))
    return pick(_item(execution), "stopDate")


@answers("stepfunctions", "RedriveExecution")
def redrive(region: RegionState, request: Doc) -> Doc:
    execution = _execution(region, request["executionArn"])
    if reason := why_not_redrivable(region, execution):
        raise AwsError("ExecutionNotRedrivable", reason)
    region.journal.set(
        execution,
        status="RUNNING",
        stopped_at=None,
        outcome={},
        redrive_count=execution.redrive_count + 1,
        redriven_at=region.now,
    )
    interpreter.run(region, execution)  # SF5: on its original definition
    return {"redriveDate": as_datetime(region.now)}


@answers("stepfunctions", "DescribeExecution")
def describe(region: RegionState, request: Doc) -> Doc:
    execution = _execution(region, request["executionArn"])
    reason = why_not_redrivable(region, execution)
    data = {**execution.outcome, "input": execution.input}
    is_included = request.get("includedData") != "METADATA_ONLY"  # SF18
    return present(
        **_item(execution),
        **(data if is_included else {}),
        inputDetails={"included": is_included},
        redriveStatus="NOT_REDRIVABLE" if reason else "REDRIVABLE",
        redriveStatusReason=reason,
    )


@answers("stepfunctions", "DescribeStateMachineForExecution")
def describe_machine(region: RegionState, request: Doc) -> Doc:
    execution = _execution(region, request["executionArn"])
    return {  # SF2
        "stateMachineArn": execution.machine.arn,
        "name": execution.machine.name,
        "updateDate": as_datetime(execution.revision.updated_at),
        **revision_fields(execution.revision, request),
    }


@answers("stepfunctions", "ListExecutions")
def list_executions(region: RegionState, request: Doc) -> Doc:
    if "mapRunArn" in request:
        raise AwsError("ResourceNotFound", f"Resource not found: '{request['mapRunArn']}'")
    status, redriven = request.get("statusFilter"), request.get("redriveFilter")
    if "stateMachineArn" not in request or status not in (None, *_STATUSES):  # SF8: no PENDING_REDRIVE
        raise validation_error("Give a stateMachineArn, and a statusFilter that is valid for it.")
    arn = request["stateMachineArn"]
    machine, qualifier = qualified_machine(region, arn)
    if machine.type == "EXPRESS":
        raise AwsError("StateMachineTypeNotSupported", _NOT_FOR_EXPRESS)
    matching = [
        (serial, one)
        for serial, one in enumerate(machine.executions)
        if status in (None, one.status)
        and (not qualifier or arn in one.started_through.values())
        and redriven in (None, "REDRIVEN" if one.redrive_count else "NOT_REDRIVEN")
        and region.now - (one.stopped_at or region.now) <= 90 * _DAY  # SF4
    ]
    page, more = PAGER.by_key(region, request, matching, lambda pair: _newest_first(*pair))
    return {"executions": [_item(execution) for _, execution in page], **more}


@answers("stepfunctions", "ListMapRuns", always_fresh=True)
def list_map_runs(region: RegionState, request: Doc) -> Doc:
    _execution(region, request["executionArn"])
    return {"mapRuns": []}  # a distributed Map runs inline here


def why_not_redrivable(region: RegionState, execution: Execution) -> str | None:
    """AWS's reason for refusing a redrive (SF5), or None if it would accept one."""
    if execution.stopped_at is None or execution.status == "SUCCEEDED":
        return f"Execution is {execution.status} and cannot be redriven"
    if execution.machine.status == "DELETING":
        return "State machine is in DELETING status"
    if region.now - execution.stopped_at > 14 * _DAY:
        return "Execution redrivable period exceeded"
    if region.now - execution.started_at >= 365 * _DAY:
        return "Execution has exceeded the max execution time"
    if execution.events >= interpreter.MAX_EVENTS - 1:
        return "Execution history event limit exceeded"
    return None


def _revision_to_start(
    region: RegionState, machine: Machine, qualifier: str | None
) -> tuple[MachineRevision, Doc]:
    if qualifier is None:
        return _perhaps_outdated(region, machine), {}
    through = {}
    if alias := machine.aliases.get(qualifier):  # SF6
        routes = alias["routingConfiguration"]
        route = region.random.choices(routes, [route["weight"] for route in routes])[0]
        through["stateMachineAliasArn"] = alias["stateMachineAliasArn"]
        qualifier = route["stateMachineVersionArn"].rpartition(":")[2]
    version = find_version(machine, qualifier)
    if version is None:
        raise does_not_exist(f"{machine.arn}:{qualifier}")
    return version.revision, through | {"stateMachineVersionArn": version.arn}


def _perhaps_outdated(region: RegionState, machine: Machine) -> MachineRevision:
    """SF3: just after an update, an execution may still start on what came before."""
    seen_at = round(region.now - region.switches.old_definition_seconds, 6)
    if machine.current.updated_at <= seen_at or not machine.earlier:
        return machine.current
    if region.random.random() >= region.switches.old_definition_chance:
        return machine.current
    return next((one for one in reversed(machine.earlier) if one.updated_at <= seen_at), machine.earlier[0])


def _newest_first(serial: int, execution: Execution) -> str:
    """SF4: a finished execution sorts by when it stopped, a running one by when it last started."""
    moment = execution.stopped_at or execution.redriven_at or execution.started_at
    return f"{10**18 - round(moment * 1e6):019}{10**9 - serial:010}"


def _item(execution: Execution) -> Doc:
    return present(  # SF4: no revisionId
        executionArn=execution.arn,
        stateMachineArn=execution.machine.arn,
        name=execution.name,
        status=execution.status,
        startDate=as_datetime(execution.started_at),
        stopDate=as_datetime(execution.stopped_at) if execution.stopped_at else None,
        redriveCount=execution.redrive_count,
        redriveDate=as_datetime(execution.redriven_at) if execution.redriven_at else None,
        **execution.started_through,
    )


def _execution(region: RegionState, arn: str) -> Execution:
    execution = region.executions.get(arn)
    if execution is None:
        if not arn.startswith("arn:"):
            raise AwsError("InvalidArn", f"Invalid Arn: '{arn}'")
        raise AwsError("ExecutionDoesNotExist", f"Execution Does Not Exist: '{arn}'")
    if execution.machine.type == "EXPRESS":
        raise AwsError("StateMachineTypeNotSupported", _NOT_FOR_EXPRESS)
    return execution
