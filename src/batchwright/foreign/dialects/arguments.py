"""Translates a Batch resource's arguments to the API's create request, and back.

    given = TERRAFORM.read(Kind.JOB_QUEUE, change["after"])  # or PULUMI.read(kind, inputs)
    given.name, given.request, given.tags, given.errors
    PULUMI.write(Kind.JOB_QUEUE, request)  # {"priority": 1, "computeEnvironmentOrders": [...]}

Arguments are plain JSON-like values, without secret wrappers, and any of them may be `Unknown` at any depth.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from batchwright.foreign.dialects.argument_table import ARGUMENTS, Argument
from batchwright.foreign.dialects.spelling import camel
from batchwright.model.desired import PROBE, Canary
from batchwright.model.durations import parse_timeout
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import UNKNOWN, Json, Kind, Unknown, map_leaves

# Those of the AWS provider 5 and pulumi-aws 6, each with Terraform's name for what took its place.
FORMER_ARGUMENTS = {
    Kind.COMPUTE_ENVIRONMENT: {
        "compute_environment_name": "name",
        "compute_environment_name_prefix": "name_prefix",
    },
    Kind.JOB_QUEUE: {"compute_environments": "compute_environment_order"},
}


@dataclass(frozen=True)
class Translation:
    """What a resource's arguments say. None means unset."""

    name: str | Unknown | None
    request: Json  # without name and tags; an argument that has an error is Unknown in it
    tags: dict[str, Any] | Unknown  # its own, without default tags
    name_prefix: str | Unknown | None = None
    region: str | Unknown | None = None
    keep_every_revision: bool = False  # `deregister_on_new_revision` is false, or not known yet
    canary: Canary | None = PROBE
    errors: tuple[Problem, ...] = ()  # `place` is the top-level argument; `cause` may quote a value
    warnings: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Dialect:
    """Use `TERRAFORM` or `PULUMI`."""

    tool: Literal["terraform", "pulumi"]

    def name_of(self, argument: Argument) -> str:
        return argument.terraform if self.tool == "terraform" else argument.pulumi

    def is_list(self, argument: Argument) -> bool:
        """Whether this tool holds the argument as a list."""
        is_block = self.tool == "terraform" and argument.type == "block" and argument.terraform != "timeouts"
        return is_block or argument.nesting in ("list", "set")

    def canonical(self, kind: Kind, arguments: Mapping[str, Any]) -> Json:
        """The same arguments under today's names, with each block as a list or an object as the tool has it.

        Takes former names and, for Pulumi, the Python SDK's snake_case too. Keys that are not in the table
        stay as they are, and so do the keys of maps such as `tags`.
        """
        table = {argument.terraform: argument for argument in ARGUMENTS[kind]}
        result = self._respelled(ARGUMENTS[kind], arguments)
        for former, name in FORMER_ARGUMENTS.get(kind, {}).items():
            argument, values = table[name], [result.pop(key, None) for key in (former, camel(former))]
            value = next(filter(None, values), None)
            if argument.members and isinstance(value, list):
                key = self.name_of(argument.members[0])
                value = [{key: arn, "order": place} for place, arn in enumerate(value)]
            if value and not (argument.members and result.get(self.name_of(argument))):
                result[self.name_of(argument)] = value
        return result

    def read(self, kind: Kind, arguments: Mapping[str, Any]) -> Translation:
        """Takes a configuration or a state, in any spelling that `canonical` takes. Never raises.

        Null, `""`, `[]`, `{}`, an empty block, and 0 where the AWS provider stores it for unset, are all left
        out. So are outputs, `update_policy`, `desired_vcpus`, `timeouts` and keys that are not in the table.
        """
        given = self.canonical(kind, arguments)
        values = {argument.terraform: given.get(self.name_of(argument)) for argument in ARGUMENTS[kind]}
        request: Json = {}
        errors: list[Problem] = []
        warnings: list[Problem] = []
        for argument in ARGUMENTS[kind]:
            if argument.api is None or (value := self._sent(argument, values[argument.terraform])) is None:
                continue
            place = self.name_of(argument)
            try:
                read = _read_text if isinstance(value, str) else _read_field
                part, found = read(kind, argument.api, value, place)
            except BatchwrightError as error:
                part, found = {argument.api: UNKNOWN}, []
                errors += [replace(problem, place=place) for problem in error.problems]
            request.update(map_leaves(part, lambda leaf: leaf))  # a copy, since it may be shared
            warnings += [replace(problem, place=place) for problem in found]
        tags, deregister = values["tags"] or {}, values.get("deregister_on_new_revision")
        if isinstance(tags, dict):
            tags = {key: value for key, value in tags.items() if value is not None}
        return Translation(
            name=values["name"] or None,
            request=request,
            tags=tags,
            name_prefix=values.get("name_prefix") or None,
            region=values["region"] or None,
            keep_every_revision=deregister is False or isinstance(deregister, Unknown),
            canary=self._canary(values.get("canary"), errors),
            errors=tuple(errors),
            warnings=tuple(warnings),
        )

    def _canary(self, block: Any, errors: list[Problem]) -> Canary | None:
        block = next(iter(block), None) if isinstance(block, list) else block
        if not isinstance(block, dict):
            return Canary(UNKNOWN) if isinstance(block, Unknown) else PROBE
        if block.get("enabled") is False:
            return None
        canary = Canary(block.get("job_definition") or block.get("jobDefinition") or None)
        text = block.get("timeout")
        if not text or isinstance(text, Unknown):
            return canary
        try:
            return replace(canary, timeout=parse_timeout(str(text)))
        except ValueError as error:
            errors.append(Problem(f"timeout: {error}", "Write a number and a unit, such as 20m.", "canary"))
            return canary

    def write(self, kind: Kind, request: Json) -> Json:
        """The arguments that stand for a request: only those that are sent, so no name and no tags.

        What is unset is left out, and so are fields that have no argument.
        """
        return self._written(ARGUMENTS[kind], request)

    def _respelled(self, table: Sequence[Argument], given: Mapping[str, Any]) -> Json:
        known = {self.name_of(argument): argument for argument in table}
        if self.tool == "pulumi":
            known |= {argument.python: argument for argument in table}
        result = {}
        for key, value in given.items():
            if (argument := known.get(key)) is None:
                result[key] = value
            elif result.get(self.name_of(argument)) is None:
                result[self.name_of(argument)] = self._reshaped(argument, value)
        return result

    def _reshaped(self, argument: Argument, value: Any) -> Any:
        if argument.type != "block" or not isinstance(value, dict | list):
            return value
        items = [
            self._respelled(argument.members, item) if isinstance(item, dict) else item
            for item in (value if isinstance(value, list) else [value])
        ]
        return items if self.is_list(argument) or len(items) > 1 else next(iter(items), None)

    def _sent(self, argument: Argument, value: Any) -> Any:
        """None for unset. A value of the wrong type passes, for `read_request` to report."""
        if argument.type == "block" and isinstance(value, list):
            items = [sent for item in value if (sent := self._sent(argument, item)) is not None]
            value = items[0] if argument.nesting == "one" and len(items) == 1 else items
        elif argument.type == "block" and isinstance(value, dict):
            members = (
                (member.api, self._sent(member, value.get(self.name_of(member))))
                for member in argument.members
                if member.api
            )
            value = {key: item for key, item in members if item is not None}
        elif argument.type == "json" and isinstance(value, str) and value.strip() in ("", "null"):
            return None
        if value == "" and argument.terraform == "value":  # a variable may be blank
            return value
        return None if value in ("", [], {}) or (argument.zero_is_unset and value == 0) else value

    def _written(self, table: Sequence[Argument], request: Json) -> Json:
        result = {}
        for argument in table:
            value: Any = request.get(argument.api) if argument.api else None
            if argument.type == "json" and value:
                value = json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
            elif argument.type == "block" and value:
                blocks = value if isinstance(value, list) else [value]
                items = [written for block in blocks if (written := self._written(argument.members, block))]
                value = items if self.is_list(argument) else next(iter(items), None)
            elif argument.zero_is_unset and argument.terraform != "min_vcpus":  # which people spell out
                value = value or None
            if value not in (None, [], {}) and (value != "" or argument.required):
                result[self.name_of(argument)] = value
        return result


def _read_field(kind: Kind, field: str, value: Any, place: str) -> tuple[Json, Sequence[Problem]]:
    from batchwright.parsing.shapes import read_request

    return read_request(kind, {field: value}, place)


# One plan passes each argument three times or more, and a JSON document is the costliest to read.
_read_text = lru_cache(maxsize=4096)(_read_field)

TERRAFORM = Dialect("terraform")
PULUMI = Dialect("pulumi")
