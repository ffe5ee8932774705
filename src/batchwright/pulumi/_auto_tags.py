"""Auto-tags for a program that has no `pulumi-aws-tags`."""

from collections.abc import Mapping

import pulumi

from batchwright.pulumi._base import BatchResource


def register_auto_tags(auto_tags: Mapping[str, pulumi.Input[str]], *, override: bool = True) -> None:
    """Tags every Batchwright resource that the program declares after this call.

    As in `pulumi_aws_tags`, these tags win over a resource's own unless `override` is false.
    """
    if not isinstance(auto_tags, Mapping):
        raise TypeError(f"register_auto_tags takes a dict of tags, not {type(auto_tags).__name__}")
    automatic = dict(auto_tags)

    def merge(own: object) -> object:
        if isinstance(own, pulumi.Output):
            return own.apply(merge)
        if own is None:
            return automatic
        if not isinstance(own, Mapping):
            return own  # the provider says what is wrong with it
        return {**own, **automatic} if override else {**automatic, **own}

    def add_tags(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if not isinstance(args.resource, BatchResource) or args.opts.id is not None:
            return None
        return pulumi.ResourceTransformationResult(
            {**args.props, "tags": merge(args.props.get("tags"))}, args.opts
        )

    # Unlike the newer engine-side transforms, this kind also runs under the SDK's mocks.
    pulumi.runtime.register_stack_transformation(add_tags)
