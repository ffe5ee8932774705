"""A user's unit test, whose mocks know nothing of Batchwright, sees what it would see of `pulumi_aws`."""

import pulumi
import pytest

import batchwright.pulumi as batch
from tests.plugins.pulumi.mocked import run_under

ANSWERS = {
    "the inputs": lambda args: ("id", args.inputs),
    "nothing": lambda args: (None, {}),
    "made up": lambda args: ("id", {**args.inputs, "arn": "fake", "revision": 1, "tags_all": {"a_b": "c"}}),
}
ARGUMENTS = {
    "JobDefinition": {"type": "container", "retry_strategy": {"attempts": 2}, "tags": {"a_b": "c"}},
    "ComputeEnvironment": {
        "type": "MANAGED",
        "compute_resources": {"type": "EC2", "max_vcpus": 1, "subnets": ["subnet-1"]},
    },
    "JobQueue": {
        "priority": 1,
        "state": "ENABLED",
        "compute_environment_orders": [{"order": 1, "compute_environment": "pool"}],
    },
    "SchedulingPolicy": {"fair_share_policy": {"share_decay_seconds": 600}},
}


class Answering(pulumi.runtime.Mocks):
    def __init__(self, answer):
        self.answer = answer

    def new_resource(self, args):
        return self.answer(args)

    def call(self, args):
        raise NotImplementedError


def without_nones(value):
    if isinstance(value, dict):
        return {key: without_nones(item) for key, item in value.items() if item is not None}
    return [without_nones(item) for item in value] if isinstance(value, list) else value


def outputs(answer, declare, preview=False):
    """Those that are known, by name."""
    found = {}

    def program():
        resource = declare()
        named = {name: getattr(resource, name) for name in dir(resource) if name[0] != "_" and name != "urn"}
        return [
            output.apply(lambda value, name=name: found.update({name: without_nones(value)}))
            for name, output in named.items()
            if isinstance(output, pulumi.Output)
        ]

    run_under(Answering(ANSWERS[answer]), program, preview=preview)
    return found


@pytest.mark.parametrize("preview", [False, True])
@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize("type_", ARGUMENTS)
def test_every_output_is_as_in_pulumi_aws(type_, answer, preview):
    import pulumi_aws as aws

    def ways(module):
        made = getattr(module, type_)
        yield lambda: made("it", **ARGUMENTS[type_])
        yield lambda: made("it", pulumi.ResourceOptions(provider=aws.Provider("own")), **ARGUMENTS[type_])
        yield lambda: made.get("it", "name", arn="given")

    for theirs, ours in zip(ways(aws.batch), ways(batch), strict=True):
        assert outputs(answer, ours, preview).items() >= outputs(answer, theirs, preview).items()


def tagging(result):
    """A transform of the usual kind, which knows only `aws:` types."""

    def add_tags(args):
        if not args.type_.startswith("aws:batch/"):
            return None
        args.props["tags"] = {**(args.props.get("tags") or {}), "cost": "lab"}
        args.props["name"] = "not taken"
        return result(args.props, args.opts)

    return add_tags


@pytest.mark.parametrize("type_", ARGUMENTS)
@pytest.mark.parametrize(
    "register",
    [
        lambda: pulumi.runtime.register_stack_transformation(tagging(pulumi.ResourceTransformationResult)),
        lambda: pulumi.runtime.register_resource_transform(tagging(pulumi.ResourceTransformResult)),
    ],
)
def test_tags_that_a_transform_gives_to_aws_types_are_there(register, type_):
    def declare():
        register()
        return getattr(batch, type_)("it", **{**ARGUMENTS[type_], "tags": {"own": "tag"}})

    found = outputs("the inputs", declare)
    assert (found["tags"], found["name"]) == ({"own": "tag", "cost": "lab"}, None)


def test_a_transformation_of_every_type_takes_effect_once():
    def count(args):
        tags = {"times": (args.props["tags"] or {}).get("times", "") + "I"}
        return pulumi.ResourceTransformationResult({**args.props, "tags": tags}, args.opts)

    options = pulumi.ResourceOptions(transformations=[count])
    assert outputs("the inputs", lambda: batch.SchedulingPolicy("it", options))["tags"] == {"times": "I"}
