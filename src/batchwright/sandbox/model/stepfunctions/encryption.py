"""Which calls use a customer's KMS key on their caller's behalf (SF18)."""

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions.conventions import find_version, parse_arn


def key_use(region: RegionState, operation: str, request: Doc) -> tuple[str, str] | None:
    """The key that the call needs, as the machine spells it, and the KMS action that it needs on it."""
    if operation in ("CreateStateMachine", "UpdateStateMachine"):
        action, settings = "kms:GenerateDataKey", _settings_written(region, request)
    elif request.get("includedData") != "METADATA_ONLY":
        action, settings = "kms:Decrypt", _settings_read(region, operation, request)
    else:
        return None
    key_id = settings.get("encryptionConfiguration", {}).get("kmsKeyId")
    return (key_id, action) if key_id else None


def _settings_written(region: RegionState, request: Doc) -> Doc:
    machine = parse_arn(region, request["stateMachineArn"])[0] if "stateMachineArn" in request else None
    return (machine.current.settings if machine else {}) | request


def _settings_read(region: RegionState, operation: str, request: Doc) -> Doc:
    """A version and an execution keep the key that they were made with."""
    if operation == "DescribeStateMachine":
        machine, qualifier = parse_arn(region, request["stateMachineArn"])
        if machine and not qualifier:
            return machine.current.settings
        version = find_version(machine, qualifier) if machine else None
        return version.revision.settings if version else {}
    if operation in ("DescribeExecution", "DescribeStateMachineForExecution"):
        execution = region.executions.get(request["executionArn"])
        return execution.revision.settings if execution else {}
    return {}
