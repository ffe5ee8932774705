"""Surprises in what AWS reads back: a field that nobody sent, or a value in another form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from batchwright.sandbox.model.documents import Doc, clone

_EACH = "[]"

# For each kind: the service and the operation that read it, and the path to a record in the reply.
_KINDS = {
    "launchTemplates": (
        "ec2",
        "DescribeLaunchTemplateVersions",
        "LaunchTemplateVersions[].LaunchTemplateData",
    ),
    "computeEnvironments": ("batch", "DescribeComputeEnvironments", "computeEnvironments[]"),
    "jobQueues": ("batch", "DescribeJobQueues", "jobQueues[]"),
    "schedulingPolicies": ("batch", "DescribeSchedulingPolicies", "schedulingPolicies[]"),
    "jobDefinitions": ("batch", "DescribeJobDefinitions", "jobDefinitions[]"),
    "stateMachines": ("stepfunctions", "DescribeStateMachine", ""),
    "consumableResources": ("batch", "DescribeConsumableResource", ""),
    "schedules": ("scheduler", "GetSchedule", ""),
    "rules": ("events", "ListTargetsByRule", "Targets[]"),
}


@dataclass(frozen=True)
class ReadBack:
    """One field that reads back differently from how it is stored.

    `kind` is a section of the stack file, such as "jobDefinitions". `path` is dotted, and `[]` steps over
    a list: "containerProperties.environment[].value". `value` is a constant, added where the field is
    absent, or a function from the stored value (or None) to what is read (None drops the field).
    A record that lacks the block around the field is left alone.
    """

    kind: str
    path: str
    value: Any

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise ValueError(f"ReadBack: {self.kind!r} is not a kind. Use one of {', '.join(_KINDS)}.")
        shape = self._shape()
        if not callable(self.value):
            self._check_constant(shape)

    def _shape(self) -> Any:
        from batchwright.sandbox.service_models import service_model  # botocore is slow to import

        service, operation, record_path = _KINDS[self.kind]
        model: Any = service_model(service)
        shape = model.operation_model(operation).output_shape
        for step in _steps(record_path):
            shape = shape.member if step == _EACH else shape.members[step]
        steps = _steps(self.path)
        if not steps or steps[-1] == _EACH:
            raise self._error("a path ends at a field. To change a list's items, give a function of the list")
        for step in steps:
            shape = self._step_into(shape, step)
        return shape

    def _step_into(self, shape: Any, step: str) -> Any:
        if shape.type_name == "list":
            if step != _EACH:
                raise self._error(f"what holds {step} is a list. Write [] after the list's name")
            return shape.member
        if step == _EACH:
            raise self._error("[] follows a field that is not a list. Remove it")
        if shape.type_name == "map":
            return shape.value
        fields = list(getattr(shape, "members", ()))
        if step not in fields:
            near = get_close_matches(step, fields, n=1)
            hint = f"Did you mean {near[0]}" if near else f"It has {', '.join(fields) or 'none'}"
            raise self._error(f"botocore's {shape.name} has no field {step!r}. {hint}", "?" if near else ".")
        return shape.members[step]

    def _check_constant(self, shape: Any) -> None:
        from botocore.validate import ParamValidator

        report = ParamValidator().validate(self.value, shape)
        if report.has_errors():
            raise self._error(f"the value does not fit botocore's {shape.name}. {report.generate_report()}")

    def _error(self, text: str, end: str = ".") -> ValueError:
        return ValueError(f"ReadBack of {self.kind} at {self.path!r}: {text}{end}")


def alter_reply(alterations: Sequence[ReadBack], service: str, operation: str, reply: Doc) -> Doc:
    """Changes `reply` in place, so it must be a copy of what is stored."""
    for alteration in alterations:
        its_service, its_operation, record_path = _KINDS[alteration.kind]
        if (its_service, its_operation) == (service, operation):
            *parents, field = _steps(record_path) + _steps(alteration.path)
            for block in _blocks(reply, parents):
                _alter(block, field, alteration.value)
    return reply


def _alter(block: Doc, field: str, value: Any) -> None:
    if not callable(value):
        block.setdefault(field, clone(value))
    elif (read := value(block.get(field))) is None:
        block.pop(field, None)
    else:
        block[field] = clone(read)


def _blocks(value: Any, steps: Sequence[str]) -> Iterator[Doc]:
    if not steps:
        yield value
    elif steps[0] == _EACH:
        for item in value:
            yield from _blocks(item, steps[1:])
    elif steps[0] in value:
        yield from _blocks(value[steps[0]], steps[1:])


def _steps(path: str) -> list[str]:
    return [step for step in path.replace(_EACH, f".{_EACH}").split(".") if step]
