"""What happens when a trigger fires."""

import json

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.batch import service_calls
from batchwright.sandbox.model.batch.checks import Refusal
from batchwright.sandbox.model.documents import Doc, pick
from batchwright.sandbox.model.records import CasualtyCause, Trigger
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions import executions

_MACHINE_GONE = ("StateMachineDoesNotExist", "StateMachineDeleting")


def fire(region: RegionState, trigger: Trigger, retry_after: float | None) -> list[str]:
    """The job ids and execution ARNs that it started. With `retry_after`, only a later retry arrives."""
    requests = deliveries(trigger) if is_enabled(trigger) and _is_within_its_dates(region, trigger) else []
    if retry_after is None:
        return deliver(region, trigger, requests)

    def retry() -> None:  # EB6
        if region.switches.trigger_retry_uses_old_target:
            deliver(region, trigger, requests)
        elif requests and region.triggers.get(trigger.arn) is trigger:
            deliver(region, trigger, deliveries(trigger))

    region.timeline.after(retry_after, retry)
    return []


def deliveries(trigger: Trigger) -> list[Doc]:
    """What it would send: SubmitJob requests in PascalCase, StartExecution requests, and updates."""
    if trigger.kind == "rule":  # EB1
        targets = [(one["Arn"], one.get("BatchParameters", {}), one) for one in trigger.targets.values()]
    elif trigger.kind == "pipe":  # EB5
        parameters = trigger.body.get("TargetParameters", {}).get("BatchJobParameters", {})
        targets = [(trigger.body["Target"], parameters, {})]
    elif trigger.kind == "subscriber":  # EB10
        invoking = trigger.body["InvokeConfiguration"]
        targets = [(invoking["TargetArn"], {}, invoking.get("UniversalTargetParameters", {}))]
    else:
        targets = [(trigger.body["Target"]["Arn"], {}, trigger.body["Target"])]
    found = []
    for arn, parameters, target in targets:
        if ":job-queue/" in arn:
            found.append(
                pick(_input(target), "Parameters", "ContainerOverrides") | parameters | {"JobQueue": arn}
            )
        elif arn.endswith(":aws-sdk:batch:submitJob"):  # EB4
            found.append(_input(target))
        elif arn.endswith(service_calls.UPDATE_ENVIRONMENT):
            found.append({service_calls.UPDATE_ENVIRONMENT: _input(target)})
        elif ":stateMachine:" in arn:
            found.append({"stateMachineArn": arn, "input": target.get("Input", "{}")})
    return found


def is_enabled(trigger: Trigger) -> bool:
    return trigger.body.get("State", trigger.body.get("CurrentState")) not in ("DISABLED", "STOPPED")


def _is_within_its_dates(region: RegionState, trigger: Trigger) -> bool:
    start, end = (trigger.body.get(key) for key in ("StartDate", "EndDate"))
    return (not start or start.timestamp() <= region.now) and (not end or region.now < end.timestamp())


def _input(target: Doc) -> Doc:
    try:
        parsed = json.loads(target.get("Input", "{}"))
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def deliver(region: RegionState, trigger: Trigger, requests: list[Doc]) -> list[str]:
    started = []
    for request in requests:
        try:
            if "stateMachineArn" in request:
                started.append(executions.start(region, request)["executionArn"])
            elif service_calls.UPDATE_ENVIRONMENT in request:
                service_calls.update_environment(region, request[service_calls.UPDATE_ENVIRONMENT])
            else:
                started.append(service_calls.submit_job(region, request).id)
        except AwsError as error:  # EB6: a bad pin shows only now
            region.record_casualty("trigger", trigger.arn, _cause(error), error.message)
    return started


def _cause(error: AwsError) -> CasualtyCause:
    if isinstance(error, Refusal) and error.cause:
        return error.cause
    return CasualtyCause.MACHINE_DELETED if error.code in _MACHINE_GONE else CasualtyCause.REFUSED
