"""Whether a text is a state machine: the structure of the States Language, not every field."""

import json
from collections.abc import Iterator
from typing import Any

from batchwright.sandbox.model.documents import Doc

_TYPES = ("Task", "Pass", "Wait", "Choice", "Succeed", "Fail", "Parallel", "Map")
_SCHEMA = "SCHEMA_VALIDATION_FAILED"
_JSONPATH_FIELDS = ("Parameters", "InputPath", "OutputPath", "ResultPath", "ResultSelector", "ItemsPath")
_JSONATA_FIELDS = ("Arguments", "Output", "Items")


def diagnose(definition: str, machine_type: str) -> list[Doc]:
    if len(definition.encode(errors="replace")) > 1024 * 1024:  # SF13
        return [_error(_SCHEMA, "The definition is larger than 1 MiB", "/")]
    try:
        program = json.loads(definition)
        language = program.get("QueryLanguage", "JSONPath") if isinstance(program, dict) else ""
        return list(_diagnose_scope(program, "", language, machine_type))
    except (ValueError, RecursionError) as error:
        return [_error("INVALID_JSON_DESCRIPTION", str(error), "/")]
    except (TypeError, AttributeError):
        return [_error(_SCHEMA, "A field has a value of the wrong type", "/")]


def _diagnose_scope(scope: Any, location: str, language: str, machine_type: str) -> Iterator[Doc]:
    if not isinstance(scope, dict) or not isinstance(scope.get("States"), dict) or "StartAt" not in scope:
        yield _error(_SCHEMA, "The fields 'StartAt' and 'States' are required", location or "/")
        return
    states = scope["States"]
    targets = [(scope["StartAt"], f"{location}/StartAt")]
    for name, state in states.items():
        where = f"{location}/States/{name}"
        if not isinstance(state, dict) or state.get("Type") not in _TYPES:
            yield _error(_SCHEMA, f"The field 'Type' should be one of {list(_TYPES)}", where)
            continue
        yield from _diagnose_state(state, where, language, machine_type)
        exits = (state, *state.get("Choices", []), *state.get("Catch", []))
        targets += [(one[field], where) for one in exits for field in ("Next", "Default") if field in one]
    for target, where in targets:
        if target not in states:
            yield _error("MISSING_TRANSITION_TARGET", f"Missing 'Next' target: {target}", where)
    reached = {target for target, _ in targets}
    for name in states:
        if name not in reached:
            yield _error(
                "MISSING_TRANSITION_TARGET", f'State "{name}" is not reachable.', f"{location}/States"
            )


def _diagnose_state(state: Doc, where: str, language: str, machine_type: str) -> Iterator[Doc]:
    kind = state["Type"]
    if kind not in ("Choice", "Succeed", "Fail") and ("Next" in state) == bool(state.get("End")):
        yield _error(_SCHEMA, "Exactly one of 'Next' and 'End' is required", where)
    own_language = state.get("QueryLanguage", language)  # SF10
    for field in _JSONPATH_FIELDS if own_language == "JSONata" else _JSONATA_FIELDS:
        if field in state:
            yield _error(_SCHEMA, f"Field '{field}' is not supported by {own_language}", where)
    if kind == "Task":
        resource = state.get("Resource", "")
        if not resource.startswith("arn:"):
            yield _error(_SCHEMA, "Value is not a valid resource ARN", f"{where}/Resource")
        elif ".sync" in resource and ":aws-sdk:" in resource:  # SF9
            yield _error(_SCHEMA, f"The resource provided {resource} is not recognized", f"{where}/Resource")
        elif machine_type == "EXPRESS" and (".sync" in resource or ".waitForTaskToken" in resource):  # SF7
            yield _error(_SCHEMA, "Express state machine does not support this service integration", where)
    elif kind == "Parallel":
        for index, branch in enumerate(state.get("Branches") or [None]):
            yield from _diagnose_scope(branch, f"{where}/Branches[{index}]", language, machine_type)
    elif kind == "Map":  # SF11
        processor = state.get("ItemProcessor", state.get("Iterator"))
        yield from _diagnose_scope(processor, f"{where}/ItemProcessor", language, machine_type)


def _error(code: str, message: str, location: str) -> Doc:
    return {"severity": "ERROR", "code": code, "message": message, "location": location}
