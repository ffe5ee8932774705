"""Where the States Language, and a SubmitJob request, take only one type of value."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from batchwright.model.values import Json, Path

Type = Literal["number", "boolean", "text"]

_COMPARISONS = ("Equals", "LessThan", "GreaterThan", "LessThanEquals", "GreaterThanEquals")
_TESTS = ("IsNull", "IsPresent", "IsNumeric", "IsString", "IsBoolean", "IsTimestamp")

# Each table maps a key to its type, or to the table of what is under it. "*" stands for any key.
_RULE: Json = {
    **{f"Numeric{comparison}": "number" for comparison in _COMPARISONS},
    **{f"String{comparison}": "text" for comparison in (*_COMPARISONS, "Matches")},
    **dict.fromkeys(("BooleanEquals", *_TESTS), "boolean"),
    "Next": "text",
}
_RULE.update(And=_RULE, Or=_RULE, Not=_RULE)
_GRAPH: Json = {**dict.fromkeys(("StartAt", "Version", "Comment"), "text"), "TimeoutSeconds": "number"}
_STATE: Json = {
    **dict.fromkeys(("Seconds", "TimeoutSeconds", "HeartbeatSeconds", "MaxConcurrency"), "number"),
    **dict.fromkeys(("ToleratedFailureCount", "ToleratedFailurePercentage"), "number"),
    **dict.fromkeys(("Next", "Default", "Error", "Cause", "Comment"), "text"),
    **dict.fromkeys(("Branches", "ItemProcessor", "Iterator"), _GRAPH),
    "End": "boolean",
    "Retry": {
        **dict.fromkeys(("IntervalSeconds", "MaxAttempts", "BackoffRate", "MaxDelaySeconds"), "number"),
        "ErrorEquals": "text",
    },
    "Catch": {"Next": "text", "ErrorEquals": "text"},
    "Choices": _RULE,
    "ItemBatcher": {"MaxItemsPerBatch": "number", "MaxInputBytesPerBatch": "number"},
    "ItemReader": {"ReaderConfig": {"MaxItems": "number"}},
}
_GRAPH["States"] = {"*": _STATE}
_CONTAINER: Json = {
    **dict.fromkeys(("Vcpus", "Memory"), "number"),
    **dict.fromkeys(("Command", "Args", "Name"), "text"),
    **{name: {"Value": "text"} for name in ("Environment", "Env", "ResourceRequirements")},
    "Resources": {"*": {"*": "text"}},
}
_SUBMIT_JOB: Json = {
    **dict.fromkeys(("JobName", "JobQueue", "JobDefinition", "ShareIdentifier"), "text"),
    **{name: {"*": "text"} for name in ("Parameters", "Tags")},
    "SchedulingPriorityOverride": "number",
    "PropagateTags": "boolean",
    "ArrayProperties": {"Size": "number"},
    "RetryStrategy": {"Attempts": "number"},
    "Timeout": {"AttemptDurationSeconds": "number"},
    "ContainerOverrides": _CONTAINER,
    "EcsPropertiesOverride": {"TaskProperties": {"Containers": _CONTAINER}},
    "EksPropertiesOverride": {"PodProperties": dict.fromkeys(("Containers", "InitContainers"), _CONTAINER)},
}
_SUBMIT_JOB["NodeOverrides"] = {
    "NumNodes": "number",
    "NodePropertyOverrides": {**_SUBMIT_JOB, "TargetNodes": "text"},
}
_BATCH_STATE: Json = {**_STATE, "Parameters": _SUBMIT_JOB, "Arguments": _SUBMIT_JOB}


class TypedField(NamedTuple):
    holder: Any  # a mapping or a list
    key: str | int
    type: Type
    path: Path

    @property
    def is_for_batch(self) -> bool:
        return any(step in ("Parameters", "Arguments") for step in self.path[2:])


def typed_fields(definition: Any) -> Iterator[TypedField]:
    """Found by position, because a Pass state's `Result` may have a key called `Seconds` too."""
    return _walk(definition, _GRAPH, ())


def typed_fields_of_job(request: Any) -> Iterator[TypedField]:
    """Of a trigger's input that is a SubmitJob request."""
    return _walk(request, _SUBMIT_JOB, ())


def _walk(value: Any, table: Json, path: Path) -> Iterator[TypedField]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, table, (*path, index))
    elif isinstance(value, dict):
        if table is _STATE and ":batch:submitJob" in str(value.get("Resource")):
            table = _BATCH_STATE
        for key, item in value.items():
            expected: Any = table.get(key) or table.get("*")
            if isinstance(expected, dict):
                yield from _walk(item, expected, (*path, key))
            elif expected == "text" and isinstance(item, list):
                yield from (TypedField(item, i, "text", (*path, key, i)) for i in range(len(item)))
            elif expected:
                yield TypedField(value, key, expected, (*path, key))
