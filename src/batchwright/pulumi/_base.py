"""What the resource classes share: Python's spelling on one side, the schema's on the other."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, ClassVar, ParamSpec, Self, cast

import pulumi
from pulumi import Input, Output, ResourceOptions

from batchwright.foreign.dialects.argument_table import ARGUMENTS, PULUMI_TYPES, Argument
from batchwright.foreign.dialects.arguments import FORMER_ARGUMENTS, PULUMI
from batchwright.foreign.dialects.pulumi_package import AWS_SETTINGS_READ, TOKENS
from batchwright.foreign.dialects.spelling import snake
from batchwright.model.values import Kind
from batchwright.pulumi._args import as_plain, class_names
from batchwright.pulumi._aws_tags import extend_transforms, tags_from_transformations
from batchwright.pulumi._mocks import is_mocked
from batchwright.pulumi._provider import provider_for

_P = ParamSpec("_P")
_FIRST_STEP = re.compile(r"(\w+)((?:\[[\d*]+\])*)(\.?)(.*)", re.DOTALL)


class BatchResource(pulumi.CustomResource):
    _kind: ClassVar[Kind]

    arn: Output[str]
    name: Output[str]
    region: Output[str]
    tags: Output[Mapping[str, str] | None]
    tags_all: Output[Mapping[str, str]]

    @classmethod
    def get(
        cls, resource_name: str, id: Input[str], opts: ResourceOptions | None = None, **state: Any
    ) -> Self:
        """Looks up a resource without managing it. `id` is its name, `name@region` or its ARN.

        Of the `state` that `pulumi_aws` takes, only `region` narrows the look-up. Mocks get all of it.
        """
        resource = cls.__new__(cls)
        opts = ResourceOptions.merge(opts, ResourceOptions(id=id))
        resource._register(resource_name, opts, state if is_mocked() else {"region": state.get("region")})
        return resource

    def _register(self, resource_name: str, opts: ResourceOptions | None, given: Mapping[str, Any]) -> None:
        if not isinstance(opts, ResourceOptions | None):
            raise TypeError(
                f"{resource_name}: pass the arguments by keyword or as `args`, and `opts` as ResourceOptions"
            )
        table, type_token = ARGUMENTS[self._kind], TOKENS[self._kind]
        # The SDK's own translate_*_property hooks would respell the keys of tags and parameters too.
        inputs = {item.pulumi: _input(self._kind, item, given.get(item.python)) for item in table}
        opts = copy.copy(opts) if opts else ResourceOptions()
        given_provider, opts.provider = opts.provider, provider_for(type_token, resource_name, opts)
        if given_provider and given_provider is not opts.provider:  # its children inherit that
            listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
            opts.providers = {one.package: one for one in (*listed, given_provider)}
        for option in ("ignore_changes", "replace_on_changes", "additional_secret_outputs"):
            if paths := getattr(opts, option):
                setattr(opts, option, [_schema_path(table, _todays(self._kind, path)) for path in paths])
        if opts.id is None:
            spelled = {item.python: given.get(item.python) for item in table}
            inputs["tags"] = tags_from_transformations(self, type_token, resource_name, opts, inputs, spelled)
            extend_transforms(opts)
        # As with `pulumi_aws`, mocks may name an output in snake_case.
        in_snake_case = {item.python: None for item in table if item.python != item.pulumi and is_mocked()}
        mark = {} if is_mocked() or opts.id is not None else {AWS_SETTINGS_READ: True}
        pulumi.CustomResource.__init__(
            self, type_token, resource_name, {**in_snake_case, **inputs, **mark}, opts
        )
        self.__dict__.pop(AWS_SETTINGS_READ, None)
        for item in table:
            output = self.__dict__.pop(item.pulumi)
            if item.python in in_snake_case:
                output = Output.from_input(_either(self.__dict__[item.python], output))
            self.__dict__[item.python] = output.apply(partial(_output, item))


async def _either(first: Output[Any], second: Output[Any]) -> Output[Any]:
    return second if await first.future() is None else first


class _Block(dict[str, Any]):
    """Read by key or by attribute, as the blocks of `pulumi_aws` are."""

    def __missing__(self, key: str) -> Any:
        if snake(key) == key:
            raise KeyError(key)
        return self[snake(key)]

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def as_in_pulumi_aws(init: Callable[_P, None]) -> Callable[_P, None]:
    """Lets a constructor take an `...Args` object in place of its keywords, and the names of version 6."""

    @wraps(init)
    def construct(self: BatchResource, resource_name: str, *rest: Any, **given: Any) -> None:
        if rest and f"{PULUMI_TYPES[self._kind]}Args" in class_names(rest[0]):
            given["args"], *rest = rest  # type: ignore[assignment]
        elif rest[1:] and rest[0] is None:
            rest = rest[1:]
        given = {**as_plain(given.pop("args", None) or {}), **given}
        for former, name in FORMER_ARGUMENTS.get(self._kind, {}).items():
            argument = next(item for item in ARGUMENTS[self._kind] if item.terraform == name)
            if (value := given.pop(former, None)) is None:
                continue
            if given.get(argument.python) is not None:
                raise TypeError(f"{resource_name}: give {argument.python} or {former}, not both")
            given[argument.python] = Output.from_input(value).apply(_in_order) if argument.members else value
        init(self, resource_name, *rest, **given)  # type: ignore[arg-type]

    return cast(Callable[_P, None], construct)


def _in_order(environments: Sequence[str]) -> list[dict[str, Any]]:
    return [{"compute_environment": arn, "order": place} for place, arn in enumerate(environments)]


def _todays(kind: Kind, path: str) -> str:
    renamed = FORMER_ARGUMENTS.get(kind, {}).get(snake(path))
    return next((item.pulumi for item in ARGUMENTS[kind] if item.terraform == renamed), path)


def _input(kind: Kind, argument: Argument, value: Any) -> Any:
    value = as_plain(value)
    if isinstance(value, Output) and argument.type in ("block", "json"):
        return value.apply(partial(_input, kind, argument))
    if argument.type == "json" and isinstance(value, Mapping):
        return Output.json_dumps(value)
    return PULUMI.canonical(kind, {argument.pulumi: _late_blocks(argument, value)})[argument.pulumi]


def _late_blocks(argument: Argument, value: Any) -> Any:
    """A block deep inside may be an Output that gives an `...Args` object."""
    if argument.type != "block":
        return value
    if isinstance(value, Output):
        return value.apply(lambda block: _late_blocks(argument, as_plain(block)))
    if isinstance(value, list):
        return [_late_blocks(argument, item) for item in value]
    members = {key: item for item in argument.members for key in (item.python, item.pulumi)}
    if not isinstance(value, dict):
        return value
    return {key: _late_blocks(members[key], item) if key in members else item for key, item in value.items()}


def _output(argument: Argument, value: Any) -> Any:
    if isinstance(value, list):
        return [_output(argument, item) for item in value]
    if argument.type == "block" and isinstance(value, dict):
        held = ((item, value.get(item.pulumi, value.get(item.python))) for item in argument.members)
        return _Block({item.python: _output(item, member) for item, member in held})
    return int(value) if argument.type == "integer" and isinstance(value, float) else value


def _schema_path(table: Sequence[Argument], path: str) -> str:
    """`compute_resources.max_vcpus` as `computeResources.maxVcpus`. Keys of maps stay."""
    step = _FIRST_STEP.fullmatch(path)
    argument = next((item for item in table if step and step[1] in (item.python, item.pulumi)), None)
    if step is None or argument is None:
        return path
    return argument.pulumi + step[2] + step[3] + _schema_path(argument.members, step[4])
