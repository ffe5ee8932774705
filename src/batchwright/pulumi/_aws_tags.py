"""Gives a resource the tags that the program's transforms would give its namesake in `pulumi_aws`.

`pulumi-aws-tags` and its like match on `aws:` types. So a transform that leaves our type's tags alone is
asked again under the `aws:` type, and only the tags are taken from that answer. Pulumi has no public way to
list a program's transforms, so this file reads the SDK's own records of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import isawaitable, iscoroutinefunction
from typing import Any

import pulumi
from pulumi import ResourceOptions, ResourceTransformArgs, ResourceTransformResult
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.settings import get_monitor

from batchwright.foreign.dialects.pulumi_package import AWS_TOKENS
from batchwright.pulumi._args import as_plain
from batchwright.pulumi._mocks import is_mocked

_Props = Mapping[str, Any]
_Ask = Callable[[str, _Props], Any]  # a transform, given a type and properties


def tags_from_transformations(
    resource: pulumi.Resource, token: str, name: str, opts: ResourceOptions, inputs: _Props, given: _Props
) -> Any:
    """For those that run in this process. `given` has the inputs as the program spelled them."""

    def older(transformation: Any) -> _Ask:
        return lambda type_, props: transformation(
            pulumi.ResourceTransformationArgs(resource, type_, name, props, opts._copy())
        )

    def newer(transform: Any) -> _Ask:
        return lambda type_, props: transform(ResourceTransformArgs(True, type_, name, props, opts._copy()))

    parent = opts.parent or pulumi.runtime.get_root_resource()
    inherited = parent._transformations if parent else None
    asks = [(older(one), given) for one in (*(opts.transformations or ()), *(inherited or ()))]
    # The mocks run no transform, and a unit test should see the tags that are deployed.
    recorded: Any = getattr(get_monitor(), "get_registered_transforms", list)() if is_mocked() else ()
    asks += [(newer(one), inputs) for one in recorded if not iscoroutinefunction(one)]
    tags = inputs["tags"]
    for ask, props in asks:
        theirs = _tags_after(ask, AWS_TOKENS[token], props, tags)
        if theirs != tags and _tags_after(ask, token, as_plain(inputs), tags) == tags:
            tags = theirs
    return tags


def _tags_after(ask: _Ask, token: str, props: _Props, tags: Any) -> Any:
    props = {**props, "tags": as_plain(tags)}  # a copy, since a transform may change it in place
    result = ask(token, props)
    return (result.props if result else props).get("tags")


def extend_transforms(opts: ResourceOptions) -> None:
    """For those that the engine runs. It alone knows which apply to a resource, and in what order."""
    if is_mocked():
        return
    opts.transforms = opts.transforms and [_Extended(transform) for transform in opts.transforms]
    if opts.parent:  # its own transforms are recorded as it is registered
        opts.parent.urn.apply(lambda _: _extend_recorded())
    else:
        _extend_recorded()


def _extend_recorded() -> None:
    """The Automation API runs many programs in one process, each with a monitor of its own."""
    for server in [one for one in _CallbackServicer._servicers if one._monitor is get_monitor()]:
        for transform, token in list(server._transforms.items()):
            is_for_invokes = "invoke" in server._callbacks[token].__qualname__
            if not is_for_invokes and not isinstance(transform, _Extended):
                extended = server.register_transform(_Extended(transform))
                server._callbacks[token] = server._callbacks[extended.token]


@dataclass(frozen=True)
class _Extended:
    transform: Any

    async def __call__(self, args: ResourceTransformArgs) -> ResourceTransformResult | None:
        before = as_plain(args.props.get("tags")) if args.type_ in AWS_TOKENS else None
        own = await self._run(args)
        if args.type_ not in AWS_TOKENS or (own and own.props.get("tags") != before):
            return own
        token, props = AWS_TOKENS[args.type_], as_plain(args.props)
        as_aws = ResourceTransformArgs(args.custom, token, args.name, props, args.opts._copy())
        theirs = await self._run(as_aws)
        if theirs is None or theirs.props.get("tags") == before:
            return own
        kept = own or args
        return ResourceTransformResult({**kept.props, "tags": theirs.props.get("tags")}, kept.opts)

    async def _run(self, args: ResourceTransformArgs) -> ResourceTransformResult | None:
        answer = self.transform(args)
        result: ResourceTransformResult | None = await answer if isawaitable(answer) else answer
        return result
