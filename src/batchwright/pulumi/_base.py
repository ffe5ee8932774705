"""What the resource classes share: Python's spelling on one side, the schema's on the other."""

import copy
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import pulumi
from pulumi import Input, Output, ResourceOptions

from batchwright.dialects.argument_table import ARGUMENTS, Argument
from batchwright.dialects.arguments import PULUMI
from batchwright.dialects.pulumi_package import TOKENS
from batchwright.model.values import Kind
from batchwright.pulumi._provider import provider_for

_FIRST_STEP = re.compile(r"(\w+)((?:\[[\d*]+\])*)(\.?)(.*)", re.DOTALL)


class BatchResource(pulumi.CustomResource):
    _kind: ClassVar[Kind]

    arn: Output[str]
    name: Output[str]
    region: Output[str]
    tags: Output[Mapping[str, str] | None]
    tags_all: Output[Mapping[str, str]]

    @classmethod
    def get(cls, resource_name: str, id: Input[str], opts: ResourceOptions | None = None) -> Self:
        """Looks up a resource without managing it. `id` is its name, `name@region` or its ARN."""
        resource = cls.__new__(cls)
        resource._register(resource_name, ResourceOptions.merge(opts, ResourceOptions(id=id)), {})
        return resource

    def _register(self, resource_name: str, opts: ResourceOptions | None, given: Mapping[str, Any]) -> None:
        if not isinstance(opts, ResourceOptions | None):
            raise TypeError(f"{resource_name}: pass the arguments by keyword, and `opts` as ResourceOptions")
        table, type_token = ARGUMENTS[self._kind], TOKENS[self._kind]
        # The SDK's own translate_*_property hooks would respell the keys of tags and parameters too.
        inputs = {item.pulumi: _input(self._kind, item, given.get(item.python)) for item in table}
        opts = copy.copy(opts) if opts else ResourceOptions()
        opts.provider = provider_for(type_token, resource_name, opts)
        for option in ("ignore_changes", "replace_on_changes", "additional_secret_outputs"):
            if paths := getattr(opts, option):
                setattr(opts, option, [_schema_path(table, path) for path in paths])
        pulumi.CustomResource.__init__(self, type_token, resource_name, inputs, opts)
        for item in table:
            self.__dict__[item.python] = self.__dict__.pop(item.pulumi).apply(partial(_output, item))


class _Block(dict[str, Any]):
    """Read by key or by attribute, as the blocks of `pulumi_aws` are."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def _input(kind: Kind, argument: Argument, value: Any) -> Any:
    if isinstance(value, Output) and argument.type in ("block", "json"):
        return value.apply(partial(_input, kind, argument))
    if argument.type == "json" and isinstance(value, Mapping):
        return Output.json_dumps(value)
    return PULUMI.canonical(kind, {argument.pulumi: value})[argument.pulumi]


def _output(argument: Argument, value: Any) -> Any:
    if isinstance(value, list):
        return [_output(argument, item) for item in value]
    if argument.type == "block" and isinstance(value, dict):
        return _Block({item.python: _output(item, value.get(item.pulumi)) for item in argument.members})
    return int(value) if argument.type == "integer" and isinstance(value, float) else value


def _schema_path(table: Sequence[Argument], path: str) -> str:
    """`compute_resources.max_vcpus` as `computeResources.maxVcpus`. Keys of maps stay."""
    step = _FIRST_STEP.fullmatch(path)
    argument = next((item for item in table if step and step[1] in (item.python, item.pulumi)), None)
    if step is None or argument is None:
        return path
    return argument.pulumi + step[2] + step[3] + _schema_path(argument.members, step[4])
